"""Formula models against glmmTMB, lme4 and simulated truths."""

from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

import tsuga
from tsuga.compare.comparison import deviance_criteria
from tsuga.compare.loo import psis_scores

RAIN, TEMP = "tot_annual_pp", "annual_mean_temp"
AICS = {
    "1": 3815.3,
    RAIN: 3787.1,
    TEMP: 3797.7,
    f"{RAIN} + {TEMP}": 3785.3,
    f"{RAIN} * {TEMP}": 3779.3,
    f"{RAIN} + poly({TEMP}, 2)": 3767.6,
}


@pytest.fixture(scope="module")
def fitted(formula_model, fit_model):
    def fit(table, formula, *settings, draws=500, **options):
        found = fit_model(*formula_model(table, formula, *settings, **options), draws=draws)
        assert found.problems == []
        return found

    return fit


@pytest.fixture(scope="module")
def agrees(mcse):
    def check(slopes, estimates, errors, spreads):
        """Means within half a standard error, and each spread within its 90% interval."""
        allowed = np.divide(errors, 2) + 4.5 * mcse(slopes)
        np.testing.assert_array_less(np.abs(slopes.mean(axis=1) - estimates), allowed)
        for draws, value in spreads:
            low, high = np.quantile(draws, [0.05, 0.95])
            assert low - 4.5 * mcse(draws, quantile=0.05) < value
            assert value < high + 4.5 * mcse(draws, quantile=0.95)

    return check


@pytest.fixture(scope="module")
def trees(public_data):
    return pd.read_csv(public_data / "treedata.csv")


@pytest.fixture(scope="module")
def hemlocks(trees):
    return trees[trees["species_name"].str.startswith("Tsuga")]


def elpd(fit):
    return psis_scores(fit, np.arange(len(fit.rows))).elpd_loo.sum()


def test_cbpp(public_data, fitted, agrees):
    wide = {"intercept": "normal(0, 10)", "slope": "normal(0, 5)"}
    formula, options = "C(period) + (1 | herd)", {"died": "incidence", "trials": "size"}
    draws = fitted(public_data / "cbpp.csv", formula, "binomial", wide, **options).draws
    sds = [(draws["u_herd_sig"], 0.648)]
    agrees(draws["b"] / 0.5, [-0.991, -1.128, -1.579], [0.307, 0.327, 0.428], sds)


def test_hemlock_with_a_correlated_slope(hemlocks, fitted, agrees):
    draws = fitted(hemlocks, f"{RAIN} + (1 + {RAIN} | year)").draws
    spreads = {"u_year_sig": 0.120, f"u_{RAIN}_year_sig": 0.376, "cor_year": -0.81}
    agrees(draws["b"], [-0.313], [0.135], [(draws[k].ravel(), v) for k, v in spreads.items()])


def test_all_species_crossed_with_years(trees, fitted, agrees):
    factors = "(1 | species_name) + (1 | year) + (1 | species_name:year)"
    formula = f"{RAIN} + {TEMP} + log(n) + {factors}"
    # With fewer draws, one of the many R-hats fails by chance, and the retry takes far longer.
    draws = fitted(trees, formula, "beta-binomial", draws=1000).draws
    slopes = draws["b"] / [[1], [1], [np.log(trees["n"]).std()]]
    spreads = {"u_species_name_sig": 0.346, "u_year_sig": 0.401, "rho": 0.255}
    spreads["u_species_name_year_sig"] = 0.141
    found = [(draws[name], value) for name, value in spreads.items()]
    agrees(slopes, [-0.129, 0.021, -0.313], [0.011, 0.012, 0.011], found)


@pytest.fixture(scope="module")
def predictor_sets(hemlocks, fitted):
    return [fitted(hemlocks, f"log(n) + {text}", "beta-binomial", draws=300) for text in AICS]


def test_hemlock_predictor_sets_rank_as_their_aics_do(predictor_sets):
    aics = [deviance_criteria(fit).aic for fit in predictor_sets]
    np.testing.assert_allclose(aics, list(AICS.values()), atol=0.1)
    scored = zip(AICS.values(), map(elpd, predictor_sets), strict=True)
    pairs = [(one[1], other[1]) for one, other in permutations(scored, 2) if one[0] < other[0] - 4]
    assert [better > worse for better, worse in pairs] == [True] * 14


def test_the_best_predictor_set_gives_the_reference_rates(predictor_sets, hemlocks, mcse):
    fit = predictor_sets[-1]
    survey = tsuga.read_survey(hemlocks, formula=fit.model.text)

    def percent(changes):
        rows = survey.read_new(hemlocks.assign(**changes)).rows
        return 100 * np.average(fit.model.expected(fit.draws, rows), 0, rows.trials)

    now = percent({})
    wetter = percent({RAIN: hemlocks[RAIN] + 100}) - now
    warmer = percent({RAIN: 0.9 * hemlocks[RAIN], TEMP: hemlocks[TEMP] + 2}) - now
    for draws, value in ((now, 13.7), (wetter, -1.01), (warmer, -0.79)):
        assert draws.mean() == pytest.approx(value, abs=draws.std() / 2 + 4.5 * mcse(draws))


def test_the_effect_of_rain_on_hemlock_ends_in_2009(hemlocks, fitted, agrees):
    table = hemlocks.assign(period=np.where(hemlocks["year"] < 2009, "early", "late"))
    formula = f"period/{RAIN}"
    design = tsuga.read_survey(table, formula=formula).design
    steps = [
        np.diff(design.at(RAIN, [1000, 1100], {"period": p}), axis=0)[0] for p in ("early", "late")
    ]
    slopes = steps @ fitted(table, formula, "beta-binomial", draws=300).draws["b"]
    agrees(slopes, np.log([0.75, 1.01]), np.log([0.79 / 0.70, 1.08 / 0.95]) / 3.29, [])


def test_plots_numbered_afresh_in_each_site_are_kept_apart(fitted, mcse):
    file = Path(__file__).parents[1] / "cases" / "nested.csv"
    fit = fitted(file, "(1 | site/plot)")
    plots = pd.read_csv(file).groupby(["site", "plot"])[["died", "n"]].sum()
    assert fit.draws["u_site_plot"].shape[0] == len(plots) == 12
    low, high = np.quantile(fit.draws["u_site_plot_sig"], [0.25, 0.75])
    assert low < 1.1 < high
    logits = fit.model.predictor(fit.draws, fit.rows).mean(axis=1)[::4]
    assert np.corrcoef(logits, logit(plots["died"] / plots["n"]))[0, 1] > 0.99


def simulated(truth, rows=150):
    rng = np.random.default_rng(7)
    x, y = rng.uniform(-1, 1, (2, rows))
    eta = truth(x, y)
    return pd.DataFrame({"x": x, "y": y, "n": 30, "died": rng.binomial(30, expit(eta))}), eta


def assert_recovered(fit, eta, within):
    found = fit.model.predictor(fit.draws, fit.rows)
    error = found.mean(axis=1) - eta
    assert np.sqrt(np.mean(error**2)) < within * eta.std()
    assert np.mean(np.abs(error) < 2 * found.std(axis=1)) > 0.8


def test_a_smooth_finds_a_u_shape_and_beats_the_line(fitted):
    table, eta = simulated(lambda x, y: -2.5 + 2.5 * x**2)
    curve = fitted(table, "s(x)")
    assert_recovered(curve, eta, within=0.15)
    assert elpd(curve) > elpd(fitted(table, "x")) + 100


def test_a_smooth_loses_little_where_the_truth_is_straight(fitted):
    table, _ = simulated(lambda x, y: -1.5 + x)
    assert elpd(fitted(table, "s(x)")) > elpd(fitted(table, "x")) - 2


def test_a_smooth_of_two_variables_finds_a_surface(fitted):
    table, eta = simulated(lambda x, y: -2 + 2 * np.exp(-3 * ((x - 0.2) ** 2 + y**2)) + x * y)
    assert_recovered(fitted(table, "s(x, y)"), eta, within=0.3)
