import numpy as np
import pytest
from scipy import stats

from tsuga.errors import InputError
from tsuga.stats.information import aic, bic, deviance, dic, entropy, kl_divergence


def test_coin_entropy_and_divergence():
    assert entropy(0.5) == pytest.approx(0.6931472, abs=1e-7)
    assert entropy([0.8, 0.2]) == pytest.approx(0.5004024, abs=1e-7)
    assert kl_divergence(0.8, 0.5) == pytest.approx(0.1927448, abs=1e-7)
    assert kl_divergence([0.8, 0.2], 0.1) == pytest.approx(1.362738, abs=1e-6)


@pytest.mark.parametrize(("heads", "expected"), [(31 / 48, 7.016), (0.85, 2.831), (0.5, 13.648)])
def test_coin_deviances(heads, expected):
    assert deviance(stats.binom.logpmf(17, 20, heads)) == pytest.approx(expected, abs=1e-3)


def test_measures_agree_with_scipy(rng):
    for p, q in rng.dirichlet(np.ones(6), (20, 2)):
        assert entropy(p) == pytest.approx(stats.entropy(p))
        assert kl_divergence(p, q) == pytest.approx(stats.entropy(p, q))


def test_impossible_outcomes():
    assert entropy(1) == 0
    assert kl_divergence([1, 0], [1, 0]) == 0
    assert kl_divergence(0.5, 1) == np.inf


def test_aic_and_bic():
    assert aic(5899.18, 2) == pytest.approx(5903.18)
    assert bic(5899.18, 2, 1406) == pytest.approx(5913.68, abs=0.01)


def test_dic_counts_the_parameters_of_a_normal_mean(rng):
    y = rng.normal(size=3)
    means = rng.normal(y, 1, (4, 20_000, 3))
    at_mean = deviance(stats.norm.logpdf(y, y))
    result = dic(-2 * stats.norm.logpdf(y, means).sum(axis=2), at_mean)
    assert (result.p_dic, result.p_v) == pytest.approx((3, 3), abs=0.1)
    assert result.mean_deviance == pytest.approx(at_mean + 3, abs=0.05)
    assert result.dic == pytest.approx(aic(at_mean, 3), abs=0.1)


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (entropy, [1.2], "sum to 1"),
        (entropy, [[0.5, 0.6]], "sum to 1"),
        (entropy, [np.nan], "sum to 1"),
        (kl_divergence, [0.5, [0.2, 0.3, 0.5]], "same outcomes"),
        (deviance, [[-1, np.nan]], "row 1"),
        (deviance, [np.zeros((3, 2))], "one draw"),
        (aic, [10, -1], "number of parameters"),
        (bic, [10, 1, 0], "number of observations"),
        (dic, [[1, np.inf], 1], "finite"),
    ],
)
def test_bad_input_is_refused(function, arguments, message):
    with pytest.raises(InputError, match=message):
        function(*arguments)
