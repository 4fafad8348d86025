"""Model recovery: on surveys simulated from each model, which model does each criterion choose?"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Protocol, TypeAlias

import numpy as np
import pandas as pd

from tsuga import limits
from tsuga.data.rows import Rows
from tsuga.engine.fit import Fit
from tsuga.engine.pool import Pool
from tsuga.engine.sampling import fit_model, prepare
from tsuga.engine.settings import Sampler
from tsuga.errors import InputError
from tsuga.models import parameters
from tsuga.models.family import draw_deaths
from tsuga.prediction.density import first_rows, units_of
from tsuga.seeds import stream
from tsuga.validation.comparison import deviance_criteria
from tsuga.validation.evidence import marginal_likelihood
from tsuga.validation.loo import psis_loo
from tsuga.validation.splits import unit_folds

CRITERIA = ("aic", "bic", "dic", "waic", "loo", "bayes_factor")

Scores: TypeAlias = dict[str, dict[str, float]]  # by model, then criterion; the lowest wins


class Journal(Protocol):
    """Finished surveys, by name, so that an interrupted run can resume."""

    def get(self, name: str, /) -> Scores | None: ...
    def __setitem__(self, name: str, scores: Scores, /) -> None: ...


def require_feasible(fits: Sequence[Fit], surveys: int, scale: float) -> None:
    if len(fits) < 2:
        raise InputError("Model recovery needs at least two models to choose between.")
    if not 1 <= surveys <= 10_000:
        raise InputError(f"--surveys must be from 1 to 10,000, not {surveys}.")
    if not scale > 0:
        raise InputError(f"--scale must be positive, not {scale}.")
    limits.refuse_above(limits.ROWS, scale * len(fits[0].rows), "rows", "Use a smaller --scale.")


def resize(rows: Rows, scale: float, rng: np.random.Generator) -> Rows:
    """The same design with `scale` times the plots: whole copies, then a sample of each group."""
    unit, n_units = units_of(rows), len(first_rows(rows))
    copies, extra = divmod(max(round(scale * n_units), 2), n_units)
    place = unit_folds(rows, n_units, rng)
    evenly = np.isin(place, ((np.arange(extra) + 0.5) * n_units // max(extra, 1)))
    parts = [np.arange(len(rows))] * copies + [np.flatnonzero(evenly[unit])]
    resized = rows.take(np.concatenate(parts))
    resized = replace(resized, line=np.arange(len(resized)))
    if resized.plot is None:
        return resized
    copy = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
    labels, plot = np.unique(resized.plot + copy * rows.n_plots, return_inverse=True)
    return replace(resized, plot=plot, n_plots=len(labels))


def simulate(fit: Fit, design: Rows, rng: np.random.Generator) -> Rows:
    """Deaths from one posterior draw, with fresh group and plot effects where they are pooled."""
    truth = parameters.select(fit.draws, rng.integers(fit.n_draws, size=1))
    truth = parameters.with_fresh_effects(truth, design, rng)
    died = draw_deaths(parameters.logits(truth, design), design, truth.get("rho"), rng)
    return replace(design, died=died[:, 0])


def _scores(pool: Pool, like: Fit, rows: Rows, sampler: Sampler) -> dict[str, float]:
    fit = fit_model(pool, like.model, like.priors, rows, sampler)
    criteria = pool.submit(deviance_criteria, fit)
    evidence = pool.submit(marginal_likelihood, fit, sampler.seed)
    psis = psis_loo(pool, fit).psis
    return {name: float(criteria.result()[name]) for name in ("aic", "bic", "dic")} | {
        "waic": -2 * float(psis.elpd_waic.sum()),
        "loo": -2 * float(psis.elpd_loo.sum()),
        "bayes_factor": -2 * evidence.result().log_constant,
        "unconverged": float(bool(fit.problems)),
    }


def recover(
    pool: Pool, fits: Sequence[Fit], surveys: int, scale: float, sampler: Sampler, journal: Journal
) -> pd.DataFrame:
    tasks = [(fit, f"{fit.model.name}-{k}") for k, fit in product(range(surveys), fits)]
    if waiting := sum(journal.get(name) is None for _, name in tasks):
        prepare(pool, [fit.model for fit in fits])
        pool.expect(waiting * len(fits))

    def one(task: tuple[Fit, str]) -> Scores:
        truth, name = task
        if (scores := journal.get(name)) is None:
            rng = stream(sampler.seed, "recover", name)
            rows = simulate(truth, resize(truth.rows, scale, rng), rng)
            own = sampler.for_refit("recover", name)
            values = pool.each(lambda fit: _scores(pool, fit, rows, own), fits)
            journal[name] = scores = dict(zip((f.model.name for f in fits), values, strict=True))
        return scores

    results = pool.each(one, tasks)
    by_truth = {fit.model.name: results[k :: len(fits)] for k, fit in enumerate(fits)}
    return _shares(by_truth).assign(surveys=surveys, scale=float(scale))


def _shares(by_truth: Mapping[str, Sequence[Scores]]) -> pd.DataFrame:
    lines = []
    for criterion, (truth, surveys) in product(CRITERIA, by_truth.items()):
        table = pd.DataFrame([{m: s[criterion] for m, s in scores.items()} for scores in surveys])
        table = table.dropna(axis=1)
        if truth not in table or table.shape[1] < 2:
            continue
        chosen = table.idxmin(axis=1)
        for model in table:
            share = float((chosen == model).mean())
            failed = sum(int(scores[str(model)]["unconverged"]) for scores in surveys)
            lines.append((criterion, truth, model, share, _error(share, len(surveys)), failed))
    columns = ["criterion", "true_model", "chosen_model", "share", "se", "unconverged"]
    return pd.DataFrame(lines, columns=columns)


def _error(share: float, surveys: int) -> float:
    """The sd of the Jeffreys posterior, which unlike the usual error is not 0 at 0 or 1."""
    mean = (share * surveys + 0.5) / (surveys + 1)
    return float(np.sqrt(mean * (1 - mean) / (surveys + 2)))
