"""The look that every figure shares, and how a figure is written."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from copy import deepcopy
from functools import cache
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import plotnine as p9
from matplotlib import font_manager
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from tsuga.atomic import whole

# Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
BLUE, ORANGE, GREEN, VERMILION = "#0072B2", "#E69F00", "#009E73", "#D55E00"
SKY, PURPLE, YELLOW, BLACK = "#56B4E9", "#CC79A7", "#F0E442", "#000000"
PALETTE = (BLUE, ORANGE, GREEN, VERMILION, SKY, PURPLE, YELLOW, BLACK)
GREY = "#666666"

_EAST_ASIAN = ("Noto Sans CJK JP", "Hiragino Sans", "Microsoft YaHei", "Malgun Gothic")
_DPI = 200
_DRAWING = threading.RLock()  # plotnine changes matplotlib's settings while it draws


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


class PaperPlot(p9.ggplot):
    """A plot whose own `save` embeds fonts as the report's files do."""

    def save(self, *args: Any, **kwargs: Any) -> None:
        with _true_type():
            super().save(*args, **kwargs)


@contextmanager
def _true_type() -> Iterator[None]:
    """Journals refuse matplotlib's Type 3 fonts, and it has no setting for one figure alone."""
    with _DRAWING, plt.rc_context({"pdf.fonttype": 42, "ps.fonttype": 42}):
        yield


@contextmanager
def _off_screen() -> Iterator[None]:
    """plotnine asks pyplot for its figure, which under the user's backend would be a window.

    pyplot has one backend per process, so Agg is borrowed and the user's is put back. Figures
    that are open keep their own.
    """
    backend = plt.get_backend()
    _load(backend)  # IPython connects its event loop to the first backend that is loaded
    plt.switch_backend("agg")
    try:
        with plt.rc_context({"interactive": False}):
            yield
    finally:
        _load(backend)


def _load(backend: str) -> None:
    plt.rcParams["backend"] = backend
    with suppress(ImportError):  # a backend that needs a display must not stop us writing files
        plt.switch_backend(backend)


def render(plot: p9.ggplot) -> Figure:
    """Draw and lay out once, on a figure that belongs to no window."""
    with _DRAWING:
        with _off_screen():
            figure = deepcopy(plot).draw()
        FigureCanvasAgg(figure)
        figure.set_dpi(_DPI)  # small text measured on a coarser grid would be misaligned
        if engine := figure.get_layout_engine():
            engine.execute(figure)
        figure.set_layout_engine(None)  # or every file would cost a further drawing
    return figure


def write_figure(plot: p9.ggplot, png: Path, pdf: Path) -> None:
    """Write both files from one drawing."""
    with _true_type():
        figure = render(plot)
        figure.savefig(png, dpi=_DPI, pil_kwargs={"compress_level": 1})
        figure.savefig(pdf, metadata={"CreationDate": None})


def save_figure(plot: p9.ggplot, stem: Path) -> None:
    """Write `stem`.png and `stem`.pdf, each whole or not at all."""
    with whole(Path(f"{stem}.png")) as png, whole(Path(f"{stem}.pdf")) as pdf:
        write_figure(plot, png, pdf)
