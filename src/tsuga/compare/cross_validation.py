"""Cross-validation by refitting, with a comparison and stacking weights for each scheme."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tsuga.arrays import Floats, Ints
from tsuga.compare import splits
from tsuga.data.rows import GROUP, Rows
from tsuga.errors import InputError
from tsuga.fit.posterior import Fit
from tsuga.results import Result
from tsuga.seeds import stream
from tsuga.stats.totals import differences, total
from tsuga.stats.weights import stacking_weights


@dataclass(frozen=True)
class CrossValidation(Result):
    scheme: str
    model: str
    elpd: float
    se: float
    weight_stacking: float
    elpd_diff: float
    se_diff: float
    warning: str
    unit: str = "row"


def make_splits(scheme: str, rows: Rows, folds: int, seed: int) -> list[splits.Split]:
    if scheme == "kfold":
        if not 2 <= folds <= len(rows.units):
            raise InputError(
                f"--folds must be from 2 to this survey's {len(rows.units)} {rows.unit_name}s."
            )
        return splits.k_fold(rows, folds, stream(seed, "folds"))
    if scheme not in ("group", "future"):
        raise InputError(f"There is no scheme {scheme!r}. Choose kfold, group or future.")
    if rows.factors[rows.grouping].size < 2:
        raise InputError(
            "The survey has one group, so it says nothing of how an unseen group would differ. "
            "Fit a survey with several groups, named by --group."
        )
    return splits.leave_groups_out(rows) if scheme == "group" else splits.forward_in_time(rows)


def able_to_predict(fits: Sequence[Fit], unseen_groups: bool) -> list[Fit]:
    able = [fit for fit in fits if fit.model.predicts_unseen(GROUP) or not unseen_groups]
    if not able:
        raise InputError(
            f"{', '.join(fit.name for fit in fits)}: an unpooled model has no estimate for an "
            "unseen group. Include a pooled or hierarchical model."
        )
    return able


def rank(
    scheme: str, fits: Sequence[Fit], elpd: Floats, clusters: Ints | None, warnings: Sequence[str]
) -> tuple[CrossValidation, ...]:
    """The best first. `clusters` counts the units of an unseen group, which share it, as one."""
    if clusters is not None and np.ptp(clusters) == 0:  # one cluster has no spread to measure
        clusters = None
    weight, (gap, se_gap) = stacking_weights(elpd).tolist(), differences(elpd, clusters)
    lines = [
        CrossValidation(
            scheme,
            fit.name,
            *total(elpd[:, k], clusters),
            weight[k],
            gap[k],
            se_gap[k],
            warnings[k],
            fit.rows.unit_name,
        )
        for k, fit in enumerate(fits)
    ]
    return tuple(sorted(lines, key=lambda line: -line.elpd))


def merge(
    new: Sequence[CrossValidation], old: Sequence[CrossValidation]
) -> tuple[CrossValidation, ...]:
    """All schemes, with new results in place of old ones of the same scheme."""
    schemes = {line.scheme for line in new}
    return (*(line for line in old if line.scheme not in schemes), *new)
