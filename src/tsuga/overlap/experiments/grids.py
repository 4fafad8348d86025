"""Tables with one row for each true model and rival."""

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from tsuga.arrays import Floats
from tsuga.overlap import measures, structure
from tsuga.overlap.experiments.families import DESIGN, Family
from tsuga.overlap.pairs import Pair
from tsuga.overlap.success import success_rate

Tables: TypeAlias = dict[str, pd.DataFrame]

DIRECTIONAL: dict[str, Callable[[Pair], Floats]] = {
    "kl_divergence": measures.kl_divergence,
    "cross_entropy": measures.cross_entropy,
    "normed_cross_entropy": measures.normed_cross_entropy,
    "support_overlap": measures.support_overlap,
}
SYMMETRIC: dict[str, Callable[[Pair], Floats]] = {
    "log_expected_density": measures.log_expected_density,
    "bhattacharyya_distance": measures.bhattacharyya_distance,
    "total_variation": measures.total_variation,
}


def stacked(tables: Mapping[Any, pd.DataFrame], column: str) -> pd.DataFrame:
    """The tables one under another, with their keys as the first column."""
    table: pd.DataFrame = pd.concat(tables, names=[column])
    return table.reset_index(column).reset_index(drop=True)


def cells(
    true: Mapping[Any, Any], rival: Mapping[Any, Any], columns: Mapping[str, Any]
) -> pd.DataFrame:
    """Matrices over (true, rival) as the columns of one table."""
    index = pd.MultiIndex.from_product([list(true), list(rival)], names=["true", "rival"])
    return pd.DataFrame({name: np.ravel(v) for name, v in columns.items()}, index).reset_index()


def pair_grid(true: Family, rival: Family, x: Floats = DESIGN) -> Pair:
    ps = [model.predictive(x) for model in true.values()]
    return Pair.grid(ps, None if rival is true else [m.predictive(x) for m in rival.values()])


def pair_columns(pair: Pair) -> dict[str, Floats]:
    """The success rate and every measure of the predictives. `_reverse` exchanges the two."""
    columns = {name: measure(pair) for name, measure in SYMMETRIC.items()}
    for name, measure in {"success_rate": success_rate, **DIRECTIONAL}.items():
        columns |= {name: measure(pair), f"{name}_reverse": measure(pair.swapped())}
    return columns


def overlap_table(true: Family, rival: Family) -> pd.DataFrame:
    return cells(true, rival, pair_columns(pair_grid(true, rival)))


def model_columns(true: Family, rival: Family, rng: np.random.Generator) -> dict[str, Floats]:
    """The measures that need the models themselves. Each true model makes one data set."""

    def across(summary: Callable[..., Any], measure: Callable[..., float]) -> Floats:
        firsts, seconds = ([summary(m) for m in family.values()] for family in (true, rival))
        return np.array([[measure(first, second) for second in seconds] for first in firsts])

    observed = [(model, model.predictive(DESIGN).sample(1, rng)[0]) for model in true.values()]
    return {
        "posterior_cross_entropy": np.array(
            [
                [measures.posterior_cross_entropy(first, q, DESIGN, y) for q in rival.values()]
                for first, y in observed
            ]
        ),
        "taylor_similarity": across(structure.taylor_variances, structure.variance_similarity),
        "fourier_similarity": across(structure.fourier_variances, structure.variance_similarity),
        "nestedness": across(lambda model: model.span(DESIGN), structure.nestedness),
    }
