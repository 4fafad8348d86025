"""The numbers that a model sees."""

from dataclasses import dataclass, replace
from typing import Self

from tsuga.arrays import Bools, Floats, Ints


@dataclass(frozen=True, eq=False)
class Rows:
    """Rows of a survey as arrays, one entry a row.

    `group` and `plot` count from zero. In new data, an index of `n_groups` or `n_plots` or more
    is a label that the survey did not have; rows that share the label share the index.
    """

    line: Ints  # in the user's file
    trials: Ints
    died: Ints
    group: Ints
    x: Floats  # (rows, terms), standardised by the survey's means and standard deviations
    n_groups: int
    years: Floats | None = None  # census interval; None when rates are per census
    plot: Ints | None = None
    n_plots: int = 0

    def __len__(self) -> int:
        return len(self.line)

    def take(self, index: Ints | Bools | slice) -> Self:
        """Some of the rows, with the same numbering of groups and plots and the same scaling."""
        return replace(
            self,
            line=self.line[index],
            trials=self.trials[index],
            died=self.died[index],
            group=self.group[index],
            x=self.x[index],
            years=None if self.years is None else self.years[index],
            plot=None if self.plot is None else self.plot[index],
        )
