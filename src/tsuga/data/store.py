"""A survey on disk: its clean rows as CSV and the rest as JSON.

The encoding is not stored. It is learnt again from the same rows, and checked against the saved
means and standard deviations.
"""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tsuga.data.formula import parse_formula
from tsuga.data.survey import Survey, assemble
from tsuga.errors import InputError
from tsuga.reading.account import Account, Code, Filter, dropped_table
from tsuga.reading.cleaning import Cleaned
from tsuga.reading.options import Options
from tsuga.spreadsheet import read_csv, write_csv

_PREFIX = "predictor:"  # a predictor may itself be called `trials` or `line`


def save_survey(survey: Survey, folder: Path) -> None:
    rows, account = survey.rows, survey.account
    records = pd.DataFrame({"line": rows.line, "trials": rows.trials, "died": rows.died})
    if survey.options.group is not None:
        records["group"] = pd.Categorical.from_codes(rows.group, pd.Index(survey.groups))
    if rows.plot is not None:
        records["plot"] = pd.Categorical.from_codes(rows.plot, pd.Index(survey.plots))
    if rows.years is not None:
        records["years"] = rows.years
    content = {
        "source": survey.source,
        "simulated": survey.simulated,
        "digest": survey.digest,
        "options": asdict(survey.options),
        "levels": {variable.name: variable.levels for variable in survey.design.variables},
        "terms": [asdict(term) for term in survey.terms],
        "account": {name: getattr(account, name) for name in ("read", "filters", "codes", "bias")},
    }
    folder.mkdir(parents=True, exist_ok=True)
    write_csv(records.join(survey.covariates.add_prefix(_PREFIX)), folder / "survey.csv")
    write_csv(account.dropped, folder / "survey_dropped.csv")
    (folder / "survey.json").write_text(json.dumps(content, indent=2) + "\n")


def load_survey(folder: Path) -> Survey:
    """The survey that `Survey.save` wrote to `folder`."""
    folder = Path(folder)
    try:
        content = json.loads((folder / "survey.json").read_bytes())
        survey = _rebuild(folder, content)
        saved = [(term["mean"], term["sd"]) for term in content["terms"]]
        scales = [(term.mean, term.sd) for term in survey.terms]
        if survey.digest != content["digest"] or not np.allclose(saved, scales, 1e-9, 1e-12):
            raise ValueError("it is not what was saved")
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(
            f"The survey in {folder} cannot be loaded: {error}. Restore its survey* files, or run "
            "again from the original data."
        ) from error
    return survey


def _rebuild(folder: Path, content: dict[str, Any]) -> Survey:
    options = Options(**{name: _tuples(value) for name, value in content["options"].items()})
    levels = content["levels"]
    names = {name: name for name in levels}
    formula = parse_formula(options.predictor, names.get, names.__getitem__)
    text = ["group", "plot", *(_PREFIX + name for name in levels if levels[name])]
    table = read_csv(folder / "survey.csv", text).set_index("line")
    columns = {_PREFIX + name: name for name in levels}
    saved = content["account"]
    account = Account(
        saved["read"],
        tuple(Filter(*step) for step in saved["filters"]),
        tuple(Code(*code) for code in saved["codes"]),
        dropped_table(read_csv(folder / "survey_dropped.csv", ["reason"])),
        saved["bias"],
    )
    covariates = table[list(columns)].rename(columns=columns)
    cleaned = Cleaned(table.drop(columns=list(columns)), covariates, account)
    return assemble(cleaned, formula, options, content["source"], content["simulated"])


def _tuples(value: Any) -> Any:
    return tuple(map(_tuples, value)) if isinstance(value, list) else value
