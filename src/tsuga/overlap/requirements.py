"""Refusals of unusable numbers, shared by the constructors of this package."""

import numpy as np
from numpy.typing import ArrayLike

from tsuga.arrays import Floats
from tsuga.errors import InputError


def finite(values: ArrayLike, name: str) -> Floats:
    """A read-only copy of `values`, none of which may be missing or infinite."""
    array = np.array(values, dtype=float)
    if not np.isfinite(array).all():
        raise InputError(f"There is a NaN or an infinity in {name}; give finite numbers.")
    array.flags.writeable = False
    return array


def require_positive(value: float, name: str) -> None:
    if not 0 < value < np.inf:
        raise InputError(f"{name} is {value}; give a finite number above zero.")


def require_count(value: int, name: str, least: int = 1) -> None:
    if not isinstance(value, int | np.integer) or value < least:
        raise InputError(f"{name} is {value!r}; give a whole number, {least} or more.")


def require_interval(interval: tuple[float, float]) -> None:
    if not -np.inf < interval[0] < interval[1] < np.inf:
        raise InputError(f"The interval is {interval}; give finite ends, the lower one first.")
