"""How success changes with the design: more points, a wider range, more dimensions."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from tsuga.arrays import Floats
from tsuga.overlap.designs import even_design, random_design
from tsuga.overlap.experiments import families
from tsuga.overlap.experiments.families import POINTS, Contest
from tsuga.overlap.experiments.grids import Tables, pair_grid, stacked
from tsuga.overlap.success import mean_and_se, success_rate

COUNT = 8  # models per family
REPEATS = 20  # draws of frequencies


def points(
    rng: np.random.Generator,
    sizes: Sequence[int] = (10, 30, 100, 300, 1_000, 3_000),
    repeats: int = REPEATS,
) -> Tables:
    """Fourier models on ever finer grids over [-1, 1]."""
    draws = [families.fourier(COUNT, rng) for _ in range(repeats)]
    tables = {n: _by_direction(draws, [even_design(n)] * repeats) for n in sizes}
    return {"points": stacked(tables, "points")}


def ranges(rng: np.random.Generator, repeats: int = REPEATS) -> Tables:
    """Fourier models, and even against odd polynomials, on [-h, h]."""
    draws, (even, odd) = (
        [families.fourier(COUNT, rng) for _ in range(repeats)],
        families.parities(5),
    )
    waves, parity = {}, {}
    for half_width in (0.25, 0.5, 1, 2, 4, 8):
        x = even_design(POINTS, (-half_width, half_width))
        waves[half_width] = _by_direction(draws, [x] * repeats)
        pair = pair_grid(even, odd, x)
        rates = [success_rate(pair).mean(), success_rate(pair.swapped()).mean()]
        parity[half_width] = pd.DataFrame({"true": ["even", "odd"], "success_rate": rates})
    return {"ranges": stacked(waves, "half_width"), "ranges-parity": stacked(parity, "half_width")}


def dimensions(rng: np.random.Generator, repeats: int = REPEATS) -> Tables:
    """Fourier models on random designs in the cube [-1, 1]^d."""
    tables = {}
    for d in (1, 2, 3, 5, 10):
        designs = [random_design(POINTS, dimensions=d, rng=rng) for _ in range(repeats)]
        tables[d] = _by_direction([families.fourier(COUNT, rng, d) for _ in designs], designs)
    return {"dimensions": stacked(tables, "dimensions")}


def _by_direction(draws: Sequence[dict[str, Contest]], designs: Sequence[Floats]) -> pd.DataFrame:
    """Mean success where the true model has fewer frequencies than its rival, and more."""
    fewer, rows = np.triu(np.ones((COUNT, COUNT), bool), 1), []
    for relation in families.SHARED:
        pairs = (pair_grid(*draw[relation], x) for draw, x in zip(draws, designs, strict=True))
        rates = np.array([success_rate(pair) for pair in pairs])
        for true, where in {"smaller": fewer, "larger": fewer.T}.items():
            rows.append((relation, true, *mean_and_se(rates[:, where].mean(1))))
    return pd.DataFrame(rows, columns=["relation", "true", "success_rate", "se"])
