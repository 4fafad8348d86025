"""Fit many problems at once: prepare, run the chains, check, and try harder where a check fails."""

import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

import numpy as np

from tsuga.arrays import Floats
from tsuga.cmdstan.chain import MOST_TREE_DEPTH, SAMPLE_STATS, Chain, ProgramError, run_chain
from tsuga.cmdstan.compiler import executables
from tsuga.cmdstan.toolchain import toolchain
from tsuga.data.rows import Rows
from tsuga.errors import EngineError, InputError
from tsuga.fit.diagnostics import Convergence, arviz, diagnose, least_ebfmi, worst
from tsuga.fit.jobs import Runner, regroup
from tsuga.fit.posterior import Emitted, Fit, History, Posterior, ProgramFit
from tsuga.fit.problem import OwnProgram, Problem
from tsuga.fit.programs import Launch, launch, program_for
from tsuga.model.draws import Draws, select
from tsuga.model.model import Model
from tsuga.seeds import derive
from tsuga.wording import lines

T = TypeVar("T")


@dataclass(frozen=True)
class Tuning:
    """How hard the sampler works for the same number of kept draws."""

    warmup: int
    adapt_delta: float
    thin: int
    adapt_metric: bool = True


APPROXIMATION_LIMIT = 0.01  # nats, at any kept draw
# The normal approximation gives the first attempt its metric, so a short warm-up is enough.
TUNINGS = (Tuning(100, 0.85, 1, adapt_metric=False), Tuning(1000, 0.96, 2), Tuning(1500, 0.995, 4))
_WARMUP_UNAIDED = 1000
_MANY_PARAMETERS = 200  # whose number alone keeps the steps short, so Stan's own 0.8 is safe
_BATCH_VALUES = 20_000_000  # that the refits under way may hold, in draws and rows


@dataclass(frozen=True, eq=False)
class _Attempt:
    problem: Problem
    launch: Launch
    number: int  # from 1
    planned: Tuning
    earlier: Sequence[Draws] = ()  # halves of the chains that this attempt's are to lengthen

    @property
    def tuning(self) -> Tuning:
        tuning = self.planned
        if self.launch.inv_metric is None:
            return replace(tuning, warmup=max(tuning.warmup, _WARMUP_UNAIDED), adapt_metric=True)
        if len(self.launch.inv_metric) > _MANY_PARAMETERS and not tuning.adapt_metric:
            return replace(tuning, adapt_delta=0.8)
        return tuning


def fit_all(
    runner: Runner, stage: str, problems: Sequence[Problem], attempts: int | None = None
) -> list[Posterior]:
    """One posterior per problem. A fit that fails its checks is sampled again, more carefully."""
    if runner.local:  # remote workers compile for themselves
        programs = list(dict.fromkeys(map(program_for, problems)))
        executables(programs, runner.jobs, runner.announce)
    fits: dict[int, Posterior] = {}
    first = [partial(_prepare, problem) for problem in problems]
    waiting = dict(enumerate(runner.run(f"{stage}: preparing", first)))
    if runner.local:  # ArviZ takes as long to import as the first chains to run
        threading.Thread(target=arviz).start()
    doing = "sampling"
    while waiting:
        outcomes = _try(runner, stage, doing, list(waiting.values()), attempts)
        results = dict(zip(waiting, outcomes, strict=True))
        fits |= {k: fit for k, fit in results.items() if isinstance(fit, Posterior)}
        waiting = {k: again for k, again in results.items() if isinstance(again, _Attempt)}
        doing = f"retrying {', '.join(dict.fromkeys(problems[k].model.name for k in waiting))}"
    return [fits[k] for k in range(len(problems))]


def _try(
    runner: Runner, stage: str, doing: str, waiting: Sequence[_Attempt], most: int | None
) -> list[Posterior | _Attempt]:
    """Each attempt's fit or, if that will not do, the next attempt."""
    jobs = [_chains(attempt, runner.owner) for attempt in waiting]
    sampled = list(zip(waiting, runner.run_groups(f"{stage}: {doing}", jobs), strict=True))
    fits = runner.run(f"{stage}: checking", [partial(_assemble, *pair) for pair in sampled])
    return [_next(*pair, fit, most) or fit for pair, fit in zip(sampled, fits, strict=True)]


def fit_and_use(
    runner: Runner,
    stage: str,
    groups: Sequence[Sequence[tuple[Problem, Callable[[Posterior], T]]]],
    attempts: int | None = None,
) -> list[list[T]]:
    """What each function makes of its problem's posterior, in the same groups.

    The work is done in batches, so that few posteriors are held at once.
    """
    work, results = [item for group in groups for item in group], []
    for batch in _batches([problem for problem, _ in work], runner.jobs):
        name = stage
        if batch.stop - batch.start < len(work):
            name += f" ({batch.start + 1} to {batch.stop} of {len(work)})"
        fits = fit_all(runner, name, [problem for problem, _ in work[batch]], attempts)
        uses = [partial(use, fit) for (_, use), fit in zip(work[batch], fits, strict=True)]
        results += runner.run(f"{name}: scoring", uses)
    return regroup(results, groups)


def _batches(problems: Sequence[Problem], least: int) -> Iterator[slice]:
    start, held = 0, 0
    for end, problem in enumerate(problems, start=1):
        rows, sampler = problem.rows, problem.sampler
        if isinstance(problem.model, OwnProgram):
            width = rows.group.size * (1 + rows.preset_x.shape[1]) + 2 * len(rows)
        else:
            width = problem.model.size(rows)
        held += (
            (3 * width + 20) * sampler.chains * sampler.draws + 10 * rows.x.size + 20 * len(rows)
        )
        if end == len(problems) or (held > _BATCH_VALUES and end - start >= least):
            yield slice(start, end)
            start, held = end, 0


def _prepare(problem: Problem) -> _Attempt:
    return _Attempt(problem, launch(problem), 1, TUNINGS[0])


def _next(
    attempt: _Attempt, chains: Sequence[Draws], fit: Posterior, most: int | None
) -> _Attempt | None:
    problem, signs = attempt.problem, fit.convergence
    if not fit.history.approximation_error <= APPROXIMATION_LIMIT:
        exact = replace(problem, sampler=replace(problem.sampler, exact=True))
        return replace(attempt, problem=exact, launch=launch(exact), earlier=())
    stricter = [tuning for tuning in TUNINGS if tuning.warmup > attempt.planned.warmup]
    if not (fit.problems and stricter) or attempt.number == most:
        return None
    doubled = replace(
        signs,
        rhat_max=(1 + signs.rhat_max) / 2,
        ess_bulk_min=2 * signs.ess_bulk_min,
        ess_tail_min=2 * signs.ess_tail_min,
    )
    attempt, first = replace(attempt, number=attempt.number + 1, earlier=()), attempt.number == 1
    # Among many parameters one R-hat is often a little high by chance. As many draws again mend it.
    if first and not replace(fit, convergence=doubled).problems:
        return replace(attempt, earlier=[_every_other(chain, 0) for chain in chains])
    return replace(attempt, planned=stricter[0])


def _every_other(chain: Draws, first: int) -> Draws:
    """Half of a chain's draws, and all of its transitions."""
    return {k: v if k.startswith("every ") else v[..., first::2].copy() for k, v in chain.items()}


def _chains(attempt: _Attempt, owner: str) -> list[Callable[[], Draws]]:
    problem, start, tuning = attempt.problem, attempt.launch, attempt.tuning
    first = Chain(
        start.program,
        start.data,
        number=0,
        seed=derive(problem.sampler.seed, problem.model.name, attempt.number),
        warmup=tuning.warmup,
        draws=problem.sampler.draws * tuning.thin,
        adapt_delta=tuning.adapt_delta,
        inv_metric=start.inv_metric,
        adapt_metric=tuning.adapt_metric,
        scored=start.scored,
        unread=start.unread,
    )
    blame = InputError if isinstance(problem.model, OwnProgram) else EngineError
    run = partial(_run, owner, tuning.thin, blame)
    return [
        partial(run, replace(first, number=k, inits=start.inits[k]))
        for k in range(problem.sampler.chains)
    ]


def _run(owner: str, thin: int, blame: type[Exception], chain: Chain) -> Draws:
    """Thinning is done here and not by Stan, which would hide the other transitions' faults."""
    try:
        output = run_chain(chain, owner)
    except ProgramError as error:
        raise blame(error.for_shell) from error
    whole = {f"every {name}": output[name].copy() for name in SAMPLE_STATS.values()}
    return select(output, slice(thin - 1, None, thin)) | whole


def _assemble(attempt: _Attempt, chains: list[Draws]) -> Posterior:
    problem, nodes = attempt.problem, attempt.launch.nodes
    model, rows = problem.model, problem.scored or problem.rows
    pairs = zip(attempt.earlier, chains, strict=False)
    parts = [part for old, new in pairs for part in (old, _every_other(new, 1))] or chains
    output = {name: np.concatenate([part[name] for part in parts], axis=-1) for name in parts[0]}
    every = {name: output.pop(f"every {name}") for name in SAMPLE_STATS.values()}
    emitted = None
    if isinstance(model, OwnProgram) or problem.sampler.pointwise:
        emitted = _emitted(model.name, output, rows)
    stats = {name: output.pop(name) for name in ("deviance", *SAMPLE_STATS.values())}
    output = {k: v for k, v in output.items() if v.size and k not in ("loglik", "ppd_died")}
    draws, error = attempt.launch.read(output), 0.0
    if isinstance(model, Model):
        _require_agreement(model, rows.take(nodes.index), nodes.weight, draws, stats["deviance"])
        if not nodes.exact:
            exact = -2 * model.total_loglik(draws, rows)
            error, stats["deviance"] = float(np.abs(exact - stats["deviance"]).max() / 2), exact
    watched = draws
    if problem.sampler.purpose == "scores" and isinstance(model, Model):
        watched = {p.name: draws[p.name] for p in model.parameters if p.factor is None}
        watched["deviance"] = stats["deviance"]
    diagnostics = diagnose(watched, len(chains))
    convergence = Convergence(
        *worst(diagnostics),
        divergences=int(every["diverging"].sum()),
        treedepth_hits=int(np.sum(every["tree_depth"] >= MOST_TREE_DEPTH)),
        ebfmi_min=least_ebfmi(every["energy"].reshape(len(chains), -1)),
    )
    program = attempt.launch.program.name
    version, purpose = toolchain().version(), problem.sampler.purpose
    history = History(
        attempt.number, len(nodes.index), error, version, program, purpose, bool(attempt.earlier)
    )
    common = (rows, len(chains), draws, stats, diagnostics, convergence, history)
    if isinstance(model, Model):
        return Fit(model, *common, emitted)
    assert emitted is not None
    return ProgramFit(model, *common, emitted)


def _require_agreement(
    model: Model, rows: Rows, weight: Floats, draws: Draws, deviance: Floats
) -> None:
    """Everything later is computed in NumPy, so hold its density against Stan's."""
    some = np.linspace(0, len(deviance) - 1, 16).astype(np.int64)
    ours, stans = model.total_loglik(select(draws, some), rows, weight), -deviance[some] / 2
    if not np.allclose(ours, stans, rtol=1e-8, atol=1e-3):
        raise EngineError(
            f"{model.name}: NumPy and Stan disagree on the log-likelihood, by up to "
            f"{np.abs(ours - stans).max():.3g}, so no result is given. Try narrower priors."
        )


def _emitted(name: str, output: Draws, rows: Rows) -> Emitted:
    for key, shape in (("loglik", (len(rows),)), ("ppd_died", (len(rows),)), ("deviance", ())):
        if key not in output or output[key].shape[:-1] != shape:
            form = "one value for each of the N rows" if shape else "one number"
            raise InputError(f"{name} must emit `{key}`, {form}, in generated quantities.")
    if (bad := ~np.isfinite(output["loglik"]).all(axis=1)).any():
        raise InputError(f"{name}: `loglik` is not finite at {lines(rows.line[bad][:1])}.")
    if not np.allclose(-2 * output["loglik"].sum(axis=0), output["deviance"], 1e-8, 1e-3):
        raise InputError(f"{name}: `deviance` must equal -2 * sum(loglik).")
    died = output["ppd_died"]
    if (bad := ((died < 0) | (died > rows.trials[:, None]) | (died % 1 != 0)).any(axis=1)).any():
        raise InputError(
            f"{name}: `ppd_died` must count deaths among the row's own `trials`, "
            f"and does not at {lines(rows.line[bad][:1])}."
        )
    return Emitted(rows.line, output["loglik"], died.astype(np.int64))
