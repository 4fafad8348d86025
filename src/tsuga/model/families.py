"""Families: the distribution of a row's deaths, given each tree's chance of dying.

Arrays have one line per row and one column per draw.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from scipy.special import betaln, gammaln, logit

from tsuga.arrays import Floats, Ints
from tsuga.data.rows import Rows
from tsuga.model.draws import Draws
from tsuga.model.links import Chance, Logit
from tsuga.model.parameters import Parameter
from tsuga.model.priors import Prior
from tsuga.model.sizes import Sizes
from tsuga.stats.counts import widen

SEVERITY = (1.0, 0.5)  # the beta distribution of a disturbed row's chance of dying
_Q_SLOPE = Prior("normal", (0, 0.5))  # per standard deviation of log(trees)
_SHORT = 8  # factors multiplied out before Stirling's series takes over, to 1e-11
_TAIL = 1e-6  # probability left out of a table of counts

# log(P(k + 1 deaths) / P(k deaths)) less the binomial coefficients' part, at some of the rows
Step = Callable[[int, Ints], Floats]


@dataclass(frozen=True)
class Family(ABC):
    name: ClassVar[str]
    code: ClassVar[int]  # in stan/include/likelihood.stan
    suffix: ClassVar[str]  # of its models' names
    equation: ClassVar[tuple[str, ...]]
    description: ClassVar[str] = ""  # for the Methods text, if the name does not say enough

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        """Each has a beta or a normal prior. They are in the order in which Stan takes them."""
        return ()

    def constrained(self, free: Floats) -> dict[str, Floats]:
        """Its parameters, from the first lines of `free`, which have no bounds."""
        pairs = zip(self.parameters, free, strict=False)
        return {p.name: p.prior.constrain(values)[0] for p, values in pairs if p.prior}

    def size_x(self, trials: Ints) -> Floats:
        """Times its free parameters, the logit of a row's chance of being disturbed."""
        return np.zeros((len(trials), len(self.parameters)))

    @abstractmethod
    def log_kernel(self, chance: Chance, rows: Rows, draws: Draws) -> Floats:
        """The log-likelihood less the binomial coefficient."""

    @abstractmethod
    def draw(self, chance: Chance, rows: Rows, draws: Draws, rng: np.random.Generator) -> Ints:
        """Random deaths among each row's trees."""

    def step(self, chance: Chance, rows: Rows, draws: Draws) -> Step:
        """Needed unless the family has a `table` of its own."""
        raise NotImplementedError

    def mean(self, chance: Chance, rows: Rows, draws: Draws) -> Floats:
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
    equation = ("died ~ binomial(trees, p)",)

    def log_kernel(self, chance: Chance, rows: Rows, draws: Draws) -> Floats:
        kernel = chance.log_survival * rows.trials.astype(float)[:, None]
        dead = np.flatnonzero(rows.died)
        kernel[dead] += chance.take(dead).log_odds * rows.died[dead, None].astype(float)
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
    equation = ("died ~ beta_binomial(trees, p, rho)",)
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


@dataclass(frozen=True)
class Disturbance(Family):
    """With chance q a row is disturbed, and loses a share of its trees drawn from SEVERITY.

    Any other row is beta-binomial. q is per year where there are intervals, and its logit is
    linear in the log of the row's number of trees.
    """

    rho: Prior
    q: Prior
    sizes: Sizes
    slope: Prior = _Q_SLOPE

    name = "disturbance"
    code = 3
    suffix = "_disturbance"
    equation = (
        "died ~ beta_binomial(trees, p, rho), unless the row is disturbed",
        "died ~ binomial(trees, s) with s ~ beta(1, 0.5), if it is",
        "logit(chance of being disturbed) = logit(q) + q_size * standardised log(trees)",
    )
    description = (
        "The suffix _disturbance marks a mixture: a row was disturbed with a probability whose "
        "logit was linear in the logarithm of its number of trees, and its trees then died with a "
        "probability drawn from beta(1, 0.5); any other row was beta-binomial."
    )

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        slope = (Parameter("q_size", self.slope, "q_size"),) if self.sizes.names else ()
        return (*self._calm.parameters, Parameter("q", self.q, "disturbance"), *slope)

    @property
    def _calm(self) -> BetaBinomial:
        return BetaBinomial(self.rho)

    def size_x(self, trials: Ints) -> Floats:
        ones = np.ones(len(trials))
        return np.column_stack([0 * ones, ones, self.sizes.columns(trials)[:, :1]])

    def log_kernel(self, chance: Chance, rows: Rows, draws: Draws) -> Floats:
        q = self._disturbed(rows, draws)
        calm = self._calm.log_kernel(chance, rows, draws)
        # A disturbed row is never very unlikely, so the sum cannot underflow relative to it.
        severe = _log_severe(rows.died, rows.trials)[:, None]
        calm -= severe
        mixed = np.exp(calm, out=calm)
        mixed *= 1 - q
        mixed += q
        return np.asarray(np.log(mixed, out=mixed) + severe)

    def draw(self, chance: Chance, rows: Rows, draws: Draws, rng: np.random.Generator) -> Ints:
        died = self._calm.draw(chance, rows, draws, rng)
        row, draw = np.nonzero(rng.random(died.shape) < self._disturbed(rows, draws))
        died[row, draw] = rng.binomial(rows.trials[row], rng.beta(*SEVERITY, len(row)))
        return died

    def mean(self, chance: Chance, rows: Rows, draws: Draws) -> Floats:
        p = chance.dying
        return np.asarray(p + self._disturbed(rows, draws) * (SEVERITY[0] / sum(SEVERITY) - p))

    def table(self, chance: Chance, rows: Rows, draws: Draws, weights: Floats | None) -> Floats:
        spared = 1 - self._disturbed(rows, draws)
        spared *= 1 / spared.shape[1] if weights is None else weights
        share, n = spared.sum(axis=1, keepdims=True), rows.trials[:, None]
        calm = self._calm.table(chance, rows, draws, spared / share)
        died = np.arange(n.max() + 1)
        k = np.minimum(died, n)
        severe = np.exp(_log_severe(k, n) - np.log(n + 1) - betaln(k + 1, n - k + 1)) * (died <= n)
        return np.asarray(share * widen(calm, len(died)) + (1 - share) * severe)

    def _disturbed(self, rows: Rows, draws: Draws) -> Floats:
        """(rows, draws): the chance of being disturbed in the row's interval."""
        keys = rows.trials if rows.years is None else rows.trials + 1j * rows.years
        _, first, index = np.unique(keys, return_index=True, return_inverse=True)
        free = np.array([draws[p.name] for p in self.parameters])
        free[1] = logit(free[1])
        eta = self.size_x(rows.trials[first])[:, 1:] @ free[1:]
        years = None if rows.years is None else rows.years[first]
        return np.asarray(Logit().chance(eta, years).dying.clip(max=1 - 1e-16)[index])


def _log_severe(died: Ints, trials: Ints) -> Floats:
    a, b = SEVERITY
    return np.asarray(betaln(died + a, trials - died + b) - betaln(a, b))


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
