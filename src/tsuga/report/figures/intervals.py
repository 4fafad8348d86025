"""What the models estimate: effects, each group's rate, and what the priors alone allow."""

import numpy as np
import pandas as pd
import plotnine as p9

from tsuga.report.context import Context, Tables
from tsuga.report.figures.style import (
    ModelSet,
    family_points,
    in_order,
    label_axis,
    layered,
    share_axis,
    side_by_side,
    ticks,
)
from tsuga.report.figures.text import labels, literal, numbers, short
from tsuga.theme import GREY

_MOST_PANELS = 4  # of effects; with more, only the best model's are drawn
_MOST_ROWS = 60  # that can each have a label
_MOST_GROUPS = 200
_FARTHEST = 1e6  # ratio
_BAR = p9.aes(x="lower", xend="upper", yend="row")
_ESTIMATE = p9.aes("median", "row", color="family", fill="family")


def effects(tables: Tables, context: Context) -> p9.ggplot:
    changes, ends = tables["effects"]["change"].nunique(), ["median", "lower", "upper"]
    table, ranked = tables["effects"].copy(), tables["comparison"]["model"]
    if changes > _MOST_PANELS:
        table = table[table["model"] == ranked[ranked.isin(table["model"])].iloc[0]]
    shown = ModelSet.of(table, tables, context)
    notes = ["Median and 90% interval in the average group.", shown.restacked("effects")]
    if table["lower"].min() < 1 / _FARTHEST or table["upper"].max() > _FARTHEST:
        notes.append("Ratios beyond a million to one are drawn at that limit.")
    table[ends] = table[ends].clip(1 / _FARTHEST, _FARTHEST)
    table = shown.place(table).assign(change=table["change"].str.rstrip(","))
    if changes <= _MOST_PANELS:
        columns = 3 if changes == 3 else min(changes, 2)
        table["change"] = in_order(table["change"], 70, wrap=70 // columns)
        layout = [*shown.axis(), p9.facet_wrap("change", ncol=columns, scales="free_x")]
        height = shown.height(-(-changes // columns)) + 0.15
    else:
        table = table.head(_MOST_ROWS)
        table = table.assign(row=-np.arange(len(table)))
        layout = [label_axis(labels(table["change"], 48)), p9.labs(y="")]
        height = 0.8 + 0.18 * len(table)
        notes.append(f"Under {shown.labels[0]}: {len(table)} of {changes} effects.")
    return layered(
        p9.ggplot(table, _ESTIMATE),
        p9.geom_vline(xintercept=1, color=GREY, linetype="dashed", size=0.4),
        p9.geom_segment(_BAR, size=0.7),
        *family_points(),
        p9.scale_x_log10(
            name=f"Factor on the {context.measure} of dying (log scale)",
            breaks=lambda ends: ticks(ends[0], ends[1], 4 if changes == 3 else 5, log=True),
            minor_breaks=[],
            labels=numbers,
        ),
        *layout,
        *shown.frame(height, *notes),
    )


def groups(tables: Tables, context: Context) -> p9.ggplot:
    """The largest group is at the top, so shrinkage grows down the page."""
    table = tables["groups"]
    every = table.drop_duplicates("group").sort_values("trials", ascending=False, kind="stable")
    seen = every.iloc[np.unique(np.linspace(0, len(every) - 1, _MOST_GROUPS).round().astype(int))]
    seen = seen[["group", "trials", "observed"]].assign(row=-np.arange(len(seen)))
    shown = ModelSet.of(table, tables, context)
    table = shown.place(table).drop(columns="row").merge(seen[["group", "row"]], on="group")
    table["row"] = table["row"] - side_by_side(table["family"], 0.36)
    names = [f"{g} ({n:,})" for g, n in zip(labels(seen["group"]), seen["trials"], strict=True)]
    step = 1 if len(seen) <= _MOST_ROWS else -(-len(seen) // 25)
    notes = [
        "Median and 90% interval of the rate that each model expects for the group's own trees. "
        "Cross: the observed rate. Dashes: the expected rate of all the trees."
    ]
    if len(seen) < len(every):
        notes.append(f"{len(seen)} of {len(every):,} groups are shown.")
    if step > 1:
        notes.append(f"One group in {step} is labelled.")
    averages = table.drop_duplicates("model")
    average = p9.aes(xintercept="average", color="family")
    dashes = p9.geom_vline(average, averages, linetype="dashed", size=0.4, show_legend=False)
    size = 1.3 if step == 1 else 0.6
    return layered(
        p9.ggplot(table, _ESTIMATE),
        dashes,
        p9.geom_segment(_BAR, size=0.4 * size),
        *family_points(size),
        p9.geom_point(p9.aes("observed", "row"), seen, inherit_aes=False, shape="x", size=size),
        p9.scale_x_continuous(
            **share_axis(max(table["upper"].max(), seen["observed"].max()), True)
        ),
        label_axis(names, step),
        p9.facet_wrap("panel", nrow=1),
        p9.labs(
            x=f"{context.rate.capitalize()} (square-root scale)",
            y=literal(f"{short(context.group or 'Group', 20)} (trees)"),
        ),
        *shown.frame(float(np.clip(1 + 0.2 * len(seen), 2.2, 7.5)), *notes),
        p9.theme(panel_grid_major_y=p9.element_blank(), panel_spacing=0.02),
    )


def prior_predictive(tables: Tables, context: Context) -> p9.ggplot:
    draws = tables["prior_predictive"]
    shown = ModelSet.of(draws, tables, context)
    titles = {
        "rate": f"{context.rate.capitalize()} in one row",
        "share_dying": "Share of trees dying",
    }
    levels = {"lower": 0.05, "inner": 0.25, "median": 0.5, "outer": 0.75, "upper": 0.95}
    by_model = draws.groupby("model", sort=False)
    table = pd.concat(
        pd.DataFrame({end: by_model[name].quantile(q) for end, q in levels.items()}).assign(
            of=title
        )
        for name, title in titles.items()
    ).reset_index()
    table = shown.place(table).assign(of=in_order(table["of"], 40))
    seen = table.tail(1).assign(observed=draws["observed"].iloc[0])
    note = (
        "Simulated from the priors alone on a sample of this survey's rows: median, 50% and 90% "
        "intervals. Dashes: the share that died in the survey."
    )
    top = max(table["upper"].max(), seen["observed"].max())
    return layered(
        p9.ggplot(table, _ESTIMATE),
        p9.geom_vline(p9.aes(xintercept="observed"), seen, color=GREY, linetype="dashed", size=0.4),
        p9.geom_segment(_BAR, size=0.5),
        p9.geom_segment(p9.aes(x="inner", xend="outer", yend="row"), size=1.6, show_legend=False),
        *family_points(2.6),
        p9.scale_x_continuous(**share_axis(top, root=context.annual)),
        p9.labs(x=f"Before seeing the deaths{' (square-root scale)' if context.annual else ''}"),
        p9.facet_wrap("of", nrow=1),
        *shown.axis(),
        *shown.frame(shown.height(), note),
        p9.theme(panel_spacing=0.025),
    )
