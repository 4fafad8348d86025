"""The effect of each predictor on the odds of dying, in the predictor's own units."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from tsuga.arrays import Floats
from tsuga.engine.fit import Fit
from tsuga.prediction import ensemble
from tsuga.prediction.ensemble import interval, mixture_draws
from tsuga.survey import Survey, Term


def _mean_slopes(fit: Fit) -> Floats:
    """(terms, draws): the slopes of the average group."""
    return fit.draws.get("b_mu", fit.draws["b"])


def _term_change(term: Term) -> tuple[str, float]:
    """A round change in a plain or indicator term, and its size in the term's own units."""
    if term.kind == "numeric":
        step = 10.0 ** np.floor(np.log10(term.sd))
        return f"Each {step:,.12g} more {term.name}", step
    return f"Lacking {term.variable}", 1.0


def _changes(survey: Survey) -> list[tuple[str, str, Floats]]:
    """For each effect to report: its variable, its wording, and the change that it makes in x.

    A transformed predictor has no single slope in its own units, so it is compared between its
    quartiles, with the other predictors at typical values.
    """
    result = []
    unit_steps = np.diag([1 / term.sd for term in survey.terms])
    for v, variable in enumerate(survey.design.variables):
        used = np.flatnonzero(survey.design.uses[:, v])
        own = [k for k in used if survey.terms[k].kind != "missing"]
        plain = not variable.levels and [survey.terms[k].name for k in own] == [variable.name]
        if not plain:
            result += _grid_changes(survey, variable.name, bool(variable.levels))
        for k in used:
            if survey.terms[k].variable == variable.name and (plain or k not in own):
                wording, step = _term_change(survey.terms[k])
                result.append((variable.name, wording, step * unit_steps[k]))
    return result


def _grid_changes(survey: Survey, name: str, categorical: bool) -> list[tuple[str, str, Floats]]:
    values, x = survey.grid(name, points=2001)
    if categorical:
        return [
            (name, f"Changing {name} from {values[0]} to {level}", at - x[0])
            for level, at in zip(values[1:], x[1:], strict=True)
        ]
    ends = [float(f"{end:.3g}") for end in survey.covariates[name].quantile([0.25, 0.75])]
    ends = ends if ends[0] < ends[1] else [values[0], values[-1]]
    change = np.array([np.diff(np.interp(ends, values, column))[0] for column in x.T])
    return [(name, f"Raising {name} from {ends[0]:,g} to {ends[1]:,g}", change)]


def effect_table(fits: Sequence[Fit], weights: Floats, survey: Survey) -> pd.DataFrame:
    """Odds ratios in the average group, for each model and for their mixture."""
    wanted = _changes(survey)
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
