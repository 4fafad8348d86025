import itertools

import numpy as np
import pytest
from scipy import stats

from tsuga.errors import InputError
from tsuga.stats.uniformity import ecdf_band, uniformity_p

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("n", [5, 40, 1406, 20_000, 2_000_000])
@pytest.mark.parametrize("level", [0.8, 0.95])
def test_band_has_its_coverage(rng, n, level):
    z, lower, upper = ecdf_band(n, level=level)
    counts = rng.multinomial(n, np.diff(z, prepend=0, append=1), 10_000)
    ecdf = counts.cumsum(axis=1)[:, :-1] / n
    covered = ((lower <= ecdf) & (ecdf <= upper)).all(axis=1).mean()
    assert covered == pytest.approx(level, abs=3.5 * np.sqrt(level * (1 - level) / 10_000))


@pytest.mark.parametrize("n", [1, 5, 300, 5000])
def test_p_is_small_exactly_when_the_ecdf_leaves_the_band(rng, n):
    z, lower, upper = ecdf_band(n, 30, 0.9)
    left = []
    for _ in range(150):
        u = rng.random(n) ** (1 + 1.5 / np.sqrt(n))
        ecdf = (u[:, None] <= z).mean(axis=0)
        left.append(((ecdf < lower) | (ecdf > upper)).any())
        assert (uniformity_p(u, 30) < 0.1) == left[-1]
    assert 0 < np.mean(left) < 1


def test_p_is_exact_over_every_sample_of_four():
    z = np.arange(1, 4) / 4
    samples = np.array(list(itertools.product(np.arange(0.125, 1, 0.25), repeat=4)))
    counts = (samples[:, :, None] <= z).sum(axis=1)
    mid_p = stats.binom.cdf(counts, 4, z) - stats.binom.pmf(counts, 4, z) / 2
    tail = np.minimum(mid_p, 1 - mid_p).min(axis=1)
    expected = (tail <= tail[:, None] + 1e-12).mean(axis=1)
    np.testing.assert_allclose([uniformity_p(u, 3) for u in samples], expected)


def test_extreme_samples():
    assert uniformity_p(np.zeros(5000)) == 0
    assert uniformity_p(np.ones(5)) < 1e-8
    assert uniformity_p((np.arange(5000) + 0.5) / 5000) == pytest.approx(1)


def test_the_cached_band_cannot_be_altered():
    with pytest.raises(ValueError, match="read-only"):
        ecdf_band(10)[1][0] = 1


@pytest.mark.parametrize("u", [[], [0.5, np.nan], [-0.1, 0.5], [0.5, 1.1]])
def test_bad_samples_are_refused(u):
    with pytest.raises(InputError, match="sample"):
        uniformity_p(u)


@pytest.mark.parametrize("arguments", [(0,), (10, 0), (10, 100, 1.0)])
def test_bad_bands_are_refused(arguments):
    with pytest.raises(InputError):
        ecdf_band(*arguments)
