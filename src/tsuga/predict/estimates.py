"""Each parameter's posterior summary, under the user's own labels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from tsuga.arrays import Floats, Texts
from tsuga.fit.diagnostics import MEASURES
from tsuga.fit.posterior import Fit, Posterior
from tsuga.model.parameters import Parameter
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


def estimates(fit: Posterior, column_sds: Floats) -> Estimates:
    """Slopes are on the standard scale; each has a `_per_unit` twin in the predictor's units."""
    parts = []
    for source, names, values in _reported(fit, column_sds):
        flat = values.reshape(-1, fit.n_draws)
        measures = fit.diagnostics[source].reshape(-1, len(MEASURES)).T
        moments = flat.mean(axis=1), flat.std(axis=1, ddof=1)
        parts.append([np.array(names), *moments, *interval(flat).values(), *measures])
    return Estimates(fit.name, *map(np.concatenate, zip(*parts, strict=True)))


def survey_wide(fit: Fit) -> dict[str, Floats]:
    """The draws of the parameters that speak of the whole survey, not of one group or plot."""
    return {
        name: values
        for p in fit.model.parameters
        if p.factor is None
        for name, values in zip(
            _names(p.name, _axes(fit, p)), fit.draws[p.name].reshape(-1, fit.n_draws), strict=True
        )
    }


def _reported(fit: Posterior, column_sds: Floats) -> Iterator[tuple[str, list[str], Floats]]:
    """The parameter that each array comes from, its entries' names, and its draws."""
    if not isinstance(fit, Fit):
        for name, values in fit.draws.items():
            yield name, _names(name, [range(1, size + 1) for size in values.shape[:-1]]), values
        return
    for p in sorted(fit.model.parameters, key=lambda p: p.factor is not None):
        yield p.name, _names(p.name, _axes(fit, p)), fit.draws[p.name]
        if p.columns is not None:
            per_unit = fit.draws[p.name] / column_sds[list(p.columns), None]
            yield p.name, _names(f"{p.name}_per_unit", _axes(fit, p)), per_unit


def _axes(fit: Fit, p: Parameter) -> list[Sequence[str]]:
    levels: list[Sequence[str]] = [] if p.factor is None else [fit.rows.factors[p.factor].labels]
    return levels if p.columns is None else [*levels, [fit.rows.columns[k] for k in p.columns]]


def _names(name: str, axes: Sequence[Sequence[object]]) -> list[str]:
    return [f"{name}[{', '.join(map(str, at))}]" if at else name for at in product(*axes)]
