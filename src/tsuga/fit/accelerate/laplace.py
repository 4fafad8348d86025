"""A quick normal approximation to any model's posterior, by iteratively reweighted least squares.

It steers the sampler and never enters an estimate, except as the maximum likelihood that AIC and
BIC need.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu
from scipy.special import softmax

from tsuga.arrays import Floats
from tsuga.data.rows import Rows
from tsuga.fit.accelerate.tiers import Layout, Tiers
from tsuga.model.draws import Draws
from tsuga.model.families import log_choose
from tsuga.model.model import Model
from tsuga.model.priors import Prior, normal_lpdf

_LONGEST_STEP = 2.0  # in logits; a full Newton step can overshoot far from the mode
_FLAT = Prior("normal", (0, 1e4))
_LOG_SCALES = np.linspace(-7, 5, 49)


@dataclass(frozen=True, eq=False)
class Laplace:
    """Scales and a family's parameters are on their free scale, each with a centre and an sd."""

    model: Model
    rows: Rows
    mode: Floats  # of the coefficients, at the central scales
    information: sparse.csr_array
    tiers: Tiers
    log_scales: Floats  # (pooled blocks, 2)
    shares: Floats  # (the family's parameters, 2)
    loglik: float

    @property
    def layout(self) -> Layout:
        return self.tiers.layout

    def named(self, coefficients: Floats) -> dict[str, Floats]:
        """Parameters from (coefficients, draws), with all the others at their centres."""
        ones = np.ones(coefficients.shape[1])
        blocks = [coefficients[span] for span in self.layout.spans]
        scales = list(np.outer(np.exp(self.log_scales[:, 0]), ones))
        draws = self.model.from_blocks(self.rows, blocks, scales)
        return draws | family_draws(self.model, np.outer(self.shares[:, 0], ones))


def family_draws(model: Model, free: Floats) -> dict[str, Floats]:
    """The family's parameters from their free values, (parameters, draws)."""
    pairs = zip(model.family.parameters, free, strict=True)
    return {p.name: p.prior.constrain(values)[0] for p, values in pairs if p.prior}


def approximate(model: Model, rows: Rows, flat: bool = False) -> Laplace:
    """Iterate until the log-likelihood settles. `flat` drops the priors and runs to the end."""
    blocks = model.blocks(rows)
    layout = Layout.of([replace(block, prior=_FLAT) for block in blocks] if flat else blocks)
    log_scales = np.tile([-0.5, 1.0], (len(layout.pooled), 1))
    shares = np.tile([-2.0, 1.0], (len(model.family.parameters), 1))
    loglik, next_scales = -np.inf, log_scales
    # The first step starts from the crude rate, which no coefficient has to hold yet.
    eta = np.full(len(rows), np.log((rows.died.sum() + 0.5) / (rows.trials @ rows.exposure + 1)))
    for iteration in range(200 if flat else 30):
        score, weight = model.score_and_information(eta, rows, family_draws(model, shares[:, :1]))
        log_scales, information = next_scales, layout.information(weight)
        mean, precision = layout.prior(np.exp(log_scales[:, 0]))
        tiers = Tiers.of(layout, information, precision)
        pull = layout.design.T @ (weight * eta + score) + precision * mean
        mode = _solve(information + sparse.diags_array(precision), pull)
        step = layout.design @ mode - eta
        eta = eta + step * _LONGEST_STEP / np.abs(step).max(initial=_LONGEST_STEP)
        shares = _update_shares(model, rows, eta, shares, flat)
        at = family_draws(model, shares[:, :1])
        before, loglik = loglik, float(model.log_kernel(eta[:, None], rows, at).sum())
        if abs(loglik - before) < (1e-6 if flat else 0.05) and iteration > 1:
            break
        next_scales = _update_scales(tiers, mode)
    total = loglik + float(log_choose(rows).sum())
    return Laplace(model, rows, mode, information, tiers, log_scales, shares, total)


def _solve(matrix: sparse.csr_array, vector: Floats) -> Floats:
    """The largest blocks come last and are diagonal, so eliminating backwards keeps it sparse."""
    backwards = sparse.csc_array(matrix[::-1, ::-1])
    factors = splu(backwards, "NATURAL", diag_pivot_thresh=0, options={"SymmetricMode": True})
    return np.asarray(factors.solve(vector[::-1])[::-1])


def _update_scales(tiers: Tiers, mode: Floats) -> Floats:
    """Each log scale's posterior mean and sd on a grid, taking its effects as independent."""
    variances, result = tiers.variances(), np.zeros((len(tiers.layout.pooled), 2))
    for line, (block, span) in zip(result, tiers.layout.pooled, strict=True):
        step = -(-block.size // 2000)  # an even sample of the levels is enough
        prior_variance = 1 / tiers.precision[span.start]
        known = np.clip(1 - variances[span][::step] / prior_variance, 1e-9, 1 - 1e-9)[:, None]
        estimates, errors = mode[span][::step, None] / known, prior_variance * (1 - known) / known
        grid = _LOG_SCALES
        for _ in range(2):  # the second grid is as fine as the posterior is narrow
            likelihood = normal_lpdf(estimates, 0, np.sqrt(errors + np.exp(2 * grid))).sum(axis=0)
            mass = softmax(step * likelihood + block.prior.lpdf(np.exp(grid)) + grid)
            line[0] = mass @ grid
            line[1] = np.sqrt(mass @ (grid - line[0]) ** 2 + (grid[1] - grid[0]) ** 2 / 12)
            grid = line[0] + line[1] * np.linspace(-6, 6, len(grid))
    return result


def _update_shares(model: Model, rows: Rows, eta: Floats, shares: Floats, flat: bool) -> Floats:
    """One Newton step on each of the family's parameters in turn."""
    h, shares = 1e-2, shares.copy()
    for k, parameter in enumerate(model.family.parameters):
        points = np.tile(shares[:, :1], 3)
        points[k] += [-h, 0, h]
        at: Draws = family_draws(model, points)
        density = model.log_kernel(np.tile(eta[:, None], 3), rows, at).sum(axis=0)
        if parameter.prior and not flat:
            density += parameter.prior.lpdf(at[parameter.name])
            density += parameter.prior.constrain(points[k])[1]
        info = max((2 * density[1] - density[0] - density[2]) / h**2, 1e-6)
        step = np.clip((density[2] - density[0]) / (2 * h * info), -1, 1)
        shares[k] = max(shares[k, 0] + step, -25.0), (info + 0.25) ** -0.5
    return shares


def maximum_likelihood(model: Model, rows: Rows) -> tuple[float, int] | None:
    """The least deviance and the number of free parameters; None with partially pooled effects.

    A group with no deaths has no finite intercept, but the deviance still has this limit.
    """
    if any(parameter.around for parameter in model.parameters):
        return None
    best = approximate(model, rows, flat=True)
    layout = best.layout
    design = Tiers.of(layout, layout.information(np.ones(len(rows))), np.full(layout.size, 1e-12))
    sizes = np.append(np.linalg.eigvalsh(design.dense_info), design.info)
    rank = np.count_nonzero(sizes > 1e-7 + 1e-12 * len(rows))
    return -2 * best.loglik, int(rank) + len(model.family.parameters)
