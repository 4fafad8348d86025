"""PSIS alone, beside ArviZ, on 4,000 draws x 1,406 rows: `python benchmarks/psis.py`."""

import time
from collections.abc import Callable

import numpy as np
from arviz_stats.base import array_stats
from scipy.special import expit
from scipy.stats import binom

from tsuga.stats.psis import score_rows


def psis_times(
    repeats: int = 3, clock: Callable[[], float] = time.perf_counter
) -> dict[str, float]:
    """The best of `repeats` timings of each, in seconds.

    `tsuga` and `arviz` are both given r_eff. ArviZ only smooths the weights, while our time also
    covers elpd, its Monte Carlo error and WAIC. `tsuga_with_r_eff` estimates each row's r_eff too.
    """
    loglik = _binomial_loglik(rows=1406, chains=4, draws=1000)
    pooled_chains = loglik.reshape(len(loglik), -1)
    work = {
        "tsuga": lambda: score_rows(loglik, r_eff=1),
        "tsuga_with_r_eff": lambda: score_rows(loglik),
        "arviz": lambda: array_stats.psislw(pooled_chains, r_eff=1, axis=-1),
    }
    best = dict.fromkeys(work, np.inf)
    for _ in range(repeats):
        for name, run in work.items():
            start = clock()
            run()
            best[name] = min(best[name], clock() - start)
    return best


def _binomial_loglik(rows: int, chains: int, draws: int) -> np.ndarray:
    """Plots in 16 years, scored at mildly autocorrelated draws of each year's line."""
    rng = np.random.default_rng(1)
    year, trials, x = rng.integers(16, size=rows), rng.integers(1, 40, rows), rng.normal(size=rows)
    died = rng.binomial(trials, expit(rng.normal(-2 - 0.2 * x, 1)))
    noise = rng.normal(0, 0.1, (2, 16, chains, draws + 1))
    a, b = noise[..., 1:] + 0.3 * noise[..., :-1]
    p = expit(a[year] - 2 + (b[year] - 0.2) * x[:, None, None])
    return binom.logpmf(died[:, None, None], trials[:, None, None], p)


if __name__ == "__main__":
    seconds = psis_times()
    for name, taken in seconds.items():
        print(f"{name:<17} {taken:.3f} s  {seconds['arviz'] / taken:.1f} x ArviZ's speed")
