"""How far the estimates lean on the priors, by ArviZ's power scaling (Kallioinen et al. 2024)."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from tsuga.arrays import Floats
from tsuga.fit.diagnostics import arviz
from tsuga.fit.posterior import Fit
from tsuga.predict.estimates import survey_wide
from tsuga.results import Result

THRESHOLD = 0.05
_POWERS = (0.99, 1.01)


@dataclass(frozen=True)
class Sensitivity(Result):
    model: str
    parameter: str
    prior: float
    likelihood: float
    diagnosis: str

    @property
    def leans_on_prior(self) -> bool:
        return self.prior >= THRESHOLD and not np.isnan(self.likelihood)


def power_scale(fit: Fit) -> list[Sensitivity]:
    """Of each survey-wide parameter. Only priors that the user can set are scaled."""
    named = survey_wide(fit)
    draws = np.array(list(named.values())).reshape(-1, fit.n_draws)
    prior = _distances(draws, fit.model.top_log_prior(fit.draws), fit.chains)
    likelihood = _distances(draws, -fit.stats["deviance"] / 2, fit.chains)
    diagnosis = np.select(
        [np.isnan(prior + likelihood), prior < THRESHOLD, likelihood >= THRESHOLD],
        ["unknown", "data decide", "prior and data conflict"],
        "prior outweighs data",
    )
    lines = zip(named, prior.tolist(), likelihood.tolist(), diagnosis.tolist(), strict=True)
    return [Sensitivity(fit.name, *line) for line in lines]


def _distances(draws: Floats, log_density: Floats, chains: int) -> Floats:
    array_stats, by_chain = arviz(), log_density.reshape(chains, -1)
    weights = []
    for power in _POWERS:
        try:
            with np.errstate(all="ignore"):
                log_weight = array_stats.power_scale_lw(by_chain, power, axis=(-2, -1))
        except ValueError:  # a stuck chain leaves no tail to smooth, and the fit is marked already
            return np.full(len(draws), np.nan)
        weights.append(softmax(log_weight))
    return np.array(
        [array_stats.power_scale_sense(d.reshape(chains, -1), *weights, *_POWERS) for d in draws]
    )
