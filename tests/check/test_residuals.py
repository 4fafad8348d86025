"""The checks of residuals, on predictions that are known to be right or wrong."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit

import tsuga
from tsuga.check import faults
from tsuga.check.residuals import Residuals, axes, counts_trees, patterns
from tsuga.check.tallies import ranks
from tsuga.data.titles import Labels


def design(rows, trees, **options):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"n": trees, "died": 0, "x": rng.normal(size=rows)})
    table["site"], table["plot"] = rng.integers(60, size=rows), np.arange(rows) // 8
    table["x"] = table["x"].iloc[table["plot"]].to_numpy() if options else table["x"]
    return table, tsuga.read_survey(table, group="site", predictor="x", **options)


def checked(survey, died, table):
    """`table` is each row's predicted distribution of deaths."""
    residuals = Residuals(survey.rows.line, died, table @ np.arange(table.shape[1]), None)
    found = faults.checks(
        list(faults.of_residuals(survey, residuals, ranks(table, died), Labels()))
    )
    return {(check.check, check.against): check for check in found}


def binomial(trees, p):
    return stats.binom.pmf(np.arange(trees + 1), trees, np.asarray(p)[:, None])


@pytest.mark.parametrize(("trees", "logit"), [(1, -4), (12, -2)])
def test_true_predictions_rarely_fail_even_with_rare_deaths_and_small_levels(trees, logit):
    table, survey = design(600, trees)
    p, rng = expit(logit + 0.5 * table["x"]), np.random.default_rng(1)
    predicted, every, least = binomial(trees, p), list(axes(survey)), []
    for _ in range(150):
        own = ranks(predicted, rng.binomial(trees, p))
        least.append(min(p for axis in every for p in patterns(axis, survey.rows, own).values()))
    # At a rate of 4%, more than 15 alarms in 150 have a chance below 0.001.
    assert np.sum(np.array(least) < faults.FALSE_ALARMS / 3) <= 15


def test_rows_that_share_a_plot_count_as_one():
    _, survey = design(640, 20, plot="plot")
    rng, effects = np.random.default_rng(2), stats.norm.ppf((np.arange(200) + 0.5) / 200)
    marginal = np.tile(binomial(20, expit(-1 + effects)).mean(axis=0), (640, 1))
    ps, along_x = [], next(axes(survey))
    for _ in range(60):
        died = rng.binomial(20, expit(-1 + rng.normal(size=80))[survey.rows.plot.codes])
        ps.append(patterns(along_x, survey.rows, ranks(marginal, died))["curve"])
    assert stats.kstest(ps, "uniform").pvalue > 0.001


def test_a_curve_is_found_and_its_worst_fifth_is_stated():
    table, survey = design(1000, 12)
    died = np.random.default_rng(3).binomial(12, expit(-2.2 + 0.2 * table["x"] ** 2))
    p = np.full(1000, died.mean() / 12)
    found = checked(survey, died, binomial(12, p))
    assert [key for key, check in found.items() if check.failed] == [("curve", "x")]
    fifths = pd.Series(died / 12).groupby(pd.qcut(table["x"], 5)).mean()
    worst = fifths.iloc[np.argmax(np.abs(fifths - p[0]))]
    assert f"{worst:.1%} of trees died and {p[0]:.1%} were" in found["curve", "x"].finding
    assert found["curve", "x"].misfit == pytest.approx(abs(worst / p[0] - 1))


def test_a_sure_but_slight_trend_does_not_fail():
    table, survey = design(20_000, 50)
    died = np.random.default_rng(4).binomial(50, expit(-1 + 0.03 * table["x"]))
    trend = checked(survey, died, binomial(50, np.full(20_000, expit(-1))))["trend", "x"]
    assert trend.p < 1e-10
    assert not trend.failed


def test_levels_that_differ_are_found():
    table, survey = design(600, 12)
    rng = np.random.default_rng(5)
    died = rng.binomial(12, expit(-1 + rng.normal(0, 0.5, 60)[table["site"]]))
    assert checked(survey, died, binomial(12, np.full(600, died.mean() / 12)))[
        "levels", "site"
    ].failed


def test_a_predictor_that_restates_the_number_of_trees_is_known(plots):
    table = plots.assign(density=plots["n"] / 0.04)
    assert counts_trees(tsuga.read_survey(table, predictor=["dbh", "log(density)"])) == [1]


@pytest.mark.parametrize("bend", [0, 0.25])
def test_with_few_units_a_curve_is_sought_within_them(bend):
    rng = np.random.default_rng(6)
    table = pd.DataFrame({"n": rng.integers(3, 30, 600), "died": 0, "site": np.arange(600) % 6})
    table["x"], table["z"] = rng.normal(size=600) + table["site"] / 6, table["site"] ** 2
    survey = tsuga.read_survey(table, formula="x + z + (1 | site)", unit="site")
    eta = -1.5 + 0.5 * table["x"].to_numpy()
    effects = 0.7 * stats.norm.ppf((np.arange(40) + 0.5) / 40)
    counts, trees = np.arange(31), table["n"].to_numpy()[:, None]
    marginal = np.mean(
        [stats.binom.pmf(counts, trees, expit(eta + u)[:, None]) for u in effects], 0
    )
    along_x, along_z, *_ = axes(survey)
    alarms = 0
    for _ in range(60):
        u = rng.normal(0, 0.7, 6)
        true = eta + bend * (table["x"] ** 2 - 1) + (u - u.mean())[table["site"]]
        own = ranks(marginal, rng.binomial(table["n"], expit(true)))
        alarms += min(patterns(along_x, survey.rows, own).values()) < faults.FALSE_ALARMS / 8
    assert alarms >= 57 if bend else alarms <= 4
    assert np.isnan(list(patterns(along_z, survey.rows, own).values())).all()
