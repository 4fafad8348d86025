"""The study file that repeats a run."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomli_w

from tsuga.data.store import relative_path
from tsuga.data.survey import Survey

STUDY_FILE = "study.toml"
_HEAD = f"# To repeat this run: tsuga run {STUDY_FILE} --out FOLDER\n"
_NO_FILE = '# No file is known for `{}` ({}). Save it as a file, and add `{} = "FILE"` here.\n'


def study_text(survey: Survey, keywords: Mapping[str, Any], folder: Path) -> str:
    """`keywords` are those of `tsuga.run`. Paths are written as seen from `folder`."""
    n_data = len(survey.paths) - len(survey.options.join)
    paths = [relative_path(path, folder) for path in survey.paths]
    files = {"data": paths[:n_data] or [None], "join": paths[n_data:]}
    keys = {"data": None} | survey.options.as_keywords() | files | dict(keywords)
    text = _HEAD
    for key, names in (("data", survey.source), ("join", ", ".join(survey.options.join))):
        if None in files[key]:
            text += _NO_FILE.format(key, " ".join(names.split()), key)
            del keys[key]
        elif not files[key]:
            del keys[key]
    return text + tomli_w.dumps({k: v for k, v in keys.items() if v not in (None, {})})
