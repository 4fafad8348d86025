"""Cross-validation by refitting, with a comparison and stacking weights for each scheme."""

from collections.abc import Sequence
from itertools import product

import numpy as np
import pandas as pd

from tsuga.arrays import Floats, Ints
from tsuga.data.rows import Rows
from tsuga.engine.fit import Fit
from tsuga.engine.pool import Pool
from tsuga.engine.sampling import prepare
from tsuga.engine.settings import Sampler
from tsuga.errors import InputError
from tsuga.prediction.density import first_rows
from tsuga.seeds import stream
from tsuga.stats.totals import differences, total
from tsuga.stats.weights import stacking_weights
from tsuga.validation import splits
from tsuga.validation.heldout import log_predictive_density, refit


def make_splits(scheme: str, rows: Rows, folds: int, seed: int) -> list[splits.Split]:
    if scheme == "kfold":
        if not 2 <= folds <= (units := len(first_rows(rows))):
            raise InputError(f"--folds must be from 2 to this survey's {units} rows or plots.")
        return splits.k_fold(rows, folds, stream(seed, "folds"))
    if scheme not in ("group", "future"):
        raise InputError(f"There is no scheme {scheme!r}. Choose kfold, group or future.")
    if rows.n_groups < 2:
        raise InputError(
            "The survey has one group, so it says nothing of how an unseen group would differ. "
            "Fit a survey with several groups."
        )
    return splits.leave_groups_out(rows) if scheme == "group" else splits.forward_in_time(rows)


def able_to_predict(fits: Sequence[Fit], unseen_groups: bool) -> list[Fit]:
    able = [fit for fit in fits if fit.model.predicts_unseen_groups or not unseen_groups]
    if not able:
        raise InputError(
            f"{', '.join(fit.model.name for fit in fits)}: an unpooled model has no estimate for "
            "an unseen group. Include a pooled or hierarchical model."
        )
    return able


def cross_validate(
    pool: Pool, fits: Sequence[Fit], scheme: str, folds: int, sampler: Sampler
) -> pd.DataFrame:
    rows = fits[0].rows
    parts = make_splits(scheme, rows, folds, sampler.seed)
    by_group = parts[0].unseen_groups
    fits = able_to_predict(fits, by_group)
    prepare(pool, [fit.model for fit in fits])
    pool.expect(len(fits) * len(parts))

    def one(task: tuple[Fit, int]) -> tuple[Floats, Ints, bool]:
        fit, k = task
        again = refit(pool, fit, parts[k], sampler.for_refit(scheme, k))
        elpd = pool.call(log_predictive_density, again.fit, again.rows, sampler.seed)
        return elpd, rows.group[again.unit_rows], bool(again.fit.problems)

    results = pool.each(one, product(fits, range(len(parts))))
    by_model = [results[start : start + len(parts)] for start in range(0, len(results), len(parts))]
    elpd = np.column_stack([np.concatenate([r[0] for r in model]) for model in by_model])
    clusters = np.concatenate([r[1] for r in by_model[0]]) if by_group else None
    failed = [sum(r[2] for r in model) for model in by_model]
    warnings = [f"refits that did not converge: {count}" if count else "" for count in failed]
    return _table(scheme, fits, elpd, clusters, warnings)


def score_holdout(pool: Pool, fits: Sequence[Fit], rows: Rows, seed: int) -> pd.DataFrame:
    fits = able_to_predict(fits, bool(rows.group.max() >= rows.n_groups))
    scores = [pool.submit(log_predictive_density, fit, rows, seed) for fit in fits]
    elpd = np.column_stack([score.result() for score in scores])
    group = rows.group[first_rows(rows)]
    clusters = np.where(group >= rows.n_groups, group, -1 - np.arange(len(group)))
    return _table("holdout", fits, elpd, clusters, ["; ".join(fit.problems) for fit in fits])


def _table(
    scheme: str, fits: Sequence[Fit], elpd: Floats, clusters: Ints | None, warnings: list[str]
) -> pd.DataFrame:
    """Rows of an unseen group share its unknown effect, so `clusters` counts them as one."""
    if clusters is not None and np.ptp(clusters) == 0:  # one cluster has no spread to measure
        clusters = None
    table = pd.DataFrame({"scheme": scheme, "model": [fit.model.name for fit in fits]})
    table[["elpd", "se"]] = [total(column, clusters) for column in elpd.T]
    table["weight_stacking"] = stacking_weights(elpd)
    table["elpd_diff"], table["se_diff"] = differences(elpd, clusters)
    table["warning"] = warnings
    return table.sort_values("elpd", ascending=False, kind="stable", ignore_index=True)
