"""The numbers that a model sees."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self, TypeAlias

import numpy as np

from tsuga.arrays import Bools, Floats, Ints

GROUP, PLOT = "group", "plot"  # the factors that the data options of those names make

Labels: TypeAlias = Mapping[str, tuple[str, ...]]  # of each factor's known levels


@dataclass(frozen=True, eq=False)
class Factor:
    """Each row's level, counted from zero, and the labels of the levels that a fit knows.

    A code of `size` or more is an unseen level. Rows that share such a level share the code.
    """

    codes: Ints
    labels: tuple[str, ...]

    @property
    def size(self) -> int:
        return len(self.labels)

    @property
    def unseen(self) -> Bools:
        return self.codes >= self.size

    def seen_in(self, index: Bools) -> "Factor":
        """The same levels renumbered, so that only those of the rows in `index` are known."""
        seen = np.bincount(self.codes[index], minlength=self.codes.max() + 1) > 0
        codes = np.argsort(np.argsort(~seen, kind="stable"))[self.codes]
        return Factor(codes, tuple(self.labels[level] for level in np.flatnonzero(seen)))


@dataclass(frozen=True, eq=False)
class Units:
    """What a comparison holds out: single rows, or all the rows of one level of a factor."""

    index: Ints  # each row's unit, counted from zero
    first: Ints  # each unit's first row

    def __len__(self) -> int:
        return len(self.first)

    def runs(self, size: int) -> list[Ints]:
        """Row numbers in runs of about `size` that hold whole units, in the units' order."""
        order = np.argsort(self.index, kind="stable")
        cuts = np.unique(np.searchsorted(self.index[order], self.index[order][::size]))
        return np.split(order, cuts[1:])


@dataclass(frozen=True, eq=False)
class Rows:
    """Rows of a survey as arrays, with one entry per row."""

    line: Ints  # in the user's file
    trials: Ints
    died: Ints
    x: Floats  # (rows, columns), on the survey's standard scale
    factors: Mapping[str, Factor]
    years: Floats | None = None  # census interval; None when rates are per census
    unit: str | None = None  # the factor whose levels are held out whole; None for single rows
    columns: tuple[str, ...] = ()  # the names of the columns of x

    def __len__(self) -> int:
        return len(self.line)

    @property
    def group(self) -> Factor:
        """Every survey has groups, if only one."""
        return self.factors[GROUP]

    @property
    def plot(self) -> Factor | None:
        return self.factors.get(PLOT)

    @property
    def labels(self) -> Labels:
        return {name: factor.labels for name, factor in self.factors.items()}

    @property
    def single_trees(self) -> bool:
        return bool(self.trials.max() == 1)

    @property
    def exposure(self) -> Floats:
        """Each row's interval in years, or one census."""
        return np.ones(len(self)) if self.years is None else self.years

    @cached_property
    def units(self) -> Units:
        if self.unit is None:
            return Units(np.arange(len(self)), np.arange(len(self)))
        codes = self.factors[self.unit].codes
        _, first, index = np.unique(codes, return_index=True, return_inverse=True)
        return Units(index, first)

    def take(self, index: Ints | Bools | slice) -> Self:
        """Some of the rows, with the same numbering of levels and the same scaling."""
        return replace(
            self,
            line=self.line[index],
            trials=self.trials[index],
            died=self.died[index],
            x=self.x[index],
            factors={name: Factor(f.codes[index], f.labels) for name, f in self.factors.items()},
            years=None if self.years is None else self.years[index],
        )

    def read_only(self) -> Self:
        for value in (*vars(self).values(), *(factor.codes for factor in self.factors.values())):
            if isinstance(value, np.ndarray):
                value.setflags(write=False)
        return self

    def with_factor(self, name: str, factor: Factor) -> Self:
        return replace(self, factors={**self.factors, name: factor})

    def in_unseen_units(self) -> Self:
        """The same rows, as a fit that had never seen their units would meet them."""
        if self.unit is None:
            return self
        return self.with_factor(self.unit, Factor(self.factors[self.unit].codes, ()))
