"""The effect of each predictor on the odds of dying, in the predictor's own units."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from tsuga.arrays import Floats
from tsuga.data import Survey
from tsuga.data.contrasts import contrasts
from tsuga.engine.fit import Fit
from tsuga.prediction import ensemble
from tsuga.prediction.ensemble import interval, mixture_draws


def _mean_slopes(fit: Fit) -> Floats:
    """(terms, draws): the slopes of the average group, or of the only one."""
    b = fit.draws["b"]
    if b.ndim == 2:
        return b
    return b[0] if len(b) == 1 else fit.draws["b_mu"]


def effect_table(fits: Sequence[Fit], weights: Floats, survey: Survey) -> pd.DataFrame:
    """Odds ratios in the average group, for each model and for their mixture."""
    wanted = [(c.variable, c.wording, c.change) for c in contrasts(survey)]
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
