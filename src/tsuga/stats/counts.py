"""Distributions of counts as tables, with one line per distribution and one column per count."""

from collections.abc import Sequence

import numpy as np

from tsuga.arrays import Floats, Ints

LEVEL = 0.9  # of intervals, by default


def quantiles(level: float) -> dict[str, float]:
    """The probabilities of the median and of the ends of a central interval."""
    return {"median": 0.5, "lower": (1 - level) / 2, "upper": (1 + level) / 2}


def histogram(counts: Ints, weights: Floats | None) -> Floats:
    """The table of each line's draws; None weighs them equally."""
    table = np.zeros((len(counts), counts.max() + 1))
    share = 1 / counts.shape[1] if weights is None else weights
    np.add.at(table, (np.arange(len(counts))[:, None], counts), share)
    return table


def widen(table: Floats, width: int) -> Floats:
    wide = np.zeros((len(table), max(width, table.shape[1])))
    wide[:, : table.shape[1]] = table
    return wide


def mix(tables: Sequence[Floats], weights: Floats) -> Floats:
    """The mixture of the tables. `weights` is (tables,) or (lines, tables)."""
    mixture = np.zeros((len(tables[0]), max(table.shape[1] for table in tables)))
    for table, weight in zip(tables, np.atleast_2d(weights).T, strict=True):
        mixture[:, : table.shape[1]] += weight[:, None] * table
    return mixture


def quantile(table: Floats, level: float) -> Ints:
    """The least count whose cumulative probability reaches `level`."""
    return np.asarray((table.cumsum(axis=1) < level - 1e-9).sum(axis=1))


def summarise(table: Floats, level: float) -> tuple[Floats, Ints, Ints, Ints]:
    """The mean, the median, and the lower and upper ends of the interval."""
    median, lower, upper = (quantile(table, share) for share in quantiles(level).values())
    return table @ np.arange(table.shape[1]), median, lower, upper


def interval(draws: Floats, level: float) -> dict[str, Floats]:
    """The median and the central interval of draws on the last axis."""
    shares = quantiles(level)
    return dict(zip(shares, np.quantile(draws, list(shares.values()), axis=-1), strict=True))
