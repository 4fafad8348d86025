"""Columns looked up in another table. A join never adds a row."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np
import pandas as pd

from tsuga.errors import InputError
from tsuga.reading.account import Match
from tsuga.reading.keys import key_labels, number_keys
from tsuga.reading.stacking import numbered_file
from tsuga.reading.table import Table
from tsuga.wording import LINES_PER_FILE, lines, listing


def join(
    table: Table,
    other: Table,
    number: int,
    on: Sequence[tuple[str, str]],
    wanted: Collection[str],
    spellings: str | None,
) -> Table:
    """Add the `wanted` columns that `other` has and `table` lacks. `number` is its file's."""
    other = numbered_file(other, number)
    keys = [(table.require(a, "Check --on."), other.require(b, "Check --on.")) for a, b in on]
    both = [
        pd.concat([key_labels(table, a), key_labels(other, b)]).astype("category").rename(a)
        for a, b in keys
    ]
    own, theirs = np.split(number_keys(both, spellings), [len(table)])
    used = (theirs >= 0) & np.isin(theirs, own)
    if not used.any():
        shown = (
            listing(side.labels(name).cat.categories, 3) or "no values"
            for side, name in zip((table, other), keys[0], strict=True)
        )
        raise InputError(
            f"No row of {table.name} has a match in {other.name}: {keys[0][0]!r} has "
            f"{next(shown)}, and {keys[0][1]!r} has {next(shown)}. Check --on."
        )
    offered = list(dict.fromkeys(filter(None, map(other.find, wanted))))
    names = [name for name in offered if not table.find(name)]
    partners, theirs = other.take(used), theirs[used]
    for name in names:
        _refuse_disagreement(partners, name, theirs, [b for _, b in keys])
    first = pd.Series(partners.cells.index, theirs).groupby(level=0).first()
    # A row with no match gets line 0 of the other file, which is empty in every column.
    nowhere = number * LINES_PER_FILE
    home = first.reindex(own, fill_value=nowhere).set_axis(table.cells.index)
    match = Match(
        other.title,
        ", ".join(a if a == b else f"{a} = {b}" for a, b in keys),
        tuple(names),
        tuple(n for n in offered if n not in names and n not in chain(*keys)),
        int((home == nowhere).sum()),
    )
    columns = {name: _looked_up(other[name], home) for name in names}
    return replace(
        table.with_columns(columns),
        files={**(table.files or {0: table}), number: other},
        homes={**table.homes, **dict.fromkeys(names, home)},
        past=replace(table.past, joins=(*table.past.joins, match)),
    )


def _looked_up(cells: pd.Series, home: pd.Series) -> pd.Series:
    exact = cells.convert_dtypes() if cells.dtype.kind in "iub" else cells  # gaps make floats
    return exact.reindex(home).set_axis(home.index)


def _refuse_disagreement(other: Table, name: str, keys: np.ndarray, on: list[str]) -> None:
    repeated = pd.Series(keys).duplicated(keep=False).to_numpy()
    if not repeated.any():
        return
    other, keys = other.take(repeated), keys[repeated]
    numbers, words = other.parse(name)
    values = numbers if words.empty else other.labels(name)
    differ = values.groupby(keys).transform("nunique", dropna=False).to_numpy() > 1
    if differ.any():
        rows = other.take(keys == keys[differ][0])
        key = ", ".join(f"{column} = {rows.labels(column).iloc[0]}" for column in on)
        raise InputError(
            f"{other.name} has several rows for {key} that differ in {name!r}: "
            f"{lines(rows.cells.index)}. A row can take only one value. Correct those rows, or "
            "add to --on the columns that tell them apart, such as the year."
        )
