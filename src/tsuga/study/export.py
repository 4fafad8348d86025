"""Draws and pointwise log-likelihood as plain CSV, for R's packages posterior and loo."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from tsuga import limits
from tsuga.atomic import whole
from tsuga.data.survey import Survey
from tsuga.errors import InputError
from tsuga.fit.posterior import Posterior
from tsuga.predict.estimates import reported
from tsuga.spreadsheet import write_csv

_MOST_VALUES = 200_000_000  # of one model's log-likelihood, which is about 2 GB of text
_STARTS = {"draws": b".chain,.iteration,.draw,", "log_lik": b"log_lik["}


def export(survey: Survey, fits: Sequence[Posterior], folder: Path) -> list[Path]:
    """Only files that an earlier export wrote are replaced."""
    files = {(fit, kind): folder / f"{fit.name}_{kind}.csv" for fit in fits for kind in _STARTS}
    for (fit, kind), path in files.items():
        size = fit.n_draws * len(survey.rows.units)
        limits.refuse_above(_MOST_VALUES, size, "values to export", "Run with fewer --draws.")
        if path.exists():
            with path.open("rb") as file:
                if not file.read(30).lstrip(b'"').startswith(_STARTS[kind]):
                    raise InputError(f"{path} exists and is not an export. Choose another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    for fit in fits:
        with whole(files[fit, "draws"]) as partial:
            write_csv(_draws(survey, fit), partial)
        with whole(files[fit, "log_lik"]) as partial:
            _write_log_lik(survey, fit, partial)
    return list(files.values())


def _draws(survey: Survey, fit: Posterior) -> pd.DataFrame:
    """Under the names that parameters.csv uses."""
    parts = list(reported(fit, np.array([column.sd for column in survey.terms])))
    values = np.concatenate([draws.reshape(-1, fit.n_draws) for _, _, draws in parts])
    draw = np.arange(fit.n_draws)
    chain, iteration = np.divmod(draw, fit.n_draws // fit.chains)
    counters = pd.DataFrame({".chain": chain, ".iteration": iteration, ".draw": draw}) + 1
    names = [name for _, own, _ in parts for name in own]
    return pd.concat([counters, pd.DataFrame(values.T, columns=names)], axis=1)


def _write_log_lik(survey: Survey, fit: Posterior, path: Path) -> None:
    """A line per draw and a column per held-out unit, named by the unit's first line."""
    rows = fit.rows
    loglik = np.concatenate([b.astype(np.float32) for b in fit.logliks(rows.held_out, seed=0)])
    places = survey.locate(pd.DataFrame({"line": rows.line[rows.units.first]})).astype(str)
    names = [f"log_lik[{':'.join(place)}]" for place in places.to_numpy()]
    pd.DataFrame(columns=names).to_csv(path, index=False)
    with path.open("ab") as file:
        np.savetxt(file, loglik.T, "%.7g", ",")
