"""The table that compares the models, and the one that holds each unit's score."""

from collections.abc import Sequence
from dataclasses import asdict

import numpy as np
import pandas as pd

from tsuga.engine.fit import Fit
from tsuga.errors import InputError
from tsuga.models import parameters
from tsuga.models.laplace import maximum_likelihood
from tsuga.prediction.density import first_rows
from tsuga.seeds import stream
from tsuga.stats import information, weights
from tsuga.stats.totals import differences, total
from tsuga.validation.loo import METHODS, Loo

COLUMNS = [
    "model",
    "mean_deviance",
    "aic",
    "bic",
    "dic",
    "p_dic",
    "lppd",
    "waic",
    "p_waic",
    "elpd_loo",
    "se_elpd_loo",
    "p_loo",
    "looic",
    "elpd_diff",
    "se_diff",
    "n_high_k",
    "n_repaired",
    "weight_akaike",
    "weight_pseudo_bma",
    "weight_stacking",
    "rhat_max",
    "ess_bulk_min",
    "ess_tail_min",
    "divergences",
    "p_v",
    "se_waic",
    "mcse_elpd_loo",
    "family",
    "warning",
]


def deviance_criteria(fit: Fit) -> dict[str, float]:
    """AIC, BIC and DIC; NaN where they are undefined."""
    deviance = fit.stats["deviance"]
    # The posterior mean of a user's own parameters cannot be put back into their likelihood.
    result = {"mean_deviance": deviance.mean(), "p_v": deviance.var(ddof=1) / 2}
    result |= dict.fromkeys(("aic", "bic", "dic", "p_dic"), np.nan)
    if fit.model.built_in:
        at_mean = parameters.total_loglik(parameters.posterior_mean(fit.draws), fit.rows)
        result |= asdict(information.dic(deviance, information.deviance(at_mean)))
    if best := maximum_likelihood(fit.model, fit.rows):
        result |= {"aic": information.aic(*best), "bic": information.bic(*best, len(fit.rows))}
    return result


def _warning(loo: Loo) -> str:
    problems = loo.fit.problems
    if loo.unconverged:
        problems.append(f"refits that did not converge: {loo.unconverged}")
    return "; ".join(problems)


def _line(loo: Loo, criteria: dict[str, float]) -> dict[str, object]:
    elpd, se = total(loo.elpd)
    elpd_waic, se_waic = total(loo.psis.elpd_waic)
    return {
        "model": loo.fit.model.name,
        **criteria,
        "lppd": loo.psis.lppd.sum(),
        "waic": -2 * elpd_waic,
        "se_waic": 2 * se_waic,
        "p_waic": loo.psis.p_waic.sum(),
        "elpd_loo": elpd,
        "se_elpd_loo": se,
        "mcse_elpd_loo": np.sqrt(np.sum(loo.mcse**2)),
        "p_loo": loo.psis.lppd.sum() - elpd,
        "looic": -2 * elpd,
        "n_high_k": len(loo.high_k),
        "n_repaired": np.count_nonzero(loo.method[loo.high_k]),
        **asdict(loo.fit.convergence),
        "family": loo.fit.model.family,
        "warning": _warning(loo),
    }


def _require_same_rows(loos: Sequence[Loo]) -> None:
    first = loos[0].fit
    for fit in (loo.fit for loo in loos[1:]):
        if not all(
            np.array_equal(getattr(fit.rows, name), getattr(first.rows, name))
            for name in ("line", "trials", "died")
        ):
            raise InputError(
                f"{first.model.name} ({len(first.rows)} rows) and {fit.model.name} "
                f"({len(fit.rows)} rows) were not fitted to the same rows in the same order. "
                "Fit them in one run."
            )


def compare(loos: Sequence[Loo], criteria: Sequence[dict[str, float]], seed: int) -> pd.DataFrame:
    """One line a model, the best elpd first."""
    _require_same_rows(loos)
    elpd = np.column_stack([loo.elpd for loo in loos])
    table = pd.DataFrame(map(_line, loos, criteria))
    table["elpd_diff"], table["se_diff"] = differences(elpd)
    table["weight_akaike"] = weights.akaike_weights(table["looic"])
    table["weight_pseudo_bma"] = weights.pseudo_bma_weights(elpd, stream(seed, "bootstrap"))
    table["weight_stacking"] = weights.stacking_weights(elpd)
    return table[COLUMNS].sort_values("elpd_loo", ascending=False, kind="stable", ignore_index=True)


def pointwise_table(loos: Sequence[Loo], plots: Sequence[str]) -> pd.DataFrame:
    """One line a model and unit. A plot is listed under its first line."""
    rows = loos[0].fit.rows
    units = rows.take(first_rows(rows))
    columns = {
        "model": pd.Index([loo.fit.model.name for loo in loos]).repeat(len(units)),
        "line": np.tile(units.line, len(loos)),
        "elpd_loo": np.concatenate([loo.elpd for loo in loos]),
        "pareto_k": np.concatenate([loo.psis.pareto_k for loo in loos]),
        "method": pd.Index(METHODS)[np.concatenate([loo.method for loo in loos])],
        "mcse": np.concatenate([loo.mcse for loo in loos]),
        "r_eff": np.concatenate([loo.psis.r_eff for loo in loos]),
    }
    if units.plot is not None:
        columns["plot"] = pd.Index(plots)[np.tile(units.plot, len(loos))]
    return pd.DataFrame(columns)
