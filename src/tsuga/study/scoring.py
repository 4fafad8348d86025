"""The stages that score fits by leaving units out, and that check those held-out predictions."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from tsuga.arrays import Ints
from tsuga.check import calibration
from tsuga.check.heldout import HeldOut
from tsuga.check.tallies import Tally
from tsuga.compare import loo
from tsuga.compare.splits import FOLDS, Split, k_fold
from tsuga.data.rows import Rows
from tsuga.fit.jobs import Runner, task_size
from tsuga.fit.posterior import Posterior
from tsuga.fit.problem import Problem, Sampler
from tsuga.fit.sampling import fit_and_use
from tsuga.results import ENSEMBLE
from tsuga.seeds import stream
from tsuga.stats.psis import Pointwise
from tsuga.stats.weights import mixture_elpd

Scoring = Callable[[Rows, Ints, int, Posterior], loo.Refit]
Work = tuple[Problem, Callable[[Posterior], loo.Refit]]


def psis_loo(runner: Runner, fits: Sequence[Posterior]) -> list[loo.Loo]:
    jobs = [[partial(loo.psis_scores, fit, index) for index in _runs(fit.rows)] for fit in fits]
    parts = runner.run_groups("Leaving each one out", jobs)
    return [loo.plain_loo(f, Pointwise.concatenate(p)) for f, p in zip(fits, parts, strict=True)]


def repair(
    runner: Runner, loos: Sequence[loo.Loo], sampler: Sampler, wanted: bool
) -> list[loo.Loo]:
    """Give every unit with a high Pareto k a reliable value, if that is `wanted`.

    Where one model needs K-fold, all are scored on the same folds. No refit is done twice.
    """
    rows = loos[0].fit.rows
    work: list[list[Work]] = []
    many = wanted and max(len(each.to_refit) for each in loos) > loo.MOST_REFITS
    by_folds = many or any(each.needs_folds for each in loos)
    for each in loos:
        if each.by_folds or (not by_folds and (each.refits or not wanted)):
            work.append([])
        elif by_folds:
            splits = dict(enumerate(k_fold(rows, FOLDS, stream(sampler.seed, "folds"))))
            work.append(refits(each.fit, splits, loo.score_fold, sampler, "fold"))
        else:
            unit = rows.units.index
            splits = {k: Split(unit != k, unit == k, rescale=False) for k in each.to_refit.tolist()}
            work.append(
                refits(each.fit, splits, partial(loo.score_unit, each.fit), sampler, "unit")
            )
    stage = "Refitting by folds" if by_folds else f"Refitting doubtful {rows.unit_name}s"
    done = fit_and_use(runner, stage, work)
    method = "kfold" if by_folds else "refit"
    return [
        each.repaired(own, method) if own else each for each, own in zip(loos, done, strict=True)
    ]


def refits(
    fit: Posterior, splits: dict[int, Split], score: Scoring, sampler: Sampler, purpose: str
) -> list[Work]:
    """For each split, the problem without its test rows, and how to score those."""
    work: list[Work] = []
    for k, split in splits.items():
        rows, index = split.view(fit.rows), np.flatnonzero(split.test)
        problem = fit.refit(rows, split.train, sampler.for_refit(purpose, k))
        work.append((problem, partial(score, rows.take(index), index, sampler.seed)))
    return work


def calibrate(
    runner: Runner, loos: Sequence[loo.Loo], seed: int
) -> tuple[
    tuple[calibration.Calibration, ...],
    tuple[calibration.Ecdf, ...],
    tuple[calibration.Rootogram, ...],
]:
    """For each model and then the ensemble."""
    held_out, rows = HeldOut.of(loos, seed), loos[0].fit.rows
    parts = runner.run("Checking calibration", [partial(held_out.tallies, i) for i in _runs(rows)])
    elpd = [each.scores.elpd_loo for each in loos]
    elpd.append(mixture_elpd(np.column_stack(elpd), held_out.weights))
    names = [*(each.fit.name for each in loos), ENSEMBLE]
    tallies = list(zip(names, map(Tally.join, zip(*parts, strict=True)), strict=True))
    return (
        tuple(calibration.calibration(*own, e, rows) for own, e in zip(tallies, elpd, strict=True)),
        tuple(calibration.ecdf(*own) for own in tallies),
        tuple(calibration.rootogram(*own, rows) for own in tallies),
    )


def _runs(rows: Rows) -> list[Ints]:
    return rows.units.runs(task_size(len(rows)))
