"""From a file of any kind, or a DataFrame, to a Table whose rows are numbered by line."""

import os
import warnings
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from tsuga import limits
from tsuga.errors import InputError
from tsuga.reading.delimited import read_delimited
from tsuga.reading.options import Options
from tsuga.reading.r_files import RFrames, parse_r, r_table
from tsuga.reading.table import Table, empty_rows, name_key
from tsuga.reading.workbooks import read_workbook

Source: TypeAlias = str | os.PathLike[str] | pd.DataFrame
Sources: TypeAlias = Source | Sequence[Source]

_Parsed: TypeAlias = dict[tuple[Path, str | None], RFrames]  # R files, by path and encoding
_WORKBOOKS = (".xlsx", ".xlsm")
_UNREAD = (".xls", ".xlsb", ".ods", ".numbers", ".zip", ".gz")


class Files:
    """The tables that have been read, so that further formulas need not read them again."""

    def __init__(self) -> None:
        self._tables: dict[tuple[object, ...], Table] = {}
        self._parsed: _Parsed = {}  # an R file is parsed whole, whichever table is wanted

    def read(
        self, source: Source, wanted: Collection[str], options: Options, joined: int | None = None
    ) -> Table:
        """The table that has the most of the `wanted` column names in its header.

        `joined` numbers a join, which may take another table from the data's own file.
        """
        if isinstance(source, pd.DataFrame):
            return _filled_rows(Table.from_frame("the DataFrame", source), options)
        # In a workbook, only the wanted columns have their merged cells filled in.
        columns = frozenset(wanted) if Path(source).suffix.lower() in _WORKBOOKS else None
        key = (os.fspath(source), joined, options.encoding, columns, options.sheet)
        if key not in self._tables:
            keys = {name_key(name) for name in wanted}
            table = _read_file(Path(source).expanduser(), keys, options, self._parsed)
            self._tables[key] = self._tables[*key[:-1], table.sheet] = _filled_rows(table, options)
        return replace(self._tables[key], decimal=options.decimal, na=options.na)


def as_sources(given: object) -> tuple[Path | pd.DataFrame, ...]:
    """Full paths and private frames, which a later change of folder or of cells cannot reach."""
    items: list[Any] = list(given) if isinstance(given, list | tuple | Iterator) else [given]
    limits.refuse_above(limits.FILES, len(items), "files", "Put some of them together.")
    if not items or not all(isinstance(item, str | os.PathLike | pd.DataFrame) for item in items):
        raise InputError(f"Give a file, a DataFrame or a list of them, not {given!r:.80}.")
    return tuple(
        item.copy(deep=False)
        if isinstance(item, pd.DataFrame)
        else Path(item).expanduser().absolute()
        for item in items
    )


def file_names(sources: Sequence[Source], n_data: int) -> tuple[str, ...]:
    """Names that tell the data's files, and then the joined ones, apart."""
    paths = {Path(source) for source in sources if not isinstance(source, pd.DataFrame)}

    def name(number: int, source: Source) -> str:
        if isinstance(source, pd.DataFrame):
            kind, own = (
                ("DataFrame", number) if number <= n_data else ("joined DataFrame", number - n_data)
            )
            alone = (n_data if number <= n_data else len(sources) - n_data) == 1
            return f"the {kind}" if alone else f"{kind} {own}"
        path = Path(source)
        shared = sum(other.name == path.name for other in paths) > 1
        return f"{path.parent.name}/{path.name}" if shared else path.name

    return tuple(name(number, source) for number, source in enumerate(sources, 1))


def _filled_rows(table: Table, options: Options) -> Table:
    if options.sheet is not None and table.sheet is None:
        raise InputError(f"{table.name} has no sheets; leave out --sheet or --join-sheet.")
    table = table.take(~empty_rows(table.cells))
    limits.refuse_rows(len(table))
    if not len(table):
        raise InputError(f"{table.name} has no rows of data below a header.")
    return replace(table, decimal=options.decimal, na=options.na)


def _read_file(path: Path, keys: set[str], options: Options, parsed: _Parsed) -> Table:
    if not path.is_file():
        raise InputError(f"{path} is a folder." if path.is_dir() else f"There is no file {path}.")
    limits.refuse_above(limits.BYTES, path.stat().st_size, "bytes", "Remove unused columns.")
    if not path.stat().st_size:
        raise InputError(f"{path.name} is empty. Export it again.")
    suffix = path.suffix.lower()
    if suffix == ".toml":
        raise InputError(
            f"{path.name} is a study file, not a table. Give it first to `tsuga run` or "
            "`tsuga check`, or in Python to tsuga.run_file."
        )
    if suffix in _UNREAD:
        raise InputError(f"tsuga does not read {suffix} files. Save {path.name} as xlsx or CSV.")
    with _reading(path, options.encoding):
        if suffix in _WORKBOOKS:
            return read_workbook(path, keys, options)
        if suffix in (".rds", ".rda", ".rdata"):
            if (key := (path, options.encoding)) not in parsed:
                parsed[key] = parse_r(*key)
            return r_table(path.name, parsed[key], keys, options.sheet)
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
