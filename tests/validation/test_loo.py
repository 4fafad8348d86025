from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit, logsumexp

import tsuga
from tsuga.engine.sampling import fit_model
from tsuga.engine.settings import Sampler
from tsuga.models.parameters import logits
from tsuga.validation import loo
from tsuga.validation.comparison import compare


def test_repair_matches_integration_for_outliers_and_a_lone_row():
    """With intercepts alone, exact leave-one-out is a one-dimensional integral."""
    table = pd.DataFrame(
        {
            "year": [1] * 6 + [2] + [3] * 3,
            "n": [10] * 5 + [40, 25, 30, 30, 400],
            "died": [1, 0, 2, 1, 1, 25, 9, 1, 2, 300],
        }
    )
    study = tsuga.run(tsuga.read_survey(table, predictor="none"), models="unpooled", progress=False)
    a = np.linspace(-15, 15, 30_001)
    loglik = stats.binom.logpmf(table[["died"]], table[["n"]], expit(a))
    exact = []
    for i, year in enumerate(table["year"]):
        joint = stats.norm.logpdf(a, 0, 2.5) + loglik[table["year"] == year].sum(axis=0)
        exact.append(logsumexp(joint) - logsumexp(joint - loglik[i]))
    pointwise = study.pointwise
    assert (pointwise["method"].iloc[[5, 6, 9]] == "refit").all()
    np.testing.assert_allclose(pointwise["elpd_loo"], exact, atol=0.3)
    assert study.comparison[["n_high_k", "n_repaired"]].nunique(axis=1).item() == 1


def test_repaired_loo_matches_refits_of_every_cbpp_row(cbpp, pool, scipy_loglik):
    study = tsuga.run(cbpp, models="unpooled,hierarchical_intercept", progress=False)
    assert study.comparison["n_repaired"].min() > 0
    # The usual MCSE formula runs low for antithetic draws, so the error is measured over seeds.
    again = [tsuga.run(cbpp, models=list(study.fits), seed=s, progress=False) for s in (2, 3, 4, 5)]
    seeds = pd.concat([each.pointwise["elpd_loo"] for each in (study, *again)], axis=1)
    for name, fit in study.fits.items():

        def brute_force(i, fit=fit):
            rest, row = cbpp.rows.take(np.arange(56) != i), cbpp.rows.take(slice(i, i + 1))
            again = fit_model(pool, fit.model, fit.priors, rest, Sampler(i, chains=2, draws=2000))
            density = np.exp(scipy_loglik(logits(again.draws, row), row))
            return np.log(density.mean()), stats.sem(density[0]) / density.mean()

        exact, error = np.array(pool.each(brute_force, range(56))).T
        ours = study.pointwise[study.pointwise["model"] == name]
        runs = seeds.loc[ours.index]
        own_error = np.maximum(ours["mcse"], runs.std(axis=1))
        assert (np.abs(ours["elpd_loo"] - exact) < 4 * np.hypot(error, own_error)).all()
        total_error = np.hypot(np.linalg.norm(error), runs.sum().std())
        assert abs(ours["elpd_loo"].sum() - exact.sum()) < 3 * total_error


def test_no_high_k_enters_a_default_comparison(study):
    pointwise = study.pointwise
    high = pointwise["pareto_k"] > study.record.context.k_threshold
    assert high.any()
    assert set(pointwise.loc[high, "method"]) == {"refit"}
    assert set(pointwise.loc[pointwise["pareto_k"] < 0.4, "method"]) == {"psis"}


def test_too_many_high_k_switch_every_model_to_the_same_folds(survey, study, monkeypatch):
    monkeypatch.setattr(loo, "MOST_REFITS", 0)
    folded = tsuga.run(survey, models="unpooled,pooled_bb", draws=500, progress=False)
    assert set(folded.pointwise["method"]) == {"kfold"}
    assert "10-fold" in folded.summary()
    ours, theirs = (s.comparison.set_index("model").loc["pooled_bb"] for s in (folded, study))
    assert ours["n_high_k"] == 0
    assert ours["elpd_loo"] == pytest.approx(theirs["elpd_loo"], abs=2.5)
    assert folded.calibration.set_index("model").loc["pooled_bb", "pit_p"] > 0.01


def test_without_repair_the_warning_names_rows_remedy_and_cost(survey):
    plain = tsuga.run(survey, models="unpooled", draws=500, repair=False, progress=False)
    line = plain.pointwise.nlargest(1, "pareto_k")["line"].item()
    (warning,) = plain.verdict.warnings
    assert all(part in warning for part in (str(line), "--no-repair", "one refit each"))


def test_whole_plots_are_left_out(pool, scipy_loglik):
    table = tsuga.simulate(seed=2, rows=60, groups=2, plots=12, plot_sd=1, rho=0)
    survey = tsuga.read_survey(table, plot="plot")
    study = tsuga.run(survey, models="pooled", progress=False)
    fit, rows, pointwise = study.fits["pooled"], survey.rows, study.pointwise
    assert list(pointwise["plot"]) == list(survey.plots)
    assert study.comparison["se_elpd_loo"].item() == pytest.approx(
        np.sqrt(12) * pointwise["elpd_loo"].std()
    )
    for plot in (0, 5, 11):
        # With no rows, the plot's effect is drawn from its prior.
        rest, own = rows.take(rows.plot != plot), rows.take(rows.plot == plot)
        again = fit_model(pool, fit.model, fit.priors, rest, Sampler(draws=4000))
        exact = logsumexp(scipy_loglik(logits(again.draws, own), own).sum(axis=0)) - np.log(16_000)
        assert pointwise["elpd_loo"][plot] == pytest.approx(exact, abs=0.15)


def test_fits_on_other_rows_are_never_compared(pool, study):
    one = loo.psis_loo(pool, study.fits["pooled"])
    reordered = replace(one.fit, rows=one.fit.rows.take(slice(None, None, -1)))
    with pytest.raises(tsuga.InputError, match="same rows in the same order"):
        compare([one, replace(one, fit=reordered)], [{}, {}], seed=1)
