from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import tsuga
from tsuga.check.tallies import STATISTICS, tally, two_sided_p
from tsuga.stats.uniformity import uniformity_p

CASES = Path(__file__).parents[1] / "cases"
TREES = {"status": "status", "dead": "D", "group": "none"}


def tallied(table, died, uniform):
    return tally(table, died, uniform, np.zeros((len(died), 0), int), 0.9)[0]


@pytest.mark.parametrize(("n", "p"), [(5, 0.02), (12, 0.3)])
def test_checks_of_a_true_model_rarely_raise_alarms_and_those_of_a_false_one_do(n, p):
    rng = np.random.default_rng(0)
    table = np.tile(stats.binom.pmf(np.arange(n + 1), n, p), (200, 1))
    alarms = []
    for _ in range(600):
        checks = tallied(table, rng.binomial(n, p, 200), rng.random(200))
        sums = dict(zip(STATISTICS, checks.sums, strict=True))
        steps = {"central": 0, "zeros": 1, "dispersion": 0, "deaths": 1}
        ps = [two_sided_p(*sums[name], step) for name, step in steps.items()]
        alarms.append(np.array([stats.kstest(checks.pit, "uniform").pvalue, *ps]) < 0.05)
    assert np.mean(alarms, axis=0).max() < 0.075
    wrong = tallied(table, rng.binomial(n, 3 * p, 200) * (rng.random(200) < 0.9), rng.random(200))
    assert max(two_sided_p(*sums, 1) for sums in wrong.sums) < 0.01


def test_expected_coverage_is_what_a_discrete_interval_holds():
    table = stats.binom.pmf(np.arange(6), 5, 0.02)[None]
    checks = tallied(table, np.array([0]), np.array([0.5]))
    expected = dict(zip(STATISTICS, checks.sums[:, 1], strict=True))
    assert expected["coverage"] == pytest.approx(stats.binom.cdf(1, 5, 0.02))
    assert expected["central"] == pytest.approx(0.9)
    assert expected["zeros"] == pytest.approx(0.98**5)
    assert checks.pit[0] == pytest.approx(0.98**5 / 2)


@pytest.mark.parametrize(
    ("file", "options"),
    [
        ("false_alarm.csv", {"predictor": "sp"}),
        ("coverage_wording.csv", {"predictor": "none"}),
        ("coverage_wording.csv", {"predictor": "dbh", "allow": "after-death"}),
    ],
)
def test_outcomes_of_0_and_1_are_not_judged_by_intervals(file, options):
    study = tsuga.run(tsuga.read_survey(CASES / file, **TREES, **options), progress=False)
    assert study.calibration[["coverage", "coverage_p", "dispersion_p"]].isna().all().all()
    assert "intervals contain" not in str(study.verdict)
    assert not study.checks.query("against == ''")["failed"].any()


def test_an_interval_that_flips_when_a_row_is_left_out_raises_no_alarm():
    """With 95% of rows at zero, the interval holds a death only when the death is not left out."""
    table = pd.DataFrame({"n": 2, "died": [1] * 20 + [0] * 378})
    survey = tsuga.read_survey(table, group="none", predictor="none", allow="repeats")
    assert tsuga.run(survey, models="pooled", progress=False).verdict.calibrated


def test_underdispersion_is_named():
    table = pd.read_csv(CASES / "underdispersed.csv")
    survey = tsuga.read_survey(CASES / "underdispersed.csv", group="none", predictor="none")
    text = str(tsuga.run(survey, models="pooled", progress=False).verdict)
    share = table["died"].sum() / table["n"].sum()
    ratio = table["died"].var() / (40 * share * (1 - share))
    stated = float(text.split("underdispersed, with ")[1].split()[0])
    assert stated == pytest.approx(ratio, abs=0.01)
    assert "more predictors" not in text


def test_with_plots_every_row_is_checked(public_data):
    table = pd.read_csv(public_data / "treedata.csv").iloc[::15]
    survey = tsuga.read_survey(table, group="species_name", plot="year")
    study = tsuga.run(survey, models="hierarchical_intercept", repair=False, progress=False)
    line = study.calibration.iloc[0]
    assert line["rows"] == study.rootogram.query("model == 'ensemble'")["observed"].sum() > 1450
    assert line["deaths"] == pytest.approx(survey.rows.died.mean())
    assert 2.3 < line["dispersion"] < 3.7
    assert study.verdict.overdispersed == ("hierarchical_intercept",)


def test_rows_that_share_a_plot_raise_no_false_alarm():
    """Few large plots: their rows move together, so errors by row would be far too small."""
    p_values = []
    for seed in range(6):
        table = tsuga.simulate(
            seed=seed, rows=400, groups=1, plots=10, plot_sd=0.8, rho=0, trees=20, slope_sd=0
        )
        survey = tsuga.read_survey(table, plot="plot")
        study = tsuga.run(survey, models="pooled", draws=300, repair=False, progress=False)
        p_values.append(study.calibration.filter(regex="_p$").iloc[0])
    assert np.min(p_values) > 0.01


def test_rare_deaths_in_small_plots_give_a_uniform_loo_pit():
    table = tsuga.simulate(rows=1500, groups=3).assign(n=5)
    table["died"] = np.random.default_rng(1).binomial(5, 0.02, 1500)
    study = tsuga.run(tsuga.read_survey(table), models="pooled", progress=False)
    pit = study.pit
    assert pit["ecdf"].between(pit["lower"], pit["upper"]).all()
    assert study.verdict.calibrated
    # The control: without randomising, the same rows would fail.
    assert uniformity_p(stats.binom.cdf(table["died"], 5, 0.02)) < 1e-6


def test_overdispersion_is_found_in_the_binomial_models_alone(study):
    assert set(study.verdict.overdispersed) == {name for name in study.fits if "_bb" not in name}
    assert "overdispersed for the binomial models" in str(study.verdict)
    assert study.verdict.calibrated
    counted = study.rootogram.query("model == 'ensemble'")
    assert list(counted["observed"]) == list(np.bincount(study.survey.rows.died))


def test_the_ensembles_score_is_not_that_of_the_rows_that_chose_its_weights(study):
    elpd = study.pointwise.pivot(index="line", columns="model", values="elpd_loo")
    in_sample = np.log(np.exp(elpd) @ study.comparison.set_index("model")["weight_stacking"]).sum()
    cross_fitted = study.calibration.set_index("model").loc["ensemble", "elpd"]
    assert in_sample - 8 < cross_fitted < in_sample - 0.01
