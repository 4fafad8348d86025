"""The neural linear model's basis: the last hidden layer of a trained network."""

import warnings
from dataclasses import dataclass
from importlib.util import find_spec

import numpy as np
from numpy.typing import ArrayLike

from tsuga.arrays import Floats
from tsuga.errors import InputError, TsugaError
from tsuga.overlap.bases import Basis
from tsuga.overlap.designs import as_design
from tsuga.overlap.requirements import finite, require_count

FIRST_WIDTH = 16


@dataclass(frozen=True, eq=False)
class Neural(Basis):
    """A constant, and the outputs of frozen tanh layers."""

    layers: tuple[tuple[Floats, Floats], ...]  # weights and biases

    @property
    def shape(self) -> tuple[int, int]:
        return 1 + len(self.layers[-1][1]), len(self.layers[0][0])

    def __call__(self, x: Floats) -> Floats:
        for weights, biases in self.layers:
            x = np.tanh(x @ weights + biases)
        return np.column_stack([np.ones(len(x)), x])

    def taylor(self, order: int) -> Floats:
        constant, series = np.eye(order + 1, 1), np.zeros((order + 1, self.shape[1]))
        series[1:2, 0] = 1
        for weights, biases in self.layers:
            series = _tanh_series(series @ weights + constant * biases)
        return np.hstack([constant, series])


def train_network(
    x: ArrayLike, y: ArrayLike, width: int, *, rng: np.random.Generator, iterations: int = 100
) -> Neural:
    """Fit a network with hidden layers of 16 and `width` units, and freeze them.

    Evidence is valid only for other data than this `y`, which has already shaped the basis.

    Parameters
    ----------
    x : array_like
        The design, with one row per point.
    y : array_like
        One observation per point.
    width : int
        The number of units in the last hidden layer.
    rng : numpy.random.Generator
        The source of random numbers.
    iterations : int
        The most steps that the optimiser takes.

    Returns
    -------
    Neural
        A basis of a constant and the last hidden layer.

    Examples
    --------
    >>> import numpy as np
    >>> from tsuga import overlap
    >>> x = overlap.even_design(20)
    >>> basis = overlap.train_network(x, x[:, 0] ** 2, width=4, rng=np.random.default_rng(1))
    >>> basis(x).shape
    (20, 5)
    """
    if find_spec("sklearn") is None:
        raise TsugaError("Neural bases need scikit-learn: pip install 'tsuga[neural]'.")
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPRegressor

    require_count(width, "width")
    require_count(iterations, "iterations")
    design, target = as_design(x, np.shape(x)[1] if np.ndim(x) > 1 else 1), finite(y, "y")
    if target.shape != (len(design),):
        raise InputError(f"y has shape {target.shape}; give one value for each row of x.")
    network = MLPRegressor(
        hidden_layer_sizes=(FIRST_WIDTH, width),
        activation="tanh",
        solver="lbfgs",
        max_iter=iterations,
        random_state=rng.integers(2**32),
    )
    # Stopping at a fixed number of iterations is the regularisation, not a failure.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        network.fit(design, target)
    return Neural(tuple(zip(network.coefs_[:-1], network.intercepts_[:-1], strict=True)))


def _tanh_series(z: Floats) -> Floats:
    """The power series of t = tanh(z), term by term from t' = (1 - t^2) z'."""
    t, slope = np.zeros_like(z), np.zeros_like(z)
    t[0] = np.tanh(z[0])
    for k in range(1, len(z)):
        slope[k - 1] = (k == 1) - (t[:k] * t[k - 1 :: -1]).sum(0)
        t[k] = np.arange(1, k + 1) @ (z[1 : k + 1] * slope[k - 1 :: -1]) / k
    return t
