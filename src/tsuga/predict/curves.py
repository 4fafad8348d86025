"""Expected mortality along each predictor, had every tree of the survey had the same value."""

from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
import pandas as pd

from tsuga.arrays import Floats, Texts
from tsuga.data.rows import Rows
from tsuga.data.scenario import rows_with
from tsuga.data.survey import Survey
from tsuga.errors import InputError
from tsuga.predict.averages import Sample, ends, with_ensemble
from tsuga.results import Result

ROWS, DRAWS = 300, 500  # that each point of a curve averages over
_POINTS = 21


@dataclass(frozen=True, eq=False)
class Curve(Result):
    model: str
    variable: str
    value: Floats | Texts
    mean: Floats
    lower: Floats
    upper: Floats


def grid(survey: Survey, sample: Sample, variable: str) -> tuple[np.ndarray, list[Rows]]:
    """Values across the predictor's range, and the sample's rows at each."""
    distinct = survey.covariates[variable].dropna().unique()
    values = survey.grid(variable, _POINTS, survey.on_log_scale(variable))[0]
    if values.dtype.kind == "f" and len(distinct) <= 2:
        values = np.sort(distinct)
    cases = [at_value(survey, sample.rows, sample.covariates, variable, v) for v in values]
    defined = [bool(np.isfinite(rows.x).all()) for rows in cases]
    return values[defined], list(compress(cases, defined))


def at_value(
    survey: Survey, rows: Rows, covariates: pd.DataFrame, variable: str, value: object
) -> Rows:
    """With one predictor set to `value`, or to one value per row, wherever it is not missing."""
    column = covariates[variable]
    new = column.where(column.isna(), value)
    try:
        return rows_with(survey, rows, covariates.assign(**{variable: new}))
    except InputError:  # a term such as log(a - b) is undefined there
        return replace(rows, x=np.full(rows.x.shape, np.nan))


def curves(
    variable: str, values: np.ndarray, rates: dict[str, Floats], weights: Floats, level: float
) -> list[Curve]:
    return [
        Curve(name, variable, values, mean, *ends(draws, level))
        for name, (mean, draws) in with_ensemble(rates, weights).items()
    ]


def turn(
    surveyed: pd.Series, values: Floats, rates: Floats, level: float
) -> tuple[float, float, float] | None:
    """Where a curve's draws surely fall and then rise, or the reverse: before, at and after it.

    It is as sure as one end of an interval at `level`. The outer 1% of the surveyed values on each
    side are left out.
    """
    low, high = surveyed.quantile([0.01, 0.99])
    inside = (low <= values) & (values <= high)
    values, rates = values[inside], rates[inside]
    sure = (1 + level) / 2
    mean, best, found = rates.mean(axis=1), 0.0, None
    for sign in (1, -1):
        for at in range(1, len(values) - 1):
            left, right = np.argmax(sign * mean[:at]), at + 1 + np.argmax(sign * mean[at + 1 :])
            rises = sign * (rates[[left, right]] - rates[at])
            if np.mean(rises.min(axis=0) > 0) >= sure and rises.mean(axis=1).min() > best:
                best, found = rises.mean(axis=1).min(), (values[left], values[at], values[right])
    return found
