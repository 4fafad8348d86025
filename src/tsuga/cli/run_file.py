"""`tsuga run STUDY.toml`, from Python."""

import argparse
from os import PathLike, fspath
from typing import Any

import pandas as pd

from tsuga.cli.data_options import data_options
from tsuga.cli.run import add_options, run_options
from tsuga.cli.shared import workers
from tsuga.cli.study_file import is_study_file, with_study_file
from tsuga.data.read import read_survey
from tsuga.errors import InputError
from tsuga.reading.files import Sources, as_sources
from tsuga.reading.options import SPECS
from tsuga.study.batch import run_by
from tsuga.study.folder import place, require_writable
from tsuga.study.study import Study
from tsuga.study.workflow import run


def run_file(
    file: str | PathLike[str], data: Sources | None = None, **options: Any
) -> Study | pd.DataFrame:
    """Run the study that a TOML file describes, and save it if `out` names a folder.

    Parameters
    ----------
    file : str or path
        A study file, such as the study.toml of a saved run.
    data : str, path or pandas.DataFrame, or a list of them, optional
        In place of the file's own data.
    **options
        Keywords of `read_survey` and `run`, and `out`, `by` and `report`. They override the file.

    Returns
    -------
    Study or pandas.DataFrame
        With `by`, the table that `run_by` gives.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("mine.toml").write_text('data = "plots.csv"\\nmodels = ["pooled"]')
    >>> list(tsuga.run_file("mine.toml", draws=200, progress=False).fits)
    ['pooled']
    """
    if not is_study_file(fspath(file)):
        raise InputError(f"A study file's name ends in .toml, and {file} does not.")
    own = {name: options.pop(name) for name in (*SPECS, "out", "by") if name in options}
    files = [fspath(file), *(() if data is None else as_sources(data))]
    args = with_study_file(argparse.Namespace(data=files, **own), add_options)
    report, reading = options.pop("report", not args.no_report), data_options(args)
    if args.by and args.out is None:
        raise InputError("--by saves one study per value, so name their folder with --out.")
    with workers(args) as where:
        settings: dict[str, Any] = {**where, **run_options(args), **options}
        if args.by:
            return run_by(args.data, args.by, args.out, data=reading, report=report, **settings)
        survey = read_survey(args.data, **reading)
        if args.out is not None:
            require_writable(place(args.out))
        study = run(survey, **settings)
    if args.out is not None:
        study.save(args.out, report)
    return study
