"""The table of estimates, and the user's labels in effects.csv."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import tsuga
from tsuga.data.contrasts import contrasts
from tsuga.data.titles import Labels


def test_every_survey_wide_parameter_is_named_in_words(spatial):
    terms = spatial.estimates.groupby("section")["term"].agg(set)
    assert terms["Fixed effects"] == {
        "Intercept",
        "Slope of rainfall (per 100 mm)",
        "Effect of soil type peat (against clay)",
        "Slope of easting (per 100 m)",
        "Slope of y (per 10 units)",
    }
    assert terms["Variance components"] == {
        "Wiggliness of s(easting, y, k=8)",
        "Variation in the intercept by study site",
        "Variation in the slope of rainfall by study site (per 100 mm)",
        "Correlation of the intercept and the slope of rainfall by study site",
    }


def test_slopes_and_their_variation_are_in_the_stated_units(spatial, stands):
    table = spatial.estimates.set_index("parameter")
    standard = spatial.parameters.set_index("parameter")
    numbers, step = ["median", "lower", "upper", "mean", "sd"], 100 / stands["rain"].std()
    for name, scale in {"b[rain]": step, "sd[rain|site]": step, "sd[1|site]": 1}.items():
        found, given = (each.loc[name, numbers].astype(float) for each in (table, standard))
        np.testing.assert_allclose(found, scale * given)
    peat = table.loc["b[soil[peat]]"]
    assert abs(peat["mean"] - 1) < 4 * peat["sd"] < 0.6  # as simulated


def test_it_is_saved_without_a_report_and_users_text_stays_text(spatial, tmp_path):
    labels = Labels((("rain", "<b>a|b</b> *c* (mm)"),))
    record = replace(spatial.record, request=replace(spatial.record.request, labels=labels))
    tsuga.Study(record).save(tmp_path, report=False)
    table = pd.read_csv(tmp_path / "estimates.csv")
    pd.testing.assert_frame_equal(
        table.iloc[:, :9], tsuga.load(tmp_path).estimates.iloc[:, :9], check_dtype=False
    )
    text = (tmp_path / "estimates.md").read_text(encoding="utf-8")
    line = table.set_index("parameter").loc["b[rain]"]
    cells = f"{line['median']:z.2f} | {line['lower']:z.2f} to {line['upper']:z.2f}"
    assert rf"| Slope of \<b\>a\|b\</b\> \*c\* (per 100 mm) | {cells} |" in text
    assert "| Term | Median | 80% interval |" in text


def test_labels_replace_columns_in_an_effect_and_leave_levels():
    table = tsuga.simulate(rows=41).assign(dbh=np.linspace(0, 4000, 41), age=np.arange(1, 42))
    table["to"] = np.resize(["dbh", "oak"], 41)
    survey = tsuga.read_survey(table, predictor=["dbh", "log(age) * to"])
    labels = Labels((("dbh", "Diameter (mm)"), ("to", "Kind"), ("age", "Age (years)")))
    assert {contrast.wording for contrast in contrasts(survey, labels)} == {
        "Each 1,000 mm more diameter",
        "Raising age from 11 years to 31 years where kind is dbh",
        "Raising age from 11 years to 31 years where kind is oak",
        "Changing kind from dbh to oak where age is 21 years",
    }
    table.loc[:3, "dbh"] = np.nan
    survey = tsuga.read_survey(table, predictor="dbh", missing="indicator")
    assert "Lacking diameter" in {contrast.wording for contrast in contrasts(survey, labels)}


def test_an_interaction_is_per_the_same_amount_as_its_main_effect(stands):
    survey = tsuga.read_survey(stands, formula="m=rain * soil")
    options = {"family": "binomial", "draws": 200, "repair": False, "progress": False}
    study = tsuga.run(survey, label={"rain": "Rain (mm)"}, **options)
    line = study.estimates.set_index("parameter").loc["b[rain:soil[peat]]"]
    per_unit = study.parameters.set_index("parameter")["mean"]["b_per_unit[rain:soil[peat]]"]
    assert line["term"].endswith("(per 100 mm)")
    assert line["mean"] == pytest.approx(100 * per_unit)


def test_a_label_goes_to_the_column_of_exactly_that_name():
    assert Labels.of("n=Trees", ["n", "N"]).texts == (("n", "Trees"),)
