"""Predictions for new rows, in groups that the survey has and has not seen, as a table."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from tsuga.data.new_rows import NewRows
from tsuga.predict.ensemble import Prediction
from tsuga.results import ENSEMBLE, table


def forecast_table(new: NewRows, found: Sequence[Prediction], names: Sequence[str]) -> pd.DataFrame:
    """By model, in the order of `names`, and then by line."""
    frame, rows = table(Prediction, found), new.rows
    rank = pd.Index(names).get_indexer(pd.Index(frame["model"]))
    frame = frame.take(np.lexsort([frame["line"].to_numpy(), rank])).reset_index(drop=True)
    at = np.searchsorted(rows.line, frame["line"])
    unseen = rows.group.unseen[at]
    frame["group"] = pd.Index(new.groups)[rows.group.codes[at]]
    if rows.years is not None:
        frame["years"] = rows.years[at]
    frame["unseen_group"], frame["outside_range"] = unseen, new.outside[at]
    note, able = "weighted by leave-one-group-out", set(frame.loc[unseen, "model"])
    if left_out := [name for name in names if name not in able]:
        note += f"; left out, with no estimate for an unseen group: {', '.join(left_out)}"
    frame["note"] = np.where(unseen & (frame["model"] == ENSEMBLE), note, "")
    return frame
