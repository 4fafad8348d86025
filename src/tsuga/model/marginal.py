"""The log-likelihood of held-out units at each draw, with an unseen effect integrated out.

One normal effect per unit is integrated by quadrature. For a level of a factor it is that level's
own effect; for a single row it is the sum of all that unseen levels add to it.
"""

from collections.abc import Iterator

import numpy as np

from tsuga.arrays import Floats, sum_by
from tsuga.data.rows import Rows
from tsuga.model.draws import Draws, block_rows, blocks, count, posterior_mean
from tsuga.model.families import log_choose
from tsuga.model.model import Model
from tsuga.model.terms import Term

# The trapezoid rule in t, with the effect at sinh(t) sds from its mode. Unlike Gauss-Hermite it
# also reaches the long one-sided tail of a plot where nothing died.
_T = np.linspace(-3.15, 3.15, 19)
_NODES = np.sinh(_T)
_LOG_WEIGHTS = np.log(np.cosh(_T) / (np.cosh(_T) @ np.exp(-(_NODES**2) / 2)))
_KNOWN = 1e-8  # the sd of an effect that is not integrated


def unit_logliks(model: Model, draws: Draws, rows: Rows, seed: int) -> Iterator[Floats]:
    """Blocks of (units, draws), in the units' order."""
    typical = posterior_mean(draws)
    sd = _effect_sd(model, typical, rows)[:, 0]
    if rows.unit is None and sd.max() <= _KNOWN:
        for run in blocks(len(rows), count(draws)):
            yield model.loglik(draws, rows.take(run))
        return
    pull, weight = _linearise(model, typical, rows, sd)
    for index in rows.units.runs(block_rows(count(draws))):
        yield _integrate(model, draws, rows.take(index), pull[index], weight[index], seed)


def _integrated(model: Model, rows: Rows) -> list[Term]:
    return [term for term in model.terms if rows.unit in (None, term.factor)]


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


def _integrate(
    model: Model, draws: Draws, rows: Rows, pull: Floats, weight: Floats, seed: int
) -> Floats:
    unit, sd = rows.units.index, _effect_sd(model, draws, rows)

    def pieces() -> Iterator[tuple[slice, Rows, Floats, Floats]]:
        # One plot may hold more rows than a block.
        for run in blocks(len(rows), sd.shape[1] // 2 + 1):
            some = rows.take(run)
            member = np.equal.outer(np.arange(len(sd)), unit[run]).astype(float)
            yield run, some, model.predictor(draws, some, seed, _integrated(model, rows)), member

    precision = sum_by(unit, weight, len(sd))[:, None] + sd**-2.0
    shift = sum(m @ (pull[run, None] - weight[run, None] * eta) for run, _, eta, m in pieces())
    effects = shift / precision + _NODES[:, None, None] / np.sqrt(precision)
    terms = _LOG_WEIGHTS[:, None, None] - 0.5 * (effects / sd) ** 2
    for run, some, eta, member in pieces():
        for term, effect in zip(terms, effects, strict=True):
            term += member @ model.log_kernel(eta + effect[unit[run]], some, draws)
    peak = terms.max(axis=0)
    terms -= peak
    integral = np.exp(terms, out=terms).sum(axis=0) / (sd * np.sqrt(precision))
    return np.asarray(peak + np.log(integral) + sum_by(unit, log_choose(rows), len(sd))[:, None])
