"""The published and independently computed values for Tsuga canadensis, and the other real data."""

import numpy as np
import pytest

import tsuga

FOUR = ["pooled", "unpooled", "hierarchical_intercept", "hierarchical"]
EXPECTED = {
    "elpd_loo": ([-2955.5, -2965.9, -2960.7, -2917.0], 2.5),
    "se_elpd_loo": ([130.4, 134.3, 133.3, 132.9], 1),
    "p_loo": ([9.7, 64.1, 48.1, 76.1], 3),
    "weight_stacking": ([0.243, 0.157, 0.000, 0.600], 0.04),
    "weight_akaike": ([0, 0, 0, 1], 0.005),
    "mean_deviance": ([5901.1, 5860.5, 5872.5, 5754.9], 1),
    "aic": ([5903.18, 5878.64, np.nan, np.nan], 0.2),
    "bic": ([5913.68, 5967.86, np.nan, np.nan], 0.2),
    "dic": ([5903.3, 5876.1, 5881.9, 5771.9], 1.5),
    "p_dic": ([2.1, 15.6, 9.4, 16.9], 1),
    "lppd": ([-2945.5, -2901.8, -2912.7, -2840.7], 1.5),
    "waic": ([5911.6, 5926.3, 5920.8, 5835.3], 4),
}


@pytest.fixture(scope="module")
def lecture(hemlock):
    """The reference values come with tolerances. These draws keep each over 4 Monte Carlo sds."""
    options = {"priors": "lecture", "draws": 3000, "repair": False, "progress": False}
    return tsuga.run(hemlock, models=FOUR, **options)


@pytest.fixture(scope="module")
def eight(hemlock):
    return tsuga.run(hemlock, priors="lecture", draws=2000, extend=False, progress=False)


def slope(study, model):
    own = study.parameters.query("model == @model").set_index("parameter")
    return own.loc[
        "b_mu[tot_annual_pp]" if "b_mu[tot_annual_pp]" in own.index else "b[tot_annual_pp]"
    ]


def assert_clean(study):
    comparison = study.comparison
    assert comparison["rhat_max"].max() <= 1.01
    assert comparison["ess_bulk_min"].min() >= 1000
    assert comparison["divergences"].sum() == 0


@pytest.mark.parametrize("column", EXPECTED)
def test_the_lectures_comparison(lecture, column):
    values, tolerance = EXPECTED[column]
    ours = lecture.comparison.set_index("model").loc[FOUR, column]
    np.testing.assert_allclose(ours, values, atol=tolerance, rtol=0)


def test_slopes(eight):
    for model, mean, sd, tolerance in (
        ("pooled", -0.229, 0.027, 0.003),
        ("unpooled", -0.213, 0.027, 0.003),
        ("hierarchical_intercept", -0.216, 0.027, 0.003),
        ("hierarchical", -0.34, 0.21, 0.03),
        ("pooled_bb", -0.250, 0.042, 0.004),
    ):
        assert list(slope(eight, model)[["mean", "sd"]]) == pytest.approx([mean, sd], abs=tolerance)
    pooled = eight.parameters.query("model == 'pooled_bb'").set_index("parameter")["mean"]
    assert pooled["rho"] == pytest.approx(0.355, abs=0.003)
    assert pooled["b_per_unit[tot_annual_pp]"] == pytest.approx(
        pooled["b[tot_annual_pp]"] / 173.2120
    )


def test_the_mixtures_interval_covers_86_percent_of_plots(lecture, hemlock):
    stacked = lecture.predictions.query("model == 'ensemble'")
    covered = (stacked["lower"] <= hemlock.rows.died) & (hemlock.rows.died <= stacked["upper"])
    assert covered.mean() == pytest.approx(0.86, abs=0.01)


def test_repaired_values_and_the_beta_binomial(eight):
    elpd = eight.comparison.set_index("model")["elpd_loo"][[*FOUR, "pooled_bb", "hierarchical_bb"]]
    expected = [-2955.8, -2972.6, -2960.6, -2918.1, -1929.3, -1914.4]
    np.testing.assert_allclose(elpd, expected, atol=2.5, rtol=0)
    assert_clean(eight)
    # Its Pareto k is often estimated below 0.7, where PSIS is over a nat too high.
    assert eight.pointwise.query("model == 'unpooled' and line == 20531")["method"].item() != "psis"


def test_the_verdict_calls_the_binomial_models_overdispersed(lecture, eight):
    assert set(FOUR) <= set(eight.verdict.overdispersed)
    assert not lecture.verdict.calibrated
    zeros = lecture.calibration.set_index("model").loc["ensemble", ["zeros", "zeros_expected"]]
    assert list(zeros) == pytest.approx([0.55, 0.42], abs=0.01)


def test_a_default_run_mends_the_total_and_says_that_rain_differs_between_years(eight, hemlock):
    assert "where there are 1.17" in str(eight.verdict)
    assert not eight.verdict.calibrated
    study = tsuga.run(hemlock, progress=False)
    assert_clean(study)
    assert study.verdict.calibrated
    assert study.comparison["elpd_loo"][0] == pytest.approx(-1865, abs=2.5)
    stacked = study.predictions.query("model == 'ensemble'")["mean"]
    assert stacked.sum() == pytest.approx(1644, rel=0.06)
    (sentence,) = [s for s in study.verdict.sentences if "differs between years" in s]
    falls, unclear = sentence.split("clearly falls in")[1].split("may not change in")
    assert all(year in falls for year in ("2005", "2006", "2007"))
    assert all(year in unclear for year in ("2010", "2011"))


def test_the_scenario_and_the_contrast_of_a_model_with_a_curve(hemlock):
    formula = "tot_annual_pp + annual_mean_temp + I(annual_mean_temp^2) + log(n)"
    study = tsuga.run(hemlock, formula=formula, family="beta-binomial", progress=False)
    ends = ["difference", "lower", "upper"]
    rain = study.contrasts.query("variable == 'tot_annual_pp'").iloc[0]
    assert rain["baseline"] == pytest.approx(0.137, abs=0.0015)
    assert list(100 * rain[ends]) == pytest.approx([-1.01, -1.51, -0.49], abs=0.15)
    changes = {"annual_mean_temp": "annual_mean_temp + 2", "tot_annual_pp": "0.9 * tot_annual_pp"}
    found = study.scenario(changes, progress=False).iloc[0]
    assert list(100 * found[ends]) == pytest.approx([-0.79, -2.15, 0.68], abs=0.15)


def test_temperature_as_a_straight_line_is_told_that_the_residuals_curve(hemlock):
    study = tsuga.run(hemlock, formula="tot_annual_pp + annual_mean_temp", progress=False)
    assert "the residuals curve with annual_mean_temp" in str(study.verdict)
    assert "s(annual_mean_temp)" in study.verdict.sentences[-1]


def test_log_evidence(lecture):
    table = tsuga.Study(lecture.record).bayes_factors(progress=False).set_index("model")
    expected = [-2960.77, -2984.43, -2958.92, -2917.15]
    np.testing.assert_allclose(table.loc[FOUR, "log_evidence"], expected, atol=0.15, rtol=0)


def test_all_eight_models_sample_cleanly_on_cbpp_and_reed_frogs(cbpp, public_data):
    options = {"survived": "surv", "trials": "density", "group": "pred", "predictor": "density"}
    for survey in (cbpp, tsuga.read_survey(public_data / "reedfrogs.csv", **options)):
        study = tsuga.run(survey, repair=False, extend=False, progress=False)
        assert len(study.fits) == 8
        assert_clean(study)


def test_species_without_deaths_get_a_finite_rate_and_the_rates_add_up(public_data):
    survey = tsuga.read_survey(
        public_data / "scbi_mortality_2019.csv",
        status="current_year_status",
        dead=["DS", "DC", "DN"],
        alive=["A", "AU"],
        where={"previous_year_status": ["A", "AU"]},
        group="sp",
        predictor="log(last_main_census_dbh)",
        missing="indicator",
        interval="timeint_days",
        interval_unit="days",
    )
    study = tsuga.run(survey, models="hierarchical_intercept", repair=False, progress=False)
    assert_clean(study)
    spared = study.groups.query("died == 0")
    assert len(spared) == 26
    assert (spared["lower"] > 0).all()
    assert np.average(study.groups["rate"], weights=study.groups["trials"]) == pytest.approx(
        0.0080, abs=0.0004
    )
    assert "Not checked: overdispersion, since every row is one tree" in str(study.verdict)
