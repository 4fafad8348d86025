"""Prior distributions, the two named sets of them, and users' own."""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from os import PathLike
from pathlib import Path
from typing import Self, TypeAlias

import numpy as np
from scipy.special import betaln, expit, log_expit, logit, xlog1py, xlogy

from tsuga.arrays import Floats
from tsuga.errors import InputError

_ARGUMENTS = {"normal": "mean, sd", "half_normal": "scale", "half_cauchy": "scale", "beta": "a, b"}


def normal_lpdf(x: Floats, mean: Floats | float, sd: Floats | float) -> Floats:
    return np.asarray(-0.5 * ((x - mean) / sd) ** 2 - np.log(sd) - 0.5 * np.log(2 * np.pi))


@dataclass(frozen=True)
class Prior:
    """One distribution, such as normal(0, 2.5)."""

    family: str
    args: tuple[float, ...]

    def __str__(self) -> str:
        return f"{self.family}({', '.join(f'{value:.15g}' for value in self.args)})"

    def lpdf(self, x: Floats) -> Floats:
        """The normalised log density, which evidence needs: a half density is twice the whole."""
        first, last = self.args[0], self.args[-1]
        match self.family:
            case "normal":
                return normal_lpdf(x, first, last)
            case "half_normal":
                return np.asarray(np.log(2) + normal_lpdf(x, 0, last))
            case "half_cauchy":
                return np.asarray(np.log(2 / (np.pi * last)) - np.log1p((x / last) ** 2))
        return np.asarray(xlogy(first - 1, x) + xlog1py(last - 1, -x) - betaln(first, last))

    def draw(self, shape: tuple[int, ...], rng: np.random.Generator) -> Floats:
        first, last = self.args[0], self.args[-1]
        match self.family:
            case "normal":
                return rng.normal(first, last, shape)
            case "half_normal":
                return np.abs(rng.normal(0, last, shape))
            case "half_cauchy":
                return np.abs(last * rng.standard_cauchy(shape))
        return rng.beta(first, last, shape)

    def free(self, x: Floats) -> Floats:
        """From this distribution's support to the whole real line, as Stan maps it."""
        if self.family == "normal":
            return x
        return np.asarray(logit(x) if self.family == "beta" else np.log(x))

    def constrain(self, free: Floats) -> tuple[Floats, Floats]:
        """The inverse of `free`, and the log of its slope."""
        if self.family == "normal":
            return free, np.zeros_like(free)
        if self.family == "beta":
            return expit(free), log_expit(free) + log_expit(-free)
        return np.exp(free), free

    def widened(self, factor: float) -> Self:
        """With its scale times `factor`. A beta has no scale, and stays."""
        if self.family == "beta":
            return self
        return replace(self, args=(*self.args[:-1], factor * self.args[-1]))


@dataclass(frozen=True)
class Priors:
    """Every prior of a run, on the link's scale, with slopes per standard deviation."""

    intercept: Prior = Prior("normal", (0, 2.5))
    slope: Prior = Prior("normal", (0, 1))
    intercept_mean: Prior = Prior("normal", (0, 2.5))
    slope_mean: Prior = Prior("normal", (0, 1))
    scale: Prior = Prior("half_normal", (1,))  # of group intercepts, group slopes and plots
    rho: Prior = Prior("beta", (1, 1))

    def as_text(self) -> dict[str, str]:
        return {field.name: str(getattr(self, field.name)) for field in fields(self)}


_ANNUAL = Prior("normal", (-3.5, 1.5))
LECTURE = Priors(
    intercept=Prior("normal", (0, 10)),
    slope=Prior("normal", (0, 5)),
    intercept_mean=Prior("normal", (0, 20)),
    slope_mean=Prior("normal", (0, 20)),
    scale=Prior("half_cauchy", (20,)),
)
PriorChoice: TypeAlias = Priors | Mapping[str, str] | str | PathLike[str] | None


def choose_priors(choice: PriorChoice, annual: bool) -> Priors:
    """The defaults, "lecture", or the defaults changed by a mapping or a TOML file."""
    if isinstance(choice, Priors):
        return choice
    if choice == "lecture":
        return LECTURE
    defaults = Priors(intercept=_ANNUAL, intercept_mean=_ANNUAL) if annual else Priors()
    if choice is None or choice == "default":
        return defaults
    changes = choice if isinstance(choice, Mapping) else _read(Path(choice).expanduser())
    return replace(defaults, **{name: _parse(name, str(text)) for name, text in changes.items()})


def _read(path: Path) -> dict[str, str]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot read priors from {path}: {error}. Give 'lecture', 'default' or a TOML file "
            'with lines such as: slope = "normal(0, 0.5)"'
        ) from error


def _parse(name: str, text: str) -> Prior:
    known = vars(Priors())
    if name not in known:
        raise InputError(f"There is no prior named {name!r}. Choose from {', '.join(known)}.")
    allowed = ["half_normal", "half_cauchy"] if name == "scale" else [known[name].family]
    family, *numbers = re.split(r"[(,]", re.sub(r"\s|\)\s*$", "", text.lower()))
    family = family.replace("-", "_")
    try:
        args = tuple(float(number) for number in numbers)
    except ValueError:
        args = ()
    if (
        family not in allowed
        or len(args) != len(_ARGUMENTS[family].split(","))
        or not np.isfinite(args).all()
        or min(args[1:] if family == "normal" else args) <= 0
    ):
        forms = " or ".join(f"{form}({_ARGUMENTS[form]})" for form in allowed)
        raise InputError(f"Cannot use {name} = {text!r}. Write {forms}, with a positive spread.")
    return Prior(family, args)
