"""Cells read as labels: of groups, plots, species, status codes and levels of a predictor."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime

import numpy as np
import pandas as pd

from tsuga.errors import InputError
from tsuga.wording import lines

# `None` and `-` are not here, since they are ordinary names for a treatment.
MISSING = {"", ".", "?", "NA", "N/A", "n/a", "<NA>", "NaN", "nan", "NULL", "null"}
MISSING |= {"#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"}
_WHOLE = re.compile(r"-?\d+\.0")
_NUMBER = re.compile(r"[+-]?\d+([.,]\d+)?")
_DATES = ("%Y-%m-%d", "%Y-%m", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y")
_INVISIBLE = dict.fromkeys([*range(32), 127, 0x200B, 0xFEFF], " ")


def label(value: object) -> str:
    """The value as written, less stray spaces and the `.0` that software adds to an integer."""
    text = str(value).strip().removesuffix(" 00:00:00")  # what software adds to a date
    if not (text.isascii() and text.isprintable()) or " " in text:  # spares a million plain ids
        text = " ".join(unicodedata.normalize("NFC", text).translate(_INVISIBLE).split())
    return text[:-2] if _WHOLE.fullmatch(text) else text


def fold(text: str) -> str:
    """What is left of a label when letter case, letter width and a final period are ignored."""
    return unicodedata.normalize("NFKC", text).casefold().removesuffix(".")


def read_labels(cells: pd.Series, na: Sequence[str]) -> pd.Series:
    """A categorical column of the cells' labels, missing where a cell says so or is in `na`."""
    codes, values = pd.factorize(cells)
    texts = [label(value) for value in values.tolist()]
    further = {fold(label(code)) for code in na}
    absent = {text for text in texts if text in MISSING or (further and fold(text) in further)}
    return _recode(cells, codes, [None if text in absent else text for text in texts])


def settle_spellings(
    labels: pd.Series, choice: str | None, key: Callable[[str], str] = fold
) -> pd.Series:
    """`Clay` beside `clay` may be a slip or two things, so it takes the user's `choice`."""
    texts = labels.cat.categories.tolist()
    if choice == "keep" or len(set(map(key, texts))) == len(texts):
        return labels
    spellings = defaultdict(list)
    for text in labels.value_counts().index:
        spellings[key(text)].append(text)
    twins = next(texts for texts in spellings.values() if len(texts) > 1)
    if choice is None:
        raise InputError(
            f"Column {labels.name!r} has both {twins[0]!r} and {twins[1]!r} "
            f"({lines(labels.index[labels == twins[1]])}). Give `--spellings merge` if they "
            "are the same thing, or `--spellings keep` if they are not."
        )
    commonest = [spellings[key(text)][0] for text in texts]
    return _recode(labels, labels.cat.codes.to_numpy(), commonest)


def matches(labels: pd.Series, wanted: Sequence[str], spellings: str | None) -> pd.Series:
    """Which labels are among `wanted`, in any spelling unless spellings are kept apart."""
    wanted = [label(text) for text in wanted]
    key = str if spellings == "keep" else fold
    keys = {key(text) for text in wanted}
    found = labels.isin([text for text in labels.cat.categories if key(text) in keys])
    return found | labels.isna() if MISSING.intersection(wanted) else found


def in_order(labels: pd.Series) -> pd.Series:
    """The labels with unused categories gone and the rest sorted, `plot2` before `plot10`."""
    texts = sorted(labels.dropna().unique(), key=lambda text: (_natural(text), text))
    if (times := timeline(texts)) is not None:
        texts = [texts[index] for index in np.argsort(times, kind="stable")]
    return labels.astype("category").cat.set_categories(texts)


def timeline(texts: Sequence[str]) -> np.ndarray | None:
    """Sort keys, if the labels are all numbers, or all dates whose order is beyond doubt."""
    if all(_NUMBER.fullmatch(text) for text in texts):
        return np.array([float(text.replace(",", ".")) for text in texts])
    readings = []
    for form in _DATES:
        with suppress(ValueError):
            days = [datetime.strptime(text, form).toordinal() for text in texts]
            readings.append(np.argsort(days))
    if readings and all(np.array_equal(readings[0], other) for other in readings):
        return np.argsort(readings[0])
    return None


def _natural(text: str) -> list[str | float]:
    parts = re.split(r"([0-9]+)", text.casefold())
    return [float(part) if index % 2 else part for index, part in enumerate(parts)]


def _recode(like: pd.Series, codes: np.ndarray, texts: Sequence[str | None]) -> pd.Series:
    """The column whose row i is `texts[codes[i]]`. A code of -1 is missing."""
    merged, categories = pd.factorize(np.array([*texts, None], dtype=object))
    values = pd.Categorical.from_codes(merged[codes], pd.Index(categories, dtype=str))
    return pd.Series(values, index=like.index, name=like.name)
