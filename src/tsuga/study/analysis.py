"""The stages of the main job: fit, score, repair, stack, predict and check."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import numpy as np

from tsuga.check.sensitivity import power_scale
from tsuga.compare.comparison import compare, deviance_criteria, stacking
from tsuga.compare.loo import Loo
from tsuga.compare.terms import term_gains
from tsuga.data.contrasts import contrasts
from tsuga.data.survey import Survey
from tsuga.fit.jobs import Runner
from tsuga.fit.posterior import Fit
from tsuga.fit.problem import Problem
from tsuga.fit.sampling import fit_all
from tsuga.predict.effects import effects
from tsuga.predict.ensemble import Ensemble
from tsuga.predict.estimates import estimates
from tsuga.predict.rates import group_rates
from tsuga.record.findings import Findings
from tsuga.record.record import Provenance, Record
from tsuga.record.request import Request
from tsuga.study.analyses import predict
from tsuga.study.scoring import calibrate, psis_loo, repair


def analyse(
    runner: Runner, survey: Survey, request: Request, earlier: Record | None = None
) -> Record:
    """The models that an `earlier` run of the same rows has fitted are not fitted again."""
    timings: dict[str, float] = {}

    @contextmanager
    def timed(step: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        timings[step] = time.perf_counter() - start

    with timed("fit"):
        loos = _scored(runner, survey, request, earlier)
    with timed("repair"):
        loos = repair(runner, loos, request.sampler, request.repair)
    with timed("tables"):
        findings = _findings(runner, survey, loos, request.sampler.seed)
    # A built-in model's pointwise arrays can be computed again, and would swell the saved run.
    fits = [replace(e.fit, emitted=None) if isinstance(e.fit, Fit) else e.fit for e in loos]
    provenance = Provenance.now(request, survey, timings, fits[0].history.stan_version)
    kept = {fit.name: replace(loo, fit=fit) for loo, fit in zip(loos, fits, strict=True)}
    return Record(survey, request, {fit.name: fit for fit in fits}, findings, provenance, kept)


def _scored(runner: Runner, survey: Survey, request: Request, earlier: Record | None) -> list[Loo]:
    fits = {n: replace(f, rows=survey.rows) for n, f in (earlier.fits if earlier else {}).items()}
    loos = {n: replace(loo, fit=fits[n]) for n, loo in (earlier.loos if earlier else {}).items()}
    # The slowest models come last among the presets; starting with them keeps the cores full.
    new = [model for model in request.models[::-1] if model.name not in fits]
    problems = [Problem(model, survey.rows, request.sampler) for model in new]
    fits |= {fit.name: fit for fit in fit_all(runner, "Fitting", problems)}
    unscored = [fit for name, fit in fits.items() if name not in loos]
    loos |= {loo.fit.name: loo for loo in psis_loo(runner, unscored)}
    return [loos[model.name] for model in request.models]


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
        term_gains([fit.model for fit in built_in], pointwise),
    )
