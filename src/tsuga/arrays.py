"""Array types, and the one array operation that every layer needs."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Bools: TypeAlias = NDArray[np.bool_]
Texts: TypeAlias = NDArray[np.str_]


def sum_by(index: Ints, values: NDArray[Any], size: int) -> Floats:
    """Sums of the entries, or the lines, of `values` that share an index."""
    if values.ndim == 1:
        return np.bincount(index, values, size).astype(float)
    width = values.shape[1]
    cells = (index[:, None] * width + np.arange(width)).ravel()
    return sum_by(cells, values.ravel(), size * width).reshape(size, width)
