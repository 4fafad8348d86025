import numpy as np
import pandas as pd
import pytest

from tsuga.data.read import read_survey
from tsuga.errors import InputError

NEW = pd.DataFrame({"Year": [2030, 2006, 2030], "tot_annual_pp": [1100, 5000, 1000]})


def test_new_rows_use_the_surveys_scale_and_labels(plots):
    new = read_survey(plots, plot="plot").read_new(NEW)
    rain = plots.tot_annual_pp
    np.testing.assert_allclose(new.rows.x[:, 0], (NEW.tot_annual_pp - rain.mean()) / rain.std())
    assert new.groups == ("2001", "2006", "2011", "2030")
    assert (list(new.rows.group.codes), new.rows.group.size) == ([3, 1, 3], 3)
    assert (list(new.rows.plot.codes), new.rows.plot.size, len(new.plots)) == ([10, 11, 12], 10, 13)
    assert list(new.outside) == [False, True, False]
    assert (list(new.rows.trials), list(new.rows.died)) == ([10] * 3, [0] * 3)


@pytest.mark.parametrize(
    "term", ["bs(dbh, df=5)", "cr(dbh, df=3)", "poly(dbh, 2)", "scale(dbh)", "soil*log(dbh)"]
)
def test_encoding_is_reused_row_by_row(plots, term):
    plots.loc[2, "dbh"] = np.nan
    survey = read_survey(plots, predictor=term, missing="indicator")
    for row in (0, 2, 7):
        np.testing.assert_allclose(
            survey.read_new(plots[row : row + 1]).rows.x[0], survey.rows.x[row], 0, 1e-12
        )
    far = survey.read_new(plots[:2].assign(dbh=[0.1, 900]))
    assert np.isfinite(far.rows.x).all()
    assert far.outside.all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d: d.drop(columns="year"), "no column 'year'"),
        (lambda d: d.drop(columns="dbh"), "no column 'dbh'"),
        (lambda d: d.assign(dbh=d.dbh.mask(d.index == 1)), "missing dbh on line 3"),
        (lambda d: d.assign(n=d.n.mask(d.index == 1)), "missing n on line 3"),
        (lambda d: d.assign(soil="chalk"), r"no such level.*line 2 \(chalk\)"),
        (lambda d: d.assign(dbh=-1), "undefined"),
        (lambda d: d.assign(sp="Acer"), r"only sp = Tsuga.*line 2 \(Acer\)"),
    ],
)
def test_rows_that_cannot_be_predicted_are_refused(plots, change, message):
    survey = read_survey(plots.assign(species="Tsuga"), predictor=["log(dbh)", "soil"])
    with pytest.raises(InputError, match=message):
        survey.read_new(change(plots))


def test_a_fit_to_some_years_predicts_the_others(plots):
    survey = read_survey(plots, where={"year": [2001, 2006]})
    assert survey.read_new(NEW).groups == ("2001", "2006", "2030")


def test_further_missing_codes_reach_new_rows_and_hold_outs(plots):
    survey = read_survey(plots, na=[7777])
    plots.loc[1, "tot_annual_pp"] = 7777
    with pytest.raises(InputError, match="missing tot_annual_pp on line 3"):
        survey.read_new(plots)
    assert list(survey.read_new(plots, outcomes=True).account.dropped.line) == [3]


def test_new_rows_of_one_genus_find_the_surveys_full_names():
    table = pd.DataFrame({"genus": ["Abies", "Quercus"], "species": "alba", "n": 9, "died": 1})
    survey = read_survey(table, group="species", predictor="none")
    new = survey.read_new(table[1:])
    assert (new.groups, list(new.rows.group.codes)) == (("Abies alba", "Quercus alba"), [1])


def test_horizon(plots):
    survey = read_survey(plots, interval="months", interval_unit="months")
    np.testing.assert_array_equal(survey.read_new(plots).rows.years, plots.months / 12)
    assert set(survey.read_new(plots, horizon=5).rows.years) == {5}
    with pytest.raises(InputError, match="horizon="):
        survey.read_new(NEW)
    with pytest.raises(InputError, match="above 0"):
        survey.read_new(NEW, horizon=float("nan"))
    with pytest.raises(InputError, match="no census intervals"):
        read_survey(plots).read_new(NEW, horizon=5)


def test_tree_rows_predict_one_tree(plots):
    survey = read_survey(plots, status="soil", dead="clay", alive="*")
    assert list(survey.read_new(NEW).rows.trials) == [1, 1, 1]


def test_hold_out_is_filtered_and_cleaned(plots):
    plots["species"] = np.resize(["Tsuga", "Acer"], 30)
    survey = read_survey(plots[:20], species="Tsuga")
    plots.loc[22, "tot_annual_pp"] = np.nan
    new = survey.read_new(plots[20:], outcomes=True)
    assert list(new.rows.died) == list(plots.died[[20, 24, 26, 28]])
    assert (list(new.account.dropped.line), new.account.filtered) == ([4], 5)
