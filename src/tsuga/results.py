"""Frozen results, which steps hand to each other. A table is only ever their exit."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np
import pandas as pd

ENSEMBLE = "ensemble"  # the name that the stacked mixture has among the models


@dataclass(frozen=True)
class Result:
    """Its fields are a table's columns: single values, or arrays with one entry per line.

    A field that is None has no column.
    """

    def to_frame(self) -> pd.DataFrame:
        return table(type(self), [self])


def table(kind: type[Result], results: Sequence[Result]) -> pd.DataFrame:
    """The lines of results of one kind, one after another."""
    if not results:
        return pd.DataFrame(
            columns=[field.name for field in fields(kind) if field.default is not None]
        )
    names = [name for name, value in vars(results[0]).items() if value is not None]
    parts = [np.broadcast_arrays(*(_column(vars(r)[name]) for name in names)) for r in results]
    return pd.DataFrame(
        dict(zip(names, map(np.concatenate, zip(*parts, strict=True)), strict=True))
    )


def _column(value: object) -> np.ndarray:
    column = np.atleast_1d(np.asarray(value))
    return column.astype(object) if column.dtype.kind == "U" else column
