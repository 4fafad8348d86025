"""Rank-normalised R-hat and effective sample sizes (Vehtari et al. 2021), for many parameters.

They are ArviZ's, which takes one parameter at a time and so is slow for thousands of plots.
"""

from functools import lru_cache

import numpy as np
from scipy.special import ndtri

from tsuga.arrays import Floats
from tsuga.stats.efficiency import relative_efficiency


def convergence(draws: Floats) -> Floats:
    """R-hat, bulk ESS and tail ESS on a last axis, from (parameters, chains, draws)."""
    if draws.shape[2] % 2:
        draws = np.delete(draws, draws.shape[2] // 2, axis=2)
    flat = draws.reshape(len(draws), -1)
    bulk, ordered = _normal_scores(flat)
    middle = flat.shape[1] // 2
    folded, _ = _normal_scores(np.abs(flat - ordered[:, middle - 1 : middle + 1].mean(1)[:, None]))
    rhat = np.fmax(
        *(_split_rhat(z.reshape(len(z), 2 * draws.shape[1], -1)) for z in (bulk, folded))
    )
    ends = (ordered[:, [int(share * (flat.shape[1] - 1))]] for share in (0.05, 0.95))
    series = [bulk, *((flat <= end).astype(float) for end in ends)]
    sizes = [flat.shape[1] * relative_efficiency(each.reshape(draws.shape)) for each in series]
    return np.column_stack([rhat, sizes[0], np.minimum(*sizes[1:])])


def _normal_scores(values: Floats) -> tuple[Floats, Floats]:
    """Of each line's ranks, with ties averaged; and the lines in order."""
    order, place = np.argsort(values), np.arange(values.shape[1])
    ordered = np.take_along_axis(values, order, 1)
    starts = np.diff(ordered, prepend=np.nan) != 0
    first = np.maximum.accumulate(place * starts, axis=1)
    ends = np.where(np.roll(starts, -1, axis=1), place, len(place))
    last = np.minimum.accumulate(ends[:, ::-1], axis=1)[:, ::-1]
    scores = np.empty_like(values)
    np.put_along_axis(scores, order, _half_rank_scores(len(place))[first + last], 1)
    return scores, ordered


@lru_cache(maxsize=4)
def _half_rank_scores(size: int) -> Floats:
    return np.asarray(ndtri((np.arange(2 * size - 1) / 2 + 5 / 8) / (size + 1 / 4)))


def _split_rhat(halves: Floats) -> Floats:
    within, length = halves.var(axis=2, ddof=1).mean(axis=1), halves.shape[2]
    with np.errstate(divide="ignore", invalid="ignore"):  # a chain may be stuck
        return np.asarray(
            np.sqrt(1 - 1 / length + halves.mean(axis=2).var(axis=1, ddof=1) / within)
        )
