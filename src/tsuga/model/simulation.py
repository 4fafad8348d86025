"""Simulated surveys with known parameters, shaped like a hemlock inventory."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from tsuga import limits
from tsuga.data.rows import Rows
from tsuga.errors import InputError
from tsuga.model.families import BetaBinomial, Binomial
from tsuga.model.links import Logit
from tsuga.model.priors import Priors
from tsuga.seeds import stream

FIRST_YEAR = 1997
RAIN_MEAN, RAIN_SD = 1100.0, 170.0  # mm


def simulate(
    *,
    seed: int = 1,
    rows: int = 1400,
    groups: int = 16,
    trees: float = 9.0,
    intercept: float = -2.0,
    slope: float = -0.25,
    intercept_sd: float = 0.25,
    slope_sd: float = 0.3,
    rho: float = 0.35,
    intervals: Sequence[float] | None = None,
    plots: int = 0,
    plot_sd: float = 0.5,
) -> pd.DataFrame:
    """Simulate a survey that `read_survey` takes with no options, and labels as simulated.

    Parameters
    ----------
    seed : int
        The same seed gives the same survey.
    rows, groups : int
        The numbers of rows and of years. Years have very unequal numbers of rows.
    trees : float
        The trees in an average row.
    intercept, slope : float
        The logit of mortality in the average year, and its change per 170 mm of precipitation.
    intercept_sd, slope_sd : float
        Their standard deviations between years.
    rho : float
        The correlation between the trees of a row. With 0 the deaths are binomial.
    intervals : sequence of float, optional
        Census intervals in years. They add a column `interval`, and make the rates annual.
    plots : int
        The number of plots that share the rows, in a column `plot`.
    plot_sd : float
        The standard deviation between plots.

    Returns
    -------
    pandas.DataFrame

    Examples
    --------
    >>> list(tsuga.simulate(rows=20, groups=2).columns)
    ['n', 'died', 'year', 'tot_annual_pp', 'simulated']
    """
    _require(seed >= 0, "seed must be at least 0")
    _require(1 <= groups <= rows <= limits.ROWS, f"need 1 <= groups <= rows <= {limits.ROWS:,}")
    _require(1 <= trees <= 10_000, "trees must be from 1 to 10,000")
    _require(0 <= rho < 1, "rho must be at least 0 and below 1")
    _require(np.isfinite([intercept, slope]).all(), "intercept and slope must be finite")
    _require(min(intercept_sd, slope_sd, plot_sd) >= 0, "an sd cannot be negative")
    _require(0 <= plots < rows, "plots must be from 0 to fewer than rows")
    _require(all(years > 0 for years in intervals or ()), "intervals must be positive")
    rng = stream(seed, "simulate")
    sizes = 1 + rng.multinomial(rows - groups, rng.dirichlet(np.full(groups, 0.7)))
    group = np.repeat(np.arange(groups), sizes)
    x = np.sqrt(0.2) * rng.normal(size=groups)[group] + np.sqrt(0.8) * rng.normal(size=rows)
    rain = np.round(RAIN_MEAN + RAIN_SD * x, 1)
    a, b = rng.normal(intercept, intercept_sd, groups), rng.normal(slope, slope_sd, groups)
    eta = a[group] + b[group] * (rain - RAIN_MEAN) / RAIN_SD
    trials = rng.geometric(1 / trees, rows)
    columns = {"year": FIRST_YEAR + group, "tot_annual_pp": rain}
    if plots:
        columns["plot"] = 1 + rng.permutation(rows) % plots
        eta += rng.normal(0, plot_sd, plots)[columns["plot"] - 1]
    if intervals:
        columns["interval"] = rng.choice(np.asarray(intervals, dtype=float), rows)
    design = Rows(group, trials, 0 * trials, x[:, None], {}, columns.get("interval"))
    family = BetaBinomial(Priors().rho) if rho else Binomial()
    chance = Logit().chance(eta[:, None], design.years)
    died = family.draw(chance, design, {"rho": np.array([rho])}, rng)[:, 0]
    return pd.DataFrame({"n": trials, "died": died, **columns, "simulated": True})


def _require(condition: bool | np.bool_, rule: str) -> None:
    if not condition:
        raise InputError(f"Cannot simulate: {rule}.")
