"""The data block of the Stan programs."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from tsuga.data.rows import Rows
from tsuga.models.catalogue import Model
from tsuga.models.compression import Nodes
from tsuga.models.laplace import Laplace
from tsuga.models.priors import Priors


def survey_data(model: Model, priors: Priors, rows: Rows, pointwise: bool) -> dict[str, Any]:
    """The survey and the priors, which every program receives, a user's own too."""
    return {
        "N": len(rows),
        "K": rows.x.shape[1],
        "G": rows.n_groups,
        "P": rows.n_plots,
        "died": rows.died,
        "trials": rows.trials,
        "group": rows.group + 1,
        "plot": np.zeros_like(rows.group) if rows.plot is None else rows.plot + 1,
        "x": rows.x,
        "years": np.ones(len(rows)) if rows.years is None else rows.years,
        "overdispersed": int(model.overdispersed),
        "pointwise": int(pointwise),
        "a_prior": list(priors.intercept.args),
        "b_prior": list(priors.slope.args),
        "a_mu_prior": list(priors.intercept_mean.args),
        "b_mu_prior": list(priors.slope_mean.args),
        "rho_prior": list(priors.rho.args),
        "sig_scale": priors.scale.args[0],
        "sig_cauchy": int(priors.scale.family == "half_cauchy"),
    }


def sampler_data(guide: Laplace, nodes: Nodes) -> dict[str, Any]:
    """What makes a built-in program fast: the weighted rows and the rough estimates."""
    return {
        "M": len(nodes.index),
        "node": nodes.index + 1,
        "weight": nodes.weight,
        "a_hat": guide.intercepts.hat,
        "a_info": guide.intercepts.info,
        "x_bar": guide.x_bar,
        "b_hat": guide.slopes.hat.T,
        "b_info": guide.slopes.info.T,
        "rho_hat": float(guide.logit_rho.hat),
        "rho_info": float(guide.logit_rho.info),
        "u_hat": guide.plots.hat,
        "u_info": guide.plots.info,
        "anchor": guide.anchor + 1,
    }


def as_json(data: Mapping[str, Any]) -> str:
    """Written once for all the chains of a fit."""
    return json.dumps(data, default=lambda array: array.tolist())
