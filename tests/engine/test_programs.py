"""The Stan programs against scipy.stats, and against the same models written plainly."""

from pathlib import Path

import numpy as np
import pytest
from arviz_stats.base import array_stats
from cmdstanpy import CmdStanModel, disable_logging
from scipy import stats

import tsuga
from tsuga.cmdstan.compiler import executables
from tsuga.cmdstan.program import read_program
from tsuga.engine.pool import cores
from tsuga.engine.sampling import fit_model, prepare
from tsuga.engine.settings import Sampler
from tsuga.engine.stan_data import survey_data
from tsuga.models.catalogue import BINOMIAL, MODELS
from tsuga.models.priors import LECTURE, Priors

PLAIN = Path(__file__).parents[2] / "benchmarks" / "plain"


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("shape", [{"terms": 0}, {"terms": 2, "plots": 6, "timed": True}])
def test_emitted_quantities_match_scipy(pool, make_rows, scipy_loglik, name, shape):
    prepare(pool, BINOMIAL)
    rows = make_rows(size=18, most=70, **shape)
    fit = fit_model(
        pool, MODELS[name], Priors(), rows, Sampler(chains=1, draws=300, pointwise=True)
    )
    a, b, rho = fit.draws["a"], fit.draws["b"], fit.draws.get("rho")
    eta = np.array(
        [
            (a[g] if a.ndim == 2 else a) + x @ (b[g] if b.ndim == 3 else b)
            for g, x in zip(rows.group, rows.x, strict=True)
        ]
    )
    if rows.plot is not None:
        eta += fit.draws["u"][rows.plot]
    expected = scipy_loglik(eta, rows, rho)
    np.testing.assert_allclose(fit.emitted["loglik"], expected, rtol=1e-6, atol=1e-6)
    np.testing.assert_allclose(fit.stats["deviance"], -2 * expected.sum(axis=0), rtol=1e-6)

    n, died = rows.trials[:, None], fit.emitted["ppd_died"]
    p = 1 - (1 + np.exp(eta)) ** -(1 if rows.years is None else rows.years[:, None])
    given = (
        stats.binom(n, p)
        if rho is None
        else stats.betabinom(n, p / rho - p, (1 - p) * (1 / rho - 1))
    )
    pit = given.cdf(died) - np.random.default_rng(0).random(died.shape) * given.pmf(died)
    assert stats.kstest(pit.ravel(), "uniform").pvalue > 1e-3


@pytest.fixture(scope="module")
def plain_programs():
    programs = [read_program(PLAIN / f"{model.name}.stan") for model in BINOMIAL]
    return dict(zip(BINOMIAL, executables(programs, cores()), strict=True))


@pytest.mark.parametrize("model", BINOMIAL, ids=lambda model: model.name)
def test_the_posterior_is_that_of_the_plain_model(pool, plain_programs, model):
    """Groups differ enough for the centred form to sample well, so that it is a fair reference."""
    table = tsuga.simulate(seed=5, rows=240, groups=8, rho=0, intercept_sd=0.8, slope_sd=0.6)
    rows = tsuga.read_survey(table).rows
    ours = fit_model(pool, model, LECTURE, rows, Sampler(draws=2000))
    assert ours.history.sampler_rows < len(rows) / 2
    with disable_logging():
        plain = CmdStanModel(exe_file=plain_programs[model]).sample(
            survey_data(model, LECTURE, rows, True), seed=1, adapt_delta=0.95, show_progress=False
        )
    for name, values in ours.draws.items():
        mine = values.reshape(-1, 4, 2000)
        theirs = np.moveaxis(plain.stan_variable(name), 0, -1).reshape(-1, 4, 1000)
        for level in (0.1, 0.5, 0.9):
            errors = [array_stats.mcse(d, method="quantile", prob=level) for d in (mine, theirs)]
            gap = np.quantile(mine, level, axis=(1, 2)) - np.quantile(theirs, level, axis=(1, 2))
            assert (np.abs(gap) < 4.5 * np.hypot(*errors)).all(), name
