"""Study files: read by `check`, `run` and Python, and written by every run."""

import argparse
import json
import subprocess
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tsuga
from tsuga.cli import run
from tsuga.cli.main import main
from tsuga.cli.study_file import with_study_file

ROOT = Path(__file__).parents[2]
STUDY = """
data = ["2000.csv", "2005.csv"]
id = "tag"
census = "year"
status = "status"
dead = "D,G"
join = "plots.csv"
on = "plot"
where = ["dbh>=10", "plot!=3"]
predictor = "rain"
models = ["pooled"]
draws = 200
seed = 5
no-report = true
repair = false
level = 0.8
label = { rain = "Rain (mm)" }
priors = { slope = "normal(0, 0.5)" }
"""


@pytest.fixture
def study_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (folder := tmp_path / "my data").mkdir()
    trees = pd.DataFrame({"tag": range(80), "plot": np.arange(80) % 4, "dbh": range(80)})
    for year, status in ((2000, "A"), (2005, np.resize([*"AADAG"], 80))):
        trees.assign(year=year, status=status).to_csv(folder / f"{year}.csv", index=False)
    (folder / "plots.csv").write_text("plot,rain\n0,5\n1,7\n2,6\n3,9")
    (folder / "study.toml").write_text(STUDY)
    return Path("my data/study.toml")


def parsed(*words):
    parser = argparse.ArgumentParser()
    run.add_arguments(parser)
    return with_study_file(parser.parse_args(list(map(str, words))), run.add_options)


def test_flags_override_keys_and_keys_defaults(study_file, capsys):
    args = parsed(study_file, "--seed", 1)
    assert (args.seed, args.draws, args.chains, args.no_repair) == (1, 200, 4, True)
    assert parsed(study_file, "other.csv").data == ["other.csv"]
    for flags, rows in (([], 52), (["--where", "dbh<8"], 6)):
        assert main(["check", str(study_file), "--json", *flags]) == 0
        assert json.loads(capsys.readouterr().out)["rows"] == rows


def test_paths_start_at_the_file(study_file):
    study_file.write_text('data = "a.csv"\nout = "o"\npriors = "p.toml"\nstan = {my = "m.stan"}')
    args, here = parsed(study_file), study_file.parent
    assert (args.out, args.priors) == (here / "o", str(here / "p.toml"))
    assert args.stan == [f"my={here / 'm.stan'}"]
    study_file.write_text('data = "a.csv"\npriors = "lecture"')
    assert parsed(study_file).priors == "lecture"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("predictor", "predicter", "Did you mean 'predictor'?"),
        ("seed = 5", "seed = 5.5", "seed must be a whole number"),
        ("seed = 5", 'link = "probit"', "'logit' or 'cloglog'"),
        ("repair = false", 'repair = "no"', "true or false"),
        ("seed = 5", "no_repair = true", "twice"),
        ('"tag"', "tag", "line 3"),
        ("data =", "# data =", "names no data"),
        ("", "", "--out DIR"),
    ],
)
def test_stops(study_file, capsys, old, new, message):
    study_file.write_text(STUDY.replace(old, new))
    assert main(["run", str(study_file)]) == 2
    assert message in capsys.readouterr().err


def test_a_run_saves_the_file_that_repeats_it(study_file, tmp_path):
    assert main(["run", str(study_file), "--out", "runs/first"]) == 0
    first, saved = tsuga.load("runs/first"), Path("runs/first/study.toml")
    assert first.record.request.priors.slope.args == (0, 0.5)
    for table in (first.pointwise, pd.read_csv("runs/first/predictions.csv")):
        assert table.loc[0, ["file", "line"]].tolist() == ["2000.csv", 12]
    first.save("moved", report=False)
    assert tomllib.loads(Path("moved/study.toml").read_text())["join"] == ["../my data/plots.csv"]
    for file in (saved, *Path("runs/first").rglob("*.json")):
        assert str(tmp_path) not in file.read_text()
    again = tsuga.run_file("moved/study.toml", progress=False)
    assert again.record.provenance.run_id == first.record.provenance.run_id
    new = pd.DataFrame({"rain": [6], "end_year": 2005})
    assert first.predict(new, horizon=5)["probability"].iloc[0] == pytest.approx(0.4, abs=0.1)
    assert (
        main(
            [
                "cv",
                "moved",
                *(f"--holdout=my data/{y}.csv" for y in (2000, 2005)),
                "--join",
                "my data/plots.csv",
            ]
        )
        == 0
    )


def test_the_file_of_a_dataframe_asks_for_the_data(saved):
    text = (saved / "study.toml").read_text()
    assert "the DataFrame" in text
    assert "data" not in tomllib.loads(text)


@pytest.mark.parametrize(("given", "flag"), [([], "--default-out"), (["OUT=x"], "--out")])
def test_make_leaves_the_folder_to_the_file_unless_told(given, flag):
    command = ["make", "-n", "refit", "DATA=study.toml", *given]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True)
    assert f'"$DATA_PATH" {flag} ' in done.stdout
