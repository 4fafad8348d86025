"""The main job: fit, score, repair, stack, predict and check."""

import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Unpack

import numpy as np

from tsuga.check.sensitivity import power_scale
from tsuga.compare.comparison import compare, deviance_criteria, stacking
from tsuga.compare.loo import Loo
from tsuga.data.contrasts import contrasts
from tsuga.data.survey import Survey
from tsuga.errors import InputError
from tsuga.fit.jobs import Runner, running
from tsuga.fit.posterior import Fit
from tsuga.fit.problem import Problem
from tsuga.fit.sampling import fit_all
from tsuga.predict.effects import effects
from tsuga.predict.ensemble import Ensemble
from tsuga.predict.estimates import estimates
from tsuga.predict.rates import group_rates
from tsuga.record.findings import Findings
from tsuga.record.record import Provenance, Record
from tsuga.record.request import Request, RunOptions
from tsuga.study.analyses import predict
from tsuga.study.scoring import calibrate, psis_loo, repair
from tsuga.study.study import Study


def run(
    survey: Survey,
    *,
    jobs: int | None = None,
    executor: Executor | None = None,
    progress: bool = True,
    **options: Unpack[RunOptions],
) -> Study:
    """Fit the models to a survey, compare them, stack them and check the result.

    Parameters
    ----------
    survey : Survey
        From `read_survey`.
    models : str or list of str, optional
        By default, every distinct model that the survey can identify.
    link : {"logit", "cloglog"}
        "cloglog" models the log of the hazard, so that effects are hazard ratios.
    priors : str, path or dict, optional
        "lecture", a TOML file, or a mapping such as ``{"slope": "normal(0, 0.5)"}``.
    seed, chains, draws : int
        By default 1, 4 and 1,000 kept draws per chain.
    repair : bool
        False leaves rows with a high Pareto k as plain PSIS scores them.
    exact : bool
        True samples on the survey's own rows, and never on a few weighted ones.
    pointwise : {"numpy", "stan"}
        "stan" scores the rows by the arrays that Stan emits.
    stan : dict, optional
        Your own Stan programs, as ``{name: file}``.
    jobs : int, optional
        The cores to use, or the jobs that `executor` runs at once. By default, all cores.
    executor : concurrent.futures.Executor, optional
        Where to run. Neither this nor `jobs` changes the result.
    progress : bool
        Whether to show each stage on standard error.

    Returns
    -------
    Study

    Examples
    --------
    >>> study = tsuga.run(survey, models=["pooled", "pooled_bb"], progress=False)
    >>> list(study.comparison["model"])
    ['pooled_bb', 'pooled']
    """
    if not isinstance(survey, Survey):
        raise InputError(
            "`run` takes a Survey. Make one with tsuga.read_survey(file_or_dataframe)."
        )
    request = Request.of(survey, **options)
    with running(jobs=jobs, executor=executor, progress=progress) as runner:
        return Study(analyse(runner, survey, request))


def analyse(runner: Runner, survey: Survey, request: Request) -> Record:
    timings: dict[str, float] = {}

    @contextmanager
    def timed(step: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        timings[step] = time.perf_counter() - start

    with timed("fit"):
        # The slowest models come last among the presets; starting with them keeps the cores full.
        problems = [Problem(model, survey.rows, request.sampler) for model in request.models[::-1]]
        loos = psis_loo(runner, fit_all(runner, "Fitting", problems)[::-1])
    with timed("repair"):
        loos = repair(runner, loos, request.sampler) if request.repair else loos
    with timed("tables"):
        findings = _findings(runner, survey, loos, request.sampler.seed)
    # A built-in model's pointwise arrays can be computed again, and would swell the saved run.
    fits = [replace(e.fit, emitted=None) if isinstance(e.fit, Fit) else e.fit for e in loos]
    provenance = Provenance.now(request, survey, timings, fits[0].history.stan_version)
    return Record(survey, request, {fit.name: fit for fit in fits}, findings, provenance)


def _findings(runner: Runner, survey: Survey, loos: Sequence[Loo], seed: int) -> Findings:
    fits, pointwise = [loo.fit for loo in loos], tuple(loo.scores for loo in loos)
    built_in = [fit for fit in fits if isinstance(fit, Fit)]
    criteria = runner.run("Comparing", [partial(deviance_criteria, fit) for fit in fits])
    comparison = compare(loos, criteria, seed)
    weights, own_weights = (
        stacking([fit.name for fit in some], comparison, pointwise) for some in (fits, built_in)
    )
    sds = np.array([column.sd for column in survey.terms])
    sensitivity = runner.run("Checking the priors", [partial(power_scale, f) for f in built_in])
    return Findings(
        comparison,
        pointwise,
        tuple(runner.run("Estimating rates", [partial(group_rates, fit) for fit in built_in])),
        effects(built_in, own_weights, contrasts(survey)),
        predict(runner, Ensemble.of(fits, weights, seed).deaths, survey.rows),
        *calibrate(runner, loos, seed),
        tuple(runner.run("Summarising", [partial(estimates, fit, sds) for fit in fits])),
        tuple(line for own in sensitivity for line in own),
    )
