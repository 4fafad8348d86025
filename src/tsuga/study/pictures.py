"""Joins a run to its figures and its report."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd
from plotnine import ggplot

from tsuga.engine.fit import Fit
from tsuga.engine.forks import run_forked
from tsuga.errors import InputError
from tsuga.models.catalogue import require_built_in
from tsuga.prediction.ensemble import Ensemble
from tsuga.report.context import Context, Tables
from tsuga.report.figures import checks, comparison, estimates
from tsuga.report.figures.ensemble import View, ensemble
from tsuga.report.page import report_page
from tsuga.study import views
from tsuga.study.folder import REPORT
from tsuga.study.record import Record
from tsuga.study.weights import loo_weights
from tsuga.theme import save_figure

Draw: TypeAlias = Callable[[Tables, Context], ggplot]

_CURVE_DRAWS = 500
_MOST_TREES = 1000


@dataclass(frozen=True)
class Drawing:
    """One figure's function and the small tables that it needs."""

    draw: Draw
    tables: Tables
    context: Context

    def plot(self) -> ggplot:
        return self.draw(self.tables, self.context)


def drawings(record: Record) -> dict[str, Callable[[], Drawing]]:
    """The run's figures by name, the slowest first. Calling one computes its tables."""
    tables, context, fits = record.tables, record.context, _built_in(record)

    def of(draw: Draw, **used: pd.DataFrame) -> Drawing:
        return Drawing(draw, {"comparison": tables["comparison"], **used}, context)

    def of_scores(draw: Draw) -> Drawing:
        return of(draw, pointwise=checks.thin_pointwise(tables["pointwise"], context.k_threshold))

    def of_priors() -> Drawing:
        draws = views.prior_predictive(fits, context.seed)
        return of(estimates.prior_predictive, prior_predictive=draws)

    found: dict[str, Callable[[], Drawing]] = {}
    if fits:
        variables: Sequence[str | None] = record.survey.variables or [None]
        for number, variable in enumerate(variables, 1):
            name = "ensemble" if number == 1 else f"ensemble_{number}"
            found[name] = partial(_ensemble, record, variable, None, views.TREES)
        found["prior_predictive"] = of_priors
    of_tables: dict[str, Draw] = {
        "recovery": comparison.recovery,
        "groups": estimates.groups,
        "pit": checks.pit,
        "cv": comparison.cv,
        "evidence": comparison.evidence,
        "effects": estimates.effects,
        "rootogram": checks.rootogram,
    }
    for name, draw in of_tables.items():
        if name in tables and len(tables[name]):
            found[name] = partial(of, draw, **{name: tables[name]})
    return found | {
        "weights": partial(of, comparison.weights),
        "elpd": partial(of_scores, comparison.elpd),
        "pareto_k": partial(of_scores, checks.pareto_k),
    }


def figure(record: Record, name: str) -> ggplot:
    found = drawings(record)
    if name not in found:
        raise InputError(f"This run has no figure {name!r}. It has {', '.join(sorted(found))}.")
    return found[name]().plot()


def ensemble_figure(
    record: Record, predictor: str | None, groups: Sequence[object] | None, trees: int
) -> ggplot:
    if not (isinstance(trees, Integral) and 1 <= trees <= _MOST_TREES):
        raise InputError(
            f"`trees` must be a whole number from 1 to {_MOST_TREES:,}, not {trees!r}."
        )
    if not _built_in(record):
        require_built_in([fit.model for fit in record.fits.values()], "draw curves")
    variable = predictor or next(iter(record.survey.variables), None)
    return _ensemble(record, variable, groups, trees).plot()


def write_report(record: Record, folder: Path, jobs: int = 1) -> None:
    """Write figures/NAME.png, figures/NAME.pdf and report.html."""
    (folder / "figures").mkdir(parents=True, exist_ok=True)
    found = drawings(record)

    def save(name: str) -> None:
        save_figure(found[name]().plot(), folder / "figures" / name)

    run_forked([partial(save, name) for name in found], jobs)
    images = {name: (folder / "figures" / f"{name}.png").read_bytes() for name in found}
    terms = [term.name for term in record.survey.terms]
    histories = {name: fit.history for name, fit in record.fits.items()}
    page = report_page(record.tables, record.context, images, terms, histories)
    (folder / REPORT).write_text(page, encoding="utf-8")


def _built_in(record: Record) -> list[Fit]:
    return [fit for fit in record.fits.values() if fit.model.built_in]


def _ensemble(
    record: Record, variable: str | None, labels: Sequence[object] | None, trees: int
) -> Drawing:
    survey, context, fits = record.survey, record.context, _built_in(record)
    groups = views.shown_groups(survey, labels)
    names = tuple(survey.groups[group] for group in groups)
    values, x = views.grid(survey, variable)
    levels = tuple(values.tolist()) if values.dtype.kind == "U" else ()
    # Counts among a few trees hide small annual rates, and cannot be set beside single trees.
    among = None if context.annual or context.single_trees else trees
    weights = loo_weights(record.tables["comparison"], record.tables["pointwise"], fits)
    stack = Ensemble.of(fits, weights, context.seed, _CURVE_DRAWS)
    curves = views.curves(
        stack, np.arange(len(x), dtype=float) if levels else values, x, groups, among
    )
    rows = views.observed(survey, variable, groups)
    seen = views.sampled(rows) if among else views.binned(rows, discrete=bool(levels))
    if not (among or levels or variable is None):
        curves = views.near_observed(curves, rows)
    if variable is None:  # the groups take the predictor's axis
        levels = names
        curves, seen = (table.assign(value=table["group"] * 1.0) for table in (curves, seen))
    view = View(
        variable=variable,
        levels=levels,
        log=views.on_log_scale(survey, variable),
        trees=among,
        groups=names,
        n_groups=len(survey.groups),
        others=len(survey.variables) > 1,
        sampled=len(seen) < len(rows),
        lacking=variable in survey.design.may_lack,
    )
    tables = {"comparison": record.tables["comparison"], "curves": curves, "observed": seen}
    return Drawing(partial(ensemble, view), tables, context)
