"""Whether the answer can be trusted: Pareto k, LOO-PIT and the rootogram."""

import numpy as np
import pandas as pd
import plotnine as p9

from tsuga.check.calibration import BAND_LEVEL
from tsuga.check.tallies import MOST_BARS
from tsuga.report.context import Context, Tables
from tsuga.report.figures.style import ModelSet, band, family_points, layered, ticks
from tsuga.report.figures.text import numbers, short
from tsuga.results import ENSEMBLE
from tsuga.theme import GREY, VERMILION

_SAMPLE, _HIGHEST = 60, 300  # Pareto k values for one model, and the high ones besides
_STATES = {"repaired": "*", "high, not repaired": "^"}


def thin_pointwise(pointwise: pd.DataFrame, threshold: float) -> pd.DataFrame:
    """Evenly spaced ranks of each model's k, with its high values; `of` counts them all."""
    parts = []
    for _, scores in pointwise[["model", "pareto_k", "method"]].groupby("model", sort=False):
        order = np.argsort(scores["pareto_k"].to_numpy(), kind="stable")
        high = order[~(scores["pareto_k"].to_numpy()[order] <= threshold)]
        even = order[np.linspace(0, len(order) - 1, _SAMPLE).round().astype(int)]
        kept = np.union1d(even, high[-_HIGHEST:])
        parts.append(scores.iloc[kept].assign(of=len(order), position=(kept + 0.5) / len(order)))
    return pd.concat(parts, ignore_index=True)


def pareto_k(tables: Tables, context: Context) -> p9.ggplot:
    """Takes `pointwise` as `thin_pointwise` leaves it."""
    shown, threshold = ModelSet.of(tables["pointwise"], tables, context), context.k_threshold
    table = shown.place(tables["pointwise"])
    k = table["pareto_k"]
    finite = np.append(k[np.isfinite(k)], [0, threshold])
    low, top = finite.min(), finite.max() + 0.1
    table["k"] = k.fillna(np.inf).clip(low, top)
    table["at"] = table["row"] + 0.5 * (0.5 - table["position"])
    high = table[~(k <= threshold)]
    high = high.assign(state=np.where(high["method"] == "psis", *reversed(_STATES)))
    notes = [
        f"A point is one {short(context.unit)}. Right of the dashes ({threshold:.2g}), its score "
        "is unreliable until it is repaired."
    ]
    if (size := table["of"].iloc[0]) > _SAMPLE:
        notes.append(f"Drawn: an even sample of each model's {size:,} values, and its highest.")
    if not np.isfinite(k).all():
        notes.append("An infinite k is drawn at the edge.")
    marks = [
        p9.geom_point(
            p9.aes(shape="state"), high, color="black", fill=VERMILION, size=3, stroke=0.2
        ),
        p9.scale_shape_manual(_STATES, name=" "),
    ]
    return layered(
        table,
        p9.aes("k", "at", group=1),
        p9.geom_vline(xintercept=threshold, color=GREY, linetype="dashed", size=0.4),
        p9.geom_point(p9.aes(color="family"), size=1.1, stroke=0, alpha=0.6),
        *(marks if len(high) else []),
        p9.scale_x_continuous(breaks=ticks(low, top, 4), minor_breaks=[], labels=numbers),
        shown.axis(),
        *shown.frame(shown.height(), *notes, x="Pareto k", keys=min(len(high), 1)),
    )


def pit(tables: Tables, context: Context) -> p9.ggplot:
    shown = ModelSet.of(tables["pit"], tables, context)
    table = shown.place(tables["pit"])
    table[["ecdf", "lower", "upper"]] = table[["ecdf", "lower", "upper"]].sub(table["pit"], axis=0)
    stacked = table[table["model"] == ENSEMBLE]
    note = (
        f"One line per model. A calibrated ensemble stays inside the band {BAND_LEVEL:.0%} of the "
        "time. High on the left and low on the right means that the intervals are too narrow."
    )
    return layered(
        table,
        p9.aes("pit", "ecdf"),
        band(stacked, fill="#dddddd"),
        p9.geom_path(p9.aes(color="family", group="-row"), size=0.4),
        p9.geom_path(data=stacked, size=0.8),
        p9.scale_x_continuous(breaks=[0, 0.5, 1], minor_breaks=[], labels=numbers),
        p9.scale_y_continuous(minor_breaks=[], labels=numbers),
        *shown.frame_with_legend(
            1.9,
            note,
            x="Place of the observed deaths in their held-out prediction (PIT)",
            y="Share of rows at or below, minus the share expected",
        ),
        p9.theme(panel_grid_major=p9.element_blank()),
    )


def rootogram(tables: Tables, context: Context) -> p9.ggplot:
    shown = ModelSet.of(tables["rootogram"], tables, context)
    table = shown.place(tables["rootogram"])
    seen, most = table.drop_duplicates("died"), int(table["died"].max())
    whole = [tick for tick in ticks(0, most, 9) if tick % 1 == 0]
    notes = ["Bars: observed. Lines: expected by held-out predictions, one line for each model."]
    if most == MOST_BARS - 1:
        notes.append(f"The last bar holds {most} or more.")
    bars = p9.aes(xmin="died - 0.45", xmax="died + 0.45", ymin="0 * died", ymax="observed")
    return layered(
        table,
        p9.aes("died", "expected", color="family", fill="family"),
        p9.geom_rect(bars, seen, inherit_aes=False, fill="#d0d0d0"),
        p9.geom_path(p9.aes(group="row"), size=0.4, show_legend=False),
        *family_points(1.2, legend=True),
        p9.scale_x_continuous(breaks=whole, minor_breaks=[], labels=numbers),
        p9.scale_y_sqrt(breaks=_squares, minor_breaks=[], labels=numbers),
        *shown.frame_with_legend(2.0, *notes, x="Deaths per row", y="Rows (square-root scale)"),
    )


def _squares(limits: tuple[float, float]) -> list[float]:
    return sorted({round(float(f"{0.8 * limits[1] * (step / 4) ** 2:.1g}")) for step in range(5)})
