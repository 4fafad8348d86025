import errno
import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tsuga
from tsuga.study import folder as folders

NEW = pd.DataFrame({"year": [1997, 1999], "tot_annual_pp": [900, 1250]})
RELEASED = Path(__file__).parent / "saved_runs"


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


@pytest.fixture
def folder(saved, tmp_path):
    return Path(shutil.copytree(saved, tmp_path / "My Field Data" / "é"))


@pytest.fixture
def other(study):
    """Another run, of one model, as far as the folder can tell."""
    record = study.record
    return tsuga.Study(
        replace(
            record,
            request=replace(record.request, models=record.request.models[:1]),
            fits={"pooled": record.fits["pooled"]},
            tables={name: table.head(1) for name, table in record.tables.items()},
            provenance=replace(record.provenance, run_id="other"),
        )
    )


def test_a_run_loads_whole_without_stan(study, folder, monkeypatch, tmp_path):
    monkeypatch.setenv("CMDSTAN", str(tmp_path / "absent"))
    loaded = tsuga.load(folder)
    assert list(loaded.tables) == list(study.tables)
    for name, table in study.tables.items():
        pd.testing.assert_frame_equal(loaded.tables[name], table, check_exact=True)
    pd.testing.assert_frame_equal(loaded.predict(NEW), study.predict(NEW), check_exact=True)
    assert loaded.summary() == study.summary()
    for name, fit in study.fits.items():
        np.testing.assert_equal(dict(loaded.fits[name].draws), dict(fit.draws))
        assert loaded.fits[name].convergence == fit.convergence


@pytest.mark.parametrize("version", sorted(RELEASED.glob("format-*/")), ids=lambda path: path.name)
def test_runs_of_every_released_format_still_open(version, tmp_path):
    study = tsuga.load(version / "run")
    assert set(study.tables) >= {path.stem for path in version.glob("run/[!s]*.csv")}
    expected = pd.read_csv(version / "predictions.csv")
    asked = {"format-1": {"horizon": 5}, "format-1-own-program": {"models": "pooled"}}
    again = study.predict(version / "new.csv", **asked.get(version.name, {}))
    np.testing.assert_allclose(again["probability"], expected["probability"], rtol=1e-9)
    study.save(tmp_path / "again", report=False)
    assert tsuga.load(tmp_path / "again").summary() == study.summary()


def test_awkward_labels_stay_text(tmp_path):
    labels = ["=1+1", "0101", "<script>", "None", "101"]
    table = tsuga.simulate(rows=40, groups=5, rho=0)
    table["year"] = np.array(labels)[table["year"] - 1997]
    survey = tsuga.read_survey(table, predictor="none")
    study = tsuga.run(survey, models="hierarchical", draws=300, repair=False, progress=False)
    study.save(tmp_path, report=False)
    assert ",'=1+1," in (tmp_path / "groups.csv").read_text()
    loaded = tsuga.load(tmp_path)
    assert set(loaded.groups["group"]) == set(labels)
    new = pd.DataFrame({"year": labels})
    pd.testing.assert_frame_equal(loaded.predict(new), study.predict(new))


def test_a_folder_that_is_not_a_run_is_never_overwritten(other, tmp_path):
    (tmp_path / "manifest.json").write_text('{"name": "thesis"}')
    for place in (tmp_path, tmp_path / "manifest.json"):
        with pytest.raises(tsuga.InputError, match="not a tsuga run"):
            other.save(place, report=False)
    assert contents(tmp_path) == {Path("manifest.json"): b'{"name": "thesis"}'}


def test_a_new_run_replaces_the_old_and_spares_the_users_files(other, folder):
    (folder / "draws" / "notes.txt").write_text("mine")
    other.save(folder, report=False)
    assert sorted(p.name for p in (folder / "draws").glob("*.[nt]*")) == ["notes.txt", "pooled.nc"]
    assert list(tsuga.load(folder).fits) == ["pooled"]


@pytest.mark.parametrize("fault", [OSError(errno.ENOSPC, "No space left"), KeyboardInterrupt()])
def test_a_fault_while_writing_leaves_the_earlier_run(other, folder, monkeypatch, fault):
    before, write = contents(folder), folders.write_csv

    def failing(table, path):
        if path.name == "predictions.csv":
            raise fault
        write(table, path)

    monkeypatch.setattr(folders, "write_csv", failing)
    with pytest.raises(type(fault)):
        other.save(folder, report=False)
    assert contents(folder) == before


@pytest.mark.parametrize("moves", [0, 5])
def test_a_crash_while_moving_files_is_finished_by_the_next_reader(
    other, folder, monkeypatch, moves
):
    move, allowed = Path.replace, iter(range(moves))

    def crashing(source, target):
        if next(allowed, None) is None:
            raise SystemExit
        return move(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", crashing)
        with pytest.raises(SystemExit):
            other.save(folder, report=False)
    assert {len(table) for table in tsuga.load(folder).tables.values()} == {1}


def test_two_analyses_of_one_run_keep_each_others_tables(folder):
    first, second = tsuga.load(folder), tsuga.load(folder)
    first.cross_validate(holdout=tsuga.simulate(rows=20, groups=2))
    second.bayes_factors(models="pooled", progress=False)
    for study in (first, second):
        study.save(folder, report=False)
    assert {"cv", "evidence"} <= set(tsuga.load(folder).tables)


def test_a_damaged_or_newer_run_is_named(folder):
    (folder / "draws" / "pooled.nc").write_bytes(b"")
    with pytest.raises(tsuga.InputError, match="damaged"):
        tsuga.load(folder)
    manifest = json.loads((folder / "manifest.json").read_text())
    (folder / "manifest.json").write_text(json.dumps(manifest | {"format_version": 99}))
    with pytest.raises(tsuga.InputError, match="Upgrade"):
        tsuga.load(folder)
