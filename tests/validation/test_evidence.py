import numpy as np
import pytest
from scipy.special import logsumexp

import tsuga
from tsuga.engine.sampling import fit_model
from tsuga.engine.settings import Sampler
from tsuga.models.catalogue import MODELS
from tsuga.models.parameters import draw_prior, logits
from tsuga.models.priors import Priors, choose_priors
from tsuga.validation.evidence import marginal_likelihood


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
    pool, make_rows, scipy_loglik, name, shape, changes
):
    model, priors = MODELS[name], choose_priors(changes, annual=False)
    rows = make_rows(size=6, groups=2, most=4, **shape)
    draws = draw_prior(model, priors, rows, 600_000, np.random.default_rng(0))
    loglik = scipy_loglik(logits(draws, rows).clip(-30, 30), rows, draws.get("rho")).sum(axis=0)
    bridge = marginal_likelihood(fit_model(pool, model, priors, rows, Sampler()), seed=1)
    assert bridge.log_constant == pytest.approx(logsumexp(loglik) - np.log(600_000), abs=0.07)
    assert 0 < bridge.error < 0.05


def test_wider_priors_cost_what_occams_razor_says(study):
    table = tsuga.Study(study.record).bayes_factors(models="pooled,pooled_bb", progress=False)
    assert list(table["model"]) == ["pooled_bb", "pooled"]
    assert list(table["probability"]) == pytest.approx([1, 0])
    assert table["log_bayes_factor"][1] == pytest.approx(table["log_evidence"].diff()[1])
    # Importance sampling from the posterior gives the ratio of evidence under two priors.
    draws, narrow = study.fits["pooled"].draws, Priors()
    wide = narrow.widened(2)
    ratio = wide.intercept.lpdf(draws["a"]) - narrow.intercept.lpdf(draws["a"])
    ratio += wide.slope.lpdf(draws["b"][0]) - narrow.slope.lpdf(draws["b"][0])
    moved = table["log_evidence_double"][1] - table["log_evidence"][1]
    assert moved == pytest.approx(np.log(np.exp(ratio).mean()), abs=0.03)
