"""Entropy, divergence and the criteria built on the deviance. Logarithms are natural."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from tsuga.arrays import Floats
from tsuga.errors import InputError
from tsuga.stats.arguments import require_finite, require_probabilities, with_axes


@dataclass(frozen=True)
class Dic:
    """The deviance information criterion and two counts of effective parameters."""

    mean_deviance: float
    dic: float
    p_dic: float  # Spiegelhalter et al. (2002); the one in `dic`
    p_v: float  # half the variance of the deviance


def entropy(p: ArrayLike) -> float:
    """The uncertainty of a distribution, -sum(p log p).

    Parameters
    ----------
    p : float or array_like
        Probabilities that sum to 1, or the chance of one of two outcomes.

    Returns
    -------
    float
        The entropy in nats.

    Examples
    --------
    >>> import tsuga
    >>> round(tsuga.entropy([0.3, 0.7]), 3)
    0.611
    >>> round(tsuga.entropy(0.5), 3)
    0.693
    """
    outcomes = _outcomes(p, "p")
    possible = outcomes[outcomes > 0]
    return abs(float(possible @ np.log(possible)))


def kl_divergence(p: ArrayLike, q: ArrayLike) -> float:
    """The information lost by using `q` when `p` is true, sum(p log(p / q)).

    Parameters
    ----------
    p, q : float or array_like
        The true distribution and the model's, each given as for `entropy`.

    Returns
    -------
    float
        The divergence in nats. It is infinite if `q` rules out an outcome that `p` allows.

    Examples
    --------
    >>> import tsuga
    >>> round(tsuga.kl_divergence([0.3, 0.7], [0.5, 0.5]), 3)
    0.082
    """
    truth, model = _outcomes(p, "p"), _outcomes(q, "q")
    if len(truth) != len(model):
        raise InputError(
            f"p has {len(truth)} outcomes and q has {len(model)}. Give both the same outcomes."
        )
    possible = truth > 0
    with np.errstate(divide="ignore"):
        return float(truth[possible] @ (np.log(truth[possible]) - np.log(model[possible])))


def deviance(loglik: ArrayLike) -> float:
    """Minus twice the log-likelihood.

    Parameters
    ----------
    loglik : float or array_like
        The log-likelihood at one set of parameters: a total, or one value per row.

    Returns
    -------
    float
        The deviance. A lower value means a closer fit.

    Examples
    --------
    >>> import tsuga
    >>> tsuga.deviance([-1.0, -2.5])
    7.0
    """
    pointwise = np.atleast_1d(np.asarray(loglik, dtype=np.float64))
    if pointwise.ndim > 1:
        raise InputError(
            f"The log-likelihood has shape {pointwise.shape}. Pass one draw: a value for each row."
        )
    require_finite(pointwise, "log-likelihood")
    return -2 * float(pointwise.sum())


def aic(deviance: float, k: float) -> float:
    """Akaike's criterion, from the deviance at the maximum likelihood of `k` parameters."""
    return _penalised(deviance, k, 2)


def bic(deviance: float, k: float, n: int) -> float:
    """Schwarz's criterion, from the deviance at the maximum likelihood on `n` observations."""
    if n < 1:
        raise InputError(f"BIC was given n = {n}. Pass the number of observations, at least 1.")
    return _penalised(deviance, k, math.log(n))


def dic(deviance_draws: ArrayLike, deviance_at_mean: float) -> Dic:
    """DIC from the deviance at each posterior draw and at the posterior mean."""
    draws = np.asarray(deviance_draws, dtype=np.float64).ravel()
    if len(draws) < 2 or not (np.isfinite(draws).all() and math.isfinite(deviance_at_mean)):
        raise InputError("DIC needs a finite deviance at two or more draws and at their mean.")
    mean = float(draws.mean())
    p_dic = mean - float(deviance_at_mean)
    return Dic(mean, mean + p_dic, p_dic, float(draws.var(ddof=1)) / 2)


def _penalised(deviance: float, k: float, cost: float) -> float:
    if k < 0:
        raise InputError(f"k is {k}. Pass the number of parameters, which is at least 0.")
    return float(deviance + cost * k)


def _outcomes(p: ArrayLike, name: str) -> Floats:
    given = np.asarray(p, dtype=np.float64)
    outcomes = with_axes(given if given.ndim else [given, 1 - given], f"vector {name}", "outcomes")
    require_probabilities(outcomes, f"probabilities {name}")
    return outcomes
