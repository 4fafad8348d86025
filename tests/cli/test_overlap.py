import pandas as pd
import pytest
from scipy import stats

from tsuga.cli import overlap
from tsuga.cli.main import main
from tsuga.errors import InputError
from tsuga.study import experiments


@pytest.fixture
def tables_only(monkeypatch):
    """Two quick experiments, without their figures."""
    quick = {
        name: (experiments.EXPERIMENTS[name][0], lambda _: {}) for name in ("angles", "classes")
    }
    monkeypatch.setattr(experiments, "EXPERIMENTS", quick)
    monkeypatch.setattr(overlap, "SUMMARIES", dict.fromkeys(quick, ""))


def test_the_command_offers_every_experiment():
    assert list(overlap.SUMMARIES) == list(experiments.EXPERIMENTS)


def test_an_experiment_writes_tables_and_figures(tmp_path, capsys):
    out = tmp_path / "My Results" / "é"
    assert main(["overlap", "gaussians", "--out", str(out)]) == 0
    assert "gaussians.csv" in capsys.readouterr().out
    table = pd.read_csv(out / "gaussians.csv", index_col=["true", "rival"])
    assert table.loc[("N(0, 1²)", "N(1, 1²)"), "success_rate"] == pytest.approx(stats.norm.cdf(0.5))
    assert (out / "figures" / "gaussians.png").read_bytes().startswith(b"\x89PNG")
    assert (out / "figures" / "gaussians.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.usefixtures("tables_only")
def test_all_runs_each_and_the_seed_fixes_the_result(tmp_path):
    def run(name, seed):
        assert main(["overlap", name, "--out", str(tmp_path), "--seed", seed]) == 0
        return (tmp_path / "classes.csv").read_bytes()

    assert run("all", "3") == run("classes", "3") != run("classes", "4")
    assert {path.name for path in tmp_path.iterdir()} == {"angles.csv", "classes.csv", "figures"}


def test_a_failed_write_leaves_earlier_results(tmp_path, monkeypatch, capsys):
    def full_disk(plot, png, pdf):
        raise OSError("No space left on device")

    monkeypatch.setattr(experiments, "write_figure", full_disk)
    (tmp_path / "angles.csv").write_text("earlier")
    assert main(["overlap", "angles", "--out", str(tmp_path)]) == 1
    assert "No space" in capsys.readouterr().err
    assert (tmp_path / "angles.csv").read_text() == "earlier"
    assert {path.name for path in tmp_path.iterdir()} == {"angles.csv", "figures"}


def test_bad_input_exits_2(tmp_path, capsys):
    (tmp_path / "file").touch()
    assert main(["overlap", "angles", "--out", str(tmp_path / "file")]) == 2
    assert "give --out a folder" in capsys.readouterr().err
    assert main(["overlap", "angles", "--out", str(tmp_path), "--seed", "-1"]) == 2
    assert "0 or more" in capsys.readouterr().err
    with pytest.raises(SystemExit, match="2"):
        main(["overlap", "angels", "--out", str(tmp_path)])
    with pytest.raises(InputError, match="choose from diversity"):
        experiments.run_experiment("angels")
