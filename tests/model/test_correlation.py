"""The LKJ prior and correlated effects, in NumPy and as the general program samples them."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import betaln, expit

from tsuga.fit.accelerate.tiers import Layout
from tsuga.model.priors import Prior


def matrices(correlations, width):
    first, second = np.triu_indices(width, 1)
    found = np.tile(np.eye(width), (correlations.shape[1], 1, 1))
    found[:, first, second] = found[:, second, first] = correlations.T
    return found


def sites(levels, rows=2, trees=5):
    rng, size = np.random.default_rng(3), levels * rows
    table = pd.DataFrame({"g": np.arange(size) % levels, "died": rng.integers(0, trees + 1, size)})
    return table.assign(n=trees, x=rng.normal(size=size), z=rng.normal(size=size))


@pytest.mark.parametrize("width", [2, 3, 5])
@pytest.mark.parametrize("eta", [1, 2.5])
def test_lkj_draws_and_density(width, eta):
    """Against the marginals and the constant of Lewandowski, Kurowicka and Joe (2009)."""
    prior = Prior("lkj", (eta,))
    draws = prior.draw((width * (width - 1) // 2, 3000), np.random.default_rng(0))
    shape = eta - 1 + width / 2
    assert min(stats.kstest(r, stats.beta(shape, shape, -1, 2).cdf).pvalue for r in draws) > 1e-4
    left = width - np.arange(1, width)
    b = eta + (left - 1) / 2
    constant = np.sum(left * ((2 * eta - 2 + left) * np.log(2) + betaln(b, b)))
    expected = (eta - 1) * np.linalg.slogdet(matrices(draws, width)).logabsdet - constant
    np.testing.assert_allclose(prior.lpdf(draws).sum(axis=0), expected, atol=1e-5)


@pytest.mark.parametrize("pairs", [1, 3, 6])
def test_the_lkj_jacobian_is_that_of_finite_differences(pairs):
    prior, free = Prior("lkj", (2,)), np.random.default_rng(1).normal(size=(pairs, 1))
    correlations, log_slope = prior.constrain(free)
    np.testing.assert_allclose(prior.free(correlations), free, atol=1e-9)
    above, below = (prior.constrain(free + step * np.eye(pairs))[0] for step in (1e-6, -1e-6))
    expected = np.linalg.slogdet((above - below) / 2e-6).logabsdet
    assert log_slope.sum() == pytest.approx(expected, abs=1e-6)


def test_the_prior_of_correlated_effects_is_a_multivariate_normal(formula_model):
    model, rows = formula_model(sites(400), "(1 + x + z | g)")
    draws, names = model.draw_prior(rows, 3, np.random.default_rng(0)), ("u_g", "u_x_g", "u_z_g")
    found = model.log_prior(draws) - model.top_log_prior(draws)
    for k, matrix in enumerate(matrices(draws["cor_g"], 3)):
        effects = np.column_stack([draws[name][..., k] for name in names])
        sds = np.hstack([draws[f"{name}_sig"][..., k] for name in names])
        covariance = matrix * np.outer(sds, sds)
        assert found[k] == pytest.approx(
            stats.multivariate_normal(cov=covariance).logpdf(effects).sum()
        )
        distances = np.sum(effects * np.linalg.solve(covariance, effects.T).T, axis=1)
        assert stats.kstest(distances, stats.chi2(3).cdf).pvalue > 1e-4


def test_an_unseen_level_gets_correlated_effects(formula_model):
    model, rows = formula_model(sites(2), "(1 + x | g)", unit="g")
    values = {"a": 0, "u_g_sig": 0.8, "u_x_g_sig": [0.5], "cor_g": [-0.7]}
    draws = {name: np.multiply.outer(value, np.ones(20_000)) for name, value in values.items()}
    design = np.column_stack([np.ones(4), rows.x])
    expected = design @ [[0.64, -0.28], [-0.28, 0.25]] @ design.T
    expected *= np.equal.outer(*[np.arange(4) % 2] * 2)
    eta = model.predictor(draws, rows.held_out, seed=0)
    np.testing.assert_allclose(np.cov(eta), expected, atol=4.5 * expected.max() / 100)


@pytest.mark.parametrize(("levels", "tiers"), [(3, False), (45, True)])
@pytest.mark.parametrize("slopes", [["x"], ["x", "z"]], ids="+".join)
def test_the_posterior_is_that_of_importance_sampling(
    formula_model, fit_model, mcse, levels, tiers, slopes
):
    """Only three levels have trees, so that draws from the prior can cover the posterior."""
    model, rows = formula_model(sites(levels), f"(1 + {' + '.join(slopes)} | g)")
    assert bool(Layout.of(model.blocks(rows)).tiers) == tiers
    level = rows.factors["by_g"].codes
    rows = rows.take(level < 3)
    level, width, size, rng = level[level < 3], 1 + len(slopes), 400_000, np.random.default_rng(0)
    rows = replace(rows, died=np.array([4, 1, 2, 3, 1, 4]))
    # Normalised, a Wishart matrix with width + 3 degrees of freedom is LKJ(2).
    root = rng.normal(size=(size, width, width + 3))
    root /= np.linalg.norm(root, axis=2, keepdims=True)
    a, sds = rng.normal(0, 2.5, size), np.abs(rng.normal(size=(width, size)))
    effects = sds[:, None] * (root @ rng.normal(size=(size, width + 3, 3))).transpose(1, 2, 0)
    design = np.column_stack([np.ones(6), rows.x])
    p = expit(a + np.einsum("ik,kis->is", design, effects[:, level]))
    weight = np.prod(p ** rows.died[:, None] * (1 - p) ** (5 - rows.died[:, None]), axis=0)
    cor = (root @ root.mT)[:, *np.triu_indices(width, 1)].T

    def summaries(a, sds, cor, effects):
        tied = np.tanh(effects[0, 0] * effects[-1, 0]) * cor[width - 2]
        return np.vstack([a, sds, cor, cor**2, effects[:, 0], tied])

    values = summaries(a, sds, cor, effects)
    exact = values @ weight / weight.sum()
    own_error = np.linalg.norm((values - exact[:, None]) * weight, axis=1) / weight.sum()
    fit, names = fit_model(model, rows, chains=2), ["u_g", *(f"u_{x}_g" for x in slopes)]
    draws = fit.draws
    found = summaries(
        draws["a"],
        np.vstack([draws[f"{name}_sig"] for name in names]),
        draws["cor_g"],
        np.array([draws[name].reshape(levels, -1) for name in names]),
    )
    error = np.hypot(mcse(found, chains=2), own_error)
    assert error.max() < 0.06
    np.testing.assert_array_less(np.abs(found.mean(axis=1) - exact), 4.5 * error)
