import tracemalloc
from fractions import Fraction

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats

from tsuga import overlap as ov
from tsuga.errors import InputError

MEAN, NOISE = np.array([0.5, -1, 2]), 0.3
COVARIANCE = np.array([[2, 0.5, 0], [0.5, 1, -0.3], [0, -0.3, 0.7]])
MODEL = ov.linear_model(ov.Polynomial(2), MEAN, COVARIANCE, NOISE)
X = np.array([-1.5, -0.7, -0.2, 0.1, 0.4, 0.9, 1.3, 4])
Y = np.array([6.1, 2.5, 0.2, 0.9, -0.3, 1.8, 2.2, 27])
PHI = np.vander(X, 3, increasing=True)


def test_evidence_is_scipys_density():
    expected = stats.multivariate_normal(PHI @ MEAN, PHI @ COVARIANCE @ PHI.T + NOISE * np.eye(8))
    assert MODEL.log_evidence(X, Y) == pytest.approx(expected.logpdf(Y))
    assert MODEL.log_evidence(X, [Y, -Y]) == pytest.approx(expected.logpdf([Y, -Y]))


def test_evidence_is_the_likelihood_averaged_over_the_prior(rng):
    signals = rng.multivariate_normal(MEAN, COVARIANCE, 200_000) @ PHI[2:5].T
    likelihood = stats.norm.pdf(Y[2:5], signals, NOISE**0.5).prod(1)
    assert MODEL.log_evidence(X[2:5], Y[2:5]) == pytest.approx(np.log(likelihood.mean()), abs=0.02)


def test_posterior_has_the_noise_precision_and_the_prior_mean():
    covariance = np.linalg.inv(PHI.T @ PHI / NOISE + np.linalg.inv(COVARIANCE))
    mean = covariance @ (PHI.T @ Y / NOISE + np.linalg.solve(COVARIANCE, MEAN))
    posterior = MODEL.posterior(X, Y)
    np.testing.assert_allclose(posterior.mean, mean)
    np.testing.assert_allclose(posterior.root @ posterior.root.T, covariance)
    new = posterior.predictive([2.0])
    assert new.mean == pytest.approx(mean @ [1, 2, 4])
    assert new.variance == pytest.approx([1, 2, 4] @ covariance @ [1, 2, 4] + NOISE)


def test_evidence_factorises_into_predictions():
    steps = [MODEL.log_predictive(X[:i], Y[:i], X[i:], Y[i:])[0] for i in range(1, 8)]
    assert MODEL.log_evidence(X[:1], Y[:1]) + sum(steps) == pytest.approx(MODEL.log_evidence(X, Y))


@pytest.mark.parametrize(
    "model", [MODEL, ov.linear_model(ov.Polynomial(9), covariance=1e6, noise_variance=0.01)]
)
def test_loo_equals_refitting_even_where_the_model_interpolates(model):
    refits = [
        model.posterior(np.delete(X, i), np.delete(Y, i)).log_evidence(X[[i]], Y[[i]])
        for i in range(8)
    ]
    assert model.elpd_loo(X, Y) == pytest.approx(sum(refits), rel=1e-7)
    assert model.elpd_loo(X, [-Y, Y])[1] == pytest.approx(sum(refits), rel=1e-7)


def test_aic_and_bic_use_twice_the_maximum_log_likelihood():
    log_likelihood = stats.norm.logpdf(sm.OLS(Y, PHI).fit().resid, 0, NOISE**0.5).sum()
    assert MODEL.aic(X, Y) == pytest.approx(6 - 2 * log_likelihood)
    assert MODEL.bic(X, Y) == pytest.approx(3 * np.log(8) - 2 * log_likelihood)


def test_aic_counts_only_what_the_design_identifies():
    assert ov.polynomial(50).aic(X, Y) == pytest.approx(2 * 8 + 8 * np.log(np.pi))


def test_bayes_factor_of_nested_models_is_the_savage_dickey_ratio():
    posterior = ov.line().posterior(X, Y)
    ratio = stats.norm.logpdf(0, posterior.mean[0], np.linalg.norm(posterior.root[0]))
    got = ov.log_bayes_factor(ov.line(bias=False), ov.line(), X, Y)
    assert got == pytest.approx(ratio - stats.norm.logpdf(0))


def test_evidence_where_the_dense_covariance_is_numerically_singular():
    x, y = range(-10, 11), np.cos(np.arange(21))
    rows = [
        [sum((a * b) ** k for k in range(10)) + Fraction(a == b, 2) for b in x] + [Fraction(value)]
        for a, value in zip(x, y, strict=True)
    ]
    expected = 0
    for i, row in enumerate(rows):  # elimination in exact arithmetic
        expected -= (np.log(2 * np.pi * float(row[i])) + float(row[-1] ** 2 / row[i])) / 2
        for below in rows[i + 1 :]:
            below[:] = [b - below[i] / row[i] * a for a, b in zip(row, below, strict=True)]
    assert ov.polynomial(9).log_evidence(x, y) == pytest.approx(expected, abs=1e-8)


def test_memory_is_linear_in_the_points(rng):
    x, cubic = ov.even_design(50_000), ov.polynomial(3)
    y = cubic.predictive(x).sample(1, rng)[0]
    tracemalloc.start()
    elpd = cubic.elpd_loo(x, y)
    rate = ov.success_rate(ov.Pair.of(cubic.predictive(x), ov.line().predictive(x)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6
    assert elpd / len(x) == pytest.approx(-stats.norm(0, 0.5**0.5).entropy(), abs=0.02)
    assert 0.99 < rate < 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: MODEL.log_evidence(X, Y[:3]), "each of the 8 points"),
        (lambda: MODEL.log_evidence(X, Y[:, None]), "each of the 8 points"),
        (lambda: MODEL.log_evidence(X, Y * np.nan), "NaN or an infinity in y"),
        (lambda: MODEL.posterior(X, [Y, Y]), "one flat data set"),
        (lambda: MODEL.predictive(np.ones((4, 2))), "1 column"),
        (lambda: MODEL.predictive([]), "one row per point"),
        (lambda: ov.line(noise_variance=0), "above zero"),
        (lambda: ov.linear_model(ov.Polynomial(1), mean=[1, 2, 3]), "has 2 functions"),
        (lambda: ov.linear_model(ov.Polynomial(1), covariance=-1), "positive definite"),
        (lambda: ov.linear_model(ov.Polynomial(1), 0, [[1, 0], [0.5, 1]]), "not symmetric"),
        (lambda: ov.polynomial(50).predictive(ov.even_design(9, (-2, 2))), "Rescale x"),
        (lambda: ov.Gaussian(np.zeros(2), np.ones((3, 1)), 1), r"\(n, k\)"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
