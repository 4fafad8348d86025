"""The numbers that a model sees."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from tsuga.arrays import Bools, Floats, Ints

GROUP, PLOT = "group", "plot"  # the factors that the data options of those names make


@dataclass(frozen=True, eq=False)
class Factor:
    """Each row's level, counted from zero, and the labels of the levels that a fit knows.

    A code of `size` or more is an unseen level. Rows that share such a level share the code.
    """

    codes: Ints
    labels: tuple[str, ...]
    columns: tuple[str, ...] = ()  # of the user's file, whose combinations are the levels

    @property
    def title(self) -> str:
        return ":".join(self.columns)

    @property
    def size(self) -> int:
        return len(self.labels)

    @property
    def unseen(self) -> Bools:
        return self.codes >= self.size

    def within(self, outer: Ints) -> bool:
        """Whether the rows of each level all have one value of `outer`."""
        of_level = np.zeros(self.codes.max(initial=0) + 1, dtype=np.int64)
        of_level[self.codes] = outer
        return bool(np.array_equal(of_level[self.codes], outer))

    def seen_in(self, index: Bools) -> "Factor":
        """The same levels renumbered, so that only those of the rows in `index` are known."""
        seen = np.bincount(self.codes[index], minlength=self.codes.max() + 1) > 0
        codes = np.argsort(np.argsort(~seen, kind="stable"))[self.codes]
        labels = tuple(self.labels[level] for level in np.flatnonzero(seen))
        return Factor(codes, labels, self.columns)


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

    line: Ints  # in the user's file; `Survey.locate` reads it where there are several
    trials: Ints
    died: Ints
    x: Floats  # (rows, columns), on the survey's standard scale
    factors: Mapping[str, Factor]
    years: Floats | None = None  # census interval; None when every row spans one census
    unit: str | None = None  # the factor whose levels are held out whole; None for single rows
    columns: tuple[str, ...] = ()  # the names of the columns of x
    nested: tuple[str, ...] = ()  # the other factors whose levels each lie within one unit
    predictors: int | None = None  # how many of the first columns the presets take; None for all
    per_census: bool = False  # `years` counts censuses, since some trees were missed at one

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
    def preset_x(self) -> Floats:
        return self.x[:, : self.predictors]

    @property
    def unit_name(self) -> str:
        """What is held out, in the user's own word."""
        return "row" if self.unit is None else self.title(self.unit)

    @property
    def unit_factors(self) -> tuple[str, ...]:
        """The factors whose effects belong to one held-out unit alone."""
        return () if self.unit is None else (self.unit, *self.nested)

    @property
    def grouping(self) -> str:
        """The factor that stands for groups in cross-validation: --group, or a formula's first."""
        others = (name for name in self.factors if name not in (GROUP, PLOT, *self.unit_factors))
        return GROUP if self.group.size > 1 else next(others, GROUP)

    def title(self, factor: str) -> str:
        return self.factors[factor].title or factor

    @property
    def single_trees(self) -> bool:
        return bool(self.trials.max() == 1)

    @property
    def annual(self) -> bool:
        """Whether rates are per year, and not per census."""
        return self.years is not None and not self.per_census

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
            factors={name: replace(f, codes=f.codes[index]) for name, f in self.factors.items()},
            years=None if self.years is None else self.years[index],
        )

    def starts(self, other: Self) -> bool:
        """Whether `other` is these rows, with perhaps further columns and factors after theirs."""
        mine, theirs = (
            [
                rows.line,
                rows.trials,
                rows.died,
                rows.exposure,
                *(f.codes for f in rows.factors.values()),
            ]
            for rows in (self, other)
        )
        if not all(map(np.array_equal, mine, theirs)) or self.x.shape[1] > other.x.shape[1]:
            return False
        return np.allclose(self.x, other.x[:, : self.x.shape[1]], atol=1e-7)

    def read_only(self) -> Self:
        for value in (*vars(self).values(), *(factor.codes for factor in self.factors.values())):
            if isinstance(value, np.ndarray):
                value.setflags(write=False)
        return self

    def with_factor(self, name: str, factor: Factor) -> Self:
        return replace(self, factors={**self.factors, name: factor})

    @cached_property
    def held_out(self) -> Self:
        """A whole survey's rows, each as a fit that had never seen its unit would meet it.

        Where rows are held out singly, a level with one row is that row's own.
        """
        factors = dict(self.factors)
        for name, factor in self.factors.items():
            if name in self.unit_factors:
                factors[name] = replace(factor, labels=())
            elif self.unit is None and name != GROUP:
                lone = np.bincount(factor.codes)[factor.codes] == 1
                factors[name] = replace(factor, codes=factor.codes + lone * factor.size)
        return replace(self, factors=factors)
