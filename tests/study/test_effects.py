import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy.special import expit
from statsmodels.genmod.families import Binomial

import tsuga
from tsuga.record.request import Request

CASES = Path(__file__).parents[1] / "cases"


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(5)
    table = pd.DataFrame({"n": 30, "elev": rng.normal(1500, 100, 300), "year": 2020})
    table["soil"], table["burned"] = rng.choice(["clay", "sand"], 300), rng.integers(2, size=300)
    z = (table["elev"] - 1500) / 100
    eta = -1.5 + np.where(table["soil"] == "sand", -0.5, 0.4) * z + 0.3 * z**2 + table["burned"]
    return table.assign(died=rng.binomial(30, expit(eta)))


def run(table, predictor, models="pooled"):
    survey = tsuga.read_survey(table, predictor=predictor)
    return tsuga.run(survey, models=models, draws=2000, repair=False, progress=False)


def test_a_predictors_origin_and_units_change_nothing(table):
    moved = table.assign(elev=(table["elev"] - 1400) / 3)
    x, same = (
        tsuga.read_survey(t, predictor=["elev*soil", "elev**2"]).rows.x for t in (table, moved)
    )
    np.testing.assert_allclose(x, same, atol=1e-8)


def test_interactions_and_powers_far_from_zero_match_maximum_likelihood(table):
    study = run(table, ["elev*soil", "elev**2", "burned"])
    formula = "died + I(n - died) ~ elev * soil + I(elev**2) + burned"
    glm = smf.glm(formula, table, family=Binomial()).fit()
    effects = study.effects.query("model == 'pooled'").set_index("change")["median"]
    # Within a quarter of a standard error: Monte Carlo error is a sixteenth of that.
    gap = np.log(effects["Raising burned from 0 to 1"]) - glm.params["burned"]
    assert abs(gap) < 0.25 * glm.bse["burned"]
    by_soil = effects.filter(like="Raising elev")
    assert len(by_soil) == 2
    for change, ratio in by_soil.items():
        *ends, soil = re.findall(r"[\d,.]+|\w+$", change.replace(",", ""))
        new = pd.DataFrame({"elev": np.array(ends, float), "soil": soil, "burned": 0})
        low, high = glm.predict(new, which="linear")
        assert ratio == pytest.approx(np.exp(high - low), rel=0.02)


def test_a_narrow_range_far_from_zero_is_labelled_as_it_is(table):
    study = run(table.assign(when=2004 + table.index % 5), "log(when)")
    assert study.effects["change"][0] == "Raising when from 2005 to 2007"


def test_with_one_group_the_effect_is_that_groups(table):
    asked = Request.of(tsuga.read_survey(table, predictor="burned")).models
    assert [model.name for model in asked] == ["pooled", "pooled_bb"]
    effects = run(table, "burned", models="pooled,hierarchical").effects
    np.testing.assert_allclose(effects["lower"], effects["lower"][0], rtol=0.02)


def test_the_effect_of_a_logarithm_is_what_its_draws_give():
    study = run(CASES / "log_effect_400.csv", "log(dist)")
    effect = study.effects.query("model == 'pooled'").iloc[0]
    low, high = map(float, re.findall(r"[\d.]+", effect["change"].replace(",", "")))
    slope = study.parameters.set_index("parameter")["median"]["b_per_unit[log(dist)]"]
    assert effect["median"] == pytest.approx((high / low) ** slope, rel=1e-4)
    # The posterior sd of the ratio is about 0.03, so its median is good to about 0.002.
    assert effect["median"] == pytest.approx(0.349, abs=0.01)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("rare_species", {"status": "status", "dead": "D", "group": "none", "predictor": "sp"}),
        ("rare_level", {"predictor": "soil"}),
    ],
)
def test_a_few_survivors_prove_nothing_about_their_level(name, options):
    survey = tsuga.read_survey(CASES / f"{name}.csv", **options)
    study = tsuga.run(survey, models="pooled", draws=500, repair=False, progress=False)
    rarest = survey.covariates[options["predictor"]].value_counts().idxmin()
    effects = study.effects[study.effects["change"].str.contains(rarest)]
    assert len(effects)
    assert (effects["lower"] < 1).all()
    assert (effects["upper"] > 1).all()


def test_the_manifest_alone_rebuilds_an_interaction(table, tmp_path):
    table = table.assign(a=table["elev"], b=table.index % 7 + 20)
    study = run(table, "a*b")
    study.save(tmp_path, report=False)
    scaling = json.loads((tmp_path / "manifest.json").read_text())["scaling"]
    raw = {"a": table["a"], "b": table["b"], "a:b": table["a"] * table["b"]}
    centred = {name: raw[name] - column["mean"] for name, column in scaling.items()}
    rebuilt = [
        (centred[name] - sum(c * centred[j] for j, c in column["lower_order"].items()))
        / column["sd"]
        for name, column in scaling.items()
    ]
    np.testing.assert_allclose(np.transpose(rebuilt), study.survey.rows.x, atol=1e-9)
