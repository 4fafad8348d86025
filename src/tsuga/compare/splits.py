"""Ways to divide a survey into rows to fit and rows to predict."""

from dataclasses import dataclass, replace

import numpy as np

from tsuga.arrays import Bools, Ints
from tsuga.data.rows import GROUP, Rows

FOLDS = 10
MOST_GROUP_FOLDS = 30  # beyond this, several groups are left out at a time


@dataclass(frozen=True, eq=False)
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
            # A contrast has a fixed scale, which must not shrink as a level gets rarer.
            by_sd = np.isclose(rows.x.std(axis=0, ddof=1), 1, 1e-9) & (np.ptp(known, axis=0) > 0)
            sd = np.where(by_sd, known.std(axis=0, ddof=1), 1)
            rows = replace(rows, x=(rows.x - known.mean(axis=0)) / sd)
        for name, factor in rows.factors.items():
            if name != GROUP or self.unseen_groups or rows.unit == GROUP:
                rows = rows.with_factor(name, factor.seen_in(self.train))
        return rows


def unit_folds(rows: Rows, folds: int, rng: np.random.Generator) -> Ints:
    """Each unit's fold. Units are dealt out group by group, so every fold has its share of each."""
    group = rows.factors[rows.grouping].codes[rows.units.first]
    order = np.lexsort([rng.random(len(group)), group])
    return np.argsort(order) % folds


def k_fold(rows: Rows, folds: int, rng: np.random.Generator) -> list[Split]:
    fold = unit_folds(rows, folds, rng)[rows.units.index]
    return [Split(fold != k, fold == k) for k in np.unique(fold)]


def leave_groups_out(rows: Rows) -> list[Split]:
    fold = rows.factors[rows.grouping].codes % MOST_GROUP_FOLDS
    return [Split(fold != k, fold == k, unseen_groups=True) for k in np.unique(fold)]


def forward_in_time(rows: Rows) -> list[Split]:
    """Each group from all earlier ones, once there are three to learn a spread from."""
    factor = rows.factors[rows.grouping]
    group, later = factor.codes, np.arange(min(3, factor.size - 1), factor.size)
    return [
        Split(group < step[0], np.isin(group, step), unseen_groups=True)
        for step in np.array_split(later, min(len(later), MOST_GROUP_FOLDS))
    ]
