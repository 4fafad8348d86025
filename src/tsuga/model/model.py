"""A model: a family, a link and a sum of terms. Its densities are computed here, in NumPy."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from typing import Self, TypeVar

import numpy as np

from tsuga.arrays import Floats, Ints
from tsuga.data.rows import Rows
from tsuga.model.draws import Draws, blocks, count, sum_by_draw
from tsuga.model.families import Family, log_choose
from tsuga.model.links import Chance, Link
from tsuga.model.parameters import Parameter
from tsuga.model.priors import Prior, normal_lpdf
from tsuga.model.terms import Block, Term

Part = TypeVar("Part", Term, Family)


@dataclass(frozen=True)
class Model:
    """Its arrays have one line per row and one column per draw."""

    structure: str  # a name for its terms, which its twins in other families share
    family: Family
    link: Link
    terms: tuple[Term, ...]
    text: str = field(default="", compare=False)  # its formula, if it has one
    contents: tuple[str, ...] = field(default=(), compare=False)  # that formula's terms

    @property
    def name(self) -> str:
        return self.structure + self.family.suffix

    @cached_property
    def parameters(self) -> tuple[Parameter, ...]:
        """Each comes after those that its prior depends on."""
        return (*(p for term in self.terms for p in term.parameters), *self.family.parameters)

    @property
    def single_terms(self) -> list[Term]:
        """With each set of correlated terms taken apart."""
        return [each for term in self.terms for each in vars(term).get("members", (term,))]

    @property
    def factors(self) -> list[str]:
        return list(dict.fromkeys(term.factor for term in self.terms if term.factor))

    @property
    def columns(self) -> list[int]:
        """Those of x that it uses."""
        return sorted({k for p in self.parameters for k in p.columns or ()})

    def size(self, rows: Rows) -> int:
        """How many numbers one draw holds."""
        return sum(math.prod(p.shape(rows)) for p in self.parameters)

    def same_as(self, other: Self) -> bool:
        """Whether the two differ in nothing but their names."""
        return replace(other, structure=self.structure) == self

    def predicts_unseen(self, factor: str) -> bool:
        return all(term.predicts_unseen_levels for term in self.terms if term.factor == factor)

    def widened(self, factor: float) -> Self:
        """With the scale of every prior times `factor`."""

        def widen(part: Part) -> Part:
            priors = {k: v.widened(factor) for k, v in vars(part).items() if isinstance(v, Prior)}
            if members := vars(part).get("members"):
                return replace(part, members=tuple(map(widen, members)))  # type: ignore[call-arg]
            return replace(part, **priors)  # type: ignore[arg-type]

        return replace(self, family=widen(self.family), terms=tuple(map(widen, self.terms)))

    def predictor(
        self, draws: Draws, rows: Rows, seed: int | None = None, at_mean: Collection[Term] = ()
    ) -> Floats:
        """The linear predictor. Unseen levels get new effects, except in the terms `at_mean`."""
        parts = [term.value(draws, rows, None if term in at_mean else seed) for term in self.terms]
        return np.broadcast_to(sum(parts[1:], parts[0]), (len(rows), count(draws)))

    def chance(self, draws: Draws, rows: Rows, seed: int | None = None) -> Chance:
        return self.link.chance(self.predictor(draws, rows, seed), rows.years)

    def expected(self, draws: Draws, rows: Rows, seed: int | None = None) -> Floats:
        """The expected share of each row's trees that die in its interval."""
        return self.family.mean(self.chance(draws, rows, seed), rows, draws)

    def draw_deaths(
        self, draws: Draws, rows: Rows, rng: np.random.Generator, seed: int | None = None
    ) -> Ints:
        return self.family.draw(self.chance(draws, rows, seed), rows, draws, rng)

    def log_kernel(self, eta: Floats, rows: Rows, draws: Draws) -> Floats:
        """The log-likelihood at these linear predictors, less the binomial coefficient."""
        return self.family.log_kernel(self.link.chance(eta, rows.years), rows, draws)

    def loglik(self, draws: Draws, rows: Rows) -> Floats:
        kernel = self.log_kernel(self.predictor(draws, rows), rows, draws)
        kernel += log_choose(rows)[:, None]
        return kernel

    def total_loglik(self, draws: Draws, rows: Rows, weight: Floats | None = None) -> Floats:
        """The log-likelihood of all rows at each draw."""
        weight = np.ones(len(rows)) if weight is None else weight
        total = np.full(count(draws), weight @ log_choose(rows))
        for block in blocks(len(rows), count(draws)):
            some = rows.take(block)
            kernel = self.log_kernel(self.predictor(draws, some), some, draws)
            total += np.einsum("i,ij->j", weight[block], kernel)  # BLAS would start threads
        return total

    def score_and_information(self, eta: Floats, rows: Rows, at: Draws) -> tuple[Floats, Floats]:
        """The log-likelihood's slope and its curvature, kept positive, at one `eta` per row."""
        h = 1e-3
        below, here, above = self.log_kernel(eta[:, None] + [-h, 0, h], rows, at).T
        return (above - below) / (2 * h), np.maximum((2 * here - above - below) / h**2, 1e-12)

    def typical_slopes(self, draws: Draws, width: int) -> Floats:
        """(columns of x, draws): the slopes at the average level of every factor."""
        slopes = np.zeros((width, count(draws)))
        for term in self.terms:
            if term.columns is not None:
                slopes[list(term.columns)] += term.typical(draws)
        return slopes

    def top_log_prior(self, draws: Draws) -> Floats:
        """The density of the priors that a user can set."""
        parts = (sum_by_draw(p.prior.lpdf(draws[p.name])) for p in self.parameters if p.prior)
        return np.asarray(sum(parts))

    def log_prior(self, draws: Draws) -> Floats:
        """The normalised joint prior density, without any pooled effects that `draws` lacks."""
        total = self.top_log_prior(draws)
        for p in self.parameters:
            if p.around and p.name in draws:
                total += sum_by_draw(normal_lpdf(draws[p.name], *mean_and_sd(p, draws)))
        return total + sum(term.log_dependence(draws) for term in self.terms)

    def draw_prior(self, rows: Rows, size: int, rng: np.random.Generator) -> dict[str, Floats]:
        top = {
            p.name: p.prior.draw((*p.shape(rows), size), rng) for p in self.parameters if p.prior
        }
        return self.with_fresh_effects(top, rows, rng)

    def with_fresh_effects(
        self, draws: Draws, rows: Rows, rng: np.random.Generator
    ) -> dict[str, Floats]:
        """The same means, sds and curves, with new partially pooled effects for `rows`."""
        fresh = dict(draws) | {
            p.name: rng.normal(*mean_and_sd(p, draws), (*p.shape(rows), count(draws)))
            for p in self.parameters
            if p.around and (p.factor or p.name not in draws)
        }
        for term in self.terms:
            fresh |= term.correlate(fresh)
        return fresh

    def blocks(self, rows: Rows) -> list[Block]:
        return [block for term in self.terms for block in term.blocks(rows)]

    def from_blocks(
        self, rows: Rows, coefficients: Sequence[Floats], scales: Sequence[Floats], free: Floats
    ) -> dict[str, Floats]:
        """The parameters, from the coefficients and scales of `blocks` in their order.

        `free` holds the family's parameters and then the partial correlations, without bounds.
        """
        draws, start = self.family.constrained(free), len(self.family.parameters)
        for p in self.parameters:
            if p.prior and p.role == "correlation":
                draws[p.name] = p.prior.constrain(free[start : start + len(p.entries)])[0]
                start += len(p.entries)
        next_coefficients, next_scales = iter(coefficients), iter(scales)
        for term in self.terms:
            own = term.blocks(rows.take(slice(0)))
            draws |= term.from_blocks(
                list(islice(next_coefficients, len(own))),
                list(islice(next_scales, sum(block.pooled for block in own))),
            )
        return {p.name: draws[p.name] for p in self.parameters}


def mean_and_sd(effects: Parameter, draws: Draws) -> tuple[Floats | float, Floats]:
    """The normal distribution of a partially pooled effect."""
    assert effects.around is not None
    mean, sd = effects.around
    return 0.0 if mean is None else draws[mean], draws[sd]
