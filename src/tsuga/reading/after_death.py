"""Predictors and intervals that were recorded after death, and so give the outcome away."""

import numpy as np
import pandas as pd

from tsuga.errors import InputError
from tsuga.wording import lines, listing, refuse_cells

_WAY_ON = "If the data really are so, give `--allow after-death`."
_FEWEST = 5  # rows; fewer can be chance, or a slip


def refuse_values_of_the_dead(values: pd.Series, counts: pd.DataFrame, gaps_dropped: bool) -> None:
    """Stop where a predictor's value, or the lack of one, marks a tree as dead.

    A treatment or a fire can kill every tree that has some value, so an ordinary value must
    account for nearly all deaths. A gap, or a zero among measurements, is suspect sooner.
    """
    died, dead = counts["died"].to_numpy(), (counts["died"] == counts["trials"]).to_numpy()
    if dead.sum() < _FEWEST or dead.all():
        return
    codes, distinct = pd.factorize(values, use_na_sentinel=False)
    rows, dead_rows = np.bincount(codes), np.bincount(codes, dead)
    gap = np.asarray(distinct.isna())
    blank = gap | (np.asarray(distinct == 0) & (len(distinct) > 10))
    common = (dead_rows >= _FEWEST) & (blank | (counts["trials"] == 1).all())
    only_dead = common & (dead_rows >= 0.98 * rows)  # a few slips change nothing
    rare_alive = common & blank & (rows - dead_rows <= 0.2 * (~dead).sum())
    # The suspect values, and the share of deaths or the number of rows that they must cover.
    for suspects, share, size in (
        (only_dead | rare_alive, 0.9, np.inf),
        (only_dead & blank & ~(gap & gaps_dropped), 0.5, 20),
    ):
        holders = suspects[codes]
        marked = holders & dead
        enough = died[marked].sum() > share * died.sum() or marked.sum() >= size
        if enough and _beyond_chance(holders, dead):
            shown = ["no value" if pd.isna(v) else str(v) for v in distinct[suspects]]
            raise InputError(
                f"In column {values.name!r}, only dead trees, or nearly so, have {listing(shown)}: "
                f"{lines(values.index[marked])}. It seems to have been recorded after they died, "
                "so it cannot predict death. Use the value from the earlier census, when every "
                f"tree was alive. {_WAY_ON}"
            )


def refuse_times_to_death(intervals: pd.Series, counts: pd.DataFrame) -> None:
    """Stop where the dead have short intervals that no census explains.

    A census ends the intervals of the living too, and a longer interval holds more deaths.
    """
    dead, times = (counts["died"] == counts["trials"]).to_numpy(), intervals.to_numpy()
    if dead.sum() < _FEWEST or dead.all():
        return
    codes = pd.factorize(times)[0]
    other_survivors = np.bincount(codes, ~dead)[codes] - ~dead
    shortest, usual = np.quantile(times[~dead], [0.02, 0.5], method="lower")
    early = (times < shortest) | ((times < usual) & (other_survivors == 0))
    excess = early[dead].mean() - early[~dead].mean()
    error = np.sqrt(early.var() * (1 / dead.sum() + 1 / (~dead).sum()))
    # One short interval with no survivor can be a plot that was wiped out.
    needed = 0.25 if len(np.unique(times[early & dead])) > 1 else 0.9
    if excess > max(needed, 4 * error):
        refuse_cells(
            intervals[early & dead],
            f"The intervals in {intervals.name!r} seem to end at death, not at a census, since "
            "many dead trees have shorter ones than the survivors",
            "That would overstate mortality. Give each dead tree the time to the census that "
            f"would have found it alive, as the survivors have. {_WAY_ON}",
        )


def _beyond_chance(holders: np.ndarray, dead: np.ndarray) -> bool:
    """Whether these rows and the dead ones overlap by four standard errors more than by chance."""
    return not holders.all() and bool(np.corrcoef(holders, dead)[0, 1] * np.sqrt(len(dead)) > 4)
