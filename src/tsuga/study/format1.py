"""The migration of a run saved in format 1, whose results were kept only in its CSV tables.

Those may since have been sorted or saved again, so their order is restored and they are held
against each other and against the draws. A comparison that fails this is computed afresh, and so
always are effects, rates and curves. Format 1 kept no residuals.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import MISSING, fields, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from tsuga.check import faults
from tsuga.cmdstan.program import Program
from tsuga.compare.comparison import Comparison, compare, deviance_criteria
from tsuga.compare.loo import UnitScores, plain_loo, psis_scores
from tsuga.data.format1 import load_format_1
from tsuga.data.rows import Rows
from tsuga.fit.jobs import running
from tsuga.fit.posterior import Fit, History, Posterior
from tsuga.fit.problem import OwnProgram, Sampler
from tsuga.model.model import Model
from tsuga.model.presets import presets
from tsuga.model.priors import choose_priors
from tsuga.record.findings import KINDS, Findings
from tsuga.record.record import Provenance, Record
from tsuga.record.request import Request
from tsuga.results import ENSEMBLE, Result
from tsuga.spreadsheet import read_csv
from tsuga.stats.totals import differences
from tsuga.stats.weights import stacking_weights
from tsuga.study.mortality import mortality_findings
from tsuga.study.saved_draws import read_fit

R = TypeVar("R", bound=Result)
_TEXT = ("model", "plot", "parameter", "warning")
# Tables with many lines for each model, and the column that orders those.
_BY_MODEL = {"predictions": "line", "pit": "pit", "rootogram": "died", "parameters": None}
_BEST_FIRST = {"comparison": "elpd_loo", "cv": "elpd", "evidence": "log_evidence"}


def migrate(folder: Path, manifest: Mapping[str, Any]) -> Record:
    survey, priors = load_format_1(folder), choose_priors(manifest["priors"], annual=False)
    own = {name: OwnProgram(Program(name, text), priors) for name, text in manifest["stan"].items()}
    known: dict[str, Model | OwnProgram] = {**presets(priors, survey.rows), **own}
    sampler = Sampler(*(manifest[key] for key in ("seed", "chains", "draws", "pointwise")))
    request = Request(
        tuple(known[n] for n in manifest["models"]),
        priors,
        sampler,
        manifest["repair"],
        presets=tuple(name for name in manifest["models"] if name not in own),
    )
    fits = {
        model.name: _fit(folder, model, survey.rows, sampler, manifest["fits"][model.name])
        for model in request.models
    }
    results: dict[str, Any] = dict.fromkeys(
        ("groups", "effects", "mortality", "curves", "contrasts"), ()
    )
    scores = _unit_scores(folder, fits, survey.rows)
    if not (comparison := _saved_comparison(folder, fits, scores)):
        comparison, scores = _compared_afresh(fits, scores, sampler.seed)
    results |= {"comparison": comparison, "pointwise": tuple(scores.values())}
    for name in (set(manifest["tables"]) & set(KINDS)) - set(results):
        with _naming(f"{name}.csv"):
            results[name] = _results(name, _table(folder, name, fits))
    provenance = Provenance(manifest["run_id"], manifest["versions"], manifest["timings"])
    totals = faults.of_totals(results["calibration"][-1], results["pit"][-1], request.level)
    findings = Findings(**results, checks=faults.checks(list(totals)))
    record = Record(survey, request, fits, findings, provenance)
    own_fits, ranked = record.built_in, [line.model for line in findings.comparison]
    with running(progress=False) as runner:
        rates = mortality_findings(
            runner, survey, own_fits, record.weights(own_fits), ranked, request
        )
    return record.with_findings(**rates)


@contextmanager
def _naming(file: str) -> Iterator[None]:
    try:
        yield
    except (OSError, LookupError, TypeError, ValueError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise ValueError(f"{file} is not the file that was saved ({cause})") from error


def _fit(
    folder: Path, model: Model | OwnProgram, rows: Rows, sampler: Sampler, saved: dict[str, Any]
) -> Posterior:
    keys = ("attempts", "sampler_rows", "approximation_error", "stan_version")
    history = History(**{key: saved[key] for key in keys}, program="not recorded")
    with _naming(f"draws/{model.name}.nc"):
        fit = read_fit(folder, model, rows, None, history)
        if fit.n_draws < sampler.chains * sampler.draws:
            raise ValueError("it has lost draws")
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
    rows = next(iter(fits.values())).rows
    if "model" in table and len(table):
        order = [*fits, ENSEMBLE]
        table = table.iloc[np.argsort([order.index(m) for m in table["model"]], kind="stable")]
    if name in _BEST_FIRST:
        table = table.sort_values(_BEST_FIRST[name], ascending=False, kind="stable")
    if name in ("cv", "comparison"):
        table = table.assign(unit=rows.unit_name)
    if name == "cv":
        table = table.sort_values("scheme", kind="stable")
    if name == "comparison":
        ebfmi = [fits[model].convergence.ebfmi_min for model in table["model"]]
        table = table.assign(treedepth_hits=np.nan, ebfmi_min=ebfmi)
    if name == "calibration":  # with plots, one row stood for each
        table = table.assign(rows=len(rows.units))
        if rows.single_trees:
            table[["coverage", "coverage_expected", "coverage_p", "zeros_p"]] = np.nan
    return table


def _results(name: str, table: pd.DataFrame) -> tuple[Result, ...]:
    kind = KINDS[name]
    if name not in _BY_MODEL:
        return tuple(kind(*line) for line in _columns(kind, table).itertuples(index=False))
    return tuple(
        _of_one_model(kind, lines.sort_values(order) if (order := _BY_MODEL[name]) else lines)
        for _, lines in table.groupby("model", sort=False)
    )


def _columns(kind: type[Result], table: pd.DataFrame) -> pd.DataFrame:
    return table[[f.name for f in fields(kind) if f.default is MISSING or f.name in table]]


def _of_one_model(kind: type[R], lines: pd.DataFrame) -> R:
    arrays = {str(name): np.array(cells.tolist()) for name, cells in _columns(kind, lines).items()}
    return kind(**(arrays | {"model": lines["model"].iloc[0]}))


def _unit_scores(folder: Path, fits: Mapping[str, Posterior], rows: Rows) -> dict[str, UnitScores]:
    """In the units' order, which for plots is that of their labels and not of their lines."""
    first, scores = rows.line[rows.units.first], {}
    with _naming("pointwise.csv"):
        by_model = _table(folder, "pointwise", fits).groupby("model")
        for name in fits:
            lines = by_model.get_group(name).set_index("line", drop=False)
            if not np.array_equal(np.sort(lines.index), np.sort(first)):
                raise ValueError("it has lost or gained lines")
            scores[name] = _of_one_model(UnitScores, lines.loc[first])
    return scores


def _saved_comparison(
    folder: Path, fits: Mapping[str, Posterior], scores: Mapping[str, UnitScores]
) -> tuple[Result, ...]:
    """Empty unless comparison.csv still agrees with the draws and the pointwise scores."""
    elpd = np.column_stack([scores[name].elpd_loo for name in fits])
    deviance = [fit.stats["deviance"].mean() for fit in fits.values()]
    expected = deviance, elpd.sum(axis=0), *differences(elpd), stacking_weights(elpd)
    columns = ["mean_deviance", "elpd_loo", "elpd_diff", "se_diff", "weight_stacking"]
    with suppress(OSError, LookupError, TypeError, ValueError):
        table = _table(folder, "comparison", fits)
        listed = table.set_index("model").loc[list(fits), columns].to_numpy(float).T
        if np.allclose(listed, expected, rtol=1e-8, atol=1e-4, equal_nan=True):
            return _results("comparison", table)
    return ()


def _compared_afresh(
    fits: Mapping[str, Posterior], scores: Mapping[str, UnitScores], seed: int
) -> tuple[tuple[Comparison, ...], dict[str, UnitScores]]:
    """From the draws. Only the scores of refits, whose draws were not saved, are taken on trust."""
    loos = []
    for name, fit in fits.items():
        loo, saved = plain_loo(fit, psis_scores(fit, np.arange(len(fit.rows)))), scores[name]
        elpd = np.where(saved.method == "psis", loo.scores.elpd_loo, saved.elpd_loo)
        loos.append(replace(loo, scores=replace(saved, elpd_loo=elpd)))
    comparison = compare(loos, [deviance_criteria(fit) for fit in fits.values()], seed)
    return comparison, {loo.fit.name: loo.scores for loo in loos}
