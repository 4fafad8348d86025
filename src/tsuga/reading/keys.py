"""Columns that say which rows belong together: the ids of trees, and the keys of a join."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from tsuga.reading.labels import fold, settle_spellings
from tsuga.reading.table import Table
from tsuga.wording import refuse_cells

_SCIENTIFIC = r"\d(?:[.,]\d+)?[eE]\+\d+"
_SHORTENED = 1e11  # from here on a spreadsheet shows, and saves, only the first digits
_ZEROS = re.compile(r"^0+(?=\d)")


def key_labels(table: Table, name: str) -> pd.Series:
    """The column's labels, after a check that no long number has lost digits."""
    cells, labels = table[name], table.labels(name)
    texts = labels.cat.categories
    short = texts[texts.str.fullmatch(_SCIENTIFIC)]
    numbers = {text: float(text.replace(",", ".")) for text in short}
    lossy = labels.isin([text for text, number in numbers.items() if number >= _SHORTENED])
    if cells.dtype.kind == "f":
        lossy |= cells.abs().to_numpy(float) >= 2.0 ** (24 if cells.dtype == "float32" else 53)
    refuse_cells(
        table.cited(labels[lossy]),
        f"Column {name!r} has long numbers that have lost their last digits",
        "They can no longer be told apart. Export that column again, as text.",
    )
    if numbers:  # R writes 100000 as 1e+05
        full = {text: f"{number:.0f}" for text, number in numbers.items()}
        labels = labels.astype(object).replace(full).astype("category")
    return table.cited(labels)


def number_keys(columns: Sequence[pd.Series], spellings: str | None) -> np.ndarray:
    """The same number for rows with the same labels, and -1 for a row that lacks one."""
    settled = [settle_spellings(labels, spellings, _bare).cat.codes for labels in columns]
    return np.where(np.min(settled, axis=0) < 0, -1, numbered(settled))


def numbered(columns: Sequence[pd.Series]) -> np.ndarray:
    """The same number, from zero, for rows that are the same in all `columns`."""
    numbers = np.zeros(len(columns[0]), dtype=np.int64)
    for column in columns:
        codes, distinct = pd.factorize(column, use_na_sentinel=False)
        numbers = pd.factorize(numbers * len(distinct) + codes)[0]
    return numbers


def _bare(text: str) -> str:
    """A spreadsheet may have turned 0101 into 101, in one file and not in another."""
    return _ZEROS.sub("", fold(text)) if text[0] == "0" else fold(text)
