"""Leave-one-out scores of a fit: PSIS, and the repair of the units where PSIS fails."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from tsuga.arrays import Floats, Ints
from tsuga.data.rows import Rows
from tsuga.engine.fit import Fit
from tsuga.engine.pool import Pool, task_size
from tsuga.engine.settings import Sampler
from tsuga.models.catalogue import Pooling
from tsuga.prediction.density import first_rows, fit_logliks, unit_runs, units_of
from tsuga.prediction.unseen import in_unseen_plots
from tsuga.seeds import stream
from tsuga.stats.bridge import Bridge, bridge
from tsuga.stats.psis import Pointwise, k_threshold, score_rows
from tsuga.validation.evidence import marginal_likelihood
from tsuga.validation.heldout import Refit, log_predictive_density, refit
from tsuga.validation.splits import FOLDS, Split, k_fold

MOST_REFITS = 40  # for one model; past this, every model is scored by K-fold
RELIABLE_ERROR = 0.15  # the Monte Carlo error, in nats, that a repaired value may have
KEPT_DRAWS = 500  # of each refit, for calibration
_FEW_UNITS, _DOUBTFUL_K = 3, 0.4
METHODS = ("psis", "refit", "kfold")


@dataclass(frozen=True)
class Loo:
    """One entry a unit. `psis` stays as it was; `elpd` and `mcse` hold the repaired values."""

    fit: Fit
    psis: Pointwise
    elpd: Floats
    mcse: Floats
    method: Ints  # an index into METHODS
    refits: tuple[Refit, ...] = ()
    unconverged: int = 0  # refits that failed their diagnostics

    @property
    def high_k(self) -> Ints:
        return np.flatnonzero(~(self.psis.pareto_k <= k_threshold(self.fit.n_draws)))

    @property
    def to_refit(self) -> Ints:
        """Those with a high k, and those whose k may be underestimated.

        Without one of its few rows, an unpooled group's posterior reaches where no draw has been,
        and the estimate of k can then miss a bias of over a nat.
        """
        if self.fit.model.intercepts is not Pooling.NONE:
            return self.high_k
        group = self.fit.rows.group[first_rows(self.fit.rows)]
        doubtful = (np.bincount(group)[group] <= _FEW_UNITS) & (self.psis.pareto_k > _DOUBTFUL_K)
        return np.union1d(self.high_k, np.flatnonzero(doubtful))


def task_runs(rows: Rows) -> list[Ints]:
    return unit_runs(rows, task_size(len(rows)))


def _score(fit: Fit, index: Ints) -> Pointwise:
    rows = in_unseen_plots(fit.rows.take(index))
    lines, parts = rows.line[first_rows(rows)], []
    for block in fit_logliks(fit, rows, seed=0):
        parts.append(
            score_rows(block.reshape(len(block), fit.chains, -1), labels=lines[: len(block)])
        )
        lines = lines[len(block) :]
    return Pointwise.concatenate(parts)


def psis_loo(pool: Pool, fit: Fit) -> Loo:
    psis = Pointwise.concatenate(pool.map(partial(_score, fit), task_runs(fit.rows)))
    return Loo(fit, psis, psis.elpd_loo, psis.mcse, np.zeros(len(psis.mcse), dtype=np.int64))


def repair(pool: Pool, loos: Sequence[Loo], sampler: Sampler) -> list[Loo]:
    """Give every unit with a high Pareto k a reliable value."""
    if max(len(loo.to_refit) for loo in loos) > MOST_REFITS:
        splits = k_fold(loos[0].fit.rows, FOLDS, stream(sampler.seed, "folds"))
        pool.expect(len(splits) * len(loos))
        return pool.each(lambda loo: _by_folds(pool, loo, splits, sampler), loos)
    pool.expect(sum(len(loo.to_refit) for loo in loos))
    return pool.each(lambda loo: _by_refits(pool, loo, sampler), loos)


@dataclass(frozen=True)
class _Mended:
    """New scores for the units that one refit left out."""

    refit: Refit
    elpd: Floats
    mcse: float
    converged: bool

    @staticmethod
    def of(again: Refit, elpd: Floats, mcse: float) -> "_Mended":
        kept = replace(again, fit=again.fit.thinned(KEPT_DRAWS))
        return _Mended(kept, elpd, mcse, not again.fit.problems)


def _with(loo: Loo, mended: Sequence[_Mended], method: str) -> Loo:
    elpd, mcse, methods = loo.elpd.copy(), loo.mcse.copy(), loo.method.copy()
    unit = units_of(loo.fit.rows)
    for part in mended:
        units = unit[part.refit.unit_rows]
        elpd[units], mcse[units], methods[units] = part.elpd, part.mcse, METHODS.index(method)
    refits = tuple(part.refit for part in mended)
    unconverged = sum(not part.converged for part in mended)
    return Loo(loo.fit, loo.psis, elpd, mcse, methods, refits, unconverged)


def _by_folds(pool: Pool, loo: Loo, splits: Sequence[Split], sampler: Sampler) -> Loo:
    def one(k: int) -> _Mended:
        again = refit(pool, loo.fit, splits[k], sampler.for_refit("fold", k))
        elpd = pool.call(log_predictive_density, again.fit, again.rows, sampler.seed)
        return _Mended.of(again, elpd, np.nan)

    return _with(loo, pool.each(one, range(len(splits))), "kfold")


def _by_refits(pool: Pool, loo: Loo, sampler: Sampler) -> Loo:
    unit = units_of(loo.fit.rows)

    def one(left_out: int) -> _Mended:
        split = Split(unit != left_out, unit == left_out, rescale=False)
        again = refit(pool, loo.fit, split, sampler.for_refit("unit", left_out))
        result = pool.call(_exact_elpd, loo.fit, again, sampler.seed)
        return _Mended.of(again, np.array([result.log_constant]), result.error)

    return _with(loo, pool.each(one, loo.to_refit.tolist()), "refit")


def _exact_elpd(fit: Fit, again: Refit, seed: int) -> Bridge:
    """p(unit | the rest) is the ratio of two posteriors' normalising constants.

    Averaging the unit's likelihood over the refit alone is noisy for just the outliers that need
    repair, so this bridges to the full posterior; where the two do not overlap, each constant is
    found on its own.
    """
    (full,) = fit_logliks(fit, in_unseen_plots(fit.rows.take(again.index)), seed)
    (without,) = fit_logliks(again.fit, again.rows, seed)
    direct = bridge(full.reshape(fit.chains, -1), without.reshape(again.fit.chains, -1))
    if direct.error <= RELIABLE_ERROR or not fit.model.built_in:
        return direct
    top, bottom = marginal_likelihood(fit, seed), marginal_likelihood(again.fit, seed)
    ratio = Bridge(top.log_constant - bottom.log_constant, float(np.hypot(top.error, bottom.error)))
    return min(direct, ratio, key=lambda estimate: estimate.error)
