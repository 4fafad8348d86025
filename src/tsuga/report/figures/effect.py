"""The lead figures: expected mortality along one predictor, and over a map."""

from typing import Any

import numpy as np
import pandas as pd
import plotnine as p9

from tsuga.report.context import Context, Tables
from tsuga.report.effect_data import Along
from tsuga.report.figures.style import (
    LETTERS,
    ModelSet,
    band,
    frame,
    layered,
    predictor_axis,
    share_axis,
    size_by_trees,
    ticks,
)
from tsuga.report.figures.text import (
    column_title,
    headed,
    labels,
    literal,
    numbers,
    percents,
    short,
)
from tsuga.theme import BLACK, BLUE

_OBSERVED, _EXPECTED = "Observed", "Expected for the same trees"
_MARGIN = 0.65  # inches, for the y axis


def effect(along: Along, tables: Tables, context: Context) -> p9.ggplot:
    shown, panels = ModelSet.of(along.curves, tables, context), len(along.panels)
    columns = min(panels, 2 if context.narrow else 3 if panels in (5, 6, 9) else 4)
    room, lines = (context.inches - _MARGIN) / columns, -(-panels // columns)
    texts = [along.panels[0], *headed(along.panels[1:], context.labels.title(along.factor))]
    titles = pd.CategoricalDtype(labels(texts, int((LETTERS - 2) * room)))
    curves, bins = (
        table.assign(panel=pd.Categorical.from_codes(table["panel"], dtype=titles))
        for table in (along.curves, along.bins)
    )
    marks = pd.concat(  # the open point is the larger, so that it shows around the filled one
        [
            bins.assign(kind=_EXPECTED, rate=bins["expected"], trials=2.5 * bins["trials"]),
            bins.assign(kind=_OBSERVED, rate=bins["observed"]),
        ],
        ignore_index=True,
    )
    if along.levels:  # beside the level's own point
        marks["value"] += np.where(marks["kind"] == _OBSERVED, 0.25, 0.1)
        curves["value"] -= 0.15
    values = pd.concat([curves["value"], bins["value"]])
    axis, more = predictor_axis(values, along.levels, along.log, room - 0.1)
    top = max(curves["upper"].max(), marks["rate"].max())
    root = top > 5 * bins["observed"].median()  # or one extreme would flatten all the rest
    title = column_title(along.variable, context.labels, along.log)
    keys: dict[str, Any] = {"name": " ", "breaks": [_OBSERVED, _EXPECTED]}
    return layered(
        curves,
        p9.aes("value", "mean"),
        *_estimate(curves, bool(along.levels)),
        p9.geom_point(
            p9.aes(y="rate", size="trials", fill="kind", group=1), marks, color=BLACK, stroke=0.35
        ),
        p9.scale_fill_manual({_OBSERVED: BLACK, _EXPECTED: "white"}, **keys),
        p9.guides(fill=p9.guide_legend(override_aes={"size": 2})),
        size_by_trees(marks, 3),
        p9.scale_y_continuous(**share_axis(top, root, 6 if panels == 1 else 4)),
        *([p9.facet_wrap("panel", ncol=columns)] if panels > 1 else []),
        *frame(
            context,
            more + (min(0.7 * room, 2.8) if panels == 1 else lines * 1.4),
            *_notes(along, shown),
            x=title,
            y=context.rate.capitalize() + (" (square-root scale)" if root else ""),
            keys=1,
        ),
        *axis,
        p9.theme(panel_grid_major=p9.element_blank()),
    )


def _estimate(curves: pd.DataFrame, discrete: bool) -> list[Any]:
    if discrete:
        return [p9.geom_pointrange(p9.aes(ymin="lower", ymax="upper"), color=BLUE, size=0.6)]
    return [band(curves, fill=BLUE, alpha=0.22), p9.geom_path(color=BLUE, size=0.8)]


def _notes(along: Along, shown: ModelSet) -> list[str]:
    context = shown.context
    name, where = short(context.labels.name(along.variable), 40), "level" if along.levels else "bin"
    notes = [
        f"Blue: expected mortality with its {context.level} interval, if every tree had that "
        f"{name} and all else stayed as surveyed (model {shown.wrapped(1000)[0]}). The trees in "
        f"each {where} also differ in other ways, so compare the black points with the open "
        "ones. Larger points hold more trees."
    ]
    if len(along.panels) > 1:
        factor = short(context.labels.name(along.factor))
        notes.append(
            f"The slope differs by {factor}: {len(along.panels) - 1} of {along.n_levels:,} are "
            "shown, each over its own trees."
        )
    return [*notes, shown.doubts]


def surface(variables: tuple[str, str], tables: Tables, context: Context) -> p9.ggplot:
    cells = tables["surface"]
    shown = ModelSet.of(cells, tables, context)
    spans = np.ptp(cells[["x", "y"]].to_numpy(), axis=0)
    true_shape = 0.25 <= spans[1] / spans[0] <= 4
    ratio = spans[1] / spans[0] if true_shape else 1
    height = min(ratio * (context.inches - 0.8), 4.5)
    low, high = cells["mean"].min(), cells["mean"].max()
    note = (
        "Expected mortality if every tree stood at that place and all else stayed as surveyed "
        f"(model {shown.wrapped(1000)[0]}). Dots: the {context.level} interval of the difference "
        "from the survey's own rate excludes zero. Places far from any surveyed row are blank."
    )
    x, y = (column_title(name, context.labels) for name in variables)
    marks: dict[str, Any] = {"minor_breaks": [], "labels": numbers, "expand": (0, 0)}
    across = int(np.clip(height / ratio * 1.6, 2, 5))
    return layered(
        cells,
        p9.aes("x", "y"),
        p9.geom_raster(p9.aes(fill="mean")),
        p9.geom_point(data=cells[cells["clear"]], size=0.8, fill="white", stroke=0.15),
        p9.scale_fill_cmap(
            "viridis",
            name=literal(context.rate.capitalize(), 12),
            breaks=ticks(low, high, 4),
            labels=percents,
        ),
        p9.guides(fill=p9.guide_colorbar(display="rectangles", nbin=40)),
        p9.scale_x_continuous(breaks=lambda ends: ticks(ends[0], ends[1], across), **marks),
        p9.scale_y_continuous(breaks=lambda ends: ticks(ends[0], ends[1], 5), **marks),
        *frame(
            context,
            height,
            note,
            shown.doubts,
            x=x,
            y=y,
            keys=2,
            indent=(context.inches - 0.5 - height / ratio) / 2,
        ),
        p9.theme(
            aspect_ratio=ratio,
            panel_grid_major=p9.element_blank(),
            legend_justification="center",
            legend_key_width=100,
            legend_key_height=7,
        ),
    )
