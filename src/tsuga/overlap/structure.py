"""Measures of overlap that look at two models' functions rather than their predictions."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import subspace_angles

from tsuga.arrays import Floats
from tsuga.errors import InputError
from tsuga.overlap.designs import UNIT_INTERVAL, even_design
from tsuga.overlap.linear import LinearModel
from tsuga.overlap.requirements import require_count


def principal_angles(first: LinearModel, second: LinearModel, x: ArrayLike) -> Floats:
    """The angles in radians, smallest first, between the two bases' spans on a design.

    All are zero if one span holds the other. Priors play no part.

    Parameters
    ----------
    first, second : LinearModel
        The two models.
    x : array_like
        The design, with one row per point.

    Returns
    -------
    ndarray
        One angle per dimension of the smaller span.

    Examples
    --------
    >>> from tsuga import overlap
    >>> even, odd = overlap.polynomial(2, "even"), overlap.polynomial(3, "odd")
    >>> overlap.principal_angles(even, odd, overlap.even_design(9)).round(3).tolist()
    [1.571, 1.571]
    """
    return np.sort(subspace_angles(first.span(x), second.span(x)))


def nestedness(first_span: Floats, second_span: Floats) -> float:
    """The share of the first `LinearModel.span` that lies in the second.

    It is the principal angles' squared cosines, summed, over the first span's dimension.

    Parameters
    ----------
    first_span, second_span : ndarray
        Orthonormal columns, on one design.

    Returns
    -------
    float
        From 0 for orthogonal spans to 1 where the second holds the first.

    Examples
    --------
    >>> from tsuga import overlap
    >>> x = overlap.even_design(9)
    >>> round(overlap.nestedness(overlap.polynomial(3).span(x), overlap.line().span(x)), 3)
    0.5
    """
    if not first_span.shape[1]:
        return 1.0
    return float(np.square(first_span.T @ second_span).sum() / first_span.shape[1])


def taylor_variances(model: LinearModel, order: int = 50) -> Floats:
    """The prior variance of each Taylor coefficient of the signal about zero.

    Parameters
    ----------
    model : LinearModel
        A model in one dimension.
    order : int
        The highest power of x.

    Returns
    -------
    ndarray
        One variance per power, from zero.

    Examples
    --------
    >>> from tsuga import overlap
    >>> overlap.taylor_variances(overlap.polynomial(2, "even"), order=3).tolist()
    [1.0, 0.0, 1.0, 0.0]
    """
    require_count(order, "order", least=0)
    _require_one_dimension(model)
    return np.asarray(np.square(model.basis.taylor(order) @ model.root).sum(1))


def fourier_variances(
    model: LinearModel, interval: tuple[float, float] = UNIT_INTERVAL, points: int = 256
) -> Floats:
    """The signal's prior variance over an interval, split by frequency.

    Parameters
    ----------
    model : LinearModel
        A model in one dimension.
    interval : tuple of float
        The lowest and highest value of x.
    points : int
        The number of even points at which the signal is evaluated.

    Returns
    -------
    ndarray
        One variance per number of cycles in the interval, from 0 to `points` // 2.

    Examples
    --------
    >>> from tsuga import overlap
    >>> overlap.fourier_variances(overlap.polynomial(0), points=4).tolist()
    [1.0, 0.0, 0.0]
    """
    _require_one_dimension(model)
    signal = model.predictive(even_design(points, interval)).loadings
    power = np.square(np.abs(np.fft.fft(signal, axis=0, norm="forward"))).sum(1)
    cycles = np.minimum(np.arange(points), points - np.arange(points))
    return np.asarray(np.bincount(cycles, power), dtype=float)


def variance_similarity(first: Floats, second: Floats) -> float:
    """The share of the first model's Taylor or Fourier variances that the second matches.

    Parameters
    ----------
    first, second : ndarray
        Two results of `taylor_variances`, or two of `fourier_variances`.

    Returns
    -------
    float
        From 0 to 1.

    Examples
    --------
    >>> from tsuga import overlap
    >>> cubic, line = overlap.polynomial(3), overlap.line()
    >>> overlap.variance_similarity(overlap.taylor_variances(cubic), overlap.taylor_variances(line))
    0.5
    """
    return float(np.minimum(first, second).sum() / first.sum()) if first.any() else 1.0


def _require_one_dimension(model: LinearModel) -> None:
    if model.basis.shape[1] != 1:
        raise InputError(
            f"The model has {model.basis.shape[1]} dimensions, and series variances need one; "
            "use a measure of the predictives, such as total_variation."
        )
