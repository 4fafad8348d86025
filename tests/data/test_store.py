import json
from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest

from tsuga.data.read import read_survey
from tsuga.data.store import load_survey, save_survey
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
    save_survey(survey, tmp_path)
    for table in tmp_path.glob("*.csv"):
        table.write_text("sorted, edited and saved by a spreadsheet")
    loaded = load_survey(tmp_path)
    np.testing.assert_equal(asdict(loaded.rows), asdict(survey.rows))
    for name in ("groups", "plots", "terms", "options", "digest", "notes"):
        assert getattr(loaded, name) == getattr(survey, name)
    assert loaded.describe() == survey.describe()
    pd.testing.assert_frame_equal(loaded.covariates, survey.covariates)
    pd.testing.assert_frame_equal(loaded.account.dropped, survey.account.dropped)
    np.testing.assert_array_equal(loaded.read_new(plots[:2]).rows.x, survey.rows.x[:2])


def test_the_same_survey_gives_the_same_bytes(plots, tmp_path):
    save_survey(read_survey(plots, predictor="cr(dbh, 3)*C(year) + poly(n, 2)"), tmp_path / "a")
    save_survey(load_survey(tmp_path / "a"), tmp_path / "b")
    for name in ("state/survey.json", "state/survey.npz", "survey.csv"):
        assert (tmp_path / "a" / name).read_bytes() == (tmp_path / "b" / name).read_bytes()


@pytest.mark.parametrize("name", ["state/survey.json", "state/survey.npz"])
@pytest.mark.parametrize("kept", [0, 300])
def test_damaged_state_is_refused_by_name(plots, tmp_path, name, kept):
    save_survey(read_survey(plots), tmp_path)
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:kept])
    with pytest.raises(InputError, match=f"because {name} is"):
        load_survey(tmp_path)


@pytest.mark.parametrize("change", [{"code": "print(v0)"}, {"knots": [5, 20, 60]}])
def test_an_edited_encoding_is_refused_and_cannot_run_code(plots, tmp_path, capsys, change):
    save_survey(read_survey(plots, predictor="bs(dbh, df=4)"), tmp_path)
    content = json.loads((tmp_path / "state/survey.json").read_text())
    content["design"]["transforms"][0] |= change
    (tmp_path / "state/survey.json").write_text(json.dumps(content))
    with pytest.raises(InputError, match=r"state/survey\.json"):
        load_survey(tmp_path)
    assert capsys.readouterr().out == ""
