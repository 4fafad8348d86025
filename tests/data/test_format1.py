import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tsuga.data.format1 import load_format_1
from tsuga.data.store import load_survey, save_survey
from tsuga.errors import InputError

RELEASED = Path(__file__).parents[1] / "study" / "saved_runs"


@pytest.fixture
def run(tmp_path):
    return shutil.copytree(RELEASED / "format-1-splines" / "run", tmp_path / "run")


@pytest.mark.parametrize("name", ["splines", "interactions", "misread", "own-program"])
def test_the_columns_are_those_that_the_release_fitted(name, tmp_path):
    folder = RELEASED / f"format-1-{name}"
    fitted, old = pd.read_csv(folder / "x.csv"), load_format_1(folder / "run")
    save_survey(old, tmp_path)
    for survey in (old, load_survey(tmp_path)):
        assert [column.name for column in survey.terms] == list(fitted)
        np.testing.assert_allclose(survey.rows.x, fitted, atol=1e-11)
        np.testing.assert_allclose(survey.design.encode(old.covariates[:3]), fitted[:3], atol=1e-11)


@pytest.mark.parametrize("style", [{}, {"sep": ";", "decimal": ",", "encoding": "utf-8-sig"}])
def test_a_table_that_was_sorted_and_saved_again_still_opens(run, style):
    before = load_format_1(run)
    table = pd.read_csv(run / "survey.csv").sort_values("predictor:elev")
    table.to_csv(run / "survey.csv", index=False, lineterminator="\r\n", float_format="%g", **style)
    after = load_format_1(run)
    np.testing.assert_array_equal(after.rows.x, before.rows.x)
    np.testing.assert_array_equal(after.rows.line, before.rows.line)


@pytest.mark.parametrize(
    "change",
    [
        lambda table: table[:-1],
        lambda table: table.assign(died=1 - table["died"]),
        lambda table: table.round(1),
        lambda table: table.drop(columns="predictor:sp"),
    ],
)
def test_changed_values_are_refused_by_the_files_name(run, change):
    change(pd.read_csv(run / "survey.csv")).to_csv(run / "survey.csv", index=False)
    with pytest.raises(InputError, match=r"because survey\.csv is"):
        load_format_1(run)
