"""Coordinates in which a posterior is nearly normal, as the four plain programs have them.

Scales are logged and shares are logits. Partially pooled effects and their means are standardised
given what is above them, as in stan/include/shrinkage.stan.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from tsuga.arrays import Floats
from tsuga.fit.accelerate.laplace import Laplace
from tsuga.model.draws import Draws, count, sum_by_draw
from tsuga.model.model import mean_and_sd
from tsuga.model.parameters import Parameter


@dataclass(frozen=True, eq=False)
class Coordinates:
    shapes: Mapping[Parameter, tuple[int, ...]]
    hat: Draws  # each effect as its own rows alone would estimate it
    info: Draws  # that estimate's precision

    @classmethod
    def of(cls, laplace: Laplace, without: Collection[str | None] = ()) -> Self:
        """`without` names factors whose pooled effects the caller integrates out."""
        pooled, precision = np.zeros(laplace.layout.size), laplace.tiers.precision
        for _, span in laplace.layout.pooled:
            pooled[span] = 1
        # An effect loses the information that it shares with other pooled effects on its rows.
        own = laplace.information.diagonal()
        variance = pooled / (own + precision)
        shared = laplace.information.power(2) @ variance - own**2 * variance
        info = pooled * np.maximum(own - shared, own / 20)
        hat = laplace.mode * (1 + pooled * precision / np.maximum(info, 1e-9))
        shapes = {
            p: p.shape(laplace.rows)
            for p in laplace.model.parameters
            if not (p.around and p.factor in without)
        }
        return cls(shapes, laplace.named(hat[:, None]), laplace.named(info[:, None]))

    def forward(self, draws: Draws) -> Floats:
        """(dimension, draws), with the first axis of each array running fastest, as in Stan."""
        parts = []
        for p in self.shapes:
            centre, sd = self._centre_and_spread(p, draws)
            free = ((p.prior.free(draws[p.name]) if p.prior else draws[p.name]) - centre) / sd
            parts.append(free.reshape(-1, count(draws), order="F"))
        return np.concatenate(parts)

    def backward(self, points: Floats) -> tuple[dict[str, Floats], Floats]:
        """The parameters, and the log Jacobian of the map to them."""
        draws: dict[str, Floats] = {}
        log_jacobian, start = np.zeros(points.shape[1]), 0
        for p, shape in self.shapes.items():
            size = int(np.prod(shape))
            free = points[start : start + size].reshape(*shape, -1, order="F")
            start += size
            centre, sd = self._centre_and_spread(p, draws)
            values = centre + sd * free
            values, log_slope = p.prior.constrain(values) if p.prior else (values, 0 * values)
            draws[p.name] = np.ascontiguousarray(values)
            log_jacobian += sum_by_draw(log_slope + np.log(sd))
        return draws, log_jacobian

    def _centre_and_spread(
        self, p: Parameter, draws: Draws
    ) -> tuple[Floats | float, Floats | float]:
        if p.around:
            mean, sd = mean_and_sd(p, draws)
            hat, info = self.hat[p.name], self.info[p.name]
            precision = info + sd**-2.0
            return mean + (hat - mean) * info / precision, precision**-0.5
        for effects in self.shapes:
            if p.prior and effects.around and effects.around[0] == p.name:
                hat, info = self.hat[effects.name], self.info[effects.name]
                prior_mean, prior_sd = p.prior.args
                weight = info / (1 + info * draws[effects.around[1]] ** 2)
                precision = weight.sum(axis=0) + prior_sd**-2.0
                pull = (weight * hat).sum(axis=0) + prior_mean / prior_sd**2
                return pull / precision, precision**-0.5
        return 0.0, 1.0
