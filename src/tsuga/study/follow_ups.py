"""The stages of what can be asked of finished fits: predictions, cross-validation and the rest."""

import json
from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np

from tsuga.atomic import whole
from tsuga.check import recovery
from tsuga.compare import evidence
from tsuga.compare.cross_validation import CrossValidation, able_to_predict, make_splits, rank
from tsuga.compare.loo import log_predictive_density, score_fold
from tsuga.data.rows import Rows
from tsuga.errors import InputError
from tsuga.fit.jobs import Runner, task_size
from tsuga.fit.posterior import Fit
from tsuga.fit.problem import Problem, Sampler
from tsuga.fit.sampling import fit_and_use
from tsuga.predict.ensemble import Prediction, join
from tsuga.seeds import stream
from tsuga.study.scoring import refits

_FITS_PER_SAVE = 24  # for each core, between two saves of simulated surveys


def predict(
    runner: Runner, predict_rows: Callable[[Rows], Sequence[Prediction]], rows: Rows
) -> tuple[Prediction, ...]:
    step = task_size(len(rows))
    runs = [rows.take(slice(start, start + step)) for start in range(0, len(rows), step)]
    return join(runner.run("Predicting", [partial(predict_rows, run) for run in runs]))


def cross_validate(
    runner: Runner, fits: Sequence[Fit], scheme: str, folds: int, sampler: Sampler
) -> tuple[CrossValidation, ...]:
    rows = fits[0].rows
    splits = dict(enumerate(make_splits(scheme, rows, folds, sampler.seed)))
    fits = able_to_predict(fits, splits[0].unseen_groups)
    work = [refits(fit, splits, score_fold, sampler, scheme) for fit in fits]
    done = fit_and_use(runner, "Cross-validating", work)
    elpd = np.column_stack([np.concatenate([refit.elpd for refit in own]) for own in done])
    first = np.concatenate([refit.index[refit.rows.units.first] for refit in done[0]])
    clusters = rows.factors[rows.grouping].codes[first] if splits[0].unseen_groups else None
    failed = [sum(not refit.converged for refit in own) for own in done]
    warnings = [f"refits that did not converge: {count}" if count else "" for count in failed]
    return rank(scheme, fits, elpd, clusters, warnings)


def score_holdout(
    runner: Runner, fits: Sequence[Fit], rows: Rows, seed: int
) -> tuple[CrossValidation, ...]:
    fits = able_to_predict(fits, bool(rows.group.unseen.any()))
    jobs = [partial(log_predictive_density, fit, rows, seed) for fit in fits]
    elpd = np.column_stack(runner.run("Scoring the hold-out rows", jobs))
    group = rows.take(rows.units.first).factors[fits[0].rows.grouping]
    clusters = np.where(group.unseen, group.codes, -1 - np.arange(len(rows.units)))
    warnings = ["; ".join(fit.problems) for fit in fits]
    return rank("holdout", fits, elpd, clusters, warnings)


def bayes_factors(
    runner: Runner, fits: Sequence[Fit], sampler: Sampler
) -> tuple[evidence.Evidence, ...]:
    for fit in fits:
        if reason := evidence.why_not(fit):
            raise InputError(reason)
    weigh = partial(evidence.weigh, sampler.seed)
    own = runner.run("Computing the evidence", [partial(weigh, 1, fit) for fit in fits])
    work = [
        [
            (Problem(fit.model.widened(scale), fit.rows, sampler), partial(weigh, scale))
            for scale in evidence.PRIOR_SCALES[1:]
        ]
        for fit in fits
    ]
    others = fit_and_use(runner, "Refitting with other priors", work)
    weighed = [[first, *rest] for first, rest in zip(own, others, strict=True)]
    return evidence.bayes_factors([fit.model for fit in fits], weighed)


def recover(
    runner: Runner,
    fits: Sequence[Fit],
    surveys: int,
    scale: float,
    sampler: Sampler,
    journal: Path | None,
) -> tuple[recovery.Recovery, ...]:
    """`journal` is a folder that keeps each finished survey, so that the work can resume."""
    truths = {f"{fit.name}-{k}": fit for k, fit in product(range(surveys), fits)}
    saved = journal.glob("[!.]*.json") if journal else ()
    scores: dict[str, recovery.Scores] = {f.stem: json.loads(f.read_text()) for f in saved}
    waiting = [name for name in truths if name not in scores]
    step = max(_FITS_PER_SAVE * runner.jobs // len(fits), 1)
    for start in range(0, len(waiting), step):
        names, work = waiting[start : start + step], []
        for name in names:
            rng, own = stream(sampler.seed, "recover", name), sampler.for_refit("recover", name)
            rows = recovery.simulate(truths[name], recovery.resize(fits[0].rows, scale, rng), rng)
            work.append(
                [(Problem(f.model, rows, own), partial(recovery.score, own.seed)) for f in fits]
            )
        stage = f"Simulated surveys {start + 1} to {start + len(names)} of {len(waiting)}"
        for name, found in zip(names, fit_and_use(runner, stage, work), strict=True):
            scores[name] = {fit.name: values for fit, values in zip(fits, found, strict=True)}
            if journal:
                journal.mkdir(parents=True, exist_ok=True)
                with whole(journal / f"{name}.json") as file:
                    file.write_text(json.dumps(scores[name]))
    by_truth = {f.name: [scores[f"{f.name}-{k}"] for k in range(surveys)] for f in fits}
    return recovery.shares(by_truth, float(scale))
