"""Tables that exist only to be drawn: curves, the observed rows and the prior predictive."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import expit

from tsuga.engine.fit import Fit
from tsuga.errors import InputError
from tsuga.models import parameters
from tsuga.models.family import draw_deaths
from tsuga.prediction.ensemble import Ensemble
from tsuga.seeds import stream
from tsuga.survey import Survey
from tsuga.survey.rows import Rows
from tsuga.survey.wording import listing

GROUPS_SHOWN = 6
TREES = 10


def shown_groups(survey: Survey, labels: Sequence[object] | None) -> list[int]:
    """The named groups, or else those with the most rows, in the survey's order."""
    if labels is None:
        largest = np.argsort(-np.bincount(survey.rows.group), kind="stable")[:GROUPS_SHOWN]
        return sorted(largest.tolist())
    for label in labels:
        if str(label) not in survey.groups:
            raise InputError(
                f"There is no group {label!r}. The survey has {listing(survey.groups)}."
            )
    return list(dict.fromkeys(survey.groups.index(str(label)) for label in labels))


def curves(
    stack: Ensemble, survey: Survey, variable: str | None, groups: Sequence[int], trees: int
) -> pd.DataFrame:
    """Predictions for `trees` trees in a new plot, over one census or one year, along a grid.

    With no `variable` there is one point a group.
    """
    values, x = (np.zeros(1), np.zeros((1, 0))) if variable is None else survey.grid(variable, 100)
    size, fitted = len(groups) * len(x), survey.rows
    rows = Rows(
        line=np.arange(size),
        trials=np.full(size, trees),
        died=np.zeros(size, dtype=np.int64),
        group=np.repeat(groups, len(x)),
        x=np.tile(x, (len(groups), 1)),
        n_groups=fitted.n_groups,
        plot=None if fitted.plot is None else np.zeros(size, dtype=np.int64),
    )
    table = stack.predict(rows, probability=True)
    at = table.pop("line").to_numpy()
    table.insert(1, "group", pd.Index(survey.groups)[rows.group[at]])
    table.insert(2, "value", values[at % len(x)])
    return table


def observed(survey: Survey, variable: str | None, groups: Sequence[int]) -> pd.DataFrame:
    rows = survey.rows
    table = pd.DataFrame(
        {
            "group": pd.Index(survey.groups)[rows.group],
            "value": 0.0 if variable is None else survey.covariates[variable],
            "trials": rows.trials,
            "died": rows.died,
            "years": 1.0 if rows.years is None else rows.years,
        }
    )
    return table[np.isin(rows.group, groups)].dropna().reset_index(drop=True)


def prior_predictive(fits: Sequence[Fit], seed: int, size: int = 2000) -> pd.DataFrame:
    """For each prior draw: the rate in one random row, and the share of all trees that die."""
    parts = []
    for fit in fits:
        rng = stream(seed, "prior predictive")
        rows = fit.rows.take(rng.permutation(len(fit.rows))[:100])
        draws = parameters.draw_prior(fit.model, fit.priors, rows, size, rng)
        eta = parameters.logits(draws, rows)
        died = draw_deaths(eta, rows, draws.get("rho"), rng)
        rate = expit(eta[np.arange(size) % len(rows), np.arange(size)])
        share = died.sum(axis=0) / rows.trials.sum()
        parts.append(pd.DataFrame({"model": fit.model.name, "rate": rate, "share_dying": share}))
    seen = fits[0].rows
    return pd.concat(parts, ignore_index=True).assign(observed=seen.died.sum() / seen.trials.sum())
