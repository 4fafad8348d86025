import numpy as np
import pytest
from scipy import stats
from threadpoolctl import threadpool_limits

from tsuga.overlap import Gaussian


@pytest.fixture(autouse=True, scope="module")
def _one_thread():
    with threadpool_limits(1):
        yield


@pytest.fixture
def rng():
    return np.random.default_rng(20)


@pytest.fixture
def random_gaussian(rng):
    """Makes Gaussians that differ in mean, rank and noise, yet overlap."""

    def make(n):
        loadings = rng.normal(0, 0.6, (n, rng.integers(0, 4)))
        return Gaussian(rng.normal(0, 0.3, n), loadings, rng.uniform(0.5, 1.2))

    return make


@pytest.fixture
def dense():
    """SciPy's distribution for a Gaussian, from its full covariance."""
    return lambda g: stats.multivariate_normal(
        g.mean, g.loadings @ g.loadings.T + g.noise_variance * np.eye(len(g))
    )
