"""The number of trees in a row, as something that mortality may depend on."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tsuga.arrays import Floats, Ints

NAMES = ("log(trees)", "1/trees")


@dataclass(frozen=True)
class Sizes:
    """Gives log n and 1/n, standardised and uncorrelated, and level beyond the sizes surveyed.

    With two distinct sizes there is only the first column, and with one there is none.
    """

    fewest: int
    most: int
    means: tuple[float, ...]
    weights: tuple[float, ...]  # a triangular matrix, row by row

    @classmethod
    def of(cls, trials: Ints) -> Self:
        raw = _raw(trials)[:, : len(np.unique(trials)) - 1]
        centred = raw - raw.mean(axis=0)
        weights = np.linalg.inv(np.linalg.cholesky(centred.T @ centred / len(raw))).T
        learnt = (tuple(values.ravel().tolist()) for values in (raw.mean(axis=0), weights))
        return cls(int(trials.min()), int(trials.max()), *learnt)

    @property
    def names(self) -> tuple[str, ...]:
        return NAMES[: len(self.means)]

    def columns(self, trials: Ints) -> Floats:
        width = len(self.means)
        raw = _raw(trials.clip(self.fewest, self.most))[:, :width]
        return np.asarray((raw - self.means) @ np.reshape(self.weights, (width, width)))


def _raw(trials: Ints) -> Floats:
    return np.column_stack([np.log(trials), 1 / trials])
