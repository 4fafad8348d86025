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
    """P(p(y) > q(y)) for y from p, exactly. A tie counts one half."""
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
    """Score p against q on data drawn from `truth`, which is p unless given."""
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
