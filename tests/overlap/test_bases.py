from fractions import Fraction

import numpy as np
import pytest
from scipy import linalg

from tsuga import overlap as ov
from tsuga.errors import InputError, TsugaError
from tsuga.overlap import neural


def test_designs(rng):
    np.testing.assert_allclose(ov.even_design(7, (2, 5))[:, 0], np.linspace(2, 5, 7))
    assert ov.even_design(4, (0, 3), 2).tolist() == [[0, 0], [0, 3], [3, 0], [3, 3]]
    x = ov.random_design(4000, (2, 5), 3, rng=rng)
    np.testing.assert_allclose(np.quantile(x, [0, 0.5, 1], axis=0).T, [[2, 3.5, 5]] * 3, atol=0.1)


def test_monomials():
    assert ov.Polynomial(5, "even")(np.array([[2.0]])).tolist() == [[1, 4, 16]]
    assert ov.Polynomial(5, "odd")(np.array([[2.0]])).tolist() == [[2, 8, 32]]
    assert ov.Polynomial(2, dimensions=2)(np.array([[2.0, 3]])).tolist() == [[1, 2, 3, 4, 6, 9]]


@pytest.mark.parametrize("parity", ["full", "even", "odd"])
@pytest.mark.parametrize("nodes", [range(-30, 31), range(40, 100)])
def test_span_at_degree_50_matches_exact_arithmetic(parity, nodes):
    basis, x = ov.Polynomial(50, parity), np.array([Fraction(node) for node in nodes])
    raiser, columns = x if parity == "full" else x * x, [x if parity == "odd" else x**0]
    while len(columns) < basis.shape[0]:  # the three-term recurrence
        column = raiser * columns[-1]
        columns.append(column - sum(old * (column @ old / (old @ old)) for old in columns[-2:]))
    exact = np.array([column / max(abs(column)) for column in columns], dtype=float).T
    design = np.array(nodes)[:, None] / 30
    assert basis.span(design).shape == exact.shape
    assert linalg.subspace_angles(basis.span(design), exact).max() < 1e-9
    assert np.linalg.matrix_rank(ov.Polynomial(50)(design)) < 51


@pytest.mark.parametrize("parity", ["full", "even", "odd"])
def test_span_in_several_dimensions_and_on_deficient_designs(parity, rng):
    scattered = ov.random_design(60, dimensions=2, rng=rng)
    for x in (
        scattered,
        scattered[[0, 0, 1, 2]],
        scattered * [0, 1],
        ov.even_design(9, (-1, 1), 2),
    ):
        basis = ov.Polynomial(5, parity, 2)
        expected, span = linalg.orth(basis(x)), basis.span(x)
        np.testing.assert_allclose(span @ span.T, expected @ expected.T, atol=1e-8)


def test_principal_angles():
    x, line = ov.even_design(100), ov.line()
    assert ov.principal_angles(ov.polynomial(49), ov.polynomial(50), x).max() < 1e-9
    even, odd = ov.polynomial(50, "even"), ov.polynomial(49, "odd")
    np.testing.assert_allclose(ov.principal_angles(even, odd, x), np.full(25, np.pi / 2))
    between = ov.principal_angles(ov.polynomial(0), ov.line(bias=False), [0, 1])
    assert between == pytest.approx([np.pi / 4])
    assert ov.nestedness(line.span(x), ov.polynomial(3).span(x)) == pytest.approx(1)
    assert ov.nestedness(ov.polynomial(3).span(x), line.span(x)) == pytest.approx(0.5)


def test_angles_miss_priors_and_vanish_once_a_basis_spans_the_design(rng):
    x = ov.even_design(8)
    assert ov.principal_angles(ov.angled_line(-60, -50), ov.angled_line(50, 60), x).max() < 1e-12
    waves = ov.linear_model(ov.fourier_bases(2, 0, rng=rng)[0])
    assert ov.principal_angles(waves, ov.polynomial(4), x).max() > 0.01
    assert ov.principal_angles(waves, ov.polynomial(7), x).max() < 1e-12


@pytest.mark.parametrize("parity", ["full", "even", "odd"])
def test_normalised_polynomials_have_unit_variance_on_their_interval(parity):
    model = ov.polynomial(50, parity, normalise="function", interval=(-1, 3))
    signal = model.predictive(ov.even_design(20_001, (-1, 3))).variance - 0.5
    assert np.trapezoid(signal) / 20_000 == pytest.approx(1, rel=1e-4)
    assert np.square(ov.polynomial(7, parity, normalise="weights").root).sum() == pytest.approx(1)


def test_an_angled_lines_slopes_fall_in_its_range(rng):
    model = ov.angled_line(45, 60)
    angles = np.degrees(np.arctan(rng.normal(model.mean[1], model.root[1, 1], 20_000)))
    assert np.mean((angles > 45) & (angles < 60)) == pytest.approx(0.954, abs=0.006)


@pytest.mark.parametrize(("shared", "common"), [(0, 0), (0.29, 29), (0.5, 50), (1, 100)])
def test_fourier_bases_share_frequencies(shared, common, rng):
    first, second = ov.fourier_bases(100, shared, rng=rng)
    assert len(np.intersect1d(first.frequencies, second.frequencies)) == common
    assert len(np.intersect1d(first.first(10).frequencies, second.frequencies)) == common // 10


def test_fourier_features_approach_the_gaussian_kernel(rng):
    basis, _ = ov.fourier_bases(20_000, 0, rng=rng, scale=2, dimensions=2)
    features = basis(np.array([[0, 0], [0.3, 0.4]]))
    kernel = np.exp(-0.5)
    np.testing.assert_allclose(features @ features.T, [[1, kernel], [kernel, 1]], atol=0.015)


def test_taylor_series_sum_to_the_functions(rng):
    x = ov.even_design(30)
    network = ov.train_network(x, x[:, 0] ** 2, 2, rng=rng, iterations=10)
    for basis in (ov.Polynomial(6, "odd"), ov.fourier_bases(4, 0, rng=rng)[0], network):
        series = np.vander([-0.2, 0.15], 41, increasing=True) @ basis.taylor(40)
        np.testing.assert_allclose(series, basis(np.array([[-0.2], [0.15]])), atol=1e-11)


def test_variance_similarities():
    line, cubic = ov.taylor_variances(ov.line()), ov.taylor_variances(ov.polynomial(3))
    assert (ov.variance_similarity(line, cubic), ov.variance_similarity(cubic, line)) == (1, 0.5)
    waves = ov.linear_model(ov.Fourier(np.pi * np.array([[3.0], [7.0]])))
    spectrum = ov.fourier_variances(waves)
    assert spectrum.sum() == pytest.approx(1)
    assert spectrum[[3, 7]] == pytest.approx([0.5, 0.5], abs=0.01)


@pytest.mark.parametrize("width", [2, 64])
def test_a_networks_features_fit_what_it_was_trained_on(width, rng):
    x = ov.random_design(60, dimensions=2, rng=rng)
    y = x[:, 0] * x[:, 1]
    features = ov.train_network(x, y, width, rng=rng)(x)
    assert features.shape == (60, width + 1)
    assert np.std(y - features @ np.linalg.lstsq(features, y)[0]) < 0.1 * y.std()


def test_a_missing_extra_is_named(monkeypatch, rng):
    monkeypatch.setattr(neural, "find_spec", lambda name: None)
    with pytest.raises(TsugaError, match=r"tsuga\[neural\]"):
        ov.train_network([0, 1], [0, 1], 2, rng=rng)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ov.even_design(10, dimensions=2), "use 9"),
        (lambda: ov.even_design(2.5), "whole number"),
        (lambda: ov.even_design(5, (1, -1)), "lower one first"),
        (lambda: ov.polynomial(0, "odd"), "1 or more"),
        (lambda: ov.polynomial(2, "both"), "choose 'full'"),
        (lambda: ov.polynomial(2, normalise=True), "choose 'none'"),
        (lambda: ov.polynomial(50, dimensions=10), "over 2000 monomials"),
        (lambda: ov.polynomial(10**12), "over 2000 monomials"),
        (lambda: ov.angled_line(80, 90), "< 90"),
        (lambda: ov.fourier_bases(4, 50, rng=np.random.default_rng(0)), "from 0"),
        (lambda: ov.Fourier(np.ones(3)), "one row per frequency"),
        (lambda: ov.taylor_variances(ov.line(dimensions=2)), "need one"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
