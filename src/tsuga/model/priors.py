"""Prior distributions, the two named sets of them, and users' own."""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Self, TypeAlias

import numpy as np
from scipy.special import betaln, expit, log_expit, logit, xlog1py, xlogy

from tsuga.arrays import Floats
from tsuga.errors import InputError
from tsuga.model import correlation

_ARGUMENTS = {"normal": "mean, sd", "half_normal": "scale", "half_cauchy": "scale", "beta": "a, b"}
_ARGUMENTS["lkj"] = "eta"
# A prior for one term takes the same distributions as the prior of this role.
_STEMS = {"b": "slope", "b_per_unit": "slope", "sd": "scale", "cor": "correlation"}


def normal_lpdf(x: Floats, mean: Floats | float, sd: Floats | float) -> Floats:
    return np.asarray(-0.5 * ((x - mean) / sd) ** 2 - np.log(sd) - 0.5 * np.log(2 * np.pi))


@dataclass(frozen=True)
class Prior:
    """One distribution, such as normal(0, 2.5). An LKJ prior is on a whole list of correlations."""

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
            case "lkj":
                shape = correlation.shapes(len(x), first)[:, None]
                log_constant = (2 * shape - 1) * np.log(2) + betaln(shape, shape)
                return np.asarray(
                    xlog1py(first - 1, -(correlation.to_partials(x) ** 2)) - log_constant
                )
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
            case "lkj":
                both = correlation.shapes(shape[0], first)[:, None]
                return correlation.from_partials(2 * rng.beta(both, both, shape) - 1)
        return rng.beta(first, last, shape)

    def free(self, x: Floats) -> Floats:
        """From this distribution's support to the whole real line, as Stan maps it."""
        if self.family == "normal":
            return x
        if self.family == "lkj":
            return 2 * np.arctanh(correlation.to_partials(x))
        return np.asarray(logit(x) if self.family == "beta" else np.log(x))

    def constrain(self, free: Floats) -> tuple[Floats, Floats]:
        """The inverse of `free`, and the log of its slope."""
        if self.family == "normal":
            return free, np.zeros_like(free)
        if self.family == "beta":
            return expit(free), log_expit(free) + log_expit(-free)
        if self.family == "lkj":
            log_left = np.log(4) + log_expit(free) + log_expit(-free)  # of 1 - partial^2
            log_slope = correlation.shapes(len(free), 1)[:, None] * log_left - np.log(2)
            return correlation.from_partials(np.tanh(free / 2)), log_slope
        return np.exp(free), free

    def widened(self, factor: float) -> Self:
        """With its scale times `factor`. A beta or LKJ prior has no scale, and stays."""
        if self.family in ("beta", "lkj"):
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
    disturbance: Prior = Prior("beta", (1, 9))
    correlation: Prior = Prior("lkj", (2,))
    smooth: Prior = Prior("half_normal", (1,))  # of a curve's distance from a straight line
    terms: tuple[tuple[str, Prior], ...] = ()  # of formulas' parameters, such as sd[1|site]

    def as_text(self) -> dict[str, str]:
        """What `choose_priors` takes to give these priors."""
        named = {name: prior for name, prior in vars(self).items() if name != "terms"}
        return {name: str(prior) for name, prior in (named | dict(self.terms)).items()}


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
    defaults = Priors()
    if annual:
        rare = Prior("beta", (1, 49))
        defaults = Priors(intercept=_ANNUAL, intercept_mean=_ANNUAL, disturbance=rare)
    if choice is None or choice == "default":
        return defaults
    changes = choice if isinstance(choice, Mapping) else _read(Path(choice).expanduser())
    parsed = {name: _parse(name, str(text)) for name, text in changes.items()}
    terms = tuple((name, parsed.pop(name)) for name in list(parsed) if "[" in name)
    return replace(defaults, terms=terms, **parsed)


def _read(path: Path) -> dict[str, str]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot read priors from {path}: {error}. Give 'lecture', 'default' or a TOML file "
            'with lines such as: slope = "normal(0, 0.5)"'
        ) from error


def _parse(name: str, text: str) -> Prior:
    known = {role: prior.family for role, prior in vars(Priors()).items() if role != "terms"}
    role = _STEMS.get(name.partition("[")[0].strip()) if "[" in name else name
    if role not in known:
        raise InputError(
            f"There is no prior named {name!r}. Choose from {', '.join(known)}, or name one term "
            "of a formula, as in b[rain], b_per_unit[rain], sd[1|site] or cor[site]."
        )
    allowed = ["half_normal", "half_cauchy"] if known[role] == "half_normal" else [known[role]]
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
