from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from scipy.special import logit

from tsuga.data.rows import Factor
from tsuga.predict.ensemble import Ensemble, Prediction, with_probabilities
from tsuga.results import table


def certain(fit, name, p):
    """A pooled fit that is sure that the probability is p."""
    draws = {"a": np.full(fit.n_draws, logit(p)), "b": np.zeros((1, fit.n_draws))}
    return replace(fit, model=replace(fit.model, structure=name), draws=draws)


def test_the_ensemble_is_a_mixture_and_not_a_weighted_sum(study, make_rows):
    fits = [certain(study.fits["pooled"], name, p) for name, p in (("low", 0.1), ("high", 0.8))]
    rows = replace(make_rows(size=1), trials=np.array([100]))
    stack = Ensemble.of(fits, np.array([0.7, 0.3]), seed=1)
    line = table(Prediction, with_probabilities(stack, rows)).set_index("model").loc["ensemble"]
    counts = np.arange(101)
    cdf = 0.7 * stats.binom.cdf(counts, 100, 0.1) + 0.3 * stats.binom.cdf(counts, 100, 0.8)
    assert list(line[["lower", "median", "upper"]]) == list(np.searchsorted(cdf, [0.05, 0.5, 0.95]))
    assert line["mean"] == pytest.approx(31, abs=1e-3)
    assert list(line[["probability_lower", "probability", "probability_upper"]]) == pytest.approx(
        [0.1, 0.31, 0.8]
    )
    died = stack.draw(rows)
    assert np.mean(died > 45) == pytest.approx(0.3)
    assert 0.15 < np.mean(died[:, :100] > 45) < 0.45  # any slice is a sample of the mixture
    assert not ((died > 30) & (died < 60)).any()


def test_the_same_model_twice_gives_the_same_ensemble(study):
    a, b = study.fits["pooled_bb"], study.fits["hierarchical"]
    twin = replace(a, model=replace(a.model, structure="twin"))
    once = Ensemble.of([a, b], np.array([0.6, 0.4]), 1).deaths(a.rows)
    twice = Ensemble.of([a, twin, b], np.array([0.3, 0.3, 0.4]), 1).deaths(a.rows)
    np.testing.assert_allclose(*(found[-1].to_frame().iloc[:, 1:] for found in (once, twice)))


def test_plots_of_an_unseen_year_share_one_effect_a_draw(study, make_rows):
    draws, predictor = study.fits["hierarchical"].draws, study.fits["hierarchical"].model.predictor
    rows = replace(make_rows(size=4), x=np.array([[0.0], [1], [2], [0]]))
    rows = rows.with_factor("group", Factor(np.array([5, 5, 5, 6]), study.survey.groups))
    eta = predictor(draws, rows, seed=1)
    np.testing.assert_allclose(eta[2] - eta[1], eta[1] - eta[0])
    z = (eta[[0, 3]] - draws["a_mu"]) / draws["a_sig"]
    assert stats.kstest(z[0], "norm").pvalue > 0.5
    assert abs(np.corrcoef(z)[0, 1]) < 0.1
    np.testing.assert_array_equal(eta[1:2], predictor(draws, rows.take(slice(1, 2)), seed=1))
    assert not np.array_equal(eta, predictor(draws, rows, seed=2))


def test_very_large_rows_are_simulated_beside_small_ones(study, make_rows):
    rows = replace(make_rows(size=3), trials=np.array([100_000, 10, 5000]))
    found = Ensemble.of([certain(study.fits["pooled"], "sure", 0.3)], np.ones(1), 1).deaths(rows)
    exact = stats.binom(rows.trials, 0.3)
    for column, expected in (("lower", exact.ppf(0.05)), ("mean", exact.mean())):
        np.testing.assert_allclose(
            (getattr(found[0], column) - expected) / exact.std(), 0, atol=0.08
        )
