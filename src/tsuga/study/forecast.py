"""Predictions for new rows, in groups that the survey has and has not seen."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd

from tsuga.arrays import Bools
from tsuga.data import NewRows
from tsuga.data.rows import Rows
from tsuga.engine.pool import Pool, task_size
from tsuga.prediction import ensemble
from tsuga.prediction.ensemble import Ensemble


def _by_model(parts: Sequence[pd.DataFrame], names: Sequence[str]) -> pd.DataFrame:
    table = pd.concat(parts, ignore_index=True)
    rank = pd.Index(names).get_indexer(pd.Index(table["model"]))
    order = np.lexsort([table["line"].to_numpy(), rank])
    return table.take(order).reset_index(drop=True)


def predict_in_pool(
    pool: Pool, stack: Ensemble, rows: Rows, probability: bool = False
) -> pd.DataFrame:
    step = task_size(len(rows))
    runs = [rows.take(slice(start, start + step)) for start in range(0, len(rows), step)]
    return _by_model(pool.map(partial(stack.predict, probability=probability), runs), stack.names)


def unseen_groups(new: NewRows) -> Bools:
    return new.rows.group >= new.rows.n_groups


def forecast(pool: Pool, new: NewRows, known: Ensemble, unseen: Ensemble | None) -> pd.DataFrame:
    """`unseen` predicts the rows of unseen groups, with the weights that suit them."""
    is_new = unseen_groups(new)
    parts = [
        predict_in_pool(pool, stack, new.rows.take(mask), probability=True)
        for stack, mask in ((known, ~is_new), (unseen, is_new))
        if stack and mask.any()
    ]
    table = _by_model(parts, known.names)
    at = np.searchsorted(new.rows.line, table["line"])
    table["group"] = pd.Index(new.groups)[new.rows.group[at]]
    if new.rows.years is not None:
        table["years"] = new.rows.years[at]
    table["unseen_group"], table["outside_range"] = is_new[at], new.outside[at]
    note = ""
    if unseen:
        note = "weighted by leave-one-group-out"
        if left_out := [name for name in known.names if name not in unseen.names]:
            note += f"; left out, with no estimate for an unseen group: {', '.join(left_out)}"
    table["note"] = np.where(is_new[at] & (table["model"] == ensemble.NAME), note, "")
    return table
