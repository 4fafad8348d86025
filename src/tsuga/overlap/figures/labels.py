"""How the tables' columns and categories read on a figure."""

from collections.abc import Mapping
from typing import TypeAlias

import pandas as pd
import plotnine as p9

Tables: TypeAlias = Mapping[str, pd.DataFrame]
Figures: TypeAlias = dict[str, p9.ggplot]

MEASURES = {
    "success_rate": "Success rate",
    "total_variation": "Total variation",
    "bhattacharyya_distance": "Bhattacharyya distance",
    "kl_divergence": "KL divergence",
    "cross_entropy": "Cross-entropy",
    "normed_cross_entropy": "Normed cross-entropy",
    "posterior_cross_entropy": "Posterior cross-entropy",
    "log_expected_density": "Log expected density",
    "support_overlap": "Support overlap",
    "taylor_similarity": "Taylor similarity",
    "fourier_similarity": "Fourier similarity",
    "nestedness": "Nestedness",
}
LABELS = MEASURES | {
    f"{column}_{form}": f"{label}, {form}"
    for column, label in MEASURES.items()
    for form in ("reverse", "symmetrised")
}


def in_order(table: pd.DataFrame) -> pd.DataFrame:
    """Text columns as categories in order of appearance, which plotnine would otherwise sort."""
    text = table.select_dtypes(exclude=["number", "category"])
    return table.astype({name: pd.CategoricalDtype(text[name].unique()) for name in text})


def panels(table: pd.DataFrame, columns: Mapping[str, str], keep: list[str]) -> pd.DataFrame:
    """The `columns` one under another as `value`, with their labels in `panel`."""
    long = table.melt(keep, list(columns), var_name="panel")
    return long.assign(panel=long["panel"].map(columns))
