import numpy as np
import pytest

import tsuga
from tsuga.models.catalogue import MODELS
from tsuga.models.compression import Nodes, compress
from tsuga.models.laplace import approximate
from tsuga.models.priors import Priors


@pytest.mark.parametrize("name", ["pooled", "pooled_bb"])
@pytest.mark.parametrize("size", [500, 10_000])
def test_a_few_rows_give_the_likelihood_of_all(scipy_loglik, name, size):
    table = tsuga.simulate(seed=size, rows=size, intervals=[1, 5], intercept=-3)
    rows = tsuga.read_survey(table, interval="interval", interval_unit="years").rows
    model, rng = MODELS[name], np.random.default_rng(0)
    guide = approximate(model, Priors(), rows)
    nodes = compress(model, rows, guide)
    assert len(nodes.index) < 50
    assert (nodes.weight > 0).all()

    a, b = rng.multivariate_normal(guide.beta[0], 2 * guide.covariance[0], 50).T
    logit_rho = rng.normal(guide.logit_rho.hat, (guide.logit_rho.info + 1) ** -0.5, 50)
    rho = 1 / (1 + np.exp(-logit_rho)) if model.overdispersed else None
    loglik = scipy_loglik(a + rows.x * b, rows, rho)
    np.testing.assert_allclose(nodes.weight @ loglik[nodes.index], loglik.sum(axis=0), atol=0.01)


def test_repeated_rows_are_counted_once(make_rows):
    rows = make_rows(size=5).take(np.array([0, 1, 1, 3, 1, 0]))
    nodes = Nodes.distinct(rows, rows.group)
    assert dict(zip(rows.line[nodes.index], nodes.weight, strict=True)) == {2: 2, 3: 3, 5: 1}
