import numpy as np
from scipy import stats

from tsuga.stats.pareto import expected_order_statistics, fit_pareto


def test_recovers_shape_and_scale_from_tails_of_different_lengths(rng):
    shapes, length = np.array([-0.3, 0, 0.5, 1.2]), np.array([9000, 12_000, 10_000, 15_000])
    excess = np.zeros((4, length.max()))
    for row, (k, n) in enumerate(zip(shapes, length, strict=True)):
        excess[row, :n] = -np.sort(-stats.genpareto.rvs(k, scale=2, size=n, random_state=rng))
    k, sigma = fit_pareto(excess, length)
    np.testing.assert_allclose(k, shapes, atol=0.05)
    np.testing.assert_allclose(sigma, 2, rtol=0.05)


def test_order_statistics_are_scipy_quantiles():
    found = expected_order_statistics(np.array([0.4]), np.array([2.0]), np.array([10]), 10)
    np.testing.assert_allclose(found[0], stats.genpareto.ppf(np.arange(0.95, 0, -0.1), 0.4, 0, 2))
