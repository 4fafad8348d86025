"""Which measure of overlap predicts the Bayes factor's success."""

import numpy as np
import pandas as pd

from tsuga.overlap.experiments import families, grids
from tsuga.overlap.experiments.grids import Tables, stacked


def measures(rng: np.random.Generator, count: int = 16) -> Tables:
    """Every measure for every pair of different models, and its rank correlation with success."""
    (even, odd), waves = families.parities(count - 1), families.fourier(count, rng)
    contests = {
        "classes": (families.classes(rng),) * 2,
        "angled lines": (families.angled_lines(),) * 2,
        "polynomials": (families.polynomials(range(1, count + 1)),) * 2,
        "even and odd": ({**even, **odd},) * 2,
        **{f"{relation} Fourier": contest for relation, contest in waves.items()},
    }
    tables = {name: _every_measure(*contest, rng) for name, contest in contests.items()}
    table = stacked(tables, "family")
    correlations = {name: _correlations(t) for name, t in {**tables, "all": table}.items()}
    return {"measures": table, "measures-correlations": stacked(correlations, "family")}


def _every_measure(
    true: families.Family, rival: families.Family, rng: np.random.Generator
) -> pd.DataFrame:
    columns = grids.pair_columns(grids.pair_grid(true, rival))
    forward = grids.model_columns(true, rival, rng)
    backward = forward if rival is true else grids.model_columns(rival, true, rng)
    columns |= forward | {f"{name}_reverse": values.T for name, values in backward.items()}
    for name in [*grids.DIRECTIONAL, *forward]:
        columns[f"{name}_symmetrised"] = columns[name] + columns[f"{name}_reverse"]
    table = grids.cells(true, rival, columns)
    return table[table["kl_divergence"] > 0]


def _correlations(table: pd.DataFrame) -> pd.DataFrame:
    """Spearman's correlation with the success rate, and with its mean over the two directions."""
    # Rounding keeps integration error from ranking values that are in truth equal.
    values = table.select_dtypes(float).round(6)
    values["mean"] = ((1 + table["total_variation"]) / 2).round(6)
    matrix = values.corr("spearman").drop(index=["success_rate", "success_rate_reverse", "mean"])
    named = {"with_success_rate": matrix["success_rate"], "with_mean_success_rate": matrix["mean"]}
    return pd.DataFrame(named).reset_index(names="measure")
