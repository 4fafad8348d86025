"""What a user chooses about sampling."""

from dataclasses import dataclass, replace
from typing import Self

from tsuga.errors import InputError
from tsuga.seeds import derive

MOST_DRAWS = 200_000


@dataclass(frozen=True)
class Sampler:
    seed: int = 1
    chains: int = 4
    draws: int = 1000  # kept, a chain
    pointwise: bool = False  # have Stan write loglik and ppd_died

    def __post_init__(self) -> None:
        for option, value, least in (
            ("seed", self.seed, 0),
            ("chains", self.chains, 1),
            ("draws", self.draws, 100),
        ):
            if value != int(value) or value < least:
                raise InputError(f"--{option} must be a whole number from {least}, not {value}.")
        if self.chains * self.draws > MOST_DRAWS:
            raise InputError(f"--chains times --draws must be at most {MOST_DRAWS:,}.")

    def for_refit(self, *purpose: object) -> Self:
        """Half the chains, since a refit only has to give averages, on a stream of its own."""
        chains = min(self.chains, max(self.chains // 2, 2))
        return replace(self, seed=derive(self.seed, *purpose), chains=chains, pointwise=False)
