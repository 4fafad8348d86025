"""Each group's mortality rate: as counted, and as a model expects it over the group's own trees."""

from dataclasses import dataclass

import numpy as np

from tsuga.arrays import Floats, Ints, Texts, sum_by
from tsuga.fit.posterior import Fit
from tsuga.model.draws import blocks
from tsuga.predict.ensemble import DRAWS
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


def steady_rates(index: Ints, trials: Ints, years: Floats, deaths: Floats) -> Floats:
    """The one annual rate at which each index's rows would lose `deaths` over their intervals.

    `deaths` is (indices, draws). With intervals of 1, this is deaths over trees.
    """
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


def group_rates(fit: Fit) -> GroupRates:
    fit, rows = fit.thinned(DRAWS), fit.rows
    group, size = rows.group.codes, rows.group.size
    expected = np.zeros((size, fit.n_draws))
    order = np.argsort(group, kind="stable")
    for block in blocks(len(rows), fit.n_draws):
        some = rows.take(order[block])
        present, starts = np.unique(some.group.codes, return_index=True)
        deaths = some.trials[:, None] * fit.model.expected(fit.draws, some)
        expected[present] += np.add.reduceat(deaths, starts)
    trials, died = (sum_by(group, counts, size) for counts in (rows.trials, rows.died))
    rates = steady_rates(group, rows.trials, rows.exposure, np.column_stack([died, expected]))
    overall = steady_rates(0 * group, rows.trials, rows.exposure, expected.sum(0, keepdims=True))
    return GroupRates(
        fit.name,
        np.array(rows.group.labels),
        trials.astype(np.int64),
        died.astype(np.int64),
        observed=rates[:, 0],
        rate=rates[:, 1:].mean(axis=1),
        **interval(rates[:, 1:]),
        average=float(overall.mean()),
    )
