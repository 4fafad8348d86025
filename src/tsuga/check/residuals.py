"""The ensemble's held-out residuals, and whether they follow a predictor, a factor or row size."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import ndtri

from tsuga.arrays import Floats, Ints
from tsuga.data.rows import Rows
from tsuga.data.survey import Survey
from tsuga.results import Result
from tsuga.stats.sign_flips import sign_flip_p

TREES = "the number of trees per row"
_BINS = 5
_FEW_UNITS = 15  # fewer have too few patterns of signs for any to be rare


@dataclass(frozen=True, eq=False)
class Residuals(Result):
    """Each row's deaths, beside the ensemble's prediction from the other held-out units."""

    line: Ints
    observed: Ints
    expected: Floats
    pit: Floats


@dataclass(frozen=True, eq=False)
class Axis:
    """Something that residuals may follow. A row without a value has NaN, and the bin -1."""

    name: str
    kind: Literal["predictor", "factor", "trees"]
    bins: Ints
    values: Floats | None = None  # of a number
    labels: tuple[str, ...] = ()  # of the levels, which are the bins


def axes(survey: Survey) -> Iterator[Axis]:
    rows = survey.rows
    for name, column in survey.covariates.items():
        if column.dtype == "category":
            codes = np.asarray(column.cat.codes, np.int64)
            yield Axis(str(name), "predictor", codes, labels=tuple(column.cat.categories))
        else:
            yield Axis(str(name), "predictor", _binned(column), column.to_numpy(float))
    for name, factor in rows.factors.items():
        if factor.size > 1 and name not in rows.unit_factors:
            yield Axis(rows.title(name), "factor", factor.codes, labels=factor.labels)
    if np.ptp(rows.trials) and not counts_trees(survey):
        yield Axis(TREES, "trees", _binned(pd.Series(rows.trials)), rows.trials.astype(float))


def counts_trees(survey: Survey) -> list[int]:
    """The predictors, by their places, that only restate the number of trees in the row."""
    ranks = pd.Series(survey.rows.trials).rank()
    return [
        at
        for at, (_, column) in enumerate(survey.covariates.items())
        if column.dtype != "category" and ranks.equals(column.rank().rename(None))
    ]


def few_units(rows: Rows) -> bool:
    return rows.unit is not None and len(rows.units) < _FEW_UNITS


def patterns(axis: Axis, rows: Rows, ranks: Floats) -> dict[str, float]:
    """The p-value of each pattern in the rows' `ranks`, as tallies.py gives them.

    Unlike raw residuals these are bounded, and unlike the randomised PIT they add no noise.
    """
    known = np.flatnonzero(axis.bins >= 0)
    (rank, sd), unit, row = ranks[:, known], rows.units.index[known], np.arange(len(known))
    if axis.values is None:
        bases = {"levels": sparse.csr_array((np.ones(len(row)), (row, axis.bins[known])))}
    else:
        values = pd.Series(axis.values[known])
        score = ndtri((values.rank().to_numpy() - 0.5) / len(known)).clip(-2.5, 2.5)
        powers = np.vander(score, min(values.nunique(), 4), increasing=True)
        # Orthogonal under the residuals' predicted sizes, so that each power counts equally.
        powers = powers @ np.linalg.pinv(np.linalg.qr(powers * sd[:, None], mode="r"))
        parts = {"trend": powers[:, 1:2], "curve": powers[:, 2:]}
        bases = {name: sparse.csr_array(part) for name, part in parts.items() if part.size}
    if few_units(rows):
        # Compare within the units: take out each one's own effect, and flip its parts instead.
        if pd.Series(axis.bins[known]).groupby(unit).nunique().max() < 2:
            return dict.fromkeys(bases, np.nan)
        shift = np.bincount(unit, rank * sd) / np.maximum(np.bincount(unit, sd**2), 1e-300)
        rank, parts_of = rank - sd * shift[unit], (rows.factors[name] for name in rows.nested)
        finest = max(parts_of, key=lambda factor: factor.size, default=None)
        unit = row if finest is None else finest.codes[known]
    by_unit, found = sparse.csr_array((rank, (unit, row))), {}
    for name, basis in bases.items():
        # Flipping whole units allows for their shared effects. It is too bold where deaths are
        # rare and none happened, so the pattern must also be large against the predicted sizes.
        seen, typical = (sparse.diags_array(sizes) @ basis for sizes in (rank, sd))
        found[name] = float(np.maximum(sign_flip_p(by_unit @ basis), sign_flip_p(seen, typical)))
    return found


def by_bin(axis: Axis, rows: Rows, residuals: Residuals) -> pd.DataFrame:
    """Each bin's trees, observed and expected deaths, and the error of their difference."""
    table = pd.DataFrame(
        {
            "bin": axis.bins,
            "unit": rows.units.index,
            "trees": rows.trials,
            "observed": residuals.observed,
            "expected": residuals.expected,
            "value": axis.bins if axis.values is None else axis.values,
        }
    )[axis.bins >= 0]
    counts = ["trees", "observed", "expected"]
    cells = table.groupby(["bin", "unit"])[counts].sum()
    squares = ((cells["observed"] - cells["expected"]) ** 2).groupby("bin").sum()
    bins = table.groupby("bin")
    ends = bins["value"].agg(low="min", value="median", high="max")
    return bins[counts].sum().join(ends).assign(error=np.sqrt(squares))


def _binned(values: pd.Series) -> Ints:
    """About equally many rows in each. Equal values share a bin."""
    if values.nunique() <= _BINS:
        return np.asarray(values.rank(method="dense").fillna(0) - 1, np.int64)
    return np.asarray(np.ceil(values.rank(pct=True).fillna(0) * _BINS) - 1, np.int64)
