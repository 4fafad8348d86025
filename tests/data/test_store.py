import json

import numpy as np
import pandas as pd
import pytest

from tsuga.data import load_survey, read_survey
from tsuga.errors import InputError


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"group": "none", "predictor": "none"},
        {"predictor": ["cr(dbh, 3)", "soil", "line"], "missing": "indicator", "plot": "plot"},
        {
            "status": "soil",
            "dead": "clay",
            "alive": "*",
            "interval": "months",
            "interval_unit": "days",
        },
        {"predictor": ["C(plot)", "log(`a b`)"], "where": {"soil": ["peat", "clay"]}},
    ],
)
def test_a_saved_survey_comes_back_the_same(plots, tmp_path, options):
    plots["year"] = np.resize(["0101", "101", "None", "=1+1", "'é", "1.10"], 30)
    plots["plot"] = np.resize(["01", "1", "-2"], 30)
    plots["line"] = plots["a b"] = plots.tot_annual_pp / 7
    plots.loc[3, ["dbh", "soil"]] = plots.loc[5, "died"] = np.nan
    survey = read_survey(plots, **options)
    survey.save(tmp_path)
    loaded = load_survey(tmp_path)
    for name, value in vars(survey.rows).items():
        np.testing.assert_array_equal(getattr(loaded.rows, name), value)
    for name in ("groups", "plots", "terms", "options", "digest", "notes"):
        assert getattr(loaded, name) == getattr(survey, name)
    assert loaded.describe() == survey.describe()
    pd.testing.assert_frame_equal(loaded.covariates, survey.covariates)
    pd.testing.assert_frame_equal(loaded.account.dropped, survey.account.dropped)
    np.testing.assert_array_equal(loaded.read_new(plots[:2]).rows.x, survey.rows.x[:2])


def test_changed_files_are_refused(plots, tmp_path):
    read_survey(plots).save(tmp_path)
    table = tmp_path / "survey.csv"
    table.write_text("\n".join(table.read_text().splitlines()[:-1]))
    with pytest.raises(InputError, match="not what was saved"):
        load_survey(tmp_path)
    with pytest.raises(InputError, match="cannot be loaded"):
        load_survey(tmp_path / "nowhere")


def test_a_saved_term_cannot_run_code(plots, tmp_path, capsys):
    read_survey(plots).save(tmp_path)
    content = json.loads((tmp_path / "survey.json").read_text())
    content["options"]["predictor"] = ["print(tot_annual_pp)"]
    (tmp_path / "survey.json").write_text(json.dumps(content))
    with pytest.raises(InputError, match="cannot be used"):
        load_survey(tmp_path)
    assert capsys.readouterr().out == ""
