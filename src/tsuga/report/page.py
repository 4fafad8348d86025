"""A run as HTML: the whole report, and the summary that Jupyter shows."""

from base64 import b64encode
from collections.abc import Mapping
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from tsuga.compare.comparison import SMALL_ELPD
from tsuga.fit.diagnostics import EBFMI_LIMIT, RHAT_LIMIT
from tsuga.record.record import Record
from tsuga.report import methods
from tsuga.report.context import QUESTIONS, WIDTH, Context
from tsuga.report.display import display_tables
from tsuga.report.manuscript import legend
from tsuga.report.summary import undefined_reason
from tsuga.report.verdict import judge


@cache
def _templates() -> Environment:
    return Environment(
        loader=PackageLoader("tsuga.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def _render(name: str, record: Record, **more: object) -> str:
    shared = {"verdict": judge(record), "tables": display_tables(record), "run": Context.of(record)}
    return _templates().get_template(name).render(shared, **more)


def report_page(record: Record, images: Mapping[str, bytes], width: float = WIDTH) -> str:
    """One page that needs no other file. `images` are PNG files by the figures' names."""
    paragraphs, references = methods.describe(record)
    return _render(
        "report.html",
        record,
        version=record.provenance.versions["tsuga"],
        account=record.survey.describe(),
        images={name: b64encode(png).decode() for name, png in images.items()},
        undefined_reason=undefined_reason(record.findings.comparison),
        equations=[str(fit) for fit in record.best_of_each_structure()],
        questions=QUESTIONS,
        small_elpd=SMALL_ELPD,
        rhat_limit=RHAT_LIMIT,
        ebfmi_limit=EBFMI_LIMIT,
        limit=min((check.p_limit for check in record.findings.checks), default=0),
        legend=legend(record),
        several=len(record.fits) > 1,
        scale=min(round(100 * width / WIDTH), 100),
        methods=paragraphs,
        references=references,
    )


def notebook_summary(record: Record) -> str:
    return _render("notebook.html", record)
