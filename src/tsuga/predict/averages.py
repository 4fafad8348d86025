"""Expected mortality averaged over the survey's own trees, as it is or with other predictors."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from tsuga.arrays import Floats, Ints
from tsuga.data.rows import Rows
from tsuga.data.survey import Survey
from tsuga.fit.posterior import Fit
from tsuga.predict.ensemble import mixture_draws
from tsuga.predict.rates import expected_deaths, steady_rates
from tsuga.results import ENSEMBLE
from tsuga.stats.counts import interval


@dataclass(frozen=True, eq=False)
class Sample:
    """Rows that stand for the survey, with the trees that each stands for."""

    rows: Rows
    covariates: pd.DataFrame  # indexed by line
    trees: Floats

    @classmethod
    def of(cls, survey: Survey, most: int) -> Self:
        """Every row, or those of evenly spaced trees, in order of level and first predictor."""
        rows, index, trees = (
            survey.rows,
            np.arange(len(survey.rows)),
            survey.rows.trials.astype(float),
        )
        if len(rows) > most:
            codes = (factor.codes for factor in rows.factors.values() if factor.size < most / 3)
            order = np.lexsort([rows.trials, *rows.x.T[:1], *codes])
            ends = np.cumsum(rows.trials[order])
            chosen = order[np.searchsorted(ends, (np.arange(most) + 0.5) * ends[-1] / most)]
            index, times = np.unique(chosen, return_counts=True)
            trees = times * ends[-1] / most
        return cls(
            rows.take(index), survey.covariates.iloc[index].set_axis(rows.line[index]), trees
        )

    def deaths(self, fit: Fit, cases: Sequence[Rows], total: Floats) -> Floats:
        """(cases, draws): the survey's expected deaths in each case, given its `total` as surveyed.

        Only the ratio to that total comes from the sample, so most of the sampling error cancels.
        """
        one = np.zeros(len(self.rows), dtype=np.int64)
        here, *there = (
            expected_deaths(fit, rows, one, self.trees)[0] for rows in (self.rows, *cases)
        )
        return np.asarray(np.minimum(np.array(there) * total / here, self.trees.sum()))


def as_rates(rows: Rows, deaths: Floats, index: Ints | None = None) -> Floats:
    """Deaths among all the rows as rates, in any shape; or those of each index, by draw."""
    if index is not None:
        return steady_rates(index, rows.trials, rows.exposure, deaths)
    if rows.years is None:
        return np.asarray(deaths / rows.trials.sum())
    grid = np.geomspace(max(deaths.min(), 1e-12), max(deaths.max(), 1e-12), 400)
    rates = steady_rates(0 * rows.trials, rows.trials, rows.years, grid[None])[0]
    return np.asarray(np.interp(deaths, grid, rates))


def with_ensemble(draws: dict[str, Floats], weights: Floats) -> dict[str, tuple[Floats, Floats]]:
    """Each model's mean and draws, and then those of their mixture."""
    found = {name: (values.mean(axis=-1), values) for name, values in draws.items()}
    mean = np.tensordot(weights, [mean for mean, _ in found.values()], 1)
    return found | {ENSEMBLE: (mean, mixture_draws(list(draws.values()), weights))}


def ends(draws: Floats, level: float) -> tuple[Floats, Floats]:
    found = interval(draws, level)
    return found["lower"], found["upper"]
