"""Logits for rows whose group or plot the fit may not have seen."""

from collections.abc import Collection
from dataclasses import replace
from functools import cache

import numpy as np
from scipy.special import ndtri

from tsuga.arrays import Floats
from tsuga.data.rows import Rows
from tsuga.models import parameters
from tsuga.models.parameters import Draws
from tsuga.seeds import stream


@cache
def _normal_quantiles(size: int) -> Floats:
    return np.asarray(ndtri((np.arange(size) + 0.5) / size))


def _noise(shape: tuple[int, ...], rng: np.random.Generator) -> Floats:
    """Standard normals, stratified over the draws so that they add little Monte Carlo error."""
    return rng.permuted(np.broadcast_to(_normal_quantiles(shape[-1]), shape), axis=-1)


def predictive_logits(draws: Draws, rows: Rows, seed: int, at_mean: Collection[str] = ()) -> Floats:
    """(rows, draws). An unseen group or plot gets one new effect a draw, which its rows share.

    The new effects named in `at_mean` are set to their means, for a caller that integrates them.
    """
    new_groups = rows.group.max() >= rows.n_groups
    new_plots = rows.plot is not None and rows.plot.max() >= rows.n_plots
    if not (new_groups or new_plots):
        return parameters.logits(draws, rows)
    local, indices = dict(draws), {}
    for name, (mean, sd) in parameters.pooled_effects(draws).items():
        field, known = ("plot", rows.n_plots) if name == "u" else ("group", rows.n_groups)
        labels, indices[field] = np.unique(getattr(rows, field), return_inverse=True)
        effects = np.empty((len(labels), *sd.shape))
        for i, label in enumerate(labels):
            if label < known:
                effects[i] = draws[name][label]
            elif name in at_mean:
                effects[i] = mean
            else:
                effects[i] = mean + sd * _noise(sd.shape, stream(seed, name, label))
        local[name] = effects
    renumbered = replace(rows, group=indices.get("group", rows.group), plot=indices.get("plot"))
    return parameters.logits(local, renumbered)


def in_unseen_plots(rows: Rows) -> Rows:
    """The same rows, as if none of their plots had been measured."""
    return replace(rows, n_plots=0)
