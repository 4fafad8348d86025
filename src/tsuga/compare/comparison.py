"""The comparison of the models: their criteria, differences and weights."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from tsuga.arrays import Floats
from tsuga.compare.loo import Loo, UnitScores
from tsuga.errors import InputError
from tsuga.fit.accelerate.laplace import maximum_likelihood
from tsuga.fit.posterior import Fit, Posterior
from tsuga.model.draws import posterior_mean
from tsuga.results import Result
from tsuga.seeds import stream
from tsuga.stats import information, weights
from tsuga.stats.totals import differences, total

SMALL_ELPD = 4  # a smaller difference is no evidence, whatever its standard error


@dataclass(frozen=True)
class Criteria:
    """Those that come from the deviance; NaN where they are undefined."""

    mean_deviance: float
    p_v: float
    dic: float = np.nan
    p_dic: float = np.nan
    aic: float = np.nan
    bic: float = np.nan


@dataclass(frozen=True)
class Comparison(Result):
    """One model against the others. docs/criteria.md defines each field."""

    model: str
    mean_deviance: float
    aic: float
    bic: float
    dic: float
    p_dic: float
    lppd: float
    waic: float
    p_waic: float
    elpd_loo: float
    se_elpd_loo: float
    p_loo: float
    looic: float
    elpd_diff: float
    se_diff: float
    n_high_k: int
    n_repaired: int
    weight_akaike: float
    weight_pseudo_bma: float
    weight_stacking: float
    rhat_max: float
    ess_bulk_min: float
    ess_tail_min: float
    divergences: int
    p_v: float
    se_waic: float
    mcse_elpd_loo: float
    family: str
    warning: str
    treedepth_hits: float
    ebfmi_min: float
    unit: str = "row"

    @property
    def tied(self) -> bool:
        return indistinguishable(self.elpd_diff, self.se_diff)


def indistinguishable(elpd_diff: float, se_diff: float) -> bool:
    """Whether the data cannot tell a model from the best."""
    return -elpd_diff < SMALL_ELPD or not -elpd_diff > 2 * se_diff


def deviance_criteria(fit: Posterior) -> Criteria:
    deviance = fit.stats["deviance"]
    if not isinstance(fit, Fit):  # its parameters cannot be put back into its likelihood
        return Criteria(float(deviance.mean()), float(deviance.var(ddof=1) / 2))
    at_mean = fit.model.total_loglik(posterior_mean(fit.draws), fit.rows)
    found = asdict(information.dic(deviance, information.deviance(at_mean)))
    if best := maximum_likelihood(fit.model, fit.rows):
        found |= {"aic": information.aic(*best), "bic": information.bic(*best, len(fit.rows))}
    return Criteria(**found)


def compare(loos: Sequence[Loo], criteria: Sequence[Criteria], seed: int) -> tuple[Comparison, ...]:
    """The best elpd first."""
    _require_same_rows([loo.fit for loo in loos])
    elpd = np.column_stack([loo.scores.elpd_loo for loo in loos])
    elpd_diff, se_diff = differences(elpd)
    joint = {
        "elpd_diff": elpd_diff,
        "se_diff": se_diff,
        "weight_akaike": weights.akaike_weights(-2 * elpd.sum(axis=0)),
        "weight_pseudo_bma": weights.pseudo_bma_weights(elpd, stream(seed, "bootstrap")),
        "weight_stacking": weights.stacking_weights(elpd),
    }
    lines = [
        _line(loo, own, {name: float(values[k]) for name, values in joint.items()})
        for k, (loo, own) in enumerate(zip(loos, criteria, strict=True))
    ]
    return tuple(sorted(lines, key=lambda line: -line.elpd_loo))


def stacking(
    names: Sequence[str], comparison: Sequence[Comparison], pointwise: Sequence[UnitScores]
) -> Floats:
    """The named models' weights: the run's own, or those that they would have had alone."""
    if len(names) in (0, len(comparison)):
        listed = {line.model: line.weight_stacking for line in comparison}
        return np.array([listed[name] for name in names])
    elpd = {scores.model: scores.elpd_loo for scores in pointwise}
    return weights.stacking_weights(np.column_stack([elpd[name] for name in names]))


def _line(loo: Loo, criteria: Criteria, joint: dict[str, Any]) -> Comparison:
    (elpd, se), (elpd_waic, se_waic) = total(loo.scores.elpd_loo), total(loo.psis.elpd_waic)
    lppd, problems = float(loo.psis.lppd.sum()), loo.fit.problems
    if failed := sum(not refit.converged for refit in loo.refits):
        problems.append(f"refits that did not converge: {failed}")
    waic = -2 * elpd_waic, 2 * se_waic, float(loo.psis.p_waic.sum())
    if loo.needs_folds:  # the noise of its integrals would count as parameters
        waic = np.nan, np.nan, np.nan
    return Comparison(
        model=loo.fit.name,
        lppd=lppd,
        waic=waic[0],
        se_waic=waic[1],
        p_waic=waic[2],
        elpd_loo=elpd,
        se_elpd_loo=se,
        mcse_elpd_loo=float(np.linalg.norm(loo.scores.mcse)),
        p_loo=lppd - elpd,
        looic=-2 * elpd,
        n_high_k=len(loo.high_k),
        n_repaired=int(np.sum(loo.scores.method[loo.high_k] != "psis")),
        family=loo.fit.family,
        warning="; ".join(problems),
        unit=loo.fit.rows.unit_name,
        **(asdict(criteria) | asdict(loo.fit.convergence) | joint),
    )


def _require_same_rows(fits: Sequence[Posterior]) -> None:
    first = fits[0]
    for fit in fits[1:]:
        if not all(
            np.array_equal(getattr(fit.rows, name), getattr(first.rows, name))
            for name in ("line", "trials", "died")
        ):
            raise InputError(
                f"{first.name} ({len(first.rows)} rows) and {fit.name} ({len(fit.rows)} rows) "
                "were not fitted to the same rows in the same order. Fit them in one run."
            )
