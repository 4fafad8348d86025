"""Terms: the parts whose sum is a model's linear predictor."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np
from scipy.special import ndtri

from tsuga.arrays import Floats, Ints
from tsuga.data.rows import Rows
from tsuga.model.draws import Draws
from tsuga.model.parameters import Parameter
from tsuga.model.priors import Prior
from tsuga.seeds import stream


@dataclass(frozen=True, eq=False)
class Block:
    """Normal coefficients on columns of values: the form in which terms are fitted.

    Row i gets `values[i, k]` times the coefficient `level[i, k]`, for each k. If the block is
    `pooled`, its coefficients have mean zero and an unknown sd, and `prior` is that sd's.
    Level by level, it is correlated with the `leaders` blocks just before it.
    """

    values: Floats
    level: Ints
    size: int
    prior: Prior
    pooled: bool = False
    leaders: int = 0
    correlation: Prior | None = None


@dataclass(frozen=True)
class Term(ABC):
    """Coefficients of an intercept or of columns of x, which may differ by a factor's level."""

    name: str
    columns: tuple[int, ...] | None  # None for an intercept
    factor: str | None
    label: str = field(default="", kw_only=True, compare=False)  # in a formula's notation

    @property
    @abstractmethod
    def parameters(self) -> tuple[Parameter, ...]: ...

    @abstractmethod
    def blocks(self, rows: Rows) -> list[Block]: ...

    @abstractmethod
    def from_blocks(self, coefficients: Sequence[Floats], scales: Sequence[Floats]) -> Draws:
        """Its parameters from each block's (size, draws) and each pooled block's (draws,)."""

    @abstractmethod
    def value(self, draws: Draws, rows: Rows, seed: int | None) -> Floats:
        """Its part of the linear predictor, which broadcasts to (rows, draws).

        An unseen level gets one new effect per draw or, with no seed, the mean effect.
        """

    @abstractmethod
    def describe(self, rows: Rows) -> str:
        """A phrase for the Methods text."""

    def typical(self, draws: Draws) -> Floats | float:
        """(columns, draws): its coefficients at an average level."""
        return 0.0

    @property
    def is_intercept(self) -> bool:
        return all(p.columns is None and p.length is None for p in self.parameters)

    @property
    def predicts_unseen_levels(self) -> bool:
        return True

    def values(self, rows: Rows) -> Floats:
        """(rows, columns): what its coefficients multiply."""
        return np.ones((len(rows), 1)) if self.columns is None else rows.x[:, self.columns]

    def root(self, draws: Draws) -> Floats:
        """(draws, columns, columns): a Cholesky factor of the covariance of a level's effects."""
        raise TypeError(f"{self.name} has no partially pooled effects")

    def unseen_variance(self, draws: Draws, rows: Rows) -> Floats | float:
        """(rows, draws): the variance of `value` around its mean, from unseen levels."""
        return 0.0

    def correlate(self, draws: Draws) -> Draws:
        """Its effects with their correlations, from independent ones with the same sds."""
        return {}

    def log_dependence(self, draws: Draws) -> Floats | float:
        """The log density of its effects, less what it would be if they were independent."""
        return 0.0

    def _blocks(self, rows: Rows, prior: Prior, by_level: bool, pooled: bool) -> list[Block]:
        level, size = np.zeros(len(rows), dtype=np.int64), 1
        if by_level and self.factor is not None:
            level, size = rows.factors[self.factor].codes, rows.factors[self.factor].size
        return [Block(v[:, None], level[:, None], size, prior, pooled) for v in self.values(rows).T]

    def _stack(self, by_column: Sequence[Floats]) -> Floats:
        """Arrays for each column as one, whose axis of columns comes just before the draws."""
        return by_column[0] if self.columns is None else np.stack(by_column, axis=-2)

    def _by_level(self, effects: Floats, level: Ints, rows: Rows) -> Floats:
        if self.columns is None:
            return effects[level]
        total = effects[level, 0] * rows.x[:, self.columns[:1]]
        for k, column in enumerate(self.columns[1:], start=1):
            total += effects[level, k] * rows.x[:, [column]]
        return np.asarray(total)


@dataclass(frozen=True)
class Fixed(Term):
    """Coefficients with independent priors: one set for all rows, or one per level of a factor."""

    prior: Prior

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        role = "intercept" if self.columns is None else "slope"
        return (Parameter(self.name, self.prior, role, self.factor, self.columns, stem=self.label),)

    @property
    def predicts_unseen_levels(self) -> bool:
        return self.factor is None

    def blocks(self, rows: Rows) -> list[Block]:
        return self._blocks(rows, self.prior, by_level=True, pooled=False)

    def from_blocks(self, coefficients: Sequence[Floats], scales: Sequence[Floats]) -> Draws:
        values = self._stack(coefficients)
        return {self.name: values[0] if self.factor is None else values}

    def value(self, draws: Draws, rows: Rows, seed: int | None) -> Floats:
        own = draws[self.name]
        if self.factor is not None:
            return self._by_level(own, rows.factors[self.factor].codes, rows)
        return own[None] if self.columns is None else np.dot(rows.x[:, self.columns], own)

    def typical(self, draws: Draws) -> Floats:
        own = draws[self.name]
        return np.atleast_2d(own if self.factor is None else own.mean(axis=0))

    def describe(self, rows: Rows) -> str:
        if self.factor is None:
            return "one intercept for all rows" if self.columns is None else "shared slopes"
        what = "an independent intercept" if self.columns is None else "independent slopes"
        return f"{what} for each {rows.title(self.factor)}"


@dataclass(frozen=True)
class Varying(Term):
    """Partially pooled effects: a factor's levels are normal around a mean, or around zero."""

    factor: str
    scale: Prior
    mean: Prior | None = None

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        sd = Parameter(self._sd, self.scale, "scale", columns=self.columns)
        around = (self._mean if self.mean else None, self._sd)
        effects = Parameter(self.name, factor=self.factor, columns=self.columns, around=around)
        if self.label:
            sd = replace(sd, stem="sd", entries=(self.label,))
            effects = replace(effects, stem="u", entries=(self.label,))
        if self.mean is None:
            return sd, effects
        role = "intercept_mean" if self.columns is None else "slope_mean"
        return sd, Parameter(self._mean, self.mean, role, columns=self.columns), effects

    @property
    def _mean(self) -> str:
        return f"{self.name}_mu"

    @property
    def _sd(self) -> str:
        return f"{self.name}_sig"

    def blocks(self, rows: Rows) -> list[Block]:
        deviations = self._blocks(rows, self.scale, by_level=True, pooled=True)
        if self.mean is None:
            return deviations
        return deviations + self._blocks(rows, self.mean, by_level=False, pooled=False)

    def from_blocks(self, coefficients: Sequence[Floats], scales: Sequence[Floats]) -> Draws:
        effects, sd = self._stack(coefficients[: len(scales)]), self._stack(scales)
        if self.mean is None:
            return {self._sd: sd, self.name: effects}
        mean = self._stack(coefficients[len(scales) :])[0]
        return {self._mean: mean, self._sd: sd, self.name: mean + effects}

    def value(self, draws: Draws, rows: Rows, seed: int | None) -> Floats:
        factor = rows.factors[self.factor]
        if not factor.unseen.any():
            return self._by_level(draws[self.name], factor.codes, rows)
        levels, index = np.unique(factor.codes, return_inverse=True)
        sd = draws[self._sd]
        effects = np.zeros((len(levels), *sd.shape))
        if self.mean is not None:
            effects += draws[self._mean]
        if (seen := levels < factor.size).any():
            effects[seen] = draws[self.name][levels[seen]]
        if seed is not None:
            for i in np.flatnonzero(~seen):
                effects[i] += sd * stratified_noise(sd.shape, stream(seed, self.name, levels[i]))
        return self._by_level(effects, index, rows)

    def root(self, draws: Draws) -> Floats:
        sds = np.atleast_2d(draws[self._sd])
        return np.asarray(sds.T[:, :, None] * np.eye(len(sds)))

    def unseen_variance(self, draws: Draws, rows: Rows) -> Floats | float:
        unseen = rows.factors[self.factor].unseen
        return (self.values(rows) ** 2 * unseen[:, None]) @ np.atleast_2d(draws[self._sd]) ** 2

    def typical(self, draws: Draws) -> Floats:
        if len(draws[self.name]) == 1:  # the only level says more than the mean of unseen ones
            return np.atleast_2d(draws[self.name][0])
        return np.atleast_2d(draws[self._mean] if self.mean else np.zeros_like(draws[self._sd]))

    def describe(self, rows: Rows) -> str:
        what = "intercepts" if self.columns is None else "slopes"
        return f"normally distributed {what} by {rows.title(self.factor)}"


@cache
def _normal_quantiles(size: int) -> Floats:
    return np.asarray(ndtri((np.arange(size) + 0.5) / size))


def stratified_noise(shape: tuple[int, ...], rng: np.random.Generator) -> Floats:
    """Standard normals, stratified over the draws so that they add little Monte Carlo error."""
    return rng.permuted(np.broadcast_to(_normal_quantiles(shape[-1]), shape), axis=-1)
