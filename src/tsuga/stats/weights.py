"""Model weights, after Yao, Vehtari, Simpson and Gelman (2018).

`elpd` is always a table of pointwise log predictive densities, of shape (units, models).
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logsumexp, softmax

from tsuga.arrays import Floats, Ints
from tsuga.errors import InputError
from tsuga.stats.arguments import elpd_table, one_each, require_probabilities, with_axes
from tsuga.stats.simplex import best_mixture

_REPLICATES = 2000
_EXACT_UNITS = 500
_TWIN = 1e-9  # models this close at every unit differ only by rounding


def akaike_weights(criterion: ArrayLike) -> Floats:
    """Weights from a criterion on the deviance scale. A model whose value is NaN gets NaN."""
    values = with_axes(criterion, "criterion", "models")
    if np.isinf(values).any():
        raise InputError(f"The criterion is {values}. Pass finite values, or NaN for undefined.")
    defined = ~np.isnan(values)
    weights = np.full(len(values), np.nan)
    if defined.any():
        weights[defined] = softmax(-values[defined] / 2)
    return weights


def pseudo_bma_weights(elpd: ArrayLike, rng: np.random.Generator) -> Floats:
    """Pseudo-BMA+ weights: exp(total elpd), normalised and averaged over a Bayesian bootstrap.

    The units that most separate the models each get their own random weight. The rest are many
    and small, so their weighted sum is drawn from the normal with its exact mean and covariance.
    """
    table = elpd_table(elpd)
    units = len(table)
    relative = table - table.mean(axis=1, keepdims=True)
    mean = relative.mean(axis=0)
    centred = relative - mean
    order = np.argsort(-np.vecdot(centred, centred))
    terms = np.column_stack([centred, np.ones(units)])  # the last column sums the weights
    exact = _EXACT_UNITS if units > 2 * _EXACT_UNITS else units
    sums = rng.standard_exponential((_REPLICATES, exact)) @ terms[order[:exact]]
    if exact < units:
        rest = terms[order[exact:]]
        root = np.linalg.qr(rest, mode="r")
        sums += rest.sum(axis=0) + rng.standard_normal((_REPLICATES, len(root))) @ root
    weights: Floats = softmax(units * (mean + sums[:, :-1] / sums[:, -1:]), axis=1).mean(axis=0)
    return weights


def stacking_weights(elpd: ArrayLike) -> Floats:
    """The weights whose mixture has the highest total elpd. Identical models share equally."""
    return _stack(_densities(elpd_table(elpd)))


def cross_fitted_weights(elpd: ArrayLike, folds: Ints) -> Floats:
    """For each unit, the stacking weights learnt without its fold, as (units, models).

    A single fold leaves nothing to learn from, and gets equal weights.
    """
    table = elpd_table(elpd)
    one_each(folds, len(table), "fold ids")
    ids, index = np.unique(folds, return_inverse=True)
    if len(ids) == 1:
        return np.full(table.shape, 1 / table.shape[1])
    density = _densities(table)
    learnt = [_stack(density.compress(index != fold, axis=1)) for fold in range(len(ids))]
    return np.array(learnt)[index]


def mixture_elpd(elpd: ArrayLike, weights: ArrayLike) -> Floats:
    """Each unit's elpd under the mixture, with a weight per model or a row of them per unit."""
    table = elpd_table(elpd)
    shares = np.asarray(weights, dtype=np.float64)
    if shares.shape not in (table.shape, table.shape[1:]):
        raise InputError(
            f"The weights have shape {shares.shape}. Pass {table.shape[1:]} or {table.shape}."
        )
    require_probabilities(shares, "weights")
    return np.asarray(logsumexp(table, axis=1, b=shares))


def _densities(table: Floats) -> Floats:
    """Densities as (models, units), scaled so that no unit underflows in every model."""
    by_model = np.ascontiguousarray(table.T)
    density: Floats = np.exp(by_model - by_model.max(axis=0))
    return density


def _stack(density: Floats) -> Floats:
    distinct, index, copies = np.unique(
        _first_twins(density), return_inverse=True, return_counts=True
    )
    weights: Floats = (best_mixture(density[distinct]) / copies)[index]
    return weights


def _first_twins(density: Floats) -> Ints:
    """For each model, the first that predicts as it does."""
    means = density.mean(axis=1)
    first = np.arange(len(density))
    for model in range(len(density)):
        for other in np.flatnonzero(np.abs(means[:model] - means[model]) <= _TWIN):
            if np.abs(density[model] - density[other]).max() <= _TWIN:
                first[model] = first[other]
                break
    return first
