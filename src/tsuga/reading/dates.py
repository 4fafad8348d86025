"""Cells read as times: dates as people write them, years, or the numbers of censuses."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from tsuga.errors import InputError
from tsuga.reading.options import UNITS_PER_YEAR
from tsuga.reading.table import Table
from tsuga.wording import refuse_cells

Kind = Literal["dates", "years", "census numbers"]

_YEARS = (1500, 2200)
_CLOCK = r"(?i)[ T]\d\d?:\d\d.*"
_FILLERS = r"(?i)(?<=\d)(st|nd|rd|th)\b|\bof\b|^(mon|tue|wed|thu|fri|sat|sun)[a-z]*"
_CERTAIN = ("%Y-%m-%d", "%d-%b-%Y", "%b-%d-%Y", "%Y-%b-%d", "%Y-%m", "%m-%Y", "%b-%Y")
_SHORT = ("%d-%b-%y", "%b-%d-%y")
_ORDERS = {
    "dmy": ("%d-%m-%Y", "%d-%m-%y"),
    "mdy": ("%m-%d-%Y", "%m-%d-%y"),
    "ymd": ("%y-%m-%d", "%y-%b-%d"),
}
_REMEDY = (
    "Write each as a date such as 2011-05-02, or each as a year such as 2011 or 2011.33. Name a "
    "code for a missing value with --na."
)


class Times(NamedTuple):
    """One column of `values` per column read. Dates are days since 1970."""

    kind: Kind
    values: np.ndarray

    def between(self, start: np.ndarray, end: np.ndarray) -> np.ndarray:
        """The years between some of the values."""
        return np.asarray((end - start) / (UNITS_PER_YEAR["days"] if self.kind == "dates" else 1))

    def calendar_years(self, values: np.ndarray) -> np.ndarray:
        return np.asarray(as_dates(values).year if self.kind == "dates" else np.floor(values))


def as_dates(days: np.ndarray) -> pd.DatetimeIndex:
    return pd.to_datetime(days, unit="D")


def read_times(table: Table, names: Sequence[str], order: str | None) -> Times:
    """Each file is read alone, since each may write its dates in its own way."""
    values = np.full((len(table), len(names)), np.nan)
    kinds: dict[Kind, str] = {}
    one_home = len({id(table.homes.get(name)) for name in names}) == 1
    for together in [names] if one_home else [[name] for name in names]:
        for part, at in table.by_file(together):
            kind, found = _read(part, together, order)
            values[at[:, None], [names.index(name) for name in together]] = found
            if not np.isnan(found).all():
                kinds[kind] = f"{kind} in {together[0]!r} of {part.name}"
    if len(kinds) > 1:
        raise InputError(f"There are {' but '.join(kinds.values())}. {_REMEDY}")
    return Times(next(iter(kinds), "years"), values)


def _read(table: Table, names: Sequence[str], order: str | None) -> tuple[Kind, np.ndarray]:
    """The columns are read as one, so that each shows the order of day and month to the other."""
    what = f"Column {' or '.join(map(repr, names))}"
    labels = pd.concat([table.labels(name) for name in names])
    codes = pd.factorize(labels)[0]
    # Each distinct value is read once, and cited by the first line that has it.
    texts = labels.dropna().drop_duplicates().astype(str)
    numeric = texts.str.fullmatch(r"-?[\d ]*[.,]?\d+") & ~texts.str.fullmatch(r"\d{8}")
    if numeric.mean() > 0.5:
        remedy = "The other cells are years or numbers of censuses."
        numbers = pd.concat([table.numbers(name, remedy) for name in names])
        kind, values = _kind_of_numbers(numbers.dropna(), what), numbers.to_numpy()
    else:
        kind, values = "dates", np.append(_days(texts, order, what), np.nan)[codes]
    return kind, values.reshape(len(names), -1).T


def _kind_of_numbers(numbers: pd.Series, what: str) -> Kind:
    is_year = numbers.between(*_YEARS)
    if is_year.any():
        refuse_cells(numbers[~is_year], f"{what} has years, and numbers that are not", _REMEDY)
        return "years"
    refuse_cells(
        numbers[~numbers.between(0, 999) | (numbers % 1 > 0)],
        f"{what} has numbers that are neither years nor the numbers of censuses",
        f"If they count days, as a spreadsheet stores dates, format them as dates. {_REMEDY}",
    )
    if numbers.max() < 100 and np.diff(np.unique(numbers)).max(initial=0) > 50:
        raise InputError(f"{what} seems to have years of two digits. Write all four.")
    return "census numbers"


def _days(texts: pd.Series, order: str | None, what: str) -> np.ndarray:
    plain = _plain(texts)
    halves = plain.str.extract(r"^(\d{4})-(\d\d)$").astype(float)
    if ((halves[0] + 1) % 100 == halves[1]).all():
        refuse_cells(texts, f"{what} could hold seasons or months", _REMEDY)
    orders = {
        name: _parse(plain, (*_CERTAIN, *(forms + _SHORT if order else _SHORT + forms)))
        for name, forms in _ORDERS.items()
        if order in (None, name)
    }
    faults = {name: np.isnan(days).sum() for name, days in orders.items()}
    best, *rivals = (name for name in orders if faults[name] == min(faults.values()))
    unread = np.isnan(orders[best])
    beside = " in the order of day and month that the rest have"
    beside = beside if any(np.isfinite(days[unread]).any() for days in orders.values()) else ""
    refuse_cells(texts[unread], f"{what} has cells that are not dates{beside}", _REMEDY)
    if rivals := [name for name in rivals if (orders[name] != orders[best]).any()]:
        choices = " or ".join(f"`--date-order {name}`" for name in (best, *rivals))
        refuse_cells(
            texts[orders[best] != orders[rivals[0]]],
            f"{what} has dates that can be read in more than one way",
            f"Give the order of day, month and year with {choices}.",
        )
    return orders[best]


def _plain(texts: pd.Series) -> pd.Series:
    """Three parts with hyphens between, no time of day, and a month's name in three letters."""
    texts = texts.str.replace(_CLOCK, "", regex=True).str.replace(_FILLERS, "", regex=True)
    texts = texts.str.replace(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", regex=True)
    return texts.str.findall(r"\d+|[^\W\d]+").map(
        lambda parts: "-".join(part if part.isdigit() else part[:3] for part in parts)
    )


def _parse(texts: pd.Series, forms: Sequence[str]) -> np.ndarray:
    """Days since 1970 under the first form that fits each text, and NaN where none does."""
    days = np.full(len(texts), np.nan)
    for form in forms:
        left = np.isnan(days)
        dates = pd.to_datetime(texts[left], format=form, errors="coerce")
        if "%y" in form:  # pandas puts 65 in 2065
            dates = dates.where(dates <= pd.Timestamp.now(), dates - pd.DateOffset(years=100))
        dates = dates.where(dates.dt.year.between(*_YEARS))
        days[left] = (dates - pd.Timestamp("1970-01-01")).dt.days
    return days
