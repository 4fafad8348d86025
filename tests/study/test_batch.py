import pandas as pd
import pytest

import tsuga

OPTIONS = {"models": "pooled", "draws": 200, "repair": False, "report": False, "progress": False}


@pytest.fixture
def table():
    table = tsuga.simulate(rows=90, groups=3, rho=0)
    table["species"] = ["../fir", "oak", "ash"] * 30
    return table.assign(tot_annual_pp=table["tot_annual_pp"].mask(table["species"] == "ash", 5.0))


def test_one_failure_loses_nothing(table, tmp_path):
    summary = tsuga.run_by(table, "species", tmp_path, **OPTIONS).set_index("value")
    assert summary["status"].to_dict() == {"../fir": "done", "ash": "failed", "oak": "done"}
    assert "tot_annual_pp" in summary.loc["ash", "warning"]
    alone = tsuga.read_survey(table, species="oak")
    alone = tsuga.run(alone, **{k: v for k, v in OPTIONS.items() if k != "report"})
    saved = tsuga.load(tmp_path / summary.loc["oak", "folder"])
    pd.testing.assert_frame_equal(saved.comparison, alone.comparison)


@pytest.mark.parametrize("where", ["end", "start"])
def test_a_row_added_to_one_species_leaves_the_others_as_they_were(table, tmp_path, where):
    summary = tsuga.run_by(table, "species", tmp_path, **OPTIONS).set_index("value")
    fir, oak = (tmp_path / summary.loc[name, "folder"] for name in ("../fir", "oak"))
    before = tsuga.load(fir)
    before.cross_validate("kfold", folds=2, progress=False)
    before.save(fir, report=False)
    written = (fir / "manifest.json").stat().st_mtime_ns
    parts = [table, table.iloc[[1]].assign(n=7, died=1)]
    grown = pd.concat(parts if where == "end" else parts[::-1], ignore_index=True)
    tsuga.run_by(grown, "species", tmp_path, **OPTIONS)
    after = tsuga.load(fir)
    assert len(tsuga.load(oak).survey.rows) == 31
    assert after.record.provenance.timings == before.record.provenance.timings  # not fitted again
    pd.testing.assert_frame_equal(after.cv, before.cv)
    assert ((fir / "manifest.json").stat().st_mtime_ns == written) == (where == "end")
    lines = list(grown.index[grown["species"] == "../fir"] + 2)
    assert list(after.pointwise["line"]) == list(pd.read_csv(fir / "survey.csv")["line"]) == lines


def test_other_folders_are_refused(table, tmp_path):
    (tmp_path / "summary.csv").write_text("mine")
    with pytest.raises(tsuga.InputError, match="not be overwritten"):
        tsuga.run_by(table, "species", tmp_path, **OPTIONS)
