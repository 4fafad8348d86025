import numpy as np
import pytest
from scipy.interpolate import CubicSpline, RBFInterpolator

from tsuga.data import thin_plate


def basis(dimensions, k):
    points = 1000 + 50 * np.random.default_rng(0).gamma(2, size=(200, dimensions))
    knots, weights = thin_plate.learn(points, k)
    return points, knots, lambda at: thin_plate.features(at, knots) @ weights


def test_a_curve_is_a_natural_cubic_spline_penalised_by_its_curvature():
    _, knots, columns = basis(1, 8)
    spline = CubicSpline(knots[:, 0], columns(knots), bc_type="natural")
    grid = np.linspace(knots.min(), knots.max(), 20_001)
    np.testing.assert_allclose(columns(grid[:, None]), spline(grid), atol=1e-8)
    straight = spline(grid[-1]) + 300 * spline(grid[-1], 1)
    np.testing.assert_allclose(columns(grid[-1:, None] + 300)[0], straight, atol=1e-7)
    bend = spline(grid, 2)
    penalty = np.trapezoid(bend[:, :, None] * bend[:, None, :], grid, axis=0)
    np.testing.assert_allclose(penalty / penalty[0, 0], np.eye(6), atol=1e-4)


def test_a_surface_is_scipys_thin_plate_spline():
    points, knots, columns = basis(2, 12)
    spline = RBFInterpolator(knots, columns(knots), kernel="thin_plate_spline")
    np.testing.assert_allclose(columns(points), spline(points), atol=1e-7)


@pytest.mark.parametrize("dimensions", [1, 2])
def test_the_columns_hold_no_straight_line_and_have_a_mean_square_of_one(dimensions):
    points, _, columns = basis(dimensions, 10)
    x = columns(points)
    assert x.shape == (200, 9 - dimensions)
    np.testing.assert_allclose(x.T @ np.column_stack([np.ones(200), points]), 0, atol=1e-5)
    assert np.sum(x**2) / 200 == pytest.approx(1)
