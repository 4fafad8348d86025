"""Model recovery: on surveys simulated from each model, which model does each criterion choose?"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import TypeAlias

import numpy as np

from tsuga import limits
from tsuga.compare.comparison import deviance_criteria
from tsuga.compare.evidence import marginal_likelihood, why_not
from tsuga.compare.loo import psis_scores
from tsuga.compare.splits import unit_folds
from tsuga.data.rows import GROUP, Rows
from tsuga.errors import InputError
from tsuga.fit.posterior import Fit, Posterior
from tsuga.model.draws import select
from tsuga.results import Result

CRITERIA = ("aic", "bic", "dic", "waic", "loo", "bayes_factor")

Scores: TypeAlias = dict[str, dict[str, float]]  # by model, then criterion; the lowest wins


@dataclass(frozen=True)
class Recovery(Result):
    criterion: str
    true_model: str
    chosen_model: str
    share: float
    se: float
    unconverged: int
    surveys: int
    scale: float


def require_feasible(fits: Sequence[Fit], surveys: int, scale: float) -> None:
    if len(fits) < 2:
        raise InputError("Model recovery needs at least two models to choose between.")
    if not 1 <= surveys <= 10_000:
        raise InputError(f"--surveys must be from 1 to 10,000, not {surveys}.")
    if not scale > 0:
        raise InputError(f"--scale must be positive, not {scale}.")
    limits.refuse_above(limits.ROWS, scale * len(fits[0].rows), "rows", "Use a smaller --scale.")


def resize(rows: Rows, scale: float, rng: np.random.Generator) -> Rows:
    """The same design with `scale` times the units: whole copies, then a sample of each group."""
    n_units = len(rows.units)
    copies, extra = divmod(max(round(scale * n_units), 2), n_units)
    place = unit_folds(rows, n_units, rng)
    evenly = np.isin(place, ((np.arange(extra) + 0.5) * n_units // max(extra, 1)))
    parts = [np.arange(len(rows))] * copies + [np.flatnonzero(evenly[rows.units.index])]
    resized = replace(rows.take(np.concatenate(parts)), line=np.arange(sum(map(len, parts))))
    copy = np.repeat(np.arange(len(parts)), list(map(len, parts)))
    per_row = [name for name, f in rows.factors.items() if name != GROUP and f.size == len(rows)]
    for name in dict.fromkeys([*rows.unit_factors, *per_row]):
        factor = resized.factors[name]
        levels, codes = np.unique(factor.codes + copy * factor.size, return_inverse=True)
        resized = resized.with_factor(
            name, replace(factor, codes=codes, labels=tuple(map(str, levels)))
        )
    return resized


def simulate(fit: Fit, design: Rows, rng: np.random.Generator) -> Rows:
    """Deaths from one posterior draw, with fresh effects wherever they are partially pooled."""
    truth = select(fit.draws, rng.integers(fit.n_draws, size=1))
    truth = fit.model.with_fresh_effects(truth, design, rng)
    return replace(design, died=fit.model.draw_deaths(truth, design, rng)[:, 0])


def score(seed: int, fit: Posterior) -> dict[str, float]:
    assert isinstance(fit, Fit)
    criteria, psis = deviance_criteria(fit), psis_scores(fit, np.arange(len(fit.rows)))
    return {
        "aic": criteria.aic,
        "bic": criteria.bic,
        "dic": criteria.dic,
        "waic": -2 * float(psis.elpd_waic.sum()),
        "loo": -2 * float(psis.elpd_loo.sum()),
        "bayes_factor": np.nan
        if why_not(fit)
        else -2 * marginal_likelihood(fit, seed).log_constant,
        "unconverged": float(bool(fit.problems)),
    }


def shares(by_truth: Mapping[str, Sequence[Scores]], scale: float) -> tuple[Recovery, ...]:
    """How often each criterion chose each model, among the models that have that criterion."""
    lines = []
    for criterion, (truth, surveys) in product(CRITERIA, by_truth.items()):
        values = {model: [scores[model][criterion] for scores in surveys] for model in by_truth}
        values = {model: own for model, own in values.items() if not np.isnan(own).any()}
        if truth not in values or len(values) < 2:
            continue
        chosen, n = np.argmin(list(values.values()), axis=0), len(surveys)
        for k, model in enumerate(values):
            share = float(np.mean(chosen == k))
            failed = sum(int(scores[model]["unconverged"]) for scores in surveys)
            lines.append(
                Recovery(criterion, truth, model, share, _error(share, n), failed, n, scale)
            )
    return tuple(lines)


def _error(share: float, surveys: int) -> float:
    """The sd of the Jeffreys posterior, which unlike the usual error is not 0 at 0 or 1."""
    mean = (share * surveys + 0.5) / (surveys + 1)
    return float(np.sqrt(mean * (1 - mean) / (surveys + 2)))
