"""The marginal likelihood of a fit, by bridge sampling."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, log_expit, logit

from tsuga.arrays import Floats
from tsuga.engine.fit import Fit
from tsuga.models import parameters
from tsuga.models.laplace import Laplace, approximate
from tsuga.models.parameters import Draws, sum_by_draw
from tsuga.prediction.density import unit_logliks
from tsuga.prediction.unseen import in_unseen_plots
from tsuga.seeds import stream
from tsuga.stats.bridge import Bridge, log_evidence


@dataclass(frozen=True)
class _Coordinates:
    """A map from the parameters to a space where the posterior is nearly normal.

    Scales are logged, rho is a logit and group effects are standardised given what they depend on.
    Plot effects are integrated out, so that the dimension does not grow with the plots.
    """

    shapes: dict[str, tuple[int, ...]]
    guide: Laplace

    def _location_scale(self, name: str, draws: Draws) -> tuple[Floats, Floats]:
        if name == "b":
            return self.guide.slopes.shrunk(draws["b_mu"], draws["b_sig"])
        tilt = (self.guide.x_bar[..., None] * draws["b"]).sum(axis=1)
        centre, sd = self.guide.intercepts.shrunk(draws["a_mu"] + tilt, draws["a_sig"])
        return centre - tilt, sd

    @property
    def _pooled(self) -> list[str]:
        return [name for name in ("b", "a") if f"{name}_sig" in self.shapes]

    def forward(self, draws: Draws) -> Floats:
        """(draws, dimension)."""
        free = {name: draws[name] for name in self.shapes}
        for name, values in free.items():
            if name in self._pooled:
                centre, sd = self._location_scale(name, draws)
                free[name] = (values - centre) / sd
            elif name.endswith("_sig") or name == "rho":
                free[name] = logit(values) if name == "rho" else np.log(values)
        size = parameters.count(draws)
        return np.concatenate([values.reshape(-1, size) for values in free.values()]).T

    def backward(self, points: Floats) -> tuple[Draws, Floats]:
        """The parameters, and the log Jacobian of the map to them."""
        ends = np.cumsum([np.prod(shape, dtype=int) for shape in self.shapes.values()])
        parts = np.split(np.ascontiguousarray(points.T), ends[:-1])
        draws, log_jacobian = {}, np.zeros(len(points))
        for (name, shape), part in zip(self.shapes.items(), parts, strict=True):
            draws[name] = free = part.reshape(*shape, len(points))
            if name == "rho":
                draws[name] = expit(free)
                log_jacobian += log_expit(free) + log_expit(-free)
            elif name.endswith("_sig"):
                draws[name] = np.exp(free)
                log_jacobian += sum_by_draw(free)
        for name in self._pooled:
            centre, sd = self._location_scale(name, draws)
            draws[name] = centre + sd * draws[name]
            log_jacobian += sum_by_draw(np.log(sd))
        return draws, log_jacobian


def marginal_likelihood(fit: Fit, seed: int) -> Bridge:
    """log p(data | model), with every constant of the prior and of the likelihood."""
    shapes = {name: values.shape[:-1] for name, values in fit.draws.items() if name != "u"}
    coordinates = _Coordinates(shapes, approximate(fit.model, fit.priors, fit.rows))

    def log_density(points: Floats) -> Floats:
        draws, total = coordinates.backward(points)
        total += parameters.log_prior(draws, fit.model, fit.priors)
        for block in unit_logliks(draws, in_unseen_plots(fit.rows), seed):
            total += block.sum(axis=0)
        return total

    points = coordinates.forward(fit.draws)
    by_chain = points.reshape(fit.chains, -1, points.shape[1])
    return log_evidence(by_chain, log_density, stream(seed, "bridge", fit.model.name))
