"""The Gaussian linear model with known noise: its posterior, evidence and criteria."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from tsuga.arrays import Floats
from tsuga.errors import InputError
from tsuga.overlap.bases import Basis
from tsuga.overlap.designs import as_design
from tsuga.overlap.gaussian import LOG_2PI, Gaussian
from tsuga.overlap.requirements import finite, require_positive

NOISE_VARIANCE = 0.5


@dataclass(frozen=True, eq=False)
class LinearModel:
    """y = basis(x) w + noise, with w ~ N(mean, root root'). Build one with `linear_model`.

    The scores take one data set `y`, or many as rows, and give one value for each.
    """

    basis: Basis
    mean: Floats
    root: Floats
    noise_variance: float

    def predictive(self, x: ArrayLike) -> Gaussian:
        """The distribution of y at `x`: the prior predictive, or a posterior's predictive."""
        features = self.basis(as_design(x, self.basis.shape[1]))
        return Gaussian(features @ self.mean, features @ self.root, self.noise_variance)

    def posterior(self, x: ArrayLike, y: ArrayLike) -> Self:
        """The same model with its weights' distribution updated by the data."""
        if np.ndim(y) != 1:
            raise InputError(f"y has shape {np.shape(y)}; a posterior takes one flat data set.")
        mean, root = self.predictive(x).latent_posterior(y)
        return replace(self, mean=self.mean + self.root @ mean, root=self.root @ root)

    def span(self, x: ArrayLike) -> Floats:
        """Orthonormal columns for the signals that the basis can make at `x`."""
        return self.basis.span(as_design(x, self.basis.shape[1]))

    def log_evidence(self, x: ArrayLike, y: ArrayLike) -> Floats:
        return self.predictive(x).log_density(y)

    def elpd_loo(self, x: ArrayLike, y: ArrayLike) -> Floats:
        """The exact leave-one-out log predictive density, summed over the points."""
        return np.asarray(self.predictive(x).conditional_log_density(y).sum(-1))[()]

    def log_predictive(
        self, x: ArrayLike, y: ArrayLike, x_new: ArrayLike, y_new: ArrayLike
    ) -> Floats:
        """The posterior predictive log density of each new point, one at a time."""
        mean, root = self.predictive(x).latent_posterior(y)
        new = self.predictive(x_new)
        variance = replace(new, loadings=new.loadings @ root).variance
        error = new.residual(y_new) * new.noise_sd - mean @ new.loadings.T
        return np.asarray(-(LOG_2PI + np.log(variance) + error**2 / variance) / 2)

    def aic(self, x: ArrayLike, y: ArrayLike) -> Floats:
        """2 k - 2 log L at the maximum likelihood, where k is the design's rank."""
        return self._penalised_deviance(x, y, 2)

    def bic(self, x: ArrayLike, y: ArrayLike) -> Floats:
        """k log n - 2 log L at the maximum likelihood."""
        return self._penalised_deviance(x, y, np.log(len(np.atleast_1d(x))))

    def _penalised_deviance(self, x: ArrayLike, y: ArrayLike, penalty: float) -> Floats:
        span = self.span(x)
        n, rank = span.shape
        residual = Gaussian(np.zeros(n), np.empty((n, 0)), self.noise_variance).residual(y)
        misfit = np.square(residual - residual @ span @ span.T).sum(-1)
        return np.asarray(misfit + n * (LOG_2PI + np.log(self.noise_variance)) + penalty * rank)[()]


def linear_model(
    basis: Basis,
    mean: ArrayLike = 0.0,
    covariance: ArrayLike = 1.0,
    noise_variance: float = NOISE_VARIANCE,
) -> LinearModel:
    """A model with any basis and any Gaussian prior on its weights.

    Parameters
    ----------
    basis : Basis
        The functions whose weighted sum is the signal.
    mean : array_like
        The prior mean: one for all the weights, or one per weight.
    covariance : array_like
        One prior variance for all the weights, one per weight, or a matrix.
    noise_variance : float
        The variance of an observation about the signal.

    Returns
    -------
    LinearModel
        The model with its prior.

    Examples
    --------
    >>> from tsuga import overlap
    >>> model = overlap.linear_model(overlap.Polynomial(1), mean=[1, 2], covariance=4)
    >>> model.predictive([0, 1]).mean.tolist()
    [1.0, 3.0]
    """
    require_positive(noise_variance, "noise_variance")
    size = basis.shape[0]
    centre, spread = finite(mean, "the prior mean"), finite(covariance, "the prior covariance")
    if centre.shape not in [(), (size,)] or spread.shape not in [(), (size,), (size, size)]:
        raise InputError(
            f"The prior's mean has shape {centre.shape} and its covariance {spread.shape}; "
            f"match the basis, which has {size} functions."
        )
    matrix = spread if spread.ndim == 2 else np.diag(np.broadcast_to(spread, size))
    return LinearModel(basis, np.broadcast_to(centre, size), _cholesky(matrix), noise_variance)


def log_bayes_factor(first: LinearModel, second: LinearModel, x: ArrayLike, y: ArrayLike) -> Floats:
    """The log evidence of one model less that of another.

    Parameters
    ----------
    first, second : LinearModel
        The two models.
    x : array_like
        The design, with one row per point.
    y : array_like
        One observation per point, or many data sets as rows.

    Returns
    -------
    float or ndarray
        One value per data set, positive where it favours `first`.

    Examples
    --------
    >>> from tsuga import overlap
    >>> line, slope = overlap.line(), overlap.line(bias=False)
    >>> print(overlap.log_bayes_factor(line, slope, x=[0], y=[2]).round(3))
    2.117
    """
    return first.log_evidence(x, y) - second.log_evidence(x, y)


def _cholesky(covariance: Floats) -> Floats:
    if np.abs(covariance - covariance.T).max() > 1e-10 * np.abs(covariance).max():
        raise InputError("The prior covariance is not symmetric; give a covariance, not its root.")
    try:
        return np.asarray(np.linalg.cholesky(covariance), dtype=float)
    except np.linalg.LinAlgError as error:
        raise InputError(
            "The prior covariance is not positive definite; give every weight a variance above "
            "zero and no correlation of one."
        ) from error
