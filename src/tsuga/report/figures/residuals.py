"""The ensemble's held-out residuals against each predictor, each factor and the size of rows."""

import numpy as np
import pandas as pd
import plotnine as p9
from scipy.special import ndtri

from tsuga.check.residuals import TREES, Axis, axes, by_bin
from tsuga.record.record import Record
from tsuga.report.context import Context, Tables
from tsuga.report.figures.style import LETTERS, ModelSet, frame, in_order, layered, ticks, turned
from tsuga.report.figures.text import column_title, labels, numbers
from tsuga.stats.counts import quantiles
from tsuga.theme import BLUE, GREY, VERMILION

_MOST_PANELS, _MOST_LEVELS = 8, 10


def binned_residuals(record: Record) -> pd.DataFrame:
    """Observed minus expected deaths per 100 trees, in the bins that the checks used.

    The axes whose check failed come first. A factor keeps the levels with the most deaths.
    """
    (residuals,), rows = record.findings.residuals, record.survey.rows
    failed = {(check.against, check.kind) for check in record.findings.checks if check.failed}
    z, parts = ndtri(quantiles(record.request.level)["upper"]), []
    for axis in sorted(axes(record.survey), key=lambda axis: (axis.name, axis.kind) not in failed):
        fails = (axis.name, axis.kind) in failed
        bins = by_bin(axis, rows, residuals)
        deaths, of = bins["observed"] + bins["expected"], len(bins)
        if axis.values is None and not fails:
            deaths = deaths[deaths > 0.03 * deaths.max()]  # a tiny level's bar would dwarf the rest
        bins = bins.loc[deaths.nlargest(_MOST_LEVELS).index.sort_values()]
        # Where nothing died the residuals are all small, and their own spread is no guide.
        least = np.sqrt(bins["expected"] * (1 - bins["expected"] / bins["trees"]))
        gap = 100 * (bins["observed"] - bins["expected"]) / bins["trees"]
        reach = 100 * z * np.maximum(bins["error"], least) / bins["trees"]
        found = {"bin": _names(axis, bins), "gap": gap, "lower": gap - reach, "upper": gap + reach}
        twice = axis.kind == "factor" and axis.name in record.survey.variables
        name = f"{record.request.labels.title(axis.name)}, by level" if twice else axis.name
        parts.append(pd.DataFrame(found).assign(axis=name, cut=of > len(bins), failed=fails))
    return pd.concat(parts, ignore_index=True)


def _names(axis: Axis, bins: pd.DataFrame) -> list[str]:
    if axis.values is None:
        return labels([axis.labels[level] for level in bins.index], 12)
    for digits in range(3, 13):
        texts = numbers(float(f"{value:.{digits}g}") for value in bins["value"])
        if len(set(texts)) == len(texts):
            break
    return texts


def residuals(tables: Tables, context: Context) -> p9.ggplot:
    """Takes `residuals` as `binned_residuals` makes it."""
    every = tables["residuals"]["axis"].unique()
    table = tables["residuals"][tables["residuals"]["axis"].isin(every[:_MOST_PANELS])]
    panels = min(len(every), _MOST_PANELS)
    columns = 1 + (panels > 3) if context.narrow else 2 if panels == 4 else min(panels, 3)
    room, lines = (context.inches - 0.4) / columns - 0.35, -(-panels // columns)
    names = {name: column_title(name, context.labels) for name in every} | {TREES: "Trees per row"}
    titles = table["axis"].map(names) + np.where(table["failed"], " (fails)", "")
    # Each bin has a place of its own on one long axis, of which a panel shows its part.
    place = np.arange(len(table)) + pd.factorize(table["axis"])[0]
    table = table.assign(place=place, panel=in_order(titles, 60, int((LETTERS - 2) * room)))
    turn, more = turned(table["bin"].tolist(), table["axis"].value_counts().max(), room)
    notes = [
        f"The ensemble's held-out predictions, with approximate {context.level} intervals. Above "
        "zero, more trees died than expected. By chance, a few intervals miss zero."
    ]
    if table["cut"].any():
        notes.append("A factor shows only its levels with the most deaths.")
    if len(every) > panels:
        notes.append(f"{panels} of {len(every)} panels are shown; checks.csv has all the tests.")
    return layered(
        table,
        p9.aes("place", "gap", ymin="lower", ymax="upper", color="failed"),
        p9.geom_hline(yintercept=0, color=GREY, linetype="dashed", size=0.4),
        p9.geom_pointrange(size=0.4, show_legend=False),
        p9.scale_color_manual({False: BLUE, True: VERMILION}),
        p9.scale_x_continuous(
            breaks=place.tolist(), minor_breaks=[], labels=table["bin"].tolist(), expand=(0, 0.5)
        ),
        p9.scale_y_continuous(
            breaks=lambda ends: ticks(ends[0], ends[1], 5), minor_breaks=[], labels=numbers
        ),
        p9.facet_wrap("panel", ncol=columns, scales="free"),
        *frame(
            context,
            lines * (1.5 + more),
            *notes,
            ModelSet.of(tables["comparison"], tables, context).doubts,
            x="Level, or the median of the bin",
            y="Observed minus expected deaths per 100 trees",
        ),
        turn,
        p9.theme(panel_grid_major=p9.element_blank()),
    )
