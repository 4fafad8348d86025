import numpy as np
import pytest

import tsuga
from tsuga.fit.accelerate.compression import compress, distinct_rows
from tsuga.fit.accelerate.laplace import approximate


@pytest.mark.parametrize("name", ["pooled", "pooled_bb"])
@pytest.mark.parametrize("size", [500, 10_000])
def test_a_few_rows_give_the_likelihood_of_all(preset, scipy_loglik, name, size):
    table = tsuga.simulate(seed=size, rows=size, intervals=[1, 5], intercept=-3)
    rows = tsuga.read_survey(table, interval="interval", interval_unit="years").rows
    rough, rng = approximate(preset(name, rows), rows), np.random.default_rng(0)
    nodes = compress(rough)
    assert len(nodes.index) < 50
    assert (nodes.weight > 0).all()

    covariance = np.linalg.inv(rough.information.toarray())
    a, b = rng.multivariate_normal(rough.mode, 2 * covariance, 50).T
    free = rough.family.centre[:, None] + rough.family.root @ rng.normal(size=(len(rough.free), 50))
    rho = 1 / (1 + np.exp(-free[0])) if name == "pooled_bb" else None
    loglik = scipy_loglik(a + rows.x * b, rows, rho)
    np.testing.assert_allclose(nodes.weight @ loglik[nodes.index], loglik.sum(axis=0), atol=0.01)


def test_repeated_rows_are_counted_once(make_rows, preset):
    rows = make_rows(size=5).take(np.array([0, 1, 1, 3, 1, 0]))
    nodes = distinct_rows(preset("unpooled", rows), rows)
    assert dict(zip(rows.line[nodes.index], nodes.weight, strict=True)) == {2: 2, 3: 3, 5: 1}


def test_compression_on_and_off_agree(mcse):
    survey = tsuga.read_survey(tsuga.simulate(seed=6, rows=500, groups=4))
    options = {"models": "unpooled,hierarchical,hierarchical_bb", "repair": False}
    on, off = (tsuga.run(survey, exact=exact, progress=False, **options) for exact in (False, True))
    for name, quick in on.fits.items():
        exact = off.fits[name]
        assert quick.history.sampler_rows < 100
        assert (exact.history.approximation_error, exact.history.sampler_rows > 480) == (0, True)
        pairs = [(quick.stats["deviance"], exact.stats["deviance"])]
        for one, other in pairs + [(quick.draws[key], exact.draws[key]) for key in quick.draws]:
            for level in (0.1, 0.5, 0.9):
                gap = np.quantile(one, level, axis=-1) - np.quantile(other, level, axis=-1)
                error = np.hypot(mcse(one, quantile=level), mcse(other, quantile=level))
                assert (np.abs(gap) < 4.5 * error).all(), name
