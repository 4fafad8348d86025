import shutil
import signal
import subprocess
import sys
import time

import pandas as pd
import psutil
import pytest

import tsuga
from tsuga.cli.main import main


@pytest.fixture
def here(tmp_path, monkeypatch):
    folder = tmp_path / "My Field Data" / "é"
    folder.mkdir(parents=True)
    monkeypatch.chdir(folder)
    assert (
        main(["simulate", "--out", "plots.csv", "--rows", "60", "--groups", "4", "--rho", "0"]) == 0
    )
    return folder


def test_the_commands_in_turn(here, capsys):
    def tsuga_says(command):
        capsys.readouterr()
        assert main(command.split()) == 0
        return capsys.readouterr().out

    run = "run plots.csv --out run --models pooled,hierarchical --draws 300 --no-report"
    assert "Verdict" in tsuga_says(run)
    (here / "new.csv").write_text("year;tot_annual_pp\n2030;1000,5\n1997;9000\n")
    said = tsuga_says("predict run new.csv --out predicted.csv")
    assert "Unseen groups (line 2)" in said
    assert "outside the survey's range at line 3" in said
    assert list(pd.read_csv("run/cv.csv")["scheme"]) == ["group"] * 2
    assert "already surveyed?" in tsuga_says("cv run --scheme kfold --folds 3")
    assert "halved and doubled" in tsuga_says("evidence run")
    assert "true model was chosen" in tsuga_says("recover run --surveys 1")
    study = tsuga.load("run")
    assert set(study.cv["scheme"]) == {"group", "kfold"}
    assert {"evidence", "recovery"} <= set(study.tables)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("run absent.csv --out x", "absent.csv"),
        ("run plots.csv --out x --died dead", "'dead'"),
        ("run plots.csv --out x --died n --trials died", "line"),
        ("run plots.csv --out x --models best", "no model 'best'"),
        ("run plots.csv --out x --stan mine", "NAME=FILE"),
        ("run plots.csv --out x --by year --models best", "no model 'best'"),
        ("run plots.csv --out .", "not a tsuga run"),
        ("run plots.csv --out plots.csv/x", "Cannot write"),
        ("predict . plots.csv --out x", "not a tsuga run"),
        ("predict . plots.csv --out plots.csv", "does not hold earlier predictions"),
        ("simulate --out x --rho 1", "rho"),
    ],
)
def test_bad_input_exits_2_and_names_the_cause(here, capsys, command, message):
    assert main(command.split()) == 2
    assert message in capsys.readouterr().err
    assert [path.name for path in here.iterdir()] == ["plots.csv"]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_leaves_no_sampler_and_the_earlier_run(here, saved, samplers, stop):
    shutil.copytree(saved, "run")
    main(["simulate", "--out", "big.csv", "--rows", "3000", "--plots", "500"])
    command = ["-m", "tsuga", "run", "big.csv", "--plot", "plot", "--out", "run", "--draws", "5000"]
    process = psutil.Popen(
        [sys.executable, *command],
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while not (started := samplers(process.pid)):
        assert process.poll() is None
        time.sleep(0.2)
    process.send_signal(stop)
    errors = process.communicate(timeout=60)[1].decode()
    assert process.returncode == 130
    assert "Traceback" not in errors
    assert not any(sampler.is_running() for sampler in started)
    assert len(tsuga.load("run").survey.rows) == 160


def test_a_kill_while_drawing_leaves_no_process_and_the_earlier_run(here, saved):
    shutil.copytree(saved, "run")
    process = psutil.Popen([sys.executable, "-m", "tsuga", "report", "run"])
    while not list(here.glob("run/.*/figures/*.png")):
        assert process.poll() is None
        time.sleep(0.05)
    family = [process, *process.children(recursive=True)]
    process.kill()
    assert psutil.wait_procs(family, timeout=20)[1] == []
    assert len(tsuga.load("run").survey.rows) == 160


@pytest.mark.parametrize(
    ("words", "shown"),
    [
        ("", "doctor"),
        ("run", "--formula"),
        ("check", "--keep-outliers"),
        ("predict", "--horizon"),
        ("simulate", "--plot-sd"),
        ("overlap", "log-bayes-factors"),
    ],
)
def test_help_imports_nothing_heavy(words, shown):
    command = [sys.executable, "-X", "importtime", "-m", "tsuga", *words.split(), "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert shown in result.stdout
    assert "numpy" not in result.stderr


def test_the_bundled_survey_is_what_simulate_writes(here):
    main(["simulate", "--out", "again.csv", "--seed", "1"])
    assert (here / "again.csv").read_bytes() == tsuga.simulated_survey().read_bytes()


def test_a_run_is_saved_though_nothing_reads_its_summary(tmp_path):
    tsuga.simulate(rows=30, groups=2).to_csv(tmp_path / "plots.csv", index=False)
    words = "-m tsuga run plots.csv --models pooled --no-report --out run"
    with subprocess.Popen(
        [sys.executable, *words.split()], cwd=tmp_path, stdout=subprocess.PIPE
    ) as process:
        process.stdout.close()
    assert list(tsuga.load(tmp_path / "run").fits) == ["pooled"]
