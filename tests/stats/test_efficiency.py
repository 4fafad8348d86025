import numpy as np
import pytest
from arviz_stats.base import array_stats

from tsuga.stats.efficiency import relative_efficiency


@pytest.mark.parametrize("phi", [-0.3, 0, 0.5, 0.9])
def test_autoregressive_chains_have_their_closed_form(autoregressive, phi):
    r_eff = relative_efficiency(autoregressive(phi, 20, 4, 4000))
    assert r_eff.mean() == pytest.approx((1 - phi) / (1 + phi), rel=0.06)


@pytest.mark.parametrize("shape", [(4, 500), (1, 301), (3, 40)])
def test_agrees_with_arviz_from_antithetic_to_stuck_chains(autoregressive, shape):
    phis = [-0.9, -0.3, 0, 0.6, 0.9, 0.999]
    values = np.concatenate([autoregressive(phi, 5, *shape) for phi in phis])
    expected = array_stats.ess(values, method="mean") / np.prod(shape)
    # ArviZ stops a lag or two later in chains that never decorrelate.
    mixed = expected > 0.1
    r_eff = relative_efficiency(values)
    np.testing.assert_allclose(r_eff[mixed], expected[mixed], rtol=1e-9)
    np.testing.assert_allclose(r_eff[~mixed], expected[~mixed], rtol=0.15)


def test_constant_rows_and_short_chains_count_as_independent(rng):
    assert relative_efficiency(np.ones((1, 4, 100))) == 1
    assert relative_efficiency(rng.normal(size=(1, 50, 3))) == 1
