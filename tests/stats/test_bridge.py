import numpy as np
import pytest
from scipy import special, stats

from tsuga.errors import InputError
from tsuga.stats.bridge import bridge, log_evidence

pytestmark = pytest.mark.filterwarnings("error")


def shifted_normals(target, proposal, gap, log_constant):
    """The bridge from N(0, 1) to exp(log_constant) N(gap, 1), given standard normal noise."""
    return bridge(*(log_constant + gap * x - gap**2 / 2 for x in (target + gap, proposal)))


def assert_calibrated(results, truth):
    z = np.array([(result.log_constant - truth) / result.error for result in results])
    assert abs(z.mean()) < 3.5 / np.sqrt(len(z))
    assert z.std() == pytest.approx(1, abs=3 / np.sqrt(2 * len(z)))


@pytest.mark.parametrize(("phi_1", "phi_2", "gap"), [(0, 0, 1), (0.8, 0, 1), (0, 0.8, 3)])
def test_error_is_calibrated_with_either_sample_autocorrelated(autoregressive, phi_1, phi_2, gap):
    results = [
        shifted_normals(autoregressive(phi_1, 4, 400), autoregressive(phi_2, 2, 500), gap, -3000)
        for _ in range(150)
    ]
    assert_calibrated(results, -3000)


def test_proportional_densities_are_exact():
    result = bridge(np.full((2, 50), -1e6), np.full((4, 30), -1e6))
    assert result.log_constant == pytest.approx(-1e6, abs=1e-9)
    assert result.error == 0


def test_either_density_may_vanish_at_the_others_draws(rng):
    whole = np.where(rng.normal(size=(4, 1000)) > 1, 0, -np.inf)
    tail = np.zeros((4, 1000))
    for result, sign in [(bridge(tail, whole), 1), (bridge(-whole, tail), -1)]:
        assert sign * result.log_constant == pytest.approx(stats.norm.logsf(1), abs=0.11)
        assert result.error == pytest.approx(np.sqrt((1 / stats.norm.sf(1) - 1) / 4000), rel=0.15)


@pytest.mark.parametrize("gap", [12, 500])
def test_samples_that_never_meet_have_no_finite_error(rng, gap):
    assert shifted_normals(*rng.normal(size=(2, 4, 500)), gap, 0).error == np.inf


def test_evidence_of_skewed_densities_is_calibrated(rng):
    shape = np.array([0.7, 2, 30])
    results = [
        log_evidence(
            np.log(rng.gamma(shape, size=(4, 400, 3))),
            lambda x: (shape * x - np.exp(x)).sum(axis=1),
            rng,
        )
        for _ in range(100)
    ]
    assert_calibrated(results, special.gammaln(shape).sum())
    assert max(result.error for result in results) < 0.03


@pytest.mark.parametrize("dim", [1, 400])
def test_evidence_in_many_dimensions_with_a_few_strong_correlations(rng, autoregressive, dim):
    root = np.eye(dim)
    root[1:4, 0] = 30
    root *= 10 ** rng.uniform(-3, 3, (dim, 1))
    inverse = np.linalg.inv(root)
    draws = 5 + np.moveaxis(autoregressive(0.2, dim, 4, 1000), 0, 2) @ root.T
    result = log_evidence(draws, lambda x: -(((x - 5) @ inverse.T) ** 2).sum(axis=1) / 2, rng)
    exact = dim * np.log(2 * np.pi) / 2 + np.log(root.diagonal()).sum()
    assert abs(result.log_constant - exact) < 3.5 * result.error < 0.25


@pytest.mark.parametrize(
    ("target", "proposal"),
    [([0, np.nan, 1], [0, 1]), ([0, -np.inf, 1], [0, 1]), ([0, 1], [-np.inf] * 2)],
)
def test_impossible_ratios_are_refused(target, proposal):
    with pytest.raises(InputError, match="positive at its own draws"):
        bridge([target], [proposal])


def test_unusable_draws_and_densities_are_refused(rng):
    draws = rng.normal(size=(2, 50, 2))
    with pytest.raises(InputError, match="log densities"):
        log_evidence(draws, lambda x: x, rng)
    with pytest.raises(InputError, match="at least 20"):
        log_evidence(draws[:, :5], lambda x: x[:, 0], rng)
    with pytest.raises(InputError, match=r"\[1\] never vary"):
        log_evidence(draws * [1, 0], lambda x: x[:, 0], rng)
