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
    """KL(p, q), which is also the mean log Bayes factor of p over q when p is true.

    Parameters
    ----------
    pair : Pair
        The true model's predictive distribution p, and its rival's q.

    Returns
    -------
    float or ndarray
        Nats. One value, or a matrix for a grid of pairs.

    Examples
    --------
    >>> from tsuga import overlap
    >>> p, q = overlap.Gaussian.univariate(0, 1), overlap.Gaussian.univariate(1, 1)
    >>> print(overlap.kl_divergence(overlap.Pair.of(p, q)).round(3))
    0.5
    """
    spread = np.expm1(-pair.log_ratio) + pair.log_ratio
    return pair.total(spread + pair.shift**2 * np.exp(-pair.log_ratio)) / 2


def expected_log_bayes_factor(p: Gaussian, q: Gaussian, truth: Gaussian | None = None) -> float:
    """E[log p(y) / q(y)] for y from `truth`, which is p unless given.

    Parameters
    ----------
    p, q : Gaussian
        The two models' predictive distributions, on one design.
    truth : Gaussian, optional
        The distribution that makes the data.

    Returns
    -------
    float
        Positive where the data tend to favour p.

    Examples
    --------
    >>> from tsuga import overlap
    >>> p, q = overlap.Gaussian.univariate(0, 1), overlap.Gaussian.univariate(1, 1)
    >>> round(overlap.expected_log_bayes_factor(p, q, truth=q), 3)
    -0.5
    """
    from_p, from_q = kl_divergence(Pair.grid([p if truth is None else truth], [p, q]))[0]
    return float(from_q - from_p)


def cross_entropy(pair: Pair) -> Floats:
    """-E_p[log q]. Lower means more overlap.

    Parameters
    ----------
    pair : Pair
        The true model's predictive distribution p, and its rival's q.

    Returns
    -------
    float or ndarray
        Nats. One value, or a matrix for a grid of pairs.

    Examples
    --------
    >>> from tsuga import overlap
    >>> p, q = overlap.Gaussian.univariate(0, 1), overlap.Gaussian.univariate(1, 1)
    >>> print(overlap.cross_entropy(overlap.Pair.of(p, q)).round(3))
    1.919
    """
    return kl_divergence(pair) + pair.points / 2 - _log_peak(pair)


def normed_cross_entropy(pair: Pair) -> Floats:
    """The cross-entropy after q is rescaled to have a peak as high as p's.

    Parameters
    ----------
    pair : Pair
        The true model's predictive distribution p, and its rival's q.

    Returns
    -------
    float or ndarray
        Nats. One value, or a matrix for a grid of pairs.

    Examples
    --------
    >>> from tsuga import overlap
    >>> p, q = overlap.Gaussian.univariate(0, 1), overlap.Gaussian.univariate(0, 2)
    >>> print(overlap.normed_cross_entropy(overlap.Pair.of(p, q)).round(3))
    1.044
    """
    return cross_entropy(pair) - pair.total(pair.log_ratio) / 2


def posterior_cross_entropy(
    first: LinearModel, second: LinearModel, x: ArrayLike, y: ArrayLike
) -> float:
    """The cross-entropy from `first`'s predictive to `second`'s once it has seen (x, y).

    Parameters
    ----------
    first, second : LinearModel
        The two models.
    x : array_like
        The design, with one row per point.
    y : array_like
        One observation per point.

    Returns
    -------
    float
        Nats.

    Examples
    --------
    >>> from tsuga import overlap
    >>> slope = overlap.line(bias=False, noise_variance=1)
    >>> round(overlap.posterior_cross_entropy(slope, slope, x=[1], y=[0]), 3)
    1.788
    """
    return float(cross_entropy(Pair.of(first.predictive(x), second.posterior(x, y).predictive(x))))


def log_expected_density(pair: Pair) -> Floats:
    """log E_p[q], the other quantity called cross-entropy. Symmetric; higher means more overlap.

    Parameters
    ----------
    pair : Pair
        The true model's predictive distribution p, and its rival's q.

    Returns
    -------
    float or ndarray
        Nats. One value, or a matrix for a grid of pairs.

    Examples
    --------
    >>> from tsuga import overlap
    >>> p, q = overlap.Gaussian.univariate(0, 1), overlap.Gaussian.univariate(1, 1)
    >>> print(overlap.log_expected_density(overlap.Pair.of(p, q)).round(3))
    -1.516
    """
    log_variance = np.logaddexp(0, pair.log_ratio)
    return _log_peak(pair) - pair.total(log_variance + pair.shift**2 / np.exp(log_variance)) / 2


def support_overlap(pair: Pair, *, mass: float = 0.95, threshold: float | None = None) -> Floats:
    """The probability under p of the region where q's density is high.

    Parameters
    ----------
    pair : Pair
        The true model's predictive distribution p, and its rival's q.
    mass : float
        The share of q that the region holds.
    threshold : float, optional
        The density at the region's edge, in place of `mass`. Its meaning depends on the units of y
        and on the number of points.

    Returns
    -------
    float or ndarray
        A probability. One value, or a matrix for a grid of pairs.

    Examples
    --------
    >>> from tsuga import overlap
    >>> p, q = overlap.Gaussian.univariate(0, 1), overlap.Gaussian.univariate(1, 1)
    >>> print(overlap.support_overlap(overlap.Pair.of(p, q)).round(3))
    0.83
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
    """Half the integral of |p - q|: the two directions' success rates, summed, less one.

    Parameters
    ----------
    pair : Pair
        The true model's predictive distribution p, and its rival's q.

    Returns
    -------
    float or ndarray
        From 0 to 1. One value, or a matrix for a grid of pairs.

    Examples
    --------
    >>> from tsuga import overlap
    >>> p, q = overlap.Gaussian.univariate(0, 1), overlap.Gaussian.univariate(1, 1)
    >>> print(overlap.total_variation(overlap.Pair.of(p, q)).round(3))
    0.383
    """
    return np.maximum(symmetrised(success_rate, pair) - 1, 0)


def bhattacharyya_distance(pair: Pair) -> Floats:
    """Minus the log of the Bhattacharyya coefficient, the integral of sqrt(p q).

    Parameters
    ----------
    pair : Pair
        The true model's predictive distribution p, and its rival's q.

    Returns
    -------
    float or ndarray
        Nats. One value, or a matrix for a grid of pairs.

    Examples
    --------
    >>> from tsuga import overlap
    >>> p, q = overlap.Gaussian.univariate(0, 1), overlap.Gaussian.univariate(1, 1)
    >>> print(overlap.bhattacharyya_distance(overlap.Pair.of(p, q)).round(3))
    0.125
    """
    spread = np.log1p(2 * np.sinh(pair.log_ratio / 4) ** 2)  # log cosh, exact near zero
    return pair.total(spread / 2 + pair.shift**2 / (4 + 4 * np.exp(pair.log_ratio)))


def error_bounds(pair: Pair) -> tuple[Floats, Floats]:
    """Closed-form bounds on the Bayes factor's error rate, averaged over the two directions.

    Parameters
    ----------
    pair : Pair
        The true model's predictive distribution p, and its rival's q.

    Returns
    -------
    lower, upper : float or ndarray
        Probabilities, which are matrices for a grid of pairs.

    Examples
    --------
    >>> from tsuga import overlap
    >>> p, q = overlap.Gaussian.univariate(0, 1), overlap.Gaussian.univariate(1, 1)
    >>> lower, upper = overlap.error_bounds(overlap.Pair.of(p, q))
    >>> print(lower.round(3), upper.round(3))
    0.265 0.441
    """
    distance = bhattacharyya_distance(pair)
    coefficient = np.exp(-distance)
    return coefficient**2 / (2 + 2 * np.sqrt(-np.expm1(-2 * distance))), coefficient / 2


def symmetrised(measure: Callable[[Pair], Floats], pair: Pair) -> Floats:
    """A directional measure from p to q plus the same from q to p.

    Parameters
    ----------
    measure : callable
        A function of a `Pair`, such as `cross_entropy`.
    pair : Pair
        The true model's predictive distribution p, and its rival's q.

    Returns
    -------
    float or ndarray
        One value, or a matrix for a grid of pairs.

    Examples
    --------
    >>> from tsuga import overlap
    >>> p, q = overlap.Gaussian.univariate(0, 1), overlap.Gaussian.univariate(1, 1)
    >>> print(overlap.symmetrised(overlap.kl_divergence, overlap.Pair.of(p, q)).round(3))
    1.0
    """
    return measure(pair) + measure(pair.swapped())


def _log_peak(pair: Pair) -> Floats:
    return -(pair.points * LOG_2PI + pair.log_determinant) / 2
