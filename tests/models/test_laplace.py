from dataclasses import replace

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.optimize import minimize
from scipy.special import expit

from tsuga.models.catalogue import MODELS
from tsuga.models.laplace import maximum_likelihood


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("name", ["pooled", "unpooled"])
def test_maximum_likelihood_matches_statsmodels(make_rows, name, seed):
    rows = make_rows(seed, size=60, terms=seed)
    intercepts = np.eye(3)[rows.group] if name == "unpooled" else np.ones((60, 1))
    outcome = np.column_stack([rows.died, rows.trials - rows.died])
    glm = sm.GLM(outcome, np.hstack([intercepts, rows.x]), sm.families.Binomial()).fit()
    deviance, k = maximum_likelihood(MODELS[name], rows)
    assert deviance + 2 * k == pytest.approx(glm.aic, abs=1e-4)


@pytest.mark.parametrize("seed", range(4))
def test_beta_binomial_with_intervals_matches_a_general_optimiser(make_rows, scipy_loglik, seed):
    rows = make_rows(seed, size=80, timed=True, most=10 ** (1 + seed % 3))

    def deviance(theta):
        return -2 * scipy_loglik(theta[0] + theta[1] * rows.x, rows, expit(theta[2])).sum()

    best = minimize(deviance, [-2, 0, -1], method="Nelder-Mead", options={"fatol": 1e-8})
    assert maximum_likelihood(MODELS["pooled_bb"], rows) == pytest.approx((best.fun, 3), abs=1e-3)


def test_a_group_without_deaths_adds_nothing_to_the_deviance(make_rows):
    rows = make_rows()
    rows = replace(rows, died=rows.died * (rows.group > 0))
    deviance, k = maximum_likelihood(MODELS["unpooled"], rows)
    assert (deviance, k - 1) == pytest.approx(
        maximum_likelihood(MODELS["unpooled"], rows.take(rows.group > 0)), abs=1e-3
    )


def test_k_is_the_rank_of_the_design(make_rows):
    rows = make_rows()
    confounded = replace(rows, x=rows.group[:, None] - 1.0)
    assert maximum_likelihood(MODELS["unpooled"], confounded)[1] == 3


def test_partial_pooling_has_no_maximum_likelihood(make_rows):
    assert maximum_likelihood(MODELS["hierarchical_intercept"], make_rows()) is None
    assert maximum_likelihood(MODELS["pooled"], make_rows(plots=5)) is None
