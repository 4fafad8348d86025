"""A run's folder on disk: CSV, JSON and netCDF, and nothing that runs code when it is read."""

import json
import os
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tsuga.data import load_survey, save_survey
from tsuga.data.format1 import load_format_1
from tsuga.engine.fit import Fit
from tsuga.errors import InputError
from tsuga.spreadsheet import read_csv, write_csv
from tsuga.study import transaction
from tsuga.study.estimates import labels
from tsuga.study.record import Provenance, Record
from tsuga.study.request import Request

FORMAT_VERSION = 1
MANIFEST = "manifest.json"
REPORT = "report.html"
JOURNAL = "recovery-surveys"
_TEXT = ("model", "group", "plot", "parameter", "variable", "change", "warning")


def read_manifest(folder: Path) -> dict[str, Any] | None:
    """None unless the folder is a tsuga run."""
    transaction.settle(folder)
    try:
        manifest = json.loads((folder / MANIFEST).read_text(encoding="utf-8"))
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return None
    if not isinstance(manifest, dict) or manifest.get("format") != "tsuga run":
        return None
    if manifest["format_version"] != FORMAT_VERSION:
        raise InputError(
            f"{folder} has format version {manifest['format_version']}, and this tsuga reads "
            f"version {FORMAT_VERSION}. Upgrade tsuga."
        )
    return manifest


def require_writable(folder: Path) -> None:
    """Refuse a place that holds anything but a tsuga run, or that cannot be written."""
    if folder.is_file() or (read_manifest(folder) is None and transaction.holds_files(folder)):
        raise InputError(
            f"{folder} exists and is not a tsuga run, so it will not be overwritten. "
            "Choose a new or empty folder."
        )
    nearest = next(place for place in (folder, *folder.absolute().parents) if place.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise InputError(f"Cannot write in {nearest}. Choose another folder for the results.")


def save(record: Record, folder: Path, report: bool, jobs: int) -> Record:
    """Write the run, keeping any further results that the folder holds for this same run."""
    require_writable(folder)
    folder.mkdir(parents=True, exist_ok=True)
    with transaction.locked(folder):
        old = read_manifest(folder) or {"run_id": None, "files": []}
        if old["run_id"] == record.provenance.run_id:
            record = _with_saved_results(record, folder, old)
        with transaction.replacing(folder, old["files"]) as staging:
            _write(record, staging)
            if report:
                from tsuga.study.pictures import write_report

                write_report(record, staging, jobs)
            files = transaction.files_under(staging)
            if taken := [f for f in files if f not in old["files"] and (folder / f).exists()]:
                raise InputError(f"{folder / taken[0]} was not written by tsuga. Move it away.")
            manifest = json.dumps(_manifest(record, files), indent=2, ensure_ascii=False)
            (staging / MANIFEST).write_text(manifest, encoding="utf-8")
    return record


def merge_cv(new: pd.DataFrame, old: pd.DataFrame | None) -> pd.DataFrame:
    """One table for all schemes, in which new results replace old ones of the same scheme."""
    if old is None:
        return new
    return pd.concat([old[~old["scheme"].isin(new["scheme"])], new], ignore_index=True)


def _with_saved_results(record: Record, folder: Path, manifest: dict[str, Any]) -> Record:
    later = [name for name in ("cv", "evidence", "recovery") if f"{name}.csv" in manifest["files"]]
    saved = {name: _read_table(folder, name) for name in later if (folder / f"{name}.csv").exists()}
    tables = saved | dict(record.tables)
    if "cv" in saved:
        tables["cv"] = merge_cv(tables["cv"], saved["cv"])
    return replace(record, tables=tables)


def _write(record: Record, folder: Path) -> None:
    save_survey(record.survey, folder)
    for name, table in record.tables.items():
        write_csv(table, folder / f"{name}.csv")
    (folder / "draws").mkdir()
    for name, fit in record.fits.items():
        # HDF5 can crash the process on a full disk, so it writes only to memory.
        content = fit.to_datatree(pointwise=False).to_netcdf(engine="h5netcdf")
        (folder / "draws" / f"{name}.nc").write_bytes(content)
    diagnostics = {
        name: {
            key: [values.shape, values.ravel().tolist()] for key, values in fit.diagnostics.items()
        }
        for name, fit in record.fits.items()
    }
    (folder / "draws" / "diagnostics.json").write_text(json.dumps(diagnostics))


def _manifest(record: Record, files: list[str]) -> dict[str, Any]:
    survey = record.survey
    return {
        "format": "tsuga run",
        "format_version": FORMAT_VERSION,
        "source": survey.source,
        "simulated": survey.simulated,
        "data_hash": survey.digest,
        "options": asdict(survey.options),
        **record.request.as_json(),
        "scaling": survey.design.scaling,
        "fits": {
            name: asdict(f.history) | {"problems": f.problems} for name, f in record.fits.items()
        },
        **asdict(record.provenance),
        "tables": list(record.tables),
        "files": files,
    }


def _read_table(folder: Path, name: str) -> pd.DataFrame:
    table = read_csv(folder / f"{Path(name).name}.csv", text=_TEXT)
    return table.fillna({"warning": ""})


def load(folder: Path) -> Record:
    manifest = read_manifest(folder)
    if manifest is None:
        raise InputError(f"{folder} is not a tsuga run. Give the folder that --out named.")
    try:
        return _load(folder, manifest)
    except (OSError, KeyError, ValueError) as error:
        raise InputError(
            f"The run in {folder} is damaged ({error}). Restore it, or run it again."
        ) from error


def _load(folder: Path, manifest: dict[str, Any]) -> Record:
    from xarray import open_datatree

    from tsuga.engine.datatree import from_datatree

    load_rows = load_format_1 if "survey.json" in manifest["files"] else load_survey
    survey, request = load_rows(folder), Request.from_json(manifest)
    saved = json.loads((folder / "draws" / "diagnostics.json").read_text())
    fits: dict[str, Fit] = {}
    for model in request.models:
        diagnostics = {key: np.reshape(v, shape) for key, (shape, v) in saved[model.name].items()}
        with open_datatree(folder / "draws" / f"{model.name}.nc", engine="h5netcdf") as tree:
            fits[model.name] = from_datatree(
                tree, model, request.priors, survey.rows, diagnostics, labels(survey)
            )
    tables = {name: _read_table(folder, name) for name in manifest["tables"]}
    provenance = Provenance(manifest["run_id"], manifest["versions"], manifest["timings"])
    return Record(survey, request, fits, tables, provenance)
