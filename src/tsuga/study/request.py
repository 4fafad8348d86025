"""What a run is asked to do."""

import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from os import PathLike
from typing import Any, Literal, Self, TypedDict, Unpack

from tsuga.cmdstan.program import read_program
from tsuga.data import Survey
from tsuga.engine.settings import Sampler
from tsuga.errors import InputError
from tsuga.models.catalogue import MODELS, Model, choose_models
from tsuga.models.priors import PriorChoice, Priors, choose_priors
from tsuga.prediction import ensemble
from tsuga.prediction.density import first_rows

MOST_EMITTED = 50_000_000  # rows x draws that Stan may write for one model
MOST_VALUES = 200_000_000  # parameters x draws of one model


class Options(TypedDict, total=False):
    """The keywords of `run` that decide its result."""

    models: str | Sequence[str] | None
    priors: PriorChoice
    seed: int
    chains: int
    draws: int
    repair: bool
    pointwise: Literal["numpy", "stan"]
    stan: Mapping[str, str | PathLike[str]] | None


@dataclass(frozen=True)
class Request:
    models: tuple[Model, ...]
    priors: Priors
    sampler: Sampler
    repair: bool

    @classmethod
    def of(cls, survey: Survey, **options: Unpack[Options]) -> Self:
        """Check everything that can be checked before the long work."""
        if unknown := set(options) - set(Options.__annotations__):
            known = ", ".join(Options.__annotations__)
            raise InputError(f"Unknown option {unknown.pop()!r}. A run takes: {known}.")
        if options.get("pointwise", "numpy") not in ("numpy", "stan"):
            raise InputError("--pointwise must be numpy or stan.")
        models = choose_models(options.get("models"), survey.rows)
        models += tuple(_own(*item) for item in (options.get("stan") or {}).items())
        if not models:
            raise InputError("No model was named. Leave out --models to fit them all.")
        given: dict[str, Any] = {
            k: v for k, v in options.items() if k in ("seed", "chains", "draws")
        }
        sampler = Sampler(**given, pointwise=options.get("pointwise") == "stan")
        priors = choose_priors(options.get("priors"), annual=survey.rows.years is not None)
        request = cls(models, priors, sampler, options.get("repair", True))
        request._require_feasible(survey)
        return request

    def _require_feasible(self, survey: Survey) -> None:
        rows, draws = survey.rows, self.sampler.chains * self.sampler.draws
        if len(first_rows(rows)) < 2:
            unit = "row" if rows.plot is None else "plot"
            raise InputError(f"The survey has one {unit}, and leaving one out needs two or more.")
        if (rows.n_groups * (1 + rows.x.shape[1]) + rows.n_plots) * draws > MOST_VALUES:
            raise InputError(
                f"The draws of one model would exceed {MOST_VALUES:,} numbers. Use fewer groups, "
                "plots, predictors or --draws."
            )
        emitting = [m.name for m in self.models if self.sampler.pointwise or not m.built_in]
        if emitting and rows.plot is not None:
            raise InputError(
                f"{', '.join(emitting)}: with --plot the comparison integrates over each plot's "
                "effect, which Stan's row-wise `loglik` cannot do. Leave out --plot, or --stan "
                "and --pointwise stan."
            )
        if emitting and len(rows) * draws > MOST_EMITTED:
            raise InputError(
                f"{', '.join(emitting)}: Stan would write over {MOST_EMITTED:,} pointwise values. "
                "Use fewer --draws, or leave out --stan and --pointwise stan."
            )

    def as_json(self) -> dict[str, Any]:
        return {
            "models": [model.name for model in self.models],
            "stan": {model.name: model.source for model in self.models if not model.built_in},
            "priors": self.priors.as_text(),
            **asdict(self.sampler),
            "repair": self.repair,
        }

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> Self:
        own = {name: _named(name, source) for name, source in saved["stan"].items()}
        return cls(
            tuple((MODELS | own)[name] for name in saved["models"]),
            choose_priors(saved["priors"], annual=False),
            Sampler(saved["seed"], saved["chains"], saved["draws"], saved["pointwise"]),
            saved["repair"],
        )

    def identity(self, survey: Survey, version: str) -> str:
        """The same for two runs just when they give the same results."""
        asked = [self.as_json(), survey.digest, survey.describe(), version]
        return hashlib.sha256(json.dumps(asked).encode() + survey.rows.line.tobytes()).hexdigest()


def _own(name: str, file: str | PathLike[str]) -> Model:
    return _named(name, read_program(file).source)


def _named(name: str, source: str) -> Model:
    if not re.fullmatch(r"[A-Za-z]\w{0,39}", name, re.ASCII):
        raise InputError(f"Name your model with up to 40 letters, digits and _, not {name!r}.")
    if name.lower() in (*MODELS, ensemble.NAME):
        raise InputError(f"{name!r} is taken by a built-in model. Give your program another name.")
    return Model(name, name, source=source)
