"""Whether a fit's draws can be trusted: R-hat, ESS and the sampler's own signs."""

import threading
from dataclasses import dataclass
from typing import Any

import numpy as np

from tsuga.arrays import Floats
from tsuga.model.draws import Draws, blocks
from tsuga.stats.convergence import convergence

RHAT_LIMIT, _ROUGH_RHAT = 1.01, 1.05
EBFMI_LIMIT = 0.2  # Betancourt's (2016) sign that the sampler cannot reach the tails
MEASURES = ("rhat", "ess_bulk", "ess_tail")
_IMPORTING = threading.Lock()


@dataclass(frozen=True)
class Convergence:
    """The worst of a fit's diagnostics. The last three cover every transition, kept or not."""

    rhat_max: float
    ess_bulk_min: float
    ess_tail_min: float
    divergences: int
    treedepth_hits: float  # transitions cut short at the deepest tree; NaN if not recorded
    ebfmi_min: float

    def problems(self, n_draws: int, rough: bool = False) -> list[str]:
        """Empty for a clean fit. Shorter runs are held to the same share of their draws.

        A `rough` fit only has to give a few averages, and no interval.
        """
        bulk, tail, rhat = min(1000, n_draws / 4), min(400, n_draws / 10), RHAT_LIMIT
        if rough:
            bulk, tail, rhat = min(100, n_draws / 10), 0, _ROUGH_RHAT
        problems = []
        if not self.rhat_max <= rhat:
            problems.append(f"R-hat {self.rhat_max:.3f} is above {rhat}")
        if not self.ess_bulk_min >= bulk:
            problems.append(f"bulk ESS {self.ess_bulk_min:.0f} is below {bulk:.0f}")
        if not self.ess_tail_min >= tail:
            problems.append(f"tail ESS {self.ess_tail_min:.0f} is below {tail:.0f}")
        if self.divergences:
            problems.append(f"divergent transitions: {self.divergences}")
        if self.ebfmi_min < EBFMI_LIMIT:
            problems.append(f"E-BFMI {self.ebfmi_min:.2f} is below {EBFMI_LIMIT}")
        return problems


def arviz() -> Any:
    """ArviZ's functions on arrays. Threads that import it at once can see it half loaded."""
    with _IMPORTING:
        from arviz_stats.base import array_stats
    return array_stats


def least_ebfmi(energy: Floats) -> float:
    """The least energy Bayesian fraction of missing information, from (chains, draws)."""
    with np.errstate(invalid="ignore"):
        return float(np.min(np.mean(np.diff(energy) ** 2, axis=1) / energy.var(axis=1)))


def diagnose(draws: Draws, chains: int) -> dict[str, Floats]:
    """Each parameter's MEASURES, on a last axis. A constant has none."""
    result = {}
    for name, values in draws.items():
        flat = values.reshape(-1, chains, values.shape[-1] // chains)
        measures = np.full((len(flat), len(MEASURES)), np.nan)
        varying = np.flatnonzero(np.ptp(flat, axis=(1, 2)) != 0)
        for block in blocks(len(varying), values.shape[-1]):
            measures[varying[block]] = convergence(flat[varying[block]])
        result[name] = measures.reshape(*values.shape[:-1], len(MEASURES))
    return result


def worst(diagnostics: Draws) -> tuple[float, float, float]:
    """The highest R-hat, and the lowest bulk and tail ESS."""
    table = np.concatenate([values.reshape(-1, len(MEASURES)) for values in diagnostics.values()])
    highest, lowest = np.fmax.reduce(table), np.fmin.reduce(table)
    return float(highest[0]), float(lowest[1]), float(lowest[2])
