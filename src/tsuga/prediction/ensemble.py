"""Predictions of several models and of their stacked mixture."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import expit

from tsuga.arrays import Floats, Ints
from tsuga.data.rows import Rows
from tsuga.engine.fit import Fit
from tsuga.models import parameters
from tsuga.models.family import draw_deaths, mortality
from tsuga.prediction import counts
from tsuga.prediction.unseen import predictive_logits
from tsuga.seeds import stream

NAME = "ensemble"
DRAWS = 1000  # of each posterior


def mixture_draws(draws: Sequence[Floats], weights: Floats) -> Floats:
    """Draws (on the last axis) of a mixture: each model gives its share of them, evenly spaced."""
    size = draws[0].shape[-1]
    shares = np.diff(np.round(np.cumsum(weights) * size), prepend=0).astype(np.int64)
    parts = [
        values[..., np.arange(share) * size // max(share, 1)]
        for values, share in zip(draws, shares, strict=True)
    ]
    return np.concatenate(parts, axis=-1)


def interval(draws: Floats) -> dict[str, Floats]:
    """The median and the central 90% of draws on the last axis."""
    levels = np.quantile(draws, list(counts.QUANTILES.values()), axis=-1)
    return dict(zip(counts.QUANTILES, levels, strict=True))


@dataclass(frozen=True)
class Ensemble:
    fits: tuple[Fit, ...]
    weights: Floats
    seed: int

    @classmethod
    def of(cls, fits: Sequence[Fit], weights: Floats, seed: int, draws: int = DRAWS) -> Self:
        return cls(tuple(fit.thinned(draws) for fit in fits), weights, seed)

    @property
    def names(self) -> list[str]:
        return [*(fit.model.name for fit in self.fits), NAME]

    def predict(self, rows: Rows, probability: bool = False) -> pd.DataFrame:
        """Deaths among each row's trees, for each model and the ensemble in turn."""
        parts: list[list[dict[str, Floats | Ints]]] = []
        for block in counts.table_blocks(rows, self.fits[0].n_draws):
            some = rows.take(block)
            tables = [counts.death_table(fit, some, self.seed) for fit in self.fits]
            tables.append(counts.mix(tables, self.weights))
            parts.append([counts.summarise(table) for table in tables])
            if probability:
                for columns, more in zip(parts[-1], self._probabilities(some), strict=True):
                    columns.update(more)
        n_models = len(self.names)
        return pd.DataFrame(
            {
                "model": pd.Index(self.names).repeat(len(rows)),
                "line": np.tile(rows.line, n_models),
                "trials": np.tile(rows.trials, n_models),
            }
            | {
                name: np.concatenate([part[m][name] for m in range(n_models) for part in parts])
                for name in parts[0][0]
            }
        )

    def _probabilities(self, rows: Rows) -> list[dict[str, Floats]]:
        """A tree's chance of dying in its row's interval and, given intervals, in one year."""
        etas = [predictive_logits(fit.draws, rows, self.seed) for fit in self.fits]
        kinds = {"probability": [mortality(eta, rows) for eta in etas]}
        if rows.years is not None:
            kinds["annual_rate"] = [expit(eta) for eta in etas]
        columns: list[dict[str, Floats]] = [{} for _ in self.names]
        for name, draws in kinds.items():
            means = [values.mean(axis=1) for values in draws]
            means.append(self.weights @ np.array(means))
            draws.append(mixture_draws(draws, self.weights))
            for own, mean, values in zip(columns, means, draws, strict=True):
                own[name] = mean
                own.update({f"{name}_{end}": value for end, value in interval(values).items()})
        return columns

    def draw(self, rows: Rows) -> Ints:
        """Simulated deaths, (rows, draws). A column has one model and one set of effects."""
        rng, blocks = stream(self.seed, "deaths"), []
        for block in parameters.blocks(len(rows), self.fits[0].n_draws):
            some = rows.take(block)
            died = [
                draw_deaths(
                    predictive_logits(f.draws, some, self.seed), some, f.draws.get("rho"), rng
                )
                for f in self.fits
            ]
            blocks.append(mixture_draws([d.astype(float) for d in died], self.weights))
        return np.concatenate(blocks).astype(np.int64)
