"""Two Gaussians in the coordinates that make both diagonal.

There every measure of overlap is a sum over axes, so one decomposition serves them all.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import orth

from tsuga.arrays import Floats
from tsuga.errors import InputError
from tsuga.overlap.gaussian import Gaussian

TIE = 1e-9  # a difference in log variance, standardised mean or log density that is only rounding
MAX_SPREAD = 1e12  # between the ratios of standard deviations on two axes


@dataclass(frozen=True, eq=False)
class Pair:
    """p and q, in coordinates where p is N(0, I) and q is N(shift, diag(exp(log_ratio))).

    Axes of the coordinates come last. A grid of pairs has two more in front, and every measure of
    it is a matrix.

    Examples
    --------
    >>> from tsuga import overlap
    >>> x = overlap.even_design(50)
    >>> cubic, line = overlap.polynomial(3).predictive(x), overlap.line().predictive(x)
    >>> print(overlap.success_rate(overlap.Pair.of(cubic, line)).round(2))
    0.71
    >>> overlap.success_rate(overlap.Pair.grid([cubic, line])).round(2).tolist()
    [[0.5, 0.71], [0.9, 0.5]]
    """

    log_ratio: Floats
    shift: Floats
    degrees: Floats  # axes that each entry stands for: the last is all that hold only noise
    log_determinant: Floats  # of p's covariance, in the original coordinates

    @classmethod
    def of(cls, p: Gaussian, q: Gaussian) -> Self:
        grid = cls.grid([p], [q])
        return cls(grid.log_ratio[0, 0], grid.shift[0, 0], grid.degrees, grid.log_determinant[0, 0])

    @classmethod
    def grid(cls, ps: Sequence[Gaussian], qs: Sequence[Gaussian] | None = None) -> Self:
        """Every p (rows) with every q (columns); by default, `ps` among themselves."""
        every = [*ps, *(qs or [])]
        if not ps or (qs is not None and not qs):
            raise InputError("There is nothing to compare; give at least one Gaussian a side.")
        means, roots = _joint_coordinates(every)
        first, rank = 0 if qs is None else len(ps), means.shape[1]
        log_ratio, shift = np.zeros((2, len(ps), len(every) - first, rank + 1))
        for i, whiten in enumerate(np.linalg.inv(roots[: len(ps)])):
            start = i + 1 if qs is None else first
            parts = _diagonalise(whiten @ roots[start:], (means[start:] - means[i]) @ whiten.T)
            # Rounding grows with p's condition, and must not break a tie.
            rounding = max(TIE, 1e-15 * float(np.linalg.norm(whiten) * np.linalg.norm(roots[i])))
            for whole, part in zip((log_ratio, shift), parts, strict=True):
                whole[i, start - first :, :-1] = _snap(part, rounding)
        if qs is None:  # the lower triangle is the upper one with p and q exchanged
            shift -= (shift * np.exp(-log_ratio / 2)).swapaxes(0, 1)
            log_ratio = log_ratio - log_ratio.swapaxes(0, 1)
        log_noise = np.log([g.noise_variance for g in every])
        log_ratio[..., -1] = _snap(log_noise[first:] - log_noise[: len(ps), None], TIE)
        return cls(
            log_ratio,
            shift,
            np.r_[np.ones(rank), len(ps[0]) - rank],
            np.array([[p.log_determinant] for p in ps]).repeat(log_ratio.shape[1], axis=1),
        )

    @property
    def points(self) -> int:
        return int(self.degrees.sum())

    def total(self, by_axis: Floats) -> Floats:
        """The sum of a quantity over all the axes."""
        return by_axis @ self.degrees

    def swapped(self) -> Self:
        """The same pair with q first."""
        return type(self)(
            -self.log_ratio,
            -self.shift * np.exp(-self.log_ratio / 2),
            self.degrees,
            self.log_determinant + self.total(self.log_ratio),
        )


def _joint_coordinates(gaussians: Sequence[Gaussian]) -> tuple[Floats, Floats]:
    """Means and Cholesky factors in the subspace outside which all are noise about one mean."""
    if len(sizes := {len(g) for g in gaussians}) > 1:
        raise InputError(f"The Gaussians have {sorted(sizes)} points; use one design for all.")
    offsets = np.array([g.mean - gaussians[0].mean for g in gaussians])
    columns = np.hstack([np.ones((sizes.pop(), 1)), offsets.T, *(g.loadings for g in gaussians)])
    lengths = np.linalg.norm(columns, axis=0)
    axes = orth(columns[:, lengths > 0] / lengths[lengths > 0], rcond=1e-15)
    identity = np.eye(axes.shape[1])
    stacks = (np.vstack([g.loadings.T @ axes, g.noise_sd * identity]) for g in gaussians)
    return offsets @ axes, np.array([np.linalg.qr(stack, mode="r") for stack in stacks]).mT


def _snap(values: Floats, rounding: float) -> Floats:
    return np.where(np.abs(values) < rounding, 0, values)


def _diagonalise(roots: Floats, means: Floats) -> tuple[Floats, Floats]:
    """Log variances and means on the principal axes of each N(mean, root root')."""
    if means.any():
        axes, sd, _ = np.linalg.svd(roots)
        means = np.einsum("mij,mi->mj", axes, means)
    else:
        sd = np.linalg.svd(roots, compute_uv=False)
    if (sd[:, 0] > MAX_SPREAD * sd[:, -1]).any():
        raise InputError(
            f"The two models' spreads differ by over {MAX_SPREAD:.0e} between directions, which "
            "rounding cannot resolve. Rescale x or narrow the priors."
        )
    return 2 * np.log(sd), means
