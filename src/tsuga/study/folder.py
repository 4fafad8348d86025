"""A run's folder on disk. Nothing in it runs code when it is read.

The run is read back from `state/` and `draws/` alone, each file checked against the manifest. The
CSV tables are for people, who may sort them and save them again.
"""

import hashlib
import json
import os
from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from tsuga.compare.cross_validation import merge
from tsuga.data.store import load_survey, save_survey
from tsuga.errors import InputError
from tsuga.record.record import Record
from tsuga.report.context import WIDTH
from tsuga.report.manuscript import estimates_markdown
from tsuga.report.saved_tables import named_table, table_names
from tsuga.spreadsheet import write_csv
from tsuga.study import codec, format1, transaction
from tsuga.study.saved_draws import read_fit, write_draws
from tsuga.study.study_toml import STUDY_FILE, study_text

FORMAT_VERSION = 2
MANIFEST = "manifest.json"
REPORT = "report.html"
JOURNAL = "recovery-surveys"
_IN_STEPS = (
    "# This study was built in steps, and has only {}.\n"
    "# This file fits every formula in every family, so it gives those models and more.\n"
)
_STATE, _ARRAYS = "state/run.json", "state/run.npz"


def place(folder: str | PathLike[str]) -> Path:
    """The folder that the user means, whatever the working directory later becomes."""
    return Path(folder).expanduser().resolve()


def read_manifest(folder: Path) -> dict[str, Any] | None:
    """None unless the folder is a tsuga run."""
    transaction.settle(folder)
    try:
        manifest = json.loads((folder / MANIFEST).read_text(encoding="utf-8"))
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return None
    if not isinstance(manifest, dict) or manifest.get("format") != "tsuga run":
        return None
    if manifest.get("format_version") not in range(1, FORMAT_VERSION + 1):
        raise InputError(
            f"{folder} has format version {manifest.get('format_version')}, and this tsuga reads "
            f"up to version {FORMAT_VERSION}. Upgrade tsuga."
        )
    return manifest


def require_writable(folder: Path) -> None:
    """Refuse a place that holds anything but a tsuga run, or that cannot be written."""
    if folder.is_file() or (read_manifest(folder) is None and transaction.holds_files(folder)):
        raise InputError(
            f"{folder} exists and is not a tsuga run, so it will not be overwritten. "
            "Choose a new or empty folder."
        )
    nearest = next(place for place in (folder, *folder.parents) if place.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise InputError(f"Cannot write in {nearest}. Choose another folder for the results.")


def save(record: Record, folder: Path, report: bool, update: bool, width: float = WIDTH) -> Record:
    """Write the run, keeping any further results that the folder holds for this same run.

    `update` says that the run came from this folder, so that any other run there is newer.
    """
    require_writable(folder)
    folder.mkdir(parents=True, exist_ok=True)
    with transaction.locked(folder):
        old = read_manifest(folder) or {"run_id": None, "files": []}
        if old["run_id"] == record.provenance.run_id:
            record = _with_saved_results(record, folder, old)
        elif update and old["run_id"] is not None:
            raise InputError(
                f"A newer run has been saved in {folder} since this one was opened, and it has "
                "been kept. Repeat this analysis on it, or save the earlier run in another folder."
            )
        with transaction.replacing(folder, old["files"]) as staging:
            _write(record, staging, folder)
            _write_study_file(record, staging, folder)
            if report:
                from tsuga.report.drawings import write_report

                write_report(record, staging, REPORT, width)
            files = transaction.files_under(staging)
            if taken := [f for f in files if f not in old["files"] and (folder / f).exists()]:
                raise InputError(f"{folder / taken[0]} was not written by tsuga. Move it away.")
            manifest = json.dumps(_manifest(record, staging, files), indent=2, ensure_ascii=False)
            (staging / MANIFEST).write_text(manifest, encoding="utf-8")
    return record


def load(folder: Path) -> Record:
    manifest = read_manifest(folder)
    if manifest is None:
        raise InputError(f"{folder} is not a tsuga run. Give the folder that --out named.")
    try:
        return _load(folder, manifest)
    except InputError:
        if read_manifest(folder) == manifest:
            raise
    return load(folder)  # another process saved while the files were being read


def _load(folder: Path, manifest: dict[str, Any]) -> Record:
    try:
        if manifest["format_version"] == 1:
            return format1.migrate(folder, manifest)
        for name, checksum in manifest["checksums"].items():
            if not (folder / name).is_file() or _checksum(folder / name) != checksum:
                raise ValueError(f"{name} is not the file that was saved")
        with np.load(folder / _ARRAYS) as arrays:
            state = codec.decode((folder / _STATE).read_text(encoding="utf-8"), arrays)
        survey, request = load_survey(folder), state["request"]
        fits = {
            model.name: read_fit(folder, model, survey.rows, *state["sampling"][model.name])
            for model in request.models
        }
        return Record(survey, request, fits, state["findings"], state["provenance"])
    except InputError:
        raise
    except (OSError, LookupError, TypeError, ValueError) as error:
        raise InputError(
            f"The run in {folder} is damaged: {error}. Restore it from a copy, or run it again."
        ) from error


def _with_saved_results(record: Record, folder: Path, manifest: dict[str, Any]) -> Record:
    own = record.findings
    if not {"cv", "evidence", "recovery"} & set(manifest["tables"]):
        return record
    try:
        saved = _load(folder, manifest).findings
    except InputError:  # saving again is how a damaged folder is mended
        return record
    return record.with_findings(
        cv=merge(own.cv, saved.cv),
        evidence=own.evidence or saved.evidence,
        recovery=own.recovery or saved.recovery,
    )


def _write_study_file(record: Record, folder: Path, home: Path) -> None:
    keywords = record.request.as_json()
    programs = keywords["stan"]
    for name, source in programs.items():
        (folder / f"{name}.stan").write_text(source, encoding="utf-8")
    keywords["stan"] = {name: f"{name}.stan" for name in programs}
    keywords |= {"models": record.request.presets, "family": record.request.families}
    keywords["pointwise"] = "stan" if keywords["pointwise"] else "numpy"
    text = study_text(record.survey, keywords, home)
    formulas = [fit.model for fit in record.built_in if fit.model.text]
    if len(formulas) < len(record.survey.structures) * len(record.request.families or ()):
        text = _IN_STEPS.format(", ".join(record.fits)) + text
    (folder / STUDY_FILE).write_text(text, encoding="utf-8")


def _write(record: Record, folder: Path, home: Path) -> None:
    save_survey(record.survey, folder, home)
    for name in table_names(record):
        write_csv(record.survey.locate(named_table(record, name)), folder / f"{name}.csv")
    (folder / "estimates.md").write_text(estimates_markdown(record), encoding="utf-8")
    write_draws(list(record.fits.values()), folder)
    text, arrays = codec.encode(
        {
            "request": record.request,
            "provenance": record.provenance,
            "sampling": {name: [f.convergence, f.history] for name, f in record.fits.items()},
            "findings": record.findings,
        }
    )
    (folder / _STATE).write_text(text, encoding="utf-8")
    np.savez(folder / _ARRAYS, allow_pickle=False, **arrays)


def _manifest(record: Record, folder: Path, files: list[str]) -> dict[str, Any]:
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
        "tables": record.findings.names,
        "files": files,
        "checksums": {
            f: _checksum(folder / f) for f in files if f.startswith(("state/", "draws/"))
        },
    }


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
