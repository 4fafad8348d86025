"""How expected mortality changes with one predictor, or under a user's scenario."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pandas as pd

from tsuga.arrays import Floats, Ints
from tsuga.data.contrasts import quantile_points, round_points, round_step
from tsuga.data.rows import Rows
from tsuga.data.survey import Survey
from tsuga.data.titles import Labels
from tsuga.fit.posterior import Fit
from tsuga.model.terms import Varying
from tsuga.predict.averages import as_rates, ends, with_ensemble
from tsuga.predict.curves import at_value
from tsuga.predict.rates import expected_deaths
from tsuga.results import Result

ROWS = 5000  # that a contrast averages over
_MOST_LEVELS = 30  # of a factor, in each of which a varying slope's contrast is given
_MATERIAL = 0.05  # a slope's sd between levels, per sd of its predictor


@dataclass(frozen=True)
class Change(Result):
    """Mortality before and after a change in one predictor. The interval is the difference's."""

    model: str
    variable: str
    change: str
    baseline: float
    changed: float
    difference: float
    lower: float
    upper: float
    factor: str = ""  # with `level`, where it is over one level's trees and not over them all
    level: str = ""
    turns_at: str = ""  # for the two sides of a curve that turns

    @property
    def open_ended(self) -> bool:
        """Whether the interval allows a rise, a fall or no change."""
        return self.lower <= 0 <= self.upper


@dataclass(frozen=True)
class Step:
    """From one value of a predictor to another or, with no `start`, up by `end` in every row."""

    variable: str
    start: float | str | None
    end: float | str
    turn: float | None = None

    def cases(self, survey: Survey, rows: Rows, covariates: pd.DataFrame) -> list[Rows]:
        """The rows before and after."""
        own = covariates[self.variable]
        values = (own, own + self.end) if self.start is None else (self.start, self.end)
        return [at_value(survey, rows, covariates, self.variable, value) for value in values]

    def wording(self, labels: Labels) -> str:
        name = labels.name(self.variable)
        start, end = (
            labels.amount(self.variable, value) if isinstance(value, float) else value
            for value in (self.start, self.end)
        )
        return (
            f"With {end} more {name}" if start is None else f"With {name} at {end} and not {start}"
        )


def steps(survey: Survey, name: str, turn: tuple[float, float, float] | None) -> list[Step]:
    """Each level against the first; a round rise for a line; a turn's sides; or the quartiles."""
    design, values = survey.design, survey.covariates[name].dropna()
    variable, at = design.variable(name), survey.variables.index(name)
    if variable.levels:
        return [Step(name, variable.levels[0], level) for level in variable.levels[1:]]
    if values.nunique() == 2:
        return [Step(name, variable.low, variable.high)]
    if turn is not None:
        points = round_points(survey, name, np.array(turn))
        return [Step(name, *pair, points[1]) for pair in pairwise(points)]
    if all(t.code == f"v{at}" for t in design.transforms if at in t.variables):
        return [Step(name, None, round_step(values))]
    return [Step(name, *round_points(survey, name, quantile_points(values, [0.25, 0.75])))]


def changes(
    step: Step, rates: dict[str, Floats], weights: Floats, level: float, labels: Labels
) -> Iterator[Change]:
    """From draws of the rate before and after. A model without the predictor has no line."""
    turn = "" if step.turn is None else labels.amount(step.variable, step.turn)
    moved = {name: bool(np.ptp(draws, axis=0).any()) for name, draws in rates.items()}
    for name, numbers in differences(rates, weights, level).items():
        if moved.get(name, any(moved.values())):
            line = Change(name, step.variable, step.wording(labels), *numbers.tolist())
            yield replace(line, turns_at=turn)


def differences(rates: dict[str, Floats], weights: Floats, level: float) -> dict[str, Floats]:
    """Baseline, changed, difference, lower and upper, from rates of shape (2, ..., draws)."""
    return {
        name: np.array([*mean, mean[1] - mean[0], *ends(draws[1] - draws[0], level)])
        for name, (mean, draws) in with_ensemble(rates, weights).items()
    }


def rates_by(fit: Fit, cases: Sequence[Rows], index: Ints) -> Floats:
    """(cases, indices, draws): the rate over all the trees of each index."""
    trees = cases[0].trials.astype(float)
    return np.array(
        [as_rates(rows, expected_deaths(fit, rows, index, trees), index) for rows in cases]
    )


def by_level(survey: Survey, fit: Fit, step: Step, level: float, labels: Labels) -> list[Change]:
    """The change within the largest levels of each factor by which its slope surely differs."""
    found = []
    for name in _slope_factors(survey, fit, step.variable):
        factor = survey.rows.factors[name]
        trees = np.bincount(factor.codes, survey.rows.trials)
        shown = np.sort(np.argsort(-trees, kind="stable")[:_MOST_LEVELS])
        own = np.isin(factor.codes, shown)
        cases = step.cases(survey, survey.rows.take(own), survey.covariates[own])
        rates = rates_by(fit, cases, np.searchsorted(shown, factor.codes[own]))
        numbers = differences({fit.name: rates}, np.ones(1), level)[fit.name]
        for k, own_numbers in zip(shown, numbers.T.tolist(), strict=True):
            line = Change(fit.name, step.variable, step.wording(labels), *own_numbers)
            found.append(replace(line, factor=survey.rows.title(name), level=factor.labels[k]))
    return found


def _slope_factors(survey: Survey, fit: Fit, variable: str) -> list[str]:
    """Where the slope's sd is surely above _MATERIAL, and above a quarter of the slope itself."""
    uses, found = survey.design.uses[:, survey.variables.index(variable)], []
    typical = np.abs(fit.model.typical_slopes(fit.draws, len(uses)).mean(axis=1))
    for term in fit.model.single_terms:
        if isinstance(term, Varying) and term.columns:
            columns = list(term.columns)
            least = np.quantile(fit.draws[term.parameters[0].name], 0.05, axis=-1)
            if np.any(uses[columns] & (least > np.maximum(_MATERIAL, typical[columns] / 4))):
                found.append(term.factor)
    return list(dict.fromkeys(found))
