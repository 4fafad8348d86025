"""Each group's mortality rate: as counted, and as a model expects it over the group's own trees."""

from dataclasses import dataclass

import numpy as np

from tsuga.arrays import Floats, Ints, Texts, sum_by
from tsuga.data.rows import Rows
from tsuga.fit.posterior import Fit
from tsuga.model.draws import blocks
from tsuga.results import Result
from tsuga.stats.counts import interval


@dataclass(frozen=True, eq=False)
class GroupRates(Result):
    model: str
    group: Texts
    trials: Ints
    died: Ints
    observed: Floats
    rate: Floats  # the posterior mean
    median: Floats
    lower: Floats
    upper: Floats
    average: float  # the same over all the survey's trees


@dataclass(frozen=True)
class Mortality(Result):
    """The rate over all the survey's trees."""

    model: str
    observed: float
    mean: float
    lower: float
    upper: float


def steady_rates(index: Ints, trials: Ints, years: Floats, deaths: Floats) -> Floats:
    """The one annual rate at which each index's rows would lose `deaths` over their intervals.

    `deaths` is (indices, draws). With intervals of 1, this is deaths over trees.
    """
    if np.all(years == 1):
        return deaths / sum_by(index, trials, len(deaths))[:, None]
    cells, cell_of = np.unique(np.column_stack([index, years]), axis=0, return_inverse=True)
    owner, spans, trees = cells[:, 0].astype(np.int64), cells[:, 1:], np.bincount(cell_of, trials)
    size, rates = len(deaths), np.ones_like(deaths)
    for run in blocks(deaths.shape[1], len(cells)):
        alive = sum_by(owner, trees, size)[:, None] - deaths[:, run]
        hazard, target = np.zeros_like(alive), np.log(np.maximum(alive, 1e-9))
        for _ in range(50):  # Newton's method, which rises to the root of this convex function
            left = trees[:, None] * np.exp(-hazard[owner] * spans)
            total = sum_by(owner, left, size)
            step = (np.log(total) - target) * total / sum_by(owner, left * spans, size)
            hazard += step
            if np.abs(step).max() < 1e-10:
                break
        rates[:, run] = np.where(alive > 0, -np.expm1(-hazard).clip(max=0), 1)
    return rates


def expected_deaths(fit: Fit, rows: Rows, index: Ints, trees: Floats) -> Floats:
    """(indices, draws): the deaths among `trees` trees per row, added up by index."""
    expected, order = np.zeros((index.max() + 1, fit.n_draws)), np.argsort(index, kind="stable")
    for block in blocks(len(rows), fit.n_draws):
        own = order[block]
        present, starts = np.unique(index[own], return_index=True)
        deaths = trees[own, None] * fit.model.expected(fit.draws, rows.take(own), seed=0)
        expected[present] += np.add.reduceat(deaths, starts)
    return expected


def group_rates(model: str, rows: Rows, expected: Floats, level: float) -> GroupRates:
    """From each group's draws of its expected deaths."""
    group, size = rows.group.codes, rows.group.size
    trials, died = (sum_by(group, counts, size) for counts in (rows.trials, rows.died))
    rates = steady_rates(group, rows.trials, rows.exposure, np.column_stack([died, expected]))
    overall = steady_rates(0 * group, rows.trials, rows.exposure, expected.sum(0, keepdims=True))
    return GroupRates(
        model,
        np.array(rows.group.labels),
        trials.astype(np.int64),
        died.astype(np.int64),
        observed=rates[:, 0],
        rate=rates[:, 1:].mean(axis=1),
        **interval(rates[:, 1:], level),
        average=float(overall.mean()),
    )
