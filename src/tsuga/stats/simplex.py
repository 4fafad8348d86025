"""The mixture of fixed densities with the highest mean log score.

Minimising sum(w) - mean(log(w @ density)) over w >= 0 gives weights that sum to 1 unasked, so
only the bounds remain. Each Newton step solves its quadratic model within those bounds, as in
Kim, Carbonetto, Stephens and Anitescu (2020), which leaves excluded components at exactly zero.
"""

import numpy as np

from tsuga.arrays import Floats
from tsuga.errors import TsugaError

_TOLERANCE = 1e-10
_MAX_STEPS = 200
_RIDGE = 1e-12  # keeps a step defined when one density is a mixture of the others


def best_mixture(density: Floats) -> Floats:
    """Weights for `density` of shape (components, units), each unit scaled to a maximum of 1."""
    components, units = density.shape
    weights = np.full(components, 1 / components)
    share = np.empty_like(density)
    for _ in range(_MAX_STEPS):
        np.divide(density, weights @ density, out=share)
        gradient = 1 - share.mean(axis=1)
        # The Karush-Kuhn-Tucker conditions, which suffice because the problem is convex.
        violation = np.where(weights > 0, np.abs(gradient), -gradient).max()
        if violation < _TOLERANCE:
            weights /= weights.sum()
            return weights
        hessian = share @ share.T / units
        hessian += np.diag(_RIDGE * (1 + hessian.diagonal()))
        step = _bounded_step(hessian, gradient, weights)
        weights = weights + _step_size(step, step @ share, gradient) * step
    raise TsugaError(
        f"Stacking stopped {violation:.1e} short of its optimality conditions. "
        "Compare fewer models, leaving out those that predict almost alike."
    )


def _bounded_step(hessian: Floats, gradient: Floats, weights: Floats) -> Floats:
    """The minimum of the quadratic model with weights + step >= 0, by an active set."""
    step = np.zeros_like(weights)
    free = weights > 0
    for _ in range(10 * len(weights)):
        move = np.zeros_like(weights)
        slope = gradient + hessian @ step
        move[free] = np.linalg.solve(hessian[np.ix_(free, free)], -slope[free])
        crossing = np.flatnonzero(weights + step + move < 0)
        if len(crossing):
            reach = (weights + step)[crossing] / -move[crossing]
            first = crossing[reach.argmin()]
            step = np.maximum(step + reach.min() * move, -weights)
            step[first], free[first] = -weights[first], False
            continue
        step = np.maximum(step + move, -weights)
        pull = np.where(free, 0, gradient + hessian @ step)
        if pull.min() > -_TOLERANCE / 10:
            break
        free[pull.argmin()] = True
    return step


def _step_size(step: Floats, change: Floats, gradient: Floats) -> float:
    """Backtrack until the objective falls; `change` is each unit's relative gain in density."""
    # A unit whose density collapses would take hundreds of Newton steps to win it back.
    size = 0.9 / max(0.9, -float(change.min()))
    slope = float(gradient @ step)
    # Moves of under a half are where the quadratic model holds, and need no test.
    while size * np.abs(change).max() > 0.5:
        if size * step.sum() - np.log1p(size * change).mean() <= 0.01 * size * slope:
            break
        size /= 2
    return size
