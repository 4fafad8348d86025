"""The 50 x 50 map of success rates between polynomials: exact, against simulation.

    python benchmarks/success_map.py [--cells N]

Times are CPU seconds on one thread. Both simulations use SciPy's densities, factorised once for
each model. The plain loop is slow, so `--cells` runs it on a random sample of the 2,500 and scales
its time. Errors are measured against Imhof's integral by adaptive quadrature, which shares no code
with the package.
"""

import argparse
import time

import numpy as np
from scipy import integrate, linalg, stats
from threadpoolctl import threadpool_limits

from tsuga.overlap import Pair, even_design, polynomial, success_rate

DEGREES, POINTS, SIMULATIONS, NOISE_VARIANCE = range(1, 51), 50, 1_000, 0.5
CHECKED = 100  # cells


def exact_map():
    x = even_design(POINTS)
    return success_rate(Pair.grid([polynomial(degree).predictive(x) for degree in DEGREES]))


def simulated_rates(cells, one_cell):
    rng = np.random.default_rng(1)
    features = [np.vander(np.linspace(-1, 1, POINTS), degree + 1) for degree in DEGREES]
    densities = [stats.multivariate_normal(cov=covariance(degree)) for degree in DEGREES]
    return np.array([one_cell(features[i], densities[i], densities[j], rng) for i, j in cells])


def plain_loop(features, p, q, rng):
    return np.mean([vectorised(features, p, q, rng, size=1) for _ in range(SIMULATIONS)])


def vectorised(features, p, q, rng, size=SIMULATIONS):
    y = rng.standard_normal((size, features.shape[1])) @ features.T
    y += rng.normal(0, NOISE_VARIANCE**0.5, y.shape)
    return (1 + np.sign(p.logpdf(y) - q.logpdf(y)).sum() / size) / 2


def covariance(degree):
    features = np.vander(np.linspace(-1, 1, POINTS), degree + 1)
    return features @ features.T + NOISE_VARIANCE * np.eye(POINTS)


def imhof(i, j):
    """P(sum((ratio - 1) z^2) > sum(log ratio)), with QUADPACK's rule for an oscillating tail."""
    if i == j:
        return 0.5
    ratios = linalg.eigvalsh(covariance(DEGREES[i]), covariance(DEGREES[j]))
    scale = np.linalg.norm(ratios - 1)
    weights, frequency = (ratios - 1) / scale, np.log(ratios).sum() / scale / 2

    def envelope(u):
        return np.exp(-np.log(1 - 1j * weights * u).sum() / 2) / u

    head = integrate.quad(lambda u: (envelope(u) * np.exp(-1j * frequency * u)).imag, 0, 10)[0]
    cos = integrate.quad(lambda u: envelope(u).imag, 10, np.inf, weight="cos", wvar=frequency)[0]
    sin = integrate.quad(lambda u: envelope(u).real, 10, np.inf, weight="sin", wvar=frequency)[0]
    return 0.5 + (head + cos - sin) / np.pi


def timed(work, *arguments):
    start = time.process_time()
    return work(*arguments), time.process_time() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--cells", type=int, default=2_500, help="for the plain loop; default all")
    cells = np.random.default_rng(0).permutation(list(np.ndindex(len(DEGREES), len(DEGREES))))
    sample = cells[: max(parser.parse_args().cells, CHECKED)]
    reference = np.array([imhof(i, j) for i, j in cells[:CHECKED]])

    exact, seconds = timed(exact_map)
    results = {"exact": (exact[tuple(cells.T)], seconds)}
    results["1,000 simulations a cell, vectorised"] = timed(simulated_rates, cells, vectorised)
    results["1,000 simulations a cell, plain loop"] = timed(simulated_rates, sample, plain_loop)

    print(
        f"{'method':<38}{'cells run':>10}{'s a map':>10}{'x exact':>9}{'rms error':>11}{'worst':>9}"
    )
    for name, (rates, elapsed) in results.items():
        whole, error = elapsed * len(cells) / len(rates), np.abs(rates[:CHECKED] - reference)
        print(
            f"{name:<38}{len(rates):>10}{whole:>10.2f}{whole / seconds:>9.0f}"
            f"{np.sqrt(np.mean(error**2)):>11.1e}{error.max():>9.1e}"
        )
    print(f"Errors are over {CHECKED} random cells.")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
