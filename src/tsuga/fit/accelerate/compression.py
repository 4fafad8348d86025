"""A few weighted rows whose log-likelihood matches that of all the rows.

Rows with the same level of every factor form a cell, and share their coefficients. Wherever those
can plausibly be, the rows' log-likelihoods span a space of low dimension. By Caratheodory's
theorem, that many rows with positive weights give the same sum (empirical cubature: Hernandez,
Caicedo and Ferrer 2017). The sampler's cost then does not grow with the survey. Each fit checks
the result against the exact likelihood at its kept draws.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls

from tsuga.arrays import Floats, Ints
from tsuga.data.rows import Rows
from tsuga.fit.accelerate.laplace import Laplace
from tsuga.fit.accelerate.tiers import Tiers
from tsuga.model.draws import Draws
from tsuga.model.families import log_choose
from tsuga.model.model import Model

_REACH = 7.0  # posterior sds that the probes cover
_TOLERANCE = 0.003  # nats at the probes, for a cell; less with many, whose errors add up
_FEWEST = 8  # rows in a cell worth compressing
_WORTHWHILE = 0.8  # of the distinct rows; with more left, the exact rows are as quick
_CHUNK = 4096  # rows compressed at a time, which bounds memory
_SPREAD_DRAWS = 100


@dataclass(frozen=True, eq=False)
class Nodes:
    """Row numbers and their weights. `exact` says that the weights only count repeated rows."""

    index: Ints
    weight: Floats
    exact: bool = True


def every_row(rows: Rows) -> Nodes:
    return Nodes(np.arange(len(rows)), np.ones(len(rows)))


def distinct_rows(model: Model, rows: Rows) -> Nodes:
    """Each row that the model can tell from the others, cell by cell."""
    x = rows.x[:, model.columns].T
    table = np.array([*_levels(model, rows), rows.trials, rows.died, *x, rows.exposure])
    order = np.lexsort(table[::-1])
    starts = np.flatnonzero(np.r_[True, np.diff(table[:, order]).any(axis=0)])
    return Nodes(order[starts], np.diff(starts, append=len(rows)).astype(float))


def compress(laplace: Laplace) -> Nodes:
    model, rows = laplace.model, laplace.rows
    distinct = distinct_rows(model, rows)
    levels = np.array([np.zeros(len(rows)), *_levels(model, rows)])[:, distinct.index]
    cells = np.split(np.arange(levels.shape[1]), np.flatnonzero(np.diff(levels).any(axis=0)) + 1)
    large = [cell for cell in cells if len(cell) >= _FEWEST]
    if sum(map(len, large)) < (1 - _WORTHWHILE) * len(distinct.index):
        return distinct
    tolerance, weight = _TOLERANCE / np.sqrt(1 + len(large) / 8), distinct.weight.copy()
    members = [distinct.index[cell] for cell in large]
    for cell, index, (beta, at) in zip(large, members, _probes(laplace, members), strict=True):
        own, values = rows.take(index), laplace.layout.entries[0][index]
        weight[cell] = _compress_cell(model, own, values, weight[cell], beta, at, tolerance)
    if np.count_nonzero(weight) > _WORTHWHILE * len(weight):
        return distinct
    return Nodes(distinct.index[weight > 0], weight[weight > 0], exact=False)


def _levels(model: Model, rows: Rows) -> list[Ints]:
    return [rows.factors[name].codes for name in model.factors]


def _probes(laplace: Laplace, cells: list[Ints]) -> Iterator[tuple[Floats, Draws]]:
    """Per cell, its coefficients and the family's parameters, far through their posterior."""
    rng, layout, family = np.random.default_rng(0), laplace.layout, laplace.family
    values, places = layout.entries
    # The scales are uncertain, and the effects range widest where they are large.
    precision = layout.prior(2 * np.exp(laplace.log_scales[:, 0]).clip(0.3))[1]
    wide, size = (
        Tiers.of(layout, laplace.information, precision),
        _SPREAD_DRAWS + 4 * values.shape[1],
    )
    standard = rng.normal(size=(len(family.centre), size))
    free = 1.2 * family.root @ standard
    deviations = wide.deviations(rng.normal(size=(layout.size, size))) + family.slopes @ free
    for cell in cells:
        own = places[cell[0]]
        # Only the directions that move some row's predictor, or the family, need probes.
        moves = np.linalg.qr(values[cell], mode="r") @ deviations[own]
        seen = np.vstack([moves / np.linalg.norm(moves), standard / np.sqrt(size)])
        _, lengths, axes = np.linalg.svd(seen, full_matrices=False)
        axes = axes[lengths > 1e-6]
        z = rng.normal(size=(len(axes), min(12 * len(axes) ** 2 + 16, 600)))
        z *= np.linspace(0, _REACH + 0.3 * len(axes), z.shape[1]) / np.linalg.norm(z, axis=0)
        mix = axes.T @ z / np.sqrt(size)
        at = laplace.model.family.constrained(family.centre[:, None] + free @ mix)
        yield laplace.mode[own, None] + deviations[own] @ mix, at


def _compress_cell(
    model: Model,
    rows: Rows,
    values: Floats,
    weight: Floats,
    beta: Floats,
    at: Draws,
    tolerance: float,
) -> Floats:
    """New weights for a cell's rows. A large cell is reduced in pieces, and then again."""
    weight, kept = weight.copy(), np.flatnonzero(weight)
    pieces = np.array_split(kept, -(-len(kept) // _CHUNK))
    for piece in pieces:
        some = rows.take(piece)
        loglik = model.log_kernel(np.dot(values[piece], beta), some, at)
        loglik += log_choose(some)[:, None]
        weight[piece] = _reduce(loglik, weight[piece], tolerance / len(pieces))
    if len(pieces) > 1 and np.count_nonzero(weight) < len(kept) / 2:
        return _compress_cell(model, rows, values, weight, beta, at, tolerance)
    return weight


def _reduce(loglik: Floats, weight: Floats, tolerance: float) -> Floats:
    """Weights, mostly zero, that give the same totals at the probes; or the old ones."""
    total = weight @ loglik
    # A probe far below the best is one that the sampler will not visit.
    basis = loglik / (1 + ((total.max() - total) / 25) ** 2)
    left, singular, _ = np.linalg.svd(basis * np.sqrt(weight)[:, None], full_matrices=False)
    left /= np.sqrt(weight)[:, None]
    enough = int(np.sum(singular * np.sqrt(weight.sum() / len(total)) > tolerance))
    for rank in range(max(enough, 1), min(len(total) // 2, len(weight) * 4 // 5)):
        try:
            sparse, _ = nnls(left[:, :rank].T, weight @ left[:, :rank], maxiter=50 * rank)
        except RuntimeError:
            break
        if np.abs((sparse - weight) @ basis).max() < tolerance:
            return sparse
    return weight
