import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy.special import expit
from statsmodels.genmod.families import Binomial

import tsuga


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
    return tsuga.run(survey, models=models, draws=500, repair=False, progress=False)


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
    assert effects["Raising burned from 0 to 1"] == pytest.approx(
        np.exp(glm.params["burned"]), 0.01
    )
    by_soil = effects.filter(like="Raising elev")
    assert len(by_soil) == 2
    for change, ratio in by_soil.items():
        *ends, soil = re.findall(r"[\d,.]+|\w+$", change.replace(",", ""))
        new = pd.DataFrame({"elev": np.array(ends, float), "soil": soil, "burned": 0})
        low, high = glm.predict(new, which="linear")
        assert ratio == pytest.approx(np.exp(high - low), rel=0.02)


def test_a_narrow_range_far_from_zero_is_labelled_as_it_is(table):
    study = run(table.assign(when=2004 + table.index % 5), "log(when)")
    assert study.effects["change"][0] == "Raising when from 2,005 to 2,007"


def test_with_one_group_the_effect_is_that_groups(table):
    assert list(run(table, "burned", models=None).fits) == ["pooled", "pooled_bb"]
    effects = run(table, "burned", models="pooled,hierarchical").effects
    np.testing.assert_allclose(effects["lower"], effects["lower"][0], rtol=0.02)
