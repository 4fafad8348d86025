"""A quick normal approximation to any model's posterior, by iteratively reweighted least squares.

It steers the sampler and never enters an estimate, except as the maximum likelihood that AIC and
BIC need.
"""

from collections.abc import Callable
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
_STEP = 1e-2  # of a difference in a family's free parameter
_FLAT = Prior("normal", (0, 1e4))
_LOG_SCALES = np.linspace(-7, 5, 49)


@dataclass(frozen=True, eq=False)
class FamilyNormal:
    """The family's free parameters, and how the coefficients' mode moves with them."""

    centre: Floats
    root: Floats  # of their covariance
    slopes: Floats  # (coefficients, parameters)


@dataclass(frozen=True, eq=False)
class Laplace:
    """Scales and partial correlations are on their free scale, each with a centre and an sd."""

    model: Model
    rows: Rows
    mode: Floats  # of the coefficients, at the central scales
    information: sparse.csr_array
    tiers: Tiers
    log_scales: Floats  # (pooled blocks, 2)
    partials: Floats  # (pairs, 2)
    family: FamilyNormal
    loglik: float

    @property
    def layout(self) -> Layout:
        return self.tiers.layout

    @property
    def free(self) -> Floats:
        return np.append(self.family.centre, self.partials[:, 0])

    def named(self, coefficients: Floats) -> dict[str, Floats]:
        """Parameters from (coefficients, draws), with all the others at their centres."""
        ones = np.ones(coefficients.shape[1])
        blocks = [coefficients[span] for span in self.layout.spans]
        scales = list(np.outer(np.exp(self.log_scales[:, 0]), ones))
        return self.model.from_blocks(self.rows, blocks, scales, np.outer(self.free, ones))


def approximate(model: Model, rows: Rows, flat: bool = False) -> Laplace:
    """Iterate until the log-likelihood settles. `flat` drops the priors and runs to the end."""
    blocks = model.blocks(rows)
    layout = Layout.of([replace(block, prior=_FLAT) for block in blocks] if flat else blocks)
    log_scales = np.tile([-0.5, 1.0], (len(layout.pooled), 1))
    priors = [p.prior for p in model.family.parameters if p.prior]
    free = np.array([[-2.0 if p.family == "beta" else p.args[0]] for p in priors]).reshape(-1, 1)
    loglik, next_scales = -np.inf, log_scales
    # The first step starts from the crude rate, which no coefficient has to hold yet.
    eta = np.full(len(rows), np.log((rows.died.sum() + 0.5) / (rows.trials @ rows.exposure + 1)))
    spread = np.zeros(len(rows))
    for iteration in range(200 if flat else 30):
        score, weight = _averaged(model, rows, eta, spread, model.family.constrained(free))
        log_scales, information = next_scales, layout.information(weight)
        mean, precision = layout.prior(np.exp(log_scales[:, 0]))
        tiers = Tiers.of(layout, information, precision)
        pull = layout.design.T @ (weight * eta + score) + precision * mean
        solve = _solver(information + sparse.diags_array(precision))
        mode = solve(pull)
        step = layout.design @ mode - eta
        eta = eta + step * _LONGEST_STEP / np.abs(step).max(initial=_LONGEST_STEP)
        free = _update_family(model, rows, eta, free, flat)
        at = model.family.constrained(free)
        before, loglik = loglik, float(model.log_kernel(eta[:, None], rows, at).sum())
        if abs(loglik - before) < (1e-6 if flat else 0.05) and iteration > 1:
            break
        next_scales = _update_scales(tiers, mode)
        spread = np.sqrt(
            layout.design.power(2) @ (layout.in_pooled_tier / (tiers.info + precision))
        )
    total = loglik + float(log_choose(rows).sum())
    partials = _partials(tiers, mode, log_scales[:, 0])
    family = _family_normal(model, rows, eta, free, layout.design, solve)
    return Laplace(model, rows, mode, information, tiers, log_scales, partials, family, total)


def _averaged(
    model: Model, rows: Rows, eta: Floats, spread: Floats, at: Draws
) -> tuple[Floats, Floats]:
    """The score and information, averaged over each row's uncertain effects.

    A small plot's likelihood is far from normal, and its shape at the mode alone would mislead.
    """
    if not spread.any():
        return model.score_and_information(eta, rows, at)
    nodes, weights = np.polynomial.hermite_e.hermegauss(5)
    found = [model.score_and_information(eta + node * spread, rows, at) for node in nodes]
    score, information = np.tensordot(weights / weights.sum(), found, 1)
    return score, information


def _solver(matrix: sparse.csr_array) -> Callable[[Floats], Floats]:
    """The largest blocks come last and are diagonal, so eliminating backwards keeps it sparse."""
    backwards = sparse.csc_array(matrix[::-1, ::-1])
    factors = splu(backwards, "NATURAL", diag_pivot_thresh=0, options={"SymmetricMode": True})
    return lambda vector: np.asarray(factors.solve(vector[::-1])[::-1])


def _own_estimates(tiers: Tiers, mode: Floats) -> list[tuple[Floats, Floats, int]]:
    """Per pooled block: each effect as its rows alone would estimate it, and that error's variance.

    An even sample of the levels is enough, and the third value is its step.
    """
    variances, found = tiers.variances(), []
    for block, span in tiers.layout.pooled:
        step, prior_variance = -(-block.size // 2000), 1 / tiers.precision[span.start]
        known = np.clip(1 - variances[span][::step] / prior_variance, 1e-9, 1 - 1e-9)[:, None]
        found.append((mode[span][::step, None] / known, prior_variance * (1 - known) / known, step))
    return found


def _update_scales(tiers: Tiers, mode: Floats) -> Floats:
    """Each log scale's posterior mean and sd on a grid, taking its effects as independent."""
    result = np.zeros((len(tiers.layout.pooled), 2))
    for line, (block, _), (estimates, errors, step) in zip(
        result, tiers.layout.pooled, _own_estimates(tiers, mode), strict=True
    ):
        grid = _LOG_SCALES
        for _pass in range(2):  # the second grid is as fine as the posterior is narrow
            likelihood = normal_lpdf(estimates, 0, np.sqrt(errors + np.exp(2 * grid))).sum(axis=0)
            line[:] = _moments(grid, step * likelihood + block.prior.lpdf(np.exp(grid)) + grid)
            grid = line[0] + line[1] * np.linspace(-6, 6, len(grid))
    return result


def _partials(tiers: Tiers, mode: Floats, log_scales: Floats) -> Floats:
    """The same for each partial correlation, taken as a plain one."""
    result, grid = np.zeros((len(tiers.layout.pairs), 2)), np.linspace(-6, 6, 121)
    own, r = _own_estimates(tiers, mode) if len(result) else [], np.tanh(grid / 2)
    for line, (i, j, shape) in zip(result, tiers.layout.pairs, strict=True):
        (first, first_error, step), (second, second_error, _) = own[i], own[j]
        sd_i, sd_j = np.exp(log_scales[[i, j]])
        slope = r * sd_i * sd_j / (sd_i**2 + first_error)
        left = sd_j**2 + second_error - slope * r * sd_i * sd_j
        likelihood = normal_lpdf(second, slope * first, np.sqrt(left)).sum(axis=0)
        line[:] = _moments(grid, step * likelihood + shape * np.log1p(-(r**2)))
    return result


def _moments(grid: Floats, log_density: Floats) -> tuple[float, float]:
    mass = softmax(log_density)
    mean = float(mass @ grid)
    return mean, float(np.sqrt(mass @ (grid - mean) ** 2 + (grid[1] - grid[0]) ** 2 / 12))


def _log_density(model: Model, rows: Rows, eta: Floats, free: Floats, flat: bool) -> Floats:
    """At one linear predictor, for each column of the family's free parameters."""
    at = model.family.constrained(free)
    density = model.log_kernel(np.tile(eta[:, None], free.shape[1]), rows, at).sum(axis=0)
    for p, own in zip(model.family.parameters, free, strict=True):
        if p.prior and not flat:
            density += p.prior.lpdf(at[p.name]) + p.prior.constrain(own)[1]
    return np.asarray(density)


def _update_family(model: Model, rows: Rows, eta: Floats, free: Floats, flat: bool) -> Floats:
    """One Newton step on each of the family's parameters in turn."""
    free = free.copy()
    for k in range(len(free)):
        points = np.tile(free, 3)
        points[k] += [-_STEP, 0, _STEP]
        below, here, above = _log_density(model, rows, eta, points, flat)
        info = max((2 * here - below - above) / _STEP**2, 1e-6)
        free[k] = max(free[k, 0] + np.clip((above - below) / (2 * _STEP * info), -1, 1), -25.0)
    return free


def _family_normal(
    model: Model,
    rows: Rows,
    eta: Floats,
    free: Floats,
    design: sparse.csr_array,
    solve: Callable[[Floats], Floats],
) -> FamilyNormal:
    """From second differences, with the coefficients integrated out."""
    size = len(free)
    steps = _STEP * np.eye(size)
    information, cross = np.zeros((size, size)), np.zeros((design.shape[1], size))
    for i in range(size):
        up, down = (model.family.constrained(free + sign * steps[:, [i]]) for sign in (1, -1))
        scores = [model.score_and_information(eta, rows, at)[0] for at in (up, down)]
        cross[:, i] = design.T @ (scores[0] - scores[1]) / (2 * _STEP)
        for j in range(i + 1):
            corners = free + steps[:, [i]] * [1, 1, -1, -1] + steps[:, [j]] * [1, -1, 1, -1]
            second = _log_density(model, rows, eta, corners, False) @ [1, -1, -1, 1]
            information[i, j] = information[j, i] = -second / (4 * _STEP**2)
    slopes = solve(cross) if size else cross
    precisions, axes = np.linalg.eigh(information - cross.T @ slopes)
    # Far from the mode, or with few rows, the curvature may be too small or of the wrong sign.
    least = np.einsum("ij,i,ij->j", axes, np.diag(information).clip(0), axes) / 10
    return FamilyNormal(free[:, 0], axes / np.sqrt(np.maximum(precisions, least) + 0.25), slopes)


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
