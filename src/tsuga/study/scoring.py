"""The stages that score fits by leaving units out, and that check those held-out predictions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from tsuga.arrays import Ints
from tsuga.check import faults
from tsuga.check.calibration import Calibration, Ecdf, Rootogram, calibration, ecdf, rootogram
from tsuga.check.heldout import HeldOut
from tsuga.check.residuals import Residuals
from tsuga.check.tallies import Tally
from tsuga.compare import loo
from tsuga.compare.splits import FOLDS, Split, k_fold
from tsuga.data.rows import Rows
from tsuga.data.survey import Survey
from tsuga.fit.jobs import Runner, task_size
from tsuga.fit.posterior import Posterior
from tsuga.fit.problem import Problem, Sampler
from tsuga.fit.sampling import fit_and_use
from tsuga.record.request import Request
from tsuga.results import ENSEMBLE
from tsuga.seeds import stream
from tsuga.stats.psis import Pointwise
from tsuga.stats.totals import total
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


@dataclass(frozen=True)
class Checked:
    """The first three are for each model and then the ensemble, and the others for it alone."""

    calibration: tuple[Calibration, ...]
    pit: tuple[Ecdf, ...]
    rootogram: tuple[Rootogram, ...]
    residuals: tuple[Residuals]
    checks: tuple[faults.Check, ...]


def calibrate(
    runner: Runner,
    survey: Survey,
    loos: Sequence[loo.Loo],
    request: Request,
    earlier: Checked | None = None,
) -> Checked:
    """A model whose scores are those of an `earlier` check is not checked again."""
    rows, elpd = survey.rows, {each.fit.name: each.scores.elpd_loo for each in loos}
    before = (
        zip(earlier.calibration, earlier.pit, earlier.rootogram, strict=True) if earlier else ()
    )
    found = {
        own[0].model: own
        for own in before
        if own[0].model in elpd and own[0].elpd == total(elpd[own[0].model])[0]
    }
    held_out = HeldOut.of(loos, request.sampler.seed, request.level, found)
    parts = runner.run("Checking calibration", [partial(held_out.tallies, i) for i in _runs(rows)])
    order, by_run = zip(*parts, strict=True)
    names = [fit.name for fit in held_out.fits]
    elpd[ENSEMBLE] = mixture_elpd(np.column_stack([elpd[name] for name in names]), held_out.weights)
    for name, own in zip([*names, ENSEMBLE], zip(*by_run, strict=True), strict=True):
        tally = Tally.join(own)
        if name not in found:
            line = calibration(name, tally, elpd[name], rows)
            found[name] = line, ecdf(name, tally), rootogram(name, tally, rows)
    pit, expected, rank = tally.by_row[:, np.argsort(np.concatenate(order))]
    residuals = Residuals(rows.line, rows.died, expected, pit)
    made = [
        *faults.of_totals(*found[ENSEMBLE][:2], request.level),
        *faults.of_residuals(survey, residuals, rank, request.labels),
    ]
    lines, pits, bars = zip(*(found[name] for name in elpd), strict=True)
    return Checked(lines, pits, bars, (residuals,), faults.checks(made))


def _runs(rows: Rows) -> list[Ints]:
    return rows.units.runs(task_size(len(rows)))
