"""Fit, compare and stack Bayesian models of tree mortality.

The names load on first use, so that `tsuga --help` imports nothing heavy.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from tsuga.version import __version__ as __version__

if TYPE_CHECKING:
    from tsuga.cli.run_file import run_file
    from tsuga.data.read import read_survey
    from tsuga.data.survey import Survey
    from tsuga.errors import EngineError, InputError, TsugaError
    from tsuga.model.simulation import simulate
    from tsuga.stats.information import deviance, entropy, kl_divergence
    from tsuga.study.batch import run_by
    from tsuga.study.datasets import example_survey, simulated_survey
    from tsuga.study.study import Study, load
    from tsuga.study.workflow import run

__all__ = [
    "EngineError",
    "InputError",
    "Study",
    "Survey",
    "TsugaError",
    "deviance",
    "entropy",
    "example_survey",
    "kl_divergence",
    "load",
    "read_survey",
    "run",
    "run_by",
    "run_file",
    "simulate",
    "simulated_survey",
]

_HOMES = {
    "stats.information": ("deviance", "entropy", "kl_divergence"),
    "errors": ("EngineError", "InputError", "TsugaError"),
    "cli.run_file": ("run_file",),
    "study.batch": ("run_by",),
    "study.datasets": ("example_survey", "simulated_survey"),
    "model.simulation": ("simulate",),
    "study.study": ("Study", "load"),
    "study.workflow": ("run",),
    "data.read": ("read_survey",),
    "data.survey": ("Survey",),
}


def __getattr__(name: str) -> object:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
