"""Whether each model's held-out predictions, and the ensemble's, match what happened."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tsuga.arrays import Floats, Ints
from tsuga.check.tallies import STATISTICS, Tally, bars, two_sided_p
from tsuga.data.rows import Rows
from tsuga.results import Result
from tsuga.stats.totals import total
from tsuga.stats.uniformity import ecdf_band, uniformity_p

BAND_LEVEL = 0.99
ALARM_P = 0.01  # at which one model is called overdispersed
DISPERSED = 1.1  # times more or less than the expected variance; less changes no conclusion


@dataclass(frozen=True)
class Calibration(Result):
    """Means per row, beside those expected. A check that cannot be made is NaN."""

    model: str
    elpd: float
    se: float
    pit_p: float
    coverage: float
    coverage_expected: float
    coverage_p: float
    zeros: float
    zeros_expected: float
    zeros_p: float
    dispersion: float
    dispersion_expected: float
    dispersion_p: float
    deaths: float
    deaths_expected: float
    deaths_p: float
    rows: int

    @property
    def variance_ratio(self) -> float:
        return self.dispersion / self.dispersion_expected

    @property
    def overdispersed(self) -> bool:
        return self.dispersion_p < ALARM_P and self.variance_ratio > DISPERSED


@dataclass(frozen=True, eq=False)
class Ecdf(Result):
    """Of the randomised LOO-PIT, with a simultaneous band for a uniform one."""

    model: str
    pit: Floats
    ecdf: Floats
    lower: Floats
    upper: Floats


@dataclass(frozen=True, eq=False)
class Rootogram(Result):
    model: str
    died: Ints
    observed: Floats
    expected: Floats


def calibration(name: str, tally: Tally, elpd: Floats, rows: Rows) -> Calibration:
    found = {}
    for statistic, (observed, mean, variance, third) in zip(
        STATISTICS, tally.cumulants, strict=True
    ):
        step = float(statistic in ("zeros", "deaths"))
        p = two_sided_p(observed, mean, variance, third, step)
        found[statistic] = [observed / len(rows), mean / len(rows), p]
    found["coverage"][2] = found["central"][2]
    seen, expected, p = found["dispersion"]
    found["dispersion"] = [seen / expected, 1.0, p] if expected > 1e-9 else [np.nan] * 3
    if rows.single_trees:  # an outcome of 0 or 1 has a mean, and nothing else to get wrong
        found["coverage"] = found["dispersion"] = [np.nan] * 3
        found["zeros"][2] = np.nan
    checks: dict[str, Any] = {
        statistic + suffix: value
        for statistic in ("coverage", "zeros", "dispersion", "deaths")
        for suffix, value in zip(("", "_expected", "_p"), found[statistic], strict=True)
    }
    pit_p = uniformity_p(_independent_pit(tally))
    return Calibration(name, *total(elpd), pit_p, **checks, rows=len(rows))


def ecdf(name: str, tally: Tally) -> Ecdf:
    pit = _independent_pit(tally)
    z, lower, upper = ecdf_band(len(pit), level=BAND_LEVEL)
    return Ecdf(name, z, np.searchsorted(pit, z, side="right") / len(pit), lower, upper)


def rootogram(name: str, tally: Tally, rows: Rows) -> Rootogram:
    observed = bars(rows.died)[: max(rows.died.max(), 1) + 1]
    return Rootogram(name, np.arange(len(observed)), observed, tally.expected[: len(observed)])


def _independent_pit(tally: Tally) -> Floats:
    """Evenly spaced ranks of the PIT, as many as the independent values that the rows are worth."""
    rank, size = STATISTICS.index("rank"), len(tally.pit)
    design_effect = 1 + (tally.cumulants[rank, 2] - tally.sums[rank, 2]) / (size / 12)
    worth = max(round(size / design_effect), 1)
    return np.sort(tally.pit)[((np.arange(worth) + 0.5) * size / worth).astype(np.int64)]
