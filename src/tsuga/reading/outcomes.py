"""Each row's trees and deaths, from counts or from a status code."""

import re

import numpy as np
import pandas as pd

from tsuga import limits
from tsuga.errors import InputError
from tsuga.reading.account import Code
from tsuga.reading.labels import fold, matches
from tsuga.reading.options import Options
from tsuga.reading.table import Table
from tsuga.wording import listing, refuse_cells

_NOT_ALIVE = re.compile(
    r"dead|died|kill|snag|miss|unk|lost|gone|not.?f|cut|harvest|remov|\?|^(x|-|-9+|none)$"
)


def read_outcomes(table: Table, options: Options) -> tuple[pd.DataFrame, tuple[Code, ...]]:
    """Columns `trials`, `died` and, where a row cannot be used, the `reason`."""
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
        "Correct those rows; --trials counts the trees alive at the start.",
    )
    reasons = [
        (trials == 0, "no trees"),
        *((c.isna(), f"missing {c.name}") for c in given.values()),
    ]
    died = part if "died" in given else trials - part
    return pd.DataFrame({"trials": trials, "died": died, "reason": first_reason(reasons)}), ()


def read_count(table: Table, name: str) -> pd.Series:
    counts = table.numbers(name)
    whole = counts.round()
    refuse_cells(
        counts[(whole < 0) | ((counts - whole).abs() > 1e-9)],
        f"Column {name!r} has counts that are negative or fractional",
        "It must count whole trees, not a proportion or a density.",
    )
    refuse_cells(
        counts[counts > limits.TREES_A_ROW],
        f"Column {name!r} is above the limit of {limits.TREES_A_ROW:,} trees a row",
        "Check that it counts trees, or split those rows.",
    )
    return whole


def first_reason(faults: list[tuple[pd.Series, str]]) -> pd.Series:
    """For each row, the reason of the first fault that it has, or None."""
    chosen = np.select([fault for fault, _ in faults], range(len(faults)), len(faults))
    reasons = np.array([*(reason for _, reason in faults), None], dtype=object)
    return pd.Series(reasons[chosen], index=faults[0][0].index, dtype=object)


def check_dead_codes(status: pd.Series, options: Options) -> None:
    """A misspelt --dead would make a forest in which nothing dies."""
    if not options.alive and not matches(status, options.dead, options.spellings).any():
        raise InputError(
            f"No row of {status.name!r} has the --dead codes {listing(options.dead)}. It has: "
            f"{listing(status.cat.categories, 20)}. If no tree died, name the codes with --alive."
        )


def _from_status(status: pd.Series, options: Options) -> tuple[pd.DataFrame, tuple[Code, ...]]:
    limits.refuse_above(100, len(status.cat.categories), "status codes", "Check --status.")
    dead = matches(status, options.dead, options.spellings)
    if options.alive:
        alive = matches(status, options.alive, options.spellings)
        refuse_cells(status[dead & alive], "A code is in --dead and in --alive", "Choose one.")
    else:
        alive = status.notna() & ~dead
        _refuse_doubtful(status[alive], options.dead)
    known = dead | alive
    reason = first_reason(
        [
            (~known & status.isna(), f"missing {status.name}"),
            (~known, f"{status.name} in neither --dead nor --alive"),
        ]
    )
    reading = np.select([dead, alive], ["dead", "alive"], "dropped")
    read = pd.DataFrame({"how": reading, "code": status.astype(object).fillna("(missing)")})
    tally = read.groupby(["how", "code"]).size().reset_index().to_numpy()
    codes = tuple(Code(code, how, int(rows)) for how, code, rows in tally)
    died = dead.astype(float).where(known)
    return pd.DataFrame({"trials": 1.0, "died": died, "reason": reason}), codes


def _refuse_doubtful(others: pd.Series, dead: tuple[str, ...]) -> None:
    """Stop at a code that reads like a death or a loss, or that begins as a dead code does."""
    initials = tuple(fold(code)[0] for code in dead if code[:1].isalpha())
    codes = [str(code) for code in others.unique()]
    doubtful = [c for c in codes if _NOT_ALIVE.search(fold(c)) or fold(c).startswith(initials)]
    refuse_cells(
        others[others.isin(doubtful)],
        f"The status {listing(doubtful)} is not in --dead, yet may not mean alive",
        "Add it to --dead, or list the living codes with --alive; rows in neither are dropped.",
    )
