"""Stacking weights for some or all of a run's models."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from tsuga.arrays import Floats
from tsuga.engine.fit import Fit
from tsuga.prediction import ensemble
from tsuga.stats.weights import stacking_weights


def listed_weights(table: pd.DataFrame, fits: Sequence[Fit]) -> Floats:
    by_model = table.set_index("model")["weight_stacking"]
    return by_model[[fit.model.name for fit in fits]].to_numpy(float)


def loo_weights(comparison: pd.DataFrame, pointwise: pd.DataFrame, fits: Sequence[Fit]) -> Floats:
    """The run's own weights, or those that a subset of its models would have had."""
    if len(fits) == len(comparison):
        return listed_weights(comparison, fits)
    if not fits:
        return np.zeros(0)
    scores = [pointwise.loc[pointwise["model"] == fit.model.name, "elpd_loo"] for fit in fits]
    return stacking_weights(np.column_stack(scores))


def with_warnings(table: pd.DataFrame, comparison: pd.DataFrame) -> pd.DataFrame:
    """Add a `warning` column if any fit failed its checks. The ensemble inherits them."""
    failed = comparison[comparison["warning"] != ""]
    if failed.empty or "warning" in table or "model" not in table:
        return table
    notes = dict(zip(failed["model"], failed["warning"], strict=True))
    notes[ensemble.NAME] = f"stacked with {', '.join(failed['model'])}, which failed its checks"
    return table.assign(warning=[notes.get(name, "") for name in table["model"]])
