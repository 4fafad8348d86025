"""Which Stan program fits a problem, the data that it gets, and where its chains start."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np

from tsuga.arrays import Floats
from tsuga.cmdstan.program import STAN, Program, read_program
from tsuga.data.rows import Rows
from tsuga.fit.accelerate.compression import Nodes, compress, distinct_rows, every_row
from tsuga.fit.accelerate.coordinates import Coordinates
from tsuga.fit.accelerate.laplace import Laplace, approximate
from tsuga.fit.general import general_data, general_draws, general_start
from tsuga.fit.problem import OwnProgram, Problem
from tsuga.model.draws import Draws
from tsuga.model.families import Binomial
from tsuga.model.links import Logit
from tsuga.model.model import Model
from tsuga.model.presets import presets
from tsuga.model.priors import Priors
from tsuga.seeds import stream

_MOST_DENSE = 120  # dimensions of a dense metric
_METRIC_DRAWS = 200  # from which a diagonal one is estimated


@dataclass(frozen=True, eq=False)
class Launch:
    """All that the chains of one fit need, and how to read what they write."""

    program: Program
    data: str
    nodes: Nodes
    read: Callable[[Draws], Draws]  # the parameters, from Stan's output
    inits: Sequence[dict[str, Any] | None]  # per chain
    inv_metric: Floats | None = None
    scored: str | None = None
    unread: tuple[str, ...] = ()


def program_for(problem: Problem) -> Program:
    if isinstance(problem.model, OwnProgram):
        return problem.model.program
    plain = _as_plain(problem.model, problem.rows)
    return _bundled(plain[0] if plain else "general")


def launch(problem: Problem) -> Launch:
    model, rows, sampler = problem.model, problem.rows, problem.sampler
    if isinstance(model, OwnProgram):
        scored = _json(lecture_data(problem.scored, model.priors)) if problem.scored else None
        data = _json(lecture_data(rows, model.priors))
        return Launch(
            model.program, data, every_row(rows), dict, [None] * sampler.chains, None, scored
        )
    laplace, rng = approximate(model, rows), stream(sampler.seed, model.name, "inits")
    if sampler.pointwise:
        nodes = every_row(rows)
    else:
        nodes = distinct_rows(model, rows) if sampler.exact else compress(laplace)
    read: Callable[[Draws], Draws]
    if plain := _as_plain(model, rows):
        coordinates = Coordinates.of(laplace)
        values = lecture_data(rows.take(nodes.index), plain[1]) | _hints(coordinates)
        inits, inv_metric = _plain_start(laplace, coordinates, sampler.chains, rng)
        read = partial(_named, [parameter.name for parameter in model.parameters])
    else:
        values = general_data(laplace, nodes)
        inits, inv_metric = general_start(laplace, sampler.chains, rng)
        read = partial(general_draws, model, rows.take(slice(0)), laplace.layout.spans)
    values |= {"weight": nodes.weight, "pointwise": int(sampler.pointwise)}
    return Launch(program_for(problem), _json(values), nodes, read, inits, inv_metric, None, ("z",))


def lecture_data(rows: Rows, priors: Priors) -> dict[str, Any]:
    """What the four plain programs and a user's own receive, with neutral weights and hints."""
    groups, columns = rows.group.size, rows.preset_x.shape[1]
    return {
        "N": len(rows),
        "K": columns,
        "G": groups,
        "died": rows.died,
        "trials": rows.trials,
        "group": rows.group.codes + 1,
        "x": rows.preset_x,
        "years": rows.exposure,
        "weight": np.ones(len(rows)),
        "pointwise": 1,
        "a_prior": priors.intercept.args,
        "b_prior": priors.slope.args,
        "a_mu_prior": priors.intercept_mean.args,
        "b_mu_prior": priors.slope_mean.args,
        "rho_prior": priors.rho.args,
        "sig_scale": priors.scale.args[0],
        "sig_cauchy": int(priors.scale.family == "half_cauchy"),
        **dict.fromkeys(("a_hat", "a_info"), np.zeros(groups)),
        **dict.fromkeys(("b_hat", "b_info"), np.zeros((groups, columns))),
    }


@cache
def _bundled(name: str) -> Program:
    return read_program(STAN / f"{name}.stan", optimise=name == "general")


def _as_plain(model: Model, rows: Rows) -> tuple[str, Priors] | None:
    """The plain program and the priors with which it is exactly this model, if there is one."""
    if (model.family, model.link) != (Binomial(), Logit()) or rows.years is not None or rows.plot:
        return None
    roles: dict[str, Any] = {p.role: p.prior for p in model.parameters if p.prior}
    priors = replace(Priors(), **roles)
    twins = (name for name, preset in presets(priors, rows).items() if preset.same_as(model))
    return next(((name, priors) for name in twins), None)


def _hints(coordinates: Coordinates) -> dict[str, Floats]:
    return {
        f"{effects.name}_{kind}": values[effects.name][..., 0]
        for effects in coordinates.shapes
        if effects.around
        for kind, values in (("hat", coordinates.hat), ("info", coordinates.info))
    }


def _plain_start(
    laplace: Laplace, coordinates: Coordinates, chains: int, rng: np.random.Generator
) -> tuple[list[dict[str, Any]], Floats]:
    """Scattered initial values and the inverse metric, both from the approximate posterior."""
    size = laplace.layout.size
    dense = size <= _MOST_DENSE
    z = np.eye(size) if dense else rng.normal(size=(size, _METRIC_DRAWS)) / np.sqrt(_METRIC_DRAWS)
    mode = laplace.mode[:, None]
    at_mode = laplace.named(mode)
    centre = coordinates.forward(at_mode)
    # The columns of `root` are independent directions, with the scales' own added last.
    root = coordinates.forward(laplace.named(mode + laplace.tiers.deviations(z))) - centre
    scales = np.flatnonzero(
        np.concatenate(
            [
                np.full(int(np.prod(shape)), p.role == "scale")
                for p, shape in coordinates.shapes.items()
            ]
        )
    )
    own = np.zeros((len(root), len(scales)))
    own[scales, np.arange(len(scales))] = laplace.log_scales[:, 1]
    root = np.hstack([root, own])
    starts = coordinates.backward(centre + root @ rng.uniform(-2, 2, (root.shape[1], chains)))[0]
    inits = [{name: values[..., c] for name, values in starts.items()} for c in range(chains)]
    return inits, root @ root.T if dense else np.vecdot(root, root)


def _named(names: list[str], output: Draws) -> Draws:
    return {name: output[name] for name in names}


def _json(data: Mapping[str, Any]) -> str:
    return json.dumps(data, default=lambda array: array.tolist())
