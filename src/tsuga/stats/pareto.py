"""Generalised Pareto fits to many tails at once. Each row's tail has its own length."""

import numpy as np
from numpy.polynomial.polynomial import polyvander

from tsuga.arrays import Floats, Ints

# Vehtari et al. (2024) steady k with ten imagined draws from a tail whose k is one half.
_PRIOR_DRAWS = 10
_PRIOR_K = 0.5
_FACTORS = 8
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
    descent = (np.sqrt(points / (np.minimum(j, points) - 0.5)) - 1) / 3
    theta = 1 / scaled[:, :1] - descent

    k = _grid_sums(descent, scaled) / n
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


def _grid_sums(descent: Floats, scaled: Floats) -> Floats:
    """The sum over each tail of log(1 - theta x), at every theta = 1 / max(x) - descent.

    A logarithm for each theta and x would be the larger part of PSIS. Each 1 - theta x is a line
    in `descent`, so a few multiply to a polynomial that needs one logarithm. Its coefficients
    are positive, so nothing cancels, and dividing each line by 1 + x keeps it from overflowing.
    """
    rows, width = scaled.shape
    x = np.zeros((rows, width + -width % _FACTORS))
    x[:, :width] = scaled
    lines = np.array([1 - x / x[:, :1], x]) / (1 + x)
    intercepts, slopes = lines.reshape(2, rows, _FACTORS, -1).transpose(0, 2, 1, 3).copy()
    coefficients = np.zeros((_FACTORS + 1, *slopes[0].shape))
    coefficients[0] = 1
    for degree, (intercept, slope) in enumerate(zip(intercepts, slopes, strict=True), start=1):
        raised = coefficients[:degree] * slope
        coefficients[:degree] *= intercept
        coefficients[1 : degree + 1] += raised
    products = polyvander(descent, _FACTORS) @ coefficients.transpose(1, 0, 2)
    sums: Floats = np.einsum("rjg->rj", np.log(products, out=products))
    sums += np.log1p(scaled).sum(axis=1)[:, None]
    return sums
