"""The log-likelihood of held-out units at each draw, with their unseen effects integrated out.

Where a unit's own effects add up to one normal effect, that is integrated by quadrature. So it is
for a plot's intercept, and for all that unseen levels add to a single row. Several effects, as of
a site and its plots, are integrated by importance sampling.
"""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import block_diag
from scipy.special import logsumexp, ndtri

from tsuga.arrays import Floats, sum_by
from tsuga.data.rows import Rows
from tsuga.model.draws import Draws, block_rows, blocks, count, posterior_mean, select
from tsuga.model.families import log_choose
from tsuga.model.model import Model
from tsuga.model.terms import Term
from tsuga.seeds import stream

# The trapezoid rule in t, with the effect at sinh(t) sds from its mode. Unlike Gauss-Hermite it
# also reaches the long one-sided tail of a plot where nothing died.
_T = np.linspace(-3.15, 3.15, 19)
_NODES = np.sinh(_T)
_LOG_WEIGHTS = np.log(np.cosh(_T) / (np.cosh(_T) @ np.exp(-(_NODES**2) / 2)))
_KNOWN = 1e-8  # the sd of an effect that is not integrated
_SAMPLES = 12  # of a unit's several effects, at each draw


def unit_logliks(model: Model, draws: Draws, rows: Rows, seed: int) -> Iterator[Floats]:
    """Blocks of (units, draws), in the units' order."""
    typical = posterior_mean(draws)
    if not one_effect_per_unit(model, rows):
        for index in rows.units.runs(1):
            yield _sample(model, draws, typical, rows.take(index), seed)[None]
        return
    sd = _effect_sd(model, typical, rows)[:, 0]
    if sd.max() > _KNOWN:
        pull, weight = _linearise(model, typical, rows, sd)
    for index in rows.units.runs(block_rows(count(draws))):
        some = rows.take(index)
        if sd[rows.units.index[index]].max() > _KNOWN:
            yield _integrate(model, draws, some, pull[index], weight[index], seed)
        elif rows.unit is None:
            yield model.loglik(draws, some)
        else:
            yield _summed(model, draws, some, seed)


def one_effect_per_unit(model: Model, rows: Rows) -> bool:
    """Whether quadrature can integrate out all that the model has for a held-out unit alone."""
    if rows.unit is None:
        return True
    unit = rows.factors[rows.unit]
    return all(
        term.is_intercept and unit.within(rows.factors[str(term.factor)].codes)
        for term in _integrated(model, rows)
    )


def most_unit_effects(model: Model, rows: Rows) -> int:
    """How many effects the model has for one held-out unit alone, at most."""
    total = np.zeros(len(rows.units))
    for term in _integrated(model, rows) if rows.unit else ():
        first = np.unique(rows.factors[str(term.factor)].codes, return_index=True)[1]
        width = term.values(rows.take(slice(1))).shape[1]
        total += width * np.bincount(rows.units.index[first], minlength=len(total))
    return int(total.max())


def _integrated(model: Model, rows: Rows) -> list[Term]:
    return [t for t in model.terms if rows.unit is None or t.factor in rows.unit_factors]


def _effect_sd(model: Model, draws: Draws, rows: Rows) -> Floats:
    """(units, draws): the sd of the effect to integrate."""
    first = rows.take(rows.units.first)
    variance = np.zeros((len(first), count(draws)))
    for term in _integrated(model, rows):
        variance += term.unseen_variance(draws, first)
    return np.maximum(np.sqrt(variance), _KNOWN)


def _linearise(model: Model, typical: Draws, rows: Rows, sd: Floats) -> tuple[Floats, Floats]:
    """Each row's log-likelihood as pull * eta - weight * eta^2 / 2, near its unit's mode."""
    unit, effect = rows.units.index, np.zeros(len(sd))
    fixed = model.predictor(typical, rows)[:, 0]
    for _ in range(40):
        eta = fixed + effect[unit]
        score, weight = model.score_and_information(eta, rows, typical)
        slope = sum_by(unit, score, len(sd)) - effect / sd**2
        step = np.clip(slope / (sum_by(unit, weight, len(sd)) + sd**-2.0), -1, 1)
        effect += step
        if np.abs(step).max() < 0.01:
            break
    return weight * eta + score, weight


def _pieces(
    model: Model, draws: Draws, rows: Rows, seed: int
) -> Iterator[tuple[slice, Rows, Floats, Floats]]:
    """Runs of rows, their predictors without the integrated effects, and their units' indicators.

    One plot may hold more rows than a block.
    """
    for run in blocks(len(rows), count(draws) // 2 + 1):
        some = rows.take(run)
        member = np.equal.outer(np.arange(len(rows.units)), rows.units.index[run]).astype(float)
        yield run, some, model.predictor(draws, some, seed, _integrated(model, rows)), member


def _summed(model: Model, draws: Draws, rows: Rows, seed: int) -> Floats:
    """Of units that have no effect to integrate."""
    pieces = _pieces(model, draws, rows, seed)
    total = sum(member @ model.log_kernel(eta, some, draws) for _, some, eta, member in pieces)
    return np.asarray(total + sum_by(rows.units.index, log_choose(rows), len(rows.units))[:, None])


def _integrate(
    model: Model, draws: Draws, rows: Rows, pull: Floats, weight: Floats, seed: int
) -> Floats:
    unit, sd = rows.units.index, _effect_sd(model, draws, rows)
    precision = sum_by(unit, weight, len(sd))[:, None] + sd**-2.0
    shift = sum(
        member @ (pull[run, None] - weight[run, None] * eta)
        for run, _, eta, member in _pieces(model, draws, rows, seed)
    )
    effects = shift / precision + _NODES[:, None, None] / np.sqrt(precision)
    terms = _LOG_WEIGHTS[:, None, None] - 0.5 * (effects / sd) ** 2
    for run, some, eta, member in _pieces(model, draws, rows, seed):
        for term, effect in zip(terms, effects, strict=True):
            term += member @ model.log_kernel(eta + effect[unit[run]], some, draws)
    peak = terms.max(axis=0)
    terms -= peak
    integral = np.exp(terms, out=terms).sum(axis=0) / (sd * np.sqrt(precision))
    return np.asarray(peak + np.log(integral) + sum_by(unit, log_choose(rows), len(sd))[:, None])


def _sample(model: Model, draws: Draws, typical: Draws, rows: Rows, seed: int) -> Floats:
    """The log of an unbiased estimate of one unit's likelihood at each draw.

    Its effects are `root` times standard normals v, which are drawn near their mode.
    """
    terms, columns, owners = _integrated(model, rows), [np.zeros((len(rows), 0))], []
    for term in terms:
        factor = rows.factors[str(term.factor)]
        for level in np.unique(factor.codes[factor.unseen]):
            columns.append(term.values(rows) * (factor.codes == level)[:, None])
            owners.append(term)
    design, rng = np.hstack(columns), stream(seed, "effects", rows.line[0])
    if not owners:
        return np.asarray(_summed(model, draws, rows, seed)[0])
    loadings = design @ block_diag(*(term.root(typical)[0] for term in owners))
    pull, weight = _near_mode(model, typical, rows, loadings)
    information, size, parts = design.T @ (weight[:, None] * design), design.shape[1], []
    step = max(2_000_000 // (size**2 + 4 * len(rows)), 1)
    for start in range(0, count(draws), step):
        some = select(draws, slice(start, start + step))
        roots = {term.name: term.root(some) for term in terms}
        root = block_diag(*(roots[term.name] for term in owners))
        factor_of_q = np.linalg.cholesky(np.eye(size) + root.mT @ information @ root)
        spread = np.linalg.inv(factor_of_q).mT
        eta = model.predictor(some, rows, seed + start, terms)
        score = (design.T @ (pull[:, None] - weight[:, None] * eta)).T[:, :, None]
        z, log_density = _heavy_normals((count(some), size, _SAMPLES), rng)
        v = spread @ (spread.mT @ root.mT @ score + z)
        logs = -0.5 * np.sum(v**2, axis=1) - log_density
        logs -= np.log(np.diagonal(factor_of_q, axis1=1, axis2=2)).sum(axis=1, keepdims=True)
        for k, effects in enumerate((root @ v).T):
            logs[:, k] += model.log_kernel(eta + design @ effects, rows, some).sum(axis=0)
        parts.append(logsumexp(logs, axis=1))
    return np.asarray(np.concatenate(parts) - np.log(_SAMPLES) + log_choose(rows).sum())


def _near_mode(model: Model, typical: Draws, rows: Rows, loadings: Floats) -> tuple[Floats, Floats]:
    """As `_linearise`, for one unit whose predictor has `loadings` on several standard normals."""
    fixed, v = model.predictor(typical, rows)[:, 0], np.zeros(loadings.shape[1])
    for _ in range(40):
        eta = fixed + loadings @ v
        score, weight = model.score_and_information(eta, rows, typical)
        curvature = np.eye(len(v)) + loadings.T @ (weight[:, None] * loadings)
        step = np.linalg.solve(curvature, loadings.T @ score - v)
        longest = np.abs(loadings @ step).max()
        v += step / max(longest, 1)
        if longest < 0.01:
            break
    return weight * eta + score, weight


def _heavy_normals(shape: tuple[int, int, int], rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Points (draws, size, samples) with stretched tails, and their log density less a constant.

    Each coordinate is stratified over the samples.
    """
    strata = rng.permuted(np.broadcast_to(np.arange(shape[2]), shape), axis=2)
    z, a = ndtri((strata + rng.random(shape)) / shape[2]).clip(-8, 8), 0.5 * shape[1] ** -0.25
    return np.sinh(a * z) / a, -np.sum(z**2 / 2 + np.log(np.cosh(a * z)), axis=1)
