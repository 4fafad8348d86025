"""The Stan programs against scipy.stats, against importance sampling and against each other."""

import re
from dataclasses import replace

import numpy as np
import pytest
from cmdstanpy import CmdStanModel, disable_logging
from scipy import stats
from scipy.special import expit, softmax

import tsuga
from tsuga.cmdstan.compiler import executables
from tsuga.cmdstan.program import STAN
from tsuga.fit import programs
from tsuga.fit.problem import Problem, Sampler
from tsuga.model.links import Cloglog
from tsuga.model.priors import LECTURE

FOUR = ["pooled", "unpooled", "hierarchical_intercept", "hierarchical"]
EIGHT = [*FOUR, *(f"{name}_bb" for name in FOUR)]


@pytest.mark.parametrize("name", FOUR)
def test_a_plain_program_is_short_and_is_what_runs(study, name):
    text = (STAN / f"{name}.stan").read_text()
    assert len(text.splitlines()) <= 45
    assert "binomial_logit" in text.split("model {")[1].split("generated quantities")[0]
    assert study.fits[name].history.program == name
    assert study.fits[f"{name}_bb"].history.program == "general"


@pytest.mark.parametrize("name", EIGHT)
@pytest.mark.parametrize(
    "shape", [{"terms": 0}, {"terms": 2}, {"terms": 2, "plots": 6, "timed": True}]
)
def test_emitted_quantities_match_scipy(
    fit_model, preset, make_rows, logits, scipy_loglik, name, shape
):
    rows = make_rows(size=18, most=70, **shape)
    fit = fit_model(preset(name, rows), rows, chains=1, draws=300, pointwise=True)
    eta, rho = logits(fit.draws, rows), fit.draws.get("rho")
    expected = scipy_loglik(eta, rows, rho)
    np.testing.assert_allclose(fit.emitted.loglik, expected, rtol=1e-6, atol=1e-6)
    np.testing.assert_allclose(fit.stats["deviance"], -2 * expected.sum(axis=0), rtol=1e-6)

    n, died = rows.trials[:, None], fit.emitted.ppd_died
    p = 1 - expit(-eta) ** rows.exposure[:, None]
    given = (
        stats.binom(n, p)
        if rho is None
        else stats.betabinom(n, p / rho - p, (1 - p) * (1 / rho - 1))
    )
    pit = given.cdf(died) - np.random.default_rng(0).random(died.shape) * given.pmf(died)
    assert stats.kstest(pit.ravel(), "uniform").pvalue > 1e-5


@pytest.mark.parametrize(
    ("name", "shape", "link"),
    [
        *((name, {}, "logit") for name in EIGHT),
        ("unpooled", {"timed": True}, "cloglog"),
        ("hierarchical_bb", {"plots": 3, "timed": True}, "cloglog"),
    ],
)
def test_the_posterior_is_the_prior_weighted_by_the_likelihood(
    fit_model, preset, make_rows, logits, scipy_loglik, mcse, name, shape, link
):
    """Importance sampling from the prior needs no Jacobian, so it would show a wrong one."""
    rows = make_rows(**({"size": 6, "groups": 2, "most": 5} | shape))
    model = preset(name, rows)
    model = replace(model, link=Cloglog()) if link == "cloglog" else model
    prior = model.draw_prior(rows, 400_000, np.random.default_rng(0))
    eta = logits(prior, rows).clip(-30, 3 if link == "cloglog" else 30)
    weight = softmax(scipy_loglik(eta, rows, prior.get("rho"), link).sum(axis=0))
    for key, draws in fit_model(model, rows, draws=2000).draws.items():
        for moment in (np.tanh, np.abs):
            exact = moment(prior[key]) @ weight
            own_error = np.sqrt((moment(prior[key]) - exact[..., None]) ** 2 @ weight**2)
            error = np.hypot(mcse(moment(draws)), own_error)
            assert (np.abs(moment(draws).mean(axis=-1) - exact) < 4.5 * error).all(), key
            assert (error < 0.05 * moment(draws).std(axis=-1)).all()


def test_a_factor_with_many_levels_has_the_posterior_that_integration_gives(
    fit_model, preset, make_rows, mcse
):
    """Its effects are too many for the dense part of the general program, and form a tier."""
    rows = make_rows(size=60, plots=60, terms=0, most=6)
    a, sd, z = np.linspace(-3, 1, 61), np.linspace(0.02, 4, 80), np.linspace(-7, 7, 71)
    p = expit(a[:, None, None] + sd[:, None] * z)
    log_density = stats.norm.logpdf(a, 0, 2.5)[:, None] + stats.halfnorm.logpdf(sd)
    for died, trials in zip(rows.died, rows.trials, strict=True):
        log_density += np.log((p**died * (1 - p) ** (trials - died)) @ stats.norm.pdf(z))
    mass, draws = softmax(log_density), fit_model(preset("pooled", rows), rows, draws=2000).draws
    for own, exact in ((draws["a"], mass.sum(axis=1) @ a), (draws["u_sig"], mass.sum(axis=0) @ sd)):
        assert abs(own.mean() - exact) < 4.5 * mcse(own) < 0.05


@pytest.mark.parametrize("name", ["unpooled", "hierarchical_bb"])
@pytest.mark.parametrize("terms", [0, 2])
def test_the_general_programs_gradient_is_that_of_its_density(
    preset, make_rows, tmp_path, name, terms
):
    """It is compiled with stanc's optimiser, and here it has tiers and no dense part at all."""
    rows = make_rows(size=200, groups=45, terms=terms, plots=50, timed=True)
    start = programs.launch(Problem(preset(name, rows, LECTURE), rows, Sampler()))
    (tmp_path / "data.json").write_text(start.data)
    program = CmdStanModel(exe_file=executables([start.program])[0])
    with disable_logging():
        table = program.diagnose(
            inits=start.inits[0],
            data=str(tmp_path / "data.json"),
            sig_figs=12,
            require_gradients_ok=False,
        )
    np.testing.assert_allclose(table["model"], table["finite_diff"], rtol=1e-3, atol=1e-3)


@pytest.fixture(scope="module")
def copies(tmp_path_factory):
    """A run of the four with their prior on the slopes edited, and one of the originals."""
    folder, files = tmp_path_factory.mktemp("My Models"), {}
    for name in FOUR:
        text, edits = re.subn(
            r"~ normal\(b(_mu)?_prior\[1\], b(_mu)?_prior\[2\]\)",
            "~ normal(1, 0.2)",
            (STAN / f"{name}.stan").read_text(),
        )
        assert edits == 1
        files[f"my_{name}"] = folder / f"{name}.stan"
        files[f"my_{name}"].write_text(text)
    survey = tsuga.read_survey(tsuga.simulate(seed=5, rows=60, groups=6, rho=0, trees=4))
    options = {"repair": False, "progress": False}
    edited = dict.fromkeys(("slope", "slope_mean"), "normal(1, 0.2)")
    mine = tsuga.run(survey, models=[], stan=files, **options)
    return mine, tsuga.run(survey, models=FOUR, priors=edited, **options)


@pytest.mark.parametrize("name", FOUR)
def test_a_copy_with_an_edited_prior_runs_and_has_that_prior(copies, mcse, name):
    mine, theirs = copies[0].fits[f"my_{name}"], copies[1].fits[name]
    assert set(mine.draws) == set(theirs.draws)
    for key, draws in theirs.draws.items():
        gap = mine.draws[key].mean(axis=-1) - draws.mean(axis=-1)
        assert (np.abs(gap) < 4.5 * np.hypot(mcse(mine.draws[key]), mcse(draws))).all(), key
