"""Links: from the linear predictor to a tree's chance of dying in its row's interval."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from tsuga.arrays import Floats, Ints
from tsuga.errors import InputError

_LIMIT = 300.0  # on a logit or a log probability; keeps every product of probabilities above zero


@dataclass(frozen=True, eq=False)
class Chance:
    """A chance of dying, held as the log of its complement so that small ones keep their digits."""

    log_survival: Floats
    known_log_odds: Floats | None = None

    def take(self, rows: Ints) -> "Chance":
        known = self.known_log_odds
        return Chance(self.log_survival[rows], None if known is None else known[rows])

    @property
    def dying(self) -> Floats:
        return -np.expm1(self.log_survival)

    @property
    def log_odds(self) -> Floats:
        if self.known_log_odds is None:
            return np.log(self.dying) - self.log_survival
        return self.known_log_odds


@dataclass(frozen=True)
class Link(ABC):
    """The linear predictor sets a constant hazard, per year or per census."""

    name: ClassVar[str]
    code: ClassVar[int]  # in stan/include/likelihood.stan
    measure: ClassVar[str]  # of dying: what exp(slope) multiplies

    @abstractmethod
    def hazard(self, eta: Floats) -> Floats: ...

    def chance(self, eta: Floats, years: Floats | None) -> Chance:
        """`eta` has one line per row and one column per draw."""
        hazard = self.hazard(np.clip(eta, -_LIMIT, _LIMIT))
        hazard *= -1 if years is None else -years[:, None]
        return Chance(np.maximum(hazard, -_LIMIT, out=hazard))


@dataclass(frozen=True)
class Logit(Link):
    """The linear predictor is the log odds of dying in one year, or in one census."""

    name = "logit"
    code = 1
    measure = "odds"

    def hazard(self, eta: Floats) -> Floats:
        odds = np.exp(eta)
        return np.log1p(odds, out=odds)

    def chance(self, eta: Floats, years: Floats | None) -> Chance:
        if years is not None:
            return super().chance(eta, years)
        eta = np.clip(eta, -_LIMIT, _LIMIT)
        hazard = self.hazard(eta)
        return Chance(np.negative(hazard, out=hazard), eta)


@dataclass(frozen=True)
class Cloglog(Link):
    """The linear predictor is the log of the hazard."""

    name = "cloglog"
    code = 2
    measure = "hazard"

    def hazard(self, eta: Floats) -> Floats:
        return np.exp(eta)


def choose_link(name: str) -> Link:
    links = {link.name: link for link in (Logit(), Cloglog())}
    if name not in links:
        raise InputError(f"There is no link {name!r}. Give `--link logit` or `--link cloglog`.")
    return links[name]
