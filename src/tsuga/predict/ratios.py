"""The effect of each predictor on the odds or hazard of dying, in the predictor's own units."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tsuga.arrays import Floats
from tsuga.data.contrasts import Contrast
from tsuga.fit.posterior import Fit
from tsuga.predict.ensemble import mixture_draws
from tsuga.results import ENSEMBLE, Result
from tsuga.stats.counts import interval


@dataclass(frozen=True)
class Effect(Result):
    """An odds ratio, or under the cloglog link a hazard ratio, in the average group."""

    model: str
    variable: str
    change: str
    median: float
    lower: float
    upper: float


def effects(
    fits: Sequence[Fit], weights: Floats, wanted: Sequence[Contrast], level: float
) -> tuple[Effect, ...]:
    """Those of each model that has the predictor, and then of their mixture."""
    if not (wanted and fits):
        return ()
    steps = np.array([contrast.change for contrast in wanted])
    draws = {f.name: steps @ f.model.typical_slopes(f.draws, steps.shape[1]) for f in fits}
    draws[ENSEMBLE] = mixture_draws(list(draws.values()), weights)
    has = {name: np.asarray(logs.any(axis=1)) for name, logs in draws.items()}
    has[ENSEMBLE] = np.any(list(has.values()), axis=0)
    return tuple(
        Effect(name, contrast.variable, contrast.wording, *np.exp(ends.clip(-700, 700)).tolist())
        for name, logs in draws.items()
        for contrast, ends, present in zip(
            wanted, np.transpose([*interval(logs, level).values()]), has[name], strict=True
        )
        if present
    )
