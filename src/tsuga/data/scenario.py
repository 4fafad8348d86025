"""Predictors as they would be after a change, such as `temp=temp + 2`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from tsuga import limits
from tsuga.data.contrasts import column_of
from tsuga.data.design import as_values
from tsuga.data.factors import with_column
from tsuga.data.formula import number_code, respelled, syntax_tree
from tsuga.data.rows import Rows
from tsuga.data.survey import Survey
from tsuga.data.transforms import FUNCTIONS, learn_transform
from tsuga.errors import InputError
from tsuga.reading.labels import label, matches
from tsuga.reading.table import find_name
from tsuga.wording import listing, nearest, refuse_cells

Settings = Mapping[str, str | float] | Sequence[str] | str


def changed(survey: Survey, settings: Settings) -> pd.DataFrame:
    """The survey's predictors, indexed by line. Each expression sees the values as surveyed.

    A row that lacks a predictor still lacks it.
    """
    if isinstance(settings, Mapping):
        settings = [f"{name}={value}" for name, value in settings.items()]
    before = survey.covariates.set_axis(survey.rows.line)
    after: dict[str, pd.Series] = {}
    for text in [settings] if isinstance(settings, str) else settings:
        asked, _, expression = (part.strip() for part in text.partition("="))
        if not expression:
            raise InputError(f"--set takes COL=EXPRESSION, as in 'temp=temp + 2', not {text!r}.")
        if (name := _predictor(survey, asked.strip("`"))) in after:
            raise InputError(f"--set changes {name} twice. Give one expression for it.")
        if f"C({name})" in before:
            raise InputError(
                f"{name} is a number in some formulas and a category in others, so one change "
                "cannot suit them all. Run those formulas apart."
            )
        is_category = before[name].dtype == "category"
        new = (_level if is_category else _numbers)(survey, before, name, expression)
        after[name] = new.where(before[name].notna())
    if not after:
        raise InputError("Name a change with --set, as in 'temp=temp + 2'.")
    return before.assign(**after)


def rows_with(survey: Survey, rows: Rows, covariates: pd.DataFrame) -> Rows:
    """Some of the survey's rows, had their predictors been `covariates`.

    A treatment that is part of a factor, as in (1 | site:soil), takes its rows to other levels.
    A number such as the year does not: each row keeps its own year's departure from the trend.
    """
    factors = dict(rows.factors)
    for variable in survey.design.variables:
        column, values = column_of(variable.name), covariates[variable.name]
        within = [name for name, factor in factors.items() if column in factor.columns]
        if within and (variable.levels or survey.covariates[variable.name].nunique() == 2):
            labels = values.astype("category").cat.rename_categories(label)
            factors |= {name: with_column(factors[name], column, labels) for name in within}
    return replace(rows, x=survey.design.encode(covariates), factors=factors)


def _predictor(survey: Survey, asked: str) -> str:
    if (name := find_name(asked, survey.variables)) is None:
        raise InputError(
            f"{asked!r} is not a predictor of this run.{nearest(asked, survey.variables)} "
            f"It has: {listing(survey.variables, 30) or 'none'}."
        )
    return name


def _level(survey: Survey, before: pd.DataFrame, name: str, text: str) -> pd.Series:
    levels = before[name].cat.categories
    found = matches(
        pd.Series(levels, dtype="category"), [text.strip("'\"")], survey.options.spellings
    )
    if found.sum() != 1:
        raise InputError(f"{name} has no level {text!r}. Its levels are: {listing(levels, 20)}.")
    return pd.Series(levels[found.to_numpy()][0], before.index, dtype=before[name].dtype)


def _numbers(survey: Survey, before: pd.DataFrame, name: str, text: str) -> pd.Series:
    limits.refuse_above(limits.TERM_LENGTH, len(text), "characters in --set", "Shorten it.")

    def alias(asked: str) -> str:
        if before[found := _predictor(survey, asked)].dtype == "category":
            raise InputError(f"{found} is a category, and cannot be used in arithmetic.")
        return f"v{survey.variables.index(found)}"

    aliased = " ".join(respelled(text, alias).replace("^", "**").split())
    try:
        code = number_code(syntax_tree(aliased))
    except (SyntaxError, ValueError, OverflowError) as error:
        raise InputError(
            f"Cannot work out {text!r}. An expression is made of predictors, numbers, + - * / ^ "
            f"and the functions {', '.join(FUNCTIONS)}."
        ) from error
    values = as_values(before, survey.design.variables)
    code = f"v{survey.variables.index(name)} * 0.0 + {code}"  # a constant becomes a column
    new = pd.Series(learn_transform(code, values)(values)[:, 0], before.index)
    undefined = ~np.isfinite(new) & before[name].notna()
    refuse_cells(before[name][undefined], f"{text} is undefined for some rows", "Change it.")
    return new
