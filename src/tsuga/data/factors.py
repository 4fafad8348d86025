"""A survey's factors: its groups, its plots, its held-out unit and those that its formulas name."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from tsuga import limits
from tsuga.data.rows import GROUP, PLOT, Factor
from tsuga.errors import InputError
from tsuga.reading.cleaning import LABELS
from tsuga.reading.labels import fold, in_order
from tsuga.reading.options import Options
from tsuga.wording import identifier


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
    # Quoted, a label with a colon of its own cannot be taken for two.
    first, *rest = (
        records[LABELS + name].map(lambda text: repr(text) if ":" in text else text).astype(str)
        for name in columns
    )
    return first.str.cat(pd.concat(rest, axis=1), sep=":").astype("category")
