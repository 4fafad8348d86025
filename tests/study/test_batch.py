import pandas as pd
import pytest

import tsuga
from tsuga.study import batch

OPTIONS = {"models": "pooled", "draws": 200, "repair": False, "report": False, "progress": False}


@pytest.fixture
def table():
    table = tsuga.simulate(rows=90, groups=3, rho=0)
    table["species"] = ["../fir", "oak", "ash"] * 30
    return table.assign(tot_annual_pp=table["tot_annual_pp"].mask(table["species"] == "ash", 5.0))


def test_one_failure_loses_nothing_and_a_rerun_resumes(table, tmp_path, monkeypatch):
    summary = tsuga.run_by(table, "species", tmp_path, **OPTIONS).set_index("value")
    assert summary["status"].to_dict() == {"../fir": "done", "ash": "failed", "oak": "done"}
    assert "tot_annual_pp" in summary.loc["ash", "warning"]
    alone = tsuga.read_survey(table, species="oak")
    alone = tsuga.run(alone, **{k: v for k, v in OPTIONS.items() if k != "report"})
    saved = tsuga.load(tmp_path / summary.loc["oak", "folder"])
    pd.testing.assert_frame_equal(saved.comparison, alone.comparison)

    fitted, analyse = [], batch.analyse
    monkeypatch.setattr(batch, "analyse", lambda *a: fitted.append(a[1]) or analyse(*a))
    table.loc[1, "n"] += 1
    tsuga.run_by(table, "species", tmp_path, **OPTIONS)
    assert [survey.options.species for survey in fitted] == ["oak"]


def test_other_folders_are_refused(table, tmp_path):
    (tmp_path / "summary.csv").write_text("mine")
    with pytest.raises(tsuga.InputError, match="not be overwritten"):
        tsuga.run_by(table, "species", tmp_path, **OPTIONS)
