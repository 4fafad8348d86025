"""Leave-one-out scores of a fit: PSIS, and the repair of the units where PSIS fails."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import logsumexp

from tsuga.arrays import Floats, Ints, Texts
from tsuga.compare.evidence import marginal_likelihood, why_not
from tsuga.data.rows import Rows
from tsuga.fit.posterior import Fit, Posterior
from tsuga.model.marginal import one_effect_per_unit
from tsuga.results import Result
from tsuga.stats.bridge import Bridge, bridge
from tsuga.stats.psis import Pointwise, k_threshold, score_rows

MOST_REFITS = 40  # for one model; past this, every model is scored by K-fold
RELIABLE_ERROR = 0.15  # the Monte Carlo error, in nats, that a repaired value may have
KEPT_DRAWS = 500  # of each refit, for calibration
_FEW_UNITS, _DOUBTFUL_K = 5, 0.4


@dataclass(frozen=True, eq=False)
class UnitScores(Result):
    """One model's score for each held-out unit. A unit is listed under its first line."""

    model: str
    line: Ints
    elpd_loo: Floats
    pareto_k: Floats
    method: Texts  # psis, integral, refit or kfold
    mcse: Floats
    r_eff: Floats
    plot: Texts | None = None


@dataclass(frozen=True, eq=False)
class Refit:
    """A fit without some units, or weights that make it so, and its scores for them."""

    fit: Posterior  # thinned
    rows: Rows  # those left out, as the refit numbers and scales them
    index: Ints  # their places in the survey
    elpd: Floats
    mcse: Floats | float
    converged: bool
    weights: Floats | None = None  # (units, draws)


@dataclass(frozen=True, eq=False)
class Loo:
    """`psis` stays as it was; `scores` holds the repaired values."""

    fit: Posterior
    psis: Pointwise
    scores: UnitScores
    refits: tuple[Refit, ...] = ()

    @property
    def high_k(self) -> Ints:
        return np.flatnonzero(~(self.psis.pareto_k <= k_threshold(self.fit.n_draws)))

    @property
    def needs_folds(self) -> bool:
        """Whether a unit has several effects of its own, whose integral is too rough for PSIS."""
        return isinstance(self.fit, Fit) and not one_effect_per_unit(self.fit.model, self.fit.rows)

    @property
    def by_folds(self) -> bool:
        return bool(self.scores.method[0] == "kfold")

    @property
    def to_refit(self) -> Ints:
        """Those not yet repaired that have a high k, or a k that may be underestimated.

        Without one of its few rows, an unpooled level's posterior reaches where no draw has been,
        and the estimate of k can then miss a bias of over a nat.
        """
        found, rows = self.high_k, self.fit.rows
        for name, factor in rows.factors.items():
            if isinstance(self.fit, Fit) and not self.fit.model.predicts_unseen(name):
                level = factor.codes[rows.units.first]
                few = np.bincount(level)[level] <= _FEW_UNITS
                found = np.union1d(found, np.flatnonzero(few & (self.psis.pareto_k > _DOUBTFUL_K)))
        return np.asarray(found[self.scores.method[found] == "psis"])

    def repaired(self, refits: Sequence[Refit], method: str) -> "Loo":
        scores = self.scores
        elpd, mcse, methods = scores.elpd_loo.copy(), scores.mcse.copy(), scores.method.copy()
        for refit in refits:
            units = self.fit.rows.units.index[refit.index[refit.rows.units.first]]
            elpd[units], mcse[units], methods[units] = refit.elpd, refit.mcse, method
        scores = replace(scores, elpd_loo=elpd, mcse=mcse, method=methods)
        earlier = () if method == "kfold" else self.refits
        return replace(self, scores=scores, refits=(*earlier, *refits))


def psis_scores(fit: Posterior, index: Ints) -> Pointwise:
    """Of the whole units whose rows are `index`."""
    rows = fit.rows.held_out.take(index)
    lines, parts = rows.line[rows.units.first], []
    for block in fit.logliks(rows, seed=0):
        by_chain = block.reshape(len(block), fit.chains, -1)
        parts.append(score_rows(by_chain, labels=lines[: len(block)]))
        lines = lines[len(block) :]
    return Pointwise.concatenate(parts)


def plain_loo(fit: Posterior, psis: Pointwise) -> Loo:
    rows, method = fit.rows, np.full(len(psis.mcse), "psis", dtype="U8")
    labels = None if rows.unit is None else np.array(rows.factors[rows.unit].labels)
    columns = psis.elpd_loo, psis.pareto_k, method, psis.mcse, psis.r_eff
    return Loo(fit, psis, UnitScores(fit.name, rows.line[rows.units.first], *columns, labels))


def log_predictive_density(fit: Posterior, rows: Rows, seed: int) -> Floats:
    """Of each unit of rows that the fit has not seen."""
    totals = [logsumexp(block, axis=1) for block in fit.logliks(rows, seed)]
    return np.asarray(np.concatenate(totals) - np.log(fit.n_draws))


def score_fold(rows: Rows, index: Ints, seed: int, again: Posterior) -> Refit:
    elpd = log_predictive_density(again, rows, seed)
    return Refit(again.thinned(KEPT_DRAWS), rows, index, elpd, np.nan, not again.problems)


def score_unit(fit: Posterior, rows: Rows, index: Ints, seed: int, again: Posterior) -> Refit:
    """p(unit | the rest) is the ratio of two posteriors' normalising constants.

    Averaging the unit's likelihood over the refit alone is noisy for just the outliers that need
    repair, so this bridges to the full posterior; where the two do not overlap, each constant is
    found on its own.
    """
    (full,) = fit.logliks(fit.rows.held_out.take(index), seed)
    (without,) = again.logliks(rows, seed)
    best = bridge(full.reshape(fit.chains, -1), without.reshape(again.chains, -1))
    if (
        best.error > RELIABLE_ERROR
        and isinstance(fit, Fit)
        and isinstance(again, Fit)
        and not why_not(again)
    ):
        top, bottom = marginal_likelihood(fit, seed), marginal_likelihood(again, seed)
        error = float(np.hypot(top.error, bottom.error))
        if error < best.error:
            best = Bridge(top.log_constant - bottom.log_constant, error)
    elpd = np.array([best.log_constant])
    return Refit(again.thinned(KEPT_DRAWS), rows, index, elpd, best.error, not again.problems)
