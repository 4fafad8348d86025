"""Which model wins: elpd, weights, cross-validation, evidence and model recovery."""

from typing import Any

import numpy as np
import pandas as pd
import plotnine as p9
from mizani.transforms import pseudo_log_trans

from tsuga.report.context import QUESTIONS, Context, Tables
from tsuga.report.figures.style import (
    ModelSet,
    family_points,
    frame,
    in_order,
    label_axis,
    layered,
    ticks,
)
from tsuga.report.figures.text import MINUS, numbers, short
from tsuga.theme import BLUE, GREY

_WEIGHTS = {"weight_pseudo_bma": "Pseudo-BMA+", "weight_akaike": "Akaike"}
_PRIORS = {"_half": "halved", "": "as fitted", "_double": "doubled"}
_BEHIND = "Difference in elpd from the best model"
_LINEAR_SPAN = 100  # of differences; past it, a linear axis would hide the close contests


def _gap_axis(values: pd.Series, title: str, context: Context) -> tuple[list[Any], str]:
    """Differences from the best model, readable when some are 15 behind and others 1,000."""
    zero = p9.geom_vline(xintercept=0, color=GREY, linetype="dashed", size=0.4)
    settings: dict[str, Any] = {"minor_breaks": [], "labels": numbers}
    settings["expand"] = (0.13 if context.narrow else 0.09, 0)
    settings["breaks"] = lambda ends: ticks(ends[0], ends[1], 4 if context.narrow else 7)
    if (farthest := values.abs().max()) > _LINEAR_SPAN:
        powers = 10.0 ** np.arange(1, 10, 2 if context.narrow and farthest > 500 else 1)
        settings |= {"trans": pseudo_log_trans(2), "breaks": [*-powers, 0, *powers]}
        title += " (log scale beyond 10)"
    return [zero, p9.scale_x_continuous(**settings)], title


def _differences(table: pd.DataFrame, shown: ModelSet, panels: int, note: str) -> p9.ggplot:
    gap, se = table["elpd_diff"], table["se_diff"].fillna(0)
    table = shown.place(table).assign(lower=gap - 2 * se, upper=gap + 2 * se)
    table["text"] = np.where(gap == 0, "best", [f"{v:z,.1f}".replace("-", MINUS) for v in gap])
    axis, title = _gap_axis(table["lower"], _BEHIND, shown.context)
    return layered(
        table,
        p9.aes("elpd_diff", "row", color="family", fill="family", group=1),
        *axis,
        p9.geom_segment(p9.aes(x="lower", xend="upper", yend="row"), size=0.7, show_legend=False),
        *family_points(),
        p9.geom_label(
            p9.aes(label="text"),
            nudge_y=0.42,
            size=7,
            color="black",
            fill="white",
            label_size=0,
            label_padding=0.02,
            show_legend=False,
        ),
        shown.axis(),
        *shown.frame(shown.height(panels, pitch=0.26), note, x=title),
    )


def elpd(tables: Tables, context: Context) -> p9.ggplot:
    shown = ModelSet.of(tables["comparison"], tables, context)
    note = f"Scored by {short(context.scoring, 200)}. Bars: two standard errors of the difference."
    return _differences(tables["comparison"], shown, 1, note)


def cv(tables: Tables, context: Context) -> p9.ggplot:
    table = tables["cv"].assign(
        question=in_order(tables["cv"]["scheme"].map(QUESTIONS), 90, 32 if context.narrow else 90)
    )
    shown = ModelSet.of(table, tables, context)
    note = "Bars: two standard errors of the difference."
    if table["question"].nunique() * len(shown.models) > len(table):
        note += " A model with no point was not scored by that scheme."
    panels = table["question"].nunique()
    return _differences(table, shown, panels, note) + p9.facet_wrap("question", ncol=1)


def weights(tables: Tables, context: Context) -> p9.ggplot:
    shown = ModelSet.of(tables["comparison"], tables, context)
    table = shown.place(tables["comparison"])
    others = table.melt(["row"], list(_WEIGHTS), "kind")
    others["kind"] = in_order(others["kind"].map(_WEIGHTS), 30)
    bars = p9.aes(xmax="weight_stacking", ymin="row - 0.35", ymax="row + 0.35", fill="family")
    note = (
        "Bars: the stacking weights, which make the ensemble. Marks: other weights; Akaike's are "
        "from LOOIC."
    )
    return layered(
        table,
        p9.aes(y="row"),
        p9.geom_rect(bars, xmin=0),
        p9.geom_point(p9.aes("value", shape="kind"), others, size=1.8, fill="none"),
        p9.scale_shape_manual(["o", "x"], name=" "),
        p9.scale_x_continuous(limits=(0, 1), breaks=[0, 0.5, 1], minor_breaks=[], labels=numbers),
        shown.axis(),
        *shown.frame(shown.height(), note, x="Weight", keys=1),
        p9.theme(panel_grid_major_y=p9.element_blank()),
    )


def evidence(tables: Tables, context: Context) -> p9.ggplot:
    shown = ModelSet.of(tables["evidence"], tables, context)
    placed = shown.place(tables["evidence"])
    table = pd.concat(
        placed.assign(gap=placed[f"log_bayes_factor{end}"], at=placed["row"] + shift, priors=name)
        for (end, name), shift in zip(_PRIORS.items(), (0.25, 0, -0.25), strict=True)
    ).reset_index(drop=True)
    table["priors"] = in_order(table["priors"], 20)
    note = "Where the three marks lie apart, the priors' scales decide the Bayes factor."
    axis, title = _gap_axis(table["gap"], "Log Bayes factor against the top model", context)
    return layered(
        table,
        p9.aes("gap", "at", color="family", fill="family"),
        *axis,
        p9.geom_point(p9.aes(shape="priors"), size=2, stroke=0.3),
        p9.scale_shape_manual(["^", "o", "v"], name="Prior scales"),
        p9.guides(shape=p9.guide_legend(override_aes={"fill": "black"})),
        shown.axis(),
        *shown.frame(shown.height(pitch=0.3), note, x=title, keys=1),
    )


def recovery(tables: Tables, context: Context) -> p9.ggplot:
    table = tables["recovery"].rename(columns={"true_model": "model"})
    used = [model for model in context.families if model in set(table["model"])]
    shown = ModelSet.of(pd.DataFrame({"model": used}), tables, context)
    table = shown.place(table).assign(
        chosen=pd.Index(used).get_indexer(pd.Index(table["chosen_model"])),
        criterion=in_order(
            table["criterion"].str.upper().replace("BAYES_FACTOR", "Bayes factor"), 20
        ),
        text=(100 * table["share"]).map("{:.0f}".format),
    )
    columns = 1 if context.narrow else 3 if len(used) <= 8 else 2
    first, lines = table.iloc[0], -(-table["criterion"].nunique() // columns)
    names = [f"{name} ({k})" for k, name in enumerate(shown.wrapped(44), 1)]
    notes = [
        f"Percent of {first['surveys']} simulated surveys from each model, each "
        f"{first['scale']:.0%} of this survey's size. Outlined: the true model was chosen. "
        f"Monte Carlo error: up to {100 * table['se'].max():.0f} points.",
    ]
    if (table["criterion"] == "AIC").any():
        notes.append("AIC and BIC choose only among the models that have them.")
    if table["unconverged"].any():
        notes.append("Some refits did not converge; recovery.csv counts them.")
    return layered(
        table,
        p9.aes("chosen", "row"),
        p9.geom_tile(p9.aes(alpha="share"), fill=BLUE, width=1, height=1),
        p9.geom_tile(
            data=table.query("chosen == -row"),
            fill=None,
            color="black",
            size=0.6,
            width=1,
            height=1,
        ),
        p9.geom_text(p9.aes(label="text"), size=6),
        p9.scale_alpha_continuous(range=(0.05, 0.75), limits=(0, 1)),
        p9.guides(alpha="none"),
        p9.scale_x_continuous(
            breaks=list(range(len(used))),
            minor_breaks=[],
            labels=numbers(range(1, len(used) + 1)),
            expand=(0, 0.1),
        ),
        p9.facet_wrap("criterion", ncol=columns),
        label_axis(names),
        *frame(
            context,
            lines * (0.3 + 0.125 * len(used)),
            "The true model is down the side.",
            *notes,
            shown.doubts,
            x="Chosen model (number)",
        ),
        p9.theme(panel_grid_major=p9.element_blank()),
    )
