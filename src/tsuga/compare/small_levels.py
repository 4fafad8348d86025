"""Leave a row out of a small level without a refit, by integrating out that level's effects.

Without one of its few rows a level's effects move far, which is where PSIS fails. Given the other
parameters, though, the row's predictive density is a ratio of two small integrals: the level's
likelihood with the row and without it. The other parameters hardly move, so PSIS suits them.
"""

from dataclasses import replace

import numpy as np
from scipy.special import softmax

from tsuga.arrays import Floats, Ints
from tsuga.compare.loo import KEPT_DRAWS, Loo, Refit
from tsuga.data.rows import Rows
from tsuga.fit.posterior import Fit
from tsuga.model.draws import count, thin
from tsuga.model.marginal import unit_logliks
from tsuga.model.terms import Fixed, Varying
from tsuga.stats.psis import k_threshold, score_rows

MOST_ROWS = 12  # of a level
_DRAWS = 1000
_SAFE_K = 0.5  # above which a refit is still worth its cost


def candidates(loo: Loo) -> dict[str, Ints]:
    """The doubtful rows that lie in a small level, by the factor whose level is the smallest."""
    fit, doubtful = loo.fit, loo.to_refit
    if not (isinstance(fit, Fit) and fit.rows.unit is None and fit.model.factors):
        return {}
    codes = [fit.rows.factors[name].codes for name in fit.model.factors]
    sizes = np.array([np.bincount(own)[own[doubtful]] for own in codes])
    chosen = np.where(sizes.min(axis=0) <= MOST_ROWS, sizes.argmin(axis=0), -1)
    return {name: doubtful[chosen == k] for k, name in enumerate(fit.model.factors)}


def integrate(fit: Fit, factor: str, index: Ints, seed: int) -> Refit | None:
    """Scores for those of the rows `index` that this makes reliable."""
    fit = _with_known_spread(fit, factor)
    draws, kept = thin(fit.draws, _DRAWS), fit.thinned(KEPT_DRAWS)
    codes = fit.rows.factors[factor].codes
    rows = replace(fit.rows, unit=factor).held_out
    whole = [np.flatnonzero(codes == codes[row]) for row in index]
    rest = [own[own != row] for own, row in zip(whole, index, strict=True)]

    def logliks(draws: dict[str, Floats], sets: list[Ints]) -> Floats:
        found = np.zeros((len(sets), count(draws)))
        if filled := [k for k, own in enumerate(sets) if len(own)]:
            units = _as_units(rows, [sets[k] for k in filled])
            found[filled] = np.concatenate(list(unit_logliks(fit.model, draws, units, seed)))
        return found

    scores = score_rows((logliks(draws, whole) - logliks(draws, rest))[:, None])
    sound = np.flatnonzero(scores.pareto_k <= min(_SAFE_K, k_threshold(count(draws))))
    if not len(sound):
        return None
    # To predict a row, draw its level's effects from their prior and weigh them by the other rows.
    logs = -logliks(dict(kept.draws), [whole[k] for k in sound])
    for line, k in zip(logs, sound, strict=True):
        if len(others := rows.take(rest[k])):
            eta = fit.model.predictor(kept.draws, others, seed)
            line += fit.model.log_kernel(eta, others, kept.draws).sum(axis=0)
    weights = softmax(logs, axis=1)
    own = replace(rows.take(index[sound]), unit=None)
    return Refit(kept, own, index[sound], scores.elpd_loo[sound], scores.mcse[sound], True, weights)


def _with_known_spread(fit: Fit, factor: str) -> Fit:
    """Unpooled effects are pooled ones whose mean and sd are known, and so can be integrated."""
    terms, draws = [], dict(fit.draws)
    for term in fit.model.terms:
        if isinstance(term, Fixed) and term.factor == factor:
            prior, shape = term.prior, draws[term.name].shape[1:]
            term = Varying(term.name, term.columns, factor, prior, prior)
            sd, mean, _ = term.parameters
            draws[mean.name], draws[sd.name] = (np.full(shape, float(arg)) for arg in prior.args)
        terms.append(term)
    return replace(fit, model=replace(fit.model, terms=tuple(terms)), draws=draws)


def _as_units(rows: Rows, sets: list[Ints]) -> Rows:
    """Each set of rows as an unseen level of its own."""
    some, name = rows.take(np.concatenate(sets)), str(rows.unit)
    codes = np.repeat(np.arange(len(sets)), list(map(len, sets)))
    return some.with_factor(name, replace(some.factors[name], codes=codes))
