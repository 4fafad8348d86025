"""Gaussian basis models: exact Bayes factors, their success rates, and measures of overlap."""

from tsuga.overlap.bases import Basis, Fourier, Polynomial
from tsuga.overlap.designs import even_design, random_design
from tsuga.overlap.gaussian import Gaussian
from tsuga.overlap.linear import LinearModel, linear_model, log_bayes_factor
from tsuga.overlap.measures import (
    bhattacharyya_distance,
    cross_entropy,
    error_bounds,
    expected_log_bayes_factor,
    kl_divergence,
    log_expected_density,
    normed_cross_entropy,
    posterior_cross_entropy,
    support_overlap,
    symmetrised,
    total_variation,
)
from tsuga.overlap.neural import Neural, train_network
from tsuga.overlap.pairs import Pair
from tsuga.overlap.scenarios import angled_line, fourier_bases, line, polynomial
from tsuga.overlap.structure import (
    fourier_variances,
    nestedness,
    principal_angles,
    taylor_variances,
    variance_similarity,
)
from tsuga.overlap.success import Simulation, simulate_bayes_factor, success_rate

__all__ = [
    "Basis",
    "Fourier",
    "Gaussian",
    "LinearModel",
    "Neural",
    "Pair",
    "Polynomial",
    "Simulation",
    "angled_line",
    "bhattacharyya_distance",
    "cross_entropy",
    "error_bounds",
    "even_design",
    "expected_log_bayes_factor",
    "fourier_bases",
    "fourier_variances",
    "kl_divergence",
    "line",
    "linear_model",
    "log_bayes_factor",
    "log_expected_density",
    "nestedness",
    "normed_cross_entropy",
    "polynomial",
    "posterior_cross_entropy",
    "principal_angles",
    "random_design",
    "simulate_bayes_factor",
    "success_rate",
    "support_overlap",
    "symmetrised",
    "taylor_variances",
    "total_variation",
    "train_network",
    "variance_similarity",
]
