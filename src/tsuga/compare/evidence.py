"""Marginal likelihoods by bridge sampling, and the Bayes factors between models."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import softmax

from tsuga.arrays import Floats
from tsuga.data.rows import Rows
from tsuga.errors import InputError
from tsuga.fit.accelerate.coordinates import Coordinates
from tsuga.fit.accelerate.laplace import approximate
from tsuga.fit.posterior import Fit, Posterior
from tsuga.model.marginal import one_effect_per_unit, unit_logliks
from tsuga.model.model import Model
from tsuga.results import Result
from tsuga.seeds import stream
from tsuga.stats.bridge import Bridge, log_evidence

PRIOR_SCALES = (1.0, 0.5, 2.0)  # in the order of Evidence's fields
_LARGE_ERROR, _USELESS_ERROR = 0.3, 1.0  # in the log evidence
_MANY_LEVELS = 100
_INSTEAD = "Use the elpd, leave that model out with --models, or run again with more --draws."


@dataclass(frozen=True)
class Evidence(Result):
    """Under the run's priors, and again with every prior's scale halved and doubled."""

    model: str
    log_evidence: float
    error: float
    log_bayes_factor: float
    probability: float
    log_evidence_half: float
    error_half: float
    log_bayes_factor_half: float
    probability_half: float
    log_evidence_double: float
    error_double: float
    log_bayes_factor_double: float
    probability_double: float
    warning: str


def why_not(fit: Fit) -> str:
    """Why bridge sampling has no chance, if it has none. Half the draws shape its proposal."""
    rows = _integrated(fit)
    kept = [p for p in fit.model.parameters if not (p.around and p.factor in rows.unit_factors)]
    size = sum(int(np.prod(p.shape(fit.rows))) for p in kept)
    if size <= fit.n_draws / 4:
        return ""
    return (
        f"The evidence of {fit.name} is an integral over {size:,} parameters, which bridge "
        f"sampling cannot find from {fit.n_draws:,} draws. {_INSTEAD}"
    )


def _integrated(fit: Fit) -> Rows:
    """The rows, with as their unit a factor whose intercepts quadrature can integrate out."""
    rows, model = fit.rows, fit.model
    for name in sorted(model.factors, key=lambda name: -rows.factors[name].size):
        if name in rows.unit_factors or rows.factors[name].size > _MANY_LEVELS:
            by_level = replace(rows, unit=name, nested=())
            if model.predicts_unseen(name) and one_effect_per_unit(model, by_level):
                return by_level.held_out
    return replace(rows, unit=None, nested=())


def marginal_likelihood(fit: Fit, seed: int) -> Bridge:
    """log p(data | model), with every constant of the prior and of the likelihood."""
    rows = _integrated(fit)
    coordinates = Coordinates.of(approximate(fit.model, fit.rows), without=rows.unit_factors)

    def log_density(points: Floats) -> Floats:
        draws, total = coordinates.backward(points.T)
        total += fit.model.log_prior(draws)
        for block in unit_logliks(fit.model, draws, rows, seed):
            total += block.sum(axis=0)
        return total

    points = coordinates.forward(fit.draws).T
    by_chain = points.reshape(fit.chains, -1, points.shape[1])
    return log_evidence(by_chain, log_density, stream(seed, "bridge", fit.name))


def weigh(seed: int, prior_scale: float, fit: Posterior) -> tuple[Bridge, list[str]]:
    """A fit's marginal likelihood, and any reasons to doubt it."""
    assert isinstance(fit, Fit)
    result = marginal_likelihood(fit, seed)
    if not result.error <= _USELESS_ERROR:
        raise InputError(
            f"Bridge sampling cannot find the evidence of {fit.name}: its posterior is too far "
            f"from a normal one, and the error is {result.error:.1f} in the logarithm. {_INSTEAD}"
        )
    rough = [] if result.error <= _LARGE_ERROR else [f"bridge error {result.error:.2f}"]
    return result, [f"{problem} (priors x {prior_scale:g})" for problem in fit.problems + rough]


def bayes_factors(
    models: Sequence[Model], weighed: Sequence[Sequence[tuple[Bridge, list[str]]]]
) -> tuple[Evidence, ...]:
    """The best model first, from each model's result at each of PRIOR_SCALES."""
    logs = np.array([[bridge.log_constant for bridge, _ in own] for own in weighed])
    errors = np.array([[bridge.error for bridge, _ in own] for own in weighed])
    # One model under two names must not get twice the prior probability.
    copies = np.array([sum(map(model.same_as, models)) for model in models])
    probabilities = softmax(logs - np.log(copies)[:, None], axis=0)
    columns = np.stack([logs, errors, logs - logs[logs[:, 0].argmax()], probabilities], axis=-1)
    lines = []
    for model, line, own in zip(models, columns, weighed, strict=True):
        values: list[Any] = [
            *line.ravel().tolist(),
            "; ".join(text for _, texts in own for text in texts),
        ]
        lines.append(Evidence(model.name, *values))
    return tuple(sorted(lines, key=lambda line: -line.log_evidence))
