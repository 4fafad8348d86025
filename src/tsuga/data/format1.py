"""The survey of a run in format 1, with exactly the columns to which its draws belong.

Format 1 saved the rows, means and standard deviations, but not the rest of the encoding. That is
learnt here as its release learnt it, faults included, and checked against what was saved.
"""

import ast
import json
import re
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tsuga.arrays import Floats
from tsuga.data import formula as syntax
from tsuga.data.assembly import assemble
from tsuga.data.design import Column, Design, as_values
from tsuga.data.encoding import expand, fit_parts
from tsuga.data.formula import Formula
from tsuga.data.store import PREFIX, damaged, saved_account, saved_options
from tsuga.data.structures import Plan
from tsuga.data.survey import Survey
from tsuga.data.transforms import (
    CURVES,
    Settings,
    Transform,
    centring_calls,
    curve_settings,
    learn_transform,
    place_knots,
)
from tsuga.reading.cleaning import Cleaned

# Settings that the release wrote into a curve's code, and so into the digest.
_FIXED = {"bs": ", extrapolation='clip'", "cr": ", constraints='center'", "poly": ""}


def load_format_1(folder: Path) -> Survey:
    """The survey with the columns that were fitted. Its tables may have been saved again."""
    folder, suspect = Path(folder), "survey.json"
    try:
        content = json.loads((folder / suspect).read_bytes())
        options, levels = saved_options(content["options"]), content["levels"]
        names = {name: name for name in levels}
        formula = syntax.parse_formula(options.predictor, names.get, names.__getitem__, _code)
        fit = partial(_design, columns=tuple(Column(**term) for term in content["terms"]))
        suspect = "survey_dropped.csv"
        account = saved_account(content["account"], _read(folder / suspect, ["reason"]))
        suspect = "survey.csv"
        text = ["group", "plot", *(PREFIX + name for name in levels if levels[name])]
        table = _read(folder / suspect, text).set_index("line")
        columns = {PREFIX + name: name for name in levels}
        covariates = table[list(columns)].rename(columns=columns)
        cleaned = Cleaned(table.drop(columns=list(columns)), covariates, account)
        plan = Plan(formula, () if options.plot is None else (options.plot,))
        survey = assemble(cleaned, plan, options, content["source"], content["simulated"], fit)
        if survey.digest != content["digest"]:
            raise ValueError("its values are not those that were saved")
        suspect = "survey_dropped.csv"
        if account.read != account.filtered + len(account.dropped) + len(table):
            raise ValueError("it does not have the rows that were saved")
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise damaged(folder, suspect, error) from error
    return survey


def _read(path: Path, text: list[str]) -> pd.DataFrame:
    """A table in the order of its lines, with whichever separator a spreadsheet gave it."""
    with path.open(encoding="utf-8-sig") as file:
        separator = re.findall(r"[,;\t]", file.readline())[0]
    table = pd.read_csv(path, sep=separator, dtype=str, keep_default_na=False, na_values=[""])
    table = table.dropna(how="all")
    for name, cells in table.items():
        if name in text:
            table[name] = cells.str.removeprefix("'")
        else:
            table[name] = cells.str.replace(",", ".").astype(float)
    return table.astype({"line": "int64"}).sort_values("line")


def _code(text: str) -> str:
    """The term as the release read it: with Python's precedence, and knots in the order typed."""

    def write(node: ast.expr) -> str:
        match node:
            case ast.BinOp(a, op, b) if syntax.is_join(node):
                return f"({write(a)} {syntax.JOINS[type(op)]} {write(b)})"
            case ast.Call(ast.Name(curve), [x, *_]) if curve in CURVES:
                settings = "".join(f", {k}={v}" for k, v in curve_settings(node).items())
                return f"{curve}({syntax.number_code(x)}{settings}{_FIXED[curve]})"
        return syntax.factor_code(node)

    return write(syntax.syntax_tree(text))


def _knots(curve: str, x: Floats, settings: Settings) -> Floats:
    """The release left a B-spline's knots unsorted, repeated or beyond the data."""
    if curve == "cr":
        return place_knots(curve, x, settings)
    if "df" in settings:
        size = settings["df"] - settings.get("degree", 3) + 2
        return np.asarray(np.quantile(x, np.linspace(0, 1, size))[1:-1])
    return np.array(settings.get("knots", []), dtype=float)


def _design(formula: Formula, covariates: pd.DataFrame, columns: tuple[Column, ...]) -> Design:
    fixed = "|".join(filter(None, _FIXED.values()))
    bare = replace(formula, code=tuple(re.sub(fixed, "", code) for code in formula.code))
    (design,) = fit_parts(bare, [expand(bare)], covariates, _knots)
    # The release left a column whole if its lower-order columns explained all of it.
    sds = design.encode(covariates).std(axis=0, ddof=1) * [column.sd for column in design.columns]
    saved: Any = np.reshape([(column.mean, column.sd) for column in columns], (-1, 2)).T
    whole = sds < 1e-6 * saved[1]
    design = replace(design, formula=formula, columns=columns, lower=design.lower * ~whole)
    x = design.encode(covariates)
    if not np.allclose([x.mean(axis=0), x.std(axis=0, ddof=1) - 1], 0, atol=1e-6):
        raise ValueError("its predictors do not have the means and sds that survey.json records")
    values = as_values(covariates, design.variables)
    filled = np.where(np.isnan(values), [v.typical for v in design.variables], values)
    return replace(design, transforms=tuple(_recentred(t, filled) for t in design.transforms))


def _recentred(transform: Transform, filled: Floats) -> Transform:
    """Of equal `center` calls in a factor, all but the last used the rows with gaps filled in."""
    calls = [ast.dump(call) for call in centring_calls(syntax.syntax_tree(transform.code))]
    if len(set(calls)) == len(calls):
        return transform
    again = learn_transform(transform.code, filled, _knots).centres
    centres = [
        again[index] if calls[index] in calls[index + 1 :] else centre
        for index, centre in enumerate(transform.centres)
    ]
    return replace(transform, centres=tuple(centres))
