"""How far the estimates lean on the priors, by ArviZ's power scaling (Kallioinen et al. 2024)."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from tsuga.arrays import Floats
from tsuga.engine.diagnostics import arviz
from tsuga.engine.fit import Fit
from tsuga.models.parameters import top_log_prior

THRESHOLD = 0.05
_POWERS = (0.99, 1.01)


def _distances(draws: Floats, log_density: Floats, chains: int) -> Floats:
    array_stats, by_chain = arviz(), log_density.reshape(chains, -1)
    weights = []
    for power in _POWERS:
        try:
            with np.errstate(all="ignore"):
                log_weight = array_stats.power_scale_lw(by_chain, power, axis=(-2, -1))
        except ValueError:  # a stuck chain leaves no tail to smooth, and the fit is marked already
            return np.full(len(draws), np.nan)
        weight = np.exp(log_weight - log_weight.max())
        weights.append(weight / weight.sum())
    return np.array(
        [array_stats.power_scale_sense(d.reshape(chains, -1), *weights, *_POWERS) for d in draws]
    )


def power_scale(fit: Fit, estimates: Mapping[str, Floats]) -> pd.DataFrame:
    """The sensitivity of some named draws. Only priors that the user can set are scaled."""
    draws = np.array(list(estimates.values())).reshape(-1, fit.n_draws)
    prior = _distances(draws, top_log_prior(fit.draws, fit.model, fit.priors), fit.chains)
    likelihood = _distances(draws, -fit.stats["deviance"] / 2, fit.chains)
    diagnosis = np.select(
        [np.isnan(prior + likelihood), prior < THRESHOLD, likelihood >= THRESHOLD],
        ["unknown", "data decide", "prior and data conflict"],
        "prior outweighs data",
    )
    return pd.DataFrame(
        {
            "model": fit.model.name,
            "parameter": list(estimates),
            "prior": prior,
            "likelihood": likelihood,
            "diagnosis": diagnosis,
        }
    )
