"""The account of a file's rows: those filtered out, those dropped, and how codes were read."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from tsuga.wording import count, lines, listing


class Filter(NamedTuple):
    rule: str
    rows: int  # left out


class Code(NamedTuple):
    code: str
    reading: str  # dead, alive or dropped
    rows: int


class Match(NamedTuple):
    """One join."""

    table: str
    on: str
    columns: Sequence[str]  # that it brought
    shadowed: Sequence[str]  # that it did not, because the data have their own
    unmatched: int  # rows

    def __str__(self) -> str:
        own = f"; {listing(self.shadowed)} not taken, as the data have their own"
        return (
            f"Joined: {listing(self.columns, 20) or 'no column'} from {self.table}, on {self.on}; "
            f"{count(self.unmatched, 'row')} with no match{own if self.shadowed else ''}"
        )


class Cases(NamedTuple):
    """What the trees' histories held, before any filter."""

    trees: int
    intervals: int
    recruits: int
    missed: int
    revived: int
    lost: int

    def describe(self) -> list[str]:
        return [
            f"Censuses: {count(self.trees, 'tree')} with {count(self.intervals, 'interval')}",
            f"  recruited, and at risk from when first seen alive: {count(self.recruits, 'tree')}",
            f"  missed and found later, so one longer interval: {count(self.missed, 'interval')}",
            f"  dead between two living records, so alive: {count(self.revived, 'record')}",
            f"  lost, and not counted as surviving: {count(self.lost, 'tree')}",
        ]


@dataclass(frozen=True)
class Past:
    """What was done to the files to make one table of them."""

    files: tuple[str, ...] = ()  # the data's, and then the joined ones
    joins: tuple[Match, ...] = ()
    cases: Cases | None = None
    filters: tuple[Filter, ...] = ()
    codes: tuple[Code, ...] = ()


@dataclass(frozen=True, eq=False)
class Account:
    """Every row read is filtered out, dropped for a fault, or used."""

    read: int
    filters: tuple[Filter, ...]
    codes: tuple[Code, ...]
    dropped: pd.DataFrame  # line, reason, trials, died; a count is <NA> where the file has none
    bias: str | None  # a sentence, if dropping moved overall mortality
    files: tuple[str, ...] = ()
    joins: tuple[Match, ...] = ()
    cases: Cases | None = None

    @property
    def filtered(self) -> int:
        return sum(step.rows for step in self.filters)

    @property
    def counted(self) -> str:
        """What is at risk. Over several censuses, one tree is counted once per interval."""
        return "tree interval" if self.cases and self.cases.intervals > self.cases.trees else "tree"

    def describe(self) -> list[str]:
        text = [*map(str, self.joins), *(self.cases.describe() if self.cases else ())]
        text += [f"Filtered out: {count(rows, 'row')}, {rule}" for rule, rows in self.filters]
        if self.codes:
            text.append("Status codes:")
            text += [f"  {code}: {how}, {count(rows, 'row')}" for code, how, rows in self.codes]
        text.append(f"Dropped: {_losses(self.dropped) if len(self.dropped) else 'no rows'}")
        for reason, rows in self.dropped.groupby("reason", sort=False):
            text.append(f"  {reason}: {_losses(rows)}; {lines(rows['line'], self.files)}")
        return text


def dropped_table(rows: pd.DataFrame) -> pd.DataFrame:
    types = {"line": "int64", "reason": "str", "trials": "Int64", "died": "Int64"}
    return rows[list(types)].astype(types).reset_index(drop=True)


def bias_of_dropping(counts: pd.DataFrame, lost: pd.Series) -> str | None:
    """Say so if losing rows moves mortality by over a tenth, and by more than chance.

    Chance is the loss of as many rows at random. Rows are the unit, not trees, because deaths
    cluster in plots and a binomial test would call that a bias.
    """
    trials, died, gone = counts["trials"].to_numpy(), counts["died"].to_numpy(), lost.to_numpy()
    n, m = len(gone), gone.sum()
    if not 0 < m < n:
        return None
    before, after = died.sum() / trials.sum(), died[~gone].sum() / trials[~gone].sum()
    excess = died - before * trials
    variance = m * (n - m) / (n * (n - 1)) * np.sum(excess**2)
    if abs(after - before) <= before / 10 or excess[gone].sum() ** 2 <= 1.96**2 * variance:
        return None
    return (
        f"Dropping {count(m, 'incomplete row')}, with {died[gone].sum():,.0f} of "
        f"{count(died.sum(), 'death')}, moves mortality from {before:.2%} to {after:.2%}."
    )


def _losses(rows: pd.DataFrame) -> str:
    trees, deaths = count(rows["trials"].sum(), "tree"), count(rows["died"].sum(), "death")
    return f"{count(len(rows), 'row')} ({trees}, {deaths})"
