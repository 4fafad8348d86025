"""Phrases shared by messages and notes. Each stays short however much it has to list."""

import re
from collections.abc import Collection, Container, Iterable, Iterator, Sequence
from contextlib import contextmanager
from difflib import get_close_matches
from itertools import groupby, islice
from typing import TYPE_CHECKING

from tsuga.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

# A row's key is its line, plus this times its file's number if there are several files.
LINES_PER_FILE = 10_000_000


def count(number: float, noun: str) -> str:
    return f"{number:,.0f} {noun}{'' if number == 1 else 's'}"


def listing(items: Collection[object], most: int = 6) -> str:
    shown = ", ".join(str(item)[:80] for item in islice(items, most))
    return shown + (f" and {len(items) - most:,} more" if len(items) > most else "")


def and_list(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def percent(share: float, places: int | None = None) -> str:
    """With `places` decimals, or as many as it has."""
    return f"{100 * share:.10g}%" if places is None else f"{share:.{places}%}"


def could_be_year(value: float) -> bool:
    """Years are written whole, and without a comma."""
    return 1900 <= value <= 2100


def apart(first: float, second: float, form: str, digits: int) -> tuple[str, str]:
    """Two numbers with enough digits to differ."""
    while form.format(first, digits) == form.format(second, digits) and digits < 6:
        digits += 1
    return form.format(first, digits), form.format(second, digits)


def identifier(text: str, taken: Container[str]) -> str:
    """A name that files and xarray can hold, and that is not among those `taken`."""
    name = re.sub(r"\W+", "_", text).strip("_")[:60]
    while name in taken:
        name += "_"
    return name


def lines(keys: Collection[int], files: Sequence[str] = ()) -> str:
    """The first few rows by their lines. Without the names of `files`, those go by number."""
    parts = []
    for number, own in groupby(islice(keys, 6), lambda key: key // LINES_PER_FILE):
        shown = [key % LINES_PER_FILE for key in own]
        where = f" of file #{number}" if number else ""
        parts.append(f"line{'' if len(shown) == 1 else 's'} {listing(shown)}{where}")
    more = f" and {len(keys) - 6:,} more" if len(keys) > 6 else ""
    return _named(", ".join(parts) + more, files)


@contextmanager
def naming_files(files: Sequence[str]) -> Iterator[None]:
    """Give the files their names in any error that cites their lines."""
    try:
        yield
    except InputError as error:
        error.args = (_named(error.for_shell, files),)
        raise


def _named(text: str, files: Sequence[str]) -> str:
    names = {str(number): name for number, name in enumerate(files, 1)}
    return re.sub(r"file #(\d+)", lambda found: names.get(found[1], found[0]), text)


def nearest(name: str, choices: Iterable[str]) -> str:
    """A sentence that offers the choice most like `name`, or nothing if none is near."""
    lower = {choice.lower(): choice for choice in choices}
    close = get_close_matches(name.lower(), lower, n=1, cutoff=0.5)
    return f" Did you mean {lower[close[0]]!r}?" if close else ""


def refuse_cells(cells: "pd.Series", fault: str, remedy: str) -> None:
    """Raise if there are any `cells`, which are indexed by line, and quote the first few."""
    if len(cells):
        quoted = [
            f"{lines([key])} ({_quote(value)})"
            for key, value in zip(cells.index[:5], cells.iloc[:5], strict=True)
        ]
        more = f" and {len(cells) - 5:,} more" if len(cells) > 5 else ""
        raise InputError(f"{fault}: {', '.join(quoted)}{more}. {remedy}")


def _quote(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.12g}"
    text = str(value)[:60]
    return text if text.isprintable() else repr(text)
