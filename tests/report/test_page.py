import html
import json
import os
import re
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread

import tsuga
from tsuga.check.extension import Addition
from tsuga.cli.main import main
from tsuga.data.titles import Labels
from tsuga.report.drawings import write_report
from tsuga.report.page import notebook_summary, report_page

MARKUP = "<script>alert(1)</script>"
SECTIONS = [
    "verdict",
    "mortality",
    "checks",
    "estimates",
    "predictions",
    "comparison",
    "diagnostics",
]

# Holds the report in frames of a laptop's and a phone's width, and reports what it measures.
VIEWER = """<iframe width=1280 src=report.html></iframe><iframe width=360 src=report.html></iframe>
<script>onload = () => document.body.textContent = JSON.stringify(
  [...document.querySelectorAll("iframe")].map(({contentDocument: page}) => ({
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    images: [...page.images].filter(image => image.naturalWidth > 1000).length,
    scripts: page.scripts.length,
    sections: [...page.querySelectorAll("section")].map(section => section.id),
    text: page.querySelector("#data").innerText,
  })))</script>"""


def page(record):
    return report_page(record, {})


def methods(record):
    return html.unescape(page(record).split('id="methods"')[1])


@pytest.fixture(scope="module")
def folder(extended, tmp_path_factory):
    """A whole report, of a survey whose file has a long name full of markup."""
    folder = tmp_path_factory.mktemp("report")
    survey = replace(extended.survey, source=MARKUP + "x" * 150)
    write_report(replace(extended, survey=survey), folder, "report.html")
    return folder


@pytest.fixture
def chromium(tmp_path):
    program = shutil.which("chromium") or shutil.which("google-chrome")
    if not program:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not installed")
    flags = ["headless", "disable-gpu", "no-first-run", "disable-background-networking"]
    flags += ["disable-component-update", "disable-sync", "host-resolver-rules=MAP * ~NOTFOUND"]
    flags += ["allow-file-access-from-files", f"user-data-dir={tmp_path / 'profile'}"]
    flags += ["no-sandbox"] * (os.geteuid() == 0)

    def run(action, file):
        command = [program, *(f"--{flag}" for flag in flags), action, file.as_uri()]
        return subprocess.run(command, capture_output=True, check=True, timeout=120).stdout.decode()

    return run


def test_every_figure_is_written_and_embedded(folder):
    text = (folder / "report.html").read_text(encoding="utf-8")
    names = re.findall(r'id="figure-(\w+)"', text)
    assert len(names) == 14
    files = {file.name for file in (folder / "figures").iterdir()}
    assert files == {f"{name}.{kind}" for name in names for kind in ("png", "pdf")}
    assert set(re.findall(r'(?:src|href)="(.{5})', text)) == {"data:"}


def test_alone_in_a_browser_at_laptop_and_phone_width(folder, chromium, tmp_path):
    shutil.copy(folder / "report.html", tmp_path)
    (tmp_path / "viewer.html").write_text(VIEWER)
    dom = chromium("--dump-dom", tmp_path / "viewer.html")
    laptop, phone = json.loads(html.unescape(re.search("<body>(.*)</body>", dom, re.S)[1]))
    for seen in laptop, phone:
        assert MARKUP in seen.pop("text")
        sections = [*SECTIONS, "cv", "evidence", "recovery", "data", "methods"]
        assert seen == {"overflow": 0, "images": 14, "scripts": 0, "sections": sections}


def test_prints(folder, chromium, tmp_path):
    chromium(f"--print-to-pdf={tmp_path / 'report.pdf'}", folder / "report.html")
    pdf = (tmp_path / "report.pdf").read_bytes()
    assert 5 <= len(re.findall(rb"/Type /Page\b", pdf)) <= 18
    assert pdf.count(b"/Subtype /Image") >= 14


def test_sections_of_analyses_that_were_not_run_are_absent(study):
    assert re.findall(r'<section id="(\w+)"', page(study.record)) == [*SECTIONS, "data", "methods"]


def test_users_text_stays_text(study, changed):
    record = changed(study.record, "groups", group=np.array([MARKUP] * 5))
    record = changed(changed(record, "effects", change=MARKUP), "comparison", warning=MARKUP)
    record = changed(record, "contrasts", change=MARKUP)
    labels = Labels(((record.variables[0], MARKUP),))
    record = replace(record, request=replace(record.request, labels=labels))
    names = dict.fromkeys(("species", "group", "plot"), MARKUP)
    survey = replace(
        record.survey,
        source=MARKUP,
        options=replace(record.survey.options, **names),
        rows=replace(record.survey.rows, columns=(MARKUP,)),
    )
    for text in (
        page(replace(record, survey=survey)),
        notebook_summary(replace(record, survey=survey)),
    ):
        assert "<script" not in text
        assert html.escape(MARKUP) in text


def test_notebook_shows_the_verdict_and_a_rounded_comparison(study):
    text = study._repr_html_()
    best = study.comparison.iloc[0]
    assert f"{best['model']} predicts best" in text
    assert f"<td>{best['elpd_loo']:.1f}</td>" in text
    assert "SIMULATED" in text
    assert text.count("<tr>") == 1 + len(study.fits)
    assert "<style" not in text  # it would restyle the whole notebook


def test_a_failed_model_is_marked_in_tables_and_methods(study, changed):
    text = page(changed(study.record, "comparison", "pooled", warning="R-hat 1.20"))
    assert ">pooled</th>" not in text
    assert "† pooled: R-hat 1.20." in text
    assert re.search("† ensemble: stacked with .*pooled", text)
    assert "pooled failed its checks (R-hat 1.20)" in text


def test_methods_describe_only_what_was_done():
    survey = tsuga.read_survey(tsuga.simulate(rows=200, rho=0), predictor="none")
    study = tsuga.run(survey, models="pooled", progress=False)
    text = methods(study.record)
    assert "The priors were normal(0, 2.5) for intercepts that were not partially pooled." in text
    assert f"Stan {study.record.provenance.versions['stan']}" in text
    for absent in (
        "beta-binomial",
        "slope",
        "Meng",
        "annual",
        "quadrature",
        "fold cross",
        "stacking",
    ):
        assert absent not in text


def test_methods_follow_plots_intervals_and_later_analyses(extended):
    table = tsuga.simulate(rows=60, groups=3, plots=10, intervals=[1, 2])
    options = {"plot": "stand", "interval": "interval", "interval_unit": "years"}
    survey = tsuga.read_survey(table.rename(columns={"plot": "stand"}), **options)
    study = tsuga.run(
        survey, models="hierarchical_bb", draws=300, repair=False, extend=False, progress=False
    )
    later = {name: getattr(extended.findings, name) for name in ("cv", "evidence", "recovery")}
    text = methods(study.record.with_findings(**later))
    for part in (
        "as beta-binomial, with the logit of annual mortality linear in tot_annual_pp",
        "held-out predictions of 60 rows",
        "errors were clustered by stand",
        "All the rows of a stand were held out together (10 in all)",
        "1 - (1 - m)^t",
        "normally distributed intercepts by stand",
        "leave-one-stand-out",
        "beta(1, 1) for rho",
        "leaving out whole groups",
        "24 surveys from each",
    ):
        assert part in text
    cited = set(re.findall(r"(\w+)(?: et al\.| and \w+) (\d{4})", text))
    assert cited == set(re.findall(r"<li>(\w+) .*?\((\d{4})\)", text))


@pytest.mark.parametrize(
    ("used", "high", "phrases"),
    [
        (["refit"], 1, ["8 row scores had a Pareto k above 0.7. We replaced 8 by refitting"]),
        (["refit", "integral", "integral"], 3, ["replaced 16 by integrating", "and 8 by refit"]),
        (["refit"], 0, ["No row had a Pareto k above 0.7. Others had a lower", "kept 1 chain of"]),
        ([], 1, ["We did not repair them"]),
        (["kfold"] * 160, 1, ["estimated by 10-fold cross-validation of whole rows"]),
    ],
)
def test_methods_say_how_high_k_was_handled(study, changed, used, high, phrases):
    record = changed(study.record, "comparison", n_high_k=high)
    method = np.array(used + ["psis"] * (160 - len(used)))
    text = methods(changed(record, "pointwise", method=method))
    assert [phrase for phrase in phrases if phrase not in text] == []


@pytest.mark.parametrize("lengthened", [False, True])
def test_methods_say_how_a_fit_was_sampled_again(spatial, lengthened):
    fit = spatial.fits["m"]
    history = replace(fit.history, attempts=2, lengthened=lengthened)
    text = methods(replace(spatial.record, fits={"m": replace(fit, history=history)}))
    assert ("ran each chain a second time" in text) == lengthened
    assert ("smaller steps" in text) != lengthened


def test_methods_give_the_runs_own_numbers(spatial, stands):
    text, fit = methods(spatial.record), spatial.fits["m"]
    made = spatial.checks["p"].count()
    for part in (
        f"We analysed 7,200 trees with {stands['died'].sum():,} deaths, in 360 rows.",
        "keeping 4 chains of 300 draws",
        f"The largest R-hat was {spatial.parameters['rhat'].max():.3f}",
        f"Each of the {made} checks failed only if its p-value was below {0.04 / made:.2g}",
        "a trend with rainfall, easting and y",
        "differences by soil type and study site",
        "systematic sample of trees (300 for curves and 40 for maps)",
        "one annual rate",
        "central 80% posterior intervals",
    ):
        assert part in text
    history = replace(fit.history, sampler_rows=1234, approximation_error=0.00317)
    text = methods(replace(spatial.record, fits={"m": replace(fit, history=history)}))
    assert "the model to 1,234 weighted rows in place of the 360" in text
    assert "largest difference was 0.0032, and one above 0.01" in text
    exact = replace(fit, history=replace(history, approximation_error=0))
    assert "weighted" not in methods(replace(spatial.record, fits={"m": exact}))


def test_added_models_and_failed_checks_are_shown_and_described(study):
    first, *rest = study.record.findings.checks
    record = study.record.with_findings(
        added=(Addition("wider", "pooled_bb", "the disturbance family", "too few zeros"),),
        checks=(replace(first, failed=True, finding="it leans left"), *rest),
    )
    text, checks = methods(record), page(record).split('id="checks"')[1].split("</section>")[0]
    assert "first ensemble failed its checks: too few zeros." in text
    assert "added wider (pooled_bb with the disturbance family)" in text
    assert "The final ensemble failed 1: it leans left." in text
    assert "Fails: it leans left" in checks
    assert ">wider</th>" in checks


def test_one_model_has_no_weights_and_its_level_and_labels_are_everywhere(spatial, tmp_path):
    tsuga.Study(spatial.record).save(tmp_path / "run", report=False)
    assert main(["report", str(tmp_path / "run"), "--width", "85"]) == 0
    figures = list((tmp_path / "run" / "figures").glob("*.png"))
    assert {file.stem for file in figures} == {
        *("effect", "effect_2", "map", "ensemble", "ensemble_2", "residuals", "effects"),
        *("pit", "rootogram", "pareto_k", "prior_predictive"),
    }
    assert {imread(file).shape[1] for file in figures} == {669}  # 85 mm at 200 dots per inch
    text = (tmp_path / "run" / "report.html").read_text(encoding="utf-8")
    text = re.sub(r'<img .*|<section id="data">[\s\S]*?</section>|<pre>[\s\S]*?</pre>', "", text)
    assert not re.findall(r"Stacking|Akaike w|SE of difference|\b90%|\brain\b", text)
    change = spatial.contrasts.iloc[0]
    cells = f"<td>{change['baseline']:.2%}</td><td>{change['changed']:.2%}</td>"
    assert f"{cells}<td>{100 * change['difference']:+.2f}</td>" in text
    assert "Each 100 mm more rainfall" in (tmp_path / "run" / "effects.csv").read_text()


def test_a_long_table_is_cut_and_says_so(study):
    record = study.record.with_findings(groups=study.record.findings.groups * 100)
    assert "The first 200 of 500 lines." in page(record)


def test_methods_say_how_the_censuses_became_rows():
    fates = ["AAA", "AAD", "A.A", "ADA", "AA.", "AAA", "AAA", "AAD"]
    records = [
        {"tag": tag, "year": 2000 + 5 * k, "status": code, "dbh": 50 + 10 * tag}
        for tag, fate in enumerate(fates)
        for k, code in enumerate(fate)
        if code != "."
    ]
    options = {"id": "tag", "census": "year", "status": "status", "dead": "D", "predictor": "none"}
    survey = tsuga.read_survey(pd.DataFrame(records), where="dbh<120", **options)
    small = tsuga.run(survey, models="pooled", draws=200, repair=False, progress=False)
    text = methods(small.record)
    for part in (
        "We followed 8 trees",
        "one longer interval (1)",
        "was alive (1)",
        "its last interval (1)",
        "Of 22 rows",
        "2 (dbh is not < 120)",
        "We analysed 12 tree intervals with 1 death, in one row per tree interval.",
    ):
        assert part in text
    assert "1 of 12 tree intervals ended in death" in str(small.verdict)
