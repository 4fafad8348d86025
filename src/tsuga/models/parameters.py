"""A model's parameters as named arrays of draws: their logits, prior density and prior draws.

Names and shapes are those of the Stan programs, with the draws on the last axis: `a` is (draws,)
or (groups, draws), and `b` is (terms, draws) or (groups, terms, draws).
"""

from collections.abc import Iterator, Mapping
from typing import TypeAlias

import numpy as np

from tsuga.arrays import Floats, Ints
from tsuga.data.rows import Rows
from tsuga.models.catalogue import Model, Pooling
from tsuga.models.family import log_likelihood
from tsuga.models.priors import Prior, Priors, normal_lpdf

Draws: TypeAlias = Mapping[str, Floats]

# Each partially pooled effect, and the parameters that are its mean (None for zero) and its sd.
EFFECTS = {"a": ("a_mu", "a_sig"), "b": ("b_mu", "b_sig"), "u": (None, "u_sig")}
_BLOCK_CELLS = 128_000  # a megabyte, so that a block stays in the processor's cache


def count(draws: Draws) -> int:
    return int(next(iter(draws.values())).shape[-1])


def select(draws: Draws, index: Ints | slice) -> dict[str, Floats]:
    return {name: np.ascontiguousarray(values[..., index]) for name, values in draws.items()}


def thin(draws: Draws, most: int) -> dict[str, Floats]:
    """At most `most` draws, evenly spaced."""
    return select(draws, slice(None, None, -(-count(draws) // most)))


def posterior_mean(draws: Draws) -> dict[str, Floats]:
    return {name: values.mean(axis=-1, keepdims=True) for name, values in draws.items()}


def block_rows(n_draws: int) -> int:
    return max(_BLOCK_CELLS // n_draws, 1)


def blocks(n_rows: int, n_draws: int) -> Iterator[slice]:
    """Runs of rows, so that memory never holds rows x draws."""
    step = block_rows(n_draws)
    return (slice(start, start + step) for start in range(0, n_rows, step))


def logits(draws: Draws, rows: Rows) -> Floats:
    """(rows, draws) for known groups and plots. Without `u` it leaves the plot effects out."""
    a, b = draws["a"], draws["b"]
    eta = a[rows.group] if a.ndim == 2 else np.tile(a, (len(rows), 1))
    if b.ndim == 3:
        for k in range(b.shape[1]):
            slope = b[rows.group, k]
            slope *= rows.x[:, k, None]
            eta += slope
    else:
        eta += np.dot(rows.x, b)
    if "u" in draws:
        eta += draws["u"][rows.plot]
    return eta


def row_loglik(draws: Draws, rows: Rows) -> Floats:
    return log_likelihood(logits(draws, rows), rows, draws.get("rho"))


def total_loglik(draws: Draws, rows: Rows, weight: Floats | None = None) -> Floats:
    """The log-likelihood of all rows at each draw."""
    weight = np.ones(len(rows)) if weight is None else weight
    total = np.zeros(count(draws))
    for block in blocks(len(rows), count(draws)):
        total += weight[block] @ row_loglik(draws, rows.take(block))
    return total


def top_priors(model: Model, priors: Priors, plots: bool) -> dict[str, Prior]:
    """The prior of each parameter that does not depend on another."""
    top: dict[str, Prior] = {}
    for name, pooling, own, mean in (
        ("a", model.intercepts, priors.intercept, priors.intercept_mean),
        ("b", model.slopes, priors.slope, priors.slope_mean),
    ):
        partial = pooling is Pooling.PARTIAL
        top |= {f"{name}_mu": mean, f"{name}_sig": priors.scale} if partial else {name: own}
    if plots:
        top["u_sig"] = priors.scale
    if model.overdispersed:
        top["rho"] = priors.rho
    return top


def pooled_effects(draws: Draws) -> dict[str, tuple[Floats, Floats]]:
    """The mean and sd of each partially pooled effect."""
    return {
        name: (draws[mean] if mean else np.zeros_like(draws[sd]), draws[sd])
        for name, (mean, sd) in EFFECTS.items()
        if sd in draws
    }


def sum_by_draw(values: Floats) -> Floats:
    return np.asarray(values.sum(axis=tuple(range(values.ndim - 1))))


def top_log_prior(draws: Draws, model: Model, priors: Priors) -> Floats:
    top = top_priors(model, priors, "u_sig" in draws)
    return np.asarray(sum(sum_by_draw(prior.lpdf(draws[name])) for name, prior in top.items()))


def log_prior(draws: Draws, model: Model, priors: Priors) -> Floats:
    """The normalised joint prior density of the parameters that `draws` holds."""
    total = top_log_prior(draws, model, priors)
    for name, (mean, sd) in pooled_effects(draws).items():
        if name in draws:
            total = total + sum_by_draw(normal_lpdf(draws[name], mean, sd))
    return total


def with_fresh_effects(draws: Draws, rows: Rows, rng: np.random.Generator) -> dict[str, Floats]:
    """The same hyperparameters with new group and plot effects."""
    fresh = dict(draws)
    for name, (mean, sd) in pooled_effects(draws).items():
        fresh[name] = rng.normal(
            mean, sd, (rows.n_plots if name == "u" else rows.n_groups, *sd.shape)
        )
    return fresh


def draw_prior(
    model: Model, priors: Priors, rows: Rows, size: int, rng: np.random.Generator
) -> dict[str, Floats]:
    top = {}
    for name, prior in top_priors(model, priors, rows.plot is not None).items():
        shape: tuple[int, ...] = (rows.x.shape[1],) if name.startswith("b") else ()
        if name == "a" and model.intercepts is Pooling.NONE:
            shape = (rows.n_groups,)
        top[name] = prior.draw((*shape, size), rng)
    return with_fresh_effects(top, rows, rng)
