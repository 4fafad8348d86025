"""A model as the data of stan/general.stan, and that program's output as the model's draws."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tsuga.arrays import Floats
from tsuga.data.rows import Rows
from tsuga.fit.accelerate.compression import Nodes
from tsuga.fit.accelerate.laplace import Laplace
from tsuga.fit.accelerate.tiers import Layout
from tsuga.model.draws import Draws, count
from tsuga.model.families import Family
from tsuga.model.model import Model

_MANY_LEVELS = 200


def general_data(laplace: Laplace, nodes: Nodes) -> dict[str, Any]:
    model, rows = laplace.model, laplace.rows.take(nodes.index)
    design = laplace.layout.design[nodes.index]
    design.eliminate_zeros()
    pairs = np.column_stack([rows.trials, rows.exposure])
    _, first, size_of = np.unique(pairs, axis=0, return_index=True, return_inverse=True)
    return {
        "family": model.family.code,
        "link": model.link.code,
        "N": len(rows),
        "died": rows.died,
        "trials": rows.trials,
        "years": rows.exposure,
        "F": len(model.family.parameters),
        "sizes_n": len(first),
        "sizes": rows.trials[first],
        "size_years": rows.exposure[first],
        "size_weight": np.bincount(size_of, nodes.weight),
        "size_of": size_of + 1,
        "size_x": model.family.size_x(rows.trials[first]),
        "J": laplace.layout.size,
        "design_n": design.nnz,
        "design_w": design.data,
        "design_v": design.indices + 1,
        "design_u": design.indptr + 1,
        **_prior_data(laplace.layout),
        **_free_priors(model.family, laplace.layout),
        **_correlation_data(laplace.layout),
        **_tier_data(laplace),
    }


def _prior_data(layout: Layout) -> dict[str, Any]:
    placed = zip(layout.blocks, layout.spans, strict=True)
    fixed = [(block, span) for block, span in placed if not block.pooled]
    sd_of = np.zeros(layout.size, dtype=np.int64)
    for number, (_, span) in enumerate([*layout.pooled, *fixed], start=1):
        sd_of[span] = number
    scales = [block.prior for block, _ in layout.pooled]
    return {
        "S": len(scales),
        "C": len(fixed),
        "prior_mean": layout.prior(np.ones(len(scales)))[0],
        "fixed_sd": [block.prior.args[1] for block, _ in fixed],
        "sd_of": sd_of,
        "scale_prior": [prior.args[0] for prior in scales],
        "scale_cauchy": [int(prior.family == "half_cauchy") for prior in scales],
    }


def _free_priors(family: Family, layout: Layout) -> dict[str, Any]:
    lines = [
        (*p.prior.args, 0, 0)
        if p.prior.family == "beta"
        else (0, 0, p.prior.args[0], p.prior.args[1] ** -2)
        for p in family.parameters
        if p.prior
    ]
    lines += [(pair.shape, pair.shape, 0, 0) for pair in layout.pairs]
    names = ("beta_a", "beta_b", "normal_mean", "normal_precision")
    return dict(zip(names, np.reshape(lines, (-1, 4)).T, strict=True))


def _correlation_data(layout: Layout) -> dict[str, Any]:
    pooled, pairs = layout.pooled, layout.pairs
    leader, follower = np.reshape([pair[:2] for pair in pairs], (-1, 2)).astype(np.int64).T
    position = np.arange(layout.size)
    ties = [
        (following, leading, number)
        for number, pair in enumerate(pairs)
        for following, leading in zip(
            position[pooled[pair.follower][1]], position[pooled[pair.leader][1]], strict=True
        )
    ]
    following, leading, number = np.reshape(sorted(ties), (-1, 3)).astype(np.int64).T
    return {
        "R": len(pairs),
        "follows": np.eye(len(pooled))[:, follower],
        "leads": np.eye(len(pooled))[leader],
        "earlier_pair": 1.0 * ((follower[:, None] == follower) & (leader[:, None] > leader)),
        "ties": len(ties),
        "tie_pair": number + 1,
        "tie_leader": leading + 1,
        "tie_start": np.searchsorted(following, np.arange(layout.size + 1)) + 1,
    }


def _tier_data(laplace: Laplace) -> dict[str, Any]:
    tiers, layout, couplings = laplace.tiers, laplace.layout, laplace.tiers.couplings
    nothing, family = np.zeros(0, dtype=np.int64), laplace.family
    root = np.diag(np.append(0 * family.centre, laplace.partials[:, 1]))
    root[: len(family.root), : len(family.root)] = family.root
    return {
        "D": layout.dense,
        "T": len(couplings),
        "tier_start": [*(tier.start + 1 for tier in layout.tiers), layout.size + 1],
        "free_centre": laplace.free,
        "free_root": root,
        "pull": tiers.pull(laplace.mode),
        "pull_slope": np.reshape([*map(tiers.pull, family.slopes.T)], (-1, layout.size)).T,
        "dense_info": tiers.dense_info,
        "info": tiers.info,
        "coupling_start": np.cumsum([1, *(coupling.nnz for coupling in couplings)]),
        "coupling_w": np.concatenate([nothing, *(c.data for c in couplings)]),
        "coupling_v": np.concatenate([nothing, *(c.indices + 1 for c in couplings)]),
        "coupling_u": np.concatenate([nothing, *(c.indptr + 1 for c in couplings)]),
    }


def general_start(
    laplace: Laplace, chains: int, rng: np.random.Generator
) -> tuple[list[dict[str, Any]], Floats]:
    """Scattered initial values, and the inverse metric."""
    centres, sds = laplace.log_scales.T
    inits = [
        {
            "scale": np.exp(centres + sds * rng.uniform(-2, 2, len(sds))),
            "w": rng.uniform(-2, 2, len(laplace.free)),
            "z": rng.uniform(-2, 2, laplace.layout.size),
        }
        for _ in range(chains)
    ]
    # The scale of hundreds of effects mixes slowest, so it takes longer strides.
    stride = [3 if block.size > _MANY_LEVELS else 1 for block, _ in laplace.layout.pooled]
    return inits, np.append(stride * sds**2, np.ones(len(laplace.free) + laplace.layout.size))


def general_draws(model: Model, rows: Rows, spans: Sequence[slice], output: Draws) -> Draws:
    """Stan writes nothing for an empty vector, such as the scales of a model that has none."""
    coefficients = [output["theta"][span] for span in spans]
    free = output.get("free", np.zeros((0, count(output))))
    return model.from_blocks(rows, coefficients, list(output.get("scale", ())), free)
