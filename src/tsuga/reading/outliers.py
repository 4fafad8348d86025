"""Values so far from all the rest that they are probably codes for a missing value."""

import re
import shlex
from itertools import product

import numpy as np
import pandas as pd

from tsuga.reading.table import Table
from tsuga.wording import refuse_cells

_MOST = 5  # distinct values set apart at each end
_CODE = re.compile(r"99+|888|(\d)\1{3,}")  # the digits of -99, 999.9 or 8888


def refuse_outliers(table: Table, values: pd.Series, least_spread: float = 0) -> None:
    """Stop at such values. `least_spread` suits counts, which may all be the same."""
    distinct, rows = np.unique(values.dropna(), return_counts=True)
    far: list[float] = []
    for low, high in product(range(_MOST + 1), repeat=2):
        stop = len(distinct) - high
        if low < stop and low + high > len(far):
            apart, rest = [*distinct[:low], *distinct[stop:]], distinct[low:stop]
            few = rows[:low].sum() + rows[stop:].sum() <= len(values) / 4
            if all(_is_far(value, rest, few, least_spread) for value in apart):
                far = apart
    if far:
        suspect = values.isin(far)
        others, codes = values[~suspect], [f"{value:.12g}" for value in far]
        if any(table.holds(name, codes) for name in table.header if name != values.name):
            codes = [f"{values.name}={code}" for code in codes]  # they may be real elsewhere
        refuse_cells(
            table.cited(values[suspect]).groupby(level=0).first(),
            f"Column {values.name!r} runs from {others.min():.6g} to {others.max():.6g}, "
            "but for some values far from all the rest",
            f"If they stand for a missing value, give `--na {shlex.quote(','.join(codes))}`. "
            "If they are real, give --keep-outliers.",
        )


def _is_far(value: float, rest: np.ndarray, few: bool, least_spread: float) -> bool:
    """The gap must be ten times the spread of the `rest`, or once with another sign of a code."""
    low, high = rest[0], rest[-1]
    gap, spread = max(low - value, value - high), max(high - low, least_spread)
    if len(rest) < 10:  # a few values say little of how widely others may range
        spread = max(spread, abs(low), abs(high))
    other_sign = value <= 0 < low or value < 0 <= low or high < 0 <= value
    if _CODE.fullmatch(re.sub(r"\D", "", f"{value:.12g}")):
        return bool(gap > spread or other_sign)
    if not few:  # then only if it dwarfs many other values, as -32768 does rainfall
        spread = max(spread, abs(low), abs(high)) if len(rest) >= 10 else 0
    if not spread:
        return False
    if few and other_sign and len(rest) >= 10:
        return bool(gap > spread)
    if low >= 0 and value > high > 0:  # skewed measurements are judged by their logarithms too
        positive = rest[1:] if low == 0 else rest
        if np.log(value / high) < 2 * np.log(high / positive[(len(positive) - 1) // 2]):
            return False
    return bool(gap > 10 * spread)
