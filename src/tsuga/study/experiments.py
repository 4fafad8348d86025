"""Run an experiment on overlapping models, and write its tables and figures to a folder."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tsuga.atomic import whole
from tsuga.errors import InputError
from tsuga.overlap.experiments import maps, predictors, selection, sweeps
from tsuga.overlap.experiments.grids import Tables
from tsuga.overlap.figures import charts
from tsuga.overlap.figures import maps as heat_maps
from tsuga.overlap.figures.labels import Figures
from tsuga.overlap.requirements import require_count
from tsuga.spreadsheet import write_csv
from tsuga.theme import write_figure

EXPERIMENTS: dict[
    str, tuple[Callable[[np.random.Generator], Tables], Callable[[Tables], Figures]]
] = {
    "diversity": (maps.diversity, charts.diversity),
    "gaussians": (maps.gaussians, lambda t: heat_maps.gaussians(t) | charts.densities(t)),
    "classes": (maps.classes, heat_maps.classes),
    "reuse": (maps.reuse, charts.reuse),
    "polynomials": (maps.polynomials, heat_maps.polynomials),
    "angles": (maps.angles, heat_maps.angles),
    "fourier": (maps.fourier, heat_maps.fourier),
    "log-bayes-factors": (maps.log_bayes_factors, heat_maps.log_bayes_factors),
    "measures": (predictors.measures, charts.measures),
    "points": (sweeps.points, charts.points),
    "ranges": (sweeps.ranges, charts.ranges),
    "dimensions": (sweeps.dimensions, charts.dimensions),
    "criteria": (selection.criteria, charts.criteria),
}


class Experiment(NamedTuple):
    """An experiment's tables and figures, by the stems of their file names."""

    tables: Tables
    figures: Figures

    def save(self, folder: str | Path) -> None:
        """Write CSV files, and PNG and PDF files under `figures/`. Other files are left alone."""
        out = Path(folder)
        (out / "figures").mkdir(parents=True, exist_ok=True)
        # Nothing is replaced until all is written, so a failure leaves earlier results whole.
        with ExitStack() as files:
            for name, table in self.tables.items():
                write_csv(table, files.enter_context(whole(out / f"{name}.csv")))
            for name, plot in self.figures.items():
                png = files.enter_context(whole(out / "figures" / f"{name}.png"))
                pdf = files.enter_context(whole(out / "figures" / f"{name}.pdf"))
                write_figure(plot, png, pdf)


def run_experiment(name: str, seed: int = 1) -> Experiment:
    """Run one experiment on Bayes factors between overlapping models.

    Parameters
    ----------
    name : str
        One of the experiments that `tsuga overlap --help` lists.
    seed : int
        Fixes the random models and data.

    Returns
    -------
    Experiment
        Its `tables` and plotnine `figures` by name. `save(folder)` writes them.

    Examples
    --------
    >>> from tsuga.study.experiments import run_experiment
    >>> table = run_experiment("gaussians").tables["gaussians"].set_index(["true", "rival"])
    >>> print(table.loc[("N(0, 1²)", "N(1, 1²)"), "success_rate"].round(3))
    0.691
    """
    if name not in EXPERIMENTS:
        raise InputError(f"There is no experiment {name!r}; choose from {', '.join(EXPERIMENTS)}.")
    require_count(seed, "The seed", least=0)
    compute, draw = EXPERIMENTS[name]
    tables = compute(np.random.default_rng(seed))
    return Experiment(tables, draw(tables))
