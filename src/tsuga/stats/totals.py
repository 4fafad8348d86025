"""Totals of pointwise scores and differences between models, with standard errors."""

import math

import numpy as np
from numpy.typing import ArrayLike

from tsuga.arrays import Floats, Ints
from tsuga.stats.arguments import elpd_table, one_each, require_finite, with_axes


def total(pointwise_values: ArrayLike, clusters: Ints | None = None) -> tuple[float, float]:
    """The sum and its standard error, which is NaN when there is only one independent unit.

    Values that share an id in `clusters` are dependent, and count as one unit.
    """
    values = with_axes(pointwise_values, "pointwise score", "units")
    require_finite(values, "pointwise score")
    sums, errors = _totals(values[:, None], clusters)
    return float(sums[0]), float(errors[0])


def differences(elpd: ArrayLike, clusters: Ints | None = None) -> tuple[Floats, Floats]:
    """Each model's total less the best one's, and the standard error of that paired difference.

    `elpd` has shape (units, models). The best model has 0 for both.
    """
    table = elpd_table(elpd)
    best = table.sum(axis=0).argmax()
    elpd_diff, se_diff = _totals(table - table[:, [best]], clusters)
    se_diff[best] = 0
    return elpd_diff, se_diff


def _totals(table: Floats, clusters: Ints | None) -> tuple[Floats, Floats]:
    deviations = table - table.mean(axis=0)
    if clusters is not None:
        one_each(clusters, len(table), "cluster ids")
        index = np.unique(clusters, return_inverse=True)[1]
        # Summing deviations keeps the clusters' mere sizes out of the error.
        deviations = np.column_stack([np.bincount(index, column) for column in deviations.T])
    units, columns = deviations.shape
    spread = deviations.std(axis=0, ddof=1) if units > 1 else np.full(columns, np.nan)
    return table.sum(axis=0), math.sqrt(units) * spread
