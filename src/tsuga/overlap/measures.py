"""Measures of the overlap between two predictive distributions, p and q. Logarithms are natural."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import chdtri

from tsuga.arrays import Floats
from tsuga.errors import InputError
from tsuga.overlap.chisquare import probability_positive
from tsuga.overlap.gaussian import LOG_2PI, Gaussian
from tsuga.overlap.linear import LinearModel
from tsuga.overlap.pairs import Pair
from tsuga.overlap.requirements import require_positive
from tsuga.overlap.success import success_rate


def kl_divergence(pair: Pair) -> Floats:
    """KL(p, q), which is also the mean log Bayes factor of p over q when p is true."""
    spread = np.expm1(-pair.log_ratio) + pair.log_ratio
    return pair.total(spread + pair.shift**2 * np.exp(-pair.log_ratio)) / 2


def expected_log_bayes_factor(p: Gaussian, q: Gaussian, truth: Gaussian | None = None) -> float:
    """E[log p(y) / q(y)] for y from `truth`, which is p unless given."""
    from_p, from_q = kl_divergence(Pair.grid([p if truth is None else truth], [p, q]))[0]
    return float(from_q - from_p)


def cross_entropy(pair: Pair) -> Floats:
    """-E_p[log q]. Lower means more overlap."""
    return kl_divergence(pair) + pair.points / 2 - _log_peak(pair)


def normed_cross_entropy(pair: Pair) -> Floats:
    """The cross-entropy after q is rescaled to have a peak as high as p's."""
    return cross_entropy(pair) - pair.total(pair.log_ratio) / 2


def posterior_cross_entropy(
    first: LinearModel, second: LinearModel, x: ArrayLike, y: ArrayLike
) -> float:
    """The cross-entropy from `first`'s predictive to `second`'s once it has seen (x, y)."""
    return float(cross_entropy(Pair.of(first.predictive(x), second.posterior(x, y).predictive(x))))


def log_expected_density(pair: Pair) -> Floats:
    """log E_p[q], the other quantity called cross-entropy. Symmetric; higher means more overlap."""
    log_variance = np.logaddexp(0, pair.log_ratio)
    return _log_peak(pair) - pair.total(log_variance + pair.shift**2 / np.exp(log_variance)) / 2


def support_overlap(pair: Pair, *, mass: float = 0.95, threshold: float | None = None) -> Floats:
    """The probability under p of the region where q's density is high.

    The region holds `mass` of q. A `threshold` sets the density at its edge instead, which
    depends on the units of y and on the number of points.
    """
    if not 0 < mass < 1:
        raise InputError(f"mass is {mass}; give a probability between 0 and 1.")
    radius2: Floats = np.asarray(chdtri(pair.points, 1 - mass), dtype=float)
    if threshold is not None:
        require_positive(threshold, "threshold")
        radius2 = 2 * (_log_peak(pair.swapped()) - np.log(threshold))
    precision = np.exp(-pair.log_ratio)
    constant = radius2 - pair.total(pair.shift**2 * precision)
    return probability_positive(-precision, 2 * pair.shift * precision, constant, pair.degrees)


def total_variation(pair: Pair) -> Floats:
    """Half the integral of |p - q|: the two directions' success rates, summed, less one."""
    return np.maximum(symmetrised(success_rate, pair) - 1, 0)


def bhattacharyya_distance(pair: Pair) -> Floats:
    """Minus the log of the Bhattacharyya coefficient, the integral of sqrt(p q)."""
    spread = np.log1p(2 * np.sinh(pair.log_ratio / 4) ** 2)  # log cosh, exact near zero
    return pair.total(spread / 2 + pair.shift**2 / (4 + 4 * np.exp(pair.log_ratio)))


def error_bounds(pair: Pair) -> tuple[Floats, Floats]:
    """Closed-form bounds on the Bayes factor's error rate, averaged over the two directions."""
    distance = bhattacharyya_distance(pair)
    coefficient = np.exp(-distance)
    return coefficient**2 / (2 + 2 * np.sqrt(-np.expm1(-2 * distance))), coefficient / 2


def symmetrised(measure: Callable[[Pair], Floats], pair: Pair) -> Floats:
    """A directional measure from p to q plus the same from q to p."""
    return measure(pair) + measure(pair.swapped())


def _log_peak(pair: Pair) -> Floats:
    return -(pair.points * LOG_2PI + pair.log_determinant) / 2
