"""The migration of a run saved in format 1, whose results were kept only in its CSV tables.

Those may since have been sorted or saved again, so their order is restored and they are held
against each other and against the draws. Effects and group rates are computed afresh.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import MISSING, fields
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tsuga.cmdstan.program import Program
from tsuga.data.contrasts import contrasts
from tsuga.data.format1 import load_format_1
from tsuga.data.rows import Rows
from tsuga.fit.posterior import Fit, History, Posterior
from tsuga.fit.problem import OwnProgram, Sampler
from tsuga.model.model import Model
from tsuga.model.presets import presets
from tsuga.model.priors import choose_priors
from tsuga.predict.effects import effects
from tsuga.predict.rates import group_rates
from tsuga.record.findings import KINDS, Findings
from tsuga.record.record import Provenance, Record
from tsuga.record.request import Request
from tsuga.results import ENSEMBLE, Result
from tsuga.spreadsheet import read_csv
from tsuga.study.saved_draws import read_fit

_TEXT = ("model", "plot", "parameter", "warning")
# Tables with many lines for each model, and the column that orders those.
_BY_MODEL = {"pointwise": "line", "predictions": "line", "pit": "pit", "rootogram": "died"}
_BEST_FIRST = {"comparison": "elpd_loo", "cv": "elpd", "evidence": "log_evidence"}


def migrate(folder: Path, manifest: Mapping[str, Any]) -> Record:
    survey, priors = load_format_1(folder), choose_priors(manifest["priors"], annual=False)
    own = {name: OwnProgram(Program(name, text), priors) for name, text in manifest["stan"].items()}
    known: dict[str, Model | OwnProgram] = {**presets(priors, survey.rows), **own}
    sampler = Sampler(*(manifest[key] for key in ("seed", "chains", "draws", "pointwise")))
    request = Request(
        tuple(known[n] for n in manifest["models"]), priors, sampler, manifest["repair"]
    )
    fits = {m.name: _fit(folder, m, survey.rows, manifest["fits"][m.name]) for m in request.models}
    results: dict[str, Any] = {"groups": (), "effects": ()}
    for name in set(manifest["tables"]) & set(KINDS) - set(results):
        with _naming(f"{name}.csv"):
            results[name] = _results(name, _table(folder, name, fits))
    provenance = Provenance(manifest["run_id"], manifest["versions"], manifest["timings"])
    record = Record(survey, request, fits, Findings(**results), provenance)
    _require_consistent(record)
    return record.with_findings(
        groups=tuple(map(group_rates, record.built_in)),
        effects=effects(record.built_in, record.weights(record.built_in), contrasts(survey)),
    )


@contextmanager
def _naming(file: str) -> Iterator[None]:
    try:
        yield
    except (OSError, LookupError, TypeError, ValueError) as error:
        raise ValueError(f"{file} is not the file that was saved ({error})") from error


def _fit(folder: Path, model: Model | OwnProgram, rows: Rows, saved: dict[str, Any]) -> Posterior:
    keys = ("attempts", "sampler_rows", "approximation_error", "stan_version")
    history = History(**{key: saved[key] for key in keys}, program="not recorded")
    with _naming(f"draws/{model.name}.nc"):
        fit = read_fit(folder, model, rows, None, history)
        if isinstance(fit, Fit):
            loglik = fit.model.total_loglik(fit.draws, rows)
        else:
            loglik = np.concatenate(list(fit.logliks(rows, 0))).sum(axis=0)
        if not np.allclose(loglik, -fit.stats["deviance"] / 2, rtol=1e-7, atol=1e-2):
            raise ValueError("its draws do not give its deviance")
    return fit


def _table(folder: Path, name: str, fits: Mapping[str, Posterior]) -> pd.DataFrame:
    """In its original order, and with the columns that format 1 lacked."""
    table = read_csv(folder / f"{name}.csv", text=_TEXT).fillna({"warning": ""})
    if "model" in table and len(table):
        order = [*fits, ENSEMBLE]
        table = table.iloc[np.argsort([order.index(m) for m in table["model"]], kind="stable")]
    if name in _BEST_FIRST:
        table = table.sort_values(_BEST_FIRST[name], ascending=False, kind="stable")
    if name == "cv":
        table = table.sort_values("scheme", kind="stable")
    if name == "comparison":
        ebfmi = [fits[model].convergence.ebfmi_min for model in table["model"]]
        table = table.assign(treedepth_hits=np.nan, ebfmi_min=ebfmi)
    if name == "calibration":  # with plots, one row stood for each
        rows = next(iter(fits.values())).rows
        table = table.assign(rows=len(rows.units))
        if rows.single_trees:
            table[["coverage", "coverage_expected", "coverage_p", "zeros_p"]] = np.nan
    return table


def _results(name: str, table: pd.DataFrame) -> tuple[Result, ...]:
    kind = KINDS[name]
    columns = [f.name for f in fields(kind) if f.default is MISSING or f.name in table]
    if name not in (*_BY_MODEL, "parameters"):
        return tuple(kind(*line) for line in table[columns].itertuples(index=False))
    results = []
    for model, lines in table.groupby("model", sort=False):
        lines = lines.sort_values(_BY_MODEL[name]) if name in _BY_MODEL else lines
        arrays = {column: np.array(lines[column].tolist()) for column in columns}
        results.append(kind(**(arrays | {"model": model})))
    return tuple(results)


def _require_consistent(record: Record) -> None:
    comparison, totals = record.findings.comparison, {}
    with _naming("pointwise.csv"):
        for scores in record.findings.pointwise:
            totals[scores.model] = scores.elpd_loo.sum()
            if len(scores.line) != len(record.survey.rows.units):
                raise ValueError("it has lost or gained lines")
    with _naming("comparison.csv"):
        if sorted(line.model for line in comparison) != sorted(record.fits):
            raise ValueError("it has lost or gained lines")
        for line in comparison:
            deviance = record.fits[line.model].stats["deviance"].mean()
            gap = totals[line.model] - max(totals.values())
            listed = line.mean_deviance, line.elpd_loo, line.elpd_diff
            if not np.allclose(listed, [deviance, totals[line.model], gap], rtol=1e-6, atol=1e-3):
                raise ValueError(f"it disagrees with pointwise.csv or draws/{line.model}.nc")
