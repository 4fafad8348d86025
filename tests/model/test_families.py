from dataclasses import replace
from decimal import Decimal, getcontext
from math import comb

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit, logit

from tsuga.model.families import BetaBinomial, Binomial, log_choose
from tsuga.model.links import Cloglog, Logit
from tsuga.model.priors import Priors

RHOS = [None, np.array([0.001, 0.05, 0.35, 0.9])]


def parts(eta, rows, rho, link=None):
    family = Binomial() if rho is None else BetaBinomial(Priors().rho)
    return family, ((link or Logit()).chance(eta, rows.years), rows, {"rho": rho})


def log_likelihood(eta, rows, rho, link=None):
    family, arguments = parts(eta, rows, rho, link)
    return family.log_kernel(*arguments) + log_choose(rows)[:, None]


def count_table(eta, rows, rho, weights):
    family, arguments = parts(eta, rows, rho)
    return family.table(*arguments, weights)


@pytest.mark.parametrize("rho", RHOS)
@pytest.mark.parametrize("timed", [False, True])
@pytest.mark.parametrize("most", [1, 12, 3000])
@pytest.mark.parametrize("link", [Logit(), Cloglog()])
def test_log_likelihood_matches_scipy(make_rows, scipy_loglik, rho, timed, most, link):
    rows = make_rows(most=most, timed=timed)
    eta = np.random.default_rng(1).normal(-3, 1, (len(rows), 4))
    expected = scipy_loglik(eta, rows, rho, link.name)
    np.testing.assert_allclose(log_likelihood(eta, rows, rho, link), expected, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("rho", [1e-12, 1e-18, 0.0])
def test_a_beta_binomial_with_no_correlation_is_the_binomial(make_rows, rho):
    rows = make_rows(most=200)
    eta = np.full((len(rows), 1), -2.0)
    expected = stats.binom.logpmf(rows.died, rows.trials, expit(-2))
    np.testing.assert_allclose(
        log_likelihood(eta, rows, np.array([rho]))[:, 0], expected, atol=1e-6
    )


@pytest.mark.parametrize("years", [0.1, 1, 50])
@pytest.mark.parametrize("rate", [1e-4, 1e-9, 0.6])
def test_intervals_keep_their_digits(make_rows, years, rate):
    getcontext().prec = 60
    rows = replace(make_rows(size=1), trials=np.array([20]), died=np.array([3]))
    rows = replace(rows, years=np.array([years], dtype=float))
    alive = (1 - Decimal(rate)) ** Decimal(years)
    exact = (comb(20, 3) * (1 - alive) ** 3 * alive**17).ln()
    eta = np.array([[logit(rate)]])
    assert log_likelihood(eta, rows, None)[0, 0] == pytest.approx(float(exact), rel=1e-12)
    assert Logit().chance(eta, rows.years).dying[0, 0] == pytest.approx(
        float(1 - alive), rel=1e-12, abs=0
    )


@pytest.mark.parametrize("rho", [None, np.array([1e-30, 0.5, 1.0])])
def test_wild_logits_give_finite_densities(make_rows, rho):
    rows = make_rows(timed=True)
    for value in (-1e6, 1e6):
        eta = np.full((len(rows), 3), value)
        assert (log_likelihood(eta, rows, rho) <= 1e-9).all()
        np.testing.assert_allclose(count_table(eta, rows, rho, None).sum(axis=1), 1, atol=1e-5)


@pytest.mark.parametrize("rho", RHOS)
@pytest.mark.parametrize("most", [9, 1500])
def test_count_table_is_the_weighted_mixture(make_rows, scipy_loglik, rho, most):
    rng, rows = np.random.default_rng(2), make_rows(size=6, most=most, timed=True)
    eta, weights = rng.normal(-1, 1, (6, 4)), rng.dirichlet(np.ones(4), 6)
    table = count_table(eta, rows, rho, weights)
    for k in range(0, table.shape[1], 1 + most // 50):
        mass = np.exp(scipy_loglik(eta, replace(rows, died=np.full(6, k)), rho))
        np.testing.assert_allclose(table[:, k], (mass * weights).sum(axis=1), atol=1e-6)


def test_simulated_deaths_have_the_right_moments(make_rows):
    rows = replace(make_rows(size=1), trials=np.array([20]), years=np.array([3.0]))
    eta = np.full((1, 200_000), logit(0.1))
    family, arguments = parts(eta, rows, np.array([0.2]))
    died = family.draw(*arguments, np.random.default_rng(3))
    p = 1 - 0.9**3
    assert died.mean() == pytest.approx(20 * p, rel=0.01)
    assert died.var() == pytest.approx(20 * p * (1 - p) * (1 + 19 * 0.2), rel=0.02)
