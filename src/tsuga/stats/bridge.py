"""Ratios of normalising constants by bridge sampling (Meng and Wong 1996)."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from tsuga.arrays import Floats
from tsuga.errors import InputError, TsugaError
from tsuga.stats.arguments import one_each, with_axes
from tsuga.stats.efficiency import relative_efficiency
from tsuga.stats.proposal import fit_normal

_TOLERANCE = 1e-10
_MAX_STEPS = 1000
_MIN_DRAWS = 20


@dataclass(frozen=True)
class Bridge:
    """The log of a ratio of normalising constants, and its Monte Carlo standard error.

    The error is infinite when the two samples do not overlap, and the estimate then means nothing.
    """

    log_constant: float
    error: float


def bridge(log_ratio_target: ArrayLike, log_ratio_proposal: ArrayLike) -> Bridge:
    """log(Z1 / Z2) from log(q1 / q2) at draws from the target q1 and from the proposal q2.

    Both have shape (chains, draws), and either may be autocorrelated. A draw may fall where the
    other density is zero. The error is that of Frühwirth-Schnatter (2004).
    """
    target = _checked(log_ratio_target, "target", impossible=-np.inf)
    proposal = _checked(log_ratio_proposal, "proposal", impossible=np.inf)
    # Ratios are taken about their middle, so that the tolerance does not depend on their size.
    centre = float(np.median(target[np.isfinite(target)]))
    target, proposal = target - centre, proposal - centre
    # The optimal bridge weighs each sample by its effective size.
    log_odds = math.log(_effective_size(target) / _effective_size(proposal))

    log_constant = 0.0
    for _ in range(_MAX_STEPS):
        shift = log_constant - log_odds
        log_mean_1, terms_1, slope_1 = _logistic_mean(shift - target)
        log_mean_2, terms_2, slope_2 = _logistic_mean(proposal - shift)
        # Meng and Wong's step, shortened to Newton's where it would overshoot and oscillate.
        step = (log_mean_2 - log_mean_1 - log_odds) / max(1, slope_1 + slope_2)
        log_constant += step
        if abs(step) < _TOLERANCE * max(1, abs(log_constant)):
            break
    else:
        raise TsugaError("Bridge sampling did not settle. Check that the chains have converged.")

    # Without one draw's worth of overlap, the formula would level off near 1 and mislead.
    if log_mean_2 + math.log(proposal.size) < 0:
        return Bridge(centre + log_constant, math.inf)
    variance = _variance_of_mean(terms_1) + _variance_of_mean(terms_2)
    return Bridge(centre + log_constant, math.sqrt(variance))


def log_evidence(
    draws: ArrayLike, log_density: Callable[[Floats], Floats], rng: np.random.Generator
) -> Bridge:
    """The log of the integral of exp(`log_density`), given draws from it.

    `draws` has shape (chains, draws, dim) on an unconstrained scale; `log_density` maps (m, dim)
    to (m,) and includes every constant and Jacobian. The first half of each chain shapes a normal
    proposal and the second is bridged to it: using the same draws for both would bias the result.
    """
    sample = with_axes(draws, "posterior sample", "chains", "draws", "dim")
    chains, length, dim = sample.shape
    if length < _MIN_DRAWS or not np.isfinite(sample).all():
        raise InputError(f"Bridge sampling needs at least {_MIN_DRAWS} finite draws per chain.")
    normal = fit_normal(sample[:, : length // 2])
    kept = sample[:, length // 2 :].reshape(-1, dim)

    def log_ratio(points: Floats) -> Floats:
        density = log_density(points)
        one_each(density, len(points), "log densities")
        return (density - normal.log_density(points)).reshape(chains, -1)

    return bridge(log_ratio(kept), log_ratio(normal.draw(len(kept), rng)))


def _logistic_mean(x: Floats) -> tuple[float, Floats, float]:
    """The log of the mean of logistic(x), the terms over their mean, and that log's slope in x."""
    log_terms = -np.logaddexp(0, -x)
    peak = log_terms.max()
    terms = np.exp(log_terms - peak)
    mean = terms.mean()
    terms /= mean
    return float(peak + np.log(mean)), terms, float(-(terms * np.expm1(log_terms)).mean())


def _effective_size(log_ratio: Floats) -> float:
    above_median = (log_ratio > np.median(log_ratio)).astype(np.float64)  # defined at infinities
    return log_ratio.size * float(relative_efficiency(above_median[None])[0])


def _variance_of_mean(terms: Floats) -> float:
    return float(terms.var(ddof=1) / (terms.size * relative_efficiency(terms[None])[0]))


def _checked(log_ratio: ArrayLike, source: str, impossible: float) -> Floats:
    values = with_axes(log_ratio, f"log ratio at the {source}'s draws", "chains", "draws")
    if (np.isnan(values) | (values == impossible)).any() or np.isfinite(values).sum() < 2:
        raise InputError(
            f"The log ratio at the {source}'s draws holds NaN or {impossible}, or under two finite "
            "values. Check that each density is positive at its own draws and at some of the "
            "other's."
        )
    return values
