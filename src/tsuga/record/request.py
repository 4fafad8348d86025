"""What a run is asked to do."""

import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any, Literal, Self, TypedDict, Unpack

from tsuga.cmdstan.program import read_program
from tsuga.data.rows import Rows
from tsuga.data.survey import Survey
from tsuga.data.titles import Labels
from tsuga.errors import InputError
from tsuga.fit.problem import OwnProgram, Sampler
from tsuga.model.choice import Names, choose_models, require_distinct, split_names
from tsuga.model.links import Link, Logit, choose_link
from tsuga.model.model import Model
from tsuga.model.presets import presets
from tsuga.model.priors import PriorChoice, Priors, choose_priors
from tsuga.stats.counts import LEVEL
from tsuga.version import __version__

MOST_EMITTED = 50_000_000  # rows x draws that Stan may write for one model
MOST_VALUES = 200_000_000  # parameters x draws of one model


class RunOptions(TypedDict, total=False):
    """The keywords of `run` that decide its result."""

    models: str | Sequence[str] | None
    family: str | Sequence[str] | None
    link: Literal["logit", "cloglog"]
    priors: PriorChoice
    level: float
    label: Mapping[str, str] | Sequence[str] | str | None
    seed: int
    chains: int
    draws: int
    repair: bool
    extend: bool
    exact: bool
    pointwise: Literal["numpy", "stan"]
    stan: Mapping[str, str | PathLike[str]] | None


@dataclass(frozen=True)
class Request:
    models: tuple[Model | OwnProgram, ...]
    priors: Priors
    sampler: Sampler
    repair: bool
    extend: bool = False  # may add the models that a failed check calls for
    presets: tuple[str, ...] | None = None  # as --models named them
    families: tuple[str, ...] | None = None  # as --family named them
    level: float = LEVEL
    labels: Labels = field(default_factory=Labels)

    @classmethod
    def of(cls, survey: Survey, **options: Unpack[RunOptions]) -> Self:
        """Check everything that can be checked before the long work."""
        if unknown := set(options) - set(RunOptions.__annotations__):
            known = ", ".join(RunOptions.__annotations__)
            raise InputError(f"Unknown option {unknown.pop()!r}. A run takes: {known}.")
        if options.get("pointwise", "numpy") not in ("numpy", "stan"):
            raise InputError("--pointwise must be numpy or stan.")
        rows, link = survey.rows, choose_link(options.get("link", "logit"))
        priors = choose_priors(options.get("priors"), annual=rows.annual)
        own = [_own(*item, priors, rows) for item in (options.get("stan") or {}).items()]
        models: tuple[Model | OwnProgram, ...]
        named, family = options.get("models"), options.get("family") or None
        models = (*choose_models(survey, named, family, priors, link), *own)
        require_distinct([model.name for model in models])
        if not models:
            raise InputError("No model was named. Leave out --models to fit them all.")
        sizes: dict[str, Any] = {
            k: v for k, v in options.items() if k in ("seed", "chains", "draws")
        }
        pointwise, exact = options.get("pointwise") == "stan", bool(options.get("exact"))
        sampler = Sampler(**sizes, pointwise=pointwise, exact=exact)
        request = cls(
            models,
            priors,
            sampler,
            repair=bool(options.get("repair", True)),
            extend=bool(options.get("extend", True)) and named is None and family is None,
            presets=None if named is None else tuple(split_names(named)),
            families=None if family is None else tuple(split_names(family)),
            level=_level(options.get("level", LEVEL)),
            labels=Labels.of(options.get("label"), _columns(survey)),
        )
        request.require_feasible(rows)
        return request

    def with_formulas(self, survey: Survey, family: Names) -> Self:
        """With the survey's formulas that it does not yet have."""
        known = {
            model.structure for model in self.models if isinstance(model, Model) and model.text
        }
        found = choose_models(survey, (), family or self.families, self.priors, self.link)
        new = [model for model in found if model.structure not in known]
        request = replace(self, models=(*self.models, *new))
        if family:  # a study file has one list of families for all its formulas
            fitted = [m.family.name for m in request.models if isinstance(m, Model) and m.text]
            request = replace(request, families=tuple(dict.fromkeys(fitted)))
        if self.presets is None and not known:  # beside a formula, presets must be named
            request = replace(
                request, presets=tuple(m.name for m in self.models if isinstance(m, Model))
            )
        require_distinct([model.name for model in request.models])
        request.require_feasible(survey.rows)
        return request

    @property
    def link(self) -> Link:
        """That of the built-in models, which all share one."""
        return next((model.link for model in self.models if isinstance(model, Model)), Logit())

    def require_feasible(self, rows: Rows) -> None:
        draws = self.sampler.chains * self.sampler.draws
        if len(rows.units) < 2:
            raise InputError(
                f"The survey has one {rows.unit_name}, and leaving one out needs two or more."
            )
        built_in = [model for model in self.models if isinstance(model, Model)]
        sizes = [model.size(rows) for model in built_in]
        if max(sizes, default=0) * draws > MOST_VALUES:
            raise InputError(
                f"The draws of one model would exceed {MOST_VALUES:,} numbers. Use fewer groups, "
                "plots, predictors or --draws."
            )
        emitting = [m.name for m in self.models if self.sampler.pointwise or m not in built_in]
        if emitting and rows.unit is not None:
            raise InputError(
                f"{', '.join(emitting)}: with --plot or --unit the comparison integrates over each "
                "unit's effects, which Stan's row-wise `loglik` cannot do. Give `--unit row`, or "
                "leave out --stan and `--pointwise stan`."
            )
        if emitting and len(rows) * draws > MOST_EMITTED:
            raise InputError(
                f"{', '.join(emitting)}: Stan would write over {MOST_EMITTED:,} pointwise values. "
                "Use fewer --draws, or leave out --stan and `--pointwise stan`."
            )

    def as_json(self) -> dict[str, Any]:
        return {
            "models": [model.name for model in self.models],
            "stan": {m.name: m.program.source for m in self.models if isinstance(m, OwnProgram)},
            "link": self.link.name,
            "priors": self.priors.as_text(),
            **{name: value for name, value in asdict(self.sampler).items() if name != "purpose"},
            "repair": self.repair,
            "extend": self.extend,
            "level": self.level,
            "label": dict(self.labels.texts),
        }

    def identity(self, survey: Survey) -> str:
        """The same for two runs just when they give the same results, wherever their rows lie."""
        asked = [self.as_json(), survey.digest, asdict(survey.options), __version__]
        return hashlib.sha256(json.dumps(asked).encode()).hexdigest()


def _level(level: object) -> float:
    if not (isinstance(level, Real) and 0.5 <= float(level) <= 0.99):
        raise InputError(f"--level must be from 0.5 to 0.99, as in 0.95, not {level!r}.")
    return float(level)


def _columns(survey: Survey) -> list[str]:
    return [*survey.variables, *(name for f in survey.rows.factors.values() for name in f.columns)]


def require_predictors_used(survey: Survey, options: RunOptions) -> None:
    takers = options.get("models") or options.get("stan")
    if survey.structures and survey.options.predictor and not takers:
        raise InputError(
            "--predictor is for the presets, and adds nothing to a formula. Put its terms in "
            "--formula, or name presets with --models."
        )


def _own(name: str, file: str | PathLike[str], priors: Priors, rows: Rows) -> OwnProgram:
    if not re.fullmatch(r"[A-Za-z]\w{0,39}", name, re.ASCII):
        raise InputError(f"Name your model with up to 40 letters, digits and _, not {name!r}.")
    if name.lower() in presets(priors, rows):
        raise InputError(f"{name!r} is taken by a built-in model. Give your program another name.")
    return OwnProgram(read_program(Path(file).expanduser(), name), priors)
