"""The look that every figure shares, and how a figure is written."""

from pathlib import Path

import plotnine as p9

# Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
BLUE, ORANGE, GREEN, VERMILION = "#0072B2", "#E69F00", "#009E73", "#D55E00"
SKY, PURPLE, YELLOW, BLACK = "#56B4E9", "#CC79A7", "#F0E442", "#000000"
PALETTE = (BLUE, ORANGE, GREEN, VERMILION, SKY, PURPLE, YELLOW, BLACK)


def paper_theme(width: float, height: float) -> p9.theme:
    """A plain theme for a figure of this size in inches."""
    return p9.theme_bw(base_size=9) + p9.theme(
        figure_size=(width, height),
        panel_grid_minor=p9.element_blank(),
        strip_background=p9.element_rect(fill="#f2f2f2"),
    )


def save_figure(plot: p9.ggplot, stem: Path) -> None:
    """Write `stem`.png and `stem`.pdf from one drawing."""
    figure = plot.draw()
    figure.savefig(f"{stem}.png", dpi=200)
    figure.savefig(f"{stem}.pdf", metadata={"CreationDate": None})
