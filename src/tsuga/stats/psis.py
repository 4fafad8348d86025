"""Leave-one-out scores by Pareto smoothed importance sampling, and WAIC from the same pass.

Follows Vehtari, Simpson, Gelman, Yao and Gabry (2024). Log ratios are shifted so that the
largest of each row is zero.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from tsuga.arrays import Bools, Floats, Ints
from tsuga.errors import InputError
from tsuga.stats.arguments import one_each, require_finite, with_axes
from tsuga.stats.efficiency import relative_efficiency
from tsuga.stats.pareto import expected_order_statistics, fit_pareto, lower_quartile

_BLOCK_VALUES = 256_000  # a block and its temporaries stay in the processor's cache
_MIN_TAIL = 5
_MIN_DRAWS = 21  # the fewest whose tail, a fifth of them, has _MIN_TAIL draws
_TIE = 1e-12  # log ratios this close differ only by rounding
_FLAT = 1e-6  # a tail that spans less than this cannot move an estimate, whatever its shape
_UNDERFLOW = -600  # log ratios below this are too small to take differences of


@dataclass(frozen=True, eq=False)
class Pointwise:
    """One model's predictive scores, one entry per row."""

    elpd_loo: Floats
    pareto_k: Floats
    mcse: Floats  # Monte Carlo error of elpd_loo
    r_eff: Floats
    lppd: Floats
    p_waic: Floats

    @property
    def elpd_waic(self) -> Floats:
        return self.lppd - self.p_waic

    @property
    def p_loo(self) -> Floats:
        return self.lppd - self.elpd_loo

    @classmethod
    def concatenate(cls, parts: Iterable[Self]) -> Self:
        """The scores of consecutive blocks of rows, joined."""
        blocks = list(parts)
        return cls(*(np.concatenate([getattr(b, f.name) for b in blocks]) for f in fields(cls)))


def k_threshold(n_draws: int) -> float:
    """The Pareto k above which an estimate from this many draws is unreliable."""
    _require_draws(n_draws)
    return min(1 - 1 / math.log10(n_draws), 0.7)


def score_rows(
    loglik: ArrayLike, *, r_eff: ArrayLike | None = None, labels: ArrayLike | None = None
) -> Pointwise:
    """PSIS-LOO and WAIC of each row, from a log-likelihood of shape (rows, chains, draws).

    `r_eff` is one relative efficiency or one per row; by default it is estimated from each row's
    likelihood. `labels` name the rows in errors, in place of their positions.

    A tail that is flat or full of ties has no Pareto shape. It is left unsmoothed, and its k is
    log(largest ratio / mean ratio) / log(draws): 0 for equal ratios, 1 when one draw has all
    the weight.
    """
    values, lowest, highest = _checked(loglik, labels, "rows", "chains", "draws")
    given = None if r_eff is None else _checked_r_eff(r_eff, len(values))
    blocks = _blocks(values)
    work = np.empty(values[blocks[0]].shape)  # shared, since fresh pages cost as much as the sums
    return Pointwise.concatenate(
        _score_block(values[b], lowest[b], highest[b], None if given is None else given[b], work)
        for b in blocks
    )


def psis_weights(loglik: ArrayLike, *, r_eff: ArrayLike = 1.0) -> Floats:
    """Smoothed leave-one-out weights that sum to 1 along each row of (rows, draws)."""
    values, lowest, _ = _checked(loglik, None, "rows", "draws")
    length = _tail_length(values.shape[1], _checked_r_eff(r_eff, len(values)))
    weights = np.empty(values.shape)
    for block in _blocks(values):
        log_ratio = lowest[block] - values[block]
        width = int(length[block].max()) + 1
        row = np.arange(len(log_ratio))[:, None]
        largest = np.argpartition(log_ratio, -width)[:, -width:]
        largest = largest[row, np.argsort(-log_ratio[row, largest])]
        log_ratio[row, largest] = _smooth(log_ratio[row, largest], length[block])[0]
        ratio = np.exp(log_ratio, out=log_ratio)
        np.divide(ratio, ratio.sum(axis=1, keepdims=True), out=weights[block])
    return weights


def _score_block(
    loglik: Floats, lowest: Floats, highest: Floats, r_eff: Floats | None, work: Floats
) -> Pointwise:
    flat = loglik.reshape(len(loglik), -1)
    rows, draws = flat.shape
    work = work[:rows].reshape(rows, draws)
    likelihood = np.exp(np.subtract(flat, highest, out=work), out=work)
    lppd = highest[:, 0] + np.log(likelihood.mean(axis=1))
    if r_eff is None:
        r_eff = relative_efficiency(likelihood.reshape(loglik.shape))

    log_ratio = np.subtract(lowest, flat, out=work)
    p_waic = (np.vecdot(log_ratio, log_ratio) - log_ratio.sum(axis=1) ** 2 / draws) / (draws - 1)
    log_mean, k, relative_variance = _importance_sample(log_ratio, _tail_length(draws, r_eff))
    mcse = np.sqrt(np.log1p(relative_variance / r_eff))
    return Pointwise(lowest[:, 0] + log_mean, k, mcse, r_eff, lppd, p_waic)


def _importance_sample(log_ratio: Floats, length: Ints) -> tuple[Floats, Floats, Floats]:
    """The log of the weighted mean of 1 / ratio, Pareto k, and that mean's relative variance.

    Overwrites `log_ratio`. Outside the tail a ratio times its inverse is 1, so the draws need
    not be kept in order and no weights are formed.
    """
    draws = log_ratio.shape[1]
    split = draws - int(length.max()) - 1
    log_ratio.partition(split)
    largest = np.sort(log_ratio[:, split:])[:, ::-1].copy()
    smoothed, k = _smooth(largest, length)
    ratio = np.exp(log_ratio, out=log_ratio)
    body = ratio[:, :split]
    tail, gain = np.exp(smoothed), np.exp(smoothed - largest)
    numerator = split + gain.sum(axis=1, keepdims=True)
    denominator = body.sum(axis=1, keepdims=True) + tail.sum(axis=1, keepdims=True)

    # Each draw's share of the denominator less its share of the numerator.
    ratio *= 1 / denominator
    ratio -= 1 / numerator
    tail = tail / denominator - gain / numerator
    variance = np.vecdot(body, body) + np.vecdot(tail, tail)
    total = denominator[:, 0]
    k = np.where(np.isnan(k), np.log(draws / total) / np.log(draws), k)
    return np.log(numerator[:, 0] / total), k, variance


def _smooth(largest: Floats, length: Ints) -> tuple[Floats, Floats]:
    """Descending log ratios with the first `length` smoothed, and k (NaN where none fits)."""
    smoothed, k = largest.copy(), np.full(len(largest), np.nan)
    cutoff = largest[np.arange(len(largest)), length]
    fits = _has_shape(largest, cutoff, length)
    if fits.any():
        raw, length, cutoff = largest[fits], length[fits], cutoff[fits, None]
        floor = np.exp(cutoff)
        k[fits], sigma = fit_pareto(floor * np.expm1(np.maximum(raw - cutoff, 0)), length)
        width = raw.shape[1]
        in_tail = np.arange(width) < length[:, None]
        excess = expected_order_statistics(k[fits], sigma, length, width)
        smoothed[fits] = np.log(np.minimum(floor + excess, 1), out=raw, where=in_tail)
    return smoothed, k


def _has_shape(largest: Floats, cutoff: Floats, length: Ints) -> Bools:
    """Whether each tail is varied enough for a continuous distribution to describe it."""
    steps = (np.diff(largest) < -_TIE) & (largest[:, 1:] >= cutoff[:, None])
    varied: Bools = (
        (steps.sum(axis=1) >= np.maximum(_MIN_TAIL, length // 10))
        & (lower_quartile(largest, length) - cutoff > _TIE)
        & (cutoff < -_FLAT)
        & (cutoff > _UNDERFLOW)
    )
    return varied


def _tail_length(draws: int, r_eff: Floats) -> Ints:
    length = np.ceil(np.minimum(0.2 * draws, 3 * np.sqrt(draws / r_eff)))
    return np.asarray(length, dtype=np.int64)


def _blocks(values: Floats) -> list[slice]:
    rows = max(1, _BLOCK_VALUES // values[0].size)
    return [slice(start, start + rows) for start in range(0, len(values), rows)]


def _checked(
    loglik: ArrayLike, labels: ArrayLike | None, *axes: str
) -> tuple[Floats, Floats, Floats]:
    """The log-likelihood, and each row's lowest and highest value as columns."""
    values = with_axes(loglik, "log-likelihood", *axes)
    _require_draws(values[0].size)
    if labels is not None:
        one_each(labels, len(values), "labels")
    over_draws = tuple(range(1, values.ndim))
    extremes = np.column_stack([values.min(axis=over_draws), values.max(axis=over_draws)])
    require_finite(extremes, "log-likelihood", labels)
    return values, extremes[:, :1], extremes[:, 1:]


def _checked_r_eff(r_eff: ArrayLike, rows: int) -> Floats:
    given = np.array(r_eff, dtype=np.float64)
    given = given if given.ndim else np.full(rows, given)
    one_each(given, rows, "relative efficiencies")
    if not (np.isfinite(given) & (given > 0)).all():
        raise InputError("r_eff must be positive and finite. Leave it out to use the default.")
    return given


def _require_draws(draws: int) -> None:
    if draws < _MIN_DRAWS:
        raise InputError(
            f"PSIS cannot fit a tail to {draws} draws. Sample at least {_MIN_DRAWS} in all; "
            "2,200 or more give it its full reach."
        )
