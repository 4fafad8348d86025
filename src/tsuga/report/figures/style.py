"""What a run's figures share: a look for each family, the models' labels, and the notes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import plotnine as p9

from tsuga.report.context import Context, Tables
from tsuga.report.figures.text import labels, literal, numbers, percents, short
from tsuga.results import ENSEMBLE
from tsuga.theme import BLACK, BLUE, GREEN, GREY, ORANGE, PURPLE, VERMILION, PaperPlot, paper_theme
from tsuga.wording import could_be_year, listing

_OWN = "own program"
_COLOURS = {
    "binomial": ORANGE,
    "beta-binomial": BLUE,
    "disturbance": PURPLE,
    _OWN: GREEN,
    ENSEMBLE: BLACK,
}
_COLOUR_NAMES = {ORANGE: "orange", BLUE: "blue", PURPLE: "purple", GREEN: "green", BLACK: "black"}
_SHAPES = {"binomial": "o", "beta-binomial": "s", "disturbance": "v", _OWN: "^", ENSEMBLE: "D"}
# Letters to the inch, with room for wide ones. Notes and tick labels are 7 points, and titles 8.
LETTERS, _TITLE_LETTERS = 18, 15.5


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
        texts = labels(names, 44, wrap)
        return [f"{t} †" if name in doubtful else t for name, t in zip(names, texts, strict=True)]

    @property
    def labels(self) -> list[str]:
        return self.wrapped(22 if self.context.narrow else 44)

    def wrapped(self, letters: int) -> list[str]:
        return self._marked(self.models, self.failed, letters)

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

    def axis(self) -> p9.scale_y_continuous:
        """The models down the side."""
        return label_axis(self.labels)

    def restacked(self, lacking: str) -> str:
        """The note for a figure that users' own programs cannot be in."""
        context = self.context
        own = listing(
            [short(name) for name in context.families if name not in context.structures], 3
        )
        if not own or ENSEMBLE not in self.models:
            return ""
        return f"There are no {lacking} for {own}, so this ensemble is re-stacked without it."

    def height(self, panels: int = 1, pitch: float = 0.17) -> float:
        lines = max(label.count("\n") + 1 for label in self.labels)
        return 0.15 + panels * (0.25 + max(pitch, 0.125 * lines) * max(len(self.models), 3))

    @property
    def doubts(self) -> str:
        """The note on the daggers."""
        if not self.failed:
            return ""
        names = listing([short(model, 44) for model in self.failed], 8)
        stacked = " The ensemble was stacked with it." if ENSEMBLE in self.models else ""
        return f"† Failed its checks, so do not rely on it: {names}.{stacked}"

    def frame(self, height: float, *notes: str, x: str, keys: int = 0) -> list[Any]:
        """For models down the side. Their names say more than a legend, which is slow to draw."""
        families = [family for family in _COLOURS if family in map(self._family, self.models)]
        colours = "; ".join(f"{_COLOUR_NAMES[_COLOURS[name]]}, {name}" for name in families)
        notes = (*notes, f"Colours: {colours}." if len(families) > 1 else "", self.doubts)
        return [
            p9.scale_color_manual(_COLOURS, guide=None),
            p9.scale_fill_manual(_COLOURS, guide=None),
            *frame(self.context, height, *notes, x=x, keys=keys),
        ]

    def frame_with_legend(self, height: float, *notes: str, x: str, y: str) -> list[Any]:
        letters = sum(map(len, set(map(self._family, self.models))))
        lines = 2 if self.context.narrow and letters > 40 else 1
        return [
            p9.scale_color_manual(_COLOURS, name=" "),
            p9.scale_fill_manual(_COLOURS, name=" "),
            p9.guides(**{n: p9.guide_legend(nrow=lines) for n in ("color", "fill", "shape")}),
            *frame(self.context, height, *notes, self.doubts, x=x, y=y, keys=lines),
        ]


def frame(
    context: Context,
    height: float,
    *notes: str,
    x: str,
    y: str = "",
    keys: int = 0,
    indent: float = 0,
) -> list[Any]:
    """The axes' titles, the notes and the theme.

    `height` is that of the panels in inches, `keys` counts the lines of the legends, and `indent`
    is the room that the notes lose to a panel of fixed shape.
    """
    caption = literal(
        " ".join(filter(None, notes)), int(LETTERS * (context.inches - 0.15 - indent))
    )
    title = "SIMULATED data, not a real forest" if context.simulated else ""
    # An axis's title is centred on the panels, and long labels may push those to one side.
    x = literal(x, int(_TITLE_LETTERS * (context.inches - (1.1 if y else 1.35))))
    y = literal(y, int(_TITLE_LETTERS * max(height, 1.5)))
    height += 0.35 + 0.2 * keys + 0.12 * len(f"{x}\n{caption}".splitlines()) + 0.2 * bool(title)
    small = p9.element_text(size=7)
    return [
        p9.labs(title=title, caption=caption, x=x, y=y),
        paper_theme(context.inches, height),
        p9.theme(
            plot_title=p9.element_text(size=9, color=VERMILION, ha="left"),
            plot_caption=p9.element_text(
                size=7, color=GREY, ha="left", ma="left", margin={"t": 5, "unit": "pt"}
            ),
            plot_title_position="plot",
            plot_caption_position="plot",
            plot_margin=0.06 / context.inches,
            panel_spacing=0.08 / context.inches,
            axis_title=p9.element_text(size=8),
            axis_text=small,
            axis_text_y=p9.element_text(margin={"r": 3, "unit": "pt"}),
            strip_text=small,
            legend_text=small,
            legend_title=small,
            axis_ticks_minor=p9.element_blank(),
            legend_position="top",
            legend_justification="right",
            legend_box="vertical",
            legend_box_just="right",
            legend_box_spacing=0.03 / context.inches,
            legend_spacing=2,
            legend_key_size=10,
            legend_key=p9.element_blank(),
        ),
    ]


def layered(table: pd.DataFrame, mapping: p9.aes, *parts: Any) -> p9.ggplot:
    """Add all the parts at once, since each `+` copies the whole plot."""
    plot = PaperPlot(table, mapping)
    plot += list(parts)
    return plot


def _category(codes: np.ndarray, names: Sequence[str]) -> "pd.Categorical[str]":
    return pd.Categorical.from_codes(codes.tolist(), pd.Index(names))


def in_order(column: pd.Series, most: int, wrap: int = 1000) -> "pd.Categorical[str]":
    """Short literal labels, whose panels keep the column's own order."""
    codes, texts = pd.factorize(column)
    return _category(codes, labels(texts, most, wrap))


def family_points(size: float = 2, legend: bool = False) -> list[Any]:
    """Points that differ in shape as well as in colour, for print in grey."""
    points = p9.geom_point(p9.aes(shape="family"), size=size, stroke=0.3)
    return [points, p9.scale_shape_manual(_SHAPES, name=" ", guide="legend" if legend else None)]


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
        if could_be_year(low) and could_be_year(high) and high - low >= 1:
            steps = np.ceil(steps)  # whole years
        choices = [step * np.arange(low // step, high // step + 2) for step in steps]
    inside = (values[(low <= values) & (values <= high)].tolist() for values in choices)
    return next((values for values in inside if len(values) <= most), [low, high])


def band(
    table: pd.DataFrame, by: Sequence[str] = (), mapped: dict[str, str] | None = None, **look: Any
) -> p9.geom_polygon:
    """`lower` to `upper`. Polygons are drawn a panel at a time, which is quicker than ribbons."""
    there, back = table.assign(edge=table["lower"]), table.assign(edge=table["upper"])[::-1]
    outline = pd.concat([there, back], ignore_index=True)
    outline["outline"] = outline.groupby(list(by), observed=True).ngroup() if by else 0
    mapping = p9.aes(y="edge", group="outline", **(mapped or {}))
    return p9.geom_polygon(mapping, outline, color=None, **look)


def size_by_trees(seen: pd.DataFrame, largest: float) -> p9.scale_size:
    """Points whose area grows with their trees."""
    limits = (0, np.max(seen["trials"].to_numpy(), initial=1))
    return p9.scale_size(range=(0.2 * largest, largest), limits=limits, guide=None)


def predictor_axis(
    values: pd.Series, levels: Sequence[str], log: bool, room: float
) -> tuple[list[Any], float]:
    """The x axis of a panel `room` inches wide, and the further height that its labels need.

    With `levels`, the values are positions among them.
    """
    settings: dict[str, Any]
    if levels:
        step = -(-len(levels) // int(room / 0.11))
        letters = max(16, int(LETTERS * room / len(levels)) - 2)
        breaks, texts = list(range(0, len(levels), step)), labels(levels, letters)[::step]
        settings = {"breaks": breaks, "limits": (-0.5, len(levels) - 0.5), "expand": (0, 0)}
    else:
        marks = ticks(values.min(), values.max(), int(np.clip(room * 2.6, 3, 8)), log)
        settings, texts = {"breaks": marks, "trans": "log10" if log else "identity"}, numbers(marks)
    turn, height = turned(texts, max(len(texts), 3 * (not levels)), room)
    return [p9.scale_x_continuous(minor_breaks=[], labels=texts, **settings), turn], height


def turned(texts: Sequence[str], places: int, room: float) -> tuple[p9.theme, float]:
    """Stand the x axis's labels upright if that many do not fit, and say what height it costs."""
    longest = max(map(len, texts), default=0)
    if places * (longest + 1) <= LETTERS * room:
        return p9.theme(), 0
    return p9.theme(axis_text_x=p9.element_text(rotation=90)), longest / (LETTERS - 2) - 0.1


def share_axis(top: float, root: bool, most: int = 4) -> dict[str, Any]:
    """A scale's settings for shares up to `top`. A square root spreads small ones and keeps 0."""
    top = max(top, 1e-5)
    settings = {"limits": (0, top), "minor_breaks": [], "labels": percents}
    if not root:
        return settings | {"breaks": ticks(0, top, most)}
    ladder = np.outer(10.0 ** np.arange(-7, 1), [1, 2, 5]).ravel()
    last = ladder[ladder <= top][-1]
    parts = (0.11, 0.51, 1) if most > 3 else (0.26, 1)
    breaks = [0.0, *(ladder[ladder <= last * part][-1] for part in parts)]
    return settings | {"trans": "sqrt", "breaks": breaks}
