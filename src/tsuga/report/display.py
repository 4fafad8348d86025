"""A run's tables, rounded and headed for a reader."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeAlias

import pandas as pd

from tsuga.record.record import Record
from tsuga.results import ENSEMBLE

Columns: TypeAlias = Mapping[str, tuple[str, str]]  # a heading and a format, which is "" for text

_MOST_ROWS = 200
_MODEL = {"model": ("Model", "")}
_GAP = {"elpd_diff": ("Difference", "z,.1f"), "se_diff": ("SE of difference", ",.1f")}
_STACKING = {"weight_stacking": ("Stacking weight", ".2f")}
_COMPARISON = {"elpd_loo": ("elpd", ",.1f"), "se_elpd_loo": ("SE", ",.1f")} | _GAP
_COMPARISON |= {"p_loo": ("p_loo", "z,.1f")} | _STACKING
_CRITERIA = {name: (name.upper(), ",.1f") for name in ("aic", "bic", "dic", "waic", "looic")}
_CRITERIA |= {"weight_akaike": ("Akaike weight", ".2f")}
_CRITERIA |= {"weight_pseudo_bma": ("Pseudo-BMA+ weight", ".2f")}
_CALIBRATION = {
    "pit_p": ("LOO-PIT p", ".3f"),
    "coverage": ("In 90% interval", ".1%"),
    "coverage_expected": ("expected", ".1%"),
    "zeros": ("No death", ".1%"),
    "zeros_expected": ("expected", ".1%"),
    "deaths": ("Deaths per row", ",.3g"),
    "deaths_expected": ("expected", ",.3g"),
    "dispersion": ("Dispersion", ",.2f"),
}
_SAMPLING = {
    "rhat_max": ("Largest R\N{NON-BREAKING HYPHEN}hat", ".3f"),
    "ess_bulk_min": ("Least bulk ESS", ",.0f"),
    "ess_tail_min": ("Least tail ESS", ",.0f"),
    "divergences": ("Divergences", ",.0f"),
    "treedepth_hits": ("At the deepest tree", ",.0f"),
    "ebfmi_min": ("Least E-BFMI", ".2f"),
    "n_high_k": ("High Pareto k", ",.0f"),
    "n_repaired": ("Repaired", ",.0f"),
}
_SENSITIVITY = {
    "parameter": ("Parameter", ""),
    "diagnosis": ("Diagnosis", ""),
    "prior": ("To the prior", ".3f"),
    "likelihood": ("To the data", ".3f"),
}
_EVIDENCE = {
    "log_evidence": ("Log evidence", ",.2f"),
    "error": ("Error", ".2f"),
    "log_bayes_factor": ("Log Bayes factor", "z,.2f"),
    "probability": ("Probability", ".3f"),
    "probability_half": ("with prior scales halved", ".3f"),
    "probability_double": ("doubled", ".3f"),
}


@dataclass(frozen=True)
class DisplayTable:
    headings: list[str]
    n_labels: int  # the first columns, which hold text
    rows: list[list[str]]
    notes: list[str]


def _interval(name: str, spec: str) -> Columns:
    return {"median": (name, spec), "lower": ("90% from", spec), "upper": ("to", spec)}


def _display(table: pd.DataFrame, columns: Columns, failed: Mapping[str, str]) -> DisplayTable:
    """A model that failed its checks, here or in the run, has a dagger and a note."""
    shown, notes = table.head(_MOST_ROWS), {}
    rows = [
        ["undefined" if pd.isna(row[c]) else format(row[c], columns[c][1]) for c in columns]
        for row in shown.to_dict("records")
    ]
    own = shown.get("warning", [""] * len(shown))
    for cells, model, warning in zip(rows, shown["model"], own, strict=True):
        if problem := warning or failed.get(model):
            cells[0] += "\N{NO-BREAK SPACE}†"
            notes[model] = f"† {model}: {problem}."
    cut = [f"The first {len(shown)} of {len(table):,} lines."] if len(shown) < len(table) else []
    headings, formats = zip(*columns.values(), strict=True)
    return DisplayTable(list(headings), formats.count(""), rows, [*notes.values(), *cut])


def display_tables(record: Record) -> dict[str, DisplayTable]:
    """Those that have any lines, by name. Each scheme of cross-validation has its own."""
    long = ("pointwise", "predictions", "parameters")
    tables = {
        name: record.findings.table(name) for name in record.findings.names if name not in long
    }
    comparison, effects, groups = tables["comparison"], tables["effects"], tables["groups"]
    failed = {line.model: line.warning for line in record.findings.comparison}
    best = comparison.loc[comparison["model"].isin(groups["model"]), "model"].head(1)
    effects = effects[effects["model"].isin([*best, ENSEMBLE])]
    effects = effects.assign(change=effects["change"].astype(str).str.rstrip(","))
    counts = {"model": ("Best model", ""), "group": (record.survey.options.group or "Group", "")}
    counts |= {"trials": ("Trees", ",.0f"), "died": ("Died", ",.0f")}
    counts |= {"observed": ("Observed", ".2%"), **_interval("Expected", ".2%")}
    ratio = f"{record.request.link.measure.capitalize()} ratio"
    wanted: dict[str, tuple[pd.DataFrame, Columns]] = {
        "comparison": (comparison, _COMPARISON),
        "criteria": (comparison, _CRITERIA),
        "effects": (effects, {"change": ("Change", ""), **_interval(ratio, ",.3g")}),
        "groups": (groups[groups["model"].isin(best)], counts),
        "calibration": (tables["calibration"], _CALIBRATION),
        "sampling": (comparison, _SAMPLING),
        "sensitivity": (tables["sensitivity"].query("diagnosis != 'data decide'"), _SENSITIVITY),
    }
    if "terms" in tables:
        steps = {"without": ("Against", ""), "terms": ("Adds", "")}
        steps |= {"elpd_gain": ("Gain in elpd", "z,.1f"), "se_gain": ("SE", ",.1f")}
        wanted["terms"] = (tables["terms"], steps)
    if "cv" in tables:
        scores = {"elpd": ("elpd", ",.1f"), "se": ("SE", ",.1f")} | _GAP | _STACKING
        wanted |= {f"cv {name}": (part, scores) for name, part in tables["cv"].groupby("scheme")}
    if "evidence" in tables:
        wanted["evidence"] = (tables["evidence"], _EVIDENCE)
    return {
        name: _display(table, {**_MODEL, **columns}, failed)
        for name, (table, columns) in wanted.items()
        if len(table)
    }
