"""What can be asked of a run of formulas."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from arviz_stats import loo
from scipy import stats
from scipy.special import expit, logsumexp

import tsuga
from tsuga.check.recovery import resize
from tsuga.cli.main import main
from tsuga.compare.evidence import marginal_likelihood, why_not
from tsuga.data.contrasts import contrasts
from tsuga.data.titles import Labels
from tsuga.study import stages

FORMULAS = {
    "line": "rain + (1 | year)",
    "curve": "s(rain, k=5) + (1 | year)",
    "slopes": "rain + (1 + rain | year)",
}
PRIORS = {"b_per_unit[Rain]": "normal(0, 0.01)", "sd[1 | year]": "half_normal(0.5)"}
QUICK = {"family": "binomial", "chains": 2, "draws": 500, "repair": False, "progress": False}


@pytest.fixture(scope="module")
def table():
    rng, row = np.random.default_rng(2), np.arange(60)
    rain, year = rng.uniform(800, 1400, 60).round(), 2001 + row % 5
    eta = -2.5 + 2 * ((rain - 1100) / 300) ** 2 + np.array([-0.5, 0.4, 0, 0.6, -0.4])[row % 5]
    columns = {"rain": rain, "year": year, "site": row // 15, "plot": row // 5 % 3}
    return pd.DataFrame(columns | {"n": 20, "died": rng.binomial(20, expit(eta))})


@pytest.fixture(scope="module")
def run(table):
    survey = tsuga.read_survey(table, predictor="none")
    return tsuga.run(survey, formula=FORMULAS, priors=PRIORS, **QUICK)


@pytest.fixture
def fitted_models(monkeypatch):
    """The names of the models that a run goes on to sample."""
    names, fit_all = [], stages.fit_all

    def recording(runner, stage, problems):
        names.extend(problem.model.name for problem in problems)
        return fit_all(runner, stage, problems)

    monkeypatch.setattr(stages, "fit_all", recording)
    return names


def test_the_printed_model(run, table):
    assert str(run.fits["slopes"]).splitlines() == [
        "slopes: rain + (1 + rain | year)",
        "  died ~ binomial(trees, p)",
        "  logit(p) = a + b[rain] * rain + u[year, 1|year] + u[year, rain|year] * rain",
        "  u[year, 1|year] ~ normal(0, sd[1|year])",
        "  u[year, rain|year] ~ normal(0, sd[rain|year])",
        "  a ~ normal(0, 2.5)",
        f"  b[rain] ~ normal(0, {0.01 * table['rain'].std():.6g})",
        "  sd[1|year] ~ half_normal(0.5)",
        "  sd[rain|year] ~ half_normal(1)",
        "  cor[1,rain|year] ~ lkj(2)",
        "  Each predictor is centred on its mean and scaled; see `scaling` in manifest.json.",
    ]


def test_a_prior_reaches_its_own_term_alone(table, formula_model, fit_model, mcse):
    priors = {"b[site[2]]": "normal(1, 0.001)", "b[site]": "normal(-1, 0.001)"}
    priors |= {"b_per_unit[rain]": "normal(0.002, 1e-6)"}
    model, rows = formula_model(table, "rain + C(site) + year", priors=priors)
    draws = fit_model(model, rows, chains=1, draws=200).draws
    slopes = model.typical_slopes(draws, 5)
    np.testing.assert_allclose(
        slopes[:4].mean(axis=1), [0.002 * table["rain"].std(), -1, 1, -1], atol=0.005
    )
    assert slopes[4].std() > 0.03


def test_priors_tell_apart_columns_that_differ_by_letter_case(table, formula_model):
    model, rows = formula_model(
        table.assign(Rain=table["plot"]), "rain + Rain", priors={"b[Rain]": "normal(0, 3)"}
    )
    priors = {p.labels(rows)[0]: str(p.prior) for p in model.parameters}
    assert (priors["b[rain]"], priors["b[Rain]"]) == ("normal(0, 1)", "normal(0, 3)")


@pytest.mark.parametrize(
    ("reading", "options", "message"),
    [
        ({}, {"priors": {"b[rian]": "normal(0, 1)"}}, r"Did you mean 'b\[rain\]'"),
        ({}, {"family": "poisson"}, "no family 'poisson'"),
        ({}, {"models": "hierarchical"}, "needs groups"),
        ({}, {"models": "model1"}, "fitted without being named"),
        ({"predictor": "year"}, {}, "adds nothing to a formula"),
        ({"formula": "ensemble=rain"}, {}, "is taken"),
        ({"formula": ["x=rain", "x_bb=year"]}, {}, "is taken"),
        ({"formula": "(1 | year:site:plot)"}, {"family": "beta-binomial"}, "one row per level"),
        ({"group": "year", "unit": "year"}, {"models": "unpooled"}, "cannot predict a held-out"),
    ],
)
def test_a_run_that_cannot_be_made_is_refused(table, fitted_models, reading, options, message):
    with pytest.raises(tsuga.InputError, match=message):
        tsuga.run(tsuga.read_survey(table, **{"formula": "rain"} | reading), **options)
    assert fitted_models == []


def test_each_term_is_weighed_by_the_formulas_that_differ_in_it(run):
    terms = run.terms.set_index("model")
    assert terms["terms"].to_dict() == {
        "curve": "s(rain, k=5)",
        "slopes": "(rain | year) + cor(1, rain | year)",
    }
    elpd = run.pointwise.pivot(index="line", columns="model", values="elpd_loo")
    gains = elpd[terms.index].sub(elpd["line"], axis=0)
    np.testing.assert_allclose(terms["elpd_gain"], gains.sum())
    np.testing.assert_allclose(terms["se_gain"], gains.std() * np.sqrt(60))
    assert list(terms["earns_place"]) == [True, False]
    assert "Adding s(rain, k=5) earns its place" in " ".join(str(run.verdict).split())


def test_a_smooths_effect_is_given_on_each_side_of_the_median(run):
    falling, rising = run.effects.query("model == 'curve'").itertuples()
    assert falling.upper < 1 < rising.lower


def test_a_contrast_moves_only_its_own_predictors_columns(table):
    formulas = ["s(rain) + s(year)", "C(site) + C(year)"]
    survey = tsuga.read_survey(table, formula=formulas)
    found = {contrast.wording: contrast.change for contrast in contrasts(survey, Labels())}
    assert "Raising year from 2001 to 2003" in found
    for wording, column in (
        ("site from 0 to 3", "site[3]"),
        ("year from 2001 to 2005", "C(year)[2005]"),
    ):
        assert [survey.rows.columns[k] for k in np.flatnonzero(found[f"Changing {wording}"])] == [
            column
        ]


def test_a_new_level_is_predicted_with_new_correlated_effects(run, table):
    draws, new = run.fits["slopes"].draws, pd.DataFrame({"rain": 1400, "year": [2004, 2030]})
    found = run.predict(new, models="slopes", progress=False).query("model == 'slopes'")
    assert list(found["unseen_group"]) == [False, True]
    x = (1400 - table["rain"].mean()) / table["rain"].std()
    mean = draws["a"] + draws["b_rain"][0] * x
    known = expit(mean + draws["u_year"][3] + draws["u_rain_year"][3, 0] * x)
    one, other = draws["u_year_sig"], draws["u_rain_year_sig"][0] * x
    sd = np.sqrt(one**2 + 2 * draws["cor_year"][0] * one * other + other**2)
    unseen = expit(mean + sd * np.random.default_rng(0).normal(size=(200, len(sd))))
    assert found["probability"].iloc[0] == pytest.approx(known.mean())
    assert found["probability"].iloc[1] == pytest.approx(
        unseen.mean(), abs=4.5 * unseen.std() / len(sd) ** 0.5
    )


def test_a_hold_out_file_is_scored_with_new_levels_integrated_out(run, table):
    held = table[:6].assign(year=[2001, 2002, 2003, 2030, 2031, 2032])
    found = tsuga.Study(run.record).cross_validate(holdout=held, models="line", progress=False)
    draws, x = run.fits["line"].draws, (held["rain"] - table["rain"].mean()) / table["rain"].std()
    new = stats.norm.ppf(np.arange(0.5, 500) / 500)[:, None] * draws["u_year_sig"]
    effects = [*draws["u_year"][:3], new, new, new]
    masses = [
        stats.binom.pmf(died, 20, expit(draws["a"] + draws["b_rain"][0] * at + u)).mean()
        for died, at, u in zip(held["died"], x, effects, strict=True)
    ]
    assert found["elpd"].item() == pytest.approx(np.log(masses).sum(), abs=0.02)


@pytest.mark.parametrize(("scheme", "rows"), [("kfold", 60), ("group", 60), ("future", 24)])
def test_cross_validation_takes_the_first_factor_as_its_groups(run, scheme, rows):
    options = {"folds": 3, "models": "line,curve", "progress": False}
    found = tsuga.Study(run.record).cross_validate(scheme, **options)
    assert list(found["model"]) == ["curve", "line"]
    within = run.comparison.set_index("model")["elpd_loo"]["curve"] / 60
    assert found["elpd"][0] / rows == pytest.approx(within, abs=0.5)


@pytest.mark.parametrize("formula", ["(1 + rain | site)", "s(rain, k=4)"])
def test_the_evidence_is_the_mean_likelihood_under_the_prior(
    table, formula_model, fit_model, formula
):
    model, rows = formula_model(table[::10].assign(n=6, died=[0, 2, 1, 3, 2, 4]), formula)
    logs = model.total_loglik(model.draw_prior(rows, 200_000, np.random.default_rng(0)), rows)
    exact = logsumexp(logs) - np.log(len(logs))
    found = marginal_likelihood(fit_model(model, rows, chains=2), seed=0)
    error = np.hypot(found.error, stats.sem(np.exp(logs - exact)))
    assert abs(found.log_constant - exact) < 4.5 * error < 0.3


def test_the_evidence_is_refused_where_there_are_too_few_draws_for_it(run):
    assert why_not(run.fits["slopes"]) == ""
    thinned = replace(run.record, fits={"slopes": run.fits["slopes"].thinned(50)})
    with pytest.raises(tsuga.InputError, match=r"integral over 15 parameters.* 50 draws"):
        tsuga.Study(thinned).bayes_factors(progress=False)


def test_recovery_finds_a_curve(run):
    found = tsuga.Study(run.record).recover(surveys=1, models="line,curve", progress=False)
    right = found.query("true_model == chosen_model == 'curve'")
    assert dict(zip(right["criterion"], right["share"], strict=True)) == dict.fromkeys(
        ["dic", "waic", "loo", "bayes_factor"], 1
    )


@pytest.mark.parametrize(
    ("formula", "unit", "levels"),
    [("(1 | site/plot) + (1 | year)", "site", [8, 24, 5]), ("(1 | year:site:plot)", "row", [120])],
)
def test_a_doubled_survey_has_twice_the_levels_within_its_units(
    table, formula_model, formula, unit, levels
):
    model, rows = formula_model(table, formula, unit=unit)
    doubled = resize(rows, 2, np.random.default_rng(0))
    assert [doubled.factors[name].size for name in model.factors] == levels


@pytest.mark.filterwarnings("ignore:Estimated shape parameter")
def test_arviz_has_the_labels_and_the_same_elpd(run):
    tree = run.fits["slopes"].to_datatree()
    assert list(tree["posterior"]["u_year"]["by_year"]) == [str(year) for year in range(2001, 2006)]
    assert list(tree["posterior"]["cor_year"]["cor_year_term"]) == ["1,rain|year"]
    ours = run.comparison.set_index("model")["elpd_loo"]["slopes"]
    assert loo(tree).elpd == pytest.approx(ours, abs=0.5)


def test_a_saved_run_predicts_alike_and_takes_another_formula(run, table, tmp_path, fitted_models):
    tsuga.Study(run.record).save(tmp_path, report=False)
    loaded, new = tsuga.load(tmp_path), table[:3].assign(year=[2001, 2002, 2030], rain=1500)
    pd.testing.assert_frame_equal(*(each.predict(new, progress=False) for each in (run, loaded)))
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "terms.csv"), run.terms, check_dtype=False)
    assert list(map(str, loaded.fits.values())) == list(map(str, run.fits.values()))
    with pytest.raises(tsuga.InputError, match="data="):
        loaded.add("rain")
    with pytest.raises(tsuga.InputError, match="does not give the rows"):
        loaded.add("rain", data=table.assign(died=table["died"] // 2))
    wider = loaded.add("bare=rain", data=table, progress=False)
    assert fitted_models == ["bare"]
    assert "(1 | year)" in list(wider.terms["terms"])


def test_an_added_formula_is_fitted_alone_and_as_it_would_be_alone(run, table, fitted_models):
    formula = "more=rain + C(site) + (1 | year)"
    wider = run.add(formula, progress=False)
    assert fitted_models == ["more"]
    old = wider.pointwise.query("model != 'more'")
    np.testing.assert_array_equal(old["elpd_loo"], run.pointwise["elpd_loo"])
    alone = tsuga.run(tsuga.read_survey(table, formula=formula), priors=PRIORS, **QUICK)
    np.testing.assert_allclose(wider.fits["more"].draws["b"], alone.fits["more"].draws["b"])
    with pytest.raises(tsuga.InputError, match="Two formulas are named line"):
        run.add("line=year")
    with pytest.raises(tsuga.InputError, match="cannot use line 2"):
        run.add("gappy", data=table.assign(gappy=table["rain"].where(table.index > 0)))


def test_a_unit_with_several_effects_has_every_model_scored_by_folds(table):
    survey = tsuga.read_survey(table, formula=["rain", "rain + (1 | site/plot)"], unit="site")
    found = tsuga.run(survey, **QUICK)
    assert list(found.pointwise["method"]) == ["kfold"] * 8
    assert set(found.comparison["unit"]) == {"site"}


def test_by_fits_the_formula_to_each_part_in_each_family(table, tmp_path):
    table.assign(half=table["site"] // 2).to_csv(tmp_path / "plots.csv", index=False)
    options = "--by half --family binomial --family disturbance --no-repair --no-report --chains 2"
    formula, out = ["--formula", "m=poly(rain, 2) + (1 | site)"], tmp_path / "out"
    arguments = [str(tmp_path / "plots.csv"), "--out", str(out), "--draws", "600", *formula]
    assert main(["run", *arguments, *options.split()]) == 0
    folders = pd.read_csv(out / "summary.csv", index_col="value")["folder"]
    for half in (0, 1):
        found = tsuga.load(out / folders[half])
        assert list(found.fits) == ["m", "m_disturbance"]
        assert found.survey.rows.factors["by_site"].labels == (str(2 * half), str(2 * half + 1))


def test_the_study_file_of_a_study_built_in_steps_fits_all_its_models(table, tmp_path):
    table.to_csv(tmp_path / "plots.csv", index=False)
    survey = tsuga.read_survey(tmp_path / "plots.csv", formula="a=1")
    options = {"draws": 200, "repair": False, "progress": False}
    first = tsuga.run(survey, family="beta-binomial", **options)
    first.add("b=rain", family="binomial", progress=False).save(tmp_path / "run", report=False)
    assert "has only a_bb, b." in (tmp_path / "run" / "study.toml").read_text()
    again = tsuga.run_file(tmp_path / "run" / "study.toml", progress=False)
    assert set(again.fits) == {"a_bb", "b", "a", "b_bb"}
