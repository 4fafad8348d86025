"""Tables that count trees more than once: pasted in twice, or with one row per census."""

import re
import shlex
from collections.abc import Iterator
from functools import cache

import numpy as np
import pandas as pd

from tsuga.errors import InputError
from tsuga.reading.keys import numbered
from tsuga.reading.labels import in_order, label
from tsuga.reading.options import Options
from tsuga.reading.species import species_columns
from tsuga.reading.table import Table, name_key
from tsuga.wording import lines

_TREE = re.compile(
    r"(tree|stem|plant|seedling|sapling|ind(iv(idual)?)?|tag)?-?(id|tag|no|nr|num(ber)?|code|#)?"
)
_PLACE = re.compile(r"plot|quad|site|stand(?!ing)|subp|transect|block|county")
_TIME = re.compile(
    r"^(year|date)|(year|yr|census|date|visit|survey|time|period|occasion|month|week"
    r"|meas(urement)?|inventory|cycle)(id|no|nr|num(ber)?)?$"
)
_YEAR = re.compile(r"(19|20)\d\d([-/.]\d\d?){0,2}")


def refuse_copies(table: Table) -> None:
    """Stop at a table that is several copies of one, as pasted or sorted afterwards.

    Single trees often have identical rows, so the rows must also vary too much for chance.
    """
    cells = table.cells.iloc[:, [at for at, name in enumerate(table.header) if name]]
    twins = cells
    for at in range(cells.shape[1]):  # in most tables, the first row soon proves to have no twin
        twins = twins[twins.iloc[:, at].isin(twins.iloc[:1, at])]
        if len(twins) < 2:
            return
    rows = numbered([column for _, column in cells.items()])
    common = int(np.gcd.reduce(np.bincount(rows)))
    if common == 1:
        return
    sizes = (len(rows) // copies for copies in range(common, 1, -1) if common % copies == 0)
    size = next((size for size in sizes if (rows[size:] == rows[:-size]).all()), 0)
    if np.count_nonzero(np.diff(rows[:size])) > 6:
        copies, again = len(rows) // size, cells.index[size:]
    elif rows.max() + 1 >= max(12, 0.75 * len(rows) / common):
        copies, again = common, cells.index[pd.Series(rows).duplicated()]
    else:
        return
    raise InputError(
        f"{table.name} holds every row {copies} times, as if it was pasted in again: see "
        f"{lines(again)}. That would count each tree more than once. Remove the copies. If they "
        "are different trees, give `--allow repeats`."
    )


def refuse_long_table(table: Table, dead: pd.Series, options: Options) -> None:
    """Stop at one row per tree per census, where rows should be intervals that start alive.

    Trees recur in both. But only in the first do the dead stay dead in later rows, or does no
    tree die in its first row.
    """
    for tree, census, key, time, guessed in _histories(table, options):
        order = np.lexsort((census, tree))
        died, line = dead.to_numpy(dtype=bool)[order], dead.index[order]
        later = np.diff(tree[order], prepend=-1) == 0
        after_death = later & np.roll(died, 1)
        # A column that is only guessed to name the trees needs a sign far beyond chance.
        chance = 1e-6 if guessed else 1
        stay_dead = after_death.any() and died[after_death].mean() > (1 + died.mean()) / 2
        if stay_dead and died.mean() ** died[after_death].sum() <= chance:
            sign = f"trees die a second time on {lines(sorted(line[after_death & died]))}"
        elif options.interval is None and _none_die_at_first(died, later, min(chance, 0.01)):
            sign = f"no tree is dead in its first row, as on {lines(sorted(line[~later]))}"
        else:
            continue
        tag, when = shlex.quote(key[0]), shlex.quote(time)
        raise InputError(
            f"{table.name} seems to have one row per tree per census (each {key[0]!r} recurs by "
            f"{time!r}): {sign}. Give `--id {tag}` and `--census {when}`, with any further "
            "columns that identify a tree, and tsuga will make the intervals. If each row is "
            "already an interval that the tree began alive, give `--allow repeats`."
        )


def _none_die_at_first(died: np.ndarray, later: np.ndarray, chance: float) -> bool:
    """Whether all deaths fall in later rows, and there are too many for that to be chance."""
    return not died[~later].any() and bool(later.mean() ** died.sum() < chance)


def _histories(
    table: Table, options: Options
) -> Iterator[tuple[np.ndarray, np.ndarray, tuple[str, ...], str, bool]]:
    """Each way to number trees and censuses under which trees recur, once per census."""
    outcomes = (options.status, options.interval, *options.counts())
    names = [name for name in table.header if name and name not in outcomes]
    times = [name for name in names if _TIME.search(name_key(name)) or _has_years(table[name])]
    if not times:
        return
    # Tags may start afresh in each plot, and a stem may need both its tree's tag and its own.
    places = [name for name in names if _PLACE.search(name_key(name)) or name == options.plot]
    places = [name for name in places if name not in times] + species_columns(table)
    tags = [name for name in names if _TREE.fullmatch(name_key(name))]
    guesses = [] if tags else [name for name in names[1:20] if name not in (*times, *places)]
    tags = tags or [name for name in names[:1] if name not in times]
    keys = [*((tag,) for tag in (*tags, *guesses)), tuple(tags)]
    censuses = cache(lambda time: in_order(table.labels(time)).cat.codes.to_numpy())
    place = [pd.Series(numbered([table[name] for name in places]))] if places else []
    for key in filter(None, dict.fromkeys(keys)):
        tree = numbered([*(table[name] for name in key), *place])
        repeats = len(tree) - tree.max() - 1
        for time in times if repeats >= len(tree) / 5 else ():
            census = censuses(time)
            clashes = pd.DataFrame({"tree": tree, "census": census}).duplicated().sum()
            if clashes <= repeats / 20:
                yield tree, census, key, time, key[0] in guesses


def _has_years(cells: pd.Series) -> bool:
    return all(_YEAR.fullmatch(label(cell)) for cell in cells.iloc[:: 1 + len(cells) // 50])
