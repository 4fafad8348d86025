"""One study for each value of a column, such as each species."""

import hashlib
import re
from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import pandas as pd

from tsuga.atomic import whole
from tsuga.data.read import split_survey
from tsuga.data.survey import Survey
from tsuga.errors import InputError, TsugaError
from tsuga.fit.jobs import Runner, running
from tsuga.reading.files import Sources
from tsuga.record.record import Record
from tsuga.record.request import Request, RunOptions, require_predictors_used
from tsuga.report.context import Context
from tsuga.report.verdict import headline_effects, judge
from tsuga.spreadsheet import write_csv
from tsuga.study import folder as folders
from tsuga.study import transaction
from tsuga.study.stages import analyse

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
    source: Sources,
    by: str,
    out: str | PathLike[str],
    *,
    data: Mapping[str, Any] | None = None,
    report: bool = True,
    jobs: int | None = None,
    executor: Executor | None = None,
    progress: bool = True,
    **options: Unpack[RunOptions],
) -> pd.DataFrame:
    """Run and save one study for each value of a column, such as each species.

    A study that fails is listed with its reason. One that `out` already holds is not fitted again
    unless its own rows or the options have changed.

    Parameters
    ----------
    source : str, path or pandas.DataFrame, or a list of them
        The table, as for `read_survey`.
    by : str
        The column whose values each get a study.
    out : str or path
        The folder, which gets one run per value and summary.csv.
    data : dict, optional
        The keywords of `read_survey`.
    report : bool
        False skips the figures and report.html.
    jobs, executor, progress, **options
        As for `run`.

    Returns
    -------
    pandas.DataFrame
        One line per value.

    Examples
    --------
    >>> plots = tsuga.simulate(rows=60, groups=3).assign(species=["fir", "oak"] * 30)
    >>> summary = tsuga.run_by(plots, "species", "by-species", models="pooled", report=False)
    >>> list(summary["status"])
    ['done', 'done']
    """
    folder = folders.place(out)
    if folder.is_file() or (transaction.holds_files(folder) and not (folder / _MARK).exists()):
        raise InputError(
            f"{folder} exists and was not made by --by, so it will not be overwritten. "
            "Choose a new or empty folder."
        )
    surveys = split_survey(source, by, **(data or {}))
    # Options that fail for every study are the command's fault, and stop it at once.
    requests = {value: _request(survey, options) for value, survey in surveys.items()}
    errors = [request for request in requests.values() if isinstance(request, InputError)]
    if len(errors) == len(requests):
        raise InputError(f"No value of {by} can be fitted. {errors[0].for_shell}")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _MARK).touch()
    lines = []
    with running(jobs=jobs, executor=executor, progress=progress) as runner:
        for value, request in requests.items():
            line: dict[str, object] = {"value": value, "folder": folder_name(value)}
            try:
                if isinstance(request, InputError):
                    raise request
                own = replace(runner, subject=f"{value}: ")
                line |= _line(_study(own, *request, folder / folder_name(value), report))
            except Exception as error:  # whatever befalls one study must not cost the others
                reason = error.for_shell if isinstance(error, TsugaError) else repr(error)
                line |= {"status": "failed", "folder": "", "account": "", "warning": reason}
            lines.append(line)
    table = pd.DataFrame(lines, columns=_COLUMNS)
    with whole(folder / SUMMARY) as file:
        write_csv(table, file)
    return table


def folder_name(value: str) -> str:
    """Safe on any file system. The hash keeps apart values that differ in case or punctuation."""
    readable = re.sub(r"\W+", "-", value).strip("-")[:40]
    return f"{readable or 'value'}-{hashlib.sha256(value.encode()).hexdigest()[:6]}"


def _request(
    survey: Survey | InputError, options: RunOptions
) -> tuple[Survey, Request] | InputError:
    if isinstance(survey, InputError):
        return survey
    try:
        require_predictors_used(survey, options)
        return survey, Request.of(survey, **options)
    except InputError as error:
        return error


def _study(runner: Runner, survey: Survey, request: Request, folder: Path, report: bool) -> Record:
    folders.require_writable(folder)
    saved = folders.read_manifest(folder)
    if saved is None or saved["run_id"] != request.identity(survey):
        return folders.save(analyse(runner, survey, request), folder, report, update=False)
    old = folders.load(folder)
    record = old.moved_to(survey)
    # Rows of other values may have come or gone. That matters only if it moved this one's lines.
    in_place = np.array_equal(old.survey.rows.line, survey.rows.line)
    in_place &= old.survey.account.dropped.equals(survey.account.dropped)
    in_place &= old.survey.paths == survey.paths
    has_report = (folder / folders.REPORT).exists()
    if not in_place or (report and not has_report):
        folders.save(record, folder, report or has_report, update=True)
    return record


def _line(record: Record) -> dict[str, object]:
    rows, comparison, verdict = record.survey.rows, record.findings.comparison, judge(record)
    measure = Context.of(record).measure
    effects = [
        f"{effect.change}: {measure} x {effect.median:.3g} "
        f"({effect.lower:.3g} to {effect.upper:.3g})"
        for effect in headline_effects(record.findings)
    ]
    return {
        "status": "done",
        "rows": len(rows),
        "trials": rows.trials.sum(),
        "died": rows.died.sum(),
        "best_model": comparison[0].model,
        "weight_stacking": comparison[0].weight_stacking,
        "calibrated": verdict.calibrated,
        "rhat_max": max(line.rhat_max for line in comparison),
        "ess_bulk_min": min(line.ess_bulk_min for line in comparison),
        "divergences": sum(line.divergences for line in comparison),
        "effects": "; ".join(effects),
        "warning": " ".join(verdict.warnings),
        "account": record.survey.describe(),
        "verdict": "\n".join(verdict.sentences),
    }
