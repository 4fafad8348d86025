"""Which model wins: elpd, weights, cross-validation, evidence and model recovery."""

from typing import Any

import numpy as np
import pandas as pd
import plotnine as p9
from mizani.transforms import pseudo_log_trans

from tsuga.report.context import QUESTIONS, Context, Tables
from tsuga.report.figures.style import ModelSet, family_points, in_order, layered
from tsuga.report.figures.text import MINUS, numbers
from tsuga.theme import BLUE, GREY

_WEIGHTS = {
    "weight_stacking": "Stacking (the ensemble's)",
    "weight_pseudo_bma": "Pseudo-BMA+",
    "weight_akaike": "Akaike, from LOOIC",
}
_PRIORS = {"_half": "halved", "": "as fitted", "_double": "doubled"}
_LINEAR_SPAN = 100  # of differences; past it, a linear axis would hide the close contests


def _gap_axis(values: pd.Series, title: str) -> list[Any]:
    """Differences from the best model, readable when some are 15 behind and others 1,000."""
    zero = p9.geom_vline(xintercept=0, color=GREY, linetype="dashed", size=0.4)
    settings: dict[str, Any] = {"minor_breaks": [], "labels": numbers, "expand": (0.09, 0)}
    if values.abs().max() > _LINEAR_SPAN:
        powers = 10.0 ** np.arange(1, 10)
        settings |= {"trans": pseudo_log_trans(2), "breaks": [*-powers, 0, *powers]}
        title += " (log scale beyond 10)"
    return [zero, p9.scale_x_continuous(name=title, **settings)]


def _differences(table: pd.DataFrame, shown: ModelSet) -> p9.ggplot:
    gap, se = table["elpd_diff"], table["se_diff"].fillna(0)
    table = shown.place(table).assign(lower=gap - 2 * se, upper=gap + 2 * se)
    table["text"] = np.where(gap == 0, "best", [f"{v:z,.1f}".replace("-", MINUS) for v in gap])
    return layered(
        p9.ggplot(table, p9.aes("elpd_diff", "row", color="family", fill="family")),
        *_gap_axis(table["lower"], "Difference in elpd from the best model"),
        p9.geom_segment(p9.aes(x="lower", xend="upper", yend="row"), size=0.7),
        *family_points(),
        p9.geom_label(
            p9.aes(label="text"),
            nudge_y=0.38,
            size=6,
            color="black",
            fill="white",
            label_size=0,
            label_padding=0.02,
            show_legend=False,
        ),
        *shown.axis(),
    )


def elpd(tables: Tables, context: Context) -> p9.ggplot:
    shown = ModelSet.of(tables["comparison"], tables, context)
    note = f"Scored by {context.scoring}. Bars: two standard errors of the difference."
    return _differences(tables["comparison"], shown) + shown.frame(shown.height(), note)


def cv(tables: Tables, context: Context) -> p9.ggplot:
    table = tables["cv"].assign(question=in_order(tables["cv"]["scheme"].map(QUESTIONS), 90))
    shown = ModelSet.of(table, tables, context)
    note = "Bars: two standard errors of the difference."
    if table["question"].nunique() * len(shown.models) > len(table):
        note += " A model with no point was not scored by that scheme."
    return layered(
        _differences(table, shown),
        p9.facet_wrap("question", ncol=1),
        *shown.frame(shown.height(table["question"].nunique()), note),
    )


def weights(tables: Tables, context: Context) -> p9.ggplot:
    shown = ModelSet.of(tables["comparison"], tables, context)
    table = shown.place(tables["comparison"]).melt(["row", "family"], list(_WEIGHTS), "kind")
    table["kind"] = in_order(table["kind"].map(_WEIGHTS), 30)
    table["text"] = table["value"].map(" {:.2f}".format)
    return layered(
        p9.ggplot(table, p9.aes("value", "row")),
        p9.geom_rect(
            p9.aes(xmax="value", ymin="row - 0.35", ymax="row + 0.35", fill="family"), xmin=0
        ),
        p9.geom_text(p9.aes(label="text"), ha="left", size=7),
        p9.scale_x_continuous(
            name="Weight", limits=(0, 1.2), breaks=[0, 0.5, 1], minor_breaks=[], labels=numbers
        ),
        p9.facet_wrap("kind", nrow=1),
        *shown.axis(),
        *shown.frame(shown.height()),
        p9.theme(panel_grid_major=p9.element_blank()),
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
    return layered(
        p9.ggplot(table, p9.aes("gap", "at", color="family", fill="family")),
        *_gap_axis(table["gap"], "Log Bayes factor against the top model"),
        p9.geom_point(p9.aes(shape="priors"), size=2, stroke=0.3),
        p9.scale_shape_manual(["^", "o", "v"], name="Prior scales"),
        p9.guides(shape=p9.guide_legend(override_aes={"fill": "black"})),
        *shown.axis(),
        *shown.frame(shown.height() * 1.15, note),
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
    first, lines = table.iloc[0], -(-table["criterion"].nunique() // 3)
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
        p9.ggplot(table, p9.aes("chosen", "row")),
        p9.geom_tile(p9.aes(alpha="share"), fill=BLUE, width=1, height=1),
        p9.geom_tile(
            data=table.query("chosen == -row"),
            fill=None,
            color="black",
            size=0.6,
            width=1,
            height=1,
        ),
        p9.geom_text(p9.aes(label="text"), size=6.5),
        p9.scale_alpha_continuous(range=(0.05, 0.75), limits=(0, 1)),
        p9.guides(alpha="none"),
        p9.scale_x_continuous(
            breaks=list(range(len(used))), minor_breaks=[], labels=shown.labels, expand=(0, 0.1)
        ),
        p9.facet_wrap("criterion", ncol=3),
        *shown.axis(),
        p9.labs(x="Chosen model", y="True model"),
        *shown.frame(1.4 + lines * (0.9 + 0.13 * len(used)), *notes),
        p9.theme(panel_grid_major=p9.element_blank(), axis_text_x=p9.element_text(rotation=90)),
    )
