"""A survey on disk. Its state is state/survey.json and state/survey.npz.

The CSV files are for people, who may sort and save them, so nothing reads them back.
"""

import json
import os
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import pandas as pd

from tsuga.data.design import Column, Design, Variable, as_values
from tsuga.data.formula import Formula
from tsuga.data.rows import GROUP, PLOT, Factor, Rows
from tsuga.data.structures import Effects, Structure
from tsuga.data.survey import Survey
from tsuga.data.transforms import Transform
from tsuga.errors import InputError
from tsuga.reading.account import Account, Cases, Code, Filter, Match, dropped_table
from tsuga.reading.options import Options
from tsuga.spreadsheet import write_csv

STATE = ("state/survey.json", "state/survey.npz")
PREFIX = "predictor:"  # in survey.csv, since a predictor may itself be called `trials` or `line`
_ARRAYS = ("line", "trials", "died", "x", "years")
_CHECKED_ROWS = 1000


def save_survey(survey: Survey, folder: Path, home: Path | None = None) -> None:
    """Write the survey's state and its two tables, in a `folder` that may be moved to `home`."""
    folder, account = Path(folder), survey.account
    content = {
        "source": survey.source,
        "paths": [relative_path(path, home or folder) for path in survey.paths],
        "simulated": survey.simulated,
        "digest": survey.digest,
        "options": asdict(survey.options),
        "factors": {name: (f.labels, f.columns) for name, f in survey.rows.factors.items()},
        "unit": survey.rows.unit,
        "nested": survey.rows.nested,
        "per_census": survey.rows.per_census,
        "structures": [asdict(structure) for structure in survey.structures],
        "design": asdict(survey.design),
        "account": vars(account) | {"dropped": account.dropped.to_dict("list")},
    }
    arrays = {name: getattr(survey.rows, name) for name in _ARRAYS}
    arrays["codes"] = np.array([factor.codes for factor in survey.rows.factors.values()])
    arrays["values"] = as_values(survey.covariates, survey.design.variables)
    (folder / "state").mkdir(parents=True, exist_ok=True)
    (folder / STATE[0]).write_bytes(json.dumps(content, indent=1, default=_plain).encode())
    np.savez(folder / STATE[1], **{name: a for name, a in arrays.items() if a is not None})
    write_csv(survey.locate(_table(survey)), folder / "survey.csv")
    write_csv(survey.locate(account.dropped), folder / "survey_dropped.csv")


def load_survey(folder: Path) -> Survey:
    """Read what `save_survey` wrote. The encoding is applied as saved, and not learnt again."""
    folder, suspect = Path(folder), STATE[1]
    try:
        with (folder / STATE[1]).open("rb") as file:
            arrays = dict(np.load(file, allow_pickle=False))
        suspect = STATE[0]
        content = json.loads((folder / STATE[0]).read_bytes())
        survey = _survey(content, arrays)
        suspect = " or ".join(STATE)
        x = survey.design.encode(survey.covariates[:_CHECKED_ROWS])
        same = np.allclose(x, survey.rows.x[:_CHECKED_ROWS], atol=1e-6)
        if not same or survey.digest != content["digest"]:
            raise ValueError("it is not what was saved")
    except (
        OSError,
        EOFError,
        BadZipFile,
        SyntaxError,
        ValueError,
        LookupError,
        TypeError,
    ) as error:
        raise damaged(folder, suspect, error) from error
    paths = (None if path is None else _followed(folder, path) for path in content["paths"])
    return replace(survey, paths=tuple(paths))


def relative_path(path: Path | None, folder: Path) -> str | None:
    """The way from a folder to a file, which says no more of the user's machine than it must."""
    if path is None:
        return None
    try:
        return Path(os.path.relpath(path.parent.resolve() / path.name, folder.resolve())).as_posix()
    except ValueError:  # on another Windows drive
        return path.name


def _followed(folder: Path, path: str) -> Path:
    return Path(os.path.normpath(folder.resolve() / path))


def damaged(folder: Path, name: str, error: Exception) -> InputError:
    return InputError(
        f"The survey in {folder} cannot be loaded, because {name} is missing or has been changed "
        f"({error}). Restore that file, or run again from the original data."
    )


def saved_options(saved: dict[str, Any]) -> Options:
    return Options(**_tuples(saved))


def saved_account(saved: dict[str, Any], dropped: pd.DataFrame) -> Account:
    filters = tuple(Filter(*step) for step in saved["filters"])
    codes = tuple(Code(*code) for code in saved["codes"])
    joins = tuple(Match(*match) for match in _tuples(saved.get("joins", [])))
    cases = Cases(*saved["cases"]) if saved.get("cases") else None
    past = (tuple(saved.get("files", ())), joins, cases)
    return Account(saved["read"], filters, codes, dropped_table(dropped), saved["bias"], *past)


def _table(survey: Survey) -> pd.DataFrame:
    rows = survey.rows
    records = pd.DataFrame({"line": rows.line, "trials": rows.trials, "died": rows.died})
    for name, factor in rows.factors.items():
        if factor.columns:
            column = name if name in (GROUP, PLOT) else f"factor:{factor.title}"
            records[column] = pd.Categorical.from_codes(factor.codes, pd.Index(factor.labels))
    if rows.years is not None:
        records["years" if rows.annual else "censuses"] = rows.years
    return records.join(survey.covariates.add_prefix(PREFIX))


def _survey(content: dict[str, Any], arrays: dict[str, Any]) -> Survey:
    design = _design(_tuples(content["design"]))
    labelled = zip(content["factors"].items(), arrays["codes"], strict=True)
    rows = Rows(
        **{name: arrays[name] for name in _ARRAYS if name in arrays},
        factors={name: Factor(codes, *_tuples(named)) for (name, named), codes in labelled},
        unit=content["unit"],
        columns=tuple(column.name for column in design.columns),
        nested=tuple(content["nested"]),
        predictors=design.predictors,
        per_census=content["per_census"],
    ).read_only()
    names = pd.Index(design.formula.variables, dtype=str)
    covariates = pd.DataFrame(arrays["values"], columns=names)
    for variable in design.variables:
        if variable.levels:
            codes = covariates[variable.name].fillna(-1).to_numpy(int)
            covariates[variable.name] = pd.Categorical.from_codes(codes, pd.Index(variable.levels))
    account = saved_account(content["account"], pd.DataFrame(content["account"]["dropped"]))
    options, origin = saved_options(content["options"]), (content["source"], content["simulated"])
    structures = tuple(
        Structure(**saved | {"effects": tuple(Effects(**each) for each in saved["effects"])})
        for saved in _tuples(content["structures"])
    )
    return Survey(rows, design, options, account, *origin, covariates, structures)


def _design(saved: dict[str, Any]) -> Design:
    kinds = {name: frozenset(saved["formula"][name]) for name in ("categorical", "numeric")}
    n_columns, n_variables = len(saved["columns"]), len(saved["variables"])
    return Design(
        Formula(**saved["formula"] | kinds),
        tuple(Variable(**variable) for variable in saved["variables"]),
        tuple(Transform(**transform) for transform in saved["transforms"]),
        saved["products"],
        tuple(Column(**column) for column in saved["columns"]),
        np.array(saved["uses"], dtype=bool).reshape(n_columns, n_variables),
        np.array(saved["lower"], dtype=float).reshape(n_columns, n_columns),
        saved["predictors"],
    )


def _plain(value: Any) -> Any:
    """A set or an array, as JSON can hold it."""
    return sorted(value) if isinstance(value, frozenset) else value.tolist()


def _tuples(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _tuples(item) for name, item in value.items()}
    return tuple(map(_tuples, value)) if isinstance(value, list) else value
