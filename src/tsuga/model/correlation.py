"""Correlation matrices through their partial correlations (Lewandowski, Kurowicka and Joe 2009).

A list of correlations runs over the pairs (0, 1), (0, 2), ..., (1, 2), ..., with the draws on its
last axis. The partial correlation of a pair is the one that is left given all before its first
member. Unlike correlations, partial ones can each take any value between -1 and 1.
"""

import numpy as np

from tsuga.arrays import Floats, Ints


def pairs(count: int) -> tuple[Ints, Ints, int]:
    """The first and second member of each of `count` pairs, and the number of members."""
    width = round((1 + np.sqrt(1 + 8 * count)) / 2)
    first, second = np.triu_indices(width, 1)
    return first, second, width


def shapes(count: int, eta: float) -> Floats:
    """Under LKJ(eta), each (partial + 1) / 2 is an independent beta with two equal shapes."""
    first, _, width = pairs(count)
    return eta + (width - 2 - first) / 2


def cholesky(correlations: Floats) -> Floats:
    """(draws, members, members)."""
    first, second, width = pairs(len(correlations))
    matrix = np.tile(np.eye(width), (correlations.shape[1], 1, 1))
    matrix[:, second, first] = matrix[:, first, second] = correlations.T
    return np.asarray(np.linalg.cholesky(matrix + 1e-12 * np.eye(width)), dtype=float)


def from_partials(partials: Floats) -> Floats:
    first, second, width = pairs(len(partials))
    root = np.tile(np.eye(width), (partials.shape[1], 1, 1))
    for partial, i, j in zip(partials, first, second, strict=True):
        root[:, j, i] = partial * root[:, j, j]
        root[:, j, j] *= np.sqrt(1 - partial**2)
    return np.asarray((root @ root.mT)[:, first, second].T)


def to_partials(correlations: Floats) -> Floats:
    first, second, _ = pairs(len(correlations))
    root = cholesky(correlations)
    left = np.sqrt(np.cumsum(root[..., ::-1] ** 2, axis=-1))[..., ::-1]
    return np.asarray((root[:, second, first] / left[:, second, first]).T)
