"""Whether a fit's draws can be trusted: ArviZ's R-hat and ESS, and divergences."""

import threading
from dataclasses import dataclass
from typing import Any

import numpy as np

from tsuga.arrays import Floats
from tsuga.models.parameters import Draws

RHAT_LIMIT = 1.01
MEASURES = ("rhat", "ess_bulk", "ess_tail")
_IMPORTING = threading.Lock()


@dataclass(frozen=True)
class Convergence:
    """The worst of a fit's diagnostics."""

    rhat_max: float
    ess_bulk_min: float
    ess_tail_min: float
    divergences: int

    def problems(self, n_draws: int) -> list[str]:
        """Empty for a clean fit. Shorter runs are held to the same share of their draws."""
        bulk, tail = min(1000, n_draws / 4), min(400, n_draws / 10)
        checks = {
            f"R-hat {self.rhat_max:.3f} is above {RHAT_LIMIT}": self.rhat_max <= RHAT_LIMIT,
            f"bulk ESS {self.ess_bulk_min:.0f} is below {bulk:.0f}": self.ess_bulk_min >= bulk,
            f"tail ESS {self.ess_tail_min:.0f} is below {tail:.0f}": self.ess_tail_min >= tail,
            f"divergent transitions: {self.divergences}": self.divergences == 0,
        }
        return [problem for problem, passed in checks.items() if not passed]


def arviz() -> Any:
    """ArviZ's functions on arrays. Threads that import it at once can see it half loaded."""
    with _IMPORTING:
        from arviz_stats.base import array_stats
    return array_stats


def _halves(chain: Floats) -> Floats:
    half = chain.shape[-1] // 2
    return chain[..., : 2 * half].reshape(-1, 2, half)


def diagnose(draws: Draws, chains: int) -> dict[str, Floats]:
    """Each parameter's MEASURES, on a last axis. A constant has none."""
    array_stats, result = arviz(), {}
    for name, values in draws.items():
        varies = np.ptp(values, axis=-1) != 0
        result[name] = np.full((*values.shape[:-1], len(MEASURES)), np.nan)
        if varies.any():
            by_chain = values[varies].reshape(-1, chains, values.shape[-1] // chains)
            # R-hat needs two chains; the halves of a single one still show drift.
            pairs = by_chain if chains > 1 else _halves(by_chain)
            measures = [
                array_stats.rhat(pairs),
                array_stats.ess(by_chain, method="bulk"),
                array_stats.ess(by_chain, method="tail", prob=(0.05, 0.95)),
            ]
            result[name][varies] = np.stack(measures, axis=-1)
    return result


def summarise(diagnostics: Draws, diverging: Floats) -> Convergence:
    table = np.concatenate([values.reshape(-1, len(MEASURES)) for values in diagnostics.values()])
    highest, lowest = np.fmax.reduce(table), np.fmin.reduce(table)
    return Convergence(float(highest[0]), float(lowest[1]), float(lowest[2]), int(diverging.sum()))
