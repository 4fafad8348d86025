import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import logsumexp, softmax

from tsuga.errors import InputError, TsugaError
from tsuga.stats import simplex
from tsuga.stats.weights import (
    akaike_weights,
    cross_fitted_weights,
    mixture_elpd,
    pseudo_bma_weights,
    stacking_weights,
)

pytestmark = pytest.mark.filterwarnings("error")
THREE_TO_ONE = np.log([[0.8, 0.2]] * 3 + [[0.2, 0.8]])


def assert_optimal(elpd, weights):
    """By concavity, no mixture gains more a unit than the largest mean density ratio less 1."""
    assert weights.min() >= 0
    assert weights.sum() == pytest.approx(1, abs=1e-12)
    relative = elpd - elpd.max(axis=1, keepdims=True)
    ratio = np.exp(relative - logsumexp(relative, b=weights, axis=1, keepdims=True)).mean(axis=0)
    assert ratio.max() < 1 + 1e-8
    assert np.all(weights[ratio < 1 - 1e-8] == 0)


def test_akaike_weights():
    odds = np.exp([0, np.nan, -1, -15_000])
    assert_allclose(akaike_weights([9000, np.nan, 9002, 39_000]), odds / np.nansum(odds))
    assert np.isnan(akaike_weights([np.nan, np.nan])).all()


def test_stacking_has_its_closed_form():
    assert_allclose(stacking_weights(THREE_TO_ONE), [11 / 12, 1 / 12], atol=1e-9)
    assert stacking_weights([[-3.0], [-1.0]]) == [1]


def test_stacking_matches_r(r_loo):
    weights = stacking_weights(r_loo.elpd_loo.to_numpy().reshape(3, 24).T)
    assert_allclose(weights, [0.0282, 0.9718, 0], atol=5e-5)
    assert weights[2] == 0


def test_stacking_survives_underflow(rng):
    elpd = np.vstack([THREE_TO_ONE, [-800, -800]])
    assert_allclose(stacking_weights(elpd), [11 / 12, 1 / 12], atol=1e-9)
    apart = rng.normal([-1, -16], 1, (1000, 2))
    assert stacking_weights(apart).tolist() == [1, 0]


def test_one_unit_among_many_keeps_the_only_model_that_predicts_it():
    elpd = np.tile([0.0, -900.0], (220_000, 1))
    elpd[0] = -900, 0
    assert stacking_weights(elpd)[1] == pytest.approx(1 / 220_000)


def test_twins_share_equally_and_leave_the_ensemble_alone():
    twice = THREE_TO_ONE[:, [0, 1, 0]]
    weights = stacking_weights(twice)
    assert weights[0] == weights[2] == pytest.approx(11 / 24)
    assert_allclose(mixture_elpd(twice, weights), mixture_elpd(THREE_TO_ONE, [11 / 12, 1 / 12]))


def test_stacking_is_optimal_on_awkward_tables(rng):
    for _ in range(400):
        units, models = int(10 ** rng.uniform(0, 3)), rng.integers(2, 12)
        elpd = rng.standard_t(3, (units, models)) * 10 ** rng.uniform(-9, 3)
        if rng.random() < 0.5:
            elpd[:, 0] = elpd[:, 1] + rng.normal(size=units) * 10 ** rng.uniform(-14, -2)
        if rng.random() < 0.3:
            elpd[:, -1] = logsumexp(elpd[:, :-1], axis=1) - np.log(models - 1)
        assert_optimal(elpd, stacking_weights(elpd))


def test_stacking_raises_when_it_is_not_optimal(monkeypatch):
    monkeypatch.setattr(simplex, "_MAX_STEPS", 1)
    with pytest.raises(TsugaError, match="optimality"):
        stacking_weights(THREE_TO_ONE)


@pytest.mark.parametrize("units", [6, 1500])
def test_pseudo_bma_matches_a_plain_bayesian_bootstrap(rng, units):
    elpd = rng.normal(0, 2 / np.sqrt(units), (units, 3))
    elpd[0, 0] -= 8
    elpd += np.array([0, -1, 1]) / units - elpd.mean(axis=0)
    plain = softmax(units * rng.dirichlet(np.ones(units), 6000) @ elpd, axis=1).mean(axis=0)
    ours = np.mean([pseudo_bma_weights(elpd, rng) for _ in range(5)], axis=0)
    assert_allclose(ours, plain, atol=0.02)


def test_pseudo_bma_treats_twins_alike_and_repeats(rng):
    elpd = rng.normal([-800, -815], 1, (3000, 2))[:, [0, 1, 0]]
    assert_allclose(pseudo_bma_weights(elpd, rng), [0.5, 0, 0.5], atol=1e-9)
    close = rng.normal(size=(50, 2))
    np.testing.assert_equal(*(pseudo_bma_weights(close, np.random.default_rng(2)) for _ in "ab"))


def test_cross_fitted_weights_never_see_their_own_fold(rng):
    elpd, folds = rng.normal(size=(90, 3)), rng.choice([4, 9, -1], 90)
    weights = cross_fitted_weights(elpd, folds)
    for unit in range(0, 90, 9):
        assert_optimal(elpd[folds != folds[unit]], weights[unit])
    assert_allclose(cross_fitted_weights(elpd, np.zeros(90, int)), 1 / 3)


def test_mixture_elpd(rng):
    elpd, weights = rng.normal(-900, 1, (10, 3)), rng.dirichlet(np.ones(3), 10)
    assert_allclose(
        np.exp(mixture_elpd(elpd, weights) + 900), np.vecdot(weights, np.exp(elpd + 900))
    )
    assert mixture_elpd([[0, -2000]], [0, 1]) == [-2000]


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (stacking_weights, [[[0, 0], [0, -np.inf]]], "row 1"),
        (stacking_weights, [[0, 0]], "units, models"),
        (akaike_weights, [[1, np.inf]], "finite"),
        (cross_fitted_weights, [THREE_TO_ONE, [0, 1]], "fold ids"),
        (mixture_elpd, [THREE_TO_ONE, [0.5, 0.6]], "sum to 1"),
        (mixture_elpd, [THREE_TO_ONE, [1]], "shape"),
    ],
)
def test_bad_input_is_refused(function, arguments, message):
    with pytest.raises(InputError, match=message):
        function(*arguments)
