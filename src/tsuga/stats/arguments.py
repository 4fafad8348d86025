"""Checks on the arrays that the criteria are given."""

import numpy as np
from numpy.typing import ArrayLike

from tsuga.arrays import Floats
from tsuga.errors import InputError

_ROWS_NAMED = 10


def with_axes(values: ArrayLike, name: str, *axes: str) -> Floats:
    """`values` as floats, refused unless it has the named axes and something along each."""
    array = np.asarray(values, dtype=np.float64)
    if array.ndim != len(axes) or not array.size:
        raise InputError(
            f"The {name} has shape {array.shape}. Pass an array of shape ({', '.join(axes)}) "
            "with no empty axis."
        )
    return array


def require_finite(values: Floats, name: str, labels: ArrayLike | None = None) -> None:
    """Refuse NaN and infinity, naming the rows (along the first axis) that hold them."""
    finite = np.isfinite(values)
    if finite.all():
        return
    bad = np.flatnonzero(~finite.reshape(len(values), -1).all(axis=1))
    names = bad if labels is None else np.asarray(labels)[bad]
    listed = ", ".join(map(str, names[:_ROWS_NAMED]))
    if len(bad) > _ROWS_NAMED:
        listed += f" and {len(bad) - _ROWS_NAMED} more"
    raise InputError(
        f"The {name} is NaN or infinite in {'row' if len(bad) == 1 else 'rows'} {listed}. "
        "Check the data there, and that the model gives them a positive probability."
    )


def elpd_table(elpd: ArrayLike) -> Floats:
    """A finite table of pointwise scores with one column per model."""
    table = with_axes(elpd, "pointwise elpd", "units", "models")
    require_finite(table, "pointwise elpd")
    return table


def one_each(values: ArrayLike, count: int, name: str) -> None:
    """Refuse `values` unless it is a vector of `count` entries."""
    if np.shape(values) != (count,):
        raise InputError(f"The {name} have shape {np.shape(values)}. Pass a vector of {count}.")


def require_probabilities(values: Floats, name: str) -> None:
    """Refuse `values` unless it holds probabilities that sum to 1 along its last axis."""
    if not ((values >= 0).all() and (np.abs(values.sum(axis=-1) - 1) < 1e-6).all()):
        raise InputError(f"The {name} are {values}. Pass non-negative numbers that sum to 1.")
