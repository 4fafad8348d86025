"""Rows that summarise other rows, and would count their trees twice."""

import re
from typing import Any

import numpy as np
import pandas as pd

from tsuga.reading.options import Options
from tsuga.reading.species import species_columns
from tsuga.reading.table import Table

_TOTAL = re.compile(r"\b(?:(?:sub)?totals?|sum)\b", re.IGNORECASE)
_SUMMARY = re.compile(
    r"\W*(grand |overall )?((sub)?totals?|sums?|means?|averages?|avg|median)\W*", re.IGNORECASE
)


def find_totals(table: Table, options: Options) -> tuple[np.ndarray, pd.Series]:
    """Which rows surely add up others, and the labels, by line, of those that only seem to.

    A name is not enough, since a treatment can be called `total`.
    """
    sure = np.zeros(len(table), dtype=bool)
    counts = [table.parse(name)[0].fillna(0).to_numpy() for name in options.counts()]
    if "totals" in options.allow or not counts or not counts[0].any() or len(table) < 3:
        return sure, pd.Series()
    trees = counts[0]
    names = _summary_labels(table, options, largest=int(trees.argmax()))
    named = table.cells.index.isin(names.index)
    called = table.cells.index.isin(names.index[names.str.contains(_TOTAL)])
    doubtful = table.cells.index.isin(names.drop_duplicates(keep=False).index)
    doubtful[named] &= names.str.fullmatch(_SUMMARY).to_numpy(dtype=bool)
    if 0 < called.sum() < (~named).sum():
        if _add_up([trees], called, named):
            sure = called
        elif np.median(trees[called]) > trees[~named].max():
            doubtful |= called & (np.median(_misfit(trees, called, named)) < 0.25)
    sure = sure | _unnamed_subtotals(table, counts, sure)
    # In a long table, a first or last row that sums every count needs no name.
    for end in (0, len(table) - 1):
        if len(table) > 10 and all(column[end] == column.max() for column in counts):
            row = np.arange(len(table)) == end
            sure[end] |= _add_up(counts, row, row)
    return sure, names[table.cells.index[doubtful & ~sure]]


def _unnamed_subtotals(table: Table, counts: list[np.ndarray], known: np.ndarray) -> np.ndarray:
    """Rows that share a label, in any language or none, and sum their sections in every count."""
    trees = np.where(known, 0, counts[0])
    for _, cells in table.cells.items():
        called = cells.isin(cells.iloc[[int(trees.argmax())]]).to_numpy() & ~known
        if (
            1 < called.sum() <= len(table) / 3
            and all(column[called].sum() >= 10 for column in counts)  # fewer could fit by chance
            and _add_up(counts, called, called | known)
        ):
            return np.asarray(called)
    return np.zeros(len(table), dtype=bool)


def _add_up(counts: list[np.ndarray], totals: np.ndarray, skipped: np.ndarray) -> bool:
    """Whether in every count, each of the rows `totals` is a sum of rows that are not `skipped`."""
    return not any(_misfit(column, totals, skipped).any() for column in counts)


def _misfit(column: np.ndarray, totals: np.ndarray, skipped: np.ndarray) -> np.ndarray:
    """How far each total is, as a share, from the nearest sum: all rows, those above, a section."""
    ordinary = np.where(skipped, 0, column)
    above = np.cumsum(ordinary)[totals]
    everything = np.full(len(above), ordinary.sum())
    sums = [everything, above, np.diff(above, prepend=0), np.diff(above, append=ordinary.sum())]
    return np.asarray(np.min(np.abs(sums - column[totals]) / np.maximum(sums, 1), axis=0))


def _summary_labels(table: Table, options: Options, largest: int) -> pd.Series:
    """Words such as Total and Mean, in the columns and the rows where people write them."""
    names = [options.group, options.plot, *species_columns(table)]
    names += [
        name
        for name, text in zip(table.header, table.cells.iloc[largest], strict=True)
        if _is_summary(text, None) and _TOTAL.search(text)
    ]
    found: dict[Any, str] = {}
    for cells in [table.cells.iloc[:, 0], *(table[name] for name in names if name)]:
        words = [text for text in cells.unique() if _is_summary(text, _TOTAL)]
        found |= cells[cells.isin(words)].to_dict()
    for line, row in table.cells.iloc[[0, largest, -2, -1]].iterrows():
        # A note such as `total defoliation` is no label, unless the row has the most trees.
        pattern = _TOTAL if line == table.cells.index[largest] else None
        # A value that recurs down its column is a level of it.
        for at, text in enumerate(row):
            if _is_summary(text, pattern) and (table.cells.iloc[:, at] == text).sum() == 1:
                found.setdefault(line, text)
    return pd.Series(found, dtype=object).sort_index()


def _is_summary(text: object, anywhere: re.Pattern[str] | None) -> bool:
    if not isinstance(text, str):
        return False
    return bool(_SUMMARY.fullmatch(text) or (anywhere and anywhere.search(text)))
