"""A fitted model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from tsuga.arrays import Floats
from tsuga.data.rows import Rows
from tsuga.engine.diagnostics import Convergence, summarise
from tsuga.models import parameters
from tsuga.models.catalogue import Model
from tsuga.models.parameters import Draws
from tsuga.models.priors import Priors

if TYPE_CHECKING:
    from xarray import DataTree


@dataclass(frozen=True)
class History:
    """How the draws were obtained."""

    attempts: int
    sampler_rows: int  # fewer than the survey's when weighted rows stood in for it
    approximation_error: float  # their largest error at a kept draw, in nats
    stan_version: str


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """Posterior draws of one model. Arrays have the draws last, one chain after another."""

    model: Model
    priors: Priors
    rows: Rows
    chains: int
    draws: Draws  # the parameters
    stats: Draws  # deviance, and the sampler's diverging, energy and n_steps
    emitted: Draws  # Stan's own loglik and ppd_died, when it was asked for them
    diagnostics: Draws
    history: History
    labels: Mapping[str, Sequence[str]] = field(default_factory=dict)  # of groups, terms and plots

    def __repr__(self) -> str:
        state = "; ".join(self.problems) or "clean diagnostics"
        return f"<Fit {self.model.name}: {self.n_draws} draws in {self.chains} chains, {state}>"

    @property
    def n_draws(self) -> int:
        return len(self.stats["deviance"])

    @property
    def convergence(self) -> Convergence:
        return summarise(self.diagnostics, self.stats["diverging"])

    @property
    def problems(self) -> list[str]:
        return self.convergence.problems(self.n_draws)

    def thinned(self, most: int) -> Self:
        """At most `most` draws, for work whose cost grows with them and whose error is small."""
        return replace(
            self,
            chains=1,
            draws=parameters.thin(self.draws, most),
            stats=parameters.thin(self.stats, most),
            emitted=self.emitted and parameters.thin(self.emitted, most),
        )

    def emitted_at(self, name: str, rows: Rows) -> Floats:
        """Stan's own pointwise array at some of the survey's rows."""
        return self.emitted[name][np.searchsorted(self.rows.line, rows.line)]

    def dims(self, name: str) -> list[str]:
        """The names of a parameter's axes, draws aside."""
        rank = self.draws[name].ndim - 1
        if not self.model.built_in:
            return [f"{name}_dim_{axis}" for axis in range(rank)]
        axes = {"a": ["group"], "b": ["group", "term"], "u": ["plot"]}.get(name[0], [])
        return axes[len(axes) - rank :]

    def to_datatree(self, pointwise: bool = True) -> "DataTree":
        """The fit for any ArviZ function. `pointwise=False` leaves out the rows x draws arrays."""
        from tsuga.engine.datatree import to_datatree

        return to_datatree(self, pointwise)
