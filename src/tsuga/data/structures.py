"""A survey's formulas: first in the file's own names, then as columns of x and factors."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations

import numpy as np
import pandas as pd

from tsuga import limits
from tsuga.data.design import Design, factor_name, join_designs
from tsuga.data.encoding import expand, fit_parts
from tsuga.data.formula import Formula, names_in, parse_formula, respelled
from tsuga.data.lme4 import Product, Smooth, Written, read_formulas
from tsuga.data.rows import Factor
from tsuga.data.transforms import ALIAS
from tsuga.errors import InputError
from tsuga.reading.options import Options
from tsuga.reading.table import Table

_CATEGORY = re.compile(r"(?<![\w.`])C\s*\(\s*(?:`([^`]+)`|([\w.]+))\s*\)")


@dataclass(frozen=True)
class Effects:
    """An intercept, slopes on some columns of x, or both, which vary by a factor."""

    factor: str
    intercept: bool
    columns: tuple[int, ...]
    correlated: bool


@dataclass(frozen=True)
class Structure:
    """A formula as a model needs it."""

    name: str
    text: str
    contents: tuple[str, ...]  # its terms, under names that every formula of the survey shares
    slopes: tuple[int, ...]  # columns of x
    smooths: tuple[tuple[str, tuple[int, ...]], ...]  # each one's name and columns
    effects: tuple[Effects, ...]


@dataclass(frozen=True)
class Plan:
    """All that is asked of a table's predictors, checked against its header."""

    formula: Formula  # the terms of --predictor, and every variable
    unit: tuple[str, ...]  # the columns of the held-out unit; none for single rows
    written: tuple[Written, ...] = ()
    code: Mapping[str, str] = field(default_factory=dict)  # of each atom

    @property
    def factors(self) -> list[tuple[str, ...]]:
        return [bar.columns for written in self.written for bar in written.bars]


def make_plan(table: Table, options: Options) -> Plan:
    """`options` must spell the plot as the table does."""
    predictors, formulas, unit = options.predictor, options.formula, _unit(table, options)
    remedy = "Name a predictor with `--predictor TERM`, or give `--predictor none`."
    if not formulas:
        return Plan(parse_formula(predictors, table.find, lambda n: table.require(n, remedy)), unit)

    def require(name: str) -> str:
        return name if name in twins else table.require(name, "Check --formula and --predictor.")

    twins: set[str] = set()
    written = read_formulas(
        [f"{w.name}={respelled(w.text, require)}" for w in read_formulas(formulas)]
    )
    atoms = list(dict.fromkeys(atom for each in written for atom in each.atoms))
    terms = [*(t if table.find(t) else respelled(t, require) for t in predictors), *atoms]
    # C(year) in one formula must not turn year into a category in another.
    plain = {n for t in terms for n in ([t] if table.find(t) else names_in(_CATEGORY.sub("", t)))}
    numbers = {name for name in map(require, plain) if table.parse(name)[1].empty}

    def twin(call: re.Match[str]) -> str:
        if (name := call[1] or call[2]) not in numbers:
            return call[0]
        twins.add(f"C({name})")
        return f"`C({name})`"

    terms = [_CATEGORY.sub(twin, term) for term in terms]
    whole, own = parse_formula(terms, table.find, require), len(predictors)
    _refuse_outcome(whole.variables, options)
    code = dict(zip(atoms, whole.code[own:], strict=True))
    smoothed = " ".join(code[a] for each in written for s in each.smooths for a in s.arguments)
    formula = replace(
        whole,
        terms=parse_formula(predictors, table.find, require).terms,
        code=whole.code[:own],
        categorical=whole.categorical | twins,
        numeric=whole.numeric | {whole.variables[int(at)] for at in ALIAS.findall(smoothed)},
    )
    return Plan(formula, unit, tuple(written), code)


def _refuse_outcome(variables: Sequence[str], options: Options) -> None:
    """Deaths and survivors together may stand for the number of trees."""
    used = [name for name in (options.died, options.survived, options.status) if name in variables]
    if len(used) == 1:
        raise InputError(f"{used[0]} is the outcome, so it cannot be a term. Leave it out.")


def _unit(table: Table, options: Options) -> tuple[str, ...]:
    if options.unit is None:
        return () if options.plot is None else (options.plot,)
    if options.unit.lower() == "row":
        return ()
    names = [options.unit] if table.find(options.unit) else re.split("[:/]", options.unit)
    return tuple(table.require(name.strip(" `"), "Check --unit.") for name in names)


def fit_structures(
    plan: Plan, covariates: pd.DataFrame, factors: Mapping[str, Factor]
) -> tuple[Design, tuple[Structure, ...]]:
    """One design for --predictor and all the formulas, and the columns that each formula takes.

    Each part is encoded alone, so that a model is the same whichever others are in the run.
    """
    code = plan.code

    def coded(terms: Sequence[Product]) -> tuple[Product, ...]:
        return tuple(dict.fromkeys(tuple(dict.fromkeys(code[a] for a in t)) for t in terms))

    def curve(smooth: Smooth) -> tuple[Product, ...]:
        settings = [] if smooth.k is None else [f"k={smooth.k}"]
        return ((f"s({', '.join([*(code[a] for a in smooth.arguments), *settings])})",),)

    def parts(written: Written) -> list[tuple[Product, ...]]:
        varying = [coded(bar.slopes) for bar in written.bars]
        return [coded(written.fixed), *map(curve, written.smooths), *varying]

    every = [expand(plan.formula), *(part for each in plan.written for part in parts(each))]
    distinct = list(dict.fromkeys(every))
    design, places = join_designs(fit_parts(plan.formula, distinct, covariates))
    columns = dict(zip(distinct, places, strict=True))
    order = list(code.values())

    def name(term: Product) -> str:
        ordered = sorted(term, key=order.index) if len(term) > 1 else term
        return ":".join(factor_name(each, design.variables) for each in ordered)

    structures = []
    for written in plan.written:
        try:
            structures.append(_structure(written, parts(written), columns, name, design, factors))
        except InputError as error:
            raise InputError(f"{written.name} cannot be fitted. {error.for_shell}") from error
    return design, tuple(structures)


def _structure(
    written: Written,
    parts: Sequence[tuple[Product, ...]],
    columns: Mapping[tuple[Product, ...], tuple[int, ...]],
    name: Callable[[Product], str],
    design: Design,
    factors: Mapping[str, Factor],
) -> Structure:
    def known(part: tuple[Product, ...]) -> tuple[int, ...]:
        return tuple(k for k in columns[part] if design.columns[k].kind != "missing")

    fixed, *others = parts
    curves, varying = others[: len(written.smooths)], others[len(written.smooths) :]
    smooths = tuple((name(part[0]), known(part)) for part in dict.fromkeys(curves))
    keys = {frozenset(factor.columns): key for key, factor in factors.items()}
    contents, effects = [*map(name, fixed), *dict(smooths)], []
    for bar, part in zip(written.bars, varying, strict=True):
        key, own = keys[frozenset(bar.columns)], known(part)
        effects.append(
            Effects(key, bar.intercept, own, bar.correlated and bar.intercept + len(own) > 1)
        )
        contents += _contents(effects[-1], [*map(name, part)], design, factors[key].title)
    structure = Structure(
        written.name, written.text, tuple(contents), columns[fixed], smooths, tuple(effects)
    )
    _require_within_limits(structure)
    _require_identified(structure, design, factors)
    return structure


def _contents(effects: Effects, slopes: list[str], design: Design, title: str) -> Iterator[str]:
    """Correlations go pair by pair, so that (1 + a + b | g) holds all of (1 + a | g)."""
    intercept = ["1"] if effects.intercept else []
    yield from (f"({name} | {title})" for name in (*intercept, *slopes))
    if effects.correlated:
        columns = sorted(design.columns[k].name for k in effects.columns)
        yield from (f"cor({a}, {b} | {title})" for a, b in combinations([*intercept, *columns], 2))


def _require_within_limits(structure: Structure) -> None:
    wiggles = sum(len(columns) for _, columns in structure.smooths)
    limits.refuse_above(limits.SMOOTH_COLUMNS, wiggles, "columns of smooths", "Use a lower k.")
    widths = [effects.intercept + len(effects.columns) for effects in structure.effects]
    limits.refuse_above(limits.VARYING, sum(widths), "varying effects", "Let fewer slopes vary.")
    for effects, width in zip(structure.effects, widths, strict=True):
        if effects.correlated:
            limits.refuse_above(limits.CORRELATED, width, "correlated effects", "Use || for |.")


def _require_identified(
    structure: Structure, design: Design, factors: Mapping[str, Factor]
) -> None:
    seen: list[tuple[Factor, int | None]] = []
    for effects in structure.effects:
        factor = factors[effects.factor]
        if factor.size < 2:
            raise InputError(
                f"{factor.title} has one level in the rows used, so nothing can vary by it. "
                "Leave out that term."
            )
        used = np.asarray(design.uses[list(effects.columns)].any(axis=0))
        levelled = [
            v.name for v, use in zip(design.variables, used, strict=True) if use and v.levels
        ]
        if levelled and not effects.intercept:
            raise InputError(
                f"A category that varies with no intercept is not supported. Write "
                f"(1 + {levelled[0]} | {factor.title}) or (1 | {factor.title}:{levelled[0]})."
            )
        for column in (None, *effects.columns)[0 if effects.intercept else 1 :]:
            for other, its in seen:
                if its == column and other.size == factor.size and factor.within(other.codes):
                    what = (
                        "intercept" if column is None else f"slope of {design.columns[column].name}"
                    )
                    alike = f" and by {factor.title}, which divide the rows alike"
                    raise InputError(
                        f"The {what} varies twice, by {other.title}"
                        f"{'' if other is factor else alike}. Leave out one. (x | g) has an "
                        "intercept, and (0 + x | g) has none."
                    )
            seen.append((factor, column))
