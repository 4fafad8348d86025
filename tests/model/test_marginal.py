from dataclasses import replace

import numpy as np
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
