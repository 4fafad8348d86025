"""The table of estimates that a paper needs, with readable names and slopes in round units."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from tsuga.data.contrasts import round_step
from tsuga.data.survey import Survey
from tsuga.data.titles import Labels
from tsuga.fit.posterior import Fit
from tsuga.predict.estimates import survey_wide
from tsuga.record.record import Record
from tsuga.report.context import Context
from tsuga.report.names import readable_names
from tsuga.stats.counts import interval

_FIXED, _VARYING, _FAMILY = "Fixed effects", "Variance components", "Variation between rows"
_SECTIONS = dict.fromkeys(("intercept", "intercept_mean", "slope", "slope_mean"), _FIXED)
_SECTIONS |= dict.fromkeys(("scale", "correlation", "smooth"), _VARYING)
_NUMBERS = ["median", "lower", "upper", "mean", "sd"]


def estimates_table(record: Record) -> pd.DataFrame:
    """The survey-wide parameters of each built-in model, the best model first."""
    lines = [line for fit in record.ranked for line in _lines(fit, record)]
    columns = ["model", "section", "term", *_NUMBERS, "parameter"]
    return record.findings.with_warnings(pd.DataFrame(lines, columns=columns))


def _lines(fit: Fit, record: Record) -> Iterator[tuple[object, ...]]:
    labels, draws = record.request.labels, survey_wide(fit)
    names = readable_names(fit, labels)
    for section in _FIXED, _VARYING, _FAMILY:
        for p in fit.model.parameters:
            if _SECTIONS.get(p.role, _FAMILY) != section or p.factor or not p.prior:
                continue
            for k, name in enumerate(p.labels(fit.rows)):
                scale, per = _step(record.survey, p.columns[k], labels) if p.columns else (1, "")
                values, words = scale * draws[name], names[name].removeprefix("the ")
                ends = map(float, interval(values, record.request.level).values())
                term = words[0].upper() + words[1:] + (f" ({per})" if per else "")
                yield fit.name, section, term, *ends, values.mean(), values.std(ddof=1), name


def _step(survey: Survey, at: int, labels: Labels) -> tuple[float, str]:
    """What turns a column's standardised slope into one per a round amount, and that amount."""
    column = survey.terms[at]
    if column.kind == "contrast":
        levels, names = survey.design.variable(column.variable).levels, survey.rows.columns
        stem = column.name.partition("[")[0]
        lacking = [level for level in levels if f"{stem}[{level}]" not in names]
        return 1 / column.sd, f"against {lacking[0]}" if len(lacking) == 1 else ""
    parts = [column.name] if column.kind == "numeric" else column.name.split(":")
    numbers = [part for part in parts if part in survey.variables or not part.endswith("]")]
    if column.kind in ("smooth", "missing") or not numbers:
        return 1 / column.sd, ""
    if not all(n in survey.variables and survey.covariates[n].nunique() > 2 for n in numbers):
        return 1 / column.sd, "per unit"
    steps = [round_step(survey.covariates[name]) for name in numbers]
    amounts = [_amount(name, step, labels) for name, step in zip(numbers, steps, strict=True)]
    return float(np.prod(steps)) / column.sd, " and ".join(f"per {each}" for each in amounts)


def _amount(name: str, step: float, labels: Labels) -> str:
    amount = labels.amount(name, step)
    if " " in amount:  # a label gives its unit
        return amount
    return "unit" if step == 1 else f"{amount} units"


def legend(record: Record) -> str:
    """What a reader needs to know to read the table."""
    context, models = Context.of(record), [fit.model for fit in record.built_in]
    roles = {p.role for model in models for p in model.parameters}
    notes = {
        "The data are SIMULATED.": context.simulated,
        f"Posterior medians with central {context.level} intervals.": True,
        f"Effects are on the {context.link.name} scale of {context.rate}.": True,
        "The intercept is the average over the rows of the fixed terms' sum.": record.variables,
        "Variation is a standard deviation.": "scale" in roles,
        "A smooth is a straight line, whose slope is given, plus a curve, whose wiggliness is its "
        "typical distance from that line.": "smooth" in roles,
        "The chance of disturbance is for a row of typical size. In that family, the other "
        "estimates describe the rows that are not disturbed.": "disturbance" in roles,
        "Beside an interaction or a power, a main effect is an average over the survey.": (
            record.survey.design.lower.any()
        ),
        "Slopes on the number of trees are for standardised, uncorrelated columns.": any(
            p.role == "slope" and p.length for model in models for p in model.parameters
        ),
        "parameters.csv has the values of each group.": any(model.factors for model in models),
    }
    return " ".join(note for note, true in notes.items() if true)


def rounded(estimates: pd.DataFrame) -> pd.DataFrame:
    """The medians and intervals as text, to the second digit of each interval's width."""
    rows = []
    for line in estimates.to_dict("records"):
        places = int(np.clip(1 - np.floor(np.log10(line["upper"] - line["lower"] + 1e-300)), 0, 12))
        median, lower, upper = (f"{line[end]:z,.{max(places, 2)}f}" for end in _NUMBERS[:3])
        rows.append((median, f"{lower} to {upper}"))
    return estimates.assign(median=[row[0] for row in rows], interval=[row[1] for row in rows])


def estimates_markdown(record: Record) -> str:
    """One table per model, the best first."""
    level, text = Context.of(record).level, ["# Estimates", "", _plain(legend(record))]
    for model, own in rounded(estimates_table(record)).groupby("model", sort=False):
        text += ["", f"## {_plain(str(model))}", ""]
        if "warning" in own and (warning := own["warning"].iloc[0]):
            text += [f"This model failed its checks: {_plain(warning)}.", ""]
        text += [f"| Term | Median | {level} interval |", "|:--|--:|--:|"]
        for section, lines in own.groupby("section", sort=False):
            text.append(f"| **{section}** | | |")
            cells = lines[["term", "median", "interval"]].to_numpy()
            text += [f"| {_plain(term)} | {median} | {ends} |" for term, median, ends in cells]
    return "\n".join(text) + "\n"


def _plain(text: str) -> str:
    """On one line, and with nothing that Markdown would read as markup."""
    return re.sub(r"[\\`*_\[\]<>|&$~^@#]", r"\\\g<0>", " ".join(text.split()))
