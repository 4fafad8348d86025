"""Generalised Pareto fits to many tails at once. Each row's tail has its own length."""

import numpy as np

from tsuga.arrays import Floats, Ints

# Vehtari et al. (2024) steady k with ten imagined draws from a tail whose k is one half.
_PRIOR_DRAWS = 10
_PRIOR_K = 0.5
_EXPONENTIAL = 1e-8  # a smaller k is lost in rounding


def lower_quartile(descending: Floats, length: Ints) -> Floats:
    """The first quartile of the first `length` entries of each row."""
    quartile: Floats = descending[np.arange(len(length)), length - (length + 2) // 4]
    return quartile


def fit_pareto(excess: Floats, length: Ints) -> tuple[Floats, Floats]:
    """Shape k and scale sigma by the empirical Bayes estimate of Zhang and Stephens (2009).

    Each row of `excess` holds its `length` exceedances in descending order, then zeros, which
    add nothing to any sum. Its lower quartile must be positive.
    """
    n = length[:, None]
    points = 30 + np.floor(np.sqrt(n))
    j = np.arange(1, points.max() + 1)
    quartile = lower_quartile(excess, length)
    scaled = excess / quartile[:, None]
    theta = 1 / scaled[:, :1] - (np.sqrt(points / (np.minimum(j, points) - 0.5)) - 1) / 3

    # 1 - theta x for every theta and x, as one product of matrices.
    lines = np.stack([np.ones_like(theta), -theta], axis=2)
    factors = lines @ np.stack([np.ones_like(scaled), scaled], axis=1)
    k = np.einsum("rjx->rj", np.log(factors, out=factors)) / n
    # At theta = 0 the tail is exponential, and the scale is its mean.
    mean = np.repeat(scaled.sum(axis=1, keepdims=True) / n, len(j), axis=1)
    sigma = np.divide(-k, theta, out=mean, where=np.abs(k) > _EXPONENTIAL)
    profile = np.where(j <= points, -n * (np.log(sigma) + k + 1), -np.inf)
    weight = np.exp(profile - profile.max(axis=1, keepdims=True))
    theta_hat = np.vecdot(weight, theta) / weight.sum(axis=1)

    k_hat = np.log1p(-theta_hat[:, None] * scaled).sum(axis=1) / length
    steadied = (length * k_hat + _PRIOR_DRAWS * _PRIOR_K) / (length + _PRIOR_DRAWS)
    return steadied, -k_hat / theta_hat * quartile


def expected_order_statistics(k: Floats, sigma: Floats, length: Ints, width: int) -> Floats:
    """Quantiles at the midpoints of `length` equal steps, descending, in `width` columns."""
    survival = (np.arange(width) + 0.5) / length[:, None]
    with np.errstate(over="ignore"):  # the caller caps them at the largest ratio seen
        quantiles: Floats = np.expm1(-k[:, None] * np.log(survival)) * (sigma / k)[:, None]
    return quantiles
