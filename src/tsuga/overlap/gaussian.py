"""The Gaussian that a linear model predicts: low rank plus noise, never formed as n x n."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from tsuga.arrays import Floats
from tsuga.errors import InputError
from tsuga.overlap.requirements import finite, require_positive

LOG_2PI = float(np.log(2 * np.pi))
MAX_SIGNAL_TO_NOISE = 1e10  # of standard deviations; past it, rounding rivals the noise


@dataclass(frozen=True, eq=False)
class Gaussian:
    """N(mean, loadings loadings' + noise_variance I), at a cost linear in the points.

    Parameters
    ----------
    mean : ndarray
        One value per point.
    loadings : ndarray
        One row per point and one column per independent standard normal weight.
    noise_variance : float
        The variance of an observation about the signal.

    Examples
    --------
    >>> from tsuga import overlap
    >>> print(overlap.Gaussian.univariate(0, 1).log_density([0]).round(3))
    -0.919
    """

    mean: Floats
    loadings: Floats
    noise_variance: float

    def __post_init__(self) -> None:
        require_positive(self.noise_variance, "noise_variance")
        if self.loadings.ndim != 2 or self.mean.shape != self.loadings.shape[:1]:
            raise InputError(
                f"The mean has shape {self.mean.shape} and the loadings {self.loadings.shape}; "
                "give (n,) and (n, k)."
            )
        signal = np.abs(np.c_[self.mean, self.loadings]).max() / self.noise_sd
        if not signal <= MAX_SIGNAL_TO_NOISE:
            raise InputError(
                f"The prior's functions reach {signal:.1e} times the noise, and rounding hides "
                f"the noise past {MAX_SIGNAL_TO_NOISE:.0e}. Rescale x or narrow the prior, as "
                "polynomial(..., normalise='function', interval=...) does."
            )

    @classmethod
    def univariate(cls, mean: float, sd: float) -> Self:
        require_positive(sd, "sd")
        return cls(finite([mean], "the mean"), np.empty((1, 0)), sd**2)

    def __len__(self) -> int:
        return len(self.mean)

    @property
    def noise_sd(self) -> float:
        return float(np.sqrt(self.noise_variance))

    @property
    def variance(self) -> Floats:
        return np.asarray(np.square(self.loadings).sum(1) + self.noise_variance)

    @property
    def log_determinant(self) -> float:
        pivots = np.abs(np.diag(self._factors[1]))
        return float(len(self) * np.log(self.noise_variance) + 2 * np.log(pivots).sum())

    def sample(self, size: int, rng: np.random.Generator) -> Floats:
        """Draws, one per row."""
        signal = rng.standard_normal((size, self.loadings.shape[1])) @ self.loadings.T
        return self.mean + signal + rng.normal(0, self.noise_sd, (size, len(self)))

    def log_density(self, y: ArrayLike) -> Floats:
        """The log density of `y`, or of each of its rows."""
        distance = np.square(self._whiten(self.residual(y))).sum(-1)
        return np.asarray(-(len(self) * LOG_2PI + self.log_determinant + distance) / 2)[()]

    def conditional_log_density(self, y: ArrayLike) -> Floats:
        """The log density of each entry of `y` given all the others."""
        n, white = len(self), self._whiten(self.residual(y))
        precision = 1 - np.square(self._factors[0][:n]).sum(1)
        score = white[..., :n].copy()
        # One minus a leverage near one loses its digits. At most 2k points have one over a half.
        (high,) = np.nonzero(precision < 0.5)
        axes = self._whiten((high[:, None] == np.arange(n)).astype(float))
        precision[high], score[..., high] = np.square(axes).sum(1), white @ axes.T
        return np.asarray(
            (np.log(precision / self.noise_variance) - LOG_2PI - score**2 / precision) / 2
        )

    def latent_posterior(self, y: ArrayLike) -> tuple[Floats, Floats]:
        """The mean and a covariance root of u given y, for y = mean + loadings u + noise."""
        q, r = self._factors
        root = np.linalg.inv(r).astype(float)
        return self.residual(y) @ q[: len(self)] @ root.T, root

    def residual(self, y: ArrayLike) -> Floats:
        """`y` less the mean, in units of the noise."""
        values = finite(y, "y")
        if values.shape[-1:] != self.mean.shape:
            raise InputError(
                f"y has shape {values.shape}; its last axis needs one value for each of the "
                f"{len(self)} points."
            )
        return (values - self.mean) / self.noise_sd

    @cached_property
    def _factors(self) -> tuple[Floats, Floats]:
        # R is the Cholesky factor of I + B'B / s2. QR finds it without squaring the condition.
        identity = np.eye(self.loadings.shape[1])
        return np.linalg.qr(np.vstack([self.loadings / self.noise_sd, identity]))

    def _whiten(self, residual: Floats) -> Floats:
        """The ridge regression's residual, whose length is the Mahalanobis distance."""
        q = self._factors[0]
        white = -(residual @ q[: len(self)]) @ q.T
        white[..., : len(self)] += residual
        return white
