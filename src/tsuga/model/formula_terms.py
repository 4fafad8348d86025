"""The terms that only formulas and extended models have: correlated effects, smooths and size."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from tsuga.arrays import Floats
from tsuga.data.rows import Rows
from tsuga.model import correlation
from tsuga.model.draws import Draws, count
from tsuga.model.parameters import Parameter
from tsuga.model.priors import Prior
from tsuga.model.sizes import Sizes
from tsuga.model.terms import Block, Term, Varying, stratified_noise
from tsuga.seeds import stream


@dataclass(frozen=True)
class Correlated(Term):
    """An intercept and slopes that vary together by one factor. Each member is one of them."""

    factor: str
    members: tuple[Varying, ...]
    prior: Prior  # of their correlations

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        sds, effects = zip(*(member.parameters for member in self.members), strict=True)
        pairs = combinations((member.label for member in self.members), 2)
        entries = tuple(f"{first.partition('|')[0]},{second}" for first, second in pairs)
        shown = {"stem": "cor", "entries": entries, "length": len(entries)}
        return (*sds, Parameter(self.name, self.prior, "correlation", **shown), *effects)  # type: ignore[arg-type]

    def blocks(self, rows: Rows) -> list[Block]:
        return [
            replace(member.blocks(rows)[0], leaders=k, correlation=self.prior)
            for k, member in enumerate(self.members)
        ]

    def from_blocks(self, coefficients: Sequence[Floats], scales: Sequence[Floats]) -> Draws:
        draws: dict[str, Floats] = {}
        for member, own, scale in zip(self.members, coefficients, scales, strict=True):
            draws |= member.from_blocks([own], [scale])
        return draws

    def values(self, rows: Rows) -> Floats:
        return np.hstack([member.values(rows) for member in self.members])

    def root(self, draws: Draws) -> Floats:
        return np.asarray(self._sds(draws).T[:, :, None] * correlation.cholesky(draws[self.name]))

    def value(self, draws: Draws, rows: Rows, seed: int | None) -> Floats:
        total = np.sum([member.value(draws, rows, None) for member in self.members], axis=0)
        factor = rows.factors[self.factor]
        if seed is not None and factor.unseen.any():
            root, values = self.root(draws), self.values(rows)
            for level in np.unique(factor.codes[factor.unseen]):
                noise = stratified_noise(root.shape[1::-1], stream(seed, self.name, level))
                own = factor.codes == level
                total[own] += values[own] @ np.einsum("dij,jd->id", root, noise)
        return np.asarray(total)

    def unseen_variance(self, draws: Draws, rows: Rows) -> Floats | float:
        values = self.values(rows) * rows.factors[self.factor].unseen[:, None]
        return np.asarray(np.sum((values @ self.root(draws)) ** 2, axis=-1).T)

    def correlate(self, draws: Draws) -> Draws:
        mixed = np.einsum("dij,jld->ild", self.root(draws), self._standardised(draws))
        return {
            member.name: effects.reshape(draws[member.name].shape)
            for member, effects in zip(self.members, mixed, strict=True)
        }

    def log_dependence(self, draws: Draws) -> Floats | float:
        if self.members[0].name not in draws:
            return 0.0
        root, z = correlation.cholesky(draws[self.name]), self._standardised(draws)
        z = z.transpose(2, 0, 1)
        squares = np.sum(z**2 - (np.linalg.inv(root) @ z) ** 2, axis=(1, 2))
        return np.asarray(squares / 2 - z.shape[2] * np.linalg.slogdet(root).logabsdet)

    def describe(self, rows: Rows) -> str:
        return f"correlated, normally distributed effects by {rows.title(self.factor)}"

    def _sds(self, draws: Draws) -> Floats:
        return np.vstack([draws[member.parameters[0].name] for member in self.members])

    def _standardised(self, draws: Draws) -> Floats:
        """(members, levels, draws)."""
        effects = [draws[member.name].reshape(-1, count(draws)) for member in self.members]
        return np.asarray(np.array(effects) / self._sds(draws)[:, None])


@dataclass(frozen=True)
class Smooth(Term):
    """A curve's departure from a straight line: columns whose coefficients share a learnt sd."""

    columns: tuple[int, ...]
    scale: Prior

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        sd = Parameter(f"{self.name}_sig", self.scale, "smooth", stem="sd", entries=(self.label,))
        return sd, Parameter(self.name, columns=self.columns, around=(None, sd.name), stem="w")

    def blocks(self, rows: Rows) -> list[Block]:
        level = np.tile(np.arange(len(self.columns)), (len(rows), 1))
        return [Block(self.values(rows), level, len(self.columns), self.scale, pooled=True)]

    def from_blocks(self, coefficients: Sequence[Floats], scales: Sequence[Floats]) -> Draws:
        return {f"{self.name}_sig": scales[0], self.name: coefficients[0]}

    def value(self, draws: Draws, rows: Rows, seed: int | None) -> Floats:
        return np.asarray(self.values(rows) @ draws[self.name])

    def typical(self, draws: Draws) -> Floats:
        return draws[self.name]

    def describe(self, rows: Rows) -> str:
        return f"a penalised thin-plate spline, {self.label}"


@dataclass(frozen=True)
class Size(Term):
    """Slopes on functions of the number of trees in the row."""

    sizes: Sizes
    prior: Prior

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        names = self.sizes.names
        return (Parameter(self.name, self.prior, "slope", entries=names, length=len(names)),)

    def values(self, rows: Rows) -> Floats:
        return self.sizes.columns(rows.trials)

    def blocks(self, rows: Rows) -> list[Block]:
        return self._blocks(rows, self.prior, by_level=False, pooled=False)

    def from_blocks(self, coefficients: Sequence[Floats], scales: Sequence[Floats]) -> Draws:
        return {self.name: np.concatenate(coefficients)}

    def value(self, draws: Draws, rows: Rows, seed: int | None) -> Floats:
        return np.asarray(self.values(rows) @ draws[self.name])

    def describe(self, rows: Rows) -> str:
        return (
            f"slopes on {' and '.join(self.sizes.names)} for the number of trees in the row, held "
            f"level outside {self.sizes.fewest:,} to {self.sizes.most:,} trees"
        )
