"""The distribution of deaths in a row, binomial or beta-binomial.

`eta` is the logit of annual mortality, with one line a row and one column a draw. `rho` has one
value a draw, or is None for the binomial.
"""

from dataclasses import replace

import numpy as np
from scipy.special import gammaln

from tsuga.arrays import Floats, Ints
from tsuga.data.rows import Rows

_FLOOR = -300.0  # on a log probability; keeps every product of probabilities above zero
_SHORT = 8  # factors multiplied out before Stirling's series takes over, to 1e-11
_TAIL = 1e-6  # probability left out of a table of counts


def _log_survival(eta: Floats, rows: Rows) -> Floats:
    log_q = np.exp(eta)
    np.log1p(log_q, out=log_q)
    if rows.years is None:
        return np.negative(log_q, out=log_q)
    return np.maximum(-rows.years[:, None] * log_q, _FLOOR)


def _bounded(eta: Floats) -> Floats:
    return np.clip(eta, _FLOOR, -_FLOOR)


def _theta(rho: Floats) -> Floats:
    """1 / (alpha + beta), which goes to zero with rho where the shapes would overflow."""
    rho = np.clip(rho, 1e-16, 1 - 1e-16)
    return rho / (1 - rho)


def mortality(eta: Floats, rows: Rows) -> Floats:
    """The probability that a tree dies during its row's interval."""
    return -np.expm1(_log_survival(_bounded(eta), rows))


def _stirling(z: Floats) -> Floats:
    """log gamma(z), less Stirling's leading terms."""
    r = 1 / (z * z)
    return (1 / 12 - r * (1 / 360 - r * (1 / 1260 - r / 1680))) / z


def _log_rising(x: Floats, theta: Floats, m: Ints) -> Floats:
    """The sum of log(x + j theta) over j < m, with one m a row.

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


def log_kernel(eta: Floats, rows: Rows, rho: Floats | None) -> Floats:
    """The log-likelihood less the binomial coefficient."""
    eta = _bounded(eta)
    log_q = _log_survival(eta, rows)
    died, alive = rows.died, rows.trials - rows.died
    if rho is not None:
        theta = _theta(rho)
        sizes, size_of = np.unique(rows.trials, return_inverse=True)
        kernel = _log_rising(np.exp(log_q), theta, alive)
        kernel -= _log_rising(np.ones((len(sizes), eta.shape[1])), theta, sizes)[size_of]
        dead = np.flatnonzero(died)
        kernel[dead] += _log_rising(-np.expm1(log_q[dead]), theta, died[dead])
        return kernel
    if rows.years is not None:
        return np.asarray(died[:, None] * np.log(-np.expm1(log_q)) + alive[:, None] * log_q)
    log_q *= rows.trials.astype(float)[:, None]
    eta *= died.astype(float)[:, None]
    return np.add(log_q, eta, out=log_q)


def log_choose(rows: Rows) -> Floats:
    n, y = rows.trials, rows.died
    return np.asarray(gammaln(n + 1.0) - gammaln(y + 1.0) - gammaln(n - y + 1.0))


def log_likelihood(eta: Floats, rows: Rows, rho: Floats | None) -> Floats:
    kernel = log_kernel(eta, rows, rho)
    kernel += log_choose(rows)[:, None]
    return kernel


def score_and_information(eta: Floats, rows: Rows, rho: Floats | None) -> tuple[Floats, Floats]:
    """The log-likelihood's slope and its curvature, kept positive, at one `eta` a row."""
    h = 1e-3
    below, at, above = log_kernel(eta[:, None] + [-h, 0, h], rows, rho).T
    return (above - below) / (2 * h), np.maximum((2 * at - above - below) / h**2, 1e-12)


def count_table(eta: Floats, rows: Rows, rho: Floats | None, weights: Floats | None) -> Floats:
    """P(0 die), P(1 dies), ... for each row, mixed over the draws, until the rest is negligible.

    `weights` has the shape of `eta`; None weighs the draws equally.
    """
    log_mass = log_kernel(eta, replace(rows, died=np.zeros_like(rows.died)), rho)
    if weights is not None:
        log_mass += np.log(np.maximum(weights * eta.shape[1], 1e-300))
    log_q = _log_survival(_bounded(eta), rows)
    p = -np.expm1(log_q)
    state = [np.log(p) - log_q] if rho is None else [p, np.exp(log_q)]
    theta = None if rho is None else _theta(rho)
    live, n, left = np.arange(len(rows)), rows.trials.astype(float), np.ones(len(rows))
    columns: list[Floats] = []
    while len(live):
        k = len(columns)
        columns.append(np.zeros(len(rows)))
        columns[k][live] = np.exp(log_mass).mean(axis=1)
        left -= columns[k]
        going = (k < n) & ((left[live] > _TAIL) | (k == 0))
        if not going.all():
            live, n, log_mass = live[going], n[going], log_mass[going]
            state = [part[going] for part in state]
        if theta is None:
            log_mass += state[0]
        else:
            log_mass += np.log((state[0] + k * theta) / (state[1] + np.outer(n - k - 1, theta)))
        log_mass += np.log((n - k) / (k + 1))[:, None]
    return np.column_stack(columns)


def draw_deaths(eta: Floats, rows: Rows, rho: Floats | None, rng: np.random.Generator) -> Ints:
    p = mortality(eta, rows)
    if rho is not None:
        theta = _theta(rho)
        p = rng.beta(p / theta, np.maximum(1 - p, 1e-100) / theta)
    return rng.binomial(rows.trials[:, None], p)
