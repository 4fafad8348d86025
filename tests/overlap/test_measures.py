import numpy as np
import pytest
from scipy import integrate, stats

from tsuga import overlap as ov
from tsuga.errors import InputError


def assert_mean(values, expected):
    assert abs(values.mean() - expected) < 4 * stats.sem(values)


@pytest.mark.parametrize("n", [1, 2, 5, 12])
def test_closed_forms_agree_with_monte_carlo(n, rng, random_gaussian, dense):
    first, second = random_gaussian(n), random_gaussian(n)
    pair, p, q = ov.Pair.of(first, second), dense(first), dense(second)
    y = p.rvs(100_000, rng)
    log_p, log_q = p.logpdf(y), q.logpdf(y)
    assert_mean(log_p - log_q, ov.kl_divergence(pair))
    assert_mean(-log_q, ov.cross_entropy(pair))
    assert_mean(-(log_q + p.logpdf(p.mean) - q.logpdf(q.mean)), ov.normed_cross_entropy(pair))
    assert_mean(np.exp(log_q), np.exp(ov.log_expected_density(pair)))
    assert_mean(np.exp((log_q - log_p) / 2), np.exp(-ov.bhattacharyya_distance(pair)))
    assert_mean(log_p > log_q, ov.success_rate(pair))
    edge = q.logpdf(q.mean) - stats.chi2.ppf(0.8, n) / 2
    assert_mean(log_q > edge, ov.support_overlap(pair, mass=0.8))
    assert_mean(log_q > edge + 0.5, ov.support_overlap(pair, threshold=np.exp(edge + 0.5)))


def test_closed_forms_agree_with_scipy(rng, random_gaussian, dense):
    for n in rng.integers(1, 15, 30):
        first, second = random_gaussian(n), random_gaussian(n)
        pair, p, q = ov.Pair.of(first, second), dense(first), dense(second)
        density = stats.multivariate_normal(p.mean, p.cov + q.cov).logpdf(q.mean)
        assert ov.log_expected_density(pair) == pytest.approx(density)
        entropy = np.trace(np.linalg.solve(q.cov, p.cov)) / 2 - q.logpdf(p.mean)
        assert ov.cross_entropy(pair) == pytest.approx(entropy)
        assert ov.kl_divergence(pair) == pytest.approx(entropy - p.entropy())
        backward = ov.cross_entropy(ov.Pair.of(second, first))
        assert ov.symmetrised(ov.cross_entropy, pair) == pytest.approx(entropy + backward)


def test_a_grid_holds_what_its_pairs_do(random_gaussian):
    ps = [random_gaussian(20) for _ in range(4)]
    for measure in (ov.success_rate, ov.cross_entropy, ov.support_overlap):
        expected = np.array([[measure(ov.Pair.of(p, q)) for q in ps] for p in ps])
        np.testing.assert_allclose(measure(ov.Pair.grid(ps)), expected, atol=1e-7)
        np.testing.assert_allclose(
            measure(ov.Pair.grid(ps[:1], ps[1:])), expected[:1, 1:], atol=1e-7
        )


def test_expected_log_bayes_factor_is_a_difference_of_divergences(rng, random_gaussian, dense):
    p, q, truth = (random_gaussian(4) for _ in range(3))
    y = dense(truth).rvs(50_000, rng)
    expected = ov.expected_log_bayes_factor(p, q, truth)
    assert_mean(dense(p).logpdf(y) - dense(q).logpdf(y), expected)
    simulated = ov.simulate_bayes_factor(p, q, 20_000, rng, truth)
    assert abs(simulated.mean_log_bayes_factor - expected) < 4 * simulated.se_log_bayes_factor
    assert ov.expected_log_bayes_factor(p, q) == pytest.approx(ov.kl_divergence(ov.Pair.of(p, q)))


def test_posterior_cross_entropy_scores_the_updated_rival(rng, dense):
    x, first, second = ov.even_design(6), ov.polynomial(2), ov.line()
    y, prior = np.arange(6.0), dense(second.predictive(x)).cov
    signal = prior - 0.5 * np.eye(6)
    gain = signal @ np.linalg.inv(prior)
    updated = stats.multivariate_normal(gain @ y, prior - gain @ signal)
    draws = dense(first.predictive(x)).rvs(50_000, rng)
    assert_mean(-updated.logpdf(draws), ov.posterior_cross_entropy(first, second, x, y))


@pytest.mark.parametrize(("n", "nodes", "tolerance"), [(1, 40_001, 1e-6), (2, 401, 2e-4)])
def test_mean_success_is_half_of_one_plus_total_variation(
    n, nodes, tolerance, random_gaussian, dense
):
    axis = np.linspace(-12, 12, nodes)
    grid = np.stack(np.meshgrid(*[axis] * n), -1)
    for _ in range(20):
        p, q = random_gaussian(n), random_gaussian(n)
        variation = np.abs(dense(p).pdf(grid) - dense(q).pdf(grid)) / 2
        for _ in range(n):
            variation = integrate.trapezoid(variation, axis)
        mean = (ov.success_rate(ov.Pair.of(p, q)) + ov.success_rate(ov.Pair.of(q, p))) / 2
        assert mean == pytest.approx((1 + variation) / 2, abs=tolerance)
        assert ov.total_variation(ov.Pair.of(p, q)) == pytest.approx(variation, abs=2 * tolerance)


def test_total_variation_in_many_dimensions(rng, random_gaussian, dense):
    for n in (8, 30):
        p, q = random_gaussian(n), random_gaussian(n)
        y = np.vstack([dense(g).rvs(20_000, rng) for g in (p, q)])
        # |p - q| / (p + q) has mean TV under the even mixture.
        share = np.abs(np.tanh((dense(p).logpdf(y) - dense(q).logpdf(y)) / 2))
        assert_mean(share, ov.total_variation(ov.Pair.of(p, q)))


@pytest.mark.parametrize("n", [1, 3, 10, 60])
def test_bhattacharyya_bounds_the_mean_error(n, random_gaussian):
    pairs = ov.Pair.grid([random_gaussian(n) for _ in range(12)])
    rates, (lower, upper) = ov.success_rate(pairs), ov.error_bounds(pairs)
    error, coefficient = 1 - (rates + rates.T) / 2, np.exp(-ov.bhattacharyya_distance(pairs))
    np.testing.assert_allclose(lower, (1 - np.sqrt(1 - coefficient**2)) / 2, atol=1e-12)
    assert (lower - 1e-7 <= error).all()
    assert (error <= upper + 1e-7).all()


def test_bad_input_is_named(random_gaussian):
    p = random_gaussian(2)
    with pytest.raises(InputError, match="one design"):
        ov.Pair.of(p, random_gaussian(3))
    with pytest.raises(InputError, match="nothing to compare"):
        ov.Pair.grid([p], [])
    with pytest.raises(InputError, match="between 0 and 1"):
        ov.support_overlap(ov.Pair.of(p, p), mass=95)
    with pytest.raises(InputError, match="Rescale x"):
        ov.Pair.of(*(ov.Gaussian(np.zeros(2), 1e8 * np.eye(2)[:, [i]], 1) for i in (0, 1)))
