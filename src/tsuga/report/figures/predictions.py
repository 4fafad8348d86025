"""Each model's and the ensemble's predictions along one predictor, by group."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import plotnine as p9

from tsuga.report.context import Context, Tables
from tsuga.report.figures.style import (
    WIDTH,
    ModelSet,
    band,
    family_points,
    layered,
    share_axis,
    side_by_side,
    ticks,
)
from tsuga.report.figures.text import column_title, labels, numbers, short
from tsuga.theme import GREY
from tsuga.wording import count

_MOST_TICKS = 12  # of a categorical predictor, in one panel


@dataclass(frozen=True)
class View:
    """What the tables `curves` and `observed` hold."""

    variable: str | None
    levels: tuple[str, ...]  # that `value` counts: the predictor's, or with none the groups
    log: bool
    trees: int | None  # None for a tree's probability in place of deaths among several
    groups: tuple[str, ...]  # that `group` counts
    n_groups: int  # in the survey
    others: bool  # there are other predictors
    sampled: bool  # not every observed row is there
    lacking: bool  # some rows have no value of the predictor
    new: tuple[str, ...] = ()  # the factors at a new level of which the predictions are made


def ensemble(view: View, tables: Tables, context: Context) -> p9.ggplot:
    shown = ModelSet.of(tables["curves"], tables, context)
    titles = pd.CategoricalDtype(labels(view.groups, 32, wrap=16))
    curves, seen = (
        table.assign(group=pd.Categorical.from_codes(table["group"], dtype=titles))
        for table in (shown.place(tables["curves"]), tables["observed"])
    )
    columns = len(view.groups) if view.variable else 1
    width = float(np.clip(0.9 + 1.3 * columns, 5.5 if view.variable else WIDTH, 24))
    width = max(width, WIDTH) if columns > 2 else width
    upright = _crowded(view, labels(view.levels, 16) or numbers(_breaks(view, curves)))
    height = 0.8 + max(1.1 * curves["panel"].nunique(), 3.0) + 0.6 * upright
    top = max(curves["upper"].max(), np.max(seen["share"].to_numpy(), initial=0))
    title = column_title(view.variable or context.group or "")
    if view.levels:
        curves["value"] += side_by_side(curves["family"], 0.36)
    return layered(
        p9.ggplot(curves, p9.aes("value", "median", color="family", fill="family")),
        *(_at_levels(view, seen) if view.levels else _along(view, curves, seen)),
        _sizes(seen),
        p9.scale_y_continuous(**share_axis(top, root=view.trees is None)),
        p9.facet_grid("panel", "group" if view.variable and context.group else None),
        p9.labs(
            x=f"{title} (log scale)" if view.log else title,
            y=_quantity(view, context),
        ),
        *shown.frame(height, *_notes(view, shown), width=width),
        p9.theme(
            panel_grid_major=p9.element_blank(),
            panel_spacing=0.012,
            axis_text_x=p9.element_text(rotation=90 * upright),
        ),
    )


def _breaks(view: View, curves: pd.DataFrame) -> list[float]:
    return ticks(curves["value"].min(), curves["value"].max(), 3, view.log)


def _crowded(view: View, texts: list[str]) -> bool:
    """Whether the labels under a panel need more letters than its width holds."""
    room = 72 / min(len(view.groups) if view.variable else 1, 4)
    return max(len(texts), 3 * (not view.levels)) * (max(map(len, texts)) + 1) > room


def _sizes(seen: pd.DataFrame) -> p9.scale_size:
    most = np.max(seen["trials"].to_numpy(), initial=1)
    breaks = sorted({round(trees) for trees in ticks(max(most / 40, 1), most + 0.4, 3, True)})
    return p9.scale_size(
        name="Trees observed", range=(0.3, 3.6), limits=(0, most), breaks=breaks, labels=numbers
    )


def _observed(seen: pd.DataFrame) -> p9.geom_point:
    where = p9.aes("value", "share", size="trials")
    alpha = 0.4 if len(seen) > 100 else 0.6
    return p9.geom_point(where, seen, inherit_aes=False, color=GREY, stroke=0, alpha=alpha)


def _along(view: View, curves: pd.DataFrame, seen: pd.DataFrame) -> list[Any]:
    layers = [band(curves, ["family"], alpha=0.24), _observed(seen), p9.geom_path(size=0.6)]
    if view.trees:
        layers.append(
            p9.geom_path(p9.aes(y="mean"), size=0.5, linetype="dashed", show_legend=False)
        )
    breaks = _breaks(view, curves)
    trans = "log10" if view.log else "identity"
    scale = p9.scale_x_continuous(trans=trans, breaks=breaks, minor_breaks=[], labels=numbers)
    return [*layers, scale]


def _at_levels(view: View, seen: pd.DataFrame) -> list[Any]:
    # Rows of one level are spread evenly, so that equal shares do not hide each other.
    spread = seen.groupby(["group", "value"], observed=True)["share"].transform(
        lambda rows: (np.arange(len(rows)) + 0.5) / len(rows) - 0.5
    )
    layers = [
        _observed(seen.assign(value=seen["value"] + 0.6 * spread)),
        p9.geom_linerange(p9.aes(ymin="lower", ymax="upper"), size=0.6),
        *family_points(1.5),
    ]
    if view.trees:
        layers.append(p9.geom_point(p9.aes(y="mean"), shape="x", size=1.8, show_legend=False))
    step = -(-len(view.levels) // _MOST_TICKS) if view.variable else 1
    scale = p9.scale_x_continuous(
        breaks=list(range(0, len(view.levels), step)),
        minor_breaks=[],
        labels=labels(view.levels, 16)[::step],
        limits=(-0.5, len(view.levels) - 0.5),
        expand=(0, 0),
    )
    return [*layers, scale]


def _quantity(view: View, context: Context) -> str:
    if view.trees:
        return f"Proportion dying among {count(view.trees, 'tree')}"
    return f"{context.rate.capitalize()} (square-root scale)"


def _notes(view: View, shown: ModelSet) -> list[str]:
    context = shown.context
    median, mean, span = ("Point", "cross", "bar") if view.levels else ("Line", "dashes", "band")
    if view.trees:
        notes = [f"{median}: median; {mean}: mean; {span}: 90% predictive interval."]
        notes += ["Grey: observed rows."]
        if view.sampled:
            notes += ["A crowded group shows an even sample of them."]
    else:
        seen = "observed rates" if view.levels else "observed rates in bins"
        notes = [f"{median}: median; {span}: 90% interval. Grey: {seen}."]
    if not (view.trees or view.levels):
        notes += ["Curves end near each group's own range."]
    if view.lacking:
        notes += ["Rows that lack the predictor are not drawn."]
    if len(set(context.structures.values())) < len(context.structures):
        notes += ["A beta-binomial model (_bb) is in the row of its binomial twin."]
    if view.new:
        notes += [f"Predictions are for a new {' and '.join(map(short, view.new))}."]
    if view.others:
        notes += ["Other predictors are held at their median or commonest level."]
    if context.group:
        share = f"{len(view.groups)} of {view.n_groups:,}"
        share = "all" if len(view.groups) == view.n_groups else share
        notes += [f"Groups by {short(context.group)}: {share} shown."]
    return [*notes, shown.restacked("curves")]
