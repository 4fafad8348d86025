"""Each group's mortality rate: as counted, and as each model estimates it."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import expit

from tsuga.arrays import Floats, Ints
from tsuga.data import Survey
from tsuga.engine.fit import Fit
from tsuga.models.family import log_kernel
from tsuga.models.laplace import sum_by
from tsuga.models.parameters import logits
from tsuga.prediction.ensemble import interval

_SMALL_GROUP = 30  # rows


def crude_rates(index: Ints, share: Floats, trials: Ints, years: Floats) -> Floats:
    """For each index, the one annual rate that gives its rows' deaths over their intervals."""

    def total(values: Floats) -> Floats:
        return np.bincount(index, trials * values).astype(float)

    alive = total(1 - share)
    hazard = np.zeros(len(alive))
    for _ in range(25):  # Newton's method, which rises to the root of this convex function
        survival = np.exp(-hazard[index] * years)
        hazard += (total(survival) - alive) / total(survival * years)
    return np.where(alive > 0, -np.expm1(-hazard), 1).clip(0)


def _mean_intercepts(fit: Fit, a: Floats) -> Floats:
    """Posterior means, with most of the Monte Carlo error of small groups taken out.

    A species with two stems differs from the average by far less than that error. But the log
    posterior's slope in its intercept has mean zero, so it serves as a control variate.
    """
    means = a.mean(axis=1)
    if "a_sig" not in fit.draws:
        return np.asarray(means)
    h, rho = 1e-4, fit.draws.get("rho")
    for g in np.flatnonzero(np.bincount(fit.rows.group) <= _SMALL_GROUP):
        rows = fit.rows.take(fit.rows.group == g)
        eta = logits(fit.draws, rows)
        score = (log_kernel(eta + h, rows, rho) - log_kernel(eta - h, rows, rho)).sum(axis=0)
        deviation = a[g] - fit.draws["a_mu"]
        control = fit.draws["a_sig"] ** 2 * score / (2 * h) - deviation
        covariance = np.cov(deviation, control)
        if covariance[1, 1] > 0:
            means[g] -= covariance[0, 1] / covariance[1, 1] * control.mean()
    return np.asarray(means)


def group_table(fits: Sequence[Fit], survey: Survey) -> pd.DataFrame:
    """Each group's rate in an average plot at the survey's mean predictors, beside the raw rate."""
    rows, size = survey.rows, len(survey.groups)
    trials, died = (sum_by(rows.group, v.astype(float), size) for v in (rows.trials, rows.died))
    years = np.ones(len(rows)) if rows.years is None else rows.years
    observed = crude_rates(rows.group, rows.died / rows.trials, rows.trials, years)
    counted = {"trials": trials.astype(int), "died": died.astype(int), "observed": observed}
    parts = []
    for fit in fits:
        a = np.broadcast_to(fit.draws["a"], (size, fit.n_draws))
        shared = fit.draws.get("a_mu", fit.draws["a"])
        average = expit(shared.mean()) if shared.ndim == 1 else np.nan
        rates = {"rate": expit(_mean_intercepts(fit, a)), **interval(expit(a)), "average": average}
        own = {"model": fit.model.name, "group": survey.groups}
        parts.append(pd.DataFrame(own | counted | rates))
    columns = ["model", "group", *counted, "rate", "median", "lower", "upper", "average"]
    return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame(columns=columns)
