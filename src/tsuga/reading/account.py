"""The account of a file's rows: those filtered out, those dropped, and how codes were read."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from tsuga.wording import count, lines


class Filter(NamedTuple):
    rule: str
    rows: int  # left out


class Code(NamedTuple):
    code: str
    reading: str  # dead, alive or dropped
    rows: int


@dataclass(frozen=True, eq=False)
class Account:
    """Every row read is filtered out, dropped for a fault, or used."""

    read: int
    filters: tuple[Filter, ...]
    codes: tuple[Code, ...]
    dropped: pd.DataFrame  # line, reason, trials, died; a count is <NA> where the file has none
    bias: str | None  # a sentence, if dropping moved overall mortality

    @property
    def filtered(self) -> int:
        return sum(step.rows for step in self.filters)

    def describe(self) -> list[str]:
        text = [f"Filtered out: {count(rows, 'row')}, {rule}" for rule, rows in self.filters]
        if self.codes:
            text.append("Status codes:")
            text += [f"  {code}: {how}, {count(rows, 'row')}" for code, how, rows in self.codes]
        text.append(f"Dropped: {_losses(self.dropped) if len(self.dropped) else 'no rows'}")
        for reason, rows in self.dropped.groupby("reason", sort=False):
            text.append(f"  {reason}: {_losses(rows)}; {lines(rows['line'])}")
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
