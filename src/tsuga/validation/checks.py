"""Observed counts against their predictive distributions, as sums that add up across blocks."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import gammainc, ndtr

from tsuga.arrays import Floats, Ints
from tsuga.prediction.counts import QUANTILES, quantile, widen

STATISTICS = ("coverage", "zeros", "dispersion", "deaths")
MOST_BARS = 41  # of a rootogram; the last holds all higher counts


@dataclass(frozen=True)
class Checks:
    pit: Floats  # one a row
    sums: Floats  # a line for each of STATISTICS: observed, then its first three cumulants
    expected: Floats  # rows with each count of deaths

    @classmethod
    def of(cls, table: Floats, died: Ints, uniform: Floats) -> Self:
        """`table` holds each row's held-out distribution; `uniform` randomises the PIT."""
        table = widen(table, int(died.max()) + 1)
        table /= table.sum(axis=1, keepdims=True)
        count, row = np.arange(table.shape[1]), np.arange(len(died))
        pit = table.cumsum(axis=1)[row, died] - uniform * table[row, died]
        lower, upper = (quantile(table, QUANTILES[end])[:, None] for end in ("lower", "upper"))
        squares = (count - (table @ count)[:, None]) ** 2
        variance = np.maximum(np.vecdot(table, squares), 1e-9)[:, None]
        statistics = (lower <= count) & (count <= upper), count == 0, squares / variance, count
        sums = []
        for statistic in statistics:
            values = np.broadcast_to(statistic.astype(float), table.shape)
            mean = np.vecdot(table, values)
            centred = values - mean[:, None]
            weighted = table * centred * centred
            observed = values[row, died].sum()
            sums.append([observed, mean.sum(), weighted.sum(), np.vdot(weighted, centred)])
        return cls(pit.clip(0, 1), np.array(sums), bars(count, table.sum(axis=0)))

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(
            np.concatenate([part.pit for part in parts]),
            np.sum([part.sums for part in parts], axis=0),
            np.sum([part.expected for part in parts], axis=0),
        )


def bars(count: Ints, weight: Floats | None = None) -> Floats:
    return np.bincount(count.clip(max=MOST_BARS - 1), weight, MOST_BARS).astype(float)


def two_sided_p(observed: float, mean: float, variance: float, third: float, step: float) -> float:
    """From the shifted gamma with these cumulants: sums over rare deaths are far from normal.

    `step` is 1 for a count, which gets a continuity correction, and 0 otherwise.
    """
    if variance < 1e-9:
        return 1.0 if abs(observed - mean) < 0.5 else 0.0
    sd = np.sqrt(variance)
    z = np.sign(observed - mean) * max(abs(observed - mean) - step / 2, 0) / sd
    skew = third / sd**3
    if abs(skew) < 1e-3:
        return float(2 * ndtr(-abs(z)))
    shape, z = 4 / skew**2, z * np.sign(skew)
    below = gammainc(shape, max(shape + z * np.sqrt(shape), 0))
    # The gamma's short side ends too soon; a normal tail is the cautious bound there.
    return float(min(2 * (1 - below if z > 0 else max(below, ndtr(z))), 1))
