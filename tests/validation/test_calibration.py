import numpy as np
import pytest
from scipy import stats

import tsuga
from tsuga.stats.uniformity import uniformity_p
from tsuga.validation.checks import Checks, two_sided_p


@pytest.mark.parametrize(("n", "p"), [(5, 0.02), (12, 0.3)])
def test_checks_of_a_true_model_rarely_raise_alarms_and_those_of_a_false_one_do(n, p):
    rng = np.random.default_rng(0)
    table = np.tile(stats.binom.pmf(np.arange(n + 1), n, p), (200, 1))
    alarms = []
    for _ in range(600):
        checks = Checks.of(table, rng.binomial(n, p, 200), rng.random(200))
        ps = [
            two_sided_p(*sums, step) for sums, step in zip(checks.sums, (1, 1, 0, 1), strict=True)
        ]
        alarms.append(np.array([stats.kstest(checks.pit, "uniform").pvalue, *ps]) < 0.05)
    assert np.mean(alarms, axis=0).max() < 0.075
    wrong = Checks.of(table, rng.binomial(n, 3 * p, 200) * (rng.random(200) < 0.9), rng.random(200))
    assert max(two_sided_p(*sums, 1) for sums in wrong.sums) < 0.01


def test_expected_coverage_is_what_a_discrete_interval_holds():
    table = stats.binom.pmf(np.arange(6), 5, 0.02)[None]
    checks = Checks.of(table, np.array([0]), np.array([0.5]))
    assert checks.sums[0, 1] == pytest.approx(stats.binom.cdf(1, 5, 0.02))
    assert checks.sums[1, 1] == pytest.approx(0.98**5)
    assert checks.pit[0] == pytest.approx(0.98**5 / 2)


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
