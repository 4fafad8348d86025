"""Each row's trees and deaths, from counts or from a status code."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from tsuga import limits
from tsuga.arrays import Bools
from tsuga.errors import InputError
from tsuga.reading.account import Code
from tsuga.reading.labels import fold, label, matches
from tsuga.reading.options import ALL_OTHERS, Options
from tsuga.reading.table import Table
from tsuga.wording import count, lines, listing, refuse_cells


def read_outcomes(table: Table, options: Options) -> tuple[pd.DataFrame, tuple[Code, ...]]:
    """Columns `trials`, `died` and, where a row cannot be used, the `reason`."""
    _refuse_zero_as_a_code(table, options)
    if table.fates is not None:
        fates = table.fates.loc[table.cells.index]
        return fates[["died", "reason"]].assign(trials=1.0), table.past.codes
    if options.status is not None:
        return _from_status(table.labels(options.status), options)
    names = {"died": options.died, "survived": options.survived, "trials": options.trials}
    given = {role: read_count(table, name) for role, name in names.items() if name is not None}
    trials = given["trials"] if "trials" in given else given["died"] + given["survived"]
    part = given["died"] if "died" in given else given["survived"]
    over = part > trials
    refuse_cells(
        part[over].astype(int).astype(str) + " of " + trials[over].astype(int).astype(str),
        f"{part.name!r} is above {trials.name!r}",
        "Correct those rows; --trials counts the trees alive at the start. If a number stands "
        "for a missing count, name it with --na.",
    )
    missing = ((counts.isna(), f"missing {counts.name}") for counts in given.values())
    reason = first_reason([(trials == 0, "no trees"), *missing], trials.index)
    died = part if "died" in given else trials - part
    return pd.DataFrame({"trials": trials, "died": died, "reason": reason}), ()


def _refuse_zero_as_a_code(table: Table, options: Options) -> None:
    """Dropping the rows in which no tree died, or none survived, would bias mortality."""
    for name in (options.died, options.survived, options.status):
        if name is not None and "0" in map(label, table.na) and table.holds(name, ["0"]):
            raise InputError(
                f"`--na 0` would also drop every row in which {name!r} is 0, and so bias "
                "mortality. Name the column in which 0 is a missing value, as in `--na COLUMN=0`."
            )


def read_count(table: Table, name: str) -> pd.Series:
    counts = table.numbers(name)
    whole = counts.round()
    refuse_cells(
        counts[(whole < 0) | ((counts - whole).abs() > 1e-9)],
        f"Column {name!r} has counts that are negative or fractional",
        "It must count whole trees, not a proportion or a density. If a number stands for a "
        "missing count, name it with --na.",
    )
    refuse_cells(
        counts[counts > limits.TREES_PER_ROW],
        f"Column {name!r} is above the limit of {limits.TREES_PER_ROW:,} trees per row",
        "Check that it counts trees, or split those rows.",
    )
    return whole


def first_reason(faults: Sequence[tuple[pd.Series | Bools, str]], index: pd.Index) -> pd.Series:
    """For each row, the reason of the first fault that it has, or None."""
    reasons = np.full(len(index), None)
    for rows, reason in reversed(faults):
        reasons[np.asarray(rows)] = reason
    return pd.Series(reasons, index, dtype=object)


def check_codes_occur(status: pd.Series, options: Options) -> None:
    """A misspelt code would make a forest in which nothing dies, or everything does."""
    dead = matches(status, options.dead, options.spellings)
    has = f"It has: {listing(status.cat.categories, 20)}."
    if options.alive in ((), ALL_OTHERS):
        if not dead.any():
            raise InputError(
                f"No row of {status.name!r} has the code {listing(options.dead)} of --dead. {has} "
                "If no tree died, list the living codes with --alive."
            )
    elif status[~dead].count() and not matches(status, options.alive, options.spellings).any():
        raise InputError(
            f"No row of {status.name!r} has the code {listing(options.alive)} of --alive. {has} "
            "If no tree survived, choose the dead with --where and give `--alive '*'`."
        )


def check_one_living_code(status: pd.Series, options: Options) -> None:
    """Of several codes left over, some may mean lost, cut, long dead or not yet recruited."""
    limits.refuse_above(100, len(status.cat.categories), "status codes", "Check --status.")
    others = status[~matches(status, options.dead, options.spellings)].dropna()
    rows = others.cat.remove_unused_categories().value_counts()
    if not options.alive and len({fold(str(code)) for code in rows.index}) > 1:
        tally = [f"{code} ({count(n, 'row')})" for code, n in rows.items()]
        raise InputError(
            f"Column {status.name!r} has several codes that are not in --dead: "
            f"{listing(tally, 20)}. Those other than {rows.index[0]} are on "
            f"{lines(others.index[others != rows.index[0]])}. List the codes that mean alive with "
            "--alive; rows with any other are dropped. If all mean alive, give `--alive '*'`."
        )


def read_status(status: pd.Series, options: Options) -> tuple[Bools, Bools, tuple[Code, ...]]:
    """Which rows are alive, which are dead, and how each code was read."""
    check_one_living_code(status, options)
    dead = matches(status, options.dead, options.spellings)
    if options.alive not in ((), ALL_OTHERS):
        alive = matches(status, options.alive, options.spellings)
        refuse_cells(status[dead & alive], "A code is in --dead and in --alive", "Choose one.")
    else:
        alive = status.notna() & ~dead
    codes = tuple(
        Code(code, reading, int(rows))
        for reading, own in (("alive", alive), ("dead", dead), ("dropped", ~alive & ~dead))
        for code, rows in sorted(
            ("(missing)" if pd.isna(code) else str(code), rows)
            for code, rows in status[own].value_counts(dropna=False).to_dict().items()
        )
        if rows
    )
    return alive.to_numpy(), dead.to_numpy(), codes


def _from_status(status: pd.Series, options: Options) -> tuple[pd.DataFrame, tuple[Code, ...]]:
    alive, dead, codes = read_status(status, options)
    known, unknown = dead | alive, f"{status.name} is neither a dead nor a living code"
    faults = ((status.isna() & ~known, f"missing {status.name}"), (~known, unknown))
    reason = first_reason(faults, status.index)
    died = np.where(known, dead, np.nan)
    return pd.DataFrame({"trials": 1.0, "died": died, "reason": reason}), codes
