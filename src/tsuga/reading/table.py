"""A table as the user wrote it: cells not yet interpreted, columns found by forgiving names."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from tsuga.errors import InputError
from tsuga.reading.labels import fold, label, read_labels
from tsuga.reading.numbers import marks_shown, parse_numbers
from tsuga.wording import listing, nearest, refuse_cells


def name_key(name: object) -> str:
    """`Tot annual PP`, `tot.annual.pp` and `tot_annual_pp` name one column."""
    return re.sub(r"[ _.]", "", fold(label(name)))


def find_name(name: str, names: Sequence[str]) -> str | None:
    """The one of `names` that `name` means. An exact match wins, so `n` and `N` can differ."""
    key = name_key(name)
    found = [other for other in names if other == name]
    found = found or [other for other in names if other and name_key(other) == key]
    if len(found) > 1:
        raise InputError(
            f"Several columns could be {name!r}: {listing(found)}. Rename all but one."
        )
    return found[0] if found else None


@dataclass(frozen=True, eq=False)
class Table:
    name: str
    header: tuple[str, ...]
    cells: pd.DataFrame  # indexed by line; columns go by position, as names can repeat
    top: pd.DataFrame  # the file's first rows, whatever is later filtered out
    decimal: str | None = None
    semicolons: bool = False
    sheet: str | None = None

    def __len__(self) -> int:
        return len(self.cells)

    def __getitem__(self, name: str) -> pd.Series:
        return self.cells.iloc[:, self.header.index(name)].rename(name)

    def take(self, index: pd.Series | np.ndarray) -> Self:
        return replace(self, cells=self.cells.iloc[np.asarray(index)])

    def find(self, name: str | None) -> str | None:
        return None if name is None else find_name(name, self.header)

    def require(self, name: str, remedy: str) -> str:
        if (found := self.find(name)) is None:
            names = [other for other in self.header if other]
            raise InputError(
                f"{self.name} has no column {name!r}.{nearest(name, names)} "
                f"Its columns are: {listing(names, 40)}. {remedy}"
            )
        return found

    def labels(self, name: str) -> pd.Series:
        return read_labels(self[name])

    def parse(self, name: str) -> tuple[pd.Series, pd.Series]:
        """The column's numbers, and its cells that are neither a number nor missing."""
        return parse_numbers(self[name], self.decimal, self._file_decimal)

    def numbers(self, name: str, remedy: str = "") -> pd.Series:
        numbers, bad = self.parse(name)
        remedy = f"Write a number or leave the cell empty; delete rows of units or notes. {remedy}"
        refuse_cells(bad, f"Column {name!r} has cells that are not numbers", remedy.strip())
        return numbers

    def _file_decimal(self, seen: str) -> str | None:
        marks = marks_shown(self.top.to_numpy(dtype=object).ravel())
        if not marks and seen == "." and not self.semicolons:
            return "."
        return marks.pop() if len(marks) == 1 else None
