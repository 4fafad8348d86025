"""Which changes in its predictors a survey's effects are reported for."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from tsuga.arrays import Floats
from tsuga.data.design import Variable
from tsuga.data.survey import Survey
from tsuga.data.titles import Labels

_MOST_LEVELS = 6  # of a category, at each of which an interacting predictor's effect is given


@dataclass(frozen=True, eq=False)
class Contrast:
    """A change in one predictor. `change @ slopes` is its effect on the linear predictor."""

    variable: str
    wording: str  # such as "Raising dbh from 12 to 40"
    change: Floats  # in x, one value per column


def contrasts(survey: Survey, labels: Labels) -> list[Contrast]:
    """A round step for a line, the quartiles for a curve, and each level against the first."""
    return [
        # Rounding must not give an effect to a model that lacks the predictor.
        Contrast(variable.name, wording, change * own)
        for variable, own in zip(survey.design.variables, survey.design.uses.T, strict=True)
        for wording, change in _changes(survey, variable, labels)
    ]


def round_step(values: pd.Series) -> float:
    """The power of ten in which a straight line's effect is given."""
    return float(10 ** np.floor(np.log10(values.std())))


def quantile_points(values: pd.Series, shares: list[float]) -> Floats:
    """The distinct values at these shares of the rows, or the range if they are all the same."""
    points = np.unique(values.quantile(shares, interpolation="nearest"))
    return points if len(points) > 1 else np.array([values.min(), values.max()])


def round_points(survey: Survey, name: str, points: Floats) -> list[float]:
    """To two digits of the least gap, unless a term is undefined there, as 1/x is at 0."""
    variable, digits = survey.design.variable(name), 1 - np.floor(np.log10(np.diff(points).min()))
    rounded = points.round(int(digits)).clip(variable.low, variable.high)
    return list(
        map(float, rounded if np.isfinite(survey.design.at(name, rounded)).all() else points)
    )


def _changes(survey: Survey, variable: Variable, labels: Labels) -> Iterator[tuple[str, Floats]]:
    design, columns, name = survey.design, survey.terms, variable.name
    unit_steps = np.diag([1 / column.sd for column in columns])
    used = np.flatnonzero(design.uses[:, survey.variables.index(name)])
    own = [k for k in used if columns[k].kind != "missing"]
    if [columns[k].name for k in own] == [name] and survey.covariates[name].nunique() > 2:
        step = round_step(survey.covariates[name])
        yield (
            f"Each {labels.amount(name, step)} more {labels.name(name)}",
            step * unit_steps[own[0]],
        )
    else:
        together = [design.variables[v] for v in np.flatnonzero(design.uses[own].any(axis=0))]
        for held in _conditions([partner for partner in together if partner != variable]):
            words = [_holding(other, value, labels) for other, value in held.items()]
            where = f" where {' and '.join(words)}" if words else ""
            for wording, change in _steps(survey, variable, held, labels):
                yield wording + where, change
    for k in used:
        if k not in own and columns[k].variable == name:
            lacking = [labels.name(survey.variables[v]) for v in np.flatnonzero(design.uses[k])]
            yield f"Lacking {' and '.join(lacking)}", unit_steps[k]


def _conditions(partners: list[Variable]) -> list[dict[str, float | str]]:
    """Where to hold the variables that a predictor interacts with."""
    typical: dict[str, float | str] = {
        p.name: p.levels[int(p.typical)] if p.levels else p.typical for p in partners
    }
    if first := next((p for p in partners if 0 < len(p.levels) <= _MOST_LEVELS), None):
        return [typical | {first.name: level} for level in first.levels]
    return [typical]


def column_of(variable: str) -> str:
    """A column that is both a number and a category is also the variable C(column)."""
    return variable[2:-1] if variable.startswith("C(") and variable.endswith(")") else variable


def _holding(variable: str, value: float | str, labels: Labels) -> str:
    shown = value if isinstance(value, str) else labels.amount(variable, float(f"{value:g}"))
    return f"{labels.name(column_of(variable))} is {shown}"


def _steps(
    survey: Survey, variable: Variable, held: Mapping[str, float | str], labels: Labels
) -> Iterator[tuple[str, Floats]]:
    """Each level against the first; or between the quartiles, since a curve has no one slope."""
    name, levels, words = variable.name, variable.levels, labels.name(column_of(variable.name))
    if levels:
        x = survey.design.at(name, levels, held)
        for level, at in zip(levels[1:], x[1:], strict=True):
            yield f"Changing {words} from {levels[0]} to {level}", at - x[0]
        return
    uses = survey.design.uses[:, survey.variables.index(name)]
    # Between the quartiles of a U there is no change, so a smooth is taken in two halves.
    is_smooth = any(survey.terms[k].kind == "smooth" for k in np.flatnonzero(uses))
    shares = [0.1, 0.5, 0.9] if is_smooth else [0.25, 0.75]
    points = round_points(survey, name, quantile_points(survey.covariates[name], shares))
    for low, high in pairwise(points):
        x = survey.design.at(name, [low, high], held)
        if np.isfinite(x).all():
            span = f"{labels.amount(name, low)} to {labels.amount(name, high)}"
            yield f"Raising {words} from {span}", x[1] - x[0]
