"""A run as HTML: the whole report, and the summary that Jupyter shows."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from tsuga.engine.fit import History
from tsuga.report import methods, sheets
from tsuga.report.context import QUESTIONS, Context, Tables
from tsuga.report.summary import leave_out_method, undefined_reason
from tsuga.report.verdict import ALARM_P, judge


@cache
def _templates() -> Environment:
    return Environment(
        loader=PackageLoader("tsuga.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def _render(name: str, tables: Tables, context: Context, **more: object) -> str:
    shared = {"verdict": judge(tables, context), "sheets": sheets.sheets(tables, context)}
    scoring = leave_out_method(tables["pointwise"], context)
    return _templates().get_template(name).render(shared, run=context, scoring=scoring, **more)


def report_page(
    tables: Tables,
    context: Context,
    images: Mapping[str, bytes],
    terms: Sequence[str],
    histories: Mapping[str, History],
) -> str:
    """One page that needs no other file. `images` are PNG files by the figures' names."""
    paragraphs, references = methods.describe(tables, context, terms, histories)
    return _render(
        "report.html",
        tables,
        context,
        images={name: b64encode(png).decode() for name, png in images.items()},
        undefined_reason=undefined_reason(tables["comparison"]),
        questions=QUESTIONS,
        alarm=ALARM_P,
        methods=paragraphs,
        references=references,
    )


def notebook_summary(tables: Tables, context: Context) -> str:
    return _render("notebook.html", tables, context)
