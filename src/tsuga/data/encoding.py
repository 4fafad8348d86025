"""Learn a survey's Design: the levels and knots, the columns, and how each column is scaled."""

import itertools
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np
import pandas as pd

from tsuga import limits
from tsuga.arrays import Bools, Floats
from tsuga.data.design import (
    Column,
    Design,
    Kind,
    Product,
    Variable,
    as_values,
    factor_name,
    fill_gaps,
    multiply,
    refuse_undefined,
)
from tsuga.data.formula import Formula
from tsuga.data.transforms import ALIAS, PlaceKnots, Transform, learn_transform, place_knots
from tsuga.errors import InputError

_FEWER = "Use fewer terms or levels. A category with many levels can be the --group, or (1 | COL)."

Terms: TypeAlias = tuple[tuple[str, ...], ...]  # the codes of each term's factors


def fit_parts(
    formula: Formula,
    parts: Sequence[Terms],
    covariates: pd.DataFrame,
    place: PlaceKnots = place_knots,
) -> list[Design]:
    """A design for each list of terms, from rows indexed by line. All have the same variables."""
    variables = tuple(_variable(covariates[name]) for name in formula.variables)
    values = as_values(covariates, variables)
    spread, absent = _spread_over_gaps(values), np.isnan(values)
    unscaled = [_unscaled(formula, terms, variables, spread, absent, place) for terms in parts]
    return [_standardise(design, covariates, spread, absent) for design in unscaled]


def _unscaled(
    formula: Formula,
    terms: Terms,
    variables: tuple[Variable, ...],
    spread: Floats,
    absent: Bools,
    place: PlaceKnots,
) -> Design:
    codes = list(dict.fromkeys(code for term in terms for code in term))
    transforms = tuple(_transform(code, variables, spread, place) for code in codes)
    widths = [transform(spread[:1]).shape[1] for transform in transforms]
    products = _products([[codes.index(code) for code in t] for t in terms], transforms, widths)
    columns = [_column(product, transforms, variables) for product in products]
    used = [[v for t, _ in product for v in transforms[t].variables] for product in products]
    for shared in _gap_patterns(absent & np.isin(range(len(variables)), [*itertools.chain(*used)])):
        name = ", ".join(variables[index].name for index in shared)
        columns.append(Column(f"missing({name})", 0, 1, variables[shared[0]].name, "missing"))
        used.append(shared)
        products += ((),)
    slopes = sum(column.kind != "smooth" for column in columns)
    limits.refuse_above(limits.DESIGN_COLUMNS, slopes, "predictor columns", _FEWER)
    uses = np.zeros((len(columns), len(variables)), dtype=bool)
    for row, indices in zip(uses, used, strict=True):
        row[indices] = True
    lower = np.zeros((len(columns), len(columns)))
    return Design(
        formula, variables, transforms, products, tuple(columns), uses, lower, len(columns)
    )


def _variable(column: pd.Series) -> Variable:
    name, seen = str(column.name), column.dropna()
    if seen.empty or (seen == seen.iloc[0]).all():
        state = "missing" if seen.empty else f"constant ({seen.iloc[0]})"
        raise InputError(
            f"The predictor {name!r} is {state} in all rows used, so it has no slope. "
            "Choose another, leave it out of --formula, or give `--predictor none`."
        )
    if pd.api.types.is_numeric_dtype(seen):
        return Variable(name, (), float(seen.min()), float(seen.max()), float(seen.median()))
    levels = tuple(seen.cat.categories)
    limits.refuse_above(limits.DESIGN_COLUMNS + 1, len(levels), f"levels of {name!r}", _FEWER)
    return Variable(name, levels, 0, len(levels) - 1, float(np.bincount(seen.cat.codes).argmax()))


def _spread_over_gaps(values: Floats) -> Floats:
    """Fill gaps with evenly spaced quantiles, so that a spline's knots follow the known values."""
    values = values.copy()
    for column in values.T:
        if (gaps := np.isnan(column)).any():
            known = np.sort(column[~gaps])
            column[gaps] = known[
                ((np.arange(gaps.sum()) + 0.5) * len(known) / gaps.sum()).astype(int)
            ]
    return values


def _gap_patterns(absent: Bools) -> list[list[int]]:
    """Variables that are missing in the same rows share one indicator."""
    patterns = defaultdict(list)
    for index in np.flatnonzero(absent.any(axis=0)):
        patterns[absent[:, index].tobytes()].append(int(index))
    return list(patterns.values())


def expand(formula: Formula) -> Terms:
    """The terms of --predictor, with main effects before interactions."""
    if all(map(ALIAS.fullmatch, formula.code)):  # spares the import
        return tuple((code,) for code in dict.fromkeys(formula.code))
    import formulaic  # type: ignore[import-untyped]

    terms = formulaic.Formula(" + ".join(formula.code))
    return tuple(tuple(factor.expr for factor in term.factors) for term in terms if term.degree)


def _transform(
    code: str, variables: tuple[Variable, ...], values: Floats, place: PlaceKnots
) -> Transform:
    if alias := ALIAS.fullmatch(code):
        return Transform(code, levels=len(variables[int(alias[1])].levels))
    try:
        return learn_transform(code, values, place)
    except ValueError as error:
        raise InputError(f"Cannot compute {factor_name(code, variables)}: {error}.") from error


def _products(
    terms: list[list[int]], transforms: Sequence[Transform], widths: list[int]
) -> tuple[Product, ...]:
    """Every column of every term, with a term's first factor varying fastest, as in R."""
    # This count includes the baseline levels, hence the slack.
    most = sum(math.prod(widths[t] for t in term) for term in terms)
    if most > 4 * limits.DESIGN_COLUMNS:
        limits.refuse_above(limits.DESIGN_COLUMNS, most, "predictor columns", _FEWER)
    products = []
    for term in _baselines(terms, transforms):
        choices = [[(t, i) for i in range(first, widths[t])] for t, first in reversed(term)]
        products += [product[::-1] for product in itertools.product(*choices)]
    return tuple(products)


def _baselines(terms: list[list[int]], transforms: Sequence[Transform]) -> list[Product]:
    """Each term's factors and their first column, which is 1 where a baseline level is left out."""
    if all(len(term) == 1 for term in terms):
        return [((t, int(transforms[t].levels > 0)),) for (t,) in terms]
    from formulaic import model_matrix

    # Which baselines keep the matrix of full rank depends only on which factors are categories.
    stand_ins = {f"f{t}": ["a", "b"] if f.levels else [0.0, 1.0] for t, f in enumerate(transforms)}
    text = " + ".join(":".join(f"f{t}" for t in term) for term in terms)
    spec = model_matrix(text, pd.DataFrame(stand_ins), context={}).model_spec
    return [
        tuple((int(factor.factor.expr[1:]), int(factor.reduced)) for factor in scoped.factors)
        for term in spec.structure[1:]
        for scoped in term.scoped_terms
    ]


def _column(
    product: Product, transforms: Sequence[Transform], variables: tuple[Variable, ...]
) -> Column:
    """The unscaled column, under the user's names."""
    names = []
    for t, index in product:
        transform = transforms[t]
        name = factor_name(transform.code, variables)
        if transform.levels:
            name += f"[{variables[transform.variables[0]].levels[index]}]"
        elif transform.is_basis:
            name += f"[{index + 1}]"
        names.append(name)
    first = transforms[product[0][0]]
    return Column(":".join(names), 0, 1, variables[first.variables[0]].name, _kind(product, first))


def _kind(product: Product, first: Transform) -> Kind:
    if first.is_smooth:
        return "smooth"
    if len(product) > 1 or first.is_basis:
        return "basis"
    return "contrast" if first.levels else "numeric"


def _standardise(design: Design, covariates: pd.DataFrame, values: Floats, absent: Bools) -> Design:
    """Give each column its mean, its coefficients on lower-order columns, and its divisor.

    Far from zero, x * z is nearly a multiple of z, and x ** 2 of x. Independent priors on such
    columns would crush the higher one, by an amount that depends on where x has its origin. So a
    column first loses what those below it explain.
    """
    factors = [transform(values) for transform in design.transforms]
    raw = multiply(factors, design.products, values)
    lacks = absent @ design.uses.T
    known = ~lacks | design.indicators
    refuse_undefined(np.isfinite(raw) | lacks, design.columns, covariates)
    with np.errstate(over="ignore", invalid="ignore"):
        usual = np.where(lacks, 0, raw).sum(0) / np.maximum((~lacks).sum(0), 1)
        full = fill_gaps(raw, lacks, usual, design.indicators)
    means, sds = np.reshape([*map(_moments, design.columns, full.T)], (-1, 2)).T
    lower, columns = np.zeros_like(design.lower), []
    for k, column in enumerate(design.columns):
        if column.kind == "smooth":  # the sizes of its columns are its penalty
            columns.append(replace(column, mean=float(means[k])))
            continue
        own, below = full[:, k] - means[k], _lower_orders(design, k)
        parts = design.products[k] if column.kind == "basis" else ()
        floor = _interaction_floor([factors[t][:, index] for t, index in parts])
        if len(below):
            simpler = (full[:, below] - means[below]) / sds[below]
            slopes = np.linalg.lstsq(simpler, own)[0]
            rest = own - simpler @ slopes
            if max(rest.std(ddof=1), floor) > 1e-10 * sds[k]:
                lower[below, k], own = slopes / sds[below], rest
        sd = max(_rare_scale(own[known[:, k]]), floor)
        if not _is_two_valued(own[known[:, k]]):
            sd = max(sd, float(own.std(ddof=1)))
        columns.append(replace(column, mean=float(means[k]), sd=sd))
    return replace(design, columns=tuple(columns), lower=lower)


def _moments(column: Column, values: Floats) -> tuple[float, float]:
    with np.errstate(over="ignore", invalid="ignore"):
        mean, sd = float(values.mean()), float(values.std(ddof=1))
    if column.kind != "smooth" and not 1e-12 * abs(mean) < sd < np.inf:
        state = "constant in all rows used" if np.isfinite(sd) else "too large to compute with"
        raise InputError(f"The predictor {column.name!r} is {state}. Change it or leave it out.")
    return mean, sd


def _lower_orders(design: Design, k: int) -> np.ndarray:
    """The columns that use only some of column k's variables, and its earlier transforms."""
    uses, kinds = design.uses, np.array([column.kind for column in design.columns])
    within, same = (uses <= uses[k]).all(axis=1), (uses == uses[k]).all(axis=1)
    earlier = (kinds == "numeric") & (kinds[k] == "numeric") & (np.arange(len(kinds)) < k)
    observed = (kinds != "missing") & (kinds[k] != "missing")
    return np.flatnonzero(within & (~same | earlier) & observed)


def _is_two_valued(values: Floats) -> bool:
    return bool(np.all((values == values.min()) | (values == values.max())))


def _rare_scale(values: Floats) -> float:
    """The sd that a column would have if its usual value and the others were equally common.

    The sample sd shrinks as the other values get rarer, which would widen the prior on their
    effect without limit. This scale does not, and it is below the sd of any continuous column.
    """
    if _is_two_valued(values):
        return float(f"{np.ptp(values) / 2:.15g}")  # centring can leave 0.49999999999999994
    distances = values - np.median(values)
    return float(np.sqrt(np.mean(distances[distances != 0] ** 2)) / 2)


def _interaction_floor(parts: list[Floats]) -> float:
    """The sd of an interaction with a level or a rare value, had the survey been balanced."""
    if len(parts) < 2:
        return 0.0
    parts = [part[np.isfinite(part)] for part in parts]
    scales = [(_rare_scale(p), 0.0 if _is_two_valued(p) else float(p.std(ddof=1))) for p in parts]
    if all(rare < sd for rare, sd in scales):
        return 0.0
    return math.prod(map(max, scales))
