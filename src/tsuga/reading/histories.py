"""From each tree's records to its intervals. Arrays only, sorted by tree and then by time."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from tsuga.arrays import Bools, Floats, Ints


@dataclass(frozen=True, eq=False)
class Histories:
    """One entry per record."""

    alive: Bools  # recorded so, or between two such records
    end: Ints  # the record that ends the interval which this one starts, or -1
    censuses: Ints  # that the interval spans: more than one if the tree was missed
    due: Bools  # other trees of this census were visited again
    recruit: Bools  # first seen alive, after a census that did not find it so


def follow(tree: Ints, time: Floats, living: Bools, dead: Bools, place: Ints) -> Histories:
    """A record that is neither `living` nor `dead` shows only that a census took place.

    Each `place` has its own last census.
    """
    so_far = pd.Series(living).groupby(tree).cumsum().to_numpy()
    alive = living | (dead & (so_far > 0) & (so_far < np.bincount(tree, living)[tree]))
    seen = np.flatnonzero(living | dead)
    starts = alive[seen[:-1]] & (tree[seen[:-1]] == tree[seen[1:]])
    start, stop = seen[:-1][starts], seen[1:][starts]
    end, censuses = np.full(len(tree), -1), np.zeros(len(tree), dtype=np.int64)
    census = np.unique(time, return_inverse=True)[1]
    # Plots keep different calendars, so one census follows another only if a tree links them.
    step = np.flatnonzero((np.diff(tree) == 0) & (np.diff(time) > 0))
    end[start] = stop
    censuses[start] = _spans(census[start], census[stop], census[step], census[step + 1])
    visit = pd.factorize(place * len(tree) + census[_nearby(time, step)])[0]
    due, later = np.isin(visit, visit[step]), np.isin(visit, visit[step + 1])
    return Histories(alive, end, censuses, due, living & (so_far == 1) & later)


def _nearby(time: Floats, step: Ints) -> Ints:
    """Each record's stand-in: itself, or one of nearly its date from a tree that was seen twice.

    A crew may spend a whole day on recruits alone, which no tree then links to another census.
    """
    if not len(step):
        return np.arange(len(time))
    linked = np.concatenate([step, step + 1])
    times, first = np.unique(time[linked], return_index=True)
    reach = np.median(time[step + 1] - time[step]) / 10
    near = pd.Index(times).get_indexer(pd.Index(time), method="nearest", tolerance=reach)
    return np.where(near < 0, np.arange(len(time)), linked[first[near]])


def _spans(start: Ints, stop: Ints, earlier: Ints, later: Ints) -> Ints:
    """The steps from census `start` to `stop`, given all the steps that any tree made."""
    size = later.max(initial=0) + 1
    following, preceding = np.full(size, size), np.full(size, -1)
    np.minimum.at(following, earlier, later)
    np.maximum.at(preceding, later, earlier)
    spans, at = np.ones(len(start), dtype=np.int64), following[start]
    going = np.flatnonzero(at <= preceding[stop])
    while len(going):
        spans[going] += 1
        at[going] = following[at[going]]
        going = going[at[going] <= preceding[stop[going]]]
    return spans
