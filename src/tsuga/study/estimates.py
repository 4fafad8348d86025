"""Each parameter's posterior summary, under the user's own labels."""

from itertools import product

import numpy as np
import pandas as pd

from tsuga.arrays import Floats
from tsuga.data import Survey
from tsuga.engine.diagnostics import MEASURES
from tsuga.engine.fit import Fit
from tsuga.prediction.ensemble import interval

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
