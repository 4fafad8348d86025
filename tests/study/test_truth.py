"""Surveys simulated here, without the package's help, give back their parameters."""

import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats
from scipy.optimize import brentq
from scipy.special import expit, softmax

import tsuga


def simulated(rho, timed, plots, size=500):
    rng = np.random.default_rng(11)
    table = pd.DataFrame(
        {
            "year": rng.integers(6, size=size),
            "n": rng.integers(5, 25, size),
            "dbh": rng.lognormal(3, 0.6, size),
            "soil": rng.choice(["clay", "sand"], size),
            "plot": rng.integers(50, size=size),
            "years": rng.choice([1, 5, 20], size) if timed else 1,
        }
    )
    eta = (-2.5 if timed else 0) - 0.5 * np.log(table["dbh"]) + 0.4 * (table["soil"] == "sand")
    p = 1 - expit(-eta - plots * rng.normal(0, 0.5, 50)[table["plot"]]) ** table["years"]
    table["died"] = rng.binomial(
        table["n"], rng.beta(p / rho - p, (1 - p) * (1 / rho - 1)) if rho else p
    )
    return table


@pytest.mark.parametrize("rho", [0, 0.15])
@pytest.mark.parametrize("timed", [False, True])
@pytest.mark.parametrize("plots", [False, True])
def test_true_parameters_come_back(rho, timed, plots, mcse):
    options = {"interval": "years", "interval_unit": "years"} if timed else {}
    options |= {"plot": "plot"} if plots else {}
    survey = tsuga.read_survey(
        simulated(rho, timed, plots), predictor=["log(dbh)", "soil"], **options
    )
    name = "pooled_bb" if rho else "pooled"
    study = tsuga.run(survey, models=name, chains=2, draws=500, repair=False, progress=False)
    draws, (mean, sd) = study.fits[name].draws, np.array([(t.mean, t.sd) for t in survey.terms]).T
    slopes = draws["b"] / sd[:, None]
    estimates = {"a": draws["a"] - mean @ slopes, "log(dbh)": slopes[0], "sand": slopes[1]}
    truths = {"a": -2.5 * timed, "log(dbh)": -0.5, "sand": 0.4}
    truths |= ({"rho": rho} if rho else {}) | ({"u_sig": 0.5} if plots else {})
    assert set(draws) - {"b", "u"} == set(truths) - {"log(dbh)", "sand"}
    for key, truth in truths.items():
        own = (dict(draws) | estimates)[key]
        assert abs(own.mean() - truth) < 3 * own.std() + 4.5 * mcse(own, 2), key
    assert draws["b"].std(axis=1).max() < 0.1
    sand = study.effects.query("model == @name and variable == 'soil'")
    assert sand["median"].item() == pytest.approx(np.exp(np.median(slopes[1])))


def test_the_annual_rate_comes_back_from_mixed_intervals():
    rng = np.random.default_rng(4)
    table = pd.DataFrame({"n": 40, "months": rng.choice([12, 60, 240], 300), "year": 2020})
    table["died"] = rng.binomial(40, 1 - 0.98 ** (table["months"] / 12))
    survey = tsuga.read_survey(table, predictor="none", interval="months", interval_unit="months")
    study = tsuga.run(survey, models="pooled,pooled_bb", progress=False)
    new = study.predict(pd.DataFrame({"year": [2020]}), horizon=10).set_index("model")
    assert new.loc["ensemble", "annual_rate"] == pytest.approx(0.02, abs=0.001)
    assert new.loc["ensemble", "probability"] == pytest.approx(1 - 0.98**10, abs=0.01)
    assert study.groups["observed"].iloc[0] == pytest.approx(0.02, abs=0.001)
    with pytest.raises(tsuga.InputError, match="horizon"):
        study.predict(pd.DataFrame({"year": [2020]}))


@pytest.mark.parametrize("name", ["pooled", "unpooled"])
def test_flat_priors_agree_with_statsmodels(name, mcse):
    table = simulated(0, False, False)
    survey = tsuga.read_survey(table, predictor=["log(dbh)", "soil"])
    flat = dict.fromkeys(("intercept", "slope"), "normal(0, 1000)")
    study = tsuga.run(survey, models=name, priors=flat, progress=False)
    intercepts = np.eye(6)[table["year"]] if name == "unpooled" else np.ones((500, 1))
    design = np.column_stack([np.log(table["dbh"]), table["soil"] == "sand", intercepts])
    outcome = np.column_stack([table["died"], table["n"] - table["died"]])
    glm = sm.GLM(outcome, design, sm.families.Binomial()).fit()
    ours = study.parameters[study.parameters["parameter"].str.startswith("b_per_unit")]
    sds = np.array([[column.sd] for column in survey.terms])
    slopes = study.fits[name].draws["b"] / sds
    # With thousands of deaths the posterior is normal around the estimate, to about 0.02 of an sd.
    error, spread = mcse(slopes), (slopes - slopes.mean(axis=1, keepdims=True)) ** 2
    assert (np.abs(ours["mean"] - glm.params[:2]) < 4.5 * error + 0.02 * glm.bse[:2]).all()
    assert (np.abs(ours["sd"] ** 2 - glm.bse[:2] ** 2) < 4.5 * mcse(spread)).all()
    low, high = map(float, re.findall(r"[\d.]+", study.effects["change"][0]))
    assert [low, high] == pytest.approx(list(table["dbh"].quantile([0.25, 0.75])), abs=0.6)
    assert study.effects["median"][0] == pytest.approx((high / low) ** np.median(slopes[0]))


@pytest.mark.parametrize(
    ("change", "note"),
    [
        (lambda t: t.assign(died=t["died"] * (t["year"] != 1997)), "no deaths"),
        (lambda t: t.assign(died=t["died"].mask(t["year"] == 1997, t["n"])), "no survivors"),
        (lambda t: t.assign(year=t["year"].mask(t.index == 0, 1900)), "one row"),
        (lambda t: t.assign(year=2000), "one group"),
        (lambda t: t.assign(tot_annual_pp=t["year"] * 2.0), "confounded"),
    ],
)
def test_thin_data_give_finite_answers_with_the_caveat(change, note):
    survey = tsuga.read_survey(change(tsuga.simulate(seed=8, rows=24, groups=3, rho=0)))
    models = "unpooled,hierarchical_bb"
    study = tsuga.run(survey, models=models, chains=2, draws=400, progress=False)
    assert np.isfinite(study.comparison[["elpd_loo", "waic", "dic", "weight_stacking"]]).all().all()
    assert np.isfinite(study.parameters["mean"]).all()
    assert note in study.summary()


def test_small_groups_rates_match_integration(mcse):
    table = tsuga.simulate(seed=4, rows=40, groups=10, rho=0, trees=3)
    survey = tsuga.read_survey(table, predictor="none")
    study = tsuga.run(survey, models="hierarchical_intercept", repair=False, progress=False)
    mu, sd, z = np.linspace(-5, 1, 81), np.linspace(0.01, 4, 80), np.linspace(-7, 7, 71)
    p = expit(mu[:, None, None] + sd[:, None] * z)
    counts = table.groupby("year")[["died", "n"]].sum().to_numpy()
    joint = np.array([p**died * (1 - p) ** (n - died) * stats.norm.pdf(z) for died, n in counts])
    log_prior = stats.norm.logpdf(mu, 0, 2.5)[:, None] + stats.halfnorm.logpdf(sd)
    mass = softmax(log_prior + np.log(joint.sum(axis=-1)).sum(axis=0))
    exact = (mass * (joint * p).sum(axis=-1) / joint.sum(axis=-1)).sum(axis=(1, 2))
    error = mcse(expit(study.fits["hierarchical_intercept"].thinned(1000).draws["a"]))
    assert (np.abs(study.groups["rate"] - exact) < 4.5 * error).all()
    assert (4.5 * error < 0.15 * exact).all()


def test_a_groups_rate_is_averaged_over_its_own_trees(logits):
    survey = tsuga.read_survey(
        simulated(0, True, True),
        predictor="log(dbh)",
        plot="plot",
        interval="years",
        interval_unit="years",
    )
    study = tsuga.run(survey, models="unpooled", chains=2, draws=100, repair=False, progress=False)
    rows = survey.rows
    deaths = rows.trials[:, None] * (
        1 - expit(-logits(study.fits["unpooled"].draws, rows)) ** rows.years[:, None]
    )
    for line, own in zip(
        study.groups.itertuples(), np.eye(6, dtype=bool)[:, rows.group.codes], strict=True
    ):

        def excess(rate, total, own=own):
            return rows.trials[own] @ (1 - (1 - rate) ** rows.years[own]) - total

        rates = [brentq(excess, 0, 1, (total,)) for total in deaths[own].sum(axis=0)]
        assert (line.rate, line.upper) == pytest.approx((np.mean(rates), np.quantile(rates, 0.95)))
        assert line.observed == pytest.approx(brentq(excess, 0, 1, (rows.died[own].sum(),)))


def test_a_survey_with_no_deaths_gives_a_small_finite_rate():
    survey = tsuga.read_survey(tsuga.simulate(rows=30, groups=3).assign(died=0))
    study = tsuga.run(survey, models="unpooled,hierarchical_bb", draws=400, progress=False)
    assert study.groups.query("model == 'hierarchical_bb'")["median"].between(1e-4, 0.1).all()
    assert np.isfinite(study.comparison["elpd_loo"]).all()
    assert "No tree died" in study.summary()


def test_one_row_is_refused():
    with pytest.raises(tsuga.InputError, match="one row"):
        tsuga.run(tsuga.read_survey(tsuga.simulate(rows=1, groups=1), predictor="none"))
