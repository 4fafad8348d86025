"""A table as the user wrote it: cells not yet interpreted, columns found by forgiving names."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Self

import numpy as np
import pandas as pd

from tsuga import limits
from tsuga.errors import InputError
from tsuga.reading.account import Past
from tsuga.reading.labels import fold, label, read_labels, settle_spellings
from tsuga.reading.numbers import marks_shown, parse_numbers
from tsuga.wording import LINES_PER_FILE, listing, nearest, refuse_cells

TOP = 200  # rows searched for the header, and for the decimal mark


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
    point_assumed: bool = True  # whether 1.234 is a decimal when nothing else shows it
    sheet: str | None = None
    na: tuple[str, ...] = ()
    # A table that was made from others has these too. All are indexed by line, filtered or not.
    files: Mapping[int, "Table"] = field(default_factory=dict)  # by the number in their line keys
    homes: Mapping[str, pd.Series] = field(default_factory=dict)  # where joined cells came from
    fates: pd.DataFrame | None = None  # of intervals: died, censuses spanned, reason if unusable
    past: Past = field(default_factory=Past)

    @classmethod
    def from_cells(cls, name: str, header: Iterable[object], cells: pd.DataFrame) -> Self:
        names = tuple("" if cell is None else label(cell) for cell in header)
        return cls(name, names, cells, cells.iloc[:TOP])

    @classmethod
    def from_frame(cls, name: str, frame: pd.DataFrame) -> Self:
        """Rows get the lines that they would have in a CSV file, where the header is line 1."""
        limits.refuse_rows(len(frame))
        if levels := [level for level in frame.index.names if level and level not in frame.columns]:
            frame = frame.reset_index(levels)
        return cls.from_cells(name, frame.columns, frame.set_axis(pd.RangeIndex(2, len(frame) + 2)))

    @property
    def title(self) -> str:
        return f"{self.name}, sheet {self.sheet}" if self.sheet else self.name

    def __len__(self) -> int:
        return len(self.cells)

    def __getitem__(self, name: str) -> pd.Series:
        return self.cells.iloc[:, self.header.index(name)].rename(name)

    def take(self, index: pd.Series | np.ndarray) -> Self:
        return replace(self, cells=self.cells.iloc[np.asarray(index)])

    def assign(self, name: str, values: pd.Series) -> Self:
        cells = self.cells.copy()
        cells.isetitem(self.header.index(name), values.to_numpy())
        return replace(self, cells=cells)

    def with_columns(self, columns: Mapping[str, object]) -> Self:
        added = pd.DataFrame(dict(columns), index=self.cells.index)
        cells = pd.concat([self.cells, added], axis=1, ignore_index=True)
        return replace(self, header=(*self.header, *columns), cells=cells)

    def cited(self, values: pd.Series) -> pd.Series:
        """A column's values under the lines on which they are written, if a join brought them."""
        home = self.homes.get(str(values.name))
        return values if home is None else values.set_axis(pd.Index(home.loc[values.index]))

    def by_file(self, names: Sequence[str]) -> Iterator[tuple["Table", np.ndarray]]:
        """Some columns with one home, as a table per file, and the positions of its rows."""
        if not self.files:
            yield self, np.arange(len(self))
            return
        cells = pd.concat([self[name] for name in names], axis=1)
        cells.index = self.cited(self[names[0]]).index
        numbers = pd.Series(cells.index // LINES_PER_FILE)
        for number, at in numbers.groupby(numbers).indices.items():
            file = self.files[int(str(number))]
            yield replace(file, header=tuple(names), cells=cells.iloc[at]), np.asarray(at)

    def unmatched(self, name: str) -> tuple[pd.Series, str] | None:
        """The rows for which a join found no value of the column, and that reason."""
        if (home := self.homes.get(name)) is None:
            return None
        file = self.files[home.iloc[0] // LINES_PER_FILE]
        return home.loc[self.cells.index] % LINES_PER_FILE == 0, f"no match in {file.title}"

    def find(self, name: str | None) -> str | None:
        return None if name is None else find_name(name, self.header)

    def require(self, name: str, remedy: str) -> str:
        if (found := self.find(name)) is None:
            joined = [self.files[n].header for n in list(self.files)[::-1][: len(self.past.joins)]]
            names = [n for n in dict.fromkeys(chain(self.header, *joined)) if n]
            raise InputError(
                f"{self.name} has no column {name!r}.{nearest(name, names)} "
                f"Its columns are: {listing(names, 40)}. {remedy}"
            )
        return found

    def codes(self, name: str) -> list[str]:
        """The column's codes for a missing value: those for every column, and `name=CODE`."""
        parts = (code.rpartition("=") for code in self.na)
        return [code for column, _, code in parts if name_key(column) in ("", name_key(name))]

    def labels(self, name: str) -> pd.Series:
        return read_labels(self[name], self.codes(name))

    def settled(self, name: str, spellings: str | None) -> pd.Series:
        """The labels, once it is settled whether those spelt nearly alike are the same."""
        labels = settle_spellings(self.cited(self.labels(name)), spellings)
        return labels.set_axis(self.cells.index)

    def holds(self, name: str, values: Sequence[str]) -> bool:
        """Whether any cell is one of `values`, even if they are codes for a missing value."""
        return bool(read_labels(self[name], ()).isin(values).any())

    def parse(self, name: str) -> tuple[pd.Series, pd.Series]:
        """The column's numbers, and its cells that are neither a number nor missing."""
        if not self.files or not len(self):
            return parse_numbers(self[name], self.codes(name), self.decimal, self._file_decimal)
        values, others = np.empty(len(self)), []
        for part, at in self.by_file([name]):  # each file has its own decimal mark
            values[at], bad = part.parse(name)
            others.append(bad[~bad.index.duplicated()])
        return pd.Series(values, self.cells.index, name=name), pd.concat(others)

    def numbers(self, name: str, remedy: str = "") -> pd.Series:
        numbers, bad = self.parse(name)
        remedy = (
            "Write a number, leave the cell empty, or name a code for a missing value with --na. "
            f"Delete any rows of units or notes. {remedy}"
        )
        refuse_cells(bad, f"Column {name!r} has cells that are not numbers", remedy.strip())
        return numbers

    def _file_decimal(self, likely_point: bool) -> str | None:
        marks = marks_shown(self.top.to_numpy(dtype=object).ravel())
        if not marks and likely_point and self.point_assumed:
            return "."
        return marks.pop() if len(marks) == 1 else None


def empty_rows(cells: pd.DataFrame) -> np.ndarray:
    empty = np.ones(len(cells), dtype=bool)
    for _, column in cells.items():
        left = column[empty]
        blank = left.isna()
        if not pd.api.types.is_numeric_dtype(left):
            blank |= left.astype(str).str.strip() == ""
        empty[empty] = blank.to_numpy()
    return empty
