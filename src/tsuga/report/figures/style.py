"""What a run's figures share: a look for each family, the models' labels, and the notes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import plotnine as p9

from tsuga.report.context import Context, Tables
from tsuga.report.figures.text import labels, literal, percents, short
from tsuga.results import ENSEMBLE
from tsuga.theme import BLACK, BLUE, GREEN, GREY, ORANGE, PURPLE, VERMILION, paper_theme
from tsuga.wording import listing

WIDTH = 7.0  # inches, a journal's full page
_OWN = "own program"
_COLOURS = {
    "binomial": ORANGE,
    "beta-binomial": BLUE,
    "disturbance": PURPLE,
    _OWN: GREEN,
    ENSEMBLE: BLACK,
}
_SHAPES = {"binomial": "o", "beta-binomial": "s", "disturbance": "v", _OWN: "^", ENSEMBLE: "D"}
_NOTE_LETTERS = 17  # to the inch


@dataclass(frozen=True)
class ModelSet:
    """The models in one figure, and those of them that failed their checks."""

    models: tuple[str, ...]
    failed: tuple[str, ...]
    context: Context

    @classmethod
    def of(cls, table: pd.DataFrame, tables: Tables, context: Context) -> Self:
        """The models of `table`, in its order. The ensemble is as doubtful as its parts."""
        models = tuple(table["model"].unique())
        warned = {
            model
            for source in (tables["comparison"], table)
            if "warning" in source
            for model in source.loc[source["warning"] != "", "model"]
        }
        return cls(models, tuple(m for m in models if m in warned - {ENSEMBLE}), context)

    def _marked(self, names: Sequence[str], doubtful: Sequence[str], wrap: int = 1000) -> list[str]:
        doubtful = [*doubtful, ENSEMBLE] if doubtful else []
        texts = labels(names, 28, wrap)
        return [f"{t} †" if name in doubtful else t for name, t in zip(names, texts, strict=True)]

    @property
    def labels(self) -> list[str]:
        return self._marked(self.models, self.failed)

    def _family(self, model: str) -> str:
        if model in self.context.structures:
            return self.context.families[model]
        return ENSEMBLE if model == ENSEMBLE else _OWN

    def _structure(self, model: str) -> str:
        structure = self.context.structures.get(model)
        return structure.replace("_", " ") if structure else model

    def place(self, table: pd.DataFrame) -> pd.DataFrame:
        """Add each model's `family`, its `row` on the axis, and the `panel` of it and its twin."""
        structures = list(dict.fromkeys(map(self._structure, self.models)))
        titles = self._marked(
            structures, [self._structure(model) for model in self.failed], wrap=13
        )
        at = pd.Index(self.models).get_indexer(pd.Index(table["model"]))
        family = np.array([list(_COLOURS).index(self._family(model)) for model in self.models])
        panel = np.array([structures.index(self._structure(model)) for model in self.models])
        return table.assign(
            row=-at,
            family=_category(family[at], list(_COLOURS)).remove_unused_categories(),
            panel=_category(panel[at], titles),
        )

    def axis(self) -> list[Any]:
        """The models down the side."""
        return [label_axis(self.labels), p9.labs(y="")]

    def restacked(self, lacking: str) -> str:
        """The note for a figure that users' own programs cannot be in."""
        context = self.context
        own = listing(
            [short(name) for name in context.families if name not in context.structures], 3
        )
        if not own or ENSEMBLE not in self.models:
            return ""
        return f"There are no {lacking} for {own}, so this ensemble is re-stacked without it."

    def height(self, panels: int = 1) -> float:
        return 0.55 + panels * (0.25 + 0.26 * max(len(self.models), 3))

    def frame(self, height: float, *notes: str, width: float = WIDTH) -> list[Any]:
        """The families' looks, the theme and the notes; `height` is without legend and notes."""
        if self.failed:
            names = listing([short(model, 28) for model in self.failed], 8)
            stacked = " The ensemble was stacked with it." if ENSEMBLE in self.models else ""
            notes = (*notes, f"† Failed its checks, so do not rely on it: {names}.{stacked}")
        caption = literal(" ".join(filter(None, notes)), int(_NOTE_LETTERS * width))
        title = "SIMULATED data, not a real forest" if self.context.simulated else ""
        height += 0.35 + 0.14 * len(caption.splitlines()) + 0.25 * bool(title)
        return [
            p9.scale_color_manual(_COLOURS, name=" "),
            p9.scale_fill_manual(_COLOURS, name=" "),
            p9.labs(title=title, caption=caption),
            paper_theme(width, height),
            p9.theme(
                plot_title=p9.element_text(size=9, weight="bold", color=VERMILION, ha="left"),
                plot_caption=p9.element_text(size=7, color=GREY, ha="left", ma="left"),
                plot_title_position="plot",
                plot_caption_position="plot",
                axis_ticks_minor=p9.element_blank(),
                legend_position="top",
                legend_box="horizontal",
                legend_key=p9.element_blank(),
                legend_title=p9.element_text(size=7.5),
            ),
        ]


def layered(plot: p9.ggplot, *parts: Any) -> p9.ggplot:
    """Add all the parts at once, since each `+` copies the whole plot."""
    return plot + list(parts)


def _category(codes: np.ndarray, names: Sequence[str]) -> "pd.Categorical[str]":
    return pd.Categorical.from_codes(codes.tolist(), pd.Index(names))


def in_order(column: pd.Series, most: int, wrap: int = 1000) -> "pd.Categorical[str]":
    """Short literal labels, whose panels keep the column's own order."""
    codes, texts = pd.factorize(column)
    return _category(codes, labels(texts, most, wrap))


def family_points(size: float = 2) -> list[Any]:
    """Points that differ in shape as well as in colour, for print in grey."""
    points = p9.geom_point(p9.aes(shape="family"), size=size, stroke=0.3)
    return [points, p9.scale_shape_manual(_SHAPES, name=" ")]


def side_by_side(family: pd.Series, gap: float) -> pd.Series:
    """Offsets that keep a model clear of its twin."""
    twins = [name for name in family.cat.categories if name not in (_OWN, ENSEMBLE)]
    places = (
        {name: gap * (k / (len(twins) - 1) - 0.5) for k, name in enumerate(twins)}
        if twins[1:]
        else {}
    )
    return family.astype(str).map(places).fillna(0.0).astype(float)


def label_axis(texts: Sequence[str], step: int = 1) -> p9.scale_y_continuous:
    """Labels for the rows 0, -1, -2, ..."""
    return p9.scale_y_continuous(
        breaks=list(range(0, -len(texts), -step)),
        minor_breaks=[],
        labels=list(texts[::step]),
        limits=(0.4 - len(texts), 0.75),
        expand=(0, 0),
    )


def ticks(low: float, high: float, most: int, log: bool = False) -> list[float]:
    """Round values inside the range: as many as there can be, up to `most`, evenly spaced."""
    if log and high > 4 * low:
        powers = 10.0 ** np.arange(np.floor(np.log10(low)), np.log10(high) + 1)
        choices = [np.outer(powers, steps).ravel() for steps in ([1, 2, 5], [1, 3])]
        choices += [powers[::step] for step in range(1, len(powers))]
    else:
        steps = 10 ** np.floor(np.log10((high - low) / most)) * np.array([1, 2, 2.5, 4, 5, 10, 20])
        choices = [step * np.arange(low // step, high // step + 2) for step in steps]
    inside = (values[(low <= values) & (values <= high)].tolist() for values in choices)
    return next((values for values in inside if len(values) <= most), [low, high])


def band(
    table: pd.DataFrame, by: list[str], mapped: dict[str, str] | None = None, **look: Any
) -> p9.geom_polygon:
    """`lower` to `upper`. Polygons are drawn a panel at a time, which is quicker than ribbons."""
    there, back = table.assign(edge=table["lower"]), table.assign(edge=table["upper"])[::-1]
    outline = pd.concat([back, there], ignore_index=True)  # the wide beta-binomial lies beneath
    outline["outline"] = outline.groupby(by, observed=True).ngroup()
    mapping = p9.aes(y="edge", group="outline", **(mapped or {}))
    return p9.geom_polygon(mapping, outline, color=None, **look)


def share_axis(top: float, root: bool) -> dict[str, Any]:
    """A scale's settings for shares up to `top`. A square root spreads small ones and keeps 0."""
    if not root:
        return {"limits": (0, 1), "breaks": [0, 0.5, 1], "minor_breaks": [], "labels": percents}
    ladder = np.outer(10.0 ** np.arange(-7, 1), [1, 2, 5]).ravel()
    top = max(top, 1e-5)
    last = ladder[ladder <= top][-1]
    breaks = [0.0, *(ladder[ladder <= last * part][-1] for part in (0.11, 0.51, 1))]
    settings = {"trans": "sqrt", "limits": (0, top), "breaks": breaks}
    return settings | {"minor_breaks": [], "labels": percents}
