"""What other software gets: CSV files for R, and DataTrees for ArviZ."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit

import tsuga
from tsuga.cli.main import main


def test_the_files_hold_each_draw_and_its_log_likelihood(study, saved, tmp_path):
    assert main(["export", str(saved), "--models", "pooled", "--out", str(tmp_path)]) == 0
    assert len(list(tmp_path.iterdir())) == 2
    draws, log_lik = (pd.read_csv(tmp_path / f"pooled_{kind}.csv") for kind in ("draws", "log_lik"))
    assert draws.iloc[[0, 499, 500, -1], :3].to_dict("list") == {
        ".chain": [1, 1, 2, 4],
        ".iteration": [1, 500, 1, 500],
        ".draw": [1, 500, 501, 2000],
    }
    means = study.parameters.query("model == 'pooled'").set_index("parameter")["mean"]
    assert draws.iloc[:, 3:].mean().to_dict() == pytest.approx(means.to_dict())
    rows = study.survey.rows
    p = expit(draws[["a"]].to_numpy() + draws[["b[tot_annual_pp]"]].to_numpy() * rows.x.T)
    np.testing.assert_allclose(log_lik, stats.binom.logpmf(rows.died, rows.trials, p), rtol=1e-6)
    assert list(log_lik) == [f"log_lik[{line}]" for line in rows.line]


def test_only_an_earlier_export_is_replaced(study, tmp_path):
    files = study.export(tmp_path, models="pooled")
    assert study.export(tmp_path, models="pooled") == files
    files[1].write_text("my own notes")
    with pytest.raises(tsuga.InputError, match="is not an export"):
        study.export(tmp_path, models="pooled")
    assert files[1].read_text() == "my own notes"
    with pytest.raises(tsuga.InputError, match="no model 'other'"):
        study.export(tmp_path, models="other")


def test_no_dimension_has_the_name_that_arviz_keeps_for_its_panels(study, make_rows, preset):
    rows, fit = make_rows(plots=5), study.fits["pooled"].thinned(20)
    draws = fit.draws | {"u": np.zeros((5, 20)), "u_sig": np.ones(20)}
    tree = replace(fit, model=preset("pooled", rows), rows=rows, draws=draws).to_datatree()
    assert tree["posterior"]["u"].dims == ("chain", "draw", "plot_id")
    assert tree["log_likelihood"]["died"].sizes["plot_id"] == 5


def test_with_several_files_a_column_names_its_file_and_line(tmp_path):
    table, files = tsuga.simulate(rows=20, groups=2), [tmp_path / "a, 1.csv", tmp_path / "b.csv"]
    for file, part in zip(files, (table[:12], table[12:]), strict=True):
        part.to_csv(file, index=False)
    study = tsuga.run(tsuga.read_survey(files), models="pooled", draws=200, progress=False)
    for _ in range(2):  # the second export must know the first for its own
        names = list(pd.read_csv(study.export(tmp_path / "out")[1]))
    assert names[11:13] == ["log_lik[a, 1.csv:13]", "log_lik[b.csv:2]"]
