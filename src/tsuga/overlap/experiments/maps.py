"""Success rates and overlap within each family of models."""

from dataclasses import asdict

import numpy as np
import pandas as pd

from tsuga.overlap.designs import even_design
from tsuga.overlap.experiments import families, grids
from tsuga.overlap.experiments.families import DESIGN
from tsuga.overlap.experiments.grids import Tables, cells, overlap_table, pair_grid, stacked
from tsuga.overlap.gaussian import Gaussian
from tsuga.overlap.linear import LinearModel, linear_model, log_bayes_factor
from tsuga.overlap.measures import kl_divergence
from tsuga.overlap.neural import train_network
from tsuga.overlap.pairs import Pair
from tsuga.overlap.scenarios import polynomial
from tsuga.overlap.success import mean_and_se, simulate_bayes_factor, success_rate, wins


def diversity(rng: np.random.Generator, draws: int = 20) -> Tables:
    """Signals drawn from each kind of prior."""
    waves = families.fourier(20, rng)["nested"][0]
    models = {
        **{f"A: slope near {a}°": m for a, m in families.angled_lines([-50, 0, 20, 60]).items()},
        **{f"B: degree {d}": polynomial(d, normalise="function") for d in (1, 3, 10, 50)},
        **{f"C: {2 * m} Fourier features": waves[m] for m in (1, 2, 5, 20)},
        **families.classes(rng),
    }
    del models["line"]  # B's first panel is one
    x, tables = even_design(201), {}
    for name, model in models.items():
        prior = model.predictive(x)
        signals = prior.mean + rng.standard_normal((draws, len(model.mean))) @ prior.loadings.T
        curves = {i: pd.DataFrame({"x": x[:, 0], "signal": f}) for i, f in enumerate(signals)}
        tables[name] = stacked(curves, "draw")
    return {"diversity": stacked(tables, "model")}


def gaussians(rng: np.random.Generator) -> Tables:
    """Every measure between one-dimensional Gaussians."""
    shapes = [(0, 0.5), (0, 1), (0, 3), (1, 0.5), (1, 1), (3, 1)]
    named = {f"N({mean}, {sd}²)": Gaussian.univariate(mean, sd) for mean, sd in shapes}
    y = np.linspace(-7, 7, 281)
    densities = {
        name: pd.DataFrame({"y": y, "density": np.exp(gaussian.log_density(y[:, None]))})
        for name, gaussian in named.items()
    }
    return {
        "gaussians": cells(named, named, grids.pair_columns(Pair.grid(list(named.values())))),
        "gaussians-densities": stacked(densities, "gaussian"),
    }


def classes(rng: np.random.Generator) -> Tables:
    """Lines with and without a bias, cubics, and two frozen networks."""
    models = families.classes(rng)
    return {"classes": overlap_table(models, models)}


def reuse(rng: np.random.Generator, simulations: int = 100) -> Tables:
    """A true cubic against networks trained on the data that are scored, and on other data."""
    cubic, rows = polynomial(3), []
    ys = cubic.predictive(DESIGN).sample(simulations, rng)
    for width in families.WIDTHS:
        networks = [linear_model(train_network(DESIGN, y, width, rng=rng)) for y in ys]
        for training, scored in {"other data": np.roll(ys, 1, axis=0), "scored data": ys}.items():
            margins = np.array(
                [
                    log_bayes_factor(cubic, n, DESIGN, y)
                    for n, y in zip(networks, scored, strict=True)
                ]
            )
            rows.append((f"network {width}", training, *mean_and_se(wins(margins))))
    return {"reuse": pd.DataFrame(rows, columns=["rival", "training", "success_rate", "se"])}


def polynomials(rng: np.random.Generator) -> Tables:
    """Full, even and odd polynomials to degree 50, and the low degrees under three priors."""
    full, (even, odd) = families.polynomials(range(1, 51)), families.parities(50)
    maps = {
        "full against full": overlap_table(full, full),
        "even against odd": overlap_table(even, odd),
        "odd against even": overlap_table(odd, even),
    }
    low = {
        "unit weights": families.polynomials(range(1, 11)),
        "weight variances sum to 1": families.polynomials(range(1, 11), "weights"),
        "signal variance 1": families.polynomials(range(1, 11), "function"),
    }
    return {
        "polynomials": stacked(maps, "bases"),
        "polynomials-low": stacked({k: overlap_table(f, f) for k, f in low.items()}, "prior"),
    }


def angles(rng: np.random.Generator) -> Tables:
    """Lines whose slope priors are centred on different angles."""
    lines = families.angled_lines()
    return {"angles": overlap_table(lines, lines)}


def fourier(rng: np.random.Generator, count: int = 20, repeats: int = 20) -> Tables:
    """Nested, overlapping and disjoint Fourier models: one draw of frequencies, and the mean."""
    draws, tables = [families.fourier(count, rng) for _ in range(repeats)], {}
    for relation, (true, rival) in draws[0].items():
        mean = np.mean([success_rate(pair_grid(*draw[relation])) for draw in draws], axis=0)
        tables[relation] = overlap_table(true, rival).assign(mean_success_rate=mean.ravel())
    return {"fourier": stacked(tables, "relation")}


def log_bayes_factors(rng: np.random.Generator, simulations: int = 1_000) -> Tables:
    """The closed-form mean log Bayes factor and the exact success rate, beside simulation."""

    def simulate(true: LinearModel, rival: LinearModel) -> dict[str, float]:
        p, q = true.predictive(DESIGN), rival.predictive(DESIGN)
        return asdict(simulate_bayes_factor(p, q, simulations, rng))

    contests = {
        "angled lines": (families.angled_lines(range(-45, 46, 10)),) * 2,
        "polynomials": (families.polynomials(range(1, 11), "function"),) * 2,
        "overlapping Fourier": families.fourier(10, rng)["overlapping"],
    }
    tables = {}
    for name, (true, rival) in contests.items():
        pair = pair_grid(true, rival)
        exact = {"expected_log_bayes_factor": kl_divergence(pair), "exact_rate": success_rate(pair)}
        simulated = pd.DataFrame([simulate(p, q) for p in true.values() for q in rival.values()])
        tables[name] = cells(true, rival, exact).join(simulated)
    return {"log-bayes-factors": stacked(tables, "family")}
