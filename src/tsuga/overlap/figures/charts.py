"""Curves, scatter plots and dot plots of the experiments."""

from typing import Any

import pandas as pd
import plotnine as p9

from tsuga.overlap.figures.labels import LABELS, MEASURES, Figures, Tables, in_order, panels
from tsuga.theme import BLUE, PALETTE, YELLOW, paper_theme

SHAPES = ("o", "^", "s", "D", "v", "P", "X")


def diversity(tables: Tables) -> Figures:
    plot = (
        p9.ggplot(in_order(tables["diversity"]), p9.aes("x", "signal", group="draw"))
        + p9.geom_line(color=BLUE, alpha=0.5, size=0.3)
        + p9.scale_x_continuous(breaks=[-1, 0, 1])
        + p9.facet_wrap("model", ncol=4, scales="free_y")
        + p9.labs(y="Signal drawn from the prior")
        + paper_theme(7.5, 6.5)
    )
    return {"diversity": plot}


def densities(tables: Tables) -> Figures:
    plot = (
        p9.ggplot(in_order(tables["gaussians-densities"]), p9.aes("y", "density"))
        + p9.geom_area(fill=BLUE, color=BLUE, alpha=0.3)
        + p9.facet_wrap("gaussian", ncol=3)
        + p9.labs(y="Density")
        + paper_theme(7.5, 3.2)
    )
    return {"gaussians-densities": plot}


def reuse(tables: Tables) -> Figures:
    plot = _estimates(tables["reuse"], "rival", "success_rate", "se", "training", "Trained on")
    return {"reuse": plot + p9.labs(x="Rival", y="Success rate of the cubic") + paper_theme(4.5, 3)}


def measures(tables: Tables) -> Figures:
    shown = [*list(MEASURES)[1:4], "kl_divergence_reverse", *list(MEASURES)[4:]]
    long = panels(tables["measures"], {m: LABELS[m] for m in shown}, ["family", "success_rate"])
    # The measures span orders of magnitude and both signs; ranks put them on one axis.
    long["rank"] = 100 * long["value"].round(6).groupby(long["panel"]).rank(pct=True)
    scatter = (
        _by_group(long, "rank", "success_rate", "family", "Family")
        + p9.geom_point(size=0.9, alpha=0.6, stroke=0, raster=True)
        + p9.facet_wrap("panel", ncol=3)
        + p9.guides(color=p9.guide_legend(override_aes={"size": 3, "alpha": 1}))
        + p9.labs(x="Percentile of the measure among all pairs", y="Success rate")
        + paper_theme(7.5, 7.5)
    )
    return {"measures": scatter, "measures-correlations": _correlations(tables)}


def points(tables: Tables) -> Figures:
    return {"points": _sweep(tables["points"], "points", "Points on [-1, 1]")}


def ranges(tables: Tables) -> Figures:
    label, parity = "Half-width of the interval", tables["ranges-parity"]
    plot = _lines(parity, "half_width", label, "True\npolynomial") + p9.geom_point()
    return {
        "ranges": _sweep(tables["ranges"], "half_width", label),
        "ranges-parity": plot + paper_theme(4.5, 2.8),
    }


def dimensions(tables: Tables) -> Figures:
    return {"dimensions": _sweep(tables["dimensions"], "dimensions", "Dimensions of x")}


def criteria(tables: Tables) -> Figures:
    table, figures = tables["criteria"], {}
    choices = table[table["rule"] != "averaging"]
    for name, column, label in [
        ("success", "success_rate", "Success rate"),
        ("regret", "regret_over_averaging", "Nats lost per point against averaging"),
    ]:
        known = choices.dropna(subset=column)
        figures[f"criteria-{name}"] = (
            _estimates(known, "relation", column, f"se_{column}", "rule", "Choice by")
            + p9.facet_wrap("setting")
            + p9.labs(x="Fourier models", y=label)
            + paper_theme(7.5, 3)
        )
    return figures


def _correlations(tables: Tables) -> p9.ggplot:
    table = tables["measures-correlations"].query("family == 'all'")
    table = table.assign(measure=table["measure"].map(LABELS))
    table = table.sort_values("with_success_rate", key=abs)
    targets = {"with_success_rate": "one direction", "with_mean_success_rate": "mean of both"}
    return (
        _by_group(
            panels(table, targets, ["measure"]), "abs(value)", "measure", "panel", "Success in"
        )
        + p9.geom_point(size=2)
        + p9.labs(x="Absolute rank correlation with the success rate", y="")
        + paper_theme(6.5, 5.2)
    )


def _sweep(table: pd.DataFrame, x: str, label: str) -> p9.ggplot:
    return (
        _lines(table, x, label, "True model\nis the")
        + _two_errors("success_rate", "se", dodge=0)
        + p9.facet_wrap("relation")
        + paper_theme(8, 2.8)
    )


def _lines(table: pd.DataFrame, x: str, label: str, legend: str) -> p9.ggplot:
    breaks = sorted(table[x].unique())
    return (
        _by_group(table, x, "success_rate", "true", legend)
        + p9.geom_line()
        + p9.scale_x_log10(breaks=breaks, labels=[f"{value:g}" for value in breaks])
        + p9.labs(x=label, y="Mean success rate")
    )


def _estimates(table: pd.DataFrame, x: str, y: str, se: str, by: str, legend: str) -> p9.ggplot:
    return _by_group(table, x, y, by, legend) + _two_errors(y, se, dodge=0.6)


def _two_errors(y: str, se: str, dodge: float) -> list[Any]:
    bars = p9.aes(ymin=f"{y} - 2 * {se}", ymax=f"{y} + 2 * {se}")
    position = p9.position_dodge(dodge) if dodge else "identity"
    return [
        p9.geom_pointrange(bars, position=position, size=0.5, fatten=3),
        p9.labs(caption="Bars: two standard errors."),
    ]


def _by_group(table: pd.DataFrame, x: str, y: str, by: str, legend: str) -> p9.ggplot:
    """Groups differ in shape as well as colour, so they survive printing in grey."""
    return (
        p9.ggplot(in_order(table), p9.aes(x, y, color=by, shape=by))
        + p9.scale_color_manual([colour for colour in PALETTE if colour != YELLOW], name=legend)
        + p9.scale_shape_manual(SHAPES, name=legend)
    )
