"""Ready-made models: lines, lines at an angle, polynomials and random Fourier features."""

from typing import Literal, TypeAlias

import numpy as np
from scipy.special import roots_legendre

from tsuga.arrays import Floats
from tsuga.errors import InputError
from tsuga.overlap.bases import Fourier, Parity, Polynomial
from tsuga.overlap.designs import UNIT_INTERVAL
from tsuga.overlap.linear import NOISE_VARIANCE, LinearModel, linear_model
from tsuga.overlap.requirements import require_count, require_interval, require_positive

Normalise: TypeAlias = Literal["none", "weights", "function"]


def line(
    *, bias: bool = True, dimensions: int = 1, noise_variance: float = NOISE_VARIANCE
) -> LinearModel:
    """w0 + w1 x, or w1 x alone, with standard normal weights.

    Parameters
    ----------
    bias : bool
        Whether the line has the intercept w0.
    dimensions : int
        The number of coordinates of a point.
    noise_variance : float
        The variance of an observation about the signal.

    Returns
    -------
    LinearModel
        The model with its prior.

    Examples
    --------
    >>> from tsuga import overlap
    >>> overlap.line().predictive([0, 2]).variance.tolist()
    [1.5, 5.5]
    """
    basis = Polynomial(1, "full" if bias else "odd", dimensions)
    return linear_model(basis, noise_variance=noise_variance)


def angled_line(low: float, high: float, *, noise_variance: float = NOISE_VARIANCE) -> LinearModel:
    """A line whose slope, to two prior standard deviations, is between two angles in degrees.

    Parameters
    ----------
    low, high : float
        The angles, between -90 and 90.
    noise_variance : float
        The variance of an observation about the signal.

    Returns
    -------
    LinearModel
        The model, whose intercept has a standard normal prior.

    Examples
    --------
    >>> from tsuga import overlap
    >>> overlap.angled_line(0, 45).mean.round(3).tolist()
    [0.0, 0.5]
    """
    if not -90 < low < high < 90:
        raise InputError(f"The angles are {low} and {high}; give -90 < low < high < 90.")
    least, most = np.tan(np.radians([low, high]))
    variances = [1, ((most - least) / 4) ** 2]
    return linear_model(Polynomial(1), [0, (least + most) / 2], variances, noise_variance)


def polynomial(
    degree: int,
    parity: Parity = "full",
    *,
    normalise: Normalise = "none",
    interval: tuple[float, float] = UNIT_INTERVAL,
    dimensions: int = 1,
    noise_variance: float = NOISE_VARIANCE,
) -> LinearModel:
    """Monomials with independent weights centred on zero.

    Parameters
    ----------
    degree : int
        The highest total degree.
    parity : {"full", "even", "odd"}
        Which total degrees are included.
    normalise : {"none", "weights", "function"}
        Under "none" each weight's variance is one, and under "weights" they sum to one. Under
        "function" the signal's variance averages one over `interval`, in equal shares.
    interval : tuple of float
        The lowest and highest value of each coordinate.
    dimensions : int
        The number of coordinates of a point.
    noise_variance : float
        The variance of an observation about the signal.

    Returns
    -------
    LinearModel
        The model with its prior.

    Examples
    --------
    >>> from tsuga import overlap
    >>> overlap.polynomial(3, "odd").predictive([2]).variance.tolist()
    [68.5]
    """
    if normalise not in ("none", "weights", "function"):
        raise InputError(f"normalise is {normalise!r}; choose 'none', 'weights' or 'function'.")
    basis = Polynomial(degree, parity, dimensions)
    variance = np.full(basis.shape[0], 1 if normalise == "none" else 1 / basis.shape[0])
    if normalise == "function":
        variance /= _mean_squares(basis, interval)
    return linear_model(basis, 0, variance, noise_variance)


def fourier_bases(
    count: int, shared: float, *, rng: np.random.Generator, scale: float = 5.0, dimensions: int = 1
) -> tuple[Fourier, Fourier]:
    """Two bases of `count` frequencies from N(0, scale^2), with a share `shared` in common.

    The common ones are spread evenly, so `.first(m)` of the two share as much, rounded down.

    Parameters
    ----------
    count : int
        The number of frequencies in each basis.
    shared : float
        From 0 for disjoint bases to 1 for identical ones.
    rng : numpy.random.Generator
        The source of random numbers.
    scale : float
        The standard deviation of the frequencies, in radians per unit of x.
    dimensions : int
        The number of coordinates of a point.

    Returns
    -------
    first, second : Fourier
        Bases for `linear_model`.

    Examples
    --------
    >>> import numpy as np
    >>> from tsuga import overlap
    >>> first, second = overlap.fourier_bases(6, 0.5, rng=np.random.default_rng(1))
    >>> int((first.frequencies == second.frequencies).sum())
    3
    """
    require_count(count, "count")
    require_count(dimensions, "dimensions")
    require_positive(scale, "scale")
    if not 0 <= shared <= 1:
        raise InputError(f"shared is {shared}; give a share from 0 (disjoint) to 1 (nested).")
    first, other = rng.normal(0, scale, (2, count, dimensions))
    common = np.diff(np.floor(np.round(shared * np.arange(count + 1), 9))) > 0
    return Fourier(first), Fourier(np.where(common[:, None], first, other))


def _mean_squares(basis: Polynomial, interval: tuple[float, float]) -> Floats:
    """Each monomial's mean square over the interval's cube, by an exact Gauss rule."""
    require_interval(interval)
    nodes, weights = roots_legendre(basis.degree + 1)
    x = np.interp(nodes, UNIT_INTERVAL, interval)
    moments = weights / 2 @ np.vander(x**2, increasing=True)
    return np.asarray(moments[basis.exponents].prod(1))
