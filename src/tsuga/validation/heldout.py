"""Refit a model without some rows, and score those rows."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import logsumexp

from tsuga.arrays import Floats, Ints
from tsuga.data.rows import Rows
from tsuga.engine.fit import Fit
from tsuga.engine.pool import Pool
from tsuga.engine.sampling import fit_model
from tsuga.engine.settings import Sampler
from tsuga.prediction.density import first_rows, fit_logliks
from tsuga.validation.splits import Split


@dataclass(frozen=True)
class Refit:
    fit: Fit
    rows: Rows  # those left out, as the refit numbers and scales them
    index: Ints  # their places in the survey

    @property
    def unit_rows(self) -> Ints:
        """The place in the survey of each left-out unit's first row."""
        return self.index[first_rows(self.rows)]


def refit(pool: Pool, fit: Fit, split: Split, sampler: Sampler) -> Refit:
    rows = split.view(fit.rows)
    if fit.model.built_in:
        again = fit_model(pool, fit.model, fit.priors, rows.take(split.train), sampler)
    else:
        # Rows with no trees say nothing, yet keep any parameters that the program gives a row.
        emptied = replace(rows, trials=rows.trials * split.train, died=rows.died * split.train)
        again = fit_model(pool, fit.model, fit.priors, emptied, sampler, scored=rows)
    return Refit(again, rows.take(split.test), np.flatnonzero(split.test))


def log_predictive_density(fit: Fit, rows: Rows, seed: int) -> Floats:
    """Of each unit of rows that the fit has not seen."""
    totals = [logsumexp(block, axis=1) for block in fit_logliks(fit, rows, seed)]
    return np.asarray(np.concatenate(totals) - np.log(fit.n_draws))
