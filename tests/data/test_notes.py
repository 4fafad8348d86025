from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tsuga.data.read import read_survey

CASES = Path(__file__).parents[1] / "cases"


def test_the_account_gives_ranges_in_the_predictors_own_units(plots):
    plots["dbh"] = np.r_[np.nan, np.linspace(5.1234, 59.876, 29)]
    terms = ["poly(dbh, 2)", "soil", "year"]
    text = read_survey(plots, predictor=terms, missing="indicator").describe()
    assert "dbh: 5.12 to 59.9; missing in 1 row\n" in text
    assert "soil: clay, peat, sandy loam\n" in text
    assert "year: 2,001 to 2,011\n" in text


def test_a_level_with_no_death_is_named():
    table = pd.read_csv(CASES / "separation.csv")
    level = table.groupby("treatment")["died"].sum().idxmin()
    survey = read_survey(table, group="none", predictor="treatment")
    (caution,) = survey.cautions
    assert caution.startswith(f"No tree died where treatment is {level} (")
    assert caution in survey.notes
    flipped = table.assign(died=table["n"] - table["died"], on=(table["treatment"] == level) * 1)
    (caution,) = read_survey(flipped, group="none", predictor="on").cautions
    assert caution.startswith("Every tree died where on is 1 (")


@pytest.mark.parametrize("terms", ["tot_annual_pp + inches", "cr(tot_annual_pp, 3) + log(inches)"])
def test_nearly_collinear_predictors_are_named(terms):
    (caution,) = read_survey(CASES / "near_collinear.csv", predictor=[terms, "n"]).cautions
    assert caution.startswith("tot_annual_pp, inches are nearly collinear")


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("term", ["bs(a, df=8) + b", "a + a**2 + a**3 + b", "a*soil + b*soil"])
def test_a_predictors_own_columns_raise_no_alarm(seed, term):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"a": rng.normal(1000, 10, 200), "b": rng.lognormal(size=200)})
    table["soil"] = rng.choice(["chalk", "clay", "sand"], 200, p=[0.04, 0.48, 0.48])
    table = table.assign(n=20, died=rng.binomial(20, 0.2, 200))
    assert read_survey(table, group="none", predictor=term).cautions == ()
