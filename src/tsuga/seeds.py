"""Random streams named by their purpose, so that no result depends on the order of the work."""

import zlib

import numpy as np


def derive(seed: int, *purpose: object) -> int:
    """A seed of its own for one purpose, small enough for Stan."""
    words = [zlib.crc32(str(part).encode()) for part in purpose]
    return int(np.random.SeedSequence([seed, *words]).generate_state(1)[0] >> 1)


def stream(seed: int, *purpose: object) -> np.random.Generator:
    return np.random.default_rng(derive(seed, *purpose))
