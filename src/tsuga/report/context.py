"""What a reader needs, besides the tables, to make sense of a run."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeAlias

import pandas as pd

from tsuga.prediction import ensemble

Tables: TypeAlias = Mapping[str, pd.DataFrame]

ENSEMBLE = ensemble.NAME

QUESTIONS = {
    "kfold": "How well is another plot predicted, in the groups already surveyed?",
    "group": "How well is a plot predicted in a group that was never surveyed?",
    "future": "How well is the next group predicted from the earlier ones alone?",
    "holdout": "How well are the rows of the hold-out file predicted?",
}


@dataclass(frozen=True)
class Context:
    source: str  # the file's name
    species: str | None
    simulated: bool
    account: str  # what was read and dropped, as `tsuga check` prints it
    group: str | None  # the user's name for the grouping column
    plot: str | None
    trials: str | None
    annual: bool  # rates are annual, not per census
    single_trees: bool  # every row is one tree
    models: tuple[str, ...]  # in the order asked for
    priors: Mapping[str, str]
    seed: int
    chains: int
    draws: int  # kept, a chain
    k_threshold: float
    versions: Mapping[str, str]

    @property
    def unit(self) -> str:
        """What the comparison leaves out."""
        return "plot" if self.plot else "row"

    @property
    def rate(self) -> str:
        return "annual mortality" if self.annual else "mortality per census"
