"""Caveats about a survey that hold whichever model is fitted."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from tsuga.arrays import Floats
from tsuga.data.design import Design
from tsuga.data.rows import Rows
from tsuga.data.structures import Structure
from tsuga.reading.account import Account
from tsuga.reading.options import Options
from tsuga.wording import count, listing

_NEARLY_COLLINEAR = 0.9  # of the variance: the customary variance inflation factor of 10


def on_reading(rows: Rows, options: Options, account: Account) -> Iterator[str]:
    if account.bias is not None:
        choose = " A run needs --missing drop or --missing indicator."
        yield account.bias + (choose if options.missing is None else "")
    living = [code for code, reading, _ in account.codes if reading == "alive"]
    if len(living) > 1 and options.alive in ((), ("*",)):
        yield (
            f"The codes {listing(living, 100)} were read as alive because they are not in --dead. "
            "To drop any that is not, list the living codes with --alive."
        )
    if rows.single_trees and rows.unit is None:
        yield "Every row is one tree, so overdispersion cannot be checked without --plot."


def on_groups(rows: Rows, options: Options) -> Iterator[str]:
    group, groups = rows.group.codes, rows.group.labels
    died, trials = np.bincount(group, rows.died), np.bincount(group, rows.trials)
    if rows.group.size == 1 and not options.formula:
        yield "There is one group, so the data say nothing of variation between groups."
    if rows.plot is not None:
        pairs = np.unique(rows.plot.codes * rows.group.size + group)
        if shared := int(np.sum(np.bincount(pairs // rows.group.size) > 1)):
            yield (
                f"{count(shared, 'plot label')} found in more than one {options.group}: "
                "taken as the same plot. If plots are numbered afresh in each, relabel them."
            )
    if died.sum() in (0, trials.sum()):
        who, side = ("Every", "below") if died.sum() else ("No", "above")
        yield f"{who} tree died: the data only bound mortality from {side}; the rest is the prior."
    elif rows.group.size > 1:
        for which, what in (
            (died == 0, "no deaths"),
            (died == trials, "no survivors"),
            (np.bincount(group) == 1, "only one row"),
        ):
            if names := [groups[index] for index in np.flatnonzero(which)]:
                yield (
                    f"{count(len(names), 'group')} with {what} ({listing(names)}): "
                    "estimates there lean on the prior or on the other groups."
                )


def on_units(rows: Rows, structures: Sequence[Structure]) -> Iterator[str]:
    """Where the held-out unit may not be what the user takes it for."""
    if rows.unit is None or not structures:
        return
    unit = rows.factors[rows.unit]
    for factor in rows.factors.values():
        if factor.columns[1:][-1:] == unit.columns and factor.size > unit.size:
            yield (
                f"One {unit.title} is held out at a time, with every {factor.title} that has its "
                f"label. If the labels start afresh, give `--unit {factor.title}`."
            )
    varying = {effects.factor for each in structures for effects in each.effects}
    if varying.isdisjoint(rows.unit_factors):
        yield f"{unit.title} is the held-out unit. To give it effects, add (1 | {unit.title})."


def on_effects(
    rows: Rows,
    design: Design,
    sets: Sequence[Sequence[int]],
    covariates: pd.DataFrame,
    options: Options,
) -> Iterator[str]:
    """The caveats that a reader of effects needs. Each of `sets` is one model's columns."""
    of_presets = covariates.iloc[:, np.flatnonzero(design.uses[: design.predictors].any(axis=0))]
    if rows.group.size > 1 and of_presets.size:
        distinct = of_presets.groupby(rows.group.codes).nunique(dropna=False).max()
        for name in distinct.index[distinct == 1]:
            yield (
                f"{name} is constant within each group, so it is confounded with "
                f"{options.group}: the unpooled model cannot tell their effects apart."
            )
    for columns in map(list, sets):
        if len(columns) > 1:
            own = tuple(design.columns[k] for k in columns)
            part = replace(design, columns=own, uses=design.uses[columns])
            yield from _collinear(np.cov(rows.x[:, columns].T), part)
    if 0 < rows.died.sum() < rows.trials.sum():
        for _, values in covariates.items():
            if values.dtype == "category" or values.nunique() == 2:
                yield from _separated(rows, values)


def _separated(rows: Rows, values: pd.Series) -> Iterator[str]:
    totals = pd.DataFrame({"died": rows.died, "trials": rows.trials}).groupby(values).sum()
    for which, who in ((totals["died"] == 0, "No"), (totals["died"] == totals["trials"], "Every")):
        levels = [
            f"{level if isinstance(level, str) else format(level, 'g')} ({count(trees, 'tree')})"
            for level, trees in totals["trials"][which].items()
        ]
        if levels:
            yield (
                f"{who} tree died where {values.name} is {listing(levels)}. The data bound such an "
                "effect from one side only, so its size depends on the prior."
            )


def _collinear(covariance: Floats, design: Design) -> Iterator[str]:
    sizes, directions = np.linalg.eigh(covariance)
    tied = np.abs(directions[:, sizes < 1e-10]).sum(axis=1) > 1e-6
    names = [design.columns[k].name for k in np.flatnonzero(tied)]
    if len(names) == 1:
        yield f"{names[0]} is collinear with its lower-order terms, so its slope is the prior's."
    elif names:
        yield f"{listing(names)} are collinear, so only the prior separates their slopes."
    # A predictor's own columns are one block, so a curve or a category is no alarm in itself.
    usable = (np.diag(covariance) > 1e-10) & [c.kind != "missing" for c in design.columns]
    shares = {}
    for uses in np.unique(design.uses[usable], axis=0)[::-1]:
        own = usable & (design.uses == uses).all(axis=1)
        others = usable & ~(design.uses @ uses)
        if others.any() and not tied[own].any():
            name = ":".join(design.variables[v].name for v in np.flatnonzero(uses))
            shares[name] = _explained(covariance, np.flatnonzero(own), np.flatnonzero(others))
    if near := [name for name, share in shares.items() if share > _NEARLY_COLLINEAR]:
        subject = f"{listing(near)} are" if len(near) > 1 else f"{near[0]} is"
        yield (
            f"{subject} nearly collinear: other predictors explain up to "
            f"{min(max(shares.values()), 0.999):.1%} of the variation. Each effect alone is "
            "uncertain, even if together they matter. Leave one of them out."
        )


def _explained(covariance: Floats, own: np.ndarray, others: np.ndarray) -> float:
    """The squared canonical correlation between two sets of columns."""
    across = covariance[np.ix_(own, others)]
    forth = np.linalg.lstsq(covariance[np.ix_(own, own)], across, rcond=1e-10)[0]
    back = np.linalg.lstsq(covariance[np.ix_(others, others)], across.T, rcond=1e-10)[0]
    return float(np.linalg.eigvals(forth @ back).real.max())
