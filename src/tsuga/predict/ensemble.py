"""Predictions of several models and of their stacked mixture."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Generic, Self, TypeVar

import numpy as np

from tsuga.arrays import Floats, Ints
from tsuga.data.rows import Rows
from tsuga.fit.posterior import Fit, Posterior
from tsuga.model.draws import block_rows, blocks
from tsuga.results import ENSEMBLE, Result
from tsuga.seeds import stream
from tsuga.stats import counts

DRAWS = 1000  # of each posterior

Values = TypeVar("Values", Floats, Ints)
P = TypeVar("P", bound=Posterior, covariant=True)


@dataclass(frozen=True, eq=False)
class Prediction(Result):
    """One model's deaths among each row's trees, and perhaps a tree's chance of dying."""

    model: str
    line: Ints
    trials: Ints
    mean: Floats
    median: Ints
    lower: Ints
    upper: Ints
    probability: Floats | None = None
    probability_median: Floats | None = None
    probability_lower: Floats | None = None
    probability_upper: Floats | None = None
    annual_rate: Floats | None = None
    annual_rate_median: Floats | None = None
    annual_rate_lower: Floats | None = None
    annual_rate_upper: Floats | None = None


def join(parts: Sequence[Sequence[Prediction]]) -> tuple[Prediction, ...]:
    """The predictions of consecutive runs of rows, as one per model."""
    return tuple(
        replace(
            runs[0],
            **{
                name: np.concatenate([vars(run)[name] for run in runs])
                for name, value in vars(runs[0]).items()
                if isinstance(value, np.ndarray)
            },
        )
        for runs in zip(*parts, strict=True)
    )


def mixture_draws(draws: Sequence[Values], weights: Floats) -> Values:
    """Draws (on the last axis) of a mixture: each model gives its share of them, evenly spaced."""
    size = draws[0].shape[-1]
    shares = np.diff(np.round(np.cumsum(weights) * size), prepend=0).astype(np.int64)
    parts = [
        values[..., np.arange(share) * size // max(share, 1)]
        for values, share in zip(draws, shares, strict=True)
    ]
    return np.concatenate(parts, axis=-1)


def table_rows(rows: Rows, n_draws: int) -> int:
    """How many rows to tabulate at once; a table is as wide as the largest row has trees."""
    return min(block_rows(n_draws), max(1_000_000 // int(rows.trials.max() + 1), 1))


@dataclass(frozen=True)
class Ensemble(Generic[P]):
    fits: tuple[P, ...]
    weights: Floats
    seed: int
    level: float

    @classmethod
    def of(
        cls,
        fits: Sequence[P],
        weights: Floats,
        seed: int,
        level: float = counts.LEVEL,
        draws: int = DRAWS,
    ) -> Self:
        return cls(tuple(fit.thinned(draws) for fit in fits), weights, seed, level)

    @property
    def names(self) -> list[str]:
        return [*(fit.name for fit in self.fits), ENSEMBLE]

    def deaths(self, rows: Rows) -> tuple[Prediction, ...]:
        """Deaths among each row's trees, for each model and then the ensemble."""
        parts, step = [], table_rows(rows, self.fits[0].n_draws)
        for start in range(0, len(rows), step):
            some = rows.take(slice(start, start + step))
            tables = [fit.death_table(some, self.seed) for fit in self.fits]
            tables.append(counts.mix(tables, self.weights))
            parts.append(
                [
                    Prediction(name, some.line, some.trials, *counts.summarise(table, self.level))
                    for name, table in zip(self.names, tables, strict=True)
                ]
            )
        return join(parts)

    def draw(self, rows: Rows) -> Ints:
        """Simulated deaths, (rows, draws). A column has one model and one set of effects."""
        rng, size, parts = stream(self.seed, "deaths"), self.fits[0].n_draws, []
        for block in blocks(len(rows), size):
            died = [fit.draw_deaths(rows.take(block), self.seed, rng) for fit in self.fits]
            parts.append(mixture_draws(died, self.weights))
        return self.shuffled(np.concatenate(parts))

    def shuffled(self, draws: Values) -> Values:
        """So that any slice of the draws is a sample of the whole mixture."""
        return draws[:, stream(self.seed, "order").permutation(draws.shape[1])]


def expected_draws(stack: Ensemble[Fit], rows: Rows) -> Floats:
    """(rows, draws): a tree's chance of dying. A column is the same draw whatever the rows."""
    parts = []
    for block in blocks(len(rows), stack.fits[0].n_draws):
        own = [fit.model.expected(fit.draws, rows.take(block), stack.seed) for fit in stack.fits]
        parts.append(mixture_draws(own, stack.weights))
    return stack.shuffled(np.concatenate(parts))


def with_probabilities(stack: Ensemble[Fit], rows: Rows) -> tuple[Prediction, ...]:
    """Deaths, and a tree's chance of dying in its interval and, given intervals, per year."""
    spans = {"probability": rows}
    if rows.annual:
        spans["annual_rate"] = replace(rows, years=None)
    parts = []
    for block in blocks(len(rows), stack.fits[0].n_draws):
        found = list(stack.deaths(rows.take(block)))
        for name, span in spans.items():
            draws = [f.model.expected(f.draws, span.take(block), stack.seed) for f in stack.fits]
            means = [values.mean(axis=1) for values in draws]
            means.append(stack.weights @ np.array(means))
            draws.append(mixture_draws(draws, stack.weights))
            for k, (mean, values) in enumerate(zip(means, draws, strict=True)):
                ends = {
                    f"{name}_{end}": value
                    for end, value in counts.interval(values, stack.level).items()
                }
                found[k] = replace(found[k], **{name: mean}, **ends)  # type: ignore[arg-type]
        parts.append(found)
    return join(parts)
