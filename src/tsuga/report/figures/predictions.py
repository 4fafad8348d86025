"""The grid of predictions along one predictor: a row per model and a column per group."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import plotnine as p9

from tsuga.report.context import Context, Tables
from tsuga.report.figures.style import (
    LETTERS,
    ModelSet,
    band,
    frame,
    layered,
    predictor_axis,
    share_axis,
    size_by_trees,
)
from tsuga.report.figures.text import column_title, headed, labels, short
from tsuga.theme import BLACK, BLUE, GREY
from tsuga.wording import count

_PALE = "#cfe5f3"
_MARGINS, _LEAST_PANEL = 1.1, 0.55  # inches


@dataclass(frozen=True)
class View:
    """What the tables `curves` and `observed` hold."""

    variable: str | None
    levels: tuple[str, ...]  # that `value` counts: the predictor's, or with none the groups
    log: bool
    trees: int | None  # None for a tree's probability in place of deaths among several
    factor: str  # whose levels are the groups; empty if there is only one
    groups: tuple[str, ...]  # that `group` counts
    new: tuple[str, ...]  # the factors at a new level of which the predictions are made
    notes: tuple[str, ...]  # on what is left out


def ensemble(view: View, tables: Tables, context: Context) -> p9.ggplot:
    shown = ModelSet.of(tables["curves"], tables, context)
    columns = len(view.groups) if view.variable else 1
    context = replace(context, width=max(context.width, 25.4 * (_MARGINS + _LEAST_PANEL * columns)))
    room = (context.inches - _MARGINS) / columns
    texts = headed(view.groups, context.labels.title(view.factor))
    titles = pd.CategoricalDtype(labels(texts, 32, wrap=int((LETTERS - 3) * room)))
    curves, seen = (
        table.assign(group=pd.Categorical.from_codes(table["group"], dtype=titles))
        for table in (tables["curves"], tables["observed"])
    )
    names = dict(zip(shown.models, shown.wrapped(13), strict=True))
    curves["panel"] = pd.Categorical(curves["model"].map(names), list(names.values()))
    bands = _bands(view, curves, context)
    axis, more = predictor_axis(curves["value"], view.levels, view.log, room - 0.1)
    top = max(bands["upper"].max(), np.max(seen["share"].to_numpy(), initial=0))
    title = column_title(view.variable or view.factor, context.labels, view.log)
    kinds = bands["kind"].cat.categories
    return layered(
        curves,
        p9.aes("value", "mean"),
        *(_at_levels(bands, seen) if view.levels else _along(bands, seen)),
        size_by_trees(seen, 2.2),
        p9.scale_fill_manual([_PALE, BLUE][-len(kinds) :], name=" "),
        p9.guides(fill=p9.guide_legend(nrow=len(kinds) if context.narrow else 1)),
        p9.scale_y_continuous(**share_axis(top, root=True, most=3)),
        p9.facet_grid("panel", "group" if view.variable and view.factor else None),
        *frame(
            context,
            0.2 + more + max(len(names), 2.0),
            *_notes(view, context),
            shown.restacked("curves"),
            shown.doubts,
            x=title,
            y=f"{context.rate.capitalize()} (square-root scale)",
            keys=len(kinds) if context.narrow else 1,
        ),
        *axis,
        p9.theme(panel_grid_major=p9.element_blank()),
    )


def _bands(view: View, curves: pd.DataFrame, context: Context) -> pd.DataFrame:
    """The spread, where there is one, and then the mean's interval, which is drawn over it."""
    parts, spread = {}, curves.assign(lower=curves["least"], upper=curves["most"])
    if view.trees:
        parts[f"Spread of plots: {context.level} of plots of {count(view.trees, 'tree')}"] = spread
    elif view.new:
        parts[f"Spread of plots: {context.level} of new ones"] = spread
    parts[f"Uncertainty of the mean: {context.level} interval"] = curves
    bands = pd.concat([part.assign(kind=kind) for kind, part in parts.items()], ignore_index=True)
    return bands.assign(kind=pd.Categorical(bands["kind"], list(parts)))


def _observed(seen: pd.DataFrame) -> p9.geom_point:
    where = p9.aes("value", "share", size="trials")
    return p9.geom_point(where, seen, inherit_aes=False, color=GREY, stroke=0, alpha=0.6)


def _along(bands: pd.DataFrame, seen: pd.DataFrame) -> list[Any]:
    shaded = band(bands, ["kind"], {"fill": "kind"}, alpha=0.7)
    return [shaded, _observed(seen), p9.geom_path(color=BLACK, size=0.5)]


def _at_levels(bands: pd.DataFrame, seen: pd.DataFrame) -> list[Any]:
    # Rows of one level are spread evenly, so that equal shares do not hide each other.
    spread = seen.groupby(["group", "value"], observed=True)["share"].transform(
        lambda rows: (np.arange(len(rows)) + 0.5) / len(rows) - 0.5
    )
    boxes = p9.aes(xmin="value - 0.35", xmax="value + 0.35", ymin="lower", ymax="upper")
    return [
        p9.geom_rect(p9.aes(**boxes, fill="kind", group=1), bands, alpha=0.7),
        _observed(seen.assign(value=seen["value"] + 0.6 * spread)),
        p9.geom_segment(p9.aes(x="value - 0.35", xend="value + 0.35", yend="mean"), size=0.6),
    ]


def _notes(view: View, context: Context) -> list[str]:
    seen = "rows" if view.trees else "rates" if view.levels else "rates in bins"
    notes = [f"Black line: the mean. Grey points: observed {seen}, larger with more trees."]
    if view.new:
        names = (short(context.labels.name(name)) for name in view.new)
        notes.append(f"Predictions are for a new {' and '.join(names)}.")
    return [*notes, *view.notes]
