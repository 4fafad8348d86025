"""From a file or a DataFrame to a validated, immutable Survey.

The names load on first use, so that `tsuga.data.rows` costs no import of pandas.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tsuga.data.design import Column
    from tsuga.data.new_rows import NewRows
    from tsuga.data.read import read_survey, split_survey
    from tsuga.data.store import load_survey, save_survey
    from tsuga.data.survey import Survey

__all__ = [
    "Column",
    "NewRows",
    "Survey",
    "load_survey",
    "read_survey",
    "save_survey",
    "split_survey",
]

_MODULES = {
    "Column": "design",
    "NewRows": "new_rows",
    "Survey": "survey",
    "load_survey": "store",
    "read_survey": "read",
    "save_survey": "store",
    "split_survey": "read",
}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
