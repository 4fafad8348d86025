"""The look that every figure shares, and how a figure is written."""

import gc
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from functools import cache
from pathlib import Path

import plotnine as p9
from matplotlib import font_manager
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from plotnine._mpl.gridspec import p9GridSpec

# Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
BLUE, ORANGE, GREEN, VERMILION = "#0072B2", "#E69F00", "#009E73", "#D55E00"
SKY, PURPLE, YELLOW, BLACK = "#56B4E9", "#CC79A7", "#F0E442", "#000000"
PALETTE = (BLUE, ORANGE, GREEN, VERMILION, SKY, PURPLE, YELLOW, BLACK)
GREY = "#666666"

_EAST_ASIAN = ("Noto Sans CJK JP", "Hiragino Sans", "Microsoft YaHei", "Malgun Gothic")
_DRAWING = threading.RLock()


@cache
def fonts() -> tuple[str, ...]:
    """The font that comes with matplotlib, then any installed for the scripts that it lacks."""
    installed = font_manager.get_font_names()
    return ("DejaVu Sans", *(name for name in _EAST_ASIAN if name in installed))


def paper_theme(width: float, height: float) -> p9.theme:
    """A plain theme for a figure of this size in inches."""
    return p9.theme_bw(base_size=9) + p9.theme(
        text=p9.element_text(family=list(fonts())),
        figure_size=(width, height),
        panel_grid_minor=p9.element_blank(),
        strip_background=p9.element_rect(fill="#f2f2f2"),
    )


@contextmanager
def _drawing() -> Iterator[None]:
    """One thread at a time, as plotnine changes matplotlib's process-wide settings.

    Garbage collection waits: it would search a figure's many new objects again and again.
    """
    with _DRAWING:
        collecting = gc.isenabled()
        gc.disable()
        try:
            yield
        finally:
            if collecting:
                gc.enable()


def render(plot: p9.ggplot) -> Figure:
    """Draw and lay out once, on a canvas of our own: pyplot's would belong to a window."""
    with _drawing():
        plot = deepcopy(plot)
        plot.figure = Figure()
        FigureCanvasAgg(plot.figure)
        plot._gridspec = p9GridSpec(1, 1, plot.figure)
        figure = plot.draw()
        if engine := figure.get_layout_engine():
            engine.execute(figure)
        figure.set_layout_engine(None)  # or every file would cost a further drawing
    return figure


def save_figure(plot: p9.ggplot, stem: Path) -> None:
    """Write `stem`.png and `stem`.pdf from one drawing."""
    with _drawing():
        figure = render(plot)
        figure.savefig(f"{stem}.png", dpi=200)
        figure.savefig(f"{stem}.pdf", metadata={"CreationDate": None})
