"""The design matrix: predictors encoded and standardised, for the survey and for new rows."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from tsuga import limits
from tsuga.arrays import Bools, Floats
from tsuga.data.formula import ALIAS, FIXED, Formula
from tsuga.errors import InputError
from tsuga.wording import listing, refuse_cells

Kind = Literal["numeric", "contrast", "basis", "missing"]
_FEWER = "Use fewer terms or levels; a category with many levels can be the --group."


@dataclass(frozen=True)
class Term:
    """One column of x: (value - mean) / sd, less what its lower-order terms already explain.

    `variable` is the first that it uses.
    """

    name: str
    mean: float
    sd: float
    variable: str
    kind: Kind


@dataclass(frozen=True)
class Variable:
    """A predictor column as the survey had it. A category is its position among `levels`."""

    name: str
    levels: tuple[str, ...]  # empty for a number
    low: float
    high: float
    typical: float


@dataclass(frozen=True, eq=False)
class Design:
    """Its methods take `values`: one column a variable, levels by position, NaN where missing."""

    formula: Formula
    variables: tuple[Variable, ...]
    terms: tuple[Term, ...]
    uses: Bools  # (terms, variables)
    lower: Floats  # (terms, terms): a column is a term's regression on its lower-order terms
    spec: Any  # formulaic's ModelSpec, or None when every term is a plain number

    @property
    def may_lack(self) -> frozenset[str]:
        """The variables that have an indicator of being missing."""
        flagged = self.uses[[term.kind == "missing" for term in self.terms]].any(axis=0)
        return frozenset(self.variables[index].name for index in np.flatnonzero(flagged))

    def encode(self, covariates: pd.DataFrame) -> Floats:
        """x for rows indexed by line."""
        x = self._standardised(_values(covariates, self.variables))
        _refuse_undefined(np.isfinite(x), self.terms, covariates)
        return x

    def outside(self, covariates: pd.DataFrame) -> Bools:
        values = _values(covariates, self.variables)
        low, high = [v.low for v in self.variables], [v.high for v in self.variables]
        return np.asarray(((values < low) | (values > high)).any(axis=1))

    def grid(
        self, name: str, points: int, held: Mapping[str, float] | None = None
    ) -> tuple[np.ndarray, Floats]:
        """Other variables are typical, unless `held` gives their value or level's position."""
        if name not in self.formula.variables:
            known = listing(self.formula.variables, limits.DESIGN_COLUMNS) or "none"
            raise InputError(f"{name!r} is not a predictor of this survey. It has: {known}.")
        at = self.formula.variables.index(name)
        variable = self.variables[at]
        steps = np.linspace(variable.low, variable.high, len(variable.levels) or points)
        values = np.tile(
            [(held or {}).get(v.name, v.typical) for v in self.variables], (len(steps), 1)
        )
        values[:, at] = steps
        x = self._standardised(values)
        defined = np.isfinite(x).all(axis=1)
        return np.array(variable.levels or steps)[defined], x[defined]

    def _standardised(self, values: Floats) -> Floats:
        absent = np.isnan(values)
        filled = np.where(absent, [v.typical for v in self.variables], values)
        raw = filled if self.spec is None else _evaluate(self.spec, filled, self.variables)[0]
        lacks = absent @ self.uses.T
        means: Floats = np.array([term.mean for term in self.terms])
        sds: Floats = np.array([term.sd for term in self.terms])
        centred = _fill(raw, lacks, means) - means
        if self.lower.any():
            centred = centred - centred @ self.lower
        return centred / sds


def fit_design(formula: Formula, covariates: pd.DataFrame) -> Design:
    """Learn the levels, knots, means and standard deviations from rows indexed by line."""
    variables = tuple(_variable(covariates[name]) for name in formula.variables)
    values = _values(covariates, variables)
    raw, names, spec = _columns(formula, variables, _spread_over_gaps(values))
    terms = [_term(name, variables) for name in names]
    used = [[int(index) for index in ALIAS.findall(name)] for name in names]
    absent = np.isnan(values)
    for shared in _gap_patterns(absent):
        name = ", ".join(variables[index].name for index in shared)
        terms.append(Term(f"missing({name})", 0, 1, variables[shared[0]].name, "missing"))
        used.append(shared)
    limits.refuse_above(limits.DESIGN_COLUMNS, len(terms), "predictor columns", _FEWER)
    uses = np.zeros((len(terms), len(variables)), dtype=bool)
    for row, indices in zip(uses, used, strict=True):
        row[indices] = True
    lacks = absent @ uses.T
    known = ~lacks[:, : len(names)]
    _refuse_undefined(np.isfinite(raw) | ~known, terms, covariates)
    means = np.where(known, raw, 0).sum(axis=0) / np.maximum(known.sum(axis=0), 1)
    full = _fill(raw, lacks, means)
    terms = [_scaled(term, column) for term, column in zip(terms, full.T, strict=True)]
    lower, terms = _beyond_lower_orders(full, terms, uses)
    return Design(formula, variables, tuple(terms), uses, lower, spec)


def _beyond_lower_orders(full: Floats, terms: list[Term], uses: Bools) -> tuple[Floats, list[Term]]:
    """Regress each interaction or further power on the terms below it, and scale what is left.

    Far from zero, x * z is nearly a multiple of z, and x ** 2 of x. Independent priors on such
    columns would crush the higher term, by an amount that depends on where x has its origin.
    """
    lower, scaled = np.zeros((len(terms), len(terms))), list(terms)
    means, sds = np.array([(term.mean, term.sd) for term in terms]).reshape(-1, 2).T
    kinds = np.array([term.kind for term in terms])
    for k in np.flatnonzero(kinds != "missing"):
        within, same = (uses <= uses[k]).all(axis=1), (uses == uses[k]).all(axis=1)
        earlier_power = (kinds == "numeric") & (kinds[k] == "numeric") & (np.arange(len(terms)) < k)
        below = np.flatnonzero(within & (~same | earlier_power) & (kinds != "missing"))
        if len(below):
            simpler, own = (full[:, below] - means[below]) / sds[below], full[:, k] - means[k]
            slopes = np.linalg.lstsq(simpler, own)[0]
            if (sd := float((own - simpler @ slopes).std(ddof=1))) > 1e-10 * sds[k]:
                lower[below, k], scaled[k] = slopes / sds[below], replace(terms[k], sd=sd)
    return lower, scaled


def _variable(column: pd.Series) -> Variable:
    name, seen = str(column.name), column.dropna()
    if seen.empty or (seen == seen.iloc[0]).all():
        state = "missing" if seen.empty else f"constant ({seen.iloc[0]})"
        raise InputError(
            f"The predictor {name!r} is {state} in all rows used, so it has no slope. "
            "Choose another, or --predictor none."
        )
    if pd.api.types.is_numeric_dtype(seen):
        return Variable(name, (), float(seen.min()), float(seen.max()), float(seen.median()))
    levels = tuple(seen.cat.categories)
    limits.refuse_above(limits.DESIGN_COLUMNS + 1, len(levels), f"levels of {name!r}", _FEWER)
    return Variable(name, levels, 0, len(levels) - 1, float(np.bincount(seen.cat.codes).argmax()))


def _values(covariates: pd.DataFrame, variables: tuple[Variable, ...]) -> Floats:
    values = np.empty((len(covariates), len(variables)))
    for index, variable in enumerate(variables):
        column = covariates[variable.name]
        if variable.levels:
            codes = column.cat.set_categories(variable.levels).cat.codes
            refuse_cells(
                column[(codes < 0) & column.notna()],
                f"The survey had no such level of {variable.name!r}",
                f"Its levels are: {listing(variable.levels, 20)}.",
            )
            column = codes.where(codes >= 0)
        values[:, index] = column
    return values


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


def _columns(
    formula: Formula, variables: tuple[Variable, ...], values: Floats
) -> tuple[Floats, list[str], Any]:
    if all(map(ALIAS.fullmatch, formula.code)) and not any(v.levels for v in variables):
        return values, list(dict.fromkeys(formula.code)), None
    # The estimate counts baseline levels too, hence the slack.
    width = formula.width({v.name: len(v.levels) for v in variables if v.levels})
    if width > 4 * limits.DESIGN_COLUMNS:
        limits.refuse_above(limits.DESIGN_COLUMNS, width, "predictor columns", _FEWER)
    from formulaic import ModelSpec  # type: ignore[import-untyped]

    try:
        spec = ModelSpec.from_spec(" + ".join(formula.code), na_action="ignore")
        raw, spec = _evaluate(spec, values, variables)
    except Exception as error:  # formulaic passes on whatever a transform raises
        cause = error.__cause__ or error
        raise InputError(f"Cannot compute {' + '.join(formula.terms)}: {cause}") from error
    return raw, list(spec.column_names[1:]), spec


def _evaluate(spec: Any, values: Floats, variables: tuple[Variable, ...]) -> tuple[Floats, Any]:
    """The columns without the intercept, and the spec with what it has learnt."""
    data = {
        f"v{index}": pd.Categorical.from_codes(column.astype(int), pd.RangeIndex(len(v.levels)))
        if v.levels
        else column
        for index, (v, column) in enumerate(zip(variables, values.T, strict=True))
    }
    with np.errstate(all="ignore"):
        context = {"sqrt": np.sqrt, "log1p": np.log1p, "abs": np.abs}
        matrix = spec.get_model_matrix(pd.DataFrame(data), context=context)
    return matrix.to_numpy(dtype=float)[:, 1:], matrix.model_spec


def _term(code: str, variables: tuple[Variable, ...]) -> Term:
    """The unscaled term of a column that formulaic calls `code`, under the user's names."""

    def restore(match: re.Match[str]) -> str:
        variable = variables[int(match[1])]
        return variable.name + (f"[{variable.levels[int(match[2])]}]" if match[2] else "")

    name = re.sub(r"(?<=\d)\.0\b", "", re.sub("|".join(filter(None, FIXED.values())), "", code))
    name = re.sub(ALIAS.pattern + r"(?:\[(?:T\.)?(\d+)\])?", restore, name)
    variable = variables[int(ALIAS.findall(code)[0])]
    kind: Kind = "basis" if ":" in code or ")[" in code else "numeric"
    return Term(
        name, 0, 1, variable.name, "contrast" if variable.levels and ":" not in code else kind
    )


def _fill(raw: Floats, lacks: Bools, means: Floats) -> Floats:
    """Put each column's mean where its variable is missing, and append the indicators."""
    n = raw.shape[1]
    return np.hstack([np.where(lacks[:, :n], means[:n], raw), lacks[:, n:]])


def _scaled(term: Term, column: Floats) -> Term:
    with np.errstate(over="ignore", invalid="ignore"):
        mean, sd = float(column.mean()), float(column.std(ddof=1))
    if not 1e-12 * abs(mean) < sd < np.inf:
        state = "constant in all rows used" if np.isfinite(sd) else "too large to compute with"
        raise InputError(f"The predictor {term.name!r} is {state}. Change it or leave it out.")
    return replace(term, mean=mean, sd=sd)


def _refuse_undefined(defined: Bools, terms: Sequence[Term], covariates: pd.DataFrame) -> None:
    for term, column in zip(terms, defined.T, strict=False):
        refuse_cells(
            covariates[term.variable][~column],
            f"{term.name} is undefined for some values of {term.variable!r}",
            "Empty those cells if they stand for missing, or change the term.",
        )
