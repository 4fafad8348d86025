"""A model as the data of stan/general.stan, and that program's output as the model's draws."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tsuga.arrays import Floats
from tsuga.data.rows import Rows
from tsuga.fit.accelerate.compression import Nodes
from tsuga.fit.accelerate.laplace import Laplace, family_draws
from tsuga.fit.accelerate.tiers import Layout, Tiers
from tsuga.model.draws import Draws
from tsuga.model.model import Model


def general_data(laplace: Laplace, nodes: Nodes) -> dict[str, Any]:
    model, rows = laplace.model, laplace.rows.take(nodes.index)
    design = laplace.layout.design[nodes.index]
    design.eliminate_zeros()
    sizes, size_of = np.unique(rows.trials, return_inverse=True)
    shapes = np.reshape([p.prior.args for p in model.family.parameters if p.prior], (-1, 2))
    return {
        "family": model.family.code,
        "link": model.link.code,
        "N": len(rows),
        "died": rows.died,
        "trials": rows.trials,
        "years": rows.exposure,
        "sizes_n": len(sizes),
        "sizes": sizes,
        "size_weight": np.bincount(size_of, nodes.weight),
        "J": laplace.layout.size,
        "design_n": design.nnz,
        "design_w": design.data,
        "design_v": design.indices + 1,
        "design_u": design.indptr + 1,
        "F": len(shapes),
        "share_alpha": shapes[:, 0],
        "share_beta": shapes[:, 1],
        **_prior_data(laplace.layout),
        **_tier_data(laplace.tiers, laplace.mode),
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


def _tier_data(tiers: Tiers, mode: Floats) -> dict[str, Any]:
    layout, couplings = tiers.layout, tiers.couplings
    nothing = np.zeros(0, dtype=np.int64)
    return {
        "D": layout.dense,
        "T": len(couplings),
        "tier_start": [*(tier.start + 1 for tier in layout.tiers), layout.size + 1],
        "pull": tiers.pull(mode),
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
    inits = []
    for _ in range(chains):
        log_scales, shares = (
            part[:, :1] + part[:, 1:] * rng.uniform(-2, 2, (len(part), 1))
            for part in (laplace.log_scales, laplace.shares)
        )
        inits.append(
            {
                "scale": np.exp(log_scales[:, 0]),
                "shares": [value[0] for value in family_draws(laplace.model, shares).values()],
                "z": rng.uniform(-2, 2, laplace.layout.size),
            }
        )
    sds = np.concatenate([laplace.log_scales[:, 1], laplace.shares[:, 1]])
    return inits, np.append(sds**2, np.ones(laplace.layout.size))


def general_draws(model: Model, rows: Rows, spans: Sequence[slice], output: Draws) -> Draws:
    """Stan writes nothing for an empty vector, such as the scales of a model that has none."""
    coefficients = [output["theta"][span] for span in spans]
    draws = model.from_blocks(rows, coefficients, list(output.get("scale", ())))
    return draws | {p.name: output["shares"][k] for k, p in enumerate(model.family.parameters)}
