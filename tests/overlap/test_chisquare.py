import numpy as np
import pytest
from scipy import integrate, stats

from tsuga.overlap.chisquare import probability_positive


def test_one_term_is_a_noncentral_chi_square(rng):
    weight = rng.choice([-1, 1], 500) * 10 ** rng.uniform(-6, 6, 500)
    shift, degrees = (
        rng.uniform(0, 8, 500) * (rng.random(500) < 0.7),
        rng.choice([1, 2, 7, 5000], 500),
    )
    tail = rng.uniform(1e-6, 1 - 1e-6, 500)
    cut = stats.ncx2.isf(tail, degrees, shift**2)
    got = probability_positive(
        weight[:, None], (2 * weight * shift)[:, None], weight * (shift**2 - cut), degrees[:, None]
    )
    np.testing.assert_allclose(got, np.where(weight > 0, tail, 1 - tail), rtol=0, atol=1e-7)


@pytest.mark.parametrize("ratio", [1e-8, 1e-3, 0.4, 1, 50])
@pytest.mark.parametrize(("m", "n"), [(1, 1), (1, 30), (4, 3), (2000, 3000)])
def test_a_difference_of_squares_is_an_f_tail(ratio, m, n):
    got = probability_positive(np.array([1 / m, -ratio / n]), np.zeros(2), 0, [m, n])
    assert got == pytest.approx(stats.f.sf(ratio, m, n), abs=1e-7)


def test_a_square_plus_a_normal_at_any_two_scales(rng):
    for _ in range(40):
        weight, sd = rng.choice([-1, 1]) * 10 ** rng.uniform(-5, 1), 10 ** rng.uniform(-2, 0)
        constant = -weight * rng.chisquare(1) + rng.normal(0, sd)
        z = np.linspace(-9, 9, 100_001)
        given_z = stats.norm.cdf((weight * z**2 + constant) / sd)
        got = probability_positive(np.array([weight, 0]), np.array([0, sd]), constant)
        assert got == pytest.approx(integrate.trapezoid(given_z * stats.norm.pdf(z), z), abs=1e-7)


def test_weights_of_many_scales_and_degrees_agree_with_simulation(rng):
    weights = rng.choice([-1, 1], (40, 5)) * 10 ** rng.uniform(-6, 1, (40, 5))
    linear = 10 ** rng.uniform(-5, 1, (40, 5))
    extra = rng.choice([0, 0, 30, 3000], (40, 5))
    z = rng.standard_normal((10_000, 40, 5))
    values = (weights * (z**2 + rng.gamma(extra / 2, 2, z.shape)) + linear * z).sum(-1)
    cut = np.quantile(values, 0.3, axis=0)
    assert probability_positive(weights, linear, -cut, 1 + extra) == pytest.approx(0.7, abs=0.02)


def test_the_edge_of_the_support():
    assert probability_positive(np.ones(1), np.zeros(1), 0) == pytest.approx(1, abs=1e-7)
    assert probability_positive(-np.ones(1), np.array([2.0]), -1) == pytest.approx(0, abs=1e-7)


def test_a_constant_form_wins_loses_or_ties():
    zeros = np.zeros((3, 2))
    assert probability_positive(zeros, zeros, [2, -2, 0]).tolist() == [1, 0, 0.5]
