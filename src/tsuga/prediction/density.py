"""The log-likelihood of held-out units at each draw, with unseen effects integrated out.

A unit is a whole plot when the survey has plots, and a row otherwise. One normal effect is
integrated by quadrature: the plot's, or, without plots, all that an unseen group adds to the row.
"""

from collections.abc import Iterator

import numpy as np

from tsuga.arrays import Floats, Ints
from tsuga.data.rows import Rows
from tsuga.engine.fit import Fit
from tsuga.models import parameters
from tsuga.models.family import log_choose, log_kernel, score_and_information
from tsuga.models.laplace import sum_by
from tsuga.models.parameters import Draws
from tsuga.prediction.unseen import predictive_logits

# The trapezoid rule in t, with the effect at sinh(t) sds from its mode. Unlike Gauss-Hermite it
# also reaches the long one-sided tail of a plot where nothing died.
_T = np.linspace(-3.15, 3.15, 19)
_NODES = np.sinh(_T)
_LOG_WEIGHTS = np.log(np.cosh(_T) / (np.cosh(_T) @ np.exp(-(_NODES**2) / 2)))
_KNOWN = 1e-8  # the sd of an effect that is not integrated


def units_of(rows: Rows) -> Ints:
    """Each row's unit, counted from zero."""
    if rows.plot is None:
        return np.arange(len(rows))
    return np.unique(rows.plot, return_inverse=True)[1]


def first_rows(rows: Rows) -> Ints:
    """Each unit's first row."""
    return np.unique(units_of(rows), return_index=True)[1]


def unit_runs(rows: Rows, size: int) -> list[Ints]:
    """Row numbers in runs of about `size` that hold whole units, in the units' order."""
    unit = units_of(rows)
    order = np.argsort(unit, kind="stable")
    cuts = np.unique(np.searchsorted(unit[order], unit[order][::size]))
    return np.split(order, cuts[1:])


def fit_logliks(fit: Fit, rows: Rows, seed: int) -> Iterator[Floats]:
    """`unit_logliks` of a fit, from Stan's own array when it has one."""
    if not fit.emitted:
        return unit_logliks(fit.draws, rows, seed)
    runs = parameters.blocks(len(rows), fit.n_draws)
    return (fit.emitted_at("loglik", rows.take(run)) for run in runs)


def unit_logliks(draws: Draws, rows: Rows, seed: int) -> Iterator[Floats]:
    """Blocks of (units, draws), in the units' order."""
    n_draws = parameters.count(draws)
    typical = parameters.posterior_mean(draws)
    sd = _effect_sd(typical, rows.take(first_rows(rows)))[:, 0]
    if rows.plot is None and sd.max() <= _KNOWN:
        for run in parameters.blocks(len(rows), n_draws):
            yield parameters.row_loglik(draws, rows.take(run))
        return
    pull, weight = _linearise(typical, rows, sd)
    for index in unit_runs(rows, parameters.block_rows(n_draws)):
        yield _integrate(draws, rows.take(index), pull[index], weight[index], seed)


def _effect_sd(draws: Draws, rows: Rows) -> Floats:
    """(rows, draws): the sd of the effect to integrate."""
    variance = np.zeros((len(rows), parameters.count(draws)))
    if rows.plot is not None:
        variance[rows.plot >= rows.n_plots] = draws["u_sig"] ** 2
    elif "a_sig" in draws and (unseen := rows.group >= rows.n_groups).any():
        variance[unseen] = draws["a_sig"] ** 2
        if "b_sig" in draws:
            variance[unseen] += rows.x[unseen] ** 2 @ draws["b_sig"] ** 2
    return np.maximum(np.sqrt(variance), _KNOWN)


def _linearise(typical: Draws, rows: Rows, sd: Floats) -> tuple[Floats, Floats]:
    """Each row's log-likelihood as pull * eta - weight * eta^2 / 2, near its unit's mode."""
    unit, effect = units_of(rows), np.zeros(len(sd))
    fixed = predictive_logits(typical, rows, 0, at_mean="abu")[:, 0]
    for _ in range(40):
        eta = fixed + effect[unit]
        score, weight = score_and_information(eta, rows, typical.get("rho"))
        slope = sum_by(unit, score, len(sd)) - effect / sd**2
        step = np.clip(slope / (sum_by(unit, weight, len(sd)) + sd**-2.0), -1, 1)
        effect += step
        if np.abs(step).max() < 0.01:
            break
    return weight * eta + score, weight


def _integrate(draws: Draws, rows: Rows, pull: Floats, weight: Floats, seed: int) -> Floats:
    unit, rho = units_of(rows), draws.get("rho")
    at_mean = "ab" if rows.plot is None else "u"
    sd = _effect_sd(draws, rows.take(first_rows(rows)))

    def pieces() -> Iterator[tuple[slice, Rows, Floats, Floats]]:
        # One plot may hold more rows than a block.
        for run in parameters.blocks(len(rows), sd.shape[1] // 2 + 1):
            some = rows.take(run)
            member = np.equal.outer(np.arange(len(sd)), unit[run]).astype(float)
            yield run, some, predictive_logits(draws, some, seed, at_mean), member

    precision = sum_by(unit, weight, len(sd))[:, None] + sd**-2.0
    shift = sum(m @ (pull[run, None] - weight[run, None] * eta) for run, _, eta, m in pieces())
    effects = shift / precision + _NODES[:, None, None] / np.sqrt(precision)
    terms = _LOG_WEIGHTS[:, None, None] - 0.5 * (effects / sd) ** 2
    for run, some, eta, member in pieces():
        for term, effect in zip(terms, effects, strict=True):
            term += member @ log_kernel(eta + effect[unit[run]], some, rho)
    peak = terms.max(axis=0)
    terms -= peak
    integral = np.exp(terms, out=terms).sum(axis=0) / (sd * np.sqrt(precision))
    return np.asarray(peak + np.log(integral) + sum_by(unit, log_choose(rows), len(sd))[:, None])
