"""Text files, with cells separated by commas, semicolons, tabs, bars or spaces."""

import csv
import io
import re
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from tsuga import limits
from tsuga.errors import InputError
from tsuga.reading.headers import find_header
from tsuga.reading.options import Options
from tsuga.reading.table import TOP, Table, empty_rows
from tsuga.wording import refuse_cells

_WAY_ON = "If the rows are as you meant them, give `--allow layout`."


def read_delimited(path: Path, keys: set[str], options: Options) -> Table:
    data = path.read_text(options.encoding or "utf-8-sig").replace("\0", "").rstrip().encode()
    if not data:
        raise InputError(f"{path.name} is empty. Export it again.")
    top = [line.decode() for line in islice(io.BytesIO(data), TOP)]
    sep = _separator(top, keys)
    records = _split(top, sep)
    grid, spans = _grid(path.name, data, sep, width=max(map(len, records), default=1))
    at = find_header(records, keys)[1]
    header, cells = records[at], grid.iloc[at + 1 :]
    if _has_row_names(header, cells, sep, quoted=top[grid.index[at] - 1].startswith('"')):
        header = ["", *header]
    surplus = cells.iloc[:, len(header) :]
    refuse_cells(
        surplus[~empty_rows(surplus)].sum(axis=1),
        "Some rows have more cells than the header",
        f"Name every column, and put quotes around cells that hold {sep!r}.",
    )
    cells = cells.iloc[:, : len(header)]
    if "layout" not in options.allow:
        _refuse_swallowed_rows(cells[spans[at + 1 :] > 1], sep)
        if sep == "," and len({len(row) for row in records[at:] if any(row)}) > 1:
            _refuse_split_numbers(cells, data)
    return replace(Table.from_cells(path.name, header, cells), point_assumed=sep in ", ")


def _separator(top: list[str], keys: set[str]) -> str:
    scores = {sep: find_header(_split(top, sep), keys)[0] for sep in ",;\t| "}
    best = max(",;\t|", key=scores.__getitem__)
    # Spaces split any text into more words, so only more of the wanted names speak for them.
    return " " if scores[" "][0] > scores[best][0] == 0 and _is_grid(_split(top, " ")) else best


def _is_grid(records: list[list[str]]) -> bool:
    return len({len(record) for record in records[1:] if record}) == 1 and len(records[-1]) > 1


def _split(top: list[str], sep: str) -> list[list[str]]:
    try:
        return list(csv.reader(top, delimiter=sep, skipinitialspace=True))
    except csv.Error:  # under the wrong separator, a whole row can be one oversized cell
        return []


def _grid(name: str, data: bytes, sep: str, width: int) -> tuple[pd.DataFrame, np.ndarray]:
    """Every cell as text, indexed by the line on which its row starts, and each row's lines."""
    n_lines = data.count(b"\n") + 1
    if n_lines > limits.ROWS + TOP:
        limits.refuse_rows(n_lines - 1)
    limits.refuse_above(limits.FILE_COLUMNS, width, "columns", "Remove unused columns.")
    limits.refuse_above(limits.CELLS, n_lines * width, "cells", "Remove unused columns.")
    try:
        grid = pd.read_csv(
            io.BytesIO(data),
            sep=sep,
            names=range(width),
            dtype=object,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except pd.errors.ParserError as error:
        raise InputError(
            f"{name} cannot be read ({str(error).strip()}). Put quotes around cells that hold "
            f'{sep!r}, and remove any lone ", such as a ditto mark.'
        ) from error
    spans = np.ones(len(grid), dtype=int)
    if len(grid) < n_lines:  # some quoted cell runs over several lines
        spans = sum((cells.str.count("\n").to_numpy() for _, cells in grid.items()), spans)
    return grid.set_axis(np.cumsum(spans) - spans + 1), spans


def _has_row_names(header: list[str], cells: pd.DataFrame, sep: str, quoted: bool) -> bool:
    """R's write.table starts each row with its name, and gives that column no heading."""
    if cells.shape[1] != len(header) + 1 or (cells.iloc[:, -1] == "").any():
        return False
    names = cells.iloc[:, 0]
    return names.is_unique and (quoted or (sep != "," and bool(names.str.isdigit().all())))


def _refuse_swallowed_rows(cells: pd.DataFrame, sep: str) -> None:
    """Two ditto marks are read as quotes, which make one cell of all the rows between them."""
    separator = re.escape(sep) + "(?! )"  # a comma in a sentence has a space after it
    for _, column in cells.items():
        breaks = column.str.count("\n")
        holds_rows = column.str.count(separator) >= breaks * max(cells.shape[1] - 1, 1)
        opens_alone = column.str.match(f"(?s) *[\n{sep}].*{re.escape(sep)}")
        refuse_cells(
            column[(breaks > 0) & (holds_rows | opens_alone)],
            'A " opens a cell that takes in the rows below it',
            f"Write out what each ditto mark stands for, or close the quote. {_WAY_ON}",
        )


def _refuse_split_numbers(cells: pd.DataFrame, data: bytes) -> None:
    """Unquoted, 1,050 is two cells. The second goes unseen if the last column may be empty."""
    records = csv.reader(io.StringIO(data.decode()), skipinitialspace=True)
    lengths = np.fromiter(map(len, records), dtype=int)[-len(cells) :]
    width, filled = cells.shape[1], ~empty_rows(cells)
    sound = cells[filled & (lengths <= width)]
    for at in range(width - 1, 0, -1):
        column = cells.iloc[:, at]
        if len(sound) and (sound.iloc[:, at] != "").all():
            return
        rows = cells[column != ""]
        pairs = rows.iloc[:, at - 1] + "," + rows.iloc[:, at]
        split = pairs.str.fullmatch(r"-?[1-9]\d?,0\d\d(\.\d+)?")
        if len(sound):
            split |= (lengths[column != ""] > width) & pairs.str.fullmatch(r".*,[\d.]+")
        refuse_cells(
            pairs[split],
            "A comma inside a cell seems to have pushed the cells after it into the next column",
            f"Write numbers without commas, or put quotes around them. {_WAY_ON}",
        )
        if not len(sound):
            return
