"""The effect of each predictor on the odds of dying, in the predictor's own units."""

from collections.abc import Iterator, Sequence
from typing import TypeAlias

import numpy as np
import pandas as pd

from tsuga.arrays import Floats
from tsuga.data import Survey
from tsuga.data.design import Variable
from tsuga.engine.fit import Fit
from tsuga.prediction import ensemble
from tsuga.prediction.ensemble import interval, mixture_draws

Change: TypeAlias = tuple[str, Floats]  # its wording, and the change that it makes in x

_MOST_LEVELS = 6  # of a category, at each of which an interacting predictor's effect is given


def _mean_slopes(fit: Fit) -> Floats:
    """(terms, draws): the slopes of the average group, or of the only one."""
    b = fit.draws["b"]
    if b.ndim == 2:
        return b
    return b[0] if len(b) == 1 else fit.draws["b_mu"]


def _changes(survey: Survey, v: int) -> Iterator[Change]:
    """The effects to report for one variable."""
    design, variable = survey.design, survey.design.variables[v]
    unit_steps = np.diag([1 / term.sd for term in survey.terms])
    used = np.flatnonzero(design.uses[:, v])
    own = [k for k in used if survey.terms[k].kind != "missing"]
    if (
        [survey.terms[k].name for k in own] == [variable.name]
        and not variable.levels
        and survey.covariates[variable.name].nunique() > 2
    ):
        step = 10.0 ** np.floor(np.log10(survey.terms[own[0]].sd))
        yield f"Each {step:,.12g} more {variable.name}", step * unit_steps[own[0]]
    else:
        partners = [design.variables[p] for p in np.flatnonzero(design.uses[own].any(0)) if p != v]
        for where, held in _conditions(partners):
            for wording, change in _contrasts(survey, variable, held):
                yield wording + where, change
    for k in used:
        if k not in own and survey.terms[k].variable == variable.name:
            yield f"Lacking {variable.name}", unit_steps[k]


def _conditions(partners: list[Variable]) -> Iterator[tuple[str, dict[str, float]]]:
    """Where to hold the variables that a predictor interacts with, in words and in values."""
    settings = [{partner.name: partner.typical for partner in partners}]
    if first := next((p for p in partners if 0 < len(p.levels) <= _MOST_LEVELS), None):
        settings = [settings[0] | {first.name: level} for level in range(len(first.levels))]
    for held in settings:
        words = [
            f"{p.name} is {p.levels[int(held[p.name])] if p.levels else format(held[p.name], ',g')}"
            for p in partners
        ]
        yield f" where {' and '.join(words)}" * bool(words), held


def _contrasts(survey: Survey, variable: Variable, held: dict[str, float]) -> Iterator[Change]:
    """Each level against the first; or between the quartiles, since a curve has no one slope."""
    name = variable.name
    values, x = survey.design.grid(name, 2001, held)
    if variable.levels:
        for level, at in zip(values[1:], x[1:], strict=True):
            yield f"Changing {name} from {values[0]} to {level}", at - x[0]
        return
    ends = survey.covariates[name].quantile([0.25, 0.75], interpolation="nearest").to_numpy()
    ends = ends if ends[0] < ends[1] else values[[0, -1]]
    ends = ends.round(1 - int(np.floor(np.log10(ends[1] - ends[0])))).clip(values[0], values[-1])
    change = np.array([np.diff(np.interp(ends, values, column))[0] for column in x.T])
    yield f"Raising {name} from {ends[0]:,.10g} to {ends[1]:,.10g}", change


def effect_table(fits: Sequence[Fit], weights: Floats, survey: Survey) -> pd.DataFrame:
    """Odds ratios in the average group, for each model and for their mixture."""
    wanted = [(name, *c) for v, name in enumerate(survey.variables) for c in _changes(survey, v)]
    columns = ["model", "variable", "change", "median", "lower", "upper"]
    if not (wanted and fits):
        return pd.DataFrame(columns=columns)
    variables, wordings, steps = zip(*wanted, strict=True)
    draws = {fit.model.name: np.array(steps) @ _mean_slopes(fit) for fit in fits}
    draws[ensemble.NAME] = mixture_draws(list(draws.values()), weights)
    parts = [
        pd.DataFrame(
            {"model": name, "variable": variables, "change": wordings}
            | {end: np.exp(value.clip(-700, 700)) for end, value in interval(log_odds).items()}
        )
        for name, log_odds in draws.items()
    ]
    return pd.concat(parts, ignore_index=True)
