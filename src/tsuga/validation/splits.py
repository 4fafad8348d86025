"""Ways to divide a survey into rows to fit and rows to predict."""

from dataclasses import dataclass, replace

import numpy as np

from tsuga.arrays import Bools, Ints
from tsuga.data.rows import Rows
from tsuga.prediction.density import first_rows, units_of

FOLDS = 10
MOST_GROUP_FOLDS = 30  # beyond this, several groups are left out at a time


@dataclass(frozen=True)
class Split:
    """Masks over a survey's rows, and what a refit may learn from the rows that it leaves out."""

    train: Bools
    test: Bools
    unseen_groups: bool = False  # otherwise a group without rows keeps its parameters, and prior
    rescale: bool = True

    def view(self, rows: Rows) -> Rows:
        """All the rows, numbered and scaled as the training rows alone would have them."""
        if self.rescale and rows.x.size and self.train.sum() > 1:
            known = rows.x[self.train]
            sd = np.where(np.ptp(known, axis=0) > 0, known.std(axis=0, ddof=1), 1)
            rows = replace(rows, x=(rows.x - known.mean(axis=0)) / sd)
        if self.unseen_groups:
            group, n_groups = _seen_first(rows.group, self.train)
            rows = replace(rows, group=group, n_groups=n_groups)
        if rows.plot is not None:
            plot, n_plots = _seen_first(rows.plot, self.train)
            rows = replace(rows, plot=plot, n_plots=n_plots)
        return rows


def _seen_first(index: Ints, train: Bools) -> tuple[Ints, int]:
    seen = np.bincount(index[train], minlength=index.max() + 1) > 0
    return np.argsort(np.argsort(~seen, kind="stable"))[index], int(seen.sum())


def unit_folds(rows: Rows, folds: int, rng: np.random.Generator) -> Ints:
    """Each unit's fold. Units are dealt out group by group, so every fold has its share of each."""
    group = rows.group[first_rows(rows)]
    order = np.lexsort([rng.random(len(group)), group])
    return np.argsort(order) % folds


def k_fold(rows: Rows, folds: int, rng: np.random.Generator) -> list[Split]:
    fold = unit_folds(rows, folds, rng)[units_of(rows)]
    return [Split(fold != k, fold == k) for k in np.unique(fold)]


def leave_groups_out(rows: Rows) -> list[Split]:
    fold = rows.group % MOST_GROUP_FOLDS
    return [Split(fold != k, fold == k, unseen_groups=True) for k in np.unique(fold)]


def forward_in_time(rows: Rows) -> list[Split]:
    """Each group from all earlier ones, once there are three to learn a spread from."""
    later = np.arange(min(3, rows.n_groups - 1), rows.n_groups)
    return [
        Split(rows.group < step[0], np.isin(rows.group, step), unseen_groups=True)
        for step in np.array_split(later, min(len(later), MOST_GROUP_FOLDS))
    ]
