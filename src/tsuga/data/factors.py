"""A survey's factors: its groups, its plots, its held-out unit and those that its formulas name."""

import re
import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from tsuga import limits
from tsuga.arrays import Ints
from tsuga.data.rows import GROUP, PLOT, Factor
from tsuga.errors import InputError
from tsuga.reading.cleaning import LABELS
from tsuga.reading.labels import fold, in_order
from tsuga.reading.options import Options
from tsuga.wording import identifier

_PARTS = re.compile(r"""(['"]).*?:.*?\1(?=:|$)|[^:]+""")  # of the label of a combination


def make_factors(
    records: pd.DataFrame, options: Options, others: Iterable[tuple[str, ...]]
) -> dict[str, Factor]:
    """By key. Each of `others` is the combinations of some columns, in whichever order."""
    wanted: dict[str, tuple[str, ...]]
    wanted = {GROUP: () if options.group is None else (options.group,)}
    if options.plot is not None:
        wanted[PLOT] = (options.plot,)
    for columns in others:
        if set(columns) not in map(set, wanted.values()):
            wanted[identifier("by_" + "__".join(columns), wanted)] = columns
    factors = {}
    for key, columns in wanted.items():
        labels = in_order(_labels(records, key, columns)).cat
        limits.refuse_above(
            limits.PLOTS, len(labels.categories), f"levels of {':'.join(columns)}", "Use fewer."
        )
        factors[key] = Factor(np.asarray(labels.codes, np.int64), tuple(labels.categories), columns)
    if PLOT in factors and factors[PLOT].size == len(records):
        raise InputError(
            f"No plot in {options.plot!r} has more than one row, so a plot effect cannot be told "
            "from overdispersion. Leave out --plot."
        )
    return factors


def held_out(
    factors: Mapping[str, Factor], unit: Sequence[str]
) -> tuple[str | None, tuple[str, ...]]:
    """The key of the factor with the columns `unit`, and those of the factors nested in it."""
    keys = [key for key, factor in factors.items() if unit and set(factor.columns) == set(unit)]
    if not keys:
        return None, ()
    key = keys[-1]
    inside = (other for other, factor in factors.items() if factor.within(factors[key].codes))
    return key, tuple(other for other in inside if other not in (key, GROUP))


def new_factor(
    records: pd.DataFrame, key: str, fitted: Factor, spellings: str | None
) -> tuple[Factor, tuple[str, ...]]:
    """A fitted factor at new rows, and its labels followed by the unseen ones.

    Without its columns, each row is an unseen level of its own.
    """
    if key == GROUP or key in records or all(LABELS + name in records for name in fitted.columns):
        labels = _labels(records, key, fitted.columns)
    else:  # the leading space keeps these apart from real labels, which are stripped
        labels = pd.Series(" line " + records.index.astype(str), records.index, dtype="category")
    known = known_first(fitted.labels, labels, spellings).cat
    factor = Factor(np.asarray(known.codes, np.int64), fitted.labels, fitted.columns)
    return factor, tuple(known.categories)


def coded_by_label(factor: Factor, labels: Sequence[str], index: Ints) -> Factor:
    """At rows with `labels[index]`. An unseen label gets the same code in whatever table it is."""
    known = {label: code for code, label in enumerate(factor.labels)}
    codes = [known.get(label, factor.size + zlib.crc32(label.encode())) for label in labels]
    return replace(factor, codes=np.array(codes, np.int64)[index])


def with_column(factor: Factor, column: str, values: pd.Series) -> Factor:
    """The levels that its rows would have, had one of its columns held these labels."""
    if len(factor.columns) == 1:
        index, distinct = pd.factorize(values)
        return coded_by_label(factor, list(distinct), np.asarray(index, np.int64))
    index, pairs = pd.MultiIndex.from_arrays([factor.codes, values]).factorize()
    labels = []
    for code, value in pairs:
        parts = [found[0] for found in _PARTS.finditer(factor.labels[code])]
        parts[factor.columns.index(column)] = _quoted(value)
        labels.append(":".join(parts))
    return coded_by_label(factor, labels, np.asarray(index, np.int64))


def known_first(known: Sequence[str], labels: pd.Series, spellings: str | None) -> pd.Series:
    """The labels as categories: the `known` ones first, in any spelling, then the others."""
    labels = in_order(labels)
    if spellings != "keep":
        spelled = {fold(text): text for text in known}
        labels = labels.cat.rename_categories(lambda text: spelled.get(fold(text), text))
    return labels.cat.set_categories(list(dict.fromkeys([*known, *labels.cat.categories])))


def _labels(records: pd.DataFrame, key: str, columns: Sequence[str]) -> pd.Series:
    if key in records:
        return records[key]
    if not columns:
        return pd.Series("all", records.index, dtype="category")
    if len(columns) == 1:
        return records[LABELS + columns[0]]
    first, *rest = (records[LABELS + name].map(_quoted).astype(str) for name in columns)
    return first.str.cat(pd.concat(rest, axis=1), sep=":").astype("category")


def _quoted(label: str) -> str:
    """So that a label with a colon of its own cannot be taken for two."""
    return repr(label) if ":" in label else label
