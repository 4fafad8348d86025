"""A few weighted rows whose log-likelihood matches that of all the rows.

Wherever a group's coefficients can plausibly be, its rows' log-likelihoods span a space of low
dimension. By Caratheodory's theorem, that many rows with positive weights give the same sum
(empirical cubature: Hernandez, Caicedo and Ferrer 2017). The sampler's cost then does not grow with
the survey. Each fit checks the result against the exact likelihood at its kept draws.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import nnls
from scipy.special import expit

from tsuga.arrays import Floats, Ints
from tsuga.data.rows import Rows
from tsuga.models.catalogue import Model
from tsuga.models.family import log_likelihood
from tsuga.models.laplace import Laplace

_REACH = 7.0  # posterior sds that the probes cover
_TOLERANCE = 0.003  # nats at the probes, for a group; less with many, whose errors add up
_FEWEST = 8  # rows in a group worth compressing
_CHUNK = 4096  # rows compressed at a time, which bounds memory


@dataclass(frozen=True)
class Nodes:
    """Row numbers and their weights. `exact` says that the weights only count repeated rows."""

    index: Ints
    weight: Floats
    exact: bool

    @classmethod
    def distinct(cls, rows: Rows, group: Ints) -> Self:
        columns = [group, rows.trials, rows.died, *rows.x.T, rows.years, rows.plot]
        table = np.array([column for column in columns if column is not None])
        order = np.lexsort(table[::-1])
        starts = np.flatnonzero(np.r_[True, np.diff(table[:, order]).any(axis=0)][: len(rows)])
        return cls(order[starts], np.diff(starts, append=len(rows)).astype(float), exact=True)


def _probes(fit: Laplace, g: int, model: Model) -> tuple[Floats, Floats | None]:
    """Coefficients and rho scattered through and well beyond one group's posterior."""
    rng = np.random.default_rng(g)
    size = fit.beta.shape[1]
    dimension = size + model.overdispersed
    z = rng.normal(size=(dimension, min(12 * dimension**2 + 16, 600)))
    z *= np.linspace(0, _REACH + 0.3 * size, z.shape[1]) / np.linalg.norm(z, axis=0)
    variances, axes = np.linalg.eigh(fit.covariance[g])
    beta = fit.beta[g, :, None] + (axes * np.sqrt(variances.clip(0))) @ z[:size]
    if not model.overdispersed:
        return beta, None
    # The precision is conditional on the intercepts, so it understates rho's spread.
    return beta, expit(fit.logit_rho.hat + 1.3 * z[-1] / np.sqrt(fit.logit_rho.info))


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


def _compress_group(
    rows: Rows, nodes: Nodes, beta: Floats, rho: Floats | None, tolerance: float
) -> Nodes:
    pieces = -(-len(nodes.index) // _CHUNK)
    weights = []
    for part in np.array_split(np.arange(len(nodes.index)), pieces):
        some = rows.take(nodes.index[part])
        loglik = log_likelihood(beta[0] + np.dot(some.x, beta[1:]), some, rho)
        weights.append(_reduce(loglik, nodes.weight[part], tolerance / pieces))
    weight = np.concatenate(weights)
    fewer = Nodes(nodes.index[weight > 0], weight[weight > 0], exact=False)
    if pieces > 1 and len(fewer.index) < len(nodes.index) / 2:
        return _compress_group(rows, fewer, beta, rho, tolerance)
    return fewer


def compress(model: Model, rows: Rows, fit: Laplace) -> Nodes:
    """The rows for the sampler. Plot effects give each plot its own space, so they stay exact."""
    distinct = Nodes.distinct(rows, fit.group)
    sizes = np.bincount(fit.group[distinct.index])
    if rows.plot is not None or sizes.max(initial=0) < _FEWEST:
        return distinct
    tolerance = _TOLERANCE / np.sqrt(1 + np.count_nonzero(sizes >= _FEWEST) / 8)
    parts = []
    for g, members in enumerate(np.split(np.arange(sizes.sum()), np.cumsum(sizes)[:-1])):
        nodes = Nodes(distinct.index[members], distinct.weight[members], exact=True)
        if len(members) >= _FEWEST:
            nodes = _compress_group(rows, nodes, *_probes(fit, g, model), tolerance)
        parts.append(nodes)
    index = np.concatenate([part.index for part in parts])
    if len(index) > 0.8 * len(distinct.index):
        return distinct
    return Nodes(index, np.concatenate([part.weight for part in parts]), exact=False)
