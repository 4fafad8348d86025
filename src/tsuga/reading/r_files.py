"""R's rds and rda files, with each column as R shows it rather than as R stores it."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from tsuga.errors import InputError
from tsuga.reading.headers import choose_sheet
from tsuga.reading.table import Table

RFrames: TypeAlias = pd.DataFrame | dict[str, pd.DataFrame]  # a file's only object, or by name
_SECONDS = {"secs": 1, "mins": 60, "hours": 3600, "days": 86_400, "weeks": 604_800}


def parse_r(path: Path, encoding: str | None) -> RFrames:
    import rdata

    classes = dict(rdata.conversion.DEFAULT_CLASS_MAP)
    classes |= {"data.frame": _frame, "integer64": _integer64}
    classes |= {"Date": _date, "POSIXct": _time, "difftime": _duration}
    parsed = rdata.parser.parse_file(path)
    # Text with no mark is in the encoding of the session that saved it, which old files omit.
    native = (parsed.extra.encoding or "").upper()
    ascii_or_unknown = native in ("", "ASCII", "US-ASCII", "ANSI_X3.4-1968")
    encoding = encoding or ("utf-8" if ascii_or_unknown else native)
    content = rdata.conversion.convert(parsed, classes, default_encoding=encoding)
    if isinstance(content, pd.DataFrame):
        return content
    found = list(_tables(content, ()))
    if not found:
        raise InputError(f"{path.name} holds no data frame. Save one with saveRDS.")
    last = [names[-1] for names, _ in found]
    return {n[-1] if last.count(n[-1]) == 1 else "$".join(n): frame for n, frame in found}


def r_table(name: str, frames: RFrames, keys: set[str], sheet: str | None) -> Table:
    if isinstance(frames, pd.DataFrame):
        return Table.from_frame(name, frames)
    tops = {title: [list(frame.columns)] for title, frame in frames.items()}
    sheet = choose_sheet(name, tops, keys, sheet)
    return replace(Table.from_frame(name, frames[sheet]), sheet=sheet)


def _tables(content: object, names: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Each data frame, however deep in lists, with the names that lead to it."""
    if isinstance(content, pd.DataFrame):
        yield names, content
    elif isinstance(content, dict | list):
        for name, item in content.items() if isinstance(content, dict) else enumerate(content, 1):
            yield from _tables(item, (*names, str(name)))


def _frame(columns: Any, attributes: Mapping[str, Any]) -> pd.DataFrame:
    """A column that is a matrix or a list must not keep the others from being read."""
    names = attributes["row.names"]  # without names, R stores NA and the number of rows
    size = abs(int(names[1])) if np.ma.is_masked(names) else len(names)
    named = columns.items() if isinstance(columns, dict) else enumerate(columns)
    return pd.DataFrame({str(name): _column(values, size) for name, values in named})


def _column(values: Any, size: int) -> Any:
    if getattr(values, "shape", None) not in ((size,), (size, 1)):
        return ["(several values)"] * size
    if isinstance(values, pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
        return pd.Series(values).array
    values = np.asanyarray(values).ravel()  # scale() makes a matrix of one column
    if values.dtype.kind == "S":  # what rdata could not decode
        return np.strings.decode(values, "utf-8")
    return pd.array(values.tolist()) if np.ma.is_masked(values) else values


def _floats(values: Any) -> np.ndarray:
    floats = np.ma.filled(np.ma.asarray(values).astype(float), np.nan).ravel()
    return np.where(np.isfinite(floats), floats, np.nan)


def _date(days: Any, _: Mapping[str, Any]) -> Any:
    return pd.to_datetime(_floats(days) * _SECONDS["days"], unit="s", errors="coerce")


def _time(seconds: Any, attributes: Mapping[str, Any]) -> pd.Index:
    zone = str(attributes.get("tzone", [""])[0]) or "UTC"
    times = pd.to_datetime(_floats(seconds).round(), unit="s", utc=True, errors="coerce")
    return times.tz_convert(zone).tz_localize(None)


def _duration(values: Any, attributes: Mapping[str, Any]) -> Any:
    return pd.to_timedelta((_floats(values) * _SECONDS[attributes["units"][0]]).round(), unit="s")


def _integer64(values: Any, _: Mapping[str, Any]) -> pd.arrays.IntegerArray:
    """bit64 keeps each integer in the bits of a double, and the lowest one stands for NA."""
    integers = np.ascontiguousarray(values, dtype=np.float64).view(np.int64).ravel()
    return pd.arrays.IntegerArray(integers, integers == np.iinfo(np.int64).min)
