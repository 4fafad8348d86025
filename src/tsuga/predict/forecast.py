"""Predictions for new rows, in groups that the survey has and has not seen, as a table."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from tsuga.data.new_rows import NewRows
from tsuga.data.rows import GROUP, PLOT
from tsuga.predict.ensemble import Prediction
from tsuga.results import ENSEMBLE, table


def forecast_table(new: NewRows, found: Sequence[Prediction], names: Sequence[str]) -> pd.DataFrame:
    """By model, in the order of `names`, and then by line."""
    frame, rows = table(Prediction, found), new.rows
    rank = pd.Index(names).get_indexer(pd.Index(frame["model"]))
    frame = frame.take(np.lexsort([frame["line"].to_numpy(), rank])).reset_index(drop=True)
    at = np.searchsorted(rows.line, frame["line"])
    frame["group"] = pd.Index(new.groups)[rows.group.codes[at]]
    if rows.annual:
        frame["years"] = rows.exposure[at]
    unseen, notes = rows.group.unseen[at], np.full(len(frame), "", dtype=object)
    notes[unseen] = "weighted by leave-one-group-out"
    if left_out := [name for name in names if name not in set(frame.loc[unseen, "model"])]:
        notes[unseen] += f"; left out, with no estimate for an unseen group: {', '.join(left_out)}"
    for name, factor in rows.factors.items():
        if name not in (GROUP, PLOT):
            own = factor.unseen[at]
            notes[own] += np.where(unseen[own], "; ", "") + f"a new level of {factor.title}"
            unseen = unseen | own
    frame["unseen_group"], frame["outside_range"] = unseen, new.outside[at]
    frame["note"] = np.where(frame["model"] == ENSEMBLE, notes, "")
    return frame
