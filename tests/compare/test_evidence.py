import numpy as np
import pytest
from scipy import stats

import tsuga
from tsuga.compare.evidence import marginal_likelihood
from tsuga.model.priors import choose_priors


@pytest.mark.parametrize(
    ("name", "shape", "changes"),
    [
        ("pooled", {"terms": 0}, {}),
        ("unpooled_bb", {"timed": True}, {"rho": "beta(2, 5)"}),
        ("hierarchical_intercept", {"plots": 3}, {}),
        ("hierarchical_intercept", {"terms": 0}, {"scale": "half_cauchy(0.5)"}),
        (
            "hierarchical_bb",
            {"terms": 2},
            {"scale": "half_normal(0.5)", "slope_mean": "normal(1, 1)"},
        ),
    ],
)
def test_evidence_is_the_mean_likelihood_under_the_prior(
    fit_model, preset, logits, make_rows, scipy_loglik, name, shape, changes
):
    rows = make_rows(size=6, groups=2, most=4, **shape)
    model = preset(name, rows, choose_priors(changes, annual=False))
    draws = model.draw_prior(rows, 600_000, np.random.default_rng(0))
    loglik = scipy_loglik(logits(draws, rows).clip(-30, 30), rows, draws.get("rho")).sum(axis=0)
    likelihood = np.exp(loglik)
    bridge = marginal_likelihood(fit_model(model, rows), seed=1)
    error = np.hypot(bridge.error, stats.sem(likelihood) / likelihood.mean())
    assert abs(bridge.log_constant - np.log(likelihood.mean())) < 4.5 * error < 0.15


def test_wider_priors_cost_what_occams_razor_says(study, mcse):
    table = tsuga.Study(study.record).bayes_factors(models="pooled,pooled_bb", progress=False)
    assert list(table["model"]) == ["pooled_bb", "pooled"]
    assert list(table["probability"]) == pytest.approx([1, 0])
    assert table["log_bayes_factor"][1] == pytest.approx(table["log_evidence"].diff()[1])
    # Importance sampling from the posterior gives the ratio of evidence under two priors.
    a, (b,) = study.fits["pooled"].draws["a"], study.fits["pooled"].draws["b"]
    ratio = stats.norm.pdf(a, 0, 5) * stats.norm.pdf(b, 0, 2)
    ratio /= stats.norm.pdf(a, 0, 2.5) * stats.norm.pdf(b, 0, 1)
    line = table.iloc[1]
    error = np.linalg.norm([line["error"], line["error_double"], mcse(ratio) / ratio.mean()])
    moved = line["log_evidence_double"] - line["log_evidence"]
    assert abs(moved - np.log(ratio.mean())) < 4.5 * error < 0.1


def test_one_model_under_two_names_gets_one_prior_share():
    survey = tsuga.read_survey(tsuga.simulate(rows=40, groups=4, rho=0), predictor="none")
    models = "pooled,hierarchical_intercept,hierarchical"
    study = tsuga.run(survey, models=models, draws=300, repair=False, progress=False)
    table = study.bayes_factors(progress=False).set_index("model")
    odds = np.exp(table["log_bayes_factor"]) * np.where(table.index == "pooled", 1, 0.5)
    np.testing.assert_allclose(table["probability"], odds / odds.sum())
