"""Caveats about a survey that hold whichever model is fitted."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from tsuga.wording import count, listing

if TYPE_CHECKING:
    from tsuga.data.survey import Survey


def caveats(survey: "Survey") -> Iterator[str]:
    yield from _on_reading(survey)
    yield from _on_groups(survey)
    yield from _on_predictors(survey)


def _on_reading(survey: "Survey") -> Iterator[str]:
    options, account = survey.options, survey.account
    if account.bias is not None:
        choose = " A run needs --missing drop or --missing indicator."
        yield account.bias + (choose if options.missing is None else "")
    living = [code for code, reading, _ in account.codes if reading == "alive"]
    if len(living) > 1 and not options.alive:
        yield (
            f"The codes {listing(living, 100)} were read as alive because they are not in --dead. "
            "To drop any that is not, list the living codes with --alive."
        )
    if survey.rows.trials.max() == 1 and survey.rows.plot is None:
        yield "Every row is one tree, so overdispersion cannot be checked without --plot."


def _on_groups(survey: "Survey") -> Iterator[str]:
    rows = survey.rows
    died, trials = np.bincount(rows.group, rows.died), np.bincount(rows.group, rows.trials)
    if rows.n_groups == 1:
        yield "There is one group, so the data say nothing of variation between groups."
    if rows.plot is not None:
        pairs = np.unique(rows.plot * rows.n_groups + rows.group)
        if shared := int(np.sum(np.bincount(pairs // rows.n_groups) > 1)):
            yield (
                f"{count(shared, 'plot label')} found in more than one {survey.options.group}: "
                "taken as the same plot. If plots are numbered afresh in each, relabel them."
            )
    if died.sum() in (0, trials.sum()):
        who, side = ("Every", "below") if died.sum() else ("No", "above")
        yield f"{who} tree died: the data only bound mortality from {side}; the rest is the prior."
    elif rows.n_groups > 1:
        for which, what in (
            (died == 0, "no deaths"),
            (died == trials, "no survivors"),
            (np.bincount(rows.group) == 1, "only one row"),
        ):
            if names := [survey.groups[index] for index in np.flatnonzero(which)]:
                yield (
                    f"{count(len(names), 'group')} with {what} ({listing(names)}): "
                    "estimates there lean on the prior or on the other groups."
                )


def _on_predictors(survey: "Survey") -> Iterator[str]:
    rows = survey.rows
    if rows.n_groups > 1 and survey.variables:
        distinct = survey.covariates.groupby(rows.group).nunique(dropna=False).max()
        for name in distinct.index[distinct == 1]:
            yield (
                f"{name} is constant within each group, so it is confounded with "
                f"{survey.options.group}: the unpooled model cannot tell their effects apart."
            )
    if len(survey.terms) > 1:
        sizes, directions = np.linalg.eigh(rows.x.T @ rows.x / len(rows))
        tied = np.abs(directions[:, sizes < 1e-10]).sum(axis=1) > 1e-6
        if names := [survey.terms[index].name for index in np.flatnonzero(tied)]:
            yield f"{listing(names)} are collinear, so only the prior separates their slopes."
