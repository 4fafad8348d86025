import numpy as np
import pytest
from scipy import stats

from tsuga import overlap as ov

X = ov.even_design(50)


@pytest.mark.parametrize(
    ("true", "rival"),
    [
        (ov.polynomial(50), ov.polynomial(49)),
        (ov.polynomial(49), ov.polynomial(50)),
        (ov.polynomial(50), ov.polynomial(3)),
        (ov.polynomial(50, "even"), ov.polynomial(49, "odd")),
        (ov.polynomial(50, normalise="function"), ov.polynomial(20, normalise="function")),
        (ov.angled_line(10, 20), ov.angled_line(20, 30)),
        (ov.line(noise_variance=0.4), ov.polynomial(2)),
    ],
)
def test_exact_rates_agree_with_simulation(true, rival, rng, dense):
    p, q = true.predictive(X), rival.predictive(X)
    exact, y = ov.success_rate(ov.Pair.of(p, q)), dense(p).rvs(30_000, rng)
    se = np.sqrt(exact * (1 - exact) / 30_000)
    assert np.mean(dense(p).logpdf(y) > dense(q).logpdf(y)) == pytest.approx(exact, abs=4 * se)
    simulated = ov.simulate_bayes_factor(p, q, 30_000, rng)
    assert simulated.success_rate == pytest.approx(exact, abs=4 * se)
    assert simulated.se_success_rate == pytest.approx(se, rel=0.2)


def test_a_shift_alone_gives_a_normal_tail():
    pair = ov.Pair.of(ov.Gaussian.univariate(1, 2), ov.Gaussian.univariate(4, 2))
    assert ov.success_rate(pair) == pytest.approx(stats.norm.cdf(0.75), abs=1e-8)


def test_a_model_ties_with_itself_at_any_scale(rng):
    for half_width in (1, 3, 6, 10):
        p = ov.polynomial(9).predictive(half_width * X)
        assert ov.success_rate(ov.Pair.of(p, p)) == 0.5
        assert ov.simulate_bayes_factor(p, p, 200, rng).success_rate == 0.5


def test_a_model_ties_with_itself_however_it_is_written(rng):
    p = ov.polynomial(50).predictive(X)
    rotated = ov.Gaussian(p.mean, p.loadings @ stats.ortho_group.rvs(51, random_state=rng), 0.5)
    assert ov.success_rate(ov.Pair.of(p, rotated)) == 0.5
    assert ov.simulate_bayes_factor(p, rotated, 200, rng).success_rate == 0.5


@pytest.mark.parametrize("variance", [1e-4, 1e-7])
def test_a_faint_extra_function_is_found_less_than_half_of_the_time(variance):
    small = ov.line(bias=False).predictive(X)
    large = ov.linear_model(ov.Polynomial(1), 0, [variance, 1]).predictive(X)
    pair = ov.Pair.of(large, small)
    assert ov.success_rate(pair) == pytest.approx(stats.chi2.sf(1, 1), abs=0.002)
    assert ov.success_rate(pair.swapped()) == pytest.approx(stats.chi2.cdf(1, 1), abs=0.002)


@pytest.mark.parametrize("ratio", [2, 1e6, 1e16])
def test_one_extra_function_at_any_strength(ratio):
    noise = ov.Gaussian(np.zeros(4), np.empty((4, 0)), 1)
    pair = ov.Pair.of(ov.Gaussian(np.zeros(4), np.full((4, 1), (ratio - 1) ** 0.5 / 2), 1), noise)
    expected = stats.chi2.sf(np.log(ratio) / (ratio - 1), 1)
    assert ov.success_rate(pair) == pytest.approx(expected, abs=1e-7)
