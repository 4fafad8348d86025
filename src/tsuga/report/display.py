"""A run's tables, rounded and headed for a reader."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import takewhile
from operator import not_
from typing import TypeAlias

import pandas as pd

from tsuga.check.faults import Check
from tsuga.predict.changes import Change
from tsuga.record.record import Record
from tsuga.report.answers import headline_changes
from tsuga.report.context import Context
from tsuga.report.manuscript import rounded
from tsuga.report.names import readable_names
from tsuga.report.saved_tables import named_table
from tsuga.results import ENSEMBLE, table

Columns: TypeAlias = Mapping[str, tuple[str, str]]  # a heading and a format, which is "" for text
Wanted: TypeAlias = dict[str, tuple[pd.DataFrame, Columns]]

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
    "coverage": ("Rows inside their interval", ".1%"),
    "coverage_expected": ("expected", ".1%"),
    "zeros": ("Rows with no death", ".1%"),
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
_CHECKS = {
    "pit": "Deaths fall evenly within their predicted distributions (PIT)",
    "coverage": "The intervals contain the deaths as often as they should",
    "zeros": "Rows with no death are as common as expected",
    "deaths": "Total deaths are as expected",
    "overdispersion": "Deaths vary no more than predicted",
    "underdispersion": "Deaths vary no less than predicted",
    "trend": "The residuals do not rise or fall with",
    "curve": "The residuals do not curve with",
    "levels": "The residuals do not differ by",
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


def _display(frame: pd.DataFrame, columns: Columns, failed: Mapping[str, str]) -> DisplayTable:
    """A model that failed its checks, here or in the run, has a dagger and a note.

    Left out are a column with no values, and the model's name where every line has the same.
    """
    lines, notes = frame.head(_MOST_ROWS).to_dict("records"), {}
    columns = {name: how for name, how in columns.items() if frame[name].notna().any()}
    for line in lines:
        if problem := line.get("warning") or failed.get(line.get("model", "")):
            notes[line["model"]] = f"† {line['model']}: {problem}."
            line["model"] += "\N{NO-BREAK SPACE}†"
    said = list(notes.values())
    if "model" in frame and ("model" in columns or frame["model"].nunique() > 1):
        columns = {**_MODEL, **columns}
    elif "model" in frame:
        said.insert(0, f"Under the model {lines[0]['model']}.")
    rows = [
        ["undefined" if pd.isna(line[c]) else format(line[c], columns[c][1]) for c in columns]
        for line in lines
    ]
    if len(lines) < len(frame):
        said.append(f"The first {len(lines)} of {len(frame):,} lines.")
    headings, formats = zip(*columns.values(), strict=True)
    return DisplayTable(list(headings), len(list(takewhile(not_, formats))), rows, said)


def display_tables(record: Record) -> dict[str, DisplayTable]:
    """Those that have any lines, by name. Each scheme of cross-validation has its own."""
    context, failed = Context.of(record), {c.model: c.warning for c in record.findings.comparison}
    wanted = {**_answers(record, context), **_trust(record, context), **_ranking(record, context)}
    return {
        name: _display(frame, columns, failed)
        for name, (frame, columns) in wanted.items()
        if len(frame)
    }


def _answers(record: Record, context: Context) -> Wanted:
    def interval(middle: str, heading: str, spec: str) -> Columns:
        ends = {"lower": (f"{context.level} interval from", spec), "upper": ("to", spec)}
        return {middle: (heading, spec), **ends}

    def of_best(name: str, *others: str) -> pd.DataFrame:
        frame = named_table(record, name)
        best = record.findings.best_of(frame["model"])
        return frame[frame["model"].isin([best, *others])]

    stacked = [ENSEMBLE] if len(record.built_in) > 1 else []
    changes = table(Change, headline_changes(record.findings))
    changes[["difference", "lower", "upper"]] *= 100
    within = changes["factor"] != ""
    changes["where"] = changes["factor"].map(context.labels.title).astype(str) + " "
    changes["where"] += changes["level"].astype(str)
    change = {"baseline": ("Before", ".2%"), "changed": ("After", ".2%")}
    change |= interval("difference", "Difference, in percentage points", "+z.2f")
    text, observed = {"change": ("Change", "")}, {"observed": ("Observed", ".2%")}
    counts = {"group": (context.labels.title(context.group or "Group"), "")}
    counts |= {"trials": ("Trees", ",.0f"), "died": ("Died", ",.0f")} | observed
    ratio = interval("median", f"{context.link.measure.capitalize()} ratio", ",.3g")
    estimates = {"term": ("Term", ""), "median": ("Median", "s")}
    estimates["interval"] = (f"{context.level} interval", "s")
    found: Wanted = {
        "mortality": (
            of_best("mortality", *stacked),
            {**observed, **interval("mean", "Expected", ".2%")},
        ),
        "contrasts": (changes[~within], text | change),
        "contrasts by level": (changes[within], text | {"where": ("In", "")} | change),
        "effects": (of_best("effects", *stacked), {**text, **ratio}),
        "estimates": (_headed(rounded(of_best("estimates"))), estimates),
    }
    if record.survey.rows.group.size > 1:
        found["groups"] = of_best("groups"), {**counts, **interval("median", "Expected", ".2%")}
    return found


def _headed(estimates: pd.DataFrame) -> pd.DataFrame:
    """With a line for the name of each section."""
    first = estimates.drop_duplicates("section")
    headings = first.assign(term=first["section"], median="", interval="")
    return pd.concat([headings, estimates]).sort_index(kind="stable")


def _trust(record: Record, context: Context) -> Wanted:
    findings = record.findings
    checks = pd.DataFrame(
        [
            (f"{_CHECKS[c.check]} {context.labels.name(c.against)}".strip(), _outcome(c), c.p)
            for c in findings.checks_made
        ],
        columns=["check", "outcome", "p"],
    )
    calibration = findings.table("calibration")
    if len(record.fits) == 1:
        calibration = calibration.head(1)
    counted = ("pit_p", "deaths", "deaths_expected") if context.single_trees else _CALIBRATION
    names = {fit.name: readable_names(fit, context.labels) for fit in record.built_in}
    leaning = findings.table("sensitivity").query("diagnosis != 'data decide'")
    pairs = zip(leaning["model"], leaning["parameter"], strict=True)
    leaning["parameter"] = [names.get(model, {}).get(name, name) for model, name in pairs]
    added = _MODEL | {"base": ("Built on", ""), "added": ("Adds", "")}
    return {
        "checks": (checks, {"check": ("Check", ""), "outcome": ("Outcome", ""), "p": ("p", ".3f")}),
        "added": (findings.table("added"), added),
        "calibration": (calibration, {name: _CALIBRATION[name] for name in counted}),
        "sampling": (findings.table("comparison"), _SAMPLING),
        "sensitivity": (leaning, _SENSITIVITY),
    }


def _outcome(check: Check) -> str:
    if check.failed:
        return f"Fails: {check.finding}"
    return "Passes, as the misfit is small" if check.p < check.p_limit else "Passes"


def _ranking(record: Record, context: Context) -> Wanted:
    """One model has no differences or weights."""
    comparison, terms = record.findings.table("comparison"), record.findings.table("terms")
    terms["terms"] = terms["terms"].map(context.labels.within)
    steps = {"without": ("Against", ""), "terms": ("Adds", "")}
    steps |= {"elpd_gain": ("Gain in elpd", "z,.1f"), "se_gain": ("SE", ",.1f")}
    found: Wanted = {
        "comparison": (comparison, _COMPARISON),
        "criteria": (comparison, _CRITERIA),
        "terms": (terms, steps),
        "evidence": (record.findings.table("evidence"), _EVIDENCE),
    }
    scores = {"elpd": ("elpd", ",.1f"), "se": ("SE", ",.1f")} | _GAP | _STACKING
    for scheme, part in record.findings.table("cv").groupby("scheme"):
        found[f"cv {scheme}"] = part, scores
    for name, (frame, columns) in found.items():
        if len(frame) == 1:
            kept = (c for c in columns if c not in _GAP and not c.startswith("weight_"))
            found[name] = frame, {column: columns[column] for column in kept}
    return found
