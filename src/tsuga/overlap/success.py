"""How often the Bayes factor favours the model that made the data."""

from dataclasses import dataclass

import numpy as np

from tsuga.arrays import Floats
from tsuga.overlap.chisquare import probability_positive
from tsuga.overlap.gaussian import Gaussian
from tsuga.overlap.pairs import TIE, Pair
from tsuga.overlap.requirements import require_count

BLOCK = 2**20  # simulated values held at once


@dataclass(frozen=True)
class Simulation:
    """The log Bayes factor of p over q in simulated data, with Monte Carlo standard errors."""

    success_rate: float
    se_success_rate: float
    mean_log_bayes_factor: float
    se_log_bayes_factor: float


def success_rate(pair: Pair) -> Floats:
    """P(p(y) > q(y)) for y from p, exactly. A tie counts one half.

    Parameters
    ----------
    pair : Pair
        The true model's predictive distribution p, and its rival's q.

    Returns
    -------
    float or ndarray
        A probability. One value, or a matrix for a grid of pairs.

    Examples
    --------
    >>> from tsuga import overlap
    >>> p, q = overlap.Gaussian.univariate(0, 1), overlap.Gaussian.univariate(1, 1)
    >>> print(overlap.success_rate(overlap.Pair.of(p, q)).round(3))
    0.691
    """
    precision = np.exp(-pair.log_ratio)
    return probability_positive(
        weights=np.expm1(-pair.log_ratio) / 2,
        linear=-pair.shift * precision,
        constant=pair.total(pair.log_ratio + pair.shift**2 * precision) / 2,
        degrees=pair.degrees,
    )


def simulate_bayes_factor(
    p: Gaussian,
    q: Gaussian,
    simulations: int,
    rng: np.random.Generator,
    truth: Gaussian | None = None,
) -> Simulation:
    """Score p against q on data drawn from `truth`, which is p unless given.

    Parameters
    ----------
    p, q : Gaussian
        The two models' predictive distributions, on one design.
    simulations : int
        The number of data sets.
    rng : numpy.random.Generator
        The source of random numbers.
    truth : Gaussian, optional
        The distribution that makes the data.

    Returns
    -------
    Simulation
        The success rate and the mean log Bayes factor, with standard errors.

    Examples
    --------
    >>> import numpy as np
    >>> from tsuga import overlap
    >>> p, q = overlap.Gaussian.univariate(0, 1), overlap.Gaussian.univariate(1, 1)
    >>> found = overlap.simulate_bayes_factor(p, q, 100_000, np.random.default_rng(1))
    >>> round(found.success_rate, 1), round(found.mean_log_bayes_factor, 1)
    (0.7, 0.5)
    """
    require_count(simulations, "simulations", least=2)
    source, block = p if truth is None else truth, max(BLOCK // len(p), 1)
    draws = (source.sample(min(block, left), rng) for left in range(simulations, 0, -block))
    log_bayes_factors = np.concatenate([p.log_density(y) - q.log_density(y) for y in draws])
    return Simulation(*mean_and_se(wins(log_bayes_factors)), *mean_and_se(log_bayes_factors))


def wins(margin: Floats) -> Floats:
    """One where the margin is positive, zero where it is negative, and a half for a tie."""
    return np.where(np.abs(margin) < TIE, 0.5, margin > 0)


def mean_and_se(values: Floats) -> tuple[float, float]:
    return float(values.mean()), float(values.std(ddof=1) / np.sqrt(values.size))
