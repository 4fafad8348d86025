import errno
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from xarray import open_datatree

import tsuga
from tsuga.cli.main import main
from tsuga.study import folder as folders

NEW = pd.DataFrame({"year": [1997, 1999], "tot_annual_pp": [900, 1250]})
RELEASED = Path(__file__).parent / "saved_runs"


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


@pytest.fixture
def folder(saved, tmp_path):
    return Path(shutil.copytree(saved, tmp_path / "My Field Data" / "é"))


@pytest.fixture(scope="module")
def another(survey):
    return tsuga.run(survey, models="pooled", seed=np.int64(2), draws=200, progress=False).record


@pytest.fixture
def other(another):
    """Another run, of one model, with a seed from NumPy."""
    return tsuga.Study(another)


def test_a_run_loads_whole_without_stan(study, folder, monkeypatch, tmp_path):
    monkeypatch.setenv("CMDSTAN", str(tmp_path / "absent"))
    loaded = tsuga.load(folder)
    assert list(loaded.tables) == list(study.tables)
    for name, table in study.tables.items():
        pd.testing.assert_frame_equal(getattr(loaded, name), table, check_exact=True)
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
    for name in {"comparison", "pointwise", "predictions", "parameters", "cv"} & set(study.tables):
        was = pd.read_csv(version / "run" / f"{name}.csv").select_dtypes("number")
        was = was.drop(columns=["plot", "warning"], errors="ignore")
        np.testing.assert_allclose(np.sort(getattr(study, name)[was.columns], 0), np.sort(was, 0))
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
    assert tsuga.load(folder).summary() == other.summary()


def test_two_analyses_of_one_run_keep_each_others_tables(folder):
    first, second = tsuga.load(folder), tsuga.load(folder)
    first.cross_validate(holdout=tsuga.simulate(rows=20, groups=2))
    second.bayes_factors(models="pooled", progress=False)
    for study in (first, second):
        study.save(folder, report=False)
    assert {"cv", "evidence"} <= set(tsuga.load(folder).tables)


def test_a_newer_run_survives_an_analysis_of_the_one_before(other, folder):
    earlier = tsuga.load(folder)
    other.save(folder, report=False)
    earlier.cross_validate(holdout=tsuga.simulate(rows=20, groups=2), progress=False)
    with pytest.raises(tsuga.InputError, match="newer run"):
        earlier.save(folder, report=False)
    assert tsuga.load(folder).summary() == other.summary()


def test_a_tilde_is_the_home_folder(other, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    other.save("~/x", report=False)
    assert [path.name for path in tmp_path.iterdir()] == ["home"]
    assert list(tsuga.load("~/x").fits) == ["pooled"]


@pytest.fixture(params=["present", "format-1", "format-1-interactions"])
def any_format(request, saved, tmp_path):
    source = saved if request.param == "present" else RELEASED / request.param / "run"
    return Path(shutil.copytree(source, tmp_path / "run"))


def test_sorting_the_tables_changes_no_conclusion(any_format):
    before = tsuga.load(any_format)
    for file in any_format.glob("*.csv"):
        header, *lines = file.read_text().splitlines()
        file.write_text("\r\n".join([header, *sorted(lines, reverse=True)]))
    after = tsuga.load(any_format)
    assert after.summary() == before.summary()
    for name in ("comparison", "effects", "groups", "calibration", "pit", "predictions"):
        pd.testing.assert_frame_equal(getattr(after, name), getattr(before, name))


def test_the_tables_of_the_present_format_are_never_read(study, folder):
    for file in folder.glob("*.csv"):
        file.unlink()
    assert main(["report", str(folder)]) == 0
    assert tsuga.load(folder).summary() == study.summary()
    assert list(pd.read_csv(folder / "comparison.csv")["model"]) == list(study.comparison["model"])


EDITS = {
    "one column sorted": lambda t: t.assign(weight_stacking=np.roll(t["weight_stacking"], 1)),
    "names sorted": lambda t: t.assign(model=list(t["model"][::-1])),
    "rounded": lambda t: t.round(2),
    "a line lost": lambda t: t[1:],
    "semicolons": lambda t: t,
}


@pytest.mark.parametrize("version", ["format-1", "format-1-interactions"])
@pytest.mark.parametrize("edit", EDITS)
def test_an_edited_comparison_of_format_1_is_computed_again(tmp_path, version, edit):
    folder = Path(shutil.copytree(RELEASED / version / "run", tmp_path / "run"))
    before, file = tsuga.load(folder).comparison, folder / "comparison.csv"
    EDITS[edit](pd.read_csv(file)).to_csv(file, index=False, sep=",;"[edit == "semicolons"])
    columns = ["model", "elpd_loo", "se_diff", "waic", "dic", "weight_stacking"]
    after = tsuga.load(folder).comparison
    pd.testing.assert_frame_equal(after[columns], before[columns], rtol=0, atol=0.01)


@pytest.mark.parametrize("damage", ["edited", "cut", "swapped", "emptied", "deleted"])
def test_damaged_draws_are_refused_by_name(any_format, damage):
    file = any_format / "draws" / "unpooled.nc"
    with open_datatree(file, engine="h5netcdf") as opened:
        tree = opened.load()
    if damage == "edited":
        tree["posterior"]["b"] = -tree["posterior"]["b"]
    if damage == "cut":
        tree = tree.isel(draw=slice(50))
    content = tree.to_netcdf(engine="h5netcdf")
    if damage == "swapped":
        content = file.with_name("hierarchical_bb.nc").read_bytes()
    file.write_bytes(b"" if damage == "emptied" else content)
    if damage == "deleted":
        file.unlink()
    with pytest.raises(tsuga.InputError, match=r"damaged: .*draws/unpooled\.nc"):
        tsuga.load(any_format)


def test_a_newer_format_is_named(folder):
    manifest = json.loads((folder / "manifest.json").read_text())
    (folder / "manifest.json").write_text(json.dumps(manifest | {"format_version": 99}))
    with pytest.raises(tsuga.InputError, match="Upgrade"):
        tsuga.load(folder)
