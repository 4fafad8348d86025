"""Fitted models. `Posterior` is all that comparison, calibration and stacking ask of one."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from tsuga.arrays import Bools, Floats, Ints
from tsuga.data.rows import Rows
from tsuga.fit.datatree import build_tree
from tsuga.fit.diagnostics import Convergence
from tsuga.fit.problem import OwnProgram, Problem, Sampler
from tsuga.model.draws import Draws, blocks, thin
from tsuga.model.equation import equation
from tsuga.model.marginal import unit_logliks
from tsuga.model.model import Model
from tsuga.seeds import stream
from tsuga.stats.counts import histogram

if TYPE_CHECKING:
    from xarray import DataTree

# A sum takes a step for every possible count, so a row with more trees than this is simulated.
_MOST_SUMMED, _REPEATS = 1000, 20


@dataclass(frozen=True)
class History:
    """How the draws were obtained."""

    attempts: int
    sampler_rows: int  # fewer than the survey's when weighted rows stood in for it
    approximation_error: float  # their largest error at a kept draw, in nats
    stan_version: str
    program: str
    purpose: str = "estimates"
    lengthened: bool = False  # the last attempt added to the one before, and did not replace it


@dataclass(frozen=True, eq=False)
class Emitted:
    """The arrays that a Stan program wrote, with one line for each of `lines`."""

    lines: Ints
    loglik: Floats
    ppd_died: Ints

    def logliks(self, rows: Rows) -> Iterator[Floats]:
        at = np.searchsorted(self.lines, rows.line)
        return (self.loglik[at[run]] for run in blocks(len(rows), self.loglik.shape[1]))

    def deaths(self, rows: Rows) -> Ints:
        return self.ppd_died[np.searchsorted(self.lines, rows.line)]

    def thinned(self, most: int) -> Self:
        step = -(-self.loglik.shape[1] // most)
        return replace(self, loglik=self.loglik[:, ::step], ppd_died=self.ppd_died[:, ::step])


@dataclass(frozen=True, eq=False, repr=False)
class Posterior(ABC):
    """Posterior draws. Arrays have the draws last, one chain after another."""

    model: Model | OwnProgram
    rows: Rows
    chains: int
    draws: Draws  # the parameters
    stats: Draws  # the deviance, and the sampler's own statistics
    diagnostics: Draws
    convergence: Convergence
    history: History
    emitted: Emitted | None

    def __repr__(self) -> str:
        state = "; ".join(self.problems) or "clean diagnostics"
        return f"<Fit {self.name}: {self.n_draws} draws in {self.chains} chains, {state}>"

    @property
    def name(self) -> str:
        return self.model.name

    @property
    def n_draws(self) -> int:
        return len(self.stats["deviance"])

    @property
    def problems(self) -> list[str]:
        return self.convergence.problems(self.n_draws, rough=self.history.purpose == "scores")

    @property
    @abstractmethod
    def family(self) -> str: ...

    @abstractmethod
    def logliks(self, rows: Rows, seed: int) -> Iterator[Floats]:
        """The log-likelihood of the units of `rows`, in blocks of (units, draws)."""

    @abstractmethod
    def death_table(self, rows: Rows, seed: int, weights: Floats | None = None) -> Floats:
        """The predictive distribution of each row. `weights` (rows, draws) reweights the draws."""

    @abstractmethod
    def draw_deaths(self, rows: Rows, seed: int, rng: np.random.Generator) -> Ints:
        """(rows, draws). Rows of an unseen level share its effect, which `seed` fixes."""

    @abstractmethod
    def refit(self, rows: Rows, train: Bools, sampler: Sampler) -> Problem:
        """The same model on the `train` rows alone, able to score all of `rows`."""

    @abstractmethod
    def to_datatree(self, pointwise: bool = True) -> "DataTree":
        """The fit as a DataTree, for any ArviZ function.

        Parameters
        ----------
        pointwise : bool
            False leaves out the log-likelihood and the predicted deaths, which hold one value per
            row and draw. The log-likelihood has one value per held-out unit, with the unit's own
            effects integrated out, so that `arviz.loo` agrees with the comparison.

        Examples
        --------
        >>> study.fits["pooled"].to_datatree()["posterior"]["b"].dims
        ('chain', 'draw', 'term')
        """

    def thinned(self, most: int) -> Self:
        """At most `most` draws, for work whose cost grows with them and whose error is small."""
        return replace(
            self,
            chains=1,
            draws=thin(self.draws, most),
            stats=thin(self.stats, most),
            emitted=self.emitted and self.emitted.thinned(most),
        )


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Posterior):
    """A `Model`'s posterior. It scores any rows in NumPy, unless Stan was asked for the arrays."""

    model: Model

    def __str__(self) -> str:
        """The model's equation, terms and priors."""
        return equation(self.model, self.rows)

    @property
    def family(self) -> str:
        return self.model.family.name

    def logliks(self, rows: Rows, seed: int) -> Iterator[Floats]:
        if self.emitted:
            return self.emitted.logliks(rows)
        return unit_logliks(self.model, self.draws, rows, seed)

    def death_table(self, rows: Rows, seed: int, weights: Floats | None = None) -> Floats:
        if self.emitted:
            return histogram(self.emitted.deaths(rows), weights)
        large = rows.trials > _MOST_SUMMED
        if not large.any():
            chance = self.model.chance(self.draws, rows, seed)
            return self.model.family.table(chance, rows, self.draws, weights)
        if weights is None:
            weights = np.full((len(rows), self.n_draws), 1 / self.n_draws)
        table = np.zeros((len(rows), rows.trials.max() + 1))
        if not large.all():
            summed = self.death_table(rows.take(~large), seed, weights[~large])
            table[~large, : summed.shape[1]] = summed
        rng = stream(seed, "large rows", rows.line[0])
        died = [self.draw_deaths(rows.take(large), seed, rng) for _ in range(_REPEATS)]
        simulated = histogram(np.hstack(died), np.tile(weights[large], _REPEATS) / _REPEATS)
        table[large, : simulated.shape[1]] = simulated
        return table

    def draw_deaths(self, rows: Rows, seed: int, rng: np.random.Generator) -> Ints:
        return self.model.draw_deaths(self.draws, rows, rng, seed)

    def refit(self, rows: Rows, train: Bools, sampler: Sampler) -> Problem:
        return Problem(self.model, rows.take(train), sampler)

    def to_datatree(self, pointwise: bool = True) -> "DataTree":
        groups = {"posterior": self.draws, "sample_stats": self.stats}
        if pointwise:
            loglik = np.concatenate(list(self.logliks(self.rows.held_out, seed=0)))
            died = self.draw_deaths(self.rows, 0, np.random.default_rng(0))
            groups |= _pointwise(loglik, died)
            groups["log_prior"] = {"top_level": self.model.top_log_prior(self.draws)}
        return build_tree(groups, self.model.parameters, self.rows, self.chains, _attributes(self))


@dataclass(frozen=True, eq=False, repr=False)
class ProgramFit(Posterior):
    """The posterior of a user's own program, which is known only at the rows that it emitted."""

    model: OwnProgram
    emitted: Emitted

    @property
    def family(self) -> str:
        return "own"

    def logliks(self, rows: Rows, seed: int) -> Iterator[Floats]:
        return self.emitted.logliks(rows)

    def death_table(self, rows: Rows, seed: int, weights: Floats | None = None) -> Floats:
        return histogram(self.emitted.deaths(rows), weights)

    def draw_deaths(self, rows: Rows, seed: int, rng: np.random.Generator) -> Ints:
        return self.emitted.deaths(rows)

    def refit(self, rows: Rows, train: Bools, sampler: Sampler) -> Problem:
        # Rows with no trees say nothing, yet keep any parameters that the program gives a row.
        emptied = replace(rows, trials=rows.trials * train, died=rows.died * train)
        return Problem(self.model, emptied, sampler, scored=rows)

    def to_datatree(self, pointwise: bool = True) -> "DataTree":
        # Nothing could compute this program's arrays again, so they are always included.
        groups = {"posterior": self.draws, "sample_stats": self.stats}
        groups |= _pointwise(self.emitted.loglik, self.emitted.ppd_died)
        return build_tree(groups, (), self.rows, self.chains, _attributes(self))


def _pointwise(loglik: Floats, died: Ints) -> dict[str, Draws]:
    return {
        "log_likelihood": {"died": loglik},
        "posterior_predictive": {"died": died.astype(float)},
    }


def _attributes(fit: Posterior) -> dict[str, object]:
    history = vars(fit.history) | {"lengthened": int(fit.history.lengthened)}  # netCDF has no bool
    return {"model": fit.name, "problems": "; ".join(fit.problems) or "none", **history}
