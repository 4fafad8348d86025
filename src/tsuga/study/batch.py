"""One study for each value of a column, such as each species."""

import hashlib
import re
from collections.abc import Mapping
from concurrent.futures import Executor
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

import pandas as pd

import tsuga
from tsuga.data import Survey, split_survey
from tsuga.engine.pool import Pool, Workers
from tsuga.errors import InputError, TsugaError
from tsuga.reading.files import Source
from tsuga.report.verdict import headline_effects
from tsuga.spreadsheet import write_csv
from tsuga.study import folder as folders
from tsuga.study import transaction
from tsuga.study.request import Options, Request
from tsuga.study.study import Study, load
from tsuga.study.workflow import analyse

SUMMARY = "summary.csv"
_MARK = ".tsuga-by"
_COLUMNS = [
    "value",
    "status",
    "folder",
    "rows",
    "trials",
    "died",
    "best_model",
    "weight_stacking",
    "calibrated",
    "rhat_max",
    "ess_bulk_min",
    "divergences",
    "effects",
    "warning",
    "account",
    "verdict",
]


def run_by(
    source: Source,
    by: str,
    out: str | PathLike[str],
    *,
    data: Mapping[str, Any] | None = None,
    report: bool = True,
    jobs: int | None = None,
    executor: Executor | None = None,
    progress: bool = True,
    **options: Unpack[Options],
) -> pd.DataFrame:
    """Run and save one study for each value of column `by`, and return a line for each.

    `data` holds the keywords of `read_survey`. A study that fails is listed with its reason, and
    one that `out` already holds is not fitted again.
    """
    folder = Path(out)
    if folder.is_file() or (transaction.holds_files(folder) and not (folder / _MARK).exists()):
        raise InputError(
            f"{folder} exists and was not made by --by, so it will not be overwritten. "
            "Choose a new or empty folder."
        )
    surveys = split_survey(source, by, **(data or {}))
    # Options that fail for every study are the command's fault, and stop it at once.
    requests = {value: _request(survey, options) for value, survey in surveys.items()}
    if all(isinstance(request, InputError) for request in requests.values()):
        raise InputError(f"No value of {by} can be fitted. {next(iter(requests.values()))}")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _MARK).touch()

    def one(value: str) -> dict[str, object]:
        line: dict[str, object] = {"value": value, "folder": folder_name(value)}
        try:
            if isinstance(request := requests[value], InputError):
                raise request
            study = _study(pool, *request, folder / folder_name(value), report)
        except Exception as error:  # whatever befalls one study must not cost the others
            reason = str(error) if isinstance(error, TsugaError) else repr(error)
            return line | {"status": "failed", "folder": "", "account": "", "warning": reason}
        return line | _line(study)

    with Workers(jobs, executor, progress).pool() as pool:
        table = pd.DataFrame(pool.each(one, surveys), columns=_COLUMNS)
    with transaction.locked(folder), transaction.replacing(folder, []) as staging:
        write_csv(table, staging / SUMMARY)
    return table


def folder_name(value: str) -> str:
    """Safe on any file system. The hash keeps apart values that differ in case or punctuation."""
    readable = re.sub(r"\W+", "-", value).strip("-")[:40]
    return f"{readable or 'value'}-{hashlib.sha256(value.encode()).hexdigest()[:6]}"


def _request(survey: Survey | InputError, options: Options) -> tuple[Survey, Request] | InputError:
    if isinstance(survey, InputError):
        return survey
    try:
        return survey, Request.of(survey, **options)
    except InputError as error:
        return error


def _study(pool: Pool, survey: Survey, request: Request, folder: Path, report: bool) -> Study:
    folders.require_writable(folder)
    saved = folders.read_manifest(folder)
    done = saved is not None and saved["run_id"] == request.identity(survey, tsuga.__version__)
    study = load(folder) if done else analyse(pool, survey, request)
    if not done or (report and not (folder / folders.REPORT).exists()):
        study.save(folder, report)
    return study


def _line(study: Study) -> dict[str, object]:
    rows, comparison, verdict = study.survey.rows, study.comparison, study.verdict
    effects = headline_effects(study.record.tables)
    wording = "{change}: odds x {median:.3g} ({lower:.3g} to {upper:.3g})"
    return {
        "status": "done",
        "rows": len(rows),
        "trials": rows.trials.sum(),
        "died": rows.died.sum(),
        "best_model": comparison["model"].iloc[0],
        "weight_stacking": comparison["weight_stacking"].iloc[0],
        "calibrated": verdict.calibrated,
        "rhat_max": comparison["rhat_max"].max(),
        "ess_bulk_min": comparison["ess_bulk_min"].min(),
        "divergences": comparison["divergences"].sum(),
        "effects": "; ".join(wording.format_map(row) for row in effects.to_dict("records")),
        "warning": " ".join(verdict.warnings),
        "account": study.survey.describe(),
        "verdict": "\n".join(verdict.sentences),
    }
