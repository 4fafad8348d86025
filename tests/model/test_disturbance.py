"""The disturbance family and the size terms."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit, logit

import tsuga
from tsuga.model.choice import choose_models, families
from tsuga.model.families import log_choose
from tsuga.model.links import Logit
from tsuga.model.priors import Priors
from tsuga.model.sizes import Sizes

DRAWS = {"rho": np.array([0.01, 0.4]), "q": np.array([0.02, 0.3]), "q_size": np.array([-0.6, 0.4])}


@pytest.fixture(params=[False, True], ids=["per census", "annual"])
def case(request, make_rows, scipy_loglik):
    """The family, its arguments, and scipy's masses (deaths, rows, draws)."""
    rows = make_rows(size=8, most=40, timed=request.param)
    eta, log_n = np.random.default_rng(1).normal(-2, 1, (8, 2)), np.log(rows.trials)
    q = expit(logit(DRAWS["q"]) + np.outer(stats.zscore(log_n), DRAWS["q_size"]))
    q = 1 - (1 - q) ** rows.exposure[:, None]
    mass = [
        (1 - q) * np.exp(scipy_loglik(eta, replace(rows, died=np.full(8, k)), DRAWS["rho"]))
        + q * stats.betabinom.pmf(k, rows.trials, 1, 0.5)[:, None]
        for k in range(rows.trials.max() + 1)
    ]
    family = families(Priors(), rows)["disturbance"]
    return family, Logit().chance(eta, rows.years), rows, np.array(mass)


def test_the_log_density_and_the_mean(case):
    family, chance, rows, mass = case
    found = family.log_kernel(chance, rows, DRAWS) + log_choose(rows)[:, None]
    np.testing.assert_allclose(found, np.log(mass[rows.died, np.arange(8)]), rtol=1e-9)
    expected = np.tensordot(np.arange(len(mass)), mass, 1) / rows.trials[:, None]
    np.testing.assert_allclose(family.mean(chance, rows, DRAWS), expected, rtol=1e-9)


@pytest.mark.parametrize("weights", [None, np.random.default_rng(2).dirichlet([1, 1], 8)])
def test_the_table_is_the_weighted_mixture(case, weights):
    family, chance, rows, mass = case
    expected = np.sum(mass * (0.5 if weights is None else weights), axis=2).T
    np.testing.assert_allclose(family.table(chance, rows, DRAWS, weights), expected, atol=1e-6)


def test_random_deaths(case):
    family, chance, rows, mass = case
    many = {name: np.tile(values, 20_000) for name, values in DRAWS.items()}
    chance = type(chance)(np.tile(chance.log_survival, 20_000))
    died = family.draw(chance, rows, many, np.random.default_rng(3))
    below = np.array([np.mean(died <= k, axis=1) for k in range(len(mass))])
    np.testing.assert_allclose(below, mass.mean(axis=2).cumsum(axis=0), atol=4.5 * 0.5 / 200)


def test_size_terms_are_log_n_and_its_inverse_and_level_beyond_the_survey():
    trials = np.random.default_rng(0).integers(3, 41, 300)
    sizes = Sizes.of(trials)
    columns = sizes.columns(trials)
    np.testing.assert_allclose(columns.T @ columns / 300, np.eye(2), atol=1e-9)
    inverse = stats.zscore(1 / trials)
    np.testing.assert_allclose(columns[:, 0], stats.zscore(np.log(trials)))
    np.testing.assert_allclose(columns @ columns.T @ inverse / 300, inverse, atol=1e-9)
    beyond, ends = sizes.columns(np.array([1, 5000])), columns[[trials.argmin(), trials.argmax()]]
    np.testing.assert_allclose(beyond, ends)


@pytest.mark.parametrize(
    ("trials", "size"), [([9, 30], ["log(trees)"]), ([9, 12, 30], ["log(trees)", "1/trees"])]
)
def test_a_survey_gets_the_size_terms_that_it_can_identify(plots, trials, size):
    def model(trials):
        survey = tsuga.read_survey(plots.assign(n=np.resize(trials, 30)))
        return choose_models(survey, "pooled_size_disturbance", None, Priors(), Logit())[0]

    parameters = {p.name: p for p in model(trials).parameters}
    assert list(parameters) == ["a", "b", "size", "rho", "q", "q_size"]
    assert list(parameters["size"].entries) == size
    with pytest.raises(tsuga.InputError, match="same number of trees"):
        model(trials[0])
