"""Heat maps: the true model up the side, its rival along the bottom."""

import numpy as np
import pandas as pd
import plotnine as p9
from matplotlib.ticker import MaxNLocator
from scipy.special import logit

from tsuga.overlap.figures.labels import LABELS, Figures, Tables, in_order, panels
from tsuga.theme import SKY, paper_theme

ENTROPIES = ("cross_entropy", "normed_cross_entropy")


def gaussians(tables: Tables) -> Figures:
    shown = [*ENTROPIES, "log_expected_density", "support_overlap", "kl_divergence"]
    return {"gaussians": _numbered(tables["gaussians"], ["success_rate", *shown])}


def classes(tables: Tables) -> Figures:
    shown = [*ENTROPIES, "total_variation", "kl_divergence", "kl_divergence_reverse"]
    return {"classes": _numbered(tables["classes"], ["success_rate", *shown])}


def polynomials(tables: Tables) -> Figures:
    figures = _maps(tables["polynomials-low"], "polynomials-low", "degree", "prior")
    rates = _rate_map(tables["polynomials"], "success_rate", "degree")
    facets = p9.facet_wrap("bases", scales="free")
    return {"polynomials": rates + facets + paper_theme(7.5, 2.5), **figures}


def angles(tables: Tables) -> Figures:
    table = tables["angles"].assign(family="angled lines")
    return _maps(table, "angles", "angle (°)", "family")


def fourier(tables: Tables) -> Figures:
    table, unit = tables["fourier"], "frequencies"
    rows = {"success_rate": "one draw of frequencies", "mean_success_rate": "mean over draws"}
    rates = _rate_map(panels(table, rows, ["relation", "true", "rival"]), "value", unit)
    # The second row shows which patterns belong to the relation and which to the one draw.
    return _maps(table, "fourier", unit, "relation") | {
        "fourier-success": rates + p9.facet_grid("panel", "relation") + paper_theme(7.5, 4.6)
    }


def log_bayes_factors(tables: Tables) -> Figures:
    table = tables["log-bayes-factors"].copy()
    # The families count in different units, so the axes show each model's place in its family.
    for axis in ("true", "rival"):
        table[axis] = table.groupby("family")[axis].rank(method="dense")
    rows = {"expected_log_bayes_factor": "closed form", "mean_log_bayes_factor": "simulated"}
    plot = (
        _heat_map(panels(table, rows, ["family", "true", "rival"]), "value", "place in its family")
        + p9.scale_fill_cmap("cividis", trans="pseudo_log", breaks=[0, 3, 10, 30, 100])
        + p9.labs(fill="Mean log\nBayes factor")
        + p9.facet_grid("panel", "family")
        + paper_theme(7.5, 4.6)
    )
    return {"log-bayes-factors": plot}


def _maps(table: pd.DataFrame, name: str, unit: str, by: str) -> Figures:
    """The success rate, and both cross-entropies in both directions, for each value of `by`."""
    width = 1.5 + 2 * table[by].nunique()
    rates = _rate_map(table, "success_rate", unit) + p9.facet_wrap(by)
    figures = {f"{name}-success": rates + paper_theme(width, 2.7)}
    for measure in ENTROPIES:
        rows = {measure: "H(true, rival)", f"{measure}_reverse": "H(rival, true)"}
        figures[f"{name}-{measure.replace('_', '-')}"] = (
            _heat_map(panels(table, rows, [by, "true", "rival"]), "value", unit)
            + p9.scale_fill_cmap("cividis", trans="log10")
            + p9.labs(fill=LABELS[measure].replace(" ", "\n"))
            + p9.facet_grid("panel", by)
            + paper_theme(width, 4.6)
        )
    return figures


def _rate_map(table: pd.DataFrame, fill: str, unit: str) -> p9.ggplot:
    """The marked rates are evenly spaced in colour, so that 0.99 and 0.999 look different."""
    marks = [0.3, 0.5, 0.7, 0.9, 0.99, 0.999]
    steps = list(range(len(marks)))
    labels = [*map(str, marks[:-1]), f"≥ {marks[-1]}"]
    scale = p9.scale_fill_cmap(
        "viridis", limits=(0, steps[-1]), breaks=steps, labels=labels, name="Success\nrate"
    )
    step = np.interp(logit(table[fill].to_numpy()), logit(marks), steps)
    return _heat_map(table.assign(step=step), "step", unit) + scale


def _heat_map(table: pd.DataFrame, fill: str, unit: str) -> p9.ggplot:
    return (
        p9.ggplot(in_order(table), p9.aes("rival", "true", fill=fill))
        + p9.geom_raster()
        + p9.scale_x_continuous(expand=(0, 0), breaks=_whole_breaks)
        + p9.scale_y_continuous(expand=(0, 0), breaks=_whole_breaks)
        + p9.labs(x=f"Rival's {unit}", y=f"True model's {unit}")
    )


def _whole_breaks(limits: tuple[float, float]) -> list[float]:
    ticks = MaxNLocator(6, integer=True, steps=[1, 2, 5]).tick_values(*limits)
    return [tick for tick in ticks if limits[0] + 1 < tick <= limits[1]]


def _numbered(table: pd.DataFrame, columns: list[str]) -> p9.ggplot:
    """Small maps of several measures, with the values written in and shaded by rank."""
    long = in_order(panels(table, {name: LABELS[name] for name in columns}, ["true", "rival"]))
    long["rank"] = long["value"].round(6).groupby(long["panel"], observed=True).rank(pct=True)
    long["text"] = [f"{v:.{2 if abs(v) < 10 else 0}f}" for v in long["value"]]
    plot: p9.ggplot = (
        p9.ggplot(long, p9.aes("rival", "true"))
        + p9.geom_tile(p9.aes(fill="rank"))
        + p9.geom_text(p9.aes(label="text"), size=6.5)
        + p9.scale_fill_gradient(low="white", high=SKY, guide=None)
        + p9.coord_cartesian(expand=False)
        + p9.facet_wrap("panel", ncol=3)
        + p9.labs(x="Rival, q", y="True model, p", caption="Darker is higher within a panel.")
        + paper_theme(7.5, 5.4)
        + p9.theme(axis_text_x=p9.element_text(rotation=40, ha="right"))
    )
    return plot
