"""Readers. Each finds the table in one kind of file and numbers its rows by line."""

import csv
import io
import os
import warnings
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from tsuga import limits
from tsuga.errors import InputError
from tsuga.reading.labels import label
from tsuga.reading.options import Options
from tsuga.reading.table import Table, find_name, name_key
from tsuga.wording import listing, refuse_cells

Source: TypeAlias = str | os.PathLike[str] | pd.DataFrame
Records: TypeAlias = Sequence[Sequence[object]]

_TOP = 200  # rows searched for the header, and for the decimal mark
_UNREAD = (".xls", ".xlsb", ".ods", ".numbers", ".zip", ".gz")


def read_table(source: Source, wanted: Collection[str], options: Options) -> Table:
    """The table that has the most of the `wanted` column names in its header."""
    if isinstance(source, pd.DataFrame):
        table = _from_frame("the DataFrame", source)
    else:
        table = _read_file(Path(source).expanduser(), {name_key(name) for name in wanted}, options)
    if options.sheet is not None and table.sheet is None:
        raise InputError(f"{table.name} has no sheets; leave out --sheet.")
    table = table.take(~_empty_rows(table.cells))
    limits.refuse_rows(len(table))
    if not len(table):
        raise InputError(f"{table.name} has no rows of data below a header.")
    return replace(table, decimal=options.decimal)


def _read_file(path: Path, keys: set[str], options: Options) -> Table:
    if not path.is_file():
        raise InputError(f"{path} is a folder." if path.is_dir() else f"There is no file {path}.")
    limits.refuse_above(limits.BYTES, path.stat().st_size, "bytes", "Remove unused columns.")
    _refuse_empty(path, path.stat().st_size)
    suffix = path.suffix.lower()
    if suffix in _UNREAD:
        raise InputError(f"tsuga does not read {suffix} files. Save {path.name} as xlsx or CSV.")
    with _reading(path):
        if suffix in (".xlsx", ".xlsm"):
            return _read_workbook(path, keys, options.sheet)
        if suffix in (".rds", ".rda", ".rdata"):
            return _read_r(path, keys, options.sheet)
        if suffix in (".parquet", ".pq"):
            return _read_parquet(path)
        return _read_text(path, keys, options.encoding)


def _refuse_empty(path: Path, size: int) -> None:
    if not size:
        raise InputError(f"{path.name} is empty. Export it again.")


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    """The readers' libraries raise errors of many types on a damaged file, and warn of styles."""
    try:
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        raise InputError(
            f"{path.name} cannot be read ({str(error).strip() or type(error).__name__}). "
            "Check that it is whole and of the kind that its name says."
        ) from error


def _read_text(path: Path, keys: set[str], encoding: str | None) -> Table:
    try:
        data = path.read_text(encoding or "utf-8-sig").replace("\0", "").rstrip().encode()
    except UnicodeError as error:
        raise InputError(
            f"{path.name} is not {encoding or 'UTF-8'} text. Save it as 'CSV UTF-8', or name its "
            "encoding: --encoding cp1252 for Excel's plain CSV, utf-16 for its Unicode text."
        ) from error
    _refuse_empty(path, len(data))
    top = [line.decode() for line in islice(io.BytesIO(data), _TOP)]
    tops = {sep: _split(top, sep) for sep in ",;\t|"}
    sep = max(tops, key=lambda sep: _find_header(tops[sep], keys)[0])
    grid = _text_grid(data, sep, width=max(map(len, tops[sep]), default=1))
    at = _find_header(tops[sep], keys)[1]
    surplus = grid.iloc[at + 1 :, len(tops[sep][at]) :]
    refuse_cells(
        surplus[~_empty_rows(surplus)].sum(axis=1),
        "Some rows have more cells than the header",
        f"Name every column, and put quotes around cells that hold {sep!r}.",
    )
    return replace(
        _from_cells(path.name, grid.iloc[at], grid.iloc[at + 1 :]), semicolons=sep == ";"
    )


def _text_grid(data: bytes, sep: str, width: int) -> pd.DataFrame:
    """Every cell as text, indexed by the line on which its row starts."""
    n_lines = data.count(b"\n") + 1
    if n_lines > limits.ROWS + _TOP:
        limits.refuse_rows(n_lines - 1)
    limits.refuse_above(limits.FILE_COLUMNS, width, "columns", "Remove unused columns.")
    limits.refuse_above(limits.CELLS, n_lines * width, "cells", "Remove unused columns.")
    grid = pd.read_csv(
        io.BytesIO(data),
        sep=sep,
        names=range(width),
        dtype=object,
        na_filter=False,
        skip_blank_lines=False,
        skipinitialspace=True,
    )
    breaks = np.zeros(len(grid), dtype=int)
    if len(grid) < n_lines:  # some quoted cell runs over several lines
        breaks = sum((cells.str.count("\n").to_numpy() for _, cells in grid.items()), breaks)
    return grid.set_axis(np.cumsum(breaks + 1) - breaks)


def _split(top: list[str], sep: str) -> Records:
    try:
        return list(csv.reader(top, delimiter=sep, skipinitialspace=True))
    except csv.Error:  # under the wrong separator, a whole row can be one oversized cell
        return []


def _read_workbook(path: Path, keys: set[str], sheet: str | None) -> Table:
    from openpyxl import load_workbook  # type: ignore[import-untyped]

    with closing(load_workbook(path, read_only=True, data_only=True)) as book:
        for page in book.worksheets:
            page.reset_dimensions()  # some programs record a wrong size
        tops = {page.title: list(islice(page.values, _TOP)) for page in book.worksheets}
        sheet = _choose_sheet(path.name, tops, keys, sheet)
        at = _find_header(tops[sheet], keys)[1]
        header = tops[sheet][at] if tops[sheet] else ()
        width = max((i for i, cell in enumerate(header, 1) if cell is not None), default=1)
        rows = book[sheet].iter_rows(min_row=at + 2, max_col=width, values_only=True)
        filled = {line: row for line, row in enumerate(rows, at + 2) if row.count(None) < width}
    cells = pd.DataFrame(list(filled.values()), index=list(filled), dtype=object)
    return replace(_from_cells(path.name, header[:width], cells), sheet=sheet)


def _read_r(path: Path, keys: set[str], sheet: str | None) -> Table:
    import rdata

    read = rdata.read_rds if path.suffix.lower() == ".rds" else rdata.read_rda
    classes = dict(rdata.conversion.DEFAULT_CLASS_MAP)
    classes["Date"] = lambda days, _: pd.to_datetime(days, unit="D")
    content = read(path, constructor_dict=classes)
    if isinstance(content, pd.DataFrame):
        return _from_frame(path.name, content)
    named = content.items() if isinstance(content, dict) else ()
    frames = {str(name): value for name, value in named if isinstance(value, pd.DataFrame)}
    if not frames:
        raise InputError(f"{path.name} holds no data frame. Save one with saveRDS.")
    tops = {name: [list(frame.columns)] for name, frame in frames.items()}
    sheet = _choose_sheet(path.name, tops, keys, sheet)
    return replace(_from_frame(path.name, frames[sheet]), sheet=sheet)


def _read_parquet(path: Path) -> Table:
    if find_spec("pyarrow") is None:
        raise InputError("Parquet files need pyarrow: pip install 'tsuga[parquet]'.")
    from pyarrow import parquet  # type: ignore[import-untyped]

    limits.refuse_rows(parquet.read_metadata(path).num_rows)
    return _from_frame(path.name, pd.read_parquet(path))


def _find_header(top: Records, keys: set[str]) -> tuple[tuple[int, int], int]:
    """The score and position of the row with the most wanted names, then the most words."""
    scores = []
    for record in top:
        names = {name_key(cell) for cell in record if isinstance(cell, str)}
        scores.append((len(names & keys), sum(name[:1].isalpha() for name in names)))
        if keys and keys <= names:
            break
    best = max(scores, default=(0, 0))
    return best, scores.index(best) if scores else 0


def _choose_sheet(name: str, tops: Mapping[str, Records], keys: set[str], sheet: str | None) -> str:
    if sheet is not None:
        if (found := find_name(sheet, list(tops))) is None:
            raise InputError(f"{name} has no sheet {sheet!r}. It has: {listing(tops, 40)}.")
        return found
    scores = {title: _find_header(top, keys)[0] for title, top in tops.items()}
    best = max(scores, key=scores.__getitem__)
    rivals = [title for title in tops if scores[title][0] == scores[best][0] > 0]
    if len(rivals) > 1:
        raise InputError(f"{name} has several tables: {listing(rivals, 40)}. Choose with --sheet.")
    return best


def _from_cells(name: str, header: Iterable[object], cells: pd.DataFrame) -> Table:
    names = tuple("" if cell is None else label(cell) for cell in header)
    return Table(name, names, cells, cells.iloc[:_TOP])


def _from_frame(name: str, frame: pd.DataFrame) -> Table:
    """Rows get the lines that they would have in a CSV file, where the header is line 1."""
    limits.refuse_rows(len(frame))
    if levels := [level for level in frame.index.names if level and level not in frame.columns]:
        frame = frame.reset_index(levels)
    return _from_cells(name, frame.columns, frame.set_axis(pd.RangeIndex(2, len(frame) + 2)))


def _empty_rows(cells: pd.DataFrame) -> np.ndarray:
    empty = np.ones(len(cells), dtype=bool)
    for _, column in cells.items():
        left = column[empty]
        blank = left.isna()
        if not pd.api.types.is_numeric_dtype(left):
            blank |= left.astype(str).str.strip() == ""
        empty[empty] = blank.to_numpy()
    return empty
