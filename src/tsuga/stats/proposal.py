"""A normal approximation to a posterior sample that stays close in hundreds of dimensions."""

import math
from dataclasses import dataclass

import numpy as np

from tsuga.arrays import Floats
from tsuga.errors import InputError

_FOLDS = 5
_MIN_VARIANCE = 1e-14  # rounding error in a correlation matrix's eigenvalues


@dataclass(frozen=True, eq=False)
class Normal:
    """The distribution of mean + scale * (axes @ (spread * z)), for standard normal z."""

    mean: Floats
    scale: Floats
    axes: Floats  # orthonormal columns
    spread: Floats

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        z = rng.standard_normal((count, len(self.mean)))
        return self.mean + self.scale * ((z * self.spread) @ self.axes.T)

    def log_density(self, points: Floats) -> Floats:
        z = ((points - self.mean) / self.scale) @ self.axes / self.spread
        log_volume = np.log(math.sqrt(2 * math.pi) * self.scale * self.spread).sum()
        density: Floats = -np.vecdot(z, z) / 2 - log_volume
        return density


def fit_normal(draws: Floats) -> Normal:
    """Fit to (chains, draws, dim), with the correlation's eigenvalues shrunk by cross-validation.

    A sample's largest eigenvalues are too large and its smallest too small, by enough to ruin a
    proposal in many dimensions. The variance of held-out draws along each axis has no such bias,
    and keeps the few strong correlations that shrinking towards the diagonal would lose.
    """
    dim = draws.shape[2]
    stuck = np.flatnonzero(np.ptp(draws, axis=(0, 1)) == 0)
    if len(stuck):
        raise InputError(
            f"Parameters {stuck.tolist()} never vary. Pass only the parameters that were sampled."
        )
    mean, scale = draws.mean(axis=(0, 1)), draws.std(axis=(0, 1))
    standard = (draws - mean) / scale
    pooled = standard.reshape(-1, dim)
    scatter = pooled.T @ pooled
    held_out = np.zeros(dim)
    for stretch in np.array_split(standard, _FOLDS, axis=1):  # unbroken, for autocorrelation
        fold = stretch.reshape(-1, dim)
        axes = np.linalg.eigh(scatter - fold.T @ fold).eigenvectors
        held_out += ((fold @ axes) ** 2).sum(axis=0)
    spread = np.sqrt(np.maximum(held_out / len(pooled), _MIN_VARIANCE))
    return Normal(mean, scale, np.linalg.eigh(scatter).eigenvectors, spread)
