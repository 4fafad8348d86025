from dataclasses import replace

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.optimize import minimize
from scipy.special import expit

from tsuga.fit.accelerate import laplace
from tsuga.fit.accelerate.tiers import Layout, Tiers
from tsuga.model.presets import presets
from tsuga.model.priors import Priors


def maximum_likelihood(name, rows):
    return laplace.maximum_likelihood(presets(Priors(), rows)[name], rows)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("name", ["pooled", "unpooled"])
def test_maximum_likelihood_matches_statsmodels(make_rows, name, seed):
    groups = (3, 3, 3, 60)[seed]  # many groups are eliminated apart from the other coefficients
    rows = make_rows(seed, size=20 * groups, groups=groups, terms=seed)
    intercepts = np.eye(groups)[rows.group.codes] if name == "unpooled" else np.ones((len(rows), 1))
    outcome = np.column_stack([rows.died, rows.trials - rows.died])
    glm = sm.GLM(outcome, np.hstack([intercepts, rows.x]), sm.families.Binomial()).fit()
    deviance, k = maximum_likelihood(name, rows)
    assert deviance + 2 * k == pytest.approx(glm.aic, abs=1e-4)


@pytest.mark.parametrize("seed", range(4))
def test_beta_binomial_with_intervals_matches_a_general_optimiser(make_rows, scipy_loglik, seed):
    rows = make_rows(seed, size=80, timed=True, most=10 ** (1 + seed % 3))

    def deviance(theta):
        return -2 * scipy_loglik(theta[0] + theta[1] * rows.x, rows, expit(theta[2])).sum()

    best = minimize(deviance, [-2, 0, -1], method="Nelder-Mead", options={"fatol": 1e-8})
    assert maximum_likelihood("pooled_bb", rows) == pytest.approx((best.fun, 3), abs=1e-3)


def test_a_group_without_deaths_adds_nothing_to_the_deviance(make_rows):
    rows = make_rows()
    rows = replace(rows, died=rows.died * (rows.group.codes > 0))
    deviance, k = maximum_likelihood("unpooled", rows)
    assert (deviance, k - 1) == pytest.approx(
        maximum_likelihood("unpooled", rows.take(rows.group.codes > 0)), abs=1e-3
    )


def test_k_is_the_rank_of_the_design(make_rows):
    rows = make_rows()
    confounded = replace(rows, x=rows.group.codes[:, None] - 1.0)
    assert maximum_likelihood("unpooled", confounded)[1] == 3


def test_partial_pooling_has_no_maximum_likelihood(make_rows):
    assert maximum_likelihood("hierarchical_intercept", make_rows()) is None
    assert maximum_likelihood("pooled", make_rows(plots=5)) is None


@pytest.mark.parametrize("groups", [4, 70])
def test_tiers_give_the_exact_normal_for_one_factor(make_rows, preset, groups):
    rows, rng = make_rows(size=300, groups=groups, terms=2), np.random.default_rng(0)
    layout = Layout.of(preset("hierarchical", rows).blocks(rows))
    information, precision = layout.information(rng.random(300)), layout.prior([0.3, 1, 2])[1]
    root = Tiers.of(layout, information, precision).deviations(np.eye(layout.size))
    exact = np.linalg.inv(information.toarray() + np.diag(precision))
    assert len(layout.tiers) == (0 if groups == 4 else 3)
    np.testing.assert_allclose(root @ root.T, exact, atol=1e-9)
