"""Observed counts against their predictive distributions, as sums that add up across blocks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import gammainc, ndtr

from tsuga.arrays import Floats, Ints
from tsuga.stats.counts import quantile, quantiles, widen

# `central` is the chance that a row's randomised PIT is in the central interval. It is tested
# in place of `coverage`, which jumps when leaving a row out moves an end by one whole tree.
STATISTICS = ("coverage", "central", "zeros", "dispersion", "deaths", "rank")
MOST_BARS = 41  # of a rootogram; the last holds all higher counts


@dataclass(frozen=True, eq=False)
class Tally:
    by_row: Floats  # (3, rows): the randomised PIT, the expected deaths, and the mid-PIT less 1/2
    sums: Floats  # per statistic: the observed total, then its cumulants if rows are independent
    expected: Floats  # rows with each count of deaths
    clustered: Floats  # per statistic: the second and third cumulants by simulating whole units

    @property
    def pit(self) -> Floats:
        return np.asarray(self.by_row[0])

    @property
    def cumulants(self) -> Floats:
        """`sums`, with the larger error that comes from rows which share a unit's effect."""
        wider = self.clustered[:, :1] > self.sums[:, 2:3]
        return np.hstack([self.sums[:, :2], np.where(wider, self.clustered, self.sums[:, 2:])])

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(
            np.hstack([part.by_row for part in parts]),
            np.sum([part.sums for part in parts], axis=0),
            np.sum([part.expected for part in parts], axis=0),
            np.sum([part.clustered for part in parts], axis=0),
        )


def tally(
    table: Floats, died: Ints, uniform: Floats, drawn: Ints, level: float
) -> tuple[Tally, Floats]:
    """The rows' tally, and each statistic less its mean at `drawn`, as (statistics, rows, draws).

    `table` holds each row's held-out distribution, and `uniform` randomises the PIT.
    """
    table = widen(table, int(died.max()) + 1)
    table /= table.sum(axis=1, keepdims=True)
    count, row, cdf = np.arange(table.shape[1]), np.arange(len(died)), table.cumsum(axis=1)
    sums, simulated = [], []
    for values in _statistics(table, cdf, level):
        mean = np.vecdot(table, values)
        centred = values - mean[:, None]
        weighted = table * centred * centred
        observed = values[row, died].sum()
        sums.append([observed, mean.sum(), weighted.sum(), np.vdot(weighted, centred)])
        simulated.append(centred[row[:, None], drawn.clip(max=count[-1])])
    pit = (cdf[row, died] - uniform * table[row, died]).clip(0, 1)
    by_row = np.array([pit, table @ count, cdf[row, died] - table[row, died] / 2 - 0.5])
    found = Tally(by_row, np.array(sums), bars(count, table.sum(axis=0)), np.zeros((len(sums), 2)))
    return found, np.array(simulated)


def unit_products(table: Floats, trials: Ints, died: Ints) -> list[Floats]:
    """The weighted products of deaths and their mean, whose sums over a unit give its misfit."""
    mean = (table @ np.arange(table.shape[1]))[:, None].clip(1e-9)
    weight = 1 / (mean * (1 - mean / trials[:, None]).clip(1e-3))
    return [np.broadcast_to(weight * part, died.shape) for part in (died**2, died * mean, mean**2)]


def by_whole_units(rows: Tally, totals: Floats, products: Floats) -> Tally:
    """The tally with errors from simulated units, and with dispersion judged within units.

    `totals` is (statistics, units, simulations). `products` holds each unit's sums of
    `unit_products`, at the observed deaths and then at each simulation. A unit's unknown effect
    would hide how far its rows differ from each other, so its means are first scaled to its deaths.
    """
    level = products[1] / products[2]
    pearson = (products[0] - level * products[1]) / np.maximum(level, 1e-12)
    mean, at = pearson[:, 1:].mean(axis=1, keepdims=True), STATISTICS.index("dispersion")
    totals, sums = totals.copy(), rows.sums.copy()
    totals[at], sums[at] = pearson[:, 1:] - mean, [pearson[:, 0].sum(), mean.sum(), 0, 0]
    clustered = np.column_stack([(totals**k).mean(axis=2).sum(axis=1) for k in (2, 3)])
    return replace(rows, sums=sums, clustered=clustered)


def _statistics(table: Floats, cdf: Floats, level: float) -> list[Floats]:
    """Each of STATISTICS at every count, for every row."""
    count = np.arange(table.shape[1])
    ends = quantiles(level)["lower"], quantiles(level)["upper"]
    lower, upper = (quantile(table, end)[:, None] for end in ends)
    central = (cdf.clip(*ends) - (cdf - table).clip(*ends)) / np.maximum(table, 1e-12)
    squares = (count - (table @ count)[:, None]) ** 2
    pearson = squares / np.maximum(np.vecdot(table, squares), 1e-9)[:, None]
    values = (
        (lower <= count) & (count <= upper),
        central,
        count == 0,
        pearson,
        count,
        cdf - table / 2,
    )
    return [np.broadcast_to(value.astype(float), table.shape) for value in values]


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
