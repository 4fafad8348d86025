"""Each parameter's posterior summary, under the user's own labels."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tsuga.arrays import Floats, Texts
from tsuga.fit.diagnostics import MEASURES
from tsuga.fit.posterior import Fit, Posterior
from tsuga.model.parameters import indexed
from tsuga.results import Result
from tsuga.stats.counts import interval


@dataclass(frozen=True, eq=False)
class Estimates(Result):
    model: str
    parameter: Texts
    mean: Floats
    sd: Floats
    median: Floats
    lower: Floats
    upper: Floats
    rhat: Floats
    ess_bulk: Floats
    ess_tail: Floats


def estimates(fit: Posterior, column_sds: Floats, level: float) -> Estimates:
    """Slopes are on the standard scale; each has a `_per_unit` twin in the predictor's units."""
    parts = []
    for source, names, values in reported(fit, column_sds):
        flat = values.reshape(-1, fit.n_draws)
        measures = fit.diagnostics[source].reshape(-1, len(MEASURES)).T
        moments = flat.mean(axis=1), flat.std(axis=1, ddof=1)
        parts.append([np.array(names), *moments, *interval(flat, level).values(), *measures])
    return Estimates(fit.name, *map(np.concatenate, zip(*parts, strict=True)))


def survey_wide(fit: Fit) -> dict[str, Floats]:
    """The draws of the parameters that speak of the whole survey, not of one group or plot."""
    return {
        name: values
        for p in fit.model.parameters
        if p.factor is None and p.prior
        for name, values in zip(
            p.labels(fit.rows), fit.draws[p.name].reshape(-1, fit.n_draws), strict=True
        )
    }


def reported(fit: Posterior, column_sds: Floats) -> Iterator[tuple[str, list[str], Floats]]:
    """The parameter that each array comes from, its entries' names, and its draws."""
    if not isinstance(fit, Fit):
        for name, values in fit.draws.items():
            yield name, indexed(name, [range(1, size + 1) for size in values.shape[:-1]]), values
        return
    for p in sorted(fit.model.parameters, key=lambda p: bool(p.factor or p.around)):
        yield p.name, p.labels(fit.rows), fit.draws[p.name]
        if p.columns is not None and (p.factor or p.prior):  # a smooth's columns have no unit
            per_unit = fit.draws[p.name] / column_sds[list(p.columns), None]
            yield p.name, p.labels(fit.rows, "_per_unit"), per_unit
