"""Several files as one table, with their columns matched by name."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import pandas as pd

from tsuga.errors import InputError
from tsuga.reading.table import Table, find_name
from tsuga.wording import LINES_PER_FILE, listing


def numbered_file(table: Table, number: int) -> Table:
    """The table with its file's number in every line key."""
    return replace(table, cells=table.cells.set_axis(table.cells.index + number * LINES_PER_FILE))


def stack(tables: Sequence[Table]) -> Table:
    if len(tables) == 1:
        return tables[0]
    files = {number: numbered_file(table, number) for number, table in enumerate(tables, 1)}
    header: list[str] = []
    for table in tables:
        header += [n for n in table.header if n and not _has(header, n)]
    columns = [_stacked(files.values(), name) for name in header]
    return replace(
        tables[0],
        name=listing([table.name for table in tables]),
        header=tuple(header),
        cells=pd.concat(columns, axis=1, ignore_index=True),
        sheet=None,
        files=files,
    )


def refuse_absent_columns(table: Table, names: Collection[str]) -> None:
    """A file that lacks a column would otherwise lose all its rows."""
    for name in set(filter(None, map(table.find, names))) - set(table.homes):
        for number in pd.unique(table.cells.index // LINES_PER_FILE):
            if number:
                table.files[number].require(name, "The other files have it.")


def _has(header: Sequence[str], name: str) -> bool:
    try:
        return find_name(name, header) is not None
    except InputError:  # a name that repeats is an error only once it is used
        return True


def _stacked(tables: Collection[Table], name: str) -> pd.Series:
    parts = [_column(table, name) for table in tables]
    kinds = {str(part.dtype) for part in parts}
    if len(kinds) > 1:  # left to pandas, long integers beside floats would be rounded
        parts = [part.astype(object) for part in parts]
    whole: pd.Series = pd.concat(parts)
    return whole.astype("category") if "category" in kinds else whole


def _column(table: Table, name: str) -> pd.Series:
    try:
        found = table.find(name)
    except InputError:
        found = None
    return table[found] if found else pd.Series(None, table.cells.index, dtype=object)
