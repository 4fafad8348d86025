"""From one row per tree per census to one row per interval that a tree began alive."""

from dataclasses import replace

import numpy as np
import pandas as pd

from tsuga.arrays import Bools, Ints
from tsuga.errors import InputError
from tsuga.reading.account import Cases, Filter
from tsuga.reading.dates import Times, as_dates, read_times
from tsuga.reading.histories import Histories, follow
from tsuga.reading.keys import key_labels, number_keys
from tsuga.reading.options import END_CENSUS, END_YEAR, INTERVAL, Options
from tsuga.reading.outcomes import first_reason, read_status
from tsuga.reading.table import Table
from tsuga.wording import LINES_PER_FILE, count, lines, listing, refuse_cells

_RARE = 0.05  # a share of records that can be slips, and is too small to be the design


def pair_censuses(table: Table, options: Options) -> Table:
    """The records that start an interval, or would have if the tree had been found again.

    Their `fates` say how each ended. `options` must spell the columns as the table does.
    """
    census, status = str(options.census), table.labels(str(options.status))
    living, dead, codes = read_status(status, options)
    times = read_times(table, [census], options.date_order)
    time, known = times.values[:, 0], living | dead
    tree = _trees(table, options, known)
    dated = (tree >= 0) & ~np.isnan(time)
    order = np.flatnonzero(dated)[np.lexsort((time[dated], tree[dated]))]
    _refuse_duplicates(table, options, times, tree, order[known[order]])
    plot = table.find(options.plot)
    place = np.zeros(len(table)) if plot is None else table.labels(plot).cat.codes
    places = np.asarray(place, np.int64)[order]
    sorted_histories = follow(tree[order], time[order], living[order], dead[order], places)
    found = _in_table_order(sorted_histories, order, len(table))
    paired = found.end >= 0
    if not paired.any():
        raise InputError(
            f"No tree of {table.name} is alive at one census and recorded at a later one. Give "
            "every census, and check that --id names each tree alike in all of them."
        )
    # A death that cannot be dated is dropped as a death, so that the check for bias sees it.
    died_undated = found.alive & ~paired & np.isin(tree, tree[dead & ~dated])
    undated = living & ~dated
    only_undated = undated & (tree >= 0) & ~np.isin(tree, tree[found.alive])
    died_undated |= only_undated & np.isin(tree, tree[dead]) & ~_repeats(tree, undated)
    lost = found.alive & ~paired & found.due & ~died_undated
    faults = [
        (living & (tree < 0), f"missing {' or '.join(options.id)}"),
        (undated | died_undated, f"missing {census}"),
        (lost, "lost, with no later record as alive or dead"),
    ]
    died = np.select([paired, died_undated], [~found.alive[found.end], 1], np.nan)
    reason = first_reason(faults, table.cells.index)
    fates = pd.DataFrame({"died": died, "reason": reason, "censuses": found.censuses})
    kept = paired | lost | undated | died_undated
    left_out = {
        "dead, so no interval starts there": dead & ~kept,
        "alive at the last census, so no interval starts there": living & ~kept,
        f"{status.name} is neither a dead nor a living code": ~known,
    }
    filters = tuple(Filter(rule, int(rows.sum())) for rule, rows in left_out.items() if rows.any())
    cases = Cases(
        trees=len(np.unique(tree[known & (tree >= 0)])),
        intervals=int(paired.sum()),
        recruits=int(found.recruit.sum()),
        missed=int((found.censuses > 1).sum()),
        revived=int((found.alive & dead).sum()),
        lost=int(lost.sum()),
    )
    past = replace(table.past, filters=filters, codes=codes, cases=cases)
    start, end = time[kept], np.where(paired, time[found.end], np.nan)[kept]
    table = table.take(kept).with_columns(_ends(times, start, end))
    return replace(table, fates=fates[kept], past=past)


def _trees(table: Table, options: Options, known: Bools) -> Ints:
    tree = number_keys([key_labels(table, name) for name in options.id], options.spellings)
    if (nameless := known & (tree < 0)).any() and options.missing is None:
        raise InputError(
            f"Some records lack {' or '.join(map(repr, options.id))}, so their trees cannot be "
            f"followed: {lines(table.cells.index[nameless])}. Fill in every column of --id, or "
            "give `--missing drop` to leave those records out."
        )
    return tree


def _in_table_order(found: Histories, order: Ints, size: int) -> Histories:
    def spread(values: np.ndarray, other: int = 0) -> np.ndarray:
        full = np.full(size, other, dtype=values.dtype)
        full[order] = values
        return full

    fields = {name: spread(values) for name, values in vars(found).items()}
    return Histories(**fields | {"end": spread(np.append(order, -1)[found.end], -1)})


def _repeats(tree: Ints, among: Bools) -> Bools:
    return pd.Series(np.where(among, tree, -1)).duplicated().to_numpy() & among


def _ends(times: Times, start: np.ndarray, end: np.ndarray) -> dict[str, object]:
    columns: dict[str, object] = {END_CENSUS: as_dates(end) if times.kind == "dates" else end}
    if times.kind != "census numbers":
        columns |= {END_YEAR: times.calendar_years(end), INTERVAL: times.between(start, end)}
    return columns


def _refuse_duplicates(
    table: Table, options: Options, times: Times, tree: Ints, order: Ints
) -> None:
    """Where each tree has its own date, the same census is a rare repeat within days or a file."""
    same = np.diff(tree[order]) == 0
    first, second = order[:-1][same], order[1:][same]
    gap, line = times.values[second, 0] - times.values[first, 0], table.cells.index.to_numpy()
    twice, way_on = gap == 0, ""
    by_day = times.kind == "dates" or (gap % 1 > 0).any()
    if len(gap) and by_day and not twice.any() and "repeats" not in options.allow:
        one_file = line[first] // LINES_PER_FILE == line[second] // LINES_PER_FILE
        for suspect in (gap < np.median(gap) / 10, one_file):
            twice |= suspect & (suspect.sum() <= max(_RARE * len(gap), len(gap) > 2))
        way_on = " If they are separate visits, give `--allow repeats`."
    if twice.any():
        at = [first[twice][0], second[twice][0]]
        rows = table.take(np.array(at))
        name = ", ".join(f"{column} = {rows.labels(column).iloc[0]}" for column in options.id)
        when = listing(rows.labels(str(options.census)).unique())
        others = f", and {count(twice.sum() - 1, 'other record')} too" if twice.sum() > 1 else ""
        raise InputError(
            f"The tree with {name} is recorded twice in one census ({when}), on "
            f"{lines(sorted(line[at]))}{others}. Correct those records. If tags start afresh in "
            f"each plot, or a tree has several stems, name all those columns in --id.{way_on}"
        )


def with_interval(table: Table, options: Options) -> Table:
    """The table of --dates, with the years between the two as a column."""
    times = read_times(table, options.dates, options.date_order)
    if times.kind == "census numbers":
        raise InputError(
            f"--dates needs dates or years, and {options.dates[0]!r} has neither. If a column "
            "holds the time between censuses, name it with --interval."
        )
    start, end = times.values.T
    refuse_cells(
        table.labels(options.dates[1])[end < start],
        f"{options.dates[1]!r} is before {options.dates[0]!r}",
        "Name the earlier column first in --dates, or correct those rows.",
    )
    return table.with_columns(_ends(times, start, end))
