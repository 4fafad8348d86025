"""The main job: fit, score, repair, stack, predict and check."""

import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from contextlib import contextmanager
from dataclasses import replace
from typing import Unpack

import pandas as pd

from tsuga.data import Survey
from tsuga.engine.fit import Fit
from tsuga.engine.pool import Pool, Workers
from tsuga.engine.sampling import fit_model, prepare
from tsuga.errors import InputError
from tsuga.models.catalogue import Model
from tsuga.prediction.ensemble import Ensemble
from tsuga.study import estimates
from tsuga.study.effects import effect_table
from tsuga.study.forecast import predict_in_pool
from tsuga.study.groups import group_table
from tsuga.study.record import Provenance, Record
from tsuga.study.request import Options, Request
from tsuga.study.study import Study
from tsuga.study.weights import listed_weights, loo_weights, with_warnings
from tsuga.validation.calibration import calibrate
from tsuga.validation.comparison import compare, deviance_criteria, pointwise_table
from tsuga.validation.loo import Loo, psis_loo, repair
from tsuga.validation.sensitivity import power_scale


def run(
    survey: Survey,
    *,
    jobs: int | None = None,
    executor: Executor | None = None,
    progress: bool = True,
    **options: Unpack[Options],
) -> Study:
    """Fit the models to a survey, compare them, stack them and check the result.

    models: names, by default every model that the survey can identify.
    priors: "lecture", a TOML file, or a mapping such as {"slope": "normal(0, 0.5)"}.
    seed, chains, draws: by default 1, 4 and 1,000 kept draws a chain.
    repair: False leaves rows with a high Pareto k as plain PSIS scores them.
    pointwise: "stan" uses the arrays that Stan emits in place of NumPy's.
    stan: your own programs, as {name: file}.
    jobs, executor: how many cores to use, or where to run. Neither changes the result.
    """
    if not isinstance(survey, Survey):
        raise InputError(
            "`run` takes a Survey. Make one with tsuga.read_survey(file_or_dataframe)."
        )
    request = Request.of(survey, **options)
    with Workers(jobs, executor, progress).pool() as pool:
        return analyse(pool, survey, request)


def analyse(pool: Pool, survey: Survey, request: Request) -> Study:
    timings: dict[str, float] = {}

    @contextmanager
    def timed(step: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        timings[step] = time.perf_counter() - start

    def fit_and_score(model: Model) -> Loo:
        fit = fit_model(pool, model, request.priors, survey.rows, request.sampler)
        return psis_loo(pool, replace(fit, labels=estimates.labels(survey)))

    with timed("compile"):
        prepare(pool, request.models)
    with timed("fit"):
        pool.expect(len(request.models))
        # The slowest models come last in the catalogue; starting with them keeps the cores full.
        loos = pool.each(fit_and_score, reversed(request.models))[::-1]
    with timed("repair"):
        loos = repair(pool, loos, request.sampler) if request.repair else loos
    with timed("tables"):
        tables = _tables(pool, survey, loos, request.sampler.seed)
    # A built-in model's pointwise arrays can be recomputed, and would swell the saved run.
    fits = [replace(loo.fit, emitted={}) if loo.fit.model.built_in else loo.fit for loo in loos]
    provenance = Provenance.now(request, survey, timings, fits[0].history.stan_version)
    return Study(Record(survey, request, {f.model.name: f for f in fits}, tables, provenance))


def _tables(pool: Pool, survey: Survey, loos: Sequence[Loo], seed: int) -> dict[str, pd.DataFrame]:
    fits = [loo.fit for loo in loos]
    built_in = [fit for fit in fits if fit.model.built_in]
    comparison = compare(loos, pool.map(deviance_criteria, fits), seed)
    pointwise = pointwise_table(loos, survey.plots)
    summaries = [pool.submit(estimates.parameter_table, fit, survey) for fit in fits]
    sensitivity = [pool.submit(_sensitivity, fit) for fit in built_in]
    ensemble = Ensemble.of(fits, listed_weights(comparison, fits), seed)
    weights = loo_weights(comparison, pointwise, built_in)
    tables = {
        "comparison": comparison,
        "pointwise": pointwise,
        "groups": group_table(built_in, survey),
        "effects": effect_table(built_in, weights, survey),
        "predictions": predict_in_pool(pool, ensemble, survey.rows),
        **calibrate(pool, loos, seed),
        "parameters": pd.concat([part.result() for part in summaries], ignore_index=True),
        "sensitivity": _stack([part.result() for part in sensitivity]),
    }
    return {name: with_warnings(table, comparison) for name, table in tables.items()}


def _sensitivity(fit: Fit) -> pd.DataFrame:
    return power_scale(fit, estimates.headline_draws(fit))


def _stack(parts: Sequence[pd.DataFrame]) -> pd.DataFrame:
    filled = [part for part in parts if len(part)]
    empty = pd.DataFrame(columns=["model", "parameter", "prior", "likelihood", "diagnosis"])
    return pd.concat(filled, ignore_index=True) if filled else empty
