"""Fit one model: prepare, run the chains, check, and try harder if a check fails."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from tsuga.arrays import Floats
from tsuga.data.rows import Rows
from tsuga.engine.chain import SAMPLE_STATS, Effort, compile_models, run_chain, stan_version
from tsuga.engine.diagnostics import arviz, diagnose
from tsuga.engine.fit import Fit, History
from tsuga.engine.pool import Pool
from tsuga.engine.settings import Sampler
from tsuga.engine.stan_data import as_json, sampler_data, survey_data
from tsuga.errors import EngineError, InputError
from tsuga.models import parameters
from tsuga.models.catalogue import Model
from tsuga.models.compression import Nodes, compress
from tsuga.models.laplace import Laplace, approximate
from tsuga.models.priors import Priors
from tsuga.seeds import derive

APPROXIMATION_LIMIT = 0.01  # nats, at any kept draw
# The built-in programs start out nearly standard normal, so a short warm-up is enough.
EFFORTS = (Effort(150, 0.8, 1), Effort(1000, 0.96, 2), Effort(1500, 0.995, 4))
_WARMUP_WITH_PLOTS, _WARMUP_OF_OWN = 400, 1000
_POINTWISE = ("loglik", "ppd_died")


@dataclass(frozen=True)
class _Job:
    model: Model
    priors: Priors
    rows: Rows
    scored: Rows | None
    guide: Laplace | None = None
    nodes: Nodes | None = None

    def guided(self) -> Self:
        guide = approximate(self.model, self.priors, self.rows)
        return replace(self, guide=guide, nodes=compress(self.model, self.rows, guide))

    def exact(self) -> Self:
        assert self.guide is not None
        return replace(self, nodes=Nodes.distinct(self.rows, self.guide.group))

    def data(self, pointwise: bool) -> str:
        data = survey_data(self.model, self.priors, self.rows, pointwise)
        if self.guide and self.nodes:
            data |= sampler_data(self.guide, self.nodes)
        return as_json(data)


def prepare(pool: Pool, models: Sequence[Model]) -> None:
    """Compile side by side before the chains ask one by one. Remote workers compile their own."""
    if pool.local:
        compile_models(models, pool.jobs, pool.progress)
        # ArviZ takes as long to import as the first chains take to run.
        threading.Thread(target=arviz).start()


def fit_model(
    pool: Pool,
    model: Model,
    priors: Priors,
    rows: Rows,
    sampler: Sampler,
    scored: Rows | None = None,
    attempts: int | None = None,
) -> Fit:
    """Sample one model. A user's own program emits its pointwise arrays at `scored`, if given."""
    job = _Job(model, priors, rows, scored)
    if model.built_in:
        job = pool.call(job.guided)
    for attempt, effort in enumerate(EFFORTS[:attempts], start=1):
        least = _WARMUP_WITH_PLOTS * bool(rows.n_plots) if model.built_in else _WARMUP_OF_OWN
        effort = replace(effort, warmup=max(effort.warmup, least))
        fit = _attempt(pool, job, sampler, effort, attempt)
        if not fit.history.approximation_error <= APPROXIMATION_LIMIT:
            job = job.exact()
            fit = _attempt(pool, job, sampler, effort, attempt)
        if not fit.problems:
            break
    pool.finished_one()
    return fit


def _attempt(pool: Pool, job: _Job, sampler: Sampler, effort: Effort, attempt: int) -> Fit:
    data = job.data(sampler.pointwise or not job.model.built_in)
    scored = None if job.scored is None else replace(job, rows=job.scored).data(pointwise=True)
    seed = derive(sampler.seed, job.model.name, attempt)
    chain = partial(run_chain, job.model, data, scored, sampler.draws, effort, seed)
    return pool.call(_assemble, job, pool.map(chain, range(sampler.chains)), attempt)


def _assemble(job: _Job, chains: list[dict[str, Floats]], attempt: int) -> Fit:
    output = {name: np.concatenate([c[name] for c in chains], axis=-1) for name in chains[0]}
    output = {name: np.ascontiguousarray(values) for name, values in output.items()}
    rows = job.scored or job.rows
    if not job.model.built_in:
        _check_emitted(job.model, output, rows)
    stats = {name: output.pop(name) for name in ("deviance", *SAMPLE_STATS.values())}
    emitted = {
        name: values for name in _POINTWISE if (values := output.pop(name, np.zeros(0))).size
    }
    draws, error = output, 0.0
    if job.nodes:
        draws = _built_in_draws(job, output, len(stats["deviance"]))
        error = _check_likelihood(job, job.nodes, draws, -stats["deviance"] / 2)
    history = History(
        attempt, len(job.nodes.index) if job.nodes else len(rows), error, stan_version(job.model)
    )
    diagnostics = diagnose(draws, len(chains))
    return Fit(
        job.model, job.priors, rows, len(chains), draws, stats, emitted, diagnostics, history
    )


def _built_in_draws(job: _Job, output: dict[str, Floats], n_draws: int) -> dict[str, Floats]:
    """Stan holds an optional scalar as a vector of length 0 or 1, and writes no empty array."""
    template = parameters.draw_prior(job.model, job.priors, job.rows, 1, np.random.default_rng(0))
    return {
        name: output.get(name, np.zeros(0)).reshape(*values.shape[:-1], n_draws)
        for name, values in template.items()
    }


def _check_likelihood(job: _Job, nodes: Nodes, draws: parameters.Draws, exact: Floats) -> float:
    """Hold NumPy's density against Stan's, and return the error of the sampler's weighted rows."""
    some = np.linspace(0, len(exact) - 1, 16).astype(np.int64)
    ours = parameters.total_loglik(parameters.select(draws, some), job.rows)
    if not np.allclose(ours, exact[some], rtol=1e-8, atol=1e-3):
        raise EngineError(
            f"{job.model.name}: NumPy and Stan disagree on the log-likelihood, by up to "
            f"{np.abs(ours - exact[some]).max():.3g}, so no result is given. Try narrower priors."
        )
    if nodes.exact:
        return 0.0
    seen = parameters.total_loglik(draws, job.rows.take(nodes.index), nodes.weight)
    return float(np.abs(seen - exact).max())


def _check_emitted(model: Model, output: dict[str, Floats], rows: Rows) -> None:
    for name, shape in (("loglik", (len(rows),)), ("ppd_died", (len(rows),)), ("deviance", ())):
        if name not in output or output[name].shape[:-1] != shape:
            form = "one value for each of the N rows" if shape else "one number"
            raise InputError(f"{model.name} must emit `{name}`, {form}, in generated quantities.")
    if (bad := ~np.isfinite(output["loglik"]).all(axis=1)).any():
        raise InputError(f"{model.name}: `loglik` is not finite at line {rows.line[bad][0]}.")
    if not np.allclose(-2 * output["loglik"].sum(axis=0), output["deviance"], 1e-8, 1e-3):
        raise InputError(f"{model.name}: `deviance` must equal -2 * sum(loglik).")
    died = output["ppd_died"]
    if (bad := ((died < 0) | (died > rows.trials[:, None]) | (died % 1 != 0)).any(axis=1)).any():
        raise InputError(
            f"{model.name}: `ppd_died` must count deaths among the row's own `trials`, "
            f"and does not at line {rows.line[bad][0]}."
        )
