"""The stages of the main job: fit, score, check, add what a failed check calls for, and predict."""

import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import numpy as np

from tsuga.check.extension import Addition, extensions
from tsuga.check.sensitivity import power_scale
from tsuga.compare.comparison import compare, deviance_criteria, stacking
from tsuga.compare.loo import Loo
from tsuga.compare.term_gains import term_gains
from tsuga.data.survey import Survey
from tsuga.fit.jobs import Runner
from tsuga.fit.posterior import Fit, Posterior
from tsuga.fit.problem import Problem
from tsuga.fit.sampling import fit_all
from tsuga.model.model import Model
from tsuga.predict.ensemble import Ensemble
from tsuga.predict.estimates import estimates
from tsuga.record.findings import Findings
from tsuga.record.record import Provenance, Record
from tsuga.record.request import Request
from tsuga.study.follow_ups import predict
from tsuga.study.mortality import mortality_findings
from tsuga.study.scoring import Checked, calibrate, psis_loo, repair


def analyse(
    runner: Runner, survey: Survey, asked: Request, earlier: Record | None = None
) -> Record:
    """The models that an `earlier` run of the same rows has fitted are not fitted again."""
    timings: Counter[str] = Counter()

    @contextmanager
    def timed(step: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        timings[step] += time.perf_counter() - start  # type: ignore[assignment]

    fits = {n: replace(f, rows=survey.rows) for n, f in (earlier.fits if earlier else {}).items()}
    known = {n: replace(loo, fit=fits[n]) for n, loo in (earlier.loos if earlier else {}).items()}
    request, checked, added = asked, None, earlier.findings.added if earlier else ()
    while True:
        with timed("fit"):
            loos = _scored(runner, survey, request, fits, known)
        with timed("repair"):
            loos = repair(runner, loos, request.sampler, request.repair)
        with timed("checks"):
            checked = calibrate(runner, survey, loos, request, checked)
        known = {loo.fit.name: loo for loo in loos}
        fits = {name: loo.fit for name, loo in known.items()}
        if not (further := _further(survey, request, loos, checked)):
            break
        models, reasons = zip(*further, strict=True)
        request, added = replace(request, models=request.models + models), added + reasons
    with timed("tables"):
        findings = replace(_findings(runner, survey, loos, request, checked), added=added)
    # A built-in model's pointwise arrays can be computed again, and would swell the saved run.
    fits = {n: replace(f, emitted=None) if isinstance(f, Fit) else f for n, f in fits.items()}
    known = {name: replace(loo, fit=fits[name]) for name, loo in known.items()}
    provenance = Provenance.now(asked, survey, dict(timings), loos[0].fit.history.stan_version)
    return Record(survey, request, fits, findings, provenance, known)


def _scored(
    runner: Runner,
    survey: Survey,
    request: Request,
    fits: Mapping[str, Posterior],
    known: Mapping[str, Loo],
) -> list[Loo]:
    # The slowest models come last among the presets; starting with them keeps the cores full.
    new = [model for model in request.models[::-1] if model.name not in fits]
    problems = [Problem(model, survey.rows, request.sampler) for model in new]
    every = [*fits.values(), *fit_all(runner, "Fitting", problems)]
    scored = psis_loo(runner, [fit for fit in every if fit.name not in known])
    loos = {**known, **{loo.fit.name: loo for loo in scored}}
    return [loos[model.name] for model in request.models]


def _further(
    survey: Survey, request: Request, loos: Sequence[Loo], checked: Checked
) -> list[tuple[Model, Addition]]:
    """A model gains each extension once, so the additions come to an end."""
    if not request.extend:
        return []
    ranked = sorted(loos, key=lambda loo: -loo.scores.elpd_loo.sum())
    best = next(loo.fit.model for loo in ranked if isinstance(loo.fit, Fit))
    taken = {model.name.lower() for model in request.models}
    found = extensions(best, checked.checks, survey, request.priors)
    return [(model, why) for model, why in found if model.name.lower() not in taken]


def _findings(
    runner: Runner, survey: Survey, loos: Sequence[Loo], request: Request, checked: Checked
) -> Findings:
    fits, pointwise = [loo.fit for loo in loos], tuple(loo.scores for loo in loos)
    built_in, seed, level = (
        [f for f in fits if isinstance(f, Fit)],
        request.sampler.seed,
        request.level,
    )
    criteria = runner.run("Comparing", [partial(deviance_criteria, fit) for fit in fits])
    comparison = compare(loos, criteria, seed)
    weights, own_weights = (
        stacking([fit.name for fit in some], comparison, pointwise) for some in (fits, built_in)
    )
    sds, ranked = np.array([c.sd for c in survey.terms]), [line.model for line in comparison]
    sensitivity = runner.run("Checking the priors", [partial(power_scale, f) for f in built_in])
    return Findings(
        comparison=comparison,
        pointwise=pointwise,
        predictions=predict(runner, Ensemble.of(fits, weights, seed, level).deaths, survey.rows),
        parameters=tuple(
            runner.run("Summarising", [partial(estimates, f, sds, level) for f in fits])
        ),
        sensitivity=tuple(line for own in sensitivity for line in own),
        terms=term_gains([fit.model for fit in built_in], pointwise),
        **vars(checked),
        **mortality_findings(runner, survey, built_in, own_weights, ranked, request),
    )
