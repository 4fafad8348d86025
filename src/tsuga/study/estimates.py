"""Posterior summaries under the user's own labels: parameters, group rates and effects."""

from collections.abc import Sequence
from itertools import product

import numpy as np
import pandas as pd
from scipy.special import expit

from tsuga.arrays import Floats
from tsuga.engine.diagnostics import MEASURES
from tsuga.engine.fit import Fit
from tsuga.models.laplace import sum_by
from tsuga.prediction import ensemble
from tsuga.prediction.ensemble import interval, mixture_draws
from tsuga.survey import Survey, Term

_ORDER = ("a_mu", "a_sig", "b_mu", "b_sig", "u_sig", "rho", "b", "a", "u")


def labels(survey: Survey) -> dict[str, tuple[str, ...]]:
    terms = tuple(term.name for term in survey.terms)
    return {"group": survey.groups, "term": terms, "plot": survey.plots}


def _names(fit: Fit, name: str, shown: str) -> list[str]:
    axes = [
        fit.labels.get(dim) or [str(i + 1) for i in range(size)]
        for dim, size in zip(fit.dims(name), fit.draws[name].shape, strict=False)
    ]
    return [f"{shown}[{', '.join(at)}]" if at else shown for at in product(*axes)]


def parameter_table(fit: Fit, survey: Survey) -> pd.DataFrame:
    """Slopes are per standard deviation; each has a `_per_unit` twin in the predictor's units."""
    sd = np.array([term.sd for term in survey.terms])[:, None]
    parts = []
    for name in [n for n in _ORDER if n in fit.draws] if fit.model.built_in else fit.draws:
        versions = {name: fit.draws[name]}
        if "term" in fit.dims(name):
            versions[f"{name}_per_unit"] = fit.draws[name] / sd
        for shown, values in versions.items():
            flat = values.reshape(-1, fit.n_draws)
            measures = fit.diagnostics[name].reshape(-1, len(MEASURES)).T
            parts.append(
                {"parameter": np.array(_names(fit, name, shown), dtype=object)}
                | {"mean": flat.mean(axis=1), "sd": flat.std(axis=1, ddof=1), **interval(flat)}
                | dict(zip(MEASURES, measures, strict=True))
            )
    columns = {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}
    return pd.DataFrame({"model": fit.model.name} | columns)


def mean_slopes(fit: Fit) -> Floats:
    """(terms, draws): the slopes of the average group."""
    return fit.draws.get("b_mu", fit.draws["b"])


def headline_draws(fit: Fit) -> dict[str, Floats]:
    """The parameters that speak of the whole survey, not of one group or plot."""
    return {
        label: values
        for name in _ORDER
        if name in fit.draws and set(fit.dims(name)) <= {"term"}
        for label, values in zip(
            _names(fit, name, name), fit.draws[name].reshape(-1, fit.n_draws), strict=True
        )
    }


def group_table(fits: Sequence[Fit], survey: Survey) -> pd.DataFrame:
    """Each group's rate in an average plot at the survey's mean predictors, beside the raw rate."""
    rows, size = survey.rows, len(survey.groups)
    trials, died = (sum_by(rows.group, v.astype(float), size) for v in (rows.trials, rows.died))
    observed = died / trials
    if rows.years is not None:
        observed = 1 - (1 - observed) ** (
            trials / sum_by(rows.group, rows.trials * rows.years, size)
        )
    counted = {"trials": trials.astype(int), "died": died.astype(int), "observed": observed}
    parts = []
    for fit in fits:
        a = np.broadcast_to(fit.draws["a"], (size, fit.n_draws))
        shared = fit.draws.get("a_mu", fit.draws["a"])
        average = np.median(expit(shared)) if shared.ndim == 1 else np.nan
        own = {"model": fit.model.name, "group": survey.groups}
        parts.append(pd.DataFrame(own | counted | interval(expit(a)) | {"average": average}))
    columns = ["model", "group", *counted, "median", "lower", "upper", "average"]
    return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame(columns=columns)


def _term_change(term: Term) -> tuple[str, float]:
    """A round change in a plain or indicator term, and its size in the term's own units."""
    if term.kind == "numeric":
        step = 10.0 ** np.floor(np.log10(term.sd))
        return f"Each {step:,.12g} more {term.name}", step
    return f"Lacking {term.variable}", 1.0


def changes(survey: Survey) -> list[tuple[str, str, Floats]]:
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
    wanted = changes(survey)
    columns = ["model", "variable", "change", "median", "lower", "upper"]
    if not (wanted and fits):
        return pd.DataFrame(columns=columns)
    variables, wordings, steps = zip(*wanted, strict=True)
    draws = {fit.model.name: np.array(steps) @ mean_slopes(fit) for fit in fits}
    draws[ensemble.NAME] = mixture_draws(list(draws.values()), weights)
    parts = [
        pd.DataFrame(
            {"model": name, "variable": variables, "change": wordings}
            | {end: np.exp(value.clip(-700, 700)) for end, value in interval(log_odds).items()}
        )
        for name, log_odds in draws.items()
    ]
    return pd.concat(parts, ignore_index=True)
