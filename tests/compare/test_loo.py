from dataclasses import replace

import arviz_stats
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit, logsumexp

import tsuga
from tsuga.compare import loo, small_levels
from tsuga.compare.comparison import compare
from tsuga.fit.problem import Problem, Sampler
from tsuga.fit.sampling import fit_all
from tsuga.study.scoring import psis_loo

OUTLIERS = pd.DataFrame(
    {
        "year": [1] * 6 + [2] + [3] * 3,
        "n": [10] * 5 + [40, 25, 30, 30, 400],
        "died": [1, 0, 2, 1, 1, 25, 9, 1, 2, 300],
    }
)


@pytest.mark.parametrize("method", ["integral", "refit"])
def test_repair_matches_integration_for_outliers_and_a_lone_row(method, monkeypatch):
    """With intercepts alone, exact leave-one-out is a one-dimensional integral."""
    if method == "refit":
        monkeypatch.setattr(small_levels, "MOST_ROWS", 0)
    table = OUTLIERS
    study = tsuga.run(
        tsuga.read_survey(table, predictor="none", keep_outliers=True),
        models="unpooled",
        draws=4000,
        progress=False,
    )
    a = np.linspace(-15, 15, 30_001)
    loglik = stats.binom.logpmf(table[["died"]], table[["n"]], expit(a))
    exact = []
    for i, year in enumerate(table["year"]):
        joint = stats.norm.logpdf(a, 0, 2.5) + loglik[table["year"] == year].sum(axis=0)
        exact.append(logsumexp(joint) - logsumexp(joint - loglik[i]))
    pointwise = study.pointwise
    assert (pointwise["method"].iloc[[5, 6, 9]] == method).all()
    # PSIS's own estimate of its error runs low by up to a half.
    error = pointwise["mcse"] * np.where(pointwise["method"] == "psis", 2, 1)
    error[pointwise["method"] == "integral"] = 1e-3  # here there is only the quadrature's
    assert (np.abs(pointwise["elpd_loo"] - exact) < 4.5 * error).all()
    assert error[pointwise["method"] == method].max() < 0.15
    assert study.comparison[["n_high_k", "n_repaired"]].nunique(axis=1).item() == 1


def test_a_row_repaired_by_integration_is_also_predicted_without_itself():
    survey = tsuga.read_survey(OUTLIERS, predictor="none", keep_outliers=True)
    study = tsuga.run(survey, models="unpooled", progress=False)
    p, others = expit(np.linspace(-15, 15, 3001)), OUTLIERS[:5]
    mass = stats.norm.pdf(np.linspace(-15, 15, 3001), 0, 2.5)
    mass *= stats.binom.pmf(others[["died"]], others[["n"]], p).prod(axis=0)
    # A fifth of the 500 prior draws count, and the posterior's sd is 0.4 of its mean.
    expected = pytest.approx(40 * np.average(p, weights=mass), rel=4.5 * 0.4 / np.sqrt(100))
    assert study.residuals["expected"][5] == expected


def test_repaired_loo_matches_refits_of_every_cbpp_row(cbpp, runner, logits, mcse, scipy_loglik):
    study = tsuga.run(cbpp, models="unpooled,hierarchical_intercept", draws=2000, progress=False)
    assert study.comparison["n_repaired"].sum() > 0
    others = [cbpp.rows.take(np.arange(56) != i) for i in range(56)]
    for name, fit in study.fits.items():
        problems = [Problem(fit.model, rest, Sampler(i, 2, 2000)) for i, rest in enumerate(others)]
        density = np.array(
            [
                np.exp(scipy_loglik(logits(again.draws, cbpp.rows), cbpp.rows)[i])
                for i, again in enumerate(fit_all(runner, "", problems, attempts=1))
            ]
        )
        exact, error = np.log(density.mean(axis=1)), mcse(density, 2) / density.mean(axis=1)
        ours = study.pointwise[study.pointwise["model"] == name]
        # PSIS's own estimate of its error runs low by up to a half, and is shared between rows.
        gap, error = ours["elpd_loo"] - exact, np.hypot(error, 2 * ours["mcse"])
        assert (np.abs(gap) < 4.5 * error).all()
        assert abs(gap.sum()) < 4.5 * np.linalg.norm(error) < 3


def test_no_high_k_enters_a_default_comparison(study):
    pointwise = study.pointwise
    high = pointwise["pareto_k"] > 1 - 1 / np.log10(2000)
    assert high.any()
    assert set(pointwise.loc[high, "method"]) <= {"integral", "refit"}
    assert set(pointwise.loc[pointwise["pareto_k"] < 0.4, "method"]) == {"psis"}


def test_too_many_high_k_switch_every_model_to_the_same_folds(survey, study, monkeypatch):
    monkeypatch.setattr(loo, "MOST_REFITS", -1)
    folded = tsuga.run(survey, models="unpooled,pooled_bb", draws=500, progress=False)
    assert set(folded.pointwise["method"]) == {"kfold"}
    assert "10-fold" in folded.summary()
    ours, theirs = (s.comparison.set_index("model").loc["pooled_bb"] for s in (folded, study))
    assert ours["n_high_k"] == 0
    assert ours["elpd_loo"] == pytest.approx(
        theirs["elpd_loo"], abs=2.5
    )  # the folds, not the draws
    assert folded.calibration.set_index("model").loc["pooled_bb", "pit_p"] > 0.01


def test_without_repair_the_warning_names_rows_remedy_and_cost():
    survey = tsuga.read_survey(OUTLIERS, predictor="none", keep_outliers=True)
    plain = tsuga.run(survey, models="unpooled", draws=500, repair=False, progress=False)
    line = plain.pointwise.nlargest(1, "pareto_k")["line"].item()
    warning = plain.verdict.warnings[-1]
    assert all(part in warning for part in (str(line), "--no-repair", "one refit each"))


def test_whole_plots_are_left_out(fit_model, logits, mcse, scipy_loglik):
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
        rest, own = rows.take(rows.plot.codes != plot), rows.take(rows.plot.codes == plot)
        again = fit_model(fit.model, rest, draws=4000)
        density = np.exp(scipy_loglik(logits(again.draws, own), own).sum(axis=0))
        error = np.hypot(mcse(density) / density.mean(), 2 * pointwise["mcse"][plot])
        assert abs(pointwise["elpd_loo"][plot] - np.log(density.mean())) < 4.5 * error < 0.4


def test_arviz_leaves_out_the_same_plots():
    table = tsuga.simulate(seed=2, rows=120, groups=2, plots=30, plot_sd=1, rho=0)
    survey = tsuga.read_survey(table, plot="plot")
    study = tsuga.run(survey, models="pooled", repair=False, progress=False)
    theirs = arviz_stats.loo(study.fits["pooled"].to_datatree(), pointwise=True)
    # The same draws, so they differ only by the length of the smoothed tail.
    np.testing.assert_allclose(theirs.elpd_i, study.pointwise["elpd_loo"], atol=0.03)


def test_fits_on_other_rows_are_never_compared(runner, study):
    (one,) = psis_loo(runner, [study.fits["pooled"]])
    reordered = replace(one.fit, rows=one.fit.rows.take(slice(None, None, -1)))
    with pytest.raises(tsuga.InputError, match="same rows in the same order"):
        compare([one, replace(one, fit=reordered)], [{}, {}], seed=1)
