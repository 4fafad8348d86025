"""Stan's functions, called directly. test_programs.py has the other families' `row_rng`."""

from dataclasses import replace
from decimal import Decimal, getcontext
from pathlib import Path

import numpy as np
import pytest
from cmdstanpy import CmdStanModel, disable_logging
from scipy import stats
from scipy.special import betaln, expit, gammaln

from tsuga.cmdstan.compiler import executables
from tsuga.cmdstan.program import read_program

RHO = [0.3, 0.999, 1e-3, 2e-7, 5e-8, 1e-15]  # the last two are past the switch to Stirling's series


@pytest.fixture(scope="module")
def called(make_rows):
    rows, rng = make_rows(size=12, most=300, timed=True), np.random.default_rng(0)
    rows = replace(rows, died=np.r_[0, rows.trials[1], rows.died[2:]])
    sizes, size_of = np.unique(rows.trials, return_inverse=True)
    data = {"N": 12, "R": len(RHO), "K": 2, "died": rows.died, "trials": rows.trials}
    data |= {"eta": rng.normal(-3, 1.5, 12), "years": rows.years, "weight": rng.random(12) * 3}
    data |= {"sizes_n": len(sizes), "sizes": sizes, "rho": RHO, "size_of": size_of + 1}
    data |= {"size_weight": np.bincount(size_of, data["weight"]), "prior": [0.5, 2]}
    data |= {"hat": rng.normal(size=(12, 2)), "info": rng.exponential(5, (12, 2))}
    data |= {"mu": np.array([-1, 0.3]), "sig": np.array([0.05, 3])}
    data["shock"] = rng.exponential(0.2, len(sizes))
    program = read_program(Path(__file__).with_name("functions.stan"))
    with disable_logging():
        fit = CmdStanModel(exe_file=executables([program])[0]).sample(
            data,
            chains=1,
            seed=1,
            iter_sampling=1,
            fixed_param=True,
            sig_figs=17,
            show_progress=False,
        )
    return rows, data, {name: value[0] for name, value in fit.stan_variables().items()}


def mixed(data, calm, severe):
    """The disturbance family's log density, from those of its two parts."""
    shock = data["shock"][data["size_of"] - 1]
    return np.logaddexp(calm - shock, severe + np.log(-np.expm1(-shock)))


def severe_kernel(rows):
    return betaln(rows.died + 1, rows.trials - rows.died + 0.5) - betaln(1, 0.5)


def test_hazards(called):
    _, data, found = called
    expected = [-np.log(expit(-data["eta"]) ** data["years"]), np.exp(data["eta"]) * data["years"]]
    np.testing.assert_allclose(found["hazard"], expected, rtol=1e-9)


def test_positive(called):
    rows, _, found = called
    assert list(found["dead"]) == [i for i, died in enumerate(rows.died, 1) if died]


def test_row_lpmf(called, scipy_loglik):
    rows, data, found = called
    expected = [scipy_loglik(data["eta"][:, None], rows, rho)[:, 0] for rho in (None, RHO[0])]
    severe = stats.betabinom.logpmf(rows.died, rows.trials, 1, 0.5)
    expected.append(mixed(data, expected[1], severe))
    np.testing.assert_allclose(found["by_row"], expected, rtol=1e-9)


def test_row_rng_of_the_disturbance_family(called):
    calm, kappa, k = np.exp(-0.2), 1 / RHO[0] - 1, np.arange(7)
    mass = np.exp(-0.5) * stats.betabinom.pmf(k, 6, kappa * (1 - calm), kappa * calm)
    mass += -np.expm1(-0.5) * stats.betabinom.pmf(k, 6, 1, 0.5)
    counts = np.bincount(called[2]["disturbed_draws"].astype(int))
    assert stats.chisquare(counts, 5000 * mass).pvalue > 1e-5


@pytest.mark.parametrize("r", range(len(RHO)))
def test_log_kernel_keeps_its_digits_at_any_correlation(called, r):
    """Against the product over the trees, one at a time, in 50 digits."""
    rows, data, found = called
    getcontext().prec = 50
    for family, theta in enumerate([Decimal(0), Decimal(RHO[r]) / (1 - Decimal(RHO[r]))]):
        logs = []
        for n, died, hazard in zip(rows.trials, rows.died, found["hazard"][0], strict=True):
            q, product = (-Decimal(hazard)).exp(), Decimal(1)
            for j in range(n):
                product *= 1 - q + j * theta if j < died else q + (j - int(died)) * theta
                product /= 1 + j * theta
            logs.append(float(product.ln()))
        assert found["kernel"][family, r] == pytest.approx(data["weight"] @ logs, abs=1e-5)
    disturbance = data["weight"] @ mixed(data, np.array(logs), severe_kernel(rows))
    assert found["kernel"][2, r] == pytest.approx(disturbance, abs=1e-5)


def test_log_kernel_is_finite_where_the_chance_of_surviving_underflows(called):
    rows, data, found = called
    kappa, alive = 1 / RHO[0] - 1, rows.trials - rows.died
    by_row = gammaln(kappa + rows.died) - gammaln(kappa + rows.trials)
    by_row += np.where(alive > 0, np.log(kappa) - 1000 + gammaln(alive.clip(1)), 0)
    assert found["great_hazard"] == pytest.approx(data["weight"] @ by_row, rel=1e-10)
    disturbance = data["weight"] @ mixed(data, by_row, severe_kernel(rows))
    assert found["great_hazard_disturbed"] == pytest.approx(disturbance, rel=1e-10)


@pytest.mark.parametrize("k", range(2))
def test_shrinkage_is_the_normal_posterior(called, k):
    """Against the joint normal of a mean and its effects, by linear algebra."""
    _, data, found = called
    hat, info, mu, sig = data["hat"][:, k], data["info"][:, k], data["mu"][k], data["sig"][k]
    precision = np.diag([0.25, *info])
    deviations = np.column_stack([-np.ones(12), np.eye(12)])
    precision += deviations.T @ deviations / sig**2
    covariance = np.linalg.inv(precision)
    mean = covariance @ [0.5 * 0.25, *(info * hat)]
    assert [found["mean_centres"][k], found["mean_spreads"][k] ** 2] == pytest.approx(
        [mean[0], covariance[0, 0]]
    )
    slope = covariance[1:, 0] / covariance[0, 0]
    np.testing.assert_allclose(found["centres"][:, k], mean[1:] + slope * (mu - mean[0]))
    given_mu = np.diag(covariance)[1:] - slope * covariance[1:, 0]
    np.testing.assert_allclose(found["spreads"][:, k] ** 2, given_mu)
