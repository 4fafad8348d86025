"""Joins a run to its figures and its report."""

from collections.abc import Callable, Sequence
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd
from plotnine import ggplot

from tsuga.check.residuals import axes
from tsuga.errors import InputError
from tsuga.fit.posterior import Fit
from tsuga.predict.ensemble import Ensemble
from tsuga.record.record import Record
from tsuga.report import effect_data, figure_data
from tsuga.report.context import WIDTH, Context, Tables
from tsuga.report.figures import effect, fit_checks, intervals, ranking, residuals
from tsuga.report.figures.predictions import View, ensemble
from tsuga.report.figures.text import short
from tsuga.report.page import report_page
from tsuga.report.saved_tables import named_table
from tsuga.results import ENSEMBLE
from tsuga.theme import save_figure

Draw: TypeAlias = Callable[[Tables, Context], ggplot]

_CURVE_DRAWS = 500
_MOST_TREES = 1000
_MOST_ROWS = 6  # of models in the grid, unless they are named


def drawings(record: Record, width: float = WIDTH) -> dict[str, Callable[[], ggplot]]:
    """The run's figures by name. Calling one computes its tables."""
    findings, context, fits = record.findings, Context.of(record, width), record.built_in

    def of(draw: Draw, **tables: Callable[[], pd.DataFrame]) -> Callable[[], ggplot]:
        return lambda: draw(_tables(record, **{n: make() for n, make in tables.items()}), context)

    def thinned() -> pd.DataFrame:
        return fit_checks.thin_pointwise(findings.table("pointwise"), context.k_threshold)

    found: dict[str, Callable[[], ggplot]] = {}
    for k, variable in enumerate(record.variables):
        found[_numbered("effect", k)] = partial(effect_figure, record, variable, None, width)
    for k, pair in enumerate(effect_data.surfaces(record)):
        cells = partial(effect_data.surface, record, pair)
        found[_numbered("map", k)] = of(partial(effect.surface, pair), surface=cells)
    if fits:
        predictors: Sequence[str | None] = record.variables or [None]
        for k, predictor in enumerate(predictors):
            found[_numbered("ensemble", k)] = partial(
                ensemble_figure, record, predictor, width=width
            )
        draws = partial(figure_data.prior_predictive, fits, record.request.sampler.seed)
        priors = partial(intervals.prior_predictive, record.request.level)
        found["prior_predictive"] = of(priors, prior_predictive=draws)
    if findings.residuals and any(axes(record.survey)):
        binned = partial(residuals.binned_residuals, record)
        found["residuals"] = of(residuals.residuals, residuals=binned)
    of_tables: dict[str, Draw] = {
        "recovery": ranking.recovery,
        "groups": intervals.groups,
        "pit": fit_checks.pit,
        "cv": ranking.cv,
        "evidence": ranking.evidence,
        "effects": intervals.effects,
        "rootogram": fit_checks.rootogram,
    }
    for name, draw in of_tables.items():
        if getattr(findings, name):
            found[name] = of(draw, **{name: partial(named_table, record, name)})
    found |= {"weights": of(ranking.weights), "elpd": of(ranking.elpd)}
    return found | {"pareto_k": of(fit_checks.pareto_k, pointwise=thinned)}


def _numbered(stem: str, place: int) -> str:
    return f"{stem}_{place + 1}" if place else stem


def _tables(record: Record, **used: pd.DataFrame) -> Tables:
    return {"comparison": record.findings.table("comparison"), **used}


def _empty(record: Record) -> set[str]:
    """The figures that would say nothing about this run. `figure` still draws them."""
    rows, mapped = record.survey.rows, {n for pair in effect_data.surfaces(record) for n in pair}
    names = {
        _numbered(stem, k)
        for k, variable in enumerate(record.variables)
        for stem in ("effect", "ensemble")
        if variable in mapped
    }
    undefined = {curve.variable for curve in record.findings.curves if len(curve.value) < 2}
    names |= {_numbered("effect", k) for k, v in enumerate(record.variables) if v in undefined}
    if len(record.fits) == 1:
        names |= {"weights", "elpd"}
    if rows.group.size == 1:
        names.add("groups")
    if rows.single_trees:
        names.add("rootogram")
    return names


def figure(record: Record, name: str, width: float = WIDTH) -> ggplot:
    found = drawings(record, width)
    if name not in found:
        raise InputError(f"This run has no figure {name!r}. It has {', '.join(sorted(found))}.")
    return found[name]()


def write_report(record: Record, folder: Path, page: str, width: float = WIDTH) -> None:
    """Write figures/NAME.png, figures/NAME.pdf and the page."""
    (folder / "figures").mkdir(parents=True, exist_ok=True)
    images, empty = {}, _empty(record)
    for name, draw in drawings(record, width).items():
        if name not in empty:
            save_figure(draw(), folder / "figures" / name)
            images[name] = (folder / "figures" / f"{name}.png").read_bytes()
    (folder / page).write_text(report_page(record, images, width), encoding="utf-8")


def effect_figure(
    record: Record, variable: str | None, groups: Sequence[object] | None, width: float
) -> ggplot:
    if not record.variables:
        raise InputError("No built-in model of this run has a predictor, so there is no curve.")
    along = effect_data.along(record, variable or record.variables[0], groups)
    return effect.effect(along, _tables(record), Context.of(record, width))


def ensemble_figure(
    record: Record,
    predictor: str | None,
    groups: Sequence[object] | None = None,
    trees: int = figure_data.TREES,
    models: str | Sequence[str] | None = None,
    width: float = WIDTH,
) -> ggplot:
    if not (isinstance(trees, Integral) and 1 <= trees <= _MOST_TREES):
        raise InputError(
            f"`trees` must be a whole number from 1 to {_MOST_TREES:,}, not {trees!r}."
        )
    survey, context, drawn = record.survey, Context.of(record, width), _drawn(record, models)
    variable, by = predictor or next(iter(record.variables), None), survey.rows.grouping
    factor = survey.rows.factors[by]
    most = (2 if context.narrow else 4) if variable else figure_data.MOST_GROUPS
    shown = figure_data.shown_groups(factor, groups, most)
    names = tuple(factor.labels[group] for group in shown)
    values, x = figure_data.grid(survey, variable)
    levels = tuple(values.tolist()) if values.dtype.kind == "U" else ()
    # Counts among a few trees hide small annual rates, and cannot be set beside single trees.
    among = None if context.annual or context.single_trees else trees
    stack = _stack(record, drawn)
    curves = figure_data.curves(
        stack, np.arange(len(x), dtype=float) if levels else values, x, shown, among
    )
    curves = curves[curves["model"].isin(drawn)].reset_index(drop=True)
    rows = figure_data.observed(survey, variable, shown)
    seen = figure_data.sampled(rows) if among else figure_data.binned(rows, discrete=bool(levels))
    near = not (among or levels or variable is None)
    if near:
        curves = figure_data.near_observed(curves, rows)
    if variable is None:  # the groups take the predictor's axis
        levels = names
        curves, seen = (table.assign(value=table["group"] * 1.0) for table in (curves, seen))
    title = survey.rows.title(by) if factor.size > 1 else ""
    share = "all" if len(shown) == factor.size else f"{len(shown)} of {factor.size:,}"
    notes = {
        "A crowded group shows an even sample of its rows.": among and len(seen) < len(rows),
        "Curves end near each group's own range.": near and title,
        "Rows that lack the predictor are not drawn.": variable in survey.design.may_lack,
        "Other predictors are held at their median or commonest level.": len(survey.variables) > 1,
        f"Groups by {short(context.labels.name(title))}: {share} shown.": title,
        "Only the best model of each structure is drawn; the ensemble mixes all the models.": (
            models is None and len(drawn) < len(record.built_in)
        ),
    }
    used = {name for fit in stack.fits for name in fit.model.factors}
    others = [n for n, f in survey.rows.factors.items() if n != by and n in used and f.size > 1]
    log = variable is not None and survey.on_log_scale(variable)
    new, said = map(survey.rows.title, others), (note for note, true in notes.items() if true)
    view = View(variable, levels, log, among, title, names, tuple(new), tuple(said))
    return ensemble(view, _tables(record, curves=curves, observed=seen), context)


def _drawn(record: Record, models: str | Sequence[str] | None) -> list[str]:
    """The grid's rows: the named models, or all of a few, or each structure in its best family."""
    fits = record.built_in
    if models is not None or not fits:
        fits = record.chosen(models, "draw curves")
    elif len(fits) > _MOST_ROWS:
        # A model that the run added competes for the row of the one that it was built on.
        rows = {fit.name: fit.model.structure for fit in fits}
        for line in record.findings.added:
            rows[line.model] = rows[line.base]
        best: dict[str, Fit] = {}
        for fit in record.best_of_each_structure():
            best.setdefault(rows[fit.name], fit)
        fits = list(best.values())[:_MOST_ROWS]
    return [fit.name for fit in fits] + ([ENSEMBLE] if len(record.fits) > 1 else [])


def _stack(record: Record, drawn: Sequence[str]) -> Ensemble[Fit]:
    """The ensemble, without the models that are neither drawn nor have any weight."""
    weights, request = record.weights(record.built_in), record.request
    needed = (weights > 1e-6) | [fit.name in drawn for fit in record.built_in]
    fits = [fit for fit, keep in zip(record.built_in, needed, strict=True) if keep]
    weights = weights[needed] / weights[needed].sum()
    return Ensemble.of(fits, weights, request.sampler.seed, request.level, _CURVE_DRAWS)
