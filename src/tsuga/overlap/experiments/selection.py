"""What to use when models overlap: four criteria and model averaging, by simulation."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import log_expit

from tsuga.arrays import Floats
from tsuga.overlap.designs import random_design
from tsuga.overlap.experiments import families
from tsuga.overlap.experiments.families import DESIGN, POINTS
from tsuga.overlap.experiments.grids import Tables, stacked
from tsuga.overlap.linear import LinearModel, log_bayes_factor
from tsuga.overlap.success import wins

COUNT = 8
SIMULATIONS = 100  # for each true model of each pair
VAGUE = 10  # times the true prior's standard deviation


def criteria(rng: np.random.Generator, pairs: int = 100) -> Tables:
    """How often each rule finds the true model, and what its choice costs in prediction."""
    trials = []
    for _ in range(pairs):
        sizes = rng.choice(np.arange(1, COUNT + 1), 2, replace=False)
        outsider = families.fourier(COUNT, rng)["nested"][0][COUNT]
        for relation, (firsts, seconds) in families.fourier(COUNT, rng).items():
            table = _settings(firsts[sizes[0]], seconds[sizes[1]], outsider, rng)
            trials.append(table.assign(relation=relation))
    groups = pd.concat(trials).groupby(["setting", "relation", "rule"], sort=False)
    table = groups.mean().join(groups.sem().add_prefix("se_"))
    return {"criteria": table.reset_index()}


def _settings(
    first: LinearModel, second: LinearModel, outsider: LinearModel, rng: np.random.Generator
) -> pd.DataFrame:
    """Each of the pair is true half of the time, or a third model is."""
    scores = {}
    for setting, width in {"right priors": 1, "vague priors": VAGUE}.items():
        one, other = (replace(model, root=width * model.root) for model in (first, second))
        scores[setting] = (_score(first, one, other, rng) + _score(second, other, one, rng)) / 2
    scores["neither true"] = _score(outsider, first, second, rng).assign(success_rate=np.nan)
    return stacked({name: t.reset_index(names="rule") for name, t in scores.items()}, "setting")


def _score(
    truth: LinearModel, first: LinearModel, second: LinearModel, rng: np.random.Generator
) -> pd.DataFrame:
    """The share of choices of `first`, and the nats lost per new point against `truth`."""
    x_new = random_design(POINTS, rng=rng)
    y, y_new = np.hsplit(truth.predictive(np.vstack([DESIGN, x_new])).sample(SIMULATIONS, rng), 2)
    best, one, other = (m.log_predictive(DESIGN, y, x_new, y_new) for m in (truth, first, second))
    margins, rows = _margins(first, second, y), {}
    for rule, margin in margins.items():
        chosen = wins(margin)[:, None]
        rows[rule] = (chosen.mean(), (best - chosen * one - (1 - chosen) * other).mean())
    odds = margins["Bayes factor"][:, None]
    averaged = np.logaddexp(log_expit(odds) + one, log_expit(-odds) + other)
    rows["averaging"] = (np.nan, (best - averaged).mean())
    table = pd.DataFrame(rows.values(), list(rows), ["success_rate", "regret"])
    # Differences on the same data have much smaller errors than the regrets themselves.
    return table.assign(regret_over_averaging=table["regret"] - rows["averaging"][1])


def _margins(first: LinearModel, second: LinearModel, y: Floats) -> dict[str, Floats]:
    return {
        "Bayes factor": log_bayes_factor(first, second, DESIGN, y),
        "LOO": first.elpd_loo(DESIGN, y) - second.elpd_loo(DESIGN, y),
        "AIC": second.aic(DESIGN, y) - first.aic(DESIGN, y),
        "BIC": second.bic(DESIGN, y) - first.bic(DESIGN, y),
    }
