"""The stages that turn fits into mortality: its rate, its curves and contrasts, and scenarios."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from tsuga import limits
from tsuga.arrays import Floats, Ints
from tsuga.data.contrasts import contrasts
from tsuga.data.rows import Rows
from tsuga.data.scenario import Settings, changed, rows_with
from tsuga.data.survey import Survey
from tsuga.errors import InputError
from tsuga.fit.jobs import Runner
from tsuga.fit.posterior import Fit
from tsuga.predict import changes, curves
from tsuga.predict.averages import Sample, as_rates, ends, with_ensemble
from tsuga.predict.ensemble import DRAWS
from tsuga.predict.rates import Mortality, expected_deaths, group_rates
from tsuga.predict.ratios import effects
from tsuga.reading.labels import in_order, label
from tsuga.reading.table import find_name
from tsuga.record.request import Request
from tsuga.wording import listing


def mortality_findings(
    runner: Runner,
    survey: Survey,
    fits: Sequence[Fit],
    weights: Floats,
    ranked: Sequence[str],
    request: Request,
) -> dict[str, Any]:
    """By the names of their tables. `ranked` names the models, the best first."""
    rows, level, labels = survey.rows, request.level, request.labels
    found: dict[str, Any] = {"effects": effects(fits, weights, contrasts(survey, labels), level)}
    if not fits:
        return found | dict.fromkeys(("groups", "mortality", "curves", "contrasts"), ())
    fits, trees = [fit.thinned(DRAWS) for fit in fits], rows.trials.astype(float)
    jobs = [partial(expected_deaths, fit, rows, rows.group.codes, trees) for fit in fits]
    by_group = dict(zip(fits, runner.run("Estimating rates", jobs), strict=True))
    found["groups"] = tuple(
        group_rates(fit.name, rows, own, level) for fit, own in by_group.items()
    )
    totals = {fit: own.sum(axis=0) for fit, own in by_group.items()}
    observed = float(as_rates(rows, np.array([rows.died.sum() * 1.0]))[0])
    overall = with_ensemble({fit.name: as_rates(rows, own) for fit, own in totals.items()}, weights)
    found["mortality"] = tuple(
        Mortality(name, observed, float(mean), *map(float, ends(draws, level)))
        for name, (mean, draws) in overall.items()
    )

    def rates(sample: Sample, cases: Sequence[Rows], draws: int) -> dict[str, Floats]:
        step = -(-fits[0].n_draws // draws)
        jobs = [partial(sample.deaths, f.thinned(draws), cases, totals[f][::step]) for f in fits]
        deaths = runner.run("Averaging over the trees", jobs)
        return {fit.name: as_rates(rows, own) for fit, own in zip(fits, deaths, strict=True)}

    few, many = Sample.of(survey, curves.ROWS), Sample.of(survey, changes.ROWS)
    found |= {"curves": (), "contrasts": ()}
    for at, variable in enumerate(survey.variables):
        having = [fit for fit in fits if survey.design.uses[fit.model.columns, at].any()]
        if not having:
            continue
        best = min(having, key=lambda fit: ranked.index(fit.name))
        values, cases = curves.grid(survey, few, variable)
        along, turn = rates(few, cases, curves.DRAWS), None
        found["curves"] += tuple(curves.curves(variable, values, along, weights, level))
        if values.dtype.kind == "f":
            turn = curves.turn(survey.covariates[variable], values, along[best.name], level)
        for step in changes.steps(survey, variable, turn):
            cases = step.cases(survey, many.rows, many.covariates)
            if all(np.isfinite(each.x).all() for each in cases):
                found["contrasts"] += (
                    *changes.changes(step, rates(many, cases, DRAWS), weights, level, labels),
                    *changes.by_level(survey, best, step, level, labels),
                )
    return found


def scenario(
    runner: Runner,
    survey: Survey,
    fits: Sequence[Fit],
    weights: Floats,
    settings: Settings,
    by: str | None,
    level: float,
) -> pd.DataFrame:
    """Over every row of the survey."""
    rows, after = survey.rows, changed(survey, settings)
    try:
        cases, outside = (rows, rows_with(survey, rows, after)), survey.design.outside(after)
    except InputError as error:
        raise InputError(
            "The change takes a predictor to values at which one of the model's terms is "
            "undefined, as a logarithm is at 0. Choose a smaller change, or multiply in place of "
            "subtracting."
        ) from error
    name, index, names = _partition(survey, by)
    jobs = [partial(changes.rates_by, fit.thinned(DRAWS), cases, index) for fit in fits]
    rates = dict(zip((fit.name for fit in fits), runner.run("Predicting", jobs), strict=True))
    columns = ["baseline", "changed", "difference", "lower", "upper"]
    counts = {
        "rows": np.bincount(index),
        "rows_outside_range": np.bincount(index[outside], minlength=len(names)),
    }
    parts = []
    for model, numbers in changes.differences(rates, weights, level).items():
        part = pd.DataFrame({"model": model, **dict(zip(columns, numbers, strict=True)), **counts})
        if name:
            part.insert(1, f"by_{name}" if name in part else name, names)
        parts.append(part)
    return pd.concat(parts, ignore_index=True)


def _partition(survey: Survey, by: str | None) -> tuple[str, Ints, Sequence[str]]:
    """The column's own name, each row's level of it, and the levels."""
    if by is None:
        return "", np.zeros(len(survey.rows), dtype=np.int64), [""]
    factors = {factor.title: factor for factor in survey.rows.factors.values() if factor.title}
    known = list(dict.fromkeys([*factors, *survey.variables]))
    if (name := find_name(by, known)) is None:
        raise InputError(
            f"A run keeps only the columns that it used, and {by!r} is not among them "
            f"({listing(known, 30)}). Run again with it as --group."
        )
    if name in factors:
        index, names = factors[name].codes, factors[name].labels
    else:
        levels = in_order(survey.covariates[name].astype(object).fillna("NA").map(label)).cat
        index, names = np.asarray(levels.codes, np.int64), tuple(levels.categories)
    limits.refuse_above(limits.GROUPS, len(names), f"values of {name!r}", "Choose another column.")
    return name, index, names
