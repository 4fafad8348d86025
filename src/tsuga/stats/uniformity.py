"""A simultaneous test and band for the ECDF of uniform values.

After Säilynoja, Bürkner and Vehtari (2022). At each point z the count of values up to z is
binomial. The statistic is the smallest tail probability of any of those counts, and the band
holds the counts whose tail probability exceeds its critical value. Tails are mid-p, counting half
of the count's own probability, so that the critical value soon stops depending on n.
"""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betainc, gammaln

from tsuga.arrays import Floats, Ints
from tsuga.errors import InputError
from tsuga.stats.arguments import with_axes

# The statistic's distribution has all but reached its limit by this many values.
_LARGEST_EXACT = 2000
_NEGLIGIBLE = 1e-12
_BISECTIONS = 20


@lru_cache(maxsize=64)
def ecdf_band(n: int, points: int = 100, level: float = 0.95) -> tuple[Floats, Floats, Floats]:
    """Points z inside (0, 1), and bounds that the ECDF of `n` uniform values keeps within.

    With probability `level`, lower <= mean(u <= z) <= upper at every z at once. The arrays are
    shared between calls, and read-only.
    """
    if n < 1 or not 0 < level < 1:
        raise InputError(f"A band needs n >= 1 and a level in (0, 1), not {n} and {level}.")
    z = _grid(points)
    inside, outside = (1 - level) / (4 * points + 1), 0.5
    for _ in range(_BISECTIONS):
        tail = math.sqrt(inside * outside)
        inside, outside = (tail, outside) if _p_value(tail, n, z) < 1 - level else (inside, tail)
    lower = _lowest_counts(inside, n, z)
    band = z, lower / n, (n - lower[::-1]) / n
    for array in band:
        array.flags.writeable = False
    return band


def uniformity_p(u: ArrayLike, points: int = 100) -> float:
    """The p-value of uniformity: below 1 - level when the ECDF leaves `ecdf_band`."""
    values = np.sort(with_axes(u, "sample", "values"))
    if not (values[0] >= -_NEGLIGIBLE and values[-1] <= 1 + _NEGLIGIBLE):
        raise InputError(
            f"The sample runs from {values[0]} to {values[-1]}. Pass values in [0, 1]."
        )
    n, z = len(values), _grid(points)
    counts = np.searchsorted(values, z, side="right")
    # The grid is symmetric, so the counts from above have the same distribution.
    tail = _lower_tail(np.minimum(counts, n - counts[::-1]), n, z).min()
    return _p_value(float(tail), n, z)


def _grid(points: int) -> Floats:
    if points < 1:
        raise InputError(f"The ECDF cannot be read at {points} points. Ask for at least 1.")
    return np.arange(1, points + 1) / (points + 1)


def _lower_tail(counts: Ints, n: int, z: Floats) -> Floats:
    """P(X < count) + P(X = count) / 2 for X ~ Binomial(n, z)."""
    both = np.array([counts - 1, counts])
    within = np.clip(both, 0, n - 1)
    cdf = np.where(both == within, betainc(n - within, within + 1, 1 - z), both == n)
    tail: Floats = cdf.mean(axis=0)
    return tail


def _lowest_counts(tail: float, n: int, z: Floats) -> Ints:
    """At each z, the smallest count whose lower tail probability exceeds `tail`."""
    reach = math.sqrt(-n * math.log(tail) / 2) + 2  # Hoeffding's bound
    below = np.maximum(n * z - reach, -1).astype(np.int64)
    above = np.minimum(n * z + reach, n).astype(np.int64)
    while (above - below > 1).any():
        middle = (below + above + 1) // 2
        exceeds = _lower_tail(middle, n, z) > tail
        below, above = np.where(exceeds, below, middle), np.where(exceeds, middle, above)
    return above


def _p_value(tail: float, n: int, z: Floats) -> float:
    """The chance that some count of a uniform sample has a tail probability of `tail` or less."""
    if tail < _NEGLIGIBLE:
        return 4 * len(z) * tail  # Bonferroni's bound, where 1 - coverage is lost to rounding
    if tail >= 0.5:
        return 1.0
    n = min(n, _LARGEST_EXACT)
    return max(tail, 1 - _coverage(tuple(_lowest_counts(tail, n, z).tolist()), n))


@lru_cache(maxsize=256)
def _coverage(lower: tuple[int, ...], n: int) -> float:
    """The chance that every count lies between `lower` and its mirror image.

    Uniform values are a Poisson process given its total. The process has independent increments,
    so the chance of each count that has stayed inside is carried forward by convolution.
    """
    rate = n / (len(lower) + 1)
    increment = _poisson(np.arange(int(rate + 10 * math.sqrt(rate)) + 20), rate)
    chance, first = np.ones(1), 0
    for low, mirrored in zip((*lower, n), (*lower[::-1], 0), strict=True):
        chance = np.convolve(chance, increment)[low - first : max(n - mirrored + 1 - first, 0)]
        first = low
        if not len(chance):
            return 0.0
    return float(chance[0] / _poisson(np.array([n]), n)[0])


def _poisson(counts: Ints, rate: float) -> Floats:
    mass: Floats = np.exp(counts * math.log(rate) - rate - gammaln(counts + 1))
    return mass
