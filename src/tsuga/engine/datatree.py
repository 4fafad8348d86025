"""A fit as an ArviZ DataTree, and back."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
from arviz_base import from_dict
from xarray import DataTree

from tsuga.data.rows import Rows
from tsuga.engine.fit import Fit, History
from tsuga.models import parameters
from tsuga.models.catalogue import Model
from tsuga.models.family import draw_deaths, log_likelihood
from tsuga.models.parameters import Draws
from tsuga.models.priors import Priors

_POINTWISE = {"log_likelihood": "loglik", "posterior_predictive": "ppd_died"}


def _pointwise(fit: Fit) -> Draws:
    eta, rho = parameters.logits(fit.draws, fit.rows), fit.draws.get("rho")
    died = draw_deaths(eta, fit.rows, rho, np.random.default_rng(0))
    return {"loglik": log_likelihood(eta, fit.rows, rho), "ppd_died": died.astype(float)}


def to_datatree(fit: Fit, pointwise: bool) -> DataTree:
    def by_chain(arrays: Draws) -> dict[str, Any]:
        return {
            name: np.moveaxis(values, -1, 0).reshape(fit.chains, -1, *values.shape[:-1])
            for name, values in arrays.items()
            if values.size
        }

    groups = {"posterior": by_chain(fit.draws), "sample_stats": by_chain(fit.stats)}
    groups["sample_stats"]["diverging"] = groups["sample_stats"]["diverging"].astype(bool)
    if arrays := fit.emitted or (_pointwise(fit) if pointwise else {}):
        groups |= {group: by_chain({"died": arrays[name]}) for group, name in _POINTWISE.items()}
        groups["posterior_predictive"]["died"] = groups["posterior_predictive"]["died"].astype(int)
        groups["observed_data"] = {"died": fit.rows.died}
    if pointwise and fit.model.built_in:
        top = parameters.top_log_prior(fit.draws, fit.model, fit.priors)
        groups["log_prior"] = by_chain({"top_level": top})
    tree: DataTree = from_dict(
        groups,
        coords={name: list(labels) for name, labels in fit.labels.items()}
        | {"line": fit.rows.line},
        dims={name: fit.dims(name) for name in fit.draws} | {"died": ["line"]},
    )
    problems = "; ".join(fit.problems) or "none"
    tree.attrs = {"model": fit.model.name, "problems": problems, **asdict(fit.history)}
    return tree


def from_datatree(
    tree: DataTree,
    model: Model,
    priors: Priors,
    rows: Rows,
    diagnostics: Draws,
    labels: Mapping[str, Sequence[str]],
) -> Fit:
    """The inverse of `to_datatree`, given what the tree does not hold."""

    def draws_last(group: str) -> dict[str, Any]:
        return {
            str(name): np.ascontiguousarray(
                np.moveaxis(array.values.reshape(-1, *array.shape[2:]), 0, -1), dtype=float
            )
            for name, array in tree[group].data_vars.items()
        }

    stats, held = draws_last("sample_stats"), draws_last("posterior")
    n_draws = len(stats["deviance"])
    # A parameter with no elements, such as the slopes of a model without predictors, is not held.
    draws = {
        name: held[name] if values.size else np.zeros((*values.shape[:-1], n_draws))
        for name, values in diagnostics.items()
    }
    emitted = {n: draws_last(group)["died"] for group, n in _POINTWISE.items() if group in tree}
    history = History(
        int(tree.attrs["attempts"]),
        int(tree.attrs["sampler_rows"]),
        float(tree.attrs["approximation_error"]),
        str(tree.attrs["stan_version"]),
    )
    chains = tree["posterior"].sizes["chain"]
    return Fit(model, priors, rows, chains, draws, stats, emitted, diagnostics, history, labels)
