"""The numbers behind the lead figures: curves, binned observations and maps."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from tsuga.arrays import Floats, Ints, sum_by
from tsuga.data.survey import Survey
from tsuga.errors import InputError
from tsuga.fit.posterior import Fit
from tsuga.predict.averages import Sample, as_rates, ends
from tsuga.predict.changes import rates_by
from tsuga.predict.curves import at_value
from tsuga.predict.rates import expected_deaths
from tsuga.record.record import Record
from tsuga.report.figure_data import shown_groups

_BINS, _BINS_PER_LEVEL = 10, 4
_LEVELS, _POINTS = 7, 9  # of a factor by which the slope differs, and on the curve of each
LEVEL_ROWS, MAP_ROWS = 300, 40  # that those curves, and a map's cells, average over at most
DRAWS = 250  # behind those curves and cells
_CELLS = 30
_COORDINATES = re.compile(r"s\([^,v]*v\d+[^,v]*, [^,v]*v\d+[^,v]*(, k=\d+)?\)$")
_FAR = 0.08  # of a map's side: a cell with no surveyed row so near is left blank


@dataclass(frozen=True, eq=False)
class Along:
    """Mortality along one predictor. The first panel is over all trees, and the rest by level."""

    variable: str
    levels: tuple[str, ...]  # of a categorical predictor, which `value` then counts
    log: bool
    factor: str
    n_levels: int
    panels: tuple[str, ...]
    curves: pd.DataFrame
    bins: pd.DataFrame


def best_with(record: Record, columns: Sequence[int]) -> Fit:
    """The best model that has any of these columns of x, which is the one the verdict quotes."""
    return next(fit for fit in record.ranked if set(columns) & set(fit.model.columns))


def along(record: Record, variable: str, groups: Sequence[object] | None) -> Along:
    """`groups` names the levels to draw, where the slope differs by a factor."""
    survey, rows = record.survey, record.survey.rows
    levels = survey.design.variable(variable).levels
    if variable not in record.variables:
        raise InputError(f"No built-in model of this run uses {variable!r}, so it has no curve.")
    columns = np.flatnonzero(survey.design.uses[:, survey.variables.index(variable)]).tolist()
    fit = best_with(record, columns).thinned(DRAWS)
    (own,) = (c for c in record.findings.curves if (c.model, c.variable) == (fit.name, variable))
    if len(own.value) < 2:
        raise InputError(f"A term of {variable!r} is undefined for some trees, so it has no curve.")
    overall = own.to_frame().assign(panel=0)
    if levels:
        overall["value"] = overall["value"].map(levels.index).astype(float)
    factors = (c.factor for c in record.findings.contrasts if c.variable == variable)
    title, named = (
        next(filter(None, factors), ""),
        groups is not None and np.array(groups, object).size > 0,
    )
    split = bool(title) and (groups is None or named)
    curves, panels, size = [overall], ["All trees"], 0
    bins = [_bins(survey, fit, variable, 0 * rows.trials, _BINS // 2 if split else _BINS)]
    if split:
        factor = next(f for name, f in rows.factors.items() if rows.title(name) == title)
        known = survey.covariates[variable].notna().to_numpy()
        shown = shown_groups(replace(factor, codes=factor.codes[known]), groups, _LEVELS)
        panel = np.where(known, pd.Index(shown).get_indexer(pd.Index(factor.codes)), -1)
        by_level = _curves(survey, fit, variable, panel, record.request.level)
        binned = _bins(survey, fit, variable, panel, _BINS_PER_LEVEL)
        curves.append(by_level.assign(panel=by_level["panel"] + 1))
        bins.append(binned.assign(panel=binned["panel"] + 1))
        panels, size = panels + [factor.labels[k] for k in shown], factor.size
    elif named:
        raise InputError(
            f"The slope of {variable!r} does not clearly differ between groups, so there is one "
            "curve for all. `plot_ensemble` draws the predictions for each group."
        )
    tables = (pd.concat(parts, ignore_index=True) for parts in (curves, bins))
    log = survey.on_log_scale(variable)
    return Along(variable, levels, log, title, size, tuple(panels), *tables)


def _values(survey: Survey, variable: str) -> pd.Series:
    """Each row's value, or the position of its level."""
    column = survey.covariates[variable].reset_index(drop=True)
    return column.cat.codes.where(column.notna()) * 1.0 if column.dtype == "category" else column


def _bins(survey: Survey, fit: Fit, variable: str, panel: Ints, most: int) -> pd.DataFrame:
    """The rate observed in each bin of each panel, and the rate expected for the same trees."""
    seen = pd.DataFrame({"panel": panel, "value": _values(survey, variable)})
    seen = seen.query("panel >= 0").dropna()
    by_panel = seen.groupby("panel")["value"]
    exact = survey.design.variable(variable).levels or seen["value"].nunique() <= most
    seen["bin"] = seen["value"] if exact else np.ceil(by_panel.rank(pct=True) * most)
    cells, rows = seen.groupby(["panel", "bin"]), survey.rows.take(seen.index.to_numpy())
    cell, trees = np.asarray(cells.ngroup(), dtype=np.int64), rows.trials.astype(float)
    expected = expected_deaths(fit.thinned(DRAWS // 2), rows, cell, trees).mean(axis=1)
    died, total, values = (
        sum_by(cell, each, len(expected))
        for each in (rows.died, trees, trees * seen["value"].to_numpy())
    )
    rates = as_rates(rows, np.column_stack([died, expected]), cell)
    found = {"value": values / total, "trials": total, "observed": rates[:, 0]}
    return pd.DataFrame(found).assign(expected=rates[:, 1], panel=cells["panel"].first().to_numpy())


def _curves(survey: Survey, fit: Fit, variable: str, panel: Ints, level: float) -> pd.DataFrame:
    """Each panel's curve over its own trees, and across its own range of the predictor."""
    values, levels = _values(survey, variable).to_numpy(), survey.design.variable(variable).levels
    spaced, parts = np.geomspace if survey.on_log_scale(variable) else np.linspace, []
    for k in np.unique(panel[panel >= 0]):
        own = np.flatnonzero(panel == k)
        points = np.unique(spaced(values[own].min(), values[own].max(), _POINTS))
        if levels or len(np.unique(values[own])) <= 2:
            points = np.unique(values[own])
        own = own[np.argsort(values[own], kind="stable")][:: -(-len(own) // LEVEL_ROWS)]
        at = partial(at_value, survey, survey.rows.take(own), survey.covariates.iloc[own], variable)
        draws = rates_by(fit, [at(levels[int(p)] if levels else p) for p in points], 0 * own)[:, 0]
        lower, upper = ends(draws, level)
        found = {"value": points, "mean": draws.mean(axis=1), "lower": lower, "upper": upper}
        parts.append(pd.DataFrame(found).dropna().assign(model=fit.name, panel=k))
    return pd.concat(parts, ignore_index=True)


def surfaces(record: Record) -> dict[tuple[str, str], tuple[int, ...]]:
    """The two coordinates of each s(x, y), and the smooth's columns of x.

    A term such as log(x - y) may be undefined over part of a map, so then there is none.
    """
    design = record.survey.design
    found: dict[tuple[str, str], tuple[int, ...]] = {}
    for structure in record.survey.structures:
        for _, columns in structure.smooths:
            transform = design.transforms[design.products[columns[0]][0][0]]
            used = [design.variables[at].name for at in dict.fromkeys(transform.variables)]
            others = (t for t in design.transforms if set(t.variables) & set(transform.variables))
            plain = all(_COORDINATES.match(t.code) or len(set(t.variables)) == 1 for t in others)
            fitted = any(columns[0] in fit.model.columns for fit in record.built_in)
            if len(used) == 2 and plain and fitted:
                found[used[0], used[1]] = found.get((used[0], used[1]), ()) + columns
    return found


def surface(record: Record, variables: tuple[str, str]) -> pd.DataFrame:
    """Mortality in each cell of a map, had every tree stood there."""
    survey, rows = record.survey, record.survey.rows
    fit = best_with(record, surfaces(record)[variables]).thinned(DRAWS)
    cells = _cells(survey.covariates[list(variables)].dropna().to_numpy(float))
    sample = Sample.of(survey, MAP_ROWS)
    cell, row = np.divmod(np.arange(len(cells) * len(sample.rows)), len(sample.rows))
    moved = sample.covariates.iloc[row].assign(**dict(zip(variables, cells[cell].T, strict=True)))
    there = replace(sample.rows.take(row), x=survey.design.encode(moved))
    (total,) = expected_deaths(fit, rows, 0 * rows.trials, rows.trials.astype(float))
    # As for the curves, only the ratio to the survey's own total comes from the sample.
    ratio = expected_deaths(fit, there, cell, sample.trees[row]) / expected_deaths(
        fit, sample.rows, 0 * sample.rows.trials, sample.trees
    )
    rates = as_rates(rows, np.minimum(np.vstack([ratio * total, total]), rows.trials.sum()))
    lower, upper = ends(rates[:-1] - rates[-1], record.request.level)
    found = {"x": cells[:, 0], "y": cells[:, 1], "mean": rates[:-1].mean(axis=1)}
    return pd.DataFrame(found).assign(clear=(lower > 0) | (upper < 0), model=fit.name)


def _cells(points: Floats) -> Floats:
    """The centres of a grid's cells, without those that are far from all the points."""
    low, span = points.min(axis=0), np.ptp(points, axis=0)
    side = (np.arange(_CELLS) + 0.5) / _CELLS
    cells = np.column_stack([np.repeat(side, _CELLS), np.tile(side, _CELLS)])
    distance = KDTree((points - low) / span).query(cells)[0]
    return np.asarray(low + span * cells[distance <= _FAR])
