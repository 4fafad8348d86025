"""The wiggly part of a thin-plate spline in one or two dimensions (Wood 2017, section 5.5).

In one dimension it is a natural cubic spline. The columns are arranged so that the penalty on
curvature is the sum of the squared coefficients, which makes a smooth one more pooled effect.
"""

import numpy as np

from tsuga.arrays import Floats

KNOTS = {1: 10, 2: 30}  # by default, as in mgcv


def learn(points: Floats, k: int) -> tuple[Floats, Floats]:
    """The knots, and the weights that turn `features` into the columns.

    Over the survey's `points` the columns are uncorrelated with each other and with a straight
    line, and their mean squares add up to 1. So the coefficients' sd is the curve's typical
    distance from a line.
    """
    knots = _knots(np.unique(points, axis=0), k)
    k, dimensions = knots.shape
    if k < dimensions + 2 or np.linalg.matrix_rank(knots - knots[0]) < dimensions:
        raise ValueError("it has too few distinct values for a curve. Use a straight line")
    at_knots, seen = features(knots, knots), features(points, knots)
    free = np.linalg.svd(at_knots[:, k:])[0][:, dimensions + 1 :]  # no part in a line
    penalty, axes = np.linalg.eigh(free.T @ at_knots[:, :k] @ free)
    kept = penalty > 1e-12 * penalty.max()
    radial = free @ axes[:, kept] / np.sqrt(penalty[kept])
    weights = np.vstack([radial, -np.linalg.lstsq(seen[:, k:], seen[:, :k] @ radial)[0]])
    columns = seen @ weights
    squares, rotation = np.linalg.eigh(columns.T @ columns / len(points))
    weights = weights @ rotation[:, ::-1] / np.sqrt(squares.sum())
    return knots, weights * np.where(weights[0] < 0, -1, 1)  # an eigenvector's sign is arbitrary


def features(points: Floats, knots: Floats) -> Floats:
    """A radial function around each knot, then a constant and the coordinates."""
    centre, reach = knots.mean(axis=0), np.ptp(knots, axis=0).max()
    squares = sum((p[:, None] - at) ** 2 for p, at in zip(points.T, knots.T, strict=True))
    r = np.sqrt(squares) / reach
    radial = r**3 if points.shape[1] == 1 else r**2 * np.log(np.maximum(r, 1e-300))
    return np.column_stack([radial, np.ones(len(points)), (points - centre) / reach])


def _knots(distinct: Floats, k: int) -> Floats:
    """Quantiles of a line; in a plane, each knot as far as can be from those before it."""
    if len(distinct) <= k:
        return distinct
    if distinct.shape[1] == 1:
        return np.asarray(np.quantile(distinct, np.linspace(0, 1, k), axis=0))
    chosen, distance = [0], np.full(len(distinct), np.inf)
    while len(chosen) < k:
        distance = np.minimum(distance, np.linalg.norm(distinct - distinct[chosen[-1]], axis=1))
        chosen.append(int(distance.argmax()))
    return distinct[chosen]
