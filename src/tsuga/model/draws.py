"""Named arrays of draws. The draws are always on the last axis."""

from collections.abc import Iterator, Mapping
from typing import TypeAlias

import numpy as np

from tsuga.arrays import Floats, Ints

Draws: TypeAlias = Mapping[str, Floats]

_BLOCK_CELLS = 128_000  # a megabyte, so that a block stays in the processor's cache


def count(draws: Draws) -> int:
    return int(next(iter(draws.values())).shape[-1])


def select(draws: Draws, index: Ints | slice) -> dict[str, Floats]:
    return {name: np.ascontiguousarray(values[..., index]) for name, values in draws.items()}


def thin(draws: Draws, most: int) -> dict[str, Floats]:
    """At most `most` draws, evenly spaced."""
    return select(draws, slice(None, None, -(-count(draws) // most)))


def posterior_mean(draws: Draws) -> dict[str, Floats]:
    return {name: values.mean(axis=-1, keepdims=True) for name, values in draws.items()}


def sum_by_draw(values: Floats) -> Floats:
    return np.asarray(values.sum(axis=tuple(range(values.ndim - 1))))


def block_rows(n_draws: int) -> int:
    return max(_BLOCK_CELLS // n_draws, 1)


def blocks(n_rows: int, n_draws: int) -> Iterator[slice]:
    """Runs of rows, so that memory never holds rows x draws."""
    step = block_rows(n_draws)
    return (slice(start, start + step) for start in range(0, n_rows, step))
