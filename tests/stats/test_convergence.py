import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy.signal import lfilter

from tsuga.stats.convergence import convergence


@pytest.mark.parametrize("memory", [-0.4, 0, 0.9])
@pytest.mark.parametrize("kind", ["normal", "heavy", "tied", "apart"])
def test_the_diagnostics_are_arvizs(kind, memory):
    draws = lfilter([1], [1, -memory], np.random.default_rng(0).normal(size=(5, 4, 500)))
    draws = {
        "normal": draws,
        "heavy": np.sinh(3 * draws),
        "tied": draws.round(),
        "apart": draws * np.array([1, 1, 1, 2])[:, None] + np.array([0, 0, 0.5, 0])[:, None],
    }[kind]
    rhat, bulk, tail = convergence(draws).T
    np.testing.assert_allclose(rhat, array_stats.rhat(draws), rtol=1e-10)
    np.testing.assert_allclose(bulk, array_stats.ess(draws, method="bulk"), rtol=1e-3)
    theirs = array_stats.ess(draws, method="tail", prob=(0.05, 0.95))
    np.testing.assert_allclose(tail, theirs, rtol=1e-3)
