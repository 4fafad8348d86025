import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import logsumexp

from tsuga.errors import InputError
from tsuga.stats.psis import Pointwise, k_threshold, psis_weights, score_rows

pytestmark = pytest.mark.filterwarnings("error")
SHAPE = (20, 4, 1000)


def assert_matches(found, expected):
    assert_allclose(found, expected, rtol=0, atol=1e-8, equal_nan=False)


@pytest.mark.parametrize("name", ["elpd_loo", "p_loo", "mcse", "pareto_k", "elpd_waic", "p_waic"])
def test_matches_r_for_independent_draws(reference_loglik, r_loo, name):
    assert_matches(getattr(score_rows(reference_loglik, r_eff=1), name), r_loo[name])


def test_matches_r_with_each_rows_efficiency(reference_loglik, r_loo):
    scores = score_rows(reference_loglik)
    assert_matches(scores.r_eff, r_loo.r_eff)
    assert_matches(scores.elpd_loo, r_loo.elpd_loo_r_eff)
    assert_matches(scores.pareto_k, r_loo.pareto_k_r_eff)


def test_weights_give_r_estimates(reference_loglik, r_loo):
    loglik = reference_loglik.reshape(72, -1)
    for r_eff, expected in [(1, r_loo.elpd_loo), (r_loo.r_eff, r_loo.elpd_loo_r_eff)]:
        weights = psis_weights(loglik, r_eff=r_eff)
        assert_matches(weights.sum(axis=1), 1)
        assert_matches(logsumexp(loglik, b=weights, axis=1), expected)


def test_blocks_and_memory_order_do_not_matter_and_the_input_is_kept(reference_loglik):
    loglik = np.asfortranarray(np.tile(reference_loglik, (3, 1, 1)))
    before = loglik.copy()
    whole = score_rows(loglik)
    joined = Pointwise.concatenate(score_rows(part) for part in np.array_split(before, 31))
    for name, values in vars(whole).items():
        assert_matches(values, getattr(joined, name))
    assert np.array_equal(loglik, before)


def test_normal_mean_has_exact_loo_within_its_monte_carlo_error(rng, autoregressive):
    y = rng.normal(size=20)
    exact = stats.norm.logpdf(y, (y.sum() - y) / 19, np.sqrt(1 + 1 / 19))
    z = []
    for _ in range(40):
        mean = y.mean() + autoregressive(0.6, 4, 500) / np.sqrt(20)
        scores = score_rows(stats.norm.logpdf(y[:, None, None], mean))
        z.append((scores.elpd_loo - exact) / scores.mcse)
    assert np.sqrt(np.mean(np.square(z))) == pytest.approx(1, abs=0.25)


@pytest.mark.parametrize("value", [0, -0.1, -800])
def test_a_constant_row_is_exact(rng, value):
    loglik = rng.normal(size=SHAPE)
    loglik[3] = value
    scores = score_rows(loglik)
    assert scores.elpd_loo[3] == scores.lppd[3] == scores.elpd_waic[3] == value
    assert scores.pareto_k[3] == scores.mcse[3] == 0
    assert np.all(psis_weights(loglik.reshape(20, -1))[3] == 1 / 4000)


HARMLESS = {
    "tiny and heavy-tailed": lambda rng: -1e-9 * rng.random(SHAPE) ** 200,
    "rounding noise": lambda rng: -3 + 1e-15 * rng.normal(size=SHAPE),
    "two values": lambda rng: -1.0 * (rng.random(SHAPE) < 0.02),
    "a few values": lambda rng: -0.1 * rng.poisson(1, SHAPE),
    "a few blurred values": lambda rng: -0.1 * rng.poisson(1, SHAPE) + 1e-15 * rng.random(SHAPE),
    "mostly tied": lambda rng: -rng.random(SHAPE) * (rng.random(SHAPE) < 0.02),
}


@pytest.mark.parametrize("kind", HARMLESS)
def test_harmless_ties_give_plain_importance_sampling(rng, kind):
    loglik = HARMLESS[kind](rng)
    scores = score_rows(loglik)
    assert np.all(scores.pareto_k < 0.3)
    assert_matches(scores.elpd_loo, np.log(4000) - logsumexp(-loglik, axis=(1, 2)))


def test_a_dominant_draw_is_flagged_even_among_ties():
    loglik = np.zeros((1, 4, 1000))
    loglik[0, 0, 0] = -30
    assert score_rows(loglik).pareto_k[0] > k_threshold(4000)


@pytest.mark.parametrize("scale", [30, 150, 300, 1e4, 1e12])
def test_enormous_ranges_are_finite_and_flagged(rng, scale):
    loglik = -scale * np.abs(rng.normal(size=SHAPE))
    scores = score_rows(loglik)
    assert all(np.isfinite(values).all() for values in vars(scores).values())
    assert np.all(scores.pareto_k > 0.7)
    assert_matches(psis_weights(loglik.reshape(20, -1)).sum(axis=1), 1)


def test_any_mix_of_ties_scales_and_lengths_stays_in_range(rng):
    for _ in range(60):
        shape = (8, rng.integers(1, 5), rng.integers(21, 300))
        values = np.round(rng.standard_t(2, shape), rng.integers(0, 6))
        loglik = values * 10 ** rng.uniform(-14, 3, (8, 1, 1))
        scores = score_rows(loglik)
        assert all(np.isfinite(values).all() for values in vars(scores).values())
        assert np.all(scores.elpd_loo >= loglik.min(axis=(1, 2)) - 1e-12)
        assert np.all(scores.elpd_loo <= loglik.max(axis=(1, 2)) + 1e-12)


def test_working_memory_is_a_fraction_of_the_input(rng):
    loglik = rng.normal(size=(1000, 4, 1000))
    tracemalloc.start()
    score_rows(loglik)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < loglik.nbytes / 3


@pytest.mark.parametrize("bad", [np.nan, -np.inf, np.inf])
def test_a_row_that_is_not_finite_is_named(bad):
    loglik = np.zeros((3, 2, 50))
    loglik[1, 1, 7] = bad
    with pytest.raises(InputError, match=r"row 58\."):
        score_rows(loglik, labels=[12, 58, 90])
    with pytest.raises(InputError, match=r"row 1\."):
        psis_weights(loglik.reshape(3, -1))


@pytest.mark.parametrize(
    ("loglik", "options", "message"),
    [
        (np.zeros((3, 100)), {}, "rows, chains, draws"),
        (np.zeros((3, 2, 10)), {}, "at least 21"),
        (np.zeros((3, 2, 50)), {"r_eff": 0}, "positive"),
        (np.zeros((3, 2, 50)), {"r_eff": [1, 1]}, "vector of 3"),
        (np.full((25, 2, 50), np.nan), {}, "9 and 15 more"),
    ],
)
def test_bad_input_is_refused(loglik, options, message):
    with pytest.raises(InputError, match=message):
        score_rows(loglik, **options)


def test_threshold_falls_with_few_draws():
    assert [k_threshold(n) for n in (100, 1000, 4000)] == pytest.approx([0.5, 2 / 3, 0.7])
