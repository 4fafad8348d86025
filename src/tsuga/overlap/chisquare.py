"""The tail of a generalised chi-square, by inverting its moment generating function.

Imhof (1961) integrates up the imaginary axis, where a form with few terms decays slowly and
oscillates. Every singularity is on the real axis, so the path may lean to the side on which the
integrand dies exponentially. On a hyperbola the midpoint rule then converges geometrically, and
nodes spaced evenly in its parameter cover weights of any scale.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tsuga.arrays import Bools, Floats, Ints
from tsuga.errors import TsugaError

LEAN = np.pi / 8  # midway between upright and the angle at which a normal term stops decaying
NODES = (8, 11, 20, 40, 80, 160, 320)  # per unit of path; two rounds nearly always suffice
TOLERANCE = 2e-8
MAX_REACH = 34  # units; further out, rounding in the exponent exceeds what is left to add
LOG_NEGLIGIBLE = np.log(1e-10)
BATCH = 256  # forms; keeps the work arrays in cache


class _Forms(NamedTuple):
    weights: Floats  # (forms, terms), as are the next two
    linear: Floats
    degrees: Floats
    constant: Floats  # (forms,)

    def take(self, rows: Ints | Bools) -> "_Forms":
        return _Forms(*(field[rows] for field in self))


def probability_positive(
    weights: Floats, linear: Floats, constant: ArrayLike, degrees: ArrayLike = 1.0
) -> Floats:
    """P(sum(weights * z**2 + linear * z) + constant > 0) for standard normal z, to 1e-7.

    Terms lie along the last axis; other axes index separate forms. A term with several `degrees`
    repeats its square that many times. A form that is identically zero is a tie: one half.
    """
    shape, terms = weights.shape[:-1], weights.shape[-1]
    weights, linear, degrees = (
        np.broadcast_to(part, weights.shape).reshape(-1, terms)
        for part in (weights, linear, np.asarray(degrees, dtype=float))
    )
    offset = np.broadcast_to(np.asarray(constant, dtype=float), shape).ravel()
    variances = 2 * degrees * weights**2 + linear**2
    scale = np.sqrt(variances.sum(1) + (offset + (degrees * weights).sum(1)) ** 2)
    live, order = np.count_nonzero(variances, axis=1), np.argsort(-variances, axis=1)

    probability = (1 + np.sign(offset)) / 2
    for count in np.unique(live[live > 0]):
        (alike,) = np.nonzero(live == count)
        for rows in np.split(alike, range(BATCH, len(alike), BATCH)):
            kept, unit = (rows[:, None], order[rows, :count]), scale[rows, None]
            probability[rows] = _invert(
                _Forms(
                    weights[kept] / unit,
                    linear[kept] / unit,
                    degrees[kept],
                    offset[rows] / scale[rows],
                )
            )
    return np.asarray(probability.clip(0, 1).reshape(shape))[()]


def _invert(forms: _Forms) -> Floats:
    """Refine the integral until it settles, for forms whose mean square is one."""
    side, reach = _choose_path(forms)
    estimate, rows = np.full(len(side), np.inf), np.arange(len(side))
    for nodes in NODES:
        finer = _integrate(forms.take(rows), side[rows], reach[rows], nodes)
        change, estimate[rows] = np.abs(finer - estimate[rows]), finer
        rows = rows[~(change < TOLERANCE)]
        if not len(rows):
            return estimate
    raise TsugaError("A chi-square tail did not converge; use simulate_bayes_factor instead.")


def _integrate(forms: _Forms, side: Floats, reach: Ints, nodes: int) -> Floats:
    """Gil-Pelaez's integral by the midpoint rule, whose nodes straddle the pole at zero."""
    total = np.zeros(len(side))
    for unit in range(reach.max()):
        rows = reach > unit
        u = unit + (np.arange(nodes) + 0.5) / nodes
        s = _path(u, side[rows, None])
        velocity = side[rows, None] * np.sin(LEAN) * np.sinh(u) + 1j * np.cos(LEAN) * np.cosh(u)
        total[rows] += (np.exp(_cumulants(forms.take(rows), s)) * velocity / s).imag.sum(1)
    return 0.5 + total / (np.pi * nodes)


def _choose_path(forms: _Forms) -> tuple[Floats, Ints]:
    """The side on which each integrand first becomes negligible, and how far out that is."""
    sides, rows = np.array([-1.0, 1.0]), np.arange(len(forms.constant))
    side, reach = np.empty(len(rows)), np.empty(len(rows), dtype=np.int64)
    for unit in range(1, MAX_REACH + 1):
        size = _cumulants(forms.take(rows), _path(np.array(unit), sides[None])).real
        side[rows], reach[rows] = sides[size.argmin(1)], unit
        rows = rows[size.min(1) > LOG_NEGLIGIBLE]
        if not len(rows):
            break
    return side, reach


def _path(u: Floats, side: Floats) -> NDArray[np.complex128]:
    return np.asarray(side * np.sin(LEAN) * (np.cosh(u) - 1) + 1j * np.cos(LEAN) * np.sinh(u))


def _cumulants(forms: _Forms, s: NDArray[np.complex128]) -> NDArray[np.complex128]:
    """log E[exp(s Q)] at (forms, nodes)."""
    # The logarithm of 1 - 2 w s is taken in real arithmetic, which NumPy vectorises.
    doubled = -2 * forms.weights[:, None]
    real, imaginary = 1 + doubled * s.real[..., None], doubled * s.imag[..., None]
    modulus2 = real**2 + imaginary**2
    degrees, squares = forms.degrees[..., None], forms.linear[..., None] ** 2
    total = -(np.log(modulus2) @ degrees) / 4 - 0.5j * (np.arctan2(imaginary, real) @ degrees)
    if squares.any():
        reciprocal = (real / modulus2) @ squares - 1j * ((imaginary / modulus2) @ squares)
        total += s[..., None] ** 2 * reciprocal / 2
    return np.asarray(total[..., 0] + forms.constant[:, None] * s)
