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
from tsuga.report.figures.text import labels, numbers, short
from tsuga.stats.counts import quantiles
from tsuga.theme import GREY

_MOST_ROWS = 45  # that can each have a label
_TALLEST = 7.0  # inches of panels, which leaves room on a page for the rest
_MOST_GROUPS = 200
_FARTHEST = 1e6  # ratio
_BAR = p9.aes(x="lower", xend="upper", yend="row")
# One group, since plotnine draws each group on its own.
_ESTIMATE = p9.aes("median", "row", color="family", fill="family", group=1)


def effects(tables: Tables, context: Context) -> p9.ggplot:
    changes, ends = tables["effects"]["change"].nunique(), ["median", "lower", "upper"]
    table, ranked = tables["effects"].copy(), tables["comparison"]["model"]
    every_model = changes <= (2 if context.narrow else 4)
    if not every_model:
        table = table[table["model"] == ranked[ranked.isin(table["model"])].iloc[0]]
    shown = ModelSet.of(table, tables, context)
    notes = [f"Median and {context.level} interval in the average group."]
    notes.append(shown.restacked("effects"))
    if table["lower"].min() < 1 / _FARTHEST or table["upper"].max() > _FARTHEST:
        notes.append("Ratios beyond a million to one are drawn at that limit.")
    table[ends] = table[ends].clip(1 / _FARTHEST, _FARTHEST)
    table = shown.place(table).assign(change=table["change"].str.rstrip(","))
    if every_model:
        columns = 1 if context.narrow else 3 if changes == 3 else min(changes, 2)
        table["change"] = in_order(table["change"], 90, 28 if context.narrow else 66 // columns)
        layout = [shown.axis(), p9.facet_wrap("change", ncol=columns, scales="free_x")]
        height = shown.height(-(-changes // columns)) + 0.3
    else:
        names = labels(table["change"], 84, wrap=28 if context.narrow else 50)
        pitch = 0.05 + 0.115 * max(name.count("\n") + 1 for name in names)
        table, columns = table.head(int((_TALLEST - 0.4) / pitch)), 1
        table = table.assign(row=-np.arange(len(table)))
        layout, height = [label_axis(names[: len(table)])], 0.4 + pitch * len(table)
        notes.append(f"Under {short(shown.models[0], 44)}: {len(table)} of {changes} effects.")
    marks = 3 if context.narrow or columns == 3 else 5
    return layered(
        table,
        _ESTIMATE,
        p9.geom_vline(xintercept=1, color=GREY, linetype="dashed", size=0.4),
        p9.geom_segment(_BAR, size=0.7, show_legend=False),
        *family_points(),
        p9.scale_x_log10(
            breaks=lambda ends: ticks(ends[0], ends[1], marks, log=True),
            minor_breaks=[],
            labels=numbers,
        ),
        *layout,
        *shown.frame(height, *notes, x=f"Factor on the {context.measure} of dying (log scale)"),
    )


def groups(tables: Tables, context: Context) -> p9.ggplot:
    """The largest group is at the top, so shrinkage grows down the page."""
    table = tables["groups"]
    every = table.drop_duplicates("group").sort_values("trials", ascending=False, kind="stable")
    seen = every.iloc[np.unique(np.linspace(0, len(every) - 1, _MOST_GROUPS).round().astype(int))]
    seen = seen[["group", "trials", "observed"]].assign(row=-np.arange(len(seen)))
    shown = ModelSet.of(table, tables, context)
    table = shown.place(table).drop(columns="row").merge(seen[["group", "row"]], on="group")
    table["row"] = table["row"] - side_by_side(table["family"], 0.5)
    texts = labels(seen["group"], 12 if context.narrow else 24)
    names = [f"{text} ({trees:,})" for text, trees in zip(texts, seen["trials"], strict=True)]
    lines = -(-table["panel"].nunique() // (2 if context.narrow else 6))
    step = -(-len(seen) * lines // _MOST_ROWS) if len(seen) * lines > 48 else 1
    notes = [
        f"Median and {context.level} interval of the rate that each model expects for the group's "
        "own trees. Cross: the observed rate. Dashes: the expected rate of all the trees."
    ]
    if len(seen) < len(every):
        notes.append(f"{len(seen)} of {len(every):,} groups are shown.")
    if step > 1:
        notes.append(f"One group in {step} is labelled.")
    averages = table.drop_duplicates("panel")
    size = 1.1 if step == 1 else 0.6
    top = max(table["upper"].max(), seen["observed"].max())
    return layered(
        table,
        _ESTIMATE,
        p9.geom_vline(
            p9.aes(xintercept="average"), averages, color=GREY, linetype="dashed", size=0.4
        ),
        p9.geom_segment(_BAR, size=0.4 * size, show_legend=False),
        *family_points(size, legend=True),
        p9.geom_point(p9.aes("observed", "row"), seen, inherit_aes=False, shape="x", size=size),
        p9.scale_x_continuous(**share_axis(top, True, 3), expand=(0.13, 0)),
        label_axis(names, step),
        p9.facet_wrap("panel", nrow=lines),
        *shown.frame_with_legend(
            float(np.clip(lines * (0.4 + 0.18 * len(seen)), 1.4, _TALLEST)),
            *notes,
            x=f"{context.rate.capitalize()} (square-root scale)",
            y=f"{short(context.labels.title(context.group or 'Group'), 30)} (trees)",
        ),
        p9.theme(panel_grid_major_y=p9.element_blank()),
    )


def prior_predictive(level: float, tables: Tables, context: Context) -> p9.ggplot:
    draws = tables["prior_predictive"]
    shown = ModelSet.of(draws, tables, context)
    titles = {
        "rate": f"{context.rate.capitalize()} in one row",
        "share_dying": "Share of trees dying",
    }
    levels = quantiles(level) | {"inner": 0.25, "outer": 0.75}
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
        "Simulated from the priors alone on a sample of this survey's rows: median, 50% and "
        f"{context.level} intervals. Dashes: the share that died in the survey."
    )
    top = max(table["upper"].max(), seen["observed"].max()) if context.annual else 1
    lines = 2 if context.narrow else 1
    return layered(
        table,
        _ESTIMATE,
        p9.geom_vline(p9.aes(xintercept="observed"), seen, color=GREY, linetype="dashed", size=0.4),
        p9.geom_segment(_BAR, size=0.5, show_legend=False),
        p9.geom_segment(p9.aes(x="inner", xend="outer", yend="row"), size=1.6, show_legend=False),
        *family_points(2.6),
        p9.scale_x_continuous(
            **share_axis(top, context.annual, 3 if context.annual else 5), expand=(0.08, 0)
        ),
        p9.facet_wrap("of", nrow=lines),
        shown.axis(),
        *shown.frame(
            shown.height(lines),
            note,
            x=f"Before seeing the deaths{' (square-root scale)' if context.annual else ''}",
        ),
    )
