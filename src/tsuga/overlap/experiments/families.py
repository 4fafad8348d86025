"""The sets of models that the experiments compare, each keyed by its label on a figure's axis."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np

from tsuga.overlap.designs import even_design
from tsuga.overlap.linear import NOISE_VARIANCE, LinearModel, linear_model
from tsuga.overlap.neural import train_network
from tsuga.overlap.scenarios import Normalise, angled_line, fourier_bases, line, polynomial

Family: TypeAlias = Mapping[Any, LinearModel]
Contest: TypeAlias = tuple[Family, Family]  # the true models, and their rivals

POINTS = 50
DESIGN = even_design(POINTS)
SHARED = {"nested": 1.0, "overlapping": 0.5, "disjoint": 0.0}
WIDTHS = (2, 64)


def networks(rng: np.random.Generator) -> Family:
    """Neural linear models, trained on a noisy sine wave that is never scored."""
    y = np.sin(np.pi * DESIGN[:, 0]) + rng.normal(0, NOISE_VARIANCE**0.5, POINTS)
    return {f"network {w}": linear_model(train_network(DESIGN, y, w, rng=rng)) for w in WIDTHS}


def classes(rng: np.random.Generator) -> Family:
    simple = {"line, no bias": line(bias=False), "line": line(), "cubic": polynomial(3)}
    return {**simple, **networks(rng)}


def angled_lines(centres: Iterable[int] = range(-70, 71, 10)) -> Family:
    return {centre: angled_line(centre - 5, centre + 5) for centre in centres}


def polynomials(degrees: Iterable[int], normalise: Normalise = "none") -> Family:
    return {degree: polynomial(degree, normalise=normalise) for degree in degrees}


def parities(highest: int) -> Contest:
    """The even polynomials and the odd ones."""
    even = {degree: polynomial(degree, "even") for degree in range(0, highest + 1, 2)}
    return even, {degree: polynomial(degree, "odd") for degree in range(1, highest + 1, 2)}


def fourier(count: int, rng: np.random.Generator, dimensions: int = 1) -> dict[str, Contest]:
    """Models of 1 to `count` frequencies. The true ones are the same under every relation."""
    seed = rng.integers(2**63)
    contests: dict[str, Contest] = {}
    for relation, shared in SHARED.items():
        bases = fourier_bases(count, shared, rng=np.random.default_rng(seed), dimensions=dimensions)
        true, rival = ({m: linear_model(b.first(m)) for m in range(1, count + 1)} for b in bases)
        contests[relation] = (true, rival)
    return contests
