"""A survey's encoding: plain data that turns predictors into the columns of x, for any rows."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd

from tsuga import limits
from tsuga.arrays import Bools, Floats
from tsuga.data.formula import Formula
from tsuga.data.transforms import ALIAS, Transform
from tsuga.errors import InputError
from tsuga.wording import listing, refuse_cells

Kind = Literal["numeric", "contrast", "basis", "smooth", "missing"]
Product: TypeAlias = tuple[tuple[int, int], ...]  # pairs of a transform and one of its columns

_LEARNT = ("centres", "knots", "constants")


@dataclass(frozen=True)
class Column:
    """One column of x: value - mean, less what its lower-order columns explain, divided by sd.

    `sd` is the sample standard deviation, except where a level or a value is rare.
    `variable` is the first that the column uses.
    """

    name: str
    mean: float
    sd: float
    variable: str
    kind: Kind


@dataclass(frozen=True)
class Variable:
    """A predictor as the survey had it. A category is its position among `levels`."""

    name: str
    levels: tuple[str, ...]  # empty for a number
    low: float
    high: float
    typical: float


@dataclass(frozen=True, eq=False)
class Design:
    """Everything that was learnt from the survey's predictors. `fit_parts` makes one."""

    formula: Formula
    variables: tuple[Variable, ...]
    transforms: tuple[Transform, ...]
    products: tuple[Product, ...]  # one per column; empty for the indicator of a gap
    columns: tuple[Column, ...]
    uses: Bools  # (columns, variables)
    lower: Floats  # (columns, columns): [j, k] is the coefficient of column k on column j
    predictors: int  # how many of the first columns come from --predictor

    @property
    def indicators(self) -> Bools:
        """Which columns mark a missing value."""
        return np.array([column.kind == "missing" for column in self.columns], dtype=bool)

    @property
    def keys(self) -> list[str]:
        """The columns' names, numbered where two formulas encode one term in different ways."""
        names = [column.name for column in self.columns]
        copies = [names[:k].count(name) for k, name in enumerate(names)]
        return [f"{name} #{n + 1}" if n else name for name, n in zip(names, copies, strict=True)]

    @property
    def may_lack(self) -> frozenset[str]:
        """The variables that have an indicator of being missing."""
        flagged = self.uses[self.indicators].any(axis=0)
        return frozenset(self.variables[index].name for index in np.flatnonzero(flagged))

    @property
    def scaling(self) -> dict[str, dict[str, Any]]:
        """How to rebuild each column by hand, as JSON. docs/predictors.md gives the recipe."""
        scaling: dict[str, dict[str, Any]] = {}
        keys = self.keys
        for k, column in enumerate(self.columns):
            lower = {keys[j]: float(self.lower[j, k]) for j in np.flatnonzero(self.lower[:, k])}
            scaling[keys[k]] = {"mean": column.mean, "sd": column.sd, "lower_order": lower}
            for index, number in self.products[k]:
                transform = self.transforms[index]
                fields = {} if transform.is_smooth and number else vars(transform)
                if learnt := {f: fields[f] for f in _LEARNT if fields.get(f)}:
                    name = factor_name(transform.code, self.variables)
                    scaling[keys[k]].setdefault("factors", {})[name] = learnt
        return scaling

    def variable(self, name: str) -> Variable:
        """The predictor of this name."""
        if name not in self.formula.variables:
            known = listing(self.formula.variables, limits.DESIGN_COLUMNS) or "none"
            raise InputError(f"{name!r} is not a predictor of this survey. It has: {known}.")
        return self.variables[self.formula.variables.index(name)]

    def encode(self, covariates: pd.DataFrame) -> Floats:
        """x for rows indexed by line."""
        x = self._standardised(as_values(covariates, self.variables))
        refuse_undefined(np.isfinite(x), self.columns, covariates)
        return x

    def outside(self, covariates: pd.DataFrame) -> Bools:
        """Which rows have a predictor beyond the survey's range."""
        values = as_values(covariates, self.variables)
        low, high = [v.low for v in self.variables], [v.high for v in self.variables]
        return np.asarray(((values < low) | (values > high)).any(axis=1))

    def at(
        self,
        name: str,
        values: Sequence[float | str] | np.ndarray,
        held: Mapping[str, float | str] | None = None,
    ) -> Floats:
        """x at values or levels of one predictor, with the others `held` or typical.

        It is not finite where a term is undefined.
        """
        table = np.tile([variable.typical for variable in self.variables], (len(values), 1))
        for other, given in {**(held or {}), name: values}.items():
            variable, cells = self.variable(other), pd.Series(np.broadcast_to(given, len(values)))
            frame = pd.DataFrame({other: cells.astype("category" if variable.levels else float)})
            table[:, [self.variables.index(variable)]] = as_values(frame, (variable,))
        return self._standardised(table)

    def _standardised(self, values: Floats) -> Floats:
        absent = np.isnan(values)
        filled = np.where(absent, [v.typical for v in self.variables], values)
        raw = multiply([transform(filled) for transform in self.transforms], self.products, filled)
        means: Floats = np.array([column.mean for column in self.columns])
        sds: Floats = np.array([column.sd for column in self.columns])
        with np.errstate(all="ignore"):  # the caller looks for what is not finite
            centred = fill_gaps(raw, absent @ self.uses.T, means, self.indicators) - means
            if self.lower.any():
                centred = centred - centred @ self.lower
            return centred / sds


def as_values(covariates: pd.DataFrame, variables: tuple[Variable, ...]) -> Floats:
    """One column per variable, with levels by position and NaN where a value is missing."""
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


def multiply(factors: Sequence[Floats], products: Sequence[Product], values: Floats) -> Floats:
    """The unscaled columns, from each transform's value at `values`."""
    raw = np.ones((len(values), len(products)))
    with np.errstate(all="ignore"):
        for column, product in zip(raw.T, products, strict=True):
            for factor, index in product:
                column *= factors[factor][:, index]
    return raw


def fill_gaps(raw: Floats, lacks: Bools, means: Floats, indicators: Bools) -> Floats:
    """Put each column's mean where its variable is missing, and set the indicators."""
    return np.where(indicators, lacks, np.where(lacks, means, raw))


def join_designs(designs: Sequence[Design]) -> tuple[Design, list[tuple[int, ...]]]:
    """One design with each distinct column of them all, and the places of each one's columns."""
    transforms = list(dict.fromkeys(t for design in designs for t in design.transforms))
    found: dict[object, int] = {}
    sources: dict[int, tuple[int, int]] = {}
    places = []
    for d, design in enumerate(designs):
        own = []
        for k, column in enumerate(design.columns):
            below = frozenset(design.columns[j].name for j in np.flatnonzero(design.lower[:, k]))
            own.append(found.setdefault((column.name, below), len(found)))
            sources.setdefault(own[-1], (d, k))
        places.append(tuple(own))
    limits.refuse_above(limits.ALL_COLUMNS, len(found), "columns in all", "Use fewer formulas.")
    lower, products = np.zeros((len(found), len(found))), []
    uses = np.zeros((len(found), len(designs[0].variables)), dtype=bool)
    for at, (d, k) in sources.items():
        lower[places[d], at], uses[at] = designs[d].lower[:, k], designs[d].uses[k]
        own_transforms = designs[d].transforms
        products.append(
            tuple((transforms.index(own_transforms[t]), i) for t, i in designs[d].products[k])
        )
    joined = replace(
        designs[0],
        transforms=tuple(transforms),
        products=tuple(products),
        columns=tuple(designs[d].columns[k] for d, k in sources.values()),
        uses=uses,
        lower=lower,
    )
    return joined, places


def factor_name(code: str, variables: tuple[Variable, ...]) -> str:
    """A factor's code under the user's own names."""
    return ALIAS.sub(lambda alias: variables[int(alias[1])].name, re.sub(r"(?<=\d)\.0\b", "", code))


def refuse_undefined(defined: Bools, columns: Sequence[Column], covariates: pd.DataFrame) -> None:
    for column, where in zip(columns, defined.T, strict=False):
        refuse_cells(
            covariates[column.variable][~where],
            f"{column.name} is undefined for some values of {column.variable!r}",
            "Empty those cells if they stand for missing, or change the term.",
        )
