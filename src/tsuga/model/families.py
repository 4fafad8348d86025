"""Families: the distribution of a row's deaths, given each tree's chance of dying.

Arrays have one line per row and one column per draw.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from scipy.special import gammaln

from tsuga.arrays import Floats, Ints
from tsuga.data.rows import Rows
from tsuga.model.draws import Draws
from tsuga.model.links import Chance
from tsuga.model.parameters import Parameter
from tsuga.model.priors import Prior

_SHORT = 8  # factors multiplied out before Stirling's series takes over, to 1e-11
_TAIL = 1e-6  # probability left out of a table of counts

# log(P(k + 1 deaths) / P(k deaths)) less the binomial coefficients' part, at some of the rows
Step = Callable[[int, Ints], Floats]


@dataclass(frozen=True)
class Family(ABC):
    name: ClassVar[str]
    code: ClassVar[int]  # in stan/include/likelihood.stan
    suffix: ClassVar[str]  # of its models' names
    description: ClassVar[str] = ""  # for the Methods text, if the name does not say enough

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        """Shares between 0 and 1 with beta priors, in the order of Stan's `shares`."""
        return ()

    @abstractmethod
    def log_kernel(self, chance: Chance, rows: Rows, draws: Draws) -> Floats:
        """The log-likelihood less the binomial coefficient."""

    @abstractmethod
    def draw(self, chance: Chance, rows: Rows, draws: Draws, rng: np.random.Generator) -> Ints:
        """Random deaths among each row's trees."""

    @abstractmethod
    def step(self, chance: Chance, rows: Rows, draws: Draws) -> Step: ...

    def mean(self, chance: Chance, draws: Draws) -> Floats:
        """The expected share of a row's trees that die."""
        return chance.dying

    def table(self, chance: Chance, rows: Rows, draws: Draws, weights: Floats | None) -> Floats:
        """P(0 die), P(1 dies), ... per row, mixed over the draws, until the rest is negligible.

        `weights` has one value per row and draw; None weighs the draws equally.
        """
        log_mass = self.log_kernel(chance, replace(rows, died=np.zeros_like(rows.died)), draws)
        if weights is not None:
            log_mass += np.log(np.maximum(weights * weights.shape[1], 1e-300))
        step, live, left = self.step(chance, rows, draws), np.arange(len(rows)), np.ones(len(rows))
        columns: list[Floats] = []
        while len(live):
            k = len(columns)
            columns.append(np.zeros(len(rows)))
            columns[k][live] = np.exp(log_mass).mean(axis=1)
            left -= columns[k]
            going = (k < rows.trials[live]) & ((left[live] > _TAIL) | (k == 0))
            if not going.all():
                live, log_mass = live[going], log_mass[going]
            log_mass += step(k, live)
            log_mass += np.log((rows.trials[live] - k) / (k + 1))[:, None]
        return np.column_stack(columns)


@dataclass(frozen=True)
class Binomial(Family):
    """Trees die independently."""

    name = "binomial"
    code = 1
    suffix = ""

    def log_kernel(self, chance: Chance, rows: Rows, draws: Draws) -> Floats:
        kernel = chance.log_survival * rows.trials.astype(float)[:, None]
        kernel += chance.log_odds * rows.died.astype(float)[:, None]
        return np.asarray(kernel)

    def draw(self, chance: Chance, rows: Rows, draws: Draws, rng: np.random.Generator) -> Ints:
        return rng.binomial(rows.trials[:, None], chance.dying)

    def step(self, chance: Chance, rows: Rows, draws: Draws) -> Step:
        log_odds = chance.log_odds
        return lambda k, live: log_odds[live]


@dataclass(frozen=True)
class BetaBinomial(Family):
    """The trees of a row share a random chance of dying, so their fates have correlation rho."""

    rho: Prior

    name = "beta-binomial"
    code = 2
    suffix = "_bb"
    description = (
        "The suffix _bb marks a beta-binomial model, with correlation rho between the trees of a "
        "row."
    )

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return (Parameter("rho", self.rho, "rho"),)

    def log_kernel(self, chance: Chance, rows: Rows, draws: Draws) -> Floats:
        theta, log_q = _theta(draws["rho"]), chance.log_survival
        sizes, size_of = np.unique(rows.trials, return_inverse=True)
        kernel = _log_rising(np.exp(log_q), theta, rows.trials - rows.died)
        kernel -= _log_rising(np.ones((len(sizes), log_q.shape[1])), theta, sizes)[size_of]
        dead = np.flatnonzero(rows.died)
        kernel[dead] += _log_rising(-np.expm1(log_q[dead]), theta, rows.died[dead])
        return kernel

    def draw(self, chance: Chance, rows: Rows, draws: Draws, rng: np.random.Generator) -> Ints:
        theta, p = _theta(draws["rho"]), chance.dying
        own = rng.beta(p / theta, np.maximum(1 - p, 1e-100) / theta)
        return rng.binomial(rows.trials[:, None], own)

    def step(self, chance: Chance, rows: Rows, draws: Draws) -> Step:
        theta, p, q = _theta(draws["rho"]), chance.dying, np.exp(chance.log_survival)
        return lambda k, live: np.log(
            (p[live] + k * theta) / (q[live] + np.outer(rows.trials[live] - k - 1, theta))
        )


def log_choose(rows: Rows) -> Floats:
    n, y = rows.trials, rows.died
    return np.asarray(gammaln(n + 1.0) - gammaln(y + 1.0) - gammaln(n - y + 1.0))


def _theta(rho: Floats) -> Floats:
    """1 / (alpha + beta), which goes to zero with rho where the shapes would overflow."""
    rho = np.clip(rho, 1e-16, 1 - 1e-16)
    return rho / (1 - rho)


def _stirling(z: Floats) -> Floats:
    """log gamma(z), less Stirling's leading terms."""
    r = 1 / (z * z)
    return (1 / 12 - r * (1 / 360 - r * (1 / 1260 - r / 1680))) / z


def _log_rising(x: Floats, theta: Floats, m: Ints) -> Floats:
    """The sum of log(x + j theta) over j < m, with one m per row.

    A difference of log-gammas is several times slower and loses every digit as theta nears zero.
    """
    order = np.argsort(-m, kind="stable")[: np.count_nonzero(m)]
    result = np.zeros_like(x)
    x, m = x[order], m[order]
    product = x.copy()
    for j in range(1, min(m.max(initial=0), _SHORT)):
        reach = np.count_nonzero(m > j)
        product[:reach] *= x[:reach] + j * theta
    total = np.log(product, out=product)
    if reach := np.count_nonzero(m > _SHORT):
        rest = (m[:reach, None] - _SHORT).astype(float)
        z = x[:reach] / theta + _SHORT
        end = z + rest
        total[:reach] += (z - 0.5) * np.log1p(rest / z) + rest * (np.log(theta * end) - 1)
        total[:reach] += _stirling(end) - _stirling(z)
    result[order] = total
    return result
