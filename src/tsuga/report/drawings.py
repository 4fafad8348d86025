"""Joins a run to its figures and its report."""

from collections.abc import Callable, Sequence
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd
from plotnine import ggplot

from tsuga.data.rows import GROUP
from tsuga.errors import InputError
from tsuga.predict.ensemble import Ensemble
from tsuga.record.record import Record
from tsuga.report import figure_data
from tsuga.report.context import Context, Tables
from tsuga.report.figures import fit_checks, intervals, ranking
from tsuga.report.figures.predictions import View, ensemble
from tsuga.report.page import report_page
from tsuga.theme import save_figure

Draw: TypeAlias = Callable[[Tables, Context], ggplot]

_CURVE_DRAWS = 500
_MOST_TREES = 1000


def drawings(record: Record) -> dict[str, Callable[[], ggplot]]:
    """The run's figures by name. Calling one computes its tables."""
    findings, context, fits = record.findings, Context.of(record), record.built_in

    def of(draw: Draw, **used: pd.DataFrame) -> ggplot:
        return draw({"comparison": findings.table("comparison"), **used}, context)

    def of_table(draw: Draw, name: str) -> ggplot:
        return of(draw, **{name: findings.table(name)})

    def pareto_k() -> ggplot:
        thinned = fit_checks.thin_pointwise(findings.table("pointwise"), context.k_threshold)
        return of(fit_checks.pareto_k, pointwise=thinned)

    def priors() -> ggplot:
        draws = figure_data.prior_predictive(fits, record.request.sampler.seed)
        return of(intervals.prior_predictive, prior_predictive=draws)

    found: dict[str, Callable[[], ggplot]] = {}
    if fits:
        variables: Sequence[str | None] = record.variables or [None]
        for number, variable in enumerate(variables, 1):
            name = "ensemble" if number == 1 else f"ensemble_{number}"
            found[name] = partial(_ensemble, record, variable, None, figure_data.TREES)
        found["prior_predictive"] = priors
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
            found[name] = partial(of_table, draw, name)
    found |= {"weights": partial(of, ranking.weights), "elpd": partial(of, ranking.elpd)}
    return found | {"pareto_k": pareto_k}


def figure(record: Record, name: str) -> ggplot:
    found = drawings(record)
    if name not in found:
        raise InputError(f"This run has no figure {name!r}. It has {', '.join(sorted(found))}.")
    return found[name]()


def ensemble_figure(
    record: Record, predictor: str | None, groups: Sequence[object] | None, trees: int
) -> ggplot:
    if not (isinstance(trees, Integral) and 1 <= trees <= _MOST_TREES):
        raise InputError(
            f"`trees` must be a whole number from 1 to {_MOST_TREES:,}, not {trees!r}."
        )
    if not record.built_in:
        record.chosen(None, "draw curves")
    variable = predictor or next(iter(record.variables), None)
    return _ensemble(record, variable, groups, trees)


def write_report(record: Record, folder: Path, page: str) -> None:
    """Write figures/NAME.png, figures/NAME.pdf and the page."""
    (folder / "figures").mkdir(parents=True, exist_ok=True)
    images = {}
    for name, draw in drawings(record).items():
        save_figure(draw(), folder / "figures" / name)
        images[name] = (folder / "figures" / f"{name}.png").read_bytes()
    (folder / page).write_text(report_page(record, images), encoding="utf-8")


def _ensemble(
    record: Record, variable: str | None, labels: Sequence[object] | None, trees: int
) -> ggplot:
    survey, context, fits = record.survey, Context.of(record), record.built_in
    groups = figure_data.shown_groups(survey, labels)
    names = tuple(survey.groups[group] for group in groups)
    values, x = figure_data.grid(survey, variable)
    levels = tuple(values.tolist()) if values.dtype.kind == "U" else ()
    # Counts among a few trees hide small annual rates, and cannot be set beside single trees.
    among = None if context.annual or context.single_trees else trees
    stack = Ensemble.of(
        fits, record.weights(fits), record.request.sampler.seed, record.request.level, _CURVE_DRAWS
    )
    curves = figure_data.curves(
        stack, np.arange(len(x), dtype=float) if levels else values, x, groups, among
    )
    rows = figure_data.observed(survey, variable, groups)
    seen = figure_data.sampled(rows) if among else figure_data.binned(rows, discrete=bool(levels))
    if not (among or levels or variable is None):
        curves = figure_data.near_observed(curves, rows)
    if variable is None:  # the groups take the predictor's axis
        levels = names
        curves, seen = (table.assign(value=table["group"] * 1.0) for table in (curves, seen))
    view = View(
        variable=variable,
        levels=levels,
        log=figure_data.on_log_scale(survey, variable),
        trees=among,
        groups=names,
        n_groups=len(survey.groups),
        others=len(survey.variables) > 1,
        sampled=len(seen) < len(rows),
        lacking=variable in survey.design.may_lack,
        new=tuple(
            survey.rows.title(n)
            for n in survey.rows.factors
            if n != GROUP and any(n in fit.model.factors for fit in fits)
        ),
    )
    tables = {"comparison": record.findings.table("comparison"), "curves": curves, "observed": seen}
    return ensemble(view, tables, context)
