"""Every row's predictive distribution under a fit that has not seen its unit, and their tallies.

The rows of a held-out plot share its unknown effect, so they are not independent. The error of a
total over them comes from deaths simulated for the whole plot.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from tsuga.arrays import Floats, Ints, sum_by
from tsuga.check.tallies import STATISTICS, Tally, by_whole_units, tally, unit_products
from tsuga.compare.loo import KEPT_DRAWS, Loo, Refit
from tsuga.compare.splits import FOLDS, unit_folds
from tsuga.data.rows import Rows
from tsuga.fit.posterior import Posterior
from tsuga.predict.ensemble import table_rows
from tsuga.seeds import stream
from tsuga.stats import counts
from tsuga.stats.psis import psis_weights
from tsuga.stats.weights import cross_fitted_weights

_SIMULATED = 400  # times that each plot's deaths are drawn


@dataclass(frozen=True, eq=False)
class _Source:
    """The draws from which one model predicts some whole units."""

    fit: Posterior
    rows: Rows  # as the fit numbers and scales them
    index: Ints  # their places in the survey, ascending
    weights: Floats | None  # (units, draws); None for a refit
    chosen: Ints  # (units, simulations): the draw behind each simulation of a unit

    def predict(self, index: Ints, seed: int, rng: np.random.Generator) -> tuple[Floats, Ints]:
        at = np.searchsorted(self.index, index)
        rows, unit = self.rows.take(at), self.rows.units.index[at]
        table = self.fit.death_table(
            rows, seed, None if self.weights is None else self.weights[unit]
        )
        if not self.chosen.size:
            return table, self.chosen[unit]
        return table, np.take_along_axis(
            self.fit.draw_deaths(rows, seed, rng), self.chosen[unit], 1
        )


@dataclass(frozen=True, eq=False)
class HeldOut:
    rows: Rows
    fits: tuple[Posterior, ...]
    refits: tuple[tuple[Refit, ...], ...]
    weights: Floats  # (units, models), each unit's learnt without it
    uniform: Floats  # one per row
    seed: int
    level: float

    @classmethod
    def of(cls, loos: Sequence[Loo], seed: int, level: float, done: Collection[str] = ()) -> Self:
        """Models that are `done` need no tally of their own, and stay only if they have weight."""
        rows, rng = loos[0].fit.rows, stream(seed, "calibration")
        elpd = np.column_stack([loo.scores.elpd_loo for loo in loos])
        weights = cross_fitted_weights(elpd, unit_folds(rows, FOLDS, rng))
        needed = (weights.max(axis=0) > 1e-6) | [loo.fit.name not in done for loo in loos]
        loos = [loo for loo, keep in zip(loos, needed, strict=True) if keep]
        fits = tuple(loo.fit.thinned(KEPT_DRAWS) for loo in loos)
        refits = tuple(loo.refits for loo in loos)
        return cls(rows, fits, refits, weights[:, needed], rng.random(len(rows)), seed, level)

    @property
    def _simulations(self) -> int:
        return 0 if self.rows.unit is None else _SIMULATED

    def tallies(self, index: Ints) -> tuple[Ints, list[Tally]]:
        """The rows `index` of some whole units, as tallied for each model and then the ensemble."""
        units = self.rows.take(index).units
        runs = [np.sort(index[run]) for run in units.runs(table_rows(self.rows, KEPT_DRAWS))]
        parts = map(self._tally_units, runs)
        return np.concatenate(runs), [Tally.join(own) for own in zip(*parts, strict=True)]

    def _tally_units(self, index: Ints) -> list[Tally]:
        rng, units = stream(self.seed, "calibration", index[0]), self.rows.take(index).units
        stack = self.weights[self.rows.units.index[index[units.first]]]
        which_model = _resample(stack, self._simulations, rng)
        sources = [
            self._sources(*pair, index, rng) for pair in zip(self.fits, self.refits, strict=True)
        ]
        totals = np.zeros((len(sources) + 1, len(STATISTICS), *which_model.shape))
        squares = np.zeros((len(totals), 3, len(units), 1 + self._simulations))
        parts: list[list[Tally]] = [[] for _ in totals]
        step = table_rows(self.rows, KEPT_DRAWS)  # one plot may hold more rows than that
        for start in range(0, len(index), step):
            some, unit = index[start : start + step], units.index[start : start + step]
            found = [self._predict(own, some, rng) for own in sources]
            tables, drawn = [table for table, _ in found], np.array([died for _, died in found])
            mixed = np.take_along_axis(drawn, which_model[None, unit], 0)[0]
            found.append((counts.mix(tables, stack[unit]), mixed))
            seen, trials = self.rows.died[some], self.rows.trials[some]
            for k, (table, died) in enumerate(found):
                part, simulated = tally(table, seen, self.uniform[some], died, self.level)
                parts[k].append(part)
                if self._simulations:
                    totals[k] += [sum_by(unit, values, len(units)) for values in simulated]
                    products = unit_products(table, trials, np.column_stack([seen, died]))
                    squares[k] += [sum_by(unit, values, len(units)) for values in products]
        joined = [Tally.join(own) for own in parts]
        return list(map(by_whole_units, joined, totals, squares)) if self._simulations else joined

    def _sources(
        self, fit: Posterior, refits: Sequence[Refit], index: Ints, rng: np.random.Generator
    ) -> list[_Source]:
        """A refit for the units that have one, and importance weights for the others."""
        sources = []
        for refit in refits:
            shared, _, at = np.intersect1d(index, refit.index, True, return_indices=True)
            if len(shared):
                rows, index = refit.rows.take(at), np.setdiff1d(index, shared, True)
                equal = np.full((len(rows.units), refit.fit.n_draws), 1 / refit.fit.n_draws)
                chosen = _resample(equal, self._simulations, rng)
                sources.append(_Source(refit.fit, rows, shared, None, chosen))
        if len(index):
            rows = self.rows.held_out.take(index)
            weights = psis_weights(np.concatenate(list(fit.logliks(rows, self.seed))))
            chosen = _resample(weights, self._simulations, rng)
            sources.append(_Source(fit, rows, index, weights, chosen))
        return sources

    def _predict(
        self, sources: Sequence[_Source], index: Ints, rng: np.random.Generator
    ) -> tuple[Floats, Ints]:
        table, drawn = (
            np.zeros((len(index), 1)),
            np.zeros((len(index), self._simulations), np.int64),
        )
        for source in sources:
            if (own := np.isin(index, source.index)).any():
                part, drawn[own] = source.predict(index[own], self.seed, rng)
                table = counts.widen(table, part.shape[1])
                table[own, : part.shape[1]] = part
        return table, drawn


def _resample(weights: Floats, size: int, rng: np.random.Generator) -> Ints:
    """For each line of `weights`, `size` of its columns in proportion to them, in random order."""
    if not size:
        return np.zeros((len(weights), 0), np.int64)
    points = (np.arange(size) + rng.random()) / size
    chosen = np.array([np.searchsorted(line[:-1].cumsum(), points) for line in weights])
    return rng.permuted(chosen, axis=1)
