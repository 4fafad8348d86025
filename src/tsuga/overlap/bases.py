"""Bases: the fixed functions whose weighted sum is a linear model's signal."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement
from math import comb
from typing import Any, Literal, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import orth
from scipy.special import factorial

from tsuga.arrays import Floats, Ints
from tsuga.errors import InputError
from tsuga.overlap.requirements import require_count

Parity: TypeAlias = Literal["full", "even", "odd"]
MAX_MONOMIALS = 2_000
RANK_TOLERANCE = 1e-10


class Basis(ABC):
    """A finite set of functions of a point."""

    @property
    @abstractmethod
    def shape(self) -> tuple[int, int]:
        """The number of functions, and of coordinates."""

    @abstractmethod
    def __call__(self, x: Floats) -> Floats:
        """The functions (columns) at the points of a design (rows)."""

    @abstractmethod
    def taylor(self, order: int) -> Floats:
        """The functions' Taylor coefficients (rows) about zero, along the first coordinate."""

    def span(self, x: Floats) -> Floats:
        """Orthonormal columns that span the functions on a design, to numerical rank."""
        return orth(self(x), rcond=RANK_TOLERANCE)


@dataclass(frozen=True)
class Polynomial(Basis):
    """Monomials up to a total degree: all of them, or those whose degree is even or odd.

    Parameters
    ----------
    degree : int
        The highest total degree.
    parity : {"full", "even", "odd"}
        Which total degrees are included.
    dimensions : int
        The number of coordinates of a point.

    Examples
    --------
    >>> from tsuga import overlap
    >>> overlap.Polynomial(3, "odd")(overlap.even_design(2, (1, 2))).tolist()
    [[1.0, 1.0], [2.0, 8.0]]
    """

    degree: int
    parity: Parity = "full"
    dimensions: int = 1

    def __post_init__(self) -> None:
        if self.parity not in ("full", "even", "odd"):
            raise InputError(f"parity is {self.parity!r}; choose 'full', 'even' or 'odd'.")
        require_count(self.degree, "degree", least=int(self.parity == "odd"))
        require_count(self.dimensions, "dimensions")
        counts = (comb(d + self.dimensions - 1, d) for d in self._degrees[: MAX_MONOMIALS + 1])
        if sum(counts) > MAX_MONOMIALS:
            raise InputError(
                f"Degree {self.degree} in {self.dimensions} dimension(s) has over "
                f"{MAX_MONOMIALS} monomials; lower the degree or use Fourier features."
            )

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.exponents), self.dimensions

    @cached_property
    def exponents(self) -> Ints:
        """Each monomial's (row's) power of each coordinate."""
        return np.vstack([_exponents(degree, self.dimensions) for degree in self._degrees])

    def __call__(self, x: Floats) -> Floats:
        return _monomials(x, self.exponents)

    def taylor(self, order: int) -> Floats:
        on_axis = ~self.exponents[:, 1:].any(1)
        return np.asarray((np.arange(order + 1)[:, None] == self.exponents[:, 0]) & on_axis, float)

    def span(self, x: Floats) -> Floats:
        """By Arnoldi's process, since high powers are too alike to orthogonalise afterwards."""
        lowest, step = self._degrees.start, self._degrees.step
        if step == 1:
            x, sign = x - x.mean(0), np.ones((len(x), 1))
        else:
            sign = np.sign(np.take_along_axis(x, (x != 0).argmax(1)[:, None], axis=1))
        # Repeated and mirrored points are merged: rounding would tell them apart, and then grow.
        points, copies = np.unique(x * sign, axis=0, return_inverse=True)
        points /= np.where(points.any(0), np.abs(points).max(0), 1)
        raisers = _monomials(points, _exponents(step, self.dimensions))
        start = _monomials(points, _exponents(lowest, self.dimensions))
        found, candidates = np.empty((len(points), 0)), start
        for _ in self._degrees:
            newest = _new_directions(candidates, found) * start.any(1, keepdims=True)
            found = np.hstack([found, newest])
            candidates = (newest[:, :, None] * raisers[:, None]).reshape(len(points), -1)
        return np.linalg.qr(found[copies] * sign**lowest)[0]

    @property
    def _degrees(self) -> range:
        return range(self.parity == "odd", self.degree + 1, 1 if self.parity == "full" else 2)


@dataclass(frozen=True, eq=False)
class Fourier(Basis):
    """A cosine and a sine at each frequency, scaled so that unit weights give unit variance.

    Parameters
    ----------
    frequencies : ndarray
        One row per frequency and one column per dimension, in radians per unit of x.

    Examples
    --------
    >>> import numpy as np
    >>> from tsuga import overlap
    >>> overlap.Fourier(np.array([[np.pi]]))(np.array([[0.25]])).round(3).tolist()
    [[0.707, 0.707]]
    """

    frequencies: Floats

    def __post_init__(self) -> None:
        if self.frequencies.ndim != 2 or not self.frequencies.size:
            raise InputError(
                f"The frequencies have shape {self.frequencies.shape}; give one row per frequency "
                "and one column per dimension."
            )

    @property
    def shape(self) -> tuple[int, int]:
        return 2 * len(self.frequencies), self.frequencies.shape[1]

    def first(self, count: int) -> Self:
        """The basis of the first `count` frequencies."""
        if not 0 < count <= len(self.frequencies):
            raise InputError(f"count is {count}; give 1 to {len(self.frequencies)}.")
        return type(self)(self.frequencies[:count])

    def __call__(self, x: Floats) -> Floats:
        return self._parts(np.exp(1j * x @ self.frequencies.T))

    def taylor(self, order: int) -> Floats:
        powers = np.arange(order + 1)[:, None]
        return self._parts((1j * self.frequencies[:, 0]) ** powers / factorial(powers))

    def _parts(self, waves: NDArray[Any]) -> Floats:
        return np.asarray(np.hstack([waves.real, waves.imag]) / np.sqrt(len(self.frequencies)))


def _exponents(degree: int, dimensions: int) -> Ints:
    factors = combinations_with_replacement(range(dimensions), degree)
    return np.array([np.bincount(np.array(f, int), minlength=dimensions) for f in factors])


def _monomials(x: Floats, exponents: Ints) -> Floats:
    product = np.ones((len(x), len(exponents)))
    for coordinate, powers in zip(x.T, exponents.T, strict=True):
        product *= coordinate[:, None] ** powers
    return product


def _new_directions(candidates: Floats, found: Floats) -> Floats:
    for _ in range(2):  # one pass leaves rounding error along the old directions
        candidates = candidates - found @ (found.T @ candidates)
    directions, sizes, _ = np.linalg.svd(candidates, full_matrices=False)
    return directions[:, sizes > RANK_TOLERANCE]
