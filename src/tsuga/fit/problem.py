"""What is to be sampled, and what a user chooses about how."""

import math
from dataclasses import dataclass, replace
from numbers import Real
from typing import Self

from tsuga.cmdstan.program import Program
from tsuga.data.rows import Rows
from tsuga.errors import InputError
from tsuga.model.model import Model
from tsuga.model.priors import Priors
from tsuga.seeds import derive

MOST_DRAWS = 200_000


@dataclass(frozen=True)
class Sampler:
    seed: int = 1
    chains: int = 4
    draws: int = 1000  # kept, per chain
    pointwise: bool = False  # have Stan write loglik and ppd_died
    exact: bool = False  # never let a few weighted rows stand for the survey
    purpose: str = "estimates"  # or "scores", for which a rougher sample will do

    def __post_init__(self) -> None:
        for option, least in (("seed", 0), ("chains", 1), ("draws", 100)):
            value = getattr(self, option)
            if not isinstance(value, Real) or value % 1 != 0 or value < least:
                raise InputError(f"--{option} must be a whole number from {least}, not {value!r}.")
            object.__setattr__(self, option, math.floor(value))  # NumPy's numbers cannot be saved
        if self.chains * self.draws > MOST_DRAWS:
            raise InputError(f"--chains times --draws must be at most {MOST_DRAWS:,}.")

    def for_refit(self, *purpose: object) -> Self:
        """A quarter of the chains, since a refit only has to give averages, on its own stream."""
        seed, chains = derive(self.seed, *purpose), -(-self.chains // 4)
        return replace(self, seed=seed, chains=chains, pointwise=False, purpose="scores")


@dataclass(frozen=True)
class OwnProgram:
    """A user's Stan program, and the run's priors, which it may use."""

    program: Program
    priors: Priors

    @property
    def name(self) -> str:
        return self.program.name


@dataclass(frozen=True, eq=False)
class Problem:
    model: Model | OwnProgram
    rows: Rows
    sampler: Sampler
    scored: Rows | None = None  # where a user's program emits its arrays, if not at `rows`
