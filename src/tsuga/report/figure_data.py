"""Tables that exist only to be drawn: the grid of predictions, and the prior predictive."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from tsuga.arrays import Floats, sum_by
from tsuga.data.rows import Factor, Rows
from tsuga.data.survey import Survey
from tsuga.errors import InputError
from tsuga.fit.posterior import Fit
from tsuga.predict.averages import ends, with_ensemble
from tsuga.predict.ensemble import Ensemble
from tsuga.predict.rates import steady_rates
from tsuga.seeds import stream
from tsuga.wording import listing

TREES = 10
MOST_GROUPS = 30  # when they are named, or share one axis
MOST_OBSERVED = 60  # rows drawn for one group
_POINTS = 40
_BINS = 6
_NODES, _NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(15)


def shown_groups(factor: Factor, labels: Sequence[object] | None, most: int) -> list[int]:
    """The named levels, or else the `most` with the most rows, in the survey's order."""
    if labels is None:
        return sorted(np.argsort(-np.bincount(factor.codes), kind="stable")[:most].tolist())
    names = list(dict.fromkeys(map(str, np.atleast_1d(np.array(labels, dtype=object)))))
    if not 1 <= len(names) <= MOST_GROUPS:
        raise InputError(f"A figure holds 1 to {MOST_GROUPS} groups, not {len(names)}.")
    for name in names:
        if name not in factor.labels:
            raise InputError(
                f"There is no group {name!r}. The survey has {listing(factor.labels)}."
            )
    return [factor.labels.index(name) for name in names]


def grid(survey: Survey, variable: str | None) -> tuple[np.ndarray, Floats]:
    """The predictor's levels, or values evenly spaced on its axis, and x at each."""
    if variable is None:
        return np.zeros(1), np.zeros((1, len(survey.terms)))
    return survey.grid(variable, _POINTS, log=survey.on_log_scale(variable))


def curves(
    stack: Ensemble[Fit], values: Floats, x: Floats, groups: Sequence[int], trees: int | None
) -> pd.DataFrame:
    """Mean mortality with its interval, at a new level of every factor but the groups.

    `least` and `most` bound the share of `trees` dying in a plot or, with None, a new level's
    (annual) probability. `group` is a position among `groups`.
    """
    size, fitted = len(groups) * len(x), stack.fits[0].rows
    first = np.zeros(size, dtype=np.int64)  # which is unseen where a factor has no labels
    factors = {n: Factor(first, () if f.size > 1 else f.labels) for n, f in fitted.factors.items()}
    labels = fitted.factors[fitted.grouping].labels
    factors[fitted.grouping] = Factor(np.repeat(groups, len(x)), labels)
    trials = np.full(size, trees or int(np.median(fitted.trials)))
    rows = Rows(np.arange(size), trials, 0 * trials, np.tile(x, (len(groups), 1)), factors)
    means = with_ensemble({fit.name: _mean(fit, rows) for fit in stack.fits}, stack.weights)
    if trees:
        spreads = [(own.lower / trees, own.upper / trees) for own in stack.deaths(rows)]
    else:
        rates = {f.name: f.model.expected(f.draws, rows, stack.seed) for f in stack.fits}
        spreads = [ends(d, stack.level) for _, d in with_ensemble(rates, stack.weights).values()]
    group, at = np.divmod(np.arange(size), len(x))
    parts = []
    for (model, (mean, draws)), (least, most) in zip(means.items(), spreads, strict=True):
        lower, upper = ends(draws, stack.level)
        numbers = {"mean": mean, "lower": lower, "upper": upper, "least": least, "most": most}
        parts.append(pd.DataFrame({"model": model, "group": group, "value": values[at], **numbers}))
    return pd.concat(parts, ignore_index=True)


def _mean(fit: Fit, rows: Rows) -> Floats:
    """(rows, draws): mortality averaged over the effects that unseen levels may have."""
    model, draws = fit.model, fit.draws
    sd = np.sqrt(sum(term.unseen_variance(draws, rows) for term in model.terms))
    if not np.any(sd):
        return model.expected(draws, rows)
    eta = model.predictor(draws, rows)
    parts = (
        weight * model.family.mean(model.link.chance(eta + node * sd, None), rows, draws)
        for node, weight in zip(_NODES, _NODE_WEIGHTS / _NODE_WEIGHTS.sum(), strict=True)
    )
    return np.asarray(sum(parts))


def observed(survey: Survey, variable: str | None, groups: Sequence[int]) -> pd.DataFrame:
    """The rows of `groups` that have the predictor. A level or a group is given by position."""
    rows = survey.rows
    value = pd.Series(0.0, range(len(rows))) if variable is None else survey.covariates[variable]
    if isinstance(value.dtype, pd.CategoricalDtype):
        value = value.cat.codes.where(value.notna())
    seen = pd.DataFrame(
        {
            "group": pd.Index(groups).get_indexer(pd.Index(rows.factors[rows.grouping].codes)),
            "value": value.astype(float),
            "trials": rows.trials,
            "share": rows.died / rows.trials,
            "years": rows.exposure,
        }
    )
    return seen[seen["group"] >= 0].dropna().reset_index(drop=True)


def near_observed(curves: pd.DataFrame, seen: pd.DataFrame) -> pd.DataFrame:
    """Each group's curves over its own range and a margin: far outside, they dwarf small rates."""
    values = np.unique(curves["value"])
    places = seen.assign(at=np.searchsorted(values, seen["value"])).groupby("group")["at"]
    low, high = (curves["group"].map(end) for end in (places.min(), places.max()))
    at, margin = np.searchsorted(values, curves["value"]), _POINTS // 20
    return curves[~((low - margin > at) | (high + margin < at))]


def sampled(seen: pd.DataFrame) -> pd.DataFrame:
    """Every row of a small group; of a crowded one, evenly spaced ranks of the share that died."""
    seen = seen.sort_values(["share", "value"], kind="stable")
    by_group = seen.groupby("group")
    size = by_group["value"].transform("size")
    return seen[(by_group.cumcount() * MOST_OBSERVED + size // 2) % size < MOST_OBSERVED]


def binned(seen: pd.DataFrame, discrete: bool) -> pd.DataFrame:
    """Crude (annual) rates, by level or in bins that hold equal shares of a group's rows."""
    rank = seen.groupby("group")["value"].rank(pct=True)
    bins = seen["value"] if discrete else np.ceil(rank * _BINS)
    cells = seen.assign(bin=bins, value=seen["value"] * seen["trials"]).groupby(["group", "bin"])
    sums = cells[["trials", "value"]].sum().reset_index("group").reset_index(drop=True)
    cell, trials = np.asarray(cells.ngroup(), dtype=np.int64), seen["trials"].to_numpy()
    died = sum_by(cell, trials * seen["share"].to_numpy(), len(sums))
    rates = steady_rates(cell, trials, seen["years"].to_numpy(), died[:, None])[:, 0]
    return sums.assign(value=sums["value"] / sums["trials"], share=rates)


def prior_predictive(fits: Sequence[Fit], seed: int, size: int = 600) -> pd.DataFrame:
    """For each prior draw: the rate in one random row, and the share of sampled trees that die."""
    seen, parts = fits[0].rows, []
    enough = 400 if seen.single_trees else 100
    rows = seen.take(stream(seed, "prior rows").permutation(len(seen))[:enough])
    # Renumbered, so that only the sampled groups and plots get effects.
    for name, factor in rows.factors.items():
        rows = rows.with_factor(name, factor.seen_in(np.ones(len(rows), dtype=bool)))
    for fit in fits:
        rng = stream(seed, "prior predictive")
        draws = fit.model.draw_prior(rows, size, rng)
        died = fit.model.draw_deaths(draws, rows, rng)
        rates = fit.model.expected(draws, replace(rows, years=None))
        rate = rates[np.arange(size) % len(rows), np.arange(size)]
        share = died.sum(axis=0) / rows.trials.sum()
        parts.append(pd.DataFrame({"model": fit.name, "rate": rate, "share_dying": share}))
    return pd.concat(parts, ignore_index=True).assign(observed=seen.died.sum() / seen.trials.sum())
