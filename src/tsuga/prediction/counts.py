"""Distributions of the number of deaths, as tables: a line a row, a column a count."""

from collections.abc import Iterator, Sequence

import numpy as np

from tsuga.arrays import Floats, Ints
from tsuga.data.rows import Rows
from tsuga.engine.fit import Fit
from tsuga.models import parameters
from tsuga.models.family import count_table, draw_deaths
from tsuga.prediction.unseen import predictive_logits
from tsuga.seeds import stream

QUANTILES = {"median": 0.5, "lower": 0.05, "upper": 0.95}
# A sum takes a step for every possible count, so a row with more trees than this is simulated.
_MOST_SUMMED, _REPEATS = 1000, 20


def table_rows(rows: Rows, n_draws: int) -> int:
    """How many rows to tabulate at once; a table is as wide as the largest row has trees."""
    return min(parameters.block_rows(n_draws), max(1_000_000 // int(rows.trials.max() + 1), 1))


def table_blocks(rows: Rows, n_draws: int) -> Iterator[slice]:
    step = table_rows(rows, n_draws)
    return (slice(start, start + step) for start in range(0, len(rows), step))


def death_table(fit: Fit, rows: Rows, seed: int, weights: Floats | None = None) -> Floats:
    """One model's predictive distribution; `weights` (rows, draws) reweights its posterior."""
    if fit.emitted:
        return _histogram(fit.emitted_at("ppd_died", rows).astype(np.int64), weights)
    eta, rho = predictive_logits(fit.draws, rows, seed), fit.draws.get("rho")
    large = rows.trials > _MOST_SUMMED
    if not large.any():
        return count_table(eta, rows, rho, weights)
    weights = np.full(eta.shape, 1 / fit.n_draws) if weights is None else weights
    table = np.zeros((len(rows), rows.trials.max() + 1))
    if not large.all():
        summed = count_table(eta[~large], rows.take(~large), rho, weights[~large])
        table[~large, : summed.shape[1]] = summed
    rng = stream(seed, "large rows", rows.line[0])
    died = [draw_deaths(eta[large], rows.take(large), rho, rng) for _ in range(_REPEATS)]
    simulated = _histogram(np.hstack(died), np.tile(weights[large], _REPEATS) / _REPEATS)
    table[large, : simulated.shape[1]] = simulated
    return table


def _histogram(died: Ints, weights: Floats | None) -> Floats:
    table = np.zeros((len(died), died.max() + 1))
    share = 1 / died.shape[1] if weights is None else weights
    np.add.at(table, (np.arange(len(died))[:, None], died), share)
    return table


def widen(table: Floats, width: int) -> Floats:
    wide = np.zeros((len(table), max(width, table.shape[1])))
    wide[:, : table.shape[1]] = table
    return wide


def mix(tables: Sequence[Floats], weights: Floats) -> Floats:
    """The mixture: each outcome comes from one model. `weights` is (models,) or (rows, models)."""
    mixture = np.zeros((len(tables[0]), max(table.shape[1] for table in tables)))
    for table, weight in zip(tables, np.atleast_2d(weights).T, strict=True):
        mixture[:, : table.shape[1]] += weight[:, None] * table
    return mixture


def quantile(table: Floats, level: float) -> Ints:
    """The least count whose cumulative probability reaches `level`."""
    return np.asarray((table.cumsum(axis=1) < level - 1e-9).sum(axis=1))


def summarise(table: Floats) -> dict[str, Floats | Ints]:
    mean = table @ np.arange(table.shape[1])
    return {"mean": mean} | {name: quantile(table, level) for name, level in QUANTILES.items()}
