"""Whether each model's held-out predictions, and the ensemble's, match what happened.

With plots, one row stands for each plot, because the rows of a plot are not independent.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from tsuga.arrays import Floats, Ints
from tsuga.engine.fit import Fit
from tsuga.engine.pool import Pool
from tsuga.prediction import counts, ensemble
from tsuga.prediction.density import first_rows, fit_logliks, unit_runs, units_of
from tsuga.prediction.unseen import in_unseen_plots
from tsuga.seeds import stream
from tsuga.stats.psis import psis_weights
from tsuga.stats.totals import total
from tsuga.stats.uniformity import ecdf_band, uniformity_p
from tsuga.stats.weights import cross_fitted_weights, mixture_elpd
from tsuga.validation.checks import STATISTICS, Checks, bars, two_sided_p
from tsuga.validation.heldout import Refit
from tsuga.validation.loo import KEPT_DRAWS, Loo, task_runs
from tsuga.validation.splits import FOLDS, unit_folds

BAND_LEVEL = 0.99


@dataclass(frozen=True)
class _HeldOut:
    """One model's predictions of rows that it has not seen."""

    fit: Fit
    refits: tuple[Refit, ...]

    def table(self, index: Ints, chosen: Ints, seed: int) -> Floats:
        """For the rows `chosen`, one from each of the whole units in `index`."""
        rows = in_unseen_plots(self.fit.rows)
        weights = psis_weights(np.concatenate(list(fit_logliks(self.fit, rows.take(index), seed))))
        table = counts.death_table(self.fit, rows.take(chosen), seed, weights)
        for again in self.refits:
            _, here, there = np.intersect1d(chosen, again.index, True, return_indices=True)
            if len(here):
                exact = counts.death_table(again.fit, again.rows.take(there), seed)
                table = counts.widen(table, exact.shape[1])
                table[here] = counts.widen(exact, table.shape[1])
        return table


@dataclass(frozen=True)
class _Task:
    models: tuple[_HeldOut, ...]
    chosen: Ints  # the row that stands for each unit
    weights: Floats  # (units, models), each unit's learnt without it
    uniform: Floats
    seed: int

    def check(self, index: Ints) -> list[Checks]:
        rows = self.models[0].fit.rows
        unit, parts = units_of(rows), []
        for run in unit_runs(rows.take(index), counts.table_rows(rows, KEPT_DRAWS)):
            units = np.unique(unit[index[run]])
            chosen = self.chosen[units]
            tables = [model.table(index[run], chosen, self.seed) for model in self.models]
            tables.append(counts.mix(tables, self.weights[units]))
            parts.append([Checks.of(t, rows.died[chosen], self.uniform[units]) for t in tables])
        return [Checks.join(model) for model in zip(*parts, strict=True)]


def calibrate(pool: Pool, loos: Sequence[Loo], seed: int) -> dict[str, pd.DataFrame]:
    """The tables `calibration`, `pit` and `rootogram`."""
    rows, rng = loos[0].fit.rows, stream(seed, "calibration")
    elpd = np.column_stack([loo.elpd for loo in loos])
    weights = cross_fitted_weights(elpd, unit_folds(rows, FOLDS, rng))
    shuffled = rng.permutation(len(rows))
    chosen = first_rows(rows) if rows.plot is None else shuffled[first_rows(rows.take(shuffled))]
    models = tuple(_HeldOut(loo.fit.thinned(KEPT_DRAWS), loo.refits) for loo in loos)
    task = _Task(models, chosen, weights, rng.random(len(chosen)), seed)
    parts = pool.map(task.check, task_runs(rows))
    names = [*(loo.fit.model.name for loo in loos), ensemble.NAME]
    checks = {name: Checks.join(model) for name, *model in zip(names, *parts, strict=True)}
    scores = dict(zip(names, [*elpd.T, mixture_elpd(elpd, weights)], strict=True))
    summary = pd.DataFrame(_line(name, checks[name], scores[name]) for name in names)
    if rows.trials.max() == 1:  # one tree cannot vary more than a binomial
        summary[["dispersion", "dispersion_expected", "dispersion_p"]] = np.nan
    return {
        "calibration": summary,
        "pit": pd.concat([_ecdf(*item) for item in checks.items()], ignore_index=True),
        "rootogram": _rootogram(checks, rows.died[chosen]),
    }


def _line(name: str, checks: Checks, elpd: Floats) -> dict[str, object]:
    score, se = total(elpd)
    line: dict[str, object] = {"model": name, "elpd": score, "se": se}
    line["pit_p"] = uniformity_p(checks.pit)
    for statistic, (observed, mean, variance, third) in zip(STATISTICS, checks.sums, strict=True):
        step = float(statistic != "dispersion")
        line[statistic] = observed / len(checks.pit)
        line[f"{statistic}_expected"] = mean / len(checks.pit)
        line[f"{statistic}_p"] = two_sided_p(observed, mean, variance, third, step)
    return line


def _ecdf(name: str, checks: Checks) -> pd.DataFrame:
    z, lower, upper = ecdf_band(len(checks.pit), level=BAND_LEVEL)
    ecdf = np.searchsorted(np.sort(checks.pit), z, side="right") / len(checks.pit)
    return pd.DataFrame({"model": name, "pit": z, "ecdf": ecdf, "lower": lower, "upper": upper})


def _rootogram(checks: dict[str, Checks], died: Ints) -> pd.DataFrame:
    observed = bars(died)
    table = pd.concat(
        pd.DataFrame({"model": name, "observed": observed, "expected": model.expected})
        for name, model in checks.items()
    ).reset_index(names="died")
    shown = table["died"] <= max(died.max(), 1)
    return table.loc[shown, ["model", "died", "observed", "expected"]].reset_index(drop=True)
