"""A quick normal approximation to the posterior, by iteratively reweighted least squares.

All four poolings are one form: group g's intercept and slopes are normal(mu, tau), where tau is
zero for what the groups share. The result steers the sampler and never enters an estimate, except
as the maximum likelihood that AIC and BIC need.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, log_expit

from tsuga.arrays import Floats, Ints
from tsuga.data.rows import Rows
from tsuga.models.catalogue import Model, Pooling
from tsuga.models.family import log_choose, log_kernel, score_and_information
from tsuga.models.priors import Prior, Priors

_LONGEST_STEP = 2.0  # in logits; a full Newton step can overshoot far from the mode
_FLAT = Prior("normal", (0, 1e4))


@dataclass(frozen=True)
class Site:
    """A likelihood that is roughly normal, with this estimate and precision."""

    hat: Floats
    info: Floats

    def shrunk(self, mu: Floats | float, sig: Floats) -> tuple[Floats, Floats]:
        """Mean and sd of its product with normal(mu, sig), for draws on a last axis."""
        hat, info = self.hat[..., None], self.info[..., None]
        precision = info + sig**-2.0
        return mu + (hat - mu) * info / precision, precision**-0.5


@dataclass(frozen=True)
class Laplace:
    group: Ints  # each row's line of `beta`; all zero under complete pooling
    beta: Floats  # (groups, 1 + terms): intercept, then slopes
    covariance: Floats  # of each line of `beta`, were a learnt tau twice its estimate
    intercepts: Site  # each group's logit at `x_bar`
    x_bar: Floats
    slopes: Site  # shaped like Stan's `b`
    logit_rho: Site
    plots: Site  # each plot's logit at its anchor row
    anchor: Ints
    loglik: float


def sum_by(index: Ints, values: Floats, size: int) -> Floats:
    """Sums of the lines of `values` that share an index."""
    if values.ndim == 1:
        return np.bincount(index, values, size).astype(float)
    return np.stack([sum_by(index, column, size) for column in values.T], axis=1)


def _ratio(top: Floats, bottom: Floats) -> Floats:
    return top / np.maximum(bottom, 1e-12)


@dataclass(frozen=True)
class _Solution:
    mu: Floats
    mu_covariance: Floats
    beta: Floats
    given_mu: Floats  # covariance of each group's beta if mu were known
    covariance: Floats


def _solve(hessian: Floats, shift: Floats, tau: Floats, mean: Floats, sd: Floats) -> _Solution:
    """The normal posterior of (mu, beta) given each group's quadratic log-likelihood."""
    keep = np.linalg.inv(np.eye(len(tau)) + tau[:, None] ** 2 * hessian)
    keep_t = keep.transpose(0, 2, 1)
    mu_covariance = np.linalg.inv((hessian @ keep).sum(axis=0) + np.diag(sd**-2.0))
    mu = mu_covariance @ (np.einsum("gij,gj->i", keep_t, shift) + mean / sd**2)
    beta = np.einsum("gij,gj->gi", keep, mu + tau**2 * shift)
    given_mu = keep * tau**2
    return _Solution(mu, mu_covariance, beta, given_mu, given_mu + keep @ mu_covariance @ keep_t)


def _hierarchy(model: Model, priors: Priors, terms: int) -> tuple[Floats, Floats, Floats, Floats]:
    """The mean and sd of mu's prior, tau, and where tau is to be learnt."""
    pooling = [model.intercepts] + [model.slopes] * terms
    own = [priors.intercept] + [priors.slope] * terms
    shared = [priors.intercept_mean] + [priors.slope_mean] * terms
    lines = [
        {
            Pooling.COMPLETE: (*prior.args, 0, 0),
            Pooling.NONE: (prior.args[0], 1e-6, prior.args[1], 0),
            Pooling.PARTIAL: (*mean_prior.args, 1, 1),
        }[kind]
        for kind, prior, mean_prior in zip(pooling, own, shared, strict=True)
    ]
    mean, sd, tau, learnt = np.array(lines, dtype=float).T
    return mean, sd, tau, learnt


def _update_rho(eta: Floats, rows: Rows, at: float, shapes: tuple[float, ...]) -> Site:
    """One Newton step on logit(rho)."""
    h = 1e-2
    points = at + np.array([-h, 0, h])
    density = log_kernel(np.tile(eta[:, None], 3), rows, expit(points)).sum(axis=0)
    density += shapes[0] * log_expit(points) + shapes[1] * log_expit(-points)
    info = max((2 * density[1] - density[0] - density[2]) / h**2, 1e-6)
    step = np.clip((density[2] - density[0]) / (2 * h * info), -1, 1)
    return Site(np.array(max(at + step, -25.0)), np.array(info))


def _slope_sites(fit: _Solution, model: Model, tau: Floats, mean: Floats, sd: Floats) -> Site:
    """Each slope's marginal posterior, divided by its prior."""
    if model.slopes is Pooling.PARTIAL:
        mode, variance = fit.beta, np.diagonal(fit.given_mu, axis1=1, axis2=2)
        mean, sd = fit.mu, tau
    else:
        mode, variance = fit.mu, np.diag(fit.mu_covariance)
    info = np.maximum(1 / variance - sd**-2.0, 1e-6)
    return Site((mean + (mode - mean) / (variance * info))[..., 1:], info[..., 1:])


def approximate(
    model: Model, priors: Priors, rows: Rows, tolerance: float = 0.02, most_steps: int = 30
) -> Laplace:
    """Iterate until the log-likelihood moves by less than `tolerance`."""
    group = np.zeros_like(rows.group) if model.intercepts is Pooling.COMPLETE else rows.group
    n_groups = 1 if model.intercepts is Pooling.COMPLETE else rows.n_groups
    design = np.column_stack([np.ones(len(rows)), rows.x])
    mean, sd, tau, learnt = _hierarchy(model, priors, rows.x.shape[1])
    exposure = rows.trials.sum() if rows.years is None else rows.trials @ rows.years
    beta = np.zeros((n_groups, design.shape[1]))
    beta[:, 0] = np.log((rows.died.sum() + 0.5) / (exposure + 1))
    plot = np.zeros(0, dtype=np.int64) if rows.plot is None else rows.plot
    u, u_sig = np.zeros(rows.n_plots), 1.0
    plots = Site(u, u)
    logit_rho = Site(np.array(-2.0), np.array(0.0))
    fixed = eta = np.einsum("ij,ij->i", design, beta[group])
    loglik = -np.inf
    for _ in range(most_steps):
        rho = expit(logit_rho.hat[None]) if model.overdispersed else None
        score, weight = score_and_information(eta, rows, rho)
        pull = weight * eta + score
        # Rows of one plot share its effect, so together they say less about everything else.
        discount = np.ones(len(rows))
        if rows.n_plots:
            discount /= 1 + u_sig**2 * sum_by(plot, weight, rows.n_plots)[plot]
        weighted = design * (weight * discount)[:, None]
        hessian = np.stack([sum_by(group, weighted * x[:, None], n_groups) for x in design.T], 1)
        shift = sum_by(group, design * (pull * discount)[:, None], n_groups)
        fit = _solve(hessian, shift, tau, mean, sd)
        slopes = _slope_sites(fit, model, np.maximum(tau, 1e-6), mean, sd)
        step = np.einsum("ij,ij->i", design, (fit.beta - beta)[group])
        share = _LONGEST_STEP / np.abs(step).max(initial=_LONGEST_STEP)
        beta, fixed = beta + share * (fit.beta - beta), fixed + share * step
        eta = fixed
        spread = (fit.beta - fit.mu) ** 2 + np.diagonal(fit.covariance, axis1=1, axis2=2)
        tau = np.where(learnt, np.sqrt(spread.mean(axis=0)).clip(0.3, 3), tau)
        if rows.n_plots:
            info = sum_by(plot, weight, rows.n_plots)
            plots = Site(_ratio(sum_by(plot, pull - weight * fixed, rows.n_plots), info), info)
            target, u_sd = (part[:, 0] for part in plots.shrunk(0.0, np.array([u_sig])))
            u = u + np.clip(target - u, -1, 1)
            u_sig = float(np.sqrt(np.mean(u**2 + u_sd**2)).clip(0.1, 3))
            eta = fixed + u[plot]
        if model.overdispersed:
            logit_rho = _update_rho(eta, rows, float(logit_rho.hat), priors.rho.args)
            rho = expit(logit_rho.hat[None])
        before, loglik = loglik, float(log_kernel(eta[:, None], rows, rho).sum())
        if abs(loglik - before) < tolerance:
            break
    anchor = np.zeros(rows.n_plots, dtype=np.int64)
    anchor[plot] = np.arange(len(plot))
    a_info = hessian[:, 0, 0]
    return Laplace(
        group=group,
        beta=beta,
        covariance=_solve(hessian, shift, tau * (1 + learnt), mean, sd).covariance,
        intercepts=Site(_ratio(shift[:, 0], a_info), a_info),
        x_bar=_ratio(hessian[:, 0, 1:], a_info[:, None]),
        slopes=slopes,
        logit_rho=logit_rho,
        plots=Site(plots.hat + fixed[anchor], plots.info),
        anchor=anchor,
        loglik=loglik + float(log_choose(rows).sum()),
    )


def maximum_likelihood(model: Model, rows: Rows) -> tuple[float, int] | None:
    """The least deviance and the number of free parameters; None with partially pooled effects.

    A group with no deaths has no finite intercept, but the deviance still has this limit.
    """
    if not model.built_in or model.intercepts is Pooling.PARTIAL or rows.plot is not None:
        return None
    flat = replace(Priors(), intercept=_FLAT, slope=_FLAT, rho=Prior("beta", (0, 0)))
    fit = approximate(model, flat, rows, tolerance=1e-6, most_steps=200)
    sizes = np.bincount(fit.group)
    rank = np.count_nonzero(sizes)
    if rows.x.size:
        within = (
            rows.x - (sum_by(fit.group, rows.x, len(sizes)) / sizes.clip(1)[:, None])[fit.group]
        )
        rank += np.linalg.matrix_rank(within, tol=1e-8 * np.sqrt(len(rows)))
    return -2 * fit.loglik, int(rank) + model.overdispersed
