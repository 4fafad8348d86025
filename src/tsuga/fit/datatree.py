"""Draws as an ArviZ DataTree, and back. ArviZ and xarray are slow to import, so that waits."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from tsuga.arrays import Floats
from tsuga.data.rows import PLOT, Rows
from tsuga.model.draws import Draws
from tsuga.model.parameters import Parameter

if TYPE_CHECKING:
    from xarray import DataTree

_DIMENSIONS = {PLOT: "plot_id"}  # ArviZ's figures keep the name `plot` for their own panels


def build_tree(
    groups: Mapping[str, Draws],
    parameters: Sequence[Parameter],
    rows: Rows,
    chains: int,
    attributes: Mapping[str, object],
) -> "DataTree":
    from arviz_base import from_dict

    arrays: dict[str, dict[str, Any]] = {
        group: {
            name: np.moveaxis(values, -1, 0).reshape(chains, -1, *values.shape[:-1])
            for name, values in draws.items()
        }
        for group, draws in groups.items()
    }
    arrays["sample_stats"]["diverging"] = arrays["sample_stats"]["diverging"].astype(bool)
    named = {name: _DIMENSIONS.get(name, name) for name in rows.factors}
    coords: dict[str, Any] = {named[name]: list(f.labels) for name, f in rows.factors.items()}
    coords["line"] = rows.line
    dims = {p.name: [named[p.factor]] if p.factor else [] for p in parameters}
    for p in parameters:
        if len(p.shape(rows)) > len(dims[p.name]):
            names = list(p.entry_names(rows))
            is_term = p.name.startswith("b") and coords.setdefault("term", names) == names
            dims[p.name].append("term" if is_term else f"{p.name}_term")
            coords[dims[p.name][-1]] = names
    by_unit = arrays.pop("log_likelihood", None)
    if by_unit:
        arrays["posterior_predictive"]["died"] = arrays["posterior_predictive"]["died"].astype(int)
        arrays["observed_data"] = {"died": rows.died}
    tree: DataTree = from_dict(arrays, coords=coords, dims={**dims, "died": ["line"]})
    if by_unit:
        unit = {"died": [named[rows.unit] if rows.unit else "line"]}
        scores = from_dict({"log_likelihood": by_unit}, coords=coords, dims=unit)
        tree["log_likelihood"] = scores["log_likelihood"]
    tree.attrs = dict(attributes)
    return tree


def draws_in(tree: "DataTree", group: str) -> dict[str, Floats]:
    """One group's arrays, with the draws last."""
    return {
        str(name): np.ascontiguousarray(
            np.moveaxis(array.values.reshape(-1, *array.shape[2:]), 0, -1), dtype=float
        )
        for name, array in tree[group].data_vars.items()
    }
