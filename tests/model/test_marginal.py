from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import logsumexp

from tsuga.data.rows import Factor
from tsuga.model.marginal import unit_logliks


def brute_force(scipy_loglik, eta, rows, sd, rho):
    effects = np.linspace(-9 * sd, 9 * sd, 6001)
    joint = scipy_loglik(eta[:, None] + effects, rows, rho).sum(axis=0)
    return logsumexp(joint + stats.norm.logpdf(effects, 0, sd)) + np.log(effects[1] - effects[0])


@pytest.mark.parametrize("rho", [None, 0.2])
@pytest.mark.parametrize("sd", [0.05, 0.7, 2.5])
@pytest.mark.parametrize(("size", "most"), [(16, 3), (24, 40), (800, 1)])
def test_plot_effects_are_integrated(make_rows, preset, scipy_loglik, rho, sd, size, most):
    rows = make_rows(size=size, plots=8, most=most)
    rows = replace(rows, died=rows.died * (rows.plot.codes > 0))
    rng = np.random.default_rng(1)
    draws = {"a": rng.normal(-1.5, 0.3, 4000), "b": rng.normal(0.3, 0.2, (1, 4000))}
    draws |= {"u_sig": sd * rng.lognormal(0, 0.15, 4000)} | (
        {"rho": np.full(4000, rho)} if rho else {}
    )
    model = preset("pooled_bb" if rho else "pooled", rows)
    ours = np.concatenate(list(unit_logliks(model, draws, rows.held_out, seed=0)))
    for plot in range(8):
        own, s = rows.take(rows.plot.codes == plot), 400 * plot
        eta = draws["a"][s] + own.x @ draws["b"][:, s]
        exact = brute_force(scipy_loglik, eta, own, draws["u_sig"][s], rho)
        assert ours[plot, s] == pytest.approx(exact, abs=0.005)


def test_a_known_plot_keeps_its_effect(make_rows, preset, scipy_loglik):
    rows = make_rows(size=12, plots=3)
    rows = rows.with_factor("plot", Factor(rows.plot.codes, ("0", "1")))
    draws = {"a": np.array([-1.0]), "b": np.zeros((1, 1)), "u_sig": np.array([1.0])}
    (ours,) = unit_logliks(
        preset("pooled", rows), draws | {"u": np.array([[0.5], [-0.5]])}, rows, seed=0
    )
    first, last = rows.take(rows.plot.codes == 0), rows.take(rows.plot.codes == 2)
    assert ours[0, 0] == pytest.approx(scipy_loglik(np.full((4, 1), -0.5), first).sum())
    exact = brute_force(scipy_loglik, np.full(4, -1.0), last, 1, None)
    assert ours[2, 0] == pytest.approx(exact, abs=1e-3)


def test_an_unseen_groups_intercept_and_slopes_are_integrated(make_rows, preset, scipy_loglik):
    rows = make_rows(size=6, groups=2, terms=2, most=10)
    rows = rows.with_factor("group", Factor(rows.group.codes, ("0",)))
    hyper = {"a_mu": -1, "a_sig": 0.6, "b_mu": [0.2, -0.4], "b_sig": [0.5, 0.3]}
    known = {"a": [0.3], "b": [[0.1, 0.1]]}
    draws = {
        name: np.array(value, dtype=float)[..., None] for name, value in (hyper | known).items()
    }
    (ours,) = unit_logliks(preset("hierarchical", rows), draws, rows, seed=0)
    rng = np.random.default_rng(0)
    slopes = rng.normal(hyper["b_mu"], hyper["b_sig"], (400_000, 2))
    simulated = scipy_loglik(rng.normal(-1, 0.6, 400_000) + rows.x @ slopes.T, rows)
    seen = scipy_loglik(0.3 + 0.1 * rows.x.sum(axis=1, keepdims=True), rows)[:, 0]
    expected = np.where(rows.group.codes == 0, seen, logsumexp(simulated, axis=1) - np.log(400_000))
    np.testing.assert_allclose(ours[:, 0], expected, atol=0.015)


def stands(formula_model, formula, draws=1, **options):
    """Two sites of two plots of two rows, and some identical draws of a model's parameters."""
    table = pd.DataFrame({"site": np.repeat([1, 2], 4), "plot": np.repeat([1, 2, 3, 4], 2)})
    table = table.assign(n=12, died=[0, 0, 1, 5, 3, 12, 4, 2], x=np.sin(np.arange(8)))
    table["lone"] = [1, 1, 1, 2, 3, 3, 3, 4]
    model, rows = formula_model(table, formula, **options)
    one = model.draw_prior(rows, 1, np.random.default_rng(4)) | {"a": np.array([-1.0])}
    sds = [name for name in one if name.endswith("_sig")]
    one |= {name: np.full_like(one[name], sd) for name, sd in zip(sds, (1.1, 0.6), strict=False)}
    repeated = {name: np.repeat(values, draws, axis=-1) for name, values in one.items()}
    found = np.concatenate(list(unit_logliks(model, repeated, rows.held_out, seed=0)))
    return rows, {name: values[..., 0] for name, values in one.items()}, found


def test_a_level_with_one_row_is_held_out_with_it(formula_model, scipy_loglik):
    rows, draw, found = stands(formula_model, "(1 + x | lone)")
    level, x, cor = rows.factors["by_lone"].codes, rows.x[:, 0], draw["cor_lone"][0]
    known = -1 + draw["u_lone"][level] + draw["u_x_lone"][level, 0] * x
    expected = scipy_loglik(known[:, None], rows)[:, 0]
    for i in (3, 7):
        sd = np.sqrt(1.1**2 + 2 * cor * 1.1 * 0.6 * x[i] + (0.6 * x[i]) ** 2)
        expected[i] = brute_force(scipy_loglik, np.array([-1.0]), rows.take([i]), sd, None)
    np.testing.assert_allclose(found[:, 0], expected, atol=0.005)


def test_a_held_out_plot_keeps_its_sites_effect(formula_model, scipy_loglik):
    rows, draw, found = stands(formula_model, "(1 | site/plot)", unit="plot")
    for plot in range(4):
        eta, own = np.full(2, draw["u_site"][plot // 2] - 1), rows.take(rows.units.index == plot)
        exact = brute_force(scipy_loglik, eta, own, draw["u_site_plot_sig"], None)
        assert found[plot, 0] == pytest.approx(exact, abs=0.005)


@pytest.mark.parametrize("formula", ["(1 | site/plot)", "(1 + x | site)"])
def test_a_unit_with_several_effects_is_integrated_without_bias(
    formula_model, scipy_loglik, formula
):
    rows, draw, found = stands(formula_model, formula, draws=500, unit="site")
    nodes, weights = np.polynomial.hermite_e.hermegauss(40)
    z = np.reshape(np.meshgrid(nodes, nodes, nodes), (3, -1))
    weight = np.prod(np.meshgrid(*[weights / weights.sum()] * 3), axis=0).ravel()
    for site in range(2):
        own = rows.take(rows.units.index == site)
        if "cor_site" in draw:
            cor = draw["cor_site"][0]
            further = own.x * (cor * z[0] + np.sqrt(1 - cor**2) * z[1])
        else:
            further = z[[1, 1, 2, 2]]
        exact = np.exp(scipy_loglik(-1 + 1.1 * z[0] + 0.6 * further, own).sum(axis=0)) @ weight
        ratio = np.exp(found[site]) / exact
        assert abs(ratio.mean() - 1) < 4.5 * stats.sem(ratio) < 0.05
