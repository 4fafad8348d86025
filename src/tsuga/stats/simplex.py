"""The mixture of fixed densities with the highest mean log score.

By the constrained Newton method of Wang (2007). Each step is a non-negative least squares problem,
whose solution leaves excluded components at exactly zero.
"""

import numpy as np
from scipy.optimize import nnls

from tsuga.arrays import Floats
from tsuga.errors import TsugaError

_TOLERANCE = 1e-10
_MAX_STEPS = 200


def best_mixture(density: Floats) -> Floats:
    """Weights for `density` of shape (components, units), each unit scaled to a maximum of 1."""
    weights = np.full(len(density), 1 / len(density))
    for _ in range(_MAX_STEPS):
        ratio = density / (weights @ density)
        gain = ratio.mean(axis=1) - 1
        # The Karush-Kuhn-Tucker conditions, which suffice because the problem is convex.
        violation = np.where(weights > 0, np.abs(gain), gain).max()
        if violation < _TOLERANCE:
            return weights
        target = _newton_target(ratio)
        # A unit whose density collapsed would take hundreds of steps to win it back.
        size = 0.9 / max(0.9, 1 - (target @ ratio).min())
        weights = (1 - size) * weights + size * target
    raise TsugaError(
        f"Stacking stopped {violation:.1e} short of its optimality conditions. "
        "Compare fewer models, leaving out those that predict almost alike."
    )


def _newton_target(ratio: Floats) -> Floats:
    """The weights that maximise the score when log(r) is taken as 1/2 - (r - 2)^2 / 2."""
    units = ratio.shape[1]
    # The first rows scale with the weights, so the last row only sets the solution's size.
    system = np.vstack([(ratio.T - 2) / np.sqrt(units), np.ones(len(ratio))])
    solution = nnls(system, np.append(np.zeros(units), 1))[0]
    weights: Floats = solution / solution.sum()
    return weights
