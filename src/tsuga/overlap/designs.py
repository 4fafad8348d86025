"""Designs: the points, one per row, at which a model is observed."""

import numpy as np
from numpy.typing import ArrayLike

from tsuga.arrays import Floats
from tsuga.errors import InputError
from tsuga.overlap.requirements import finite, require_count, require_interval

UNIT_INTERVAL = (-1.0, 1.0)


def even_design(
    n: int, interval: tuple[float, float] = UNIT_INTERVAL, dimensions: int = 1
) -> Floats:
    """A regular grid of `n` points in all, with the interval's ends on every axis.

    Parameters
    ----------
    n : int
        The number of points: a square in two dimensions, a cube in three.
    interval : tuple of float
        The lowest and highest value of each coordinate.
    dimensions : int
        The number of coordinates of a point.

    Returns
    -------
    ndarray
        The design, with one row per point and one column per dimension.

    Examples
    --------
    >>> from tsuga import overlap
    >>> overlap.even_design(3).tolist()
    [[-1.0], [0.0], [1.0]]
    """
    _check(n, interval, dimensions)
    side = round(n ** (1 / dimensions))
    if side**dimensions != n:
        raise InputError(
            f"{n} points do not fill a grid in {dimensions} dimensions; "
            f"use {max(side, 2) ** dimensions}, or a random design."
        )
    # Counting from the middle makes mirror points exact negatives, which linspace does not.
    steps = (np.arange(side) - (side - 1) / 2) / max(side - 1, 1)
    axis = np.mean(interval) + (interval[1] - interval[0]) * steps
    return np.stack(np.meshgrid(*[axis] * dimensions, indexing="ij"), -1).reshape(n, dimensions)


def random_design(
    n: int,
    interval: tuple[float, float] = UNIT_INTERVAL,
    dimensions: int = 1,
    *,
    rng: np.random.Generator,
) -> Floats:
    """`n` independent points, uniform on the interval in every dimension.

    Parameters
    ----------
    n : int
        The number of points.
    interval : tuple of float
        The lowest and highest value of each coordinate.
    dimensions : int
        The number of coordinates of a point.
    rng : numpy.random.Generator
        The source of random numbers.

    Returns
    -------
    ndarray
        The design, with one row per point and one column per dimension.

    Examples
    --------
    >>> import numpy as np
    >>> from tsuga import overlap
    >>> overlap.random_design(50, dimensions=2, rng=np.random.default_rng(1)).shape
    (50, 2)
    """
    _check(n, interval, dimensions)
    return rng.uniform(*interval, size=(n, dimensions))


def as_design(x: ArrayLike, dimensions: int) -> Floats:
    """`x` as (points, dimensions). A flat array is one-dimensional points."""
    points = finite(x, "x")
    design = points[:, None] if points.ndim == 1 else points
    if design.shape[1:] != (dimensions,) or not len(design):
        raise InputError(
            f"x has shape {points.shape}; give one row per point and {dimensions} column(s)."
        )
    return design


def _check(n: int, interval: tuple[float, float], dimensions: int) -> None:
    require_count(n, "The number of points")
    require_count(dimensions, "dimensions")
    require_interval(interval)
