"""From a file of any kind, or a DataFrame, to a Table whose rows are numbered by line."""

import os
import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from tsuga import limits
from tsuga.errors import InputError
from tsuga.reading.delimited import read_delimited
from tsuga.reading.options import Options
from tsuga.reading.r_files import read_r
from tsuga.reading.table import Table, empty_rows, name_key
from tsuga.reading.workbooks import read_workbook

Source: TypeAlias = str | os.PathLike[str] | pd.DataFrame

_WORKBOOKS = (".xlsx", ".xlsm")
_UNREAD = (".xls", ".xlsb", ".ods", ".numbers", ".zip", ".gz")


class Files:
    """The tables that have been read, so that further formulas need not read them again."""

    def __init__(self) -> None:
        self._tables: dict[tuple[object, ...], Table] = {}

    def read(self, source: Source, wanted: Collection[str], options: Options) -> Table:
        if isinstance(source, pd.DataFrame):
            return read_table(source, wanted, options)
        # In a workbook, only the wanted columns have their merged cells filled in.
        columns = frozenset(wanted) if Path(source).suffix.lower() in _WORKBOOKS else None
        key = (os.fspath(source), options.sheet, columns)
        if key not in self._tables:
            table = self._tables[key] = read_table(source, wanted, options)
            self._tables[key[0], table.sheet, columns] = table
        return self._tables[key]


def read_table(source: Source, wanted: Collection[str], options: Options) -> Table:
    """The table that has the most of the `wanted` column names in its header."""
    if isinstance(source, pd.DataFrame):
        table = Table.from_frame("the DataFrame", source)
    else:
        table = _read_file(Path(source).expanduser(), {name_key(name) for name in wanted}, options)
    if options.sheet is not None and table.sheet is None:
        raise InputError(f"{table.name} has no sheets; leave out --sheet.")
    table = table.take(~empty_rows(table.cells))
    limits.refuse_rows(len(table))
    if not len(table):
        raise InputError(f"{table.name} has no rows of data below a header.")
    return replace(table, decimal=options.decimal, na=options.na)


def _read_file(path: Path, keys: set[str], options: Options) -> Table:
    if not path.is_file():
        raise InputError(f"{path} is a folder." if path.is_dir() else f"There is no file {path}.")
    limits.refuse_above(limits.BYTES, path.stat().st_size, "bytes", "Remove unused columns.")
    if not path.stat().st_size:
        raise InputError(f"{path.name} is empty. Export it again.")
    suffix = path.suffix.lower()
    if suffix in _UNREAD:
        raise InputError(f"tsuga does not read {suffix} files. Save {path.name} as xlsx or CSV.")
    with _reading(path, options.encoding):
        if suffix in _WORKBOOKS:
            return read_workbook(path, keys, options)
        if suffix in (".rds", ".rda", ".rdata"):
            return read_r(path, keys, options)
        if suffix in (".parquet", ".pq"):
            return _read_parquet(path)
        return read_delimited(path, keys, options)


@contextmanager
def _reading(path: Path, encoding: str | None) -> Iterator[None]:
    """The readers' libraries raise errors of many types on a damaged file, and warn of styles."""
    try:
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            yield
    except (InputError, MemoryError):
        raise
    except UnicodeError as error:
        raise InputError(
            f"The text in {path.name} is not {encoding or 'UTF-8'}. Save it as 'CSV UTF-8', or "
            "name its encoding: `--encoding cp1252` for Excel's plain CSV and for Windows in "
            "general, or `--encoding utf-16` for Excel's Unicode text."
        ) from error
    except Exception as error:
        raise InputError(
            f"{path.name} cannot be read ({str(error).strip() or type(error).__name__}). "
            "Check that it is whole and of the kind that its name says."
        ) from error


def _read_parquet(path: Path) -> Table:
    if find_spec("pyarrow") is None:
        raise InputError("Parquet files need pyarrow: pip install 'tsuga[parquet]'.")
    from pyarrow import parquet  # type: ignore[import-untyped]

    limits.refuse_rows(parquet.read_metadata(path).num_rows)
    return Table.from_frame(path.name, pd.read_parquet(path))
