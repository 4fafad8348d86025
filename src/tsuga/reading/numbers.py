"""Cells read as numbers, with a decimal point or a decimal comma."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from numbers import Number
from typing import TypeAlias

import numpy as np
import pandas as pd

from tsuga.reading.labels import MISSING, label
from tsuga.wording import refuse_cells

FileDecimal: TypeAlias = Callable[[bool], str | None]

_MISSING = {text.lower() for text in MISSING} | {"none", "missing", "nd", "n.d.", "n.a."}
_MISSING |= {"-", "--", "\N{EN DASH}", "\N{EM DASH}"}
_SENTINELS = (-999, -9999, -99999)
_FORMS = {
    mark: re.compile(
        rf"[+-]?(?=\{mark}?\d)([1-9]\d{{0,2}}([{other} ']\d{{3}})+|\d*)(\{mark}\d*)?(e[+-]?\d+)?",
        re.ASCII,
    )
    for mark, other in (".,", ",.")
}
_THOUSANDS = re.compile(r"\s*[+-]?[1-9]\d{0,2}(\.\d{3})?\s*|[^.]*")


def parse_numbers(
    cells: pd.Series, na: Sequence[str], decimal: str | None, file_decimal: FileDecimal
) -> tuple[pd.Series, pd.Series]:
    """The cells as floats, NaN where missing, and the cells that are neither.

    Without `decimal` the column shows its own mark. Where it reads both ways, as 1,234 does,
    `file_decimal` is asked what the rest of the file uses, given whether a point is likely.
    """
    if pd.api.types.is_timedelta64_dtype(cells):
        cells = cells.dt.total_seconds() / 86_400
    if pd.api.types.is_numeric_dtype(cells):
        values = cells.to_numpy(dtype=float, na_value=np.nan)
    else:
        codes, distinct = pd.factorize(cells.astype(object))
        texts = distinct.to_numpy()
        if words := {_tidy(code) for code in na if np.isinf(_number(code, "."))}:
            texts = np.where([_tidy(text) in words for text in texts], "", texts)
        readings = _readings(texts, decimal)
        by_mark = {mark: np.append(read, np.nan)[codes] for mark, read in readings.items()}
        values = by_mark[_choose_mark(cells, by_mark, file_decimal)]
    values = np.where(_is_code(values, na), np.nan, values)
    numbers, bad = pd.Series(values, index=cells.index, name=cells.name), np.isinf(values)
    return numbers.mask(bad | _is_sentinel(values)), cells[bad]


def marks_shown(values: Iterable[object]) -> set[str]:
    """The decimal marks of those values that can be read in only one way."""
    texts = (_tidy(value) for value in values if isinstance(value, str))
    fits = ([mark for mark, form in _FORMS.items() if form.fullmatch(text)] for text in texts)
    return {marks[0] for marks in fits if len(marks) == 1}


def _readings(values: np.ndarray, decimal: str | None) -> dict[str, np.ndarray]:
    """The values under each decimal mark still possible; infinite where one is no number."""
    quick = pd.to_numeric(pd.Series(values).map(str), errors="coerce").to_numpy(float, copy=True)
    plain = np.isfinite(quick)
    # One plain 12.5 settles the mark, and leaves only the odd cells to be read one at a time.
    shows_point = (isinstance(v, str) and not _THOUSANDS.fullmatch(v) for v in values[plain])
    if decimal == "." or (decimal is None and any(shows_point)):
        quick[~plain] = [_number(value, ".") for value in values[~plain]]
        return {".": quick}
    return {mark: np.array([_number(value, mark) for value in values]) for mark in decimal or ".,"}


def _choose_mark(
    cells: pd.Series, by_mark: dict[str, np.ndarray], file_decimal: FileDecimal
) -> str:
    faults = {mark: np.isinf(values).sum() for mark, values in by_mark.items()}
    best = min(faults, key=faults.__getitem__)
    if len(faults) == 1 or faults["."] != faults[","] or faults[best]:
        return best
    differ = np.abs(by_mark["."] - by_mark[","]) > 0
    doubtful = cells[differ]
    if doubtful.empty:
        return best
    # 1.227 beside 980 is more likely 1227, whatever the kind of file.
    beside_hundreds = differ.sum() > 1 and np.any(by_mark["."][~differ] >= 100)
    beside_hundreds = beside_hundreds and by_mark["."][differ].max() < 100
    mark = file_decimal("," not in str(doubtful.iloc[0]) and not beside_hundreds)
    if mark is None:
        fault = f"Column {cells.name!r} could hold decimals or thousands"
        refuse_cells(doubtful, fault, "Name the decimal mark with `--decimal .` or `--decimal ,`.")
    return mark or best


def _number(value: object, mark: str) -> float:
    if isinstance(value, Number):
        return float(value)  # type: ignore[arg-type]
    text = _tidy(value)
    if _FORMS[mark].fullmatch(text):
        return float(re.sub(rf"[^\d{mark}e+-]", "", text).replace(",", "."))
    return np.nan if text in _MISSING else np.inf


def _tidy(value: object) -> str:
    return unicodedata.normalize("NFKC", label(value)).lower().replace("\N{MINUS SIGN}", "-")


def _is_code(values: np.ndarray, na: Sequence[str]) -> np.ndarray:
    found = np.zeros(len(values), dtype=bool)
    for text in na:
        # A code may have passed through single precision, and nobody types -3.4e38 in full.
        if np.isfinite(code := _number(text, ".")):
            found |= np.isclose(values, code, rtol=1e-2 if abs(code) > 1e15 else 1e-7, atol=0)
    return found


def _is_sentinel(values: np.ndarray) -> np.ndarray:
    """-999 and -9999 stand for missing, unless real values reach down towards them."""
    sentinel = np.isin(values, _SENTINELS)
    return sentinel & ~np.any(values[~sentinel] < -500)
