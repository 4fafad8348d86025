"""The manual's commands and code run as written, and it names all that is public."""

import argparse
import re
import shlex
import subprocess
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit

import tsuga
from tsuga.cli.main import COMMANDS, main
from tsuga.model.priors import Priors

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "data" / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def run_page(name, namespace):
    text = (ROOT / "docs" / name).read_text()
    blocks = re.findall(r"^```(sh|python)\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
    assert blocks
    for language, code in blocks:
        if language == "python":
            exec(code, namespace)
            continue
        for line in code.replace("\\\n", " ").splitlines():
            if line.startswith("tsuga "):
                assert main(shlex.split(line)[1:]) == 0, line
            else:
                subprocess.run(line, shell=True, check=True)


def test_the_manual_runs_from_the_tutorial_on(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("docs").symlink_to(ROOT / "docs")
    namespace = {}
    for page in ("tutorial.md", "models.md", "criteria.md", "report.md", "overlap.md"):
        run_page(page, namespace)
    assert "never surveyed" in Path("results/first/report.html").read_text()


def test_the_formulas_page_runs_and_shows_the_printed_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tsuga.simulate(rows=40, groups=3).to_csv("plots.csv", index=False)
    namespace = {}
    run_page("formulas.md", namespace)
    assert str(namespace["study"].fits["years"]) in (ROOT / "docs" / "formulas.md").read_text()


def test_the_data_page_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng, plots = np.random.default_rng(0), tsuga.simulate(rows=40, groups=2)
    plots.assign(species="Tsuga").to_csv("plots.csv", index=False)
    shared = {
        "site": ["a", "b"] * 20,
        "rain": plots["tot_annual_pp"],
        "soil": rng.choice(["x", "y"], 40),
    }
    pd.DataFrame(shared | {"alive": 3, "planted": 5}).to_excel("plots.xlsx", index=False)
    stems = {"status_now": rng.choice(["A", "DS", "DC"], 40), "status_before": ["A", "AU"] * 20}
    stems |= {"sp": shared["site"], "dbh": shared["rain"], "days": 365}
    pd.DataFrame(stems).to_csv("stems.csv", index=False)
    run_page("data.md", {})


def test_the_term_on_the_architecture_page_can_be_fitted(make_rows, preset, fit_model, mcse):
    namespace = {"__name__": __name__}
    run_page("architecture.md", namespace)
    rows = make_rows(size=6, terms=3, most=5)
    pooled, ridge = preset("pooled", rows), namespace["Ridge"]("b", (0, 1, 2), None, Priors().scale)
    model = replace(pooled, terms=(pooled.terms[0], ridge))
    prior = model.draw_prior(rows, 400_000, np.random.default_rng(0))
    p = expit(prior["a"] + rows.x @ prior["b"])
    weight = stats.binom.pmf(rows.died[:, None], rows.trials[:, None], p).prod(axis=0)
    exact = np.average(prior["b_sig"], weights=weight)
    own_error = np.linalg.norm((prior["b_sig"] - exact) * weight) / weight.sum()
    draws = fit_model(model, rows).draws["b_sig"]
    assert abs(draws.mean() - exact) < 4.5 * np.hypot(mcse(draws), own_error) < 0.1


@pytest.mark.parametrize("command", COMMANDS)
def test_every_option_is_documented(command):
    manual = "".join(page.read_text() for page in PAGES)
    parser = argparse.ArgumentParser(add_help=False)
    import_module(f"tsuga.cli.{command}").add_arguments(parser)
    options = re.findall(r"--[\w-]+", parser.format_usage())
    assert [text for text in (f"tsuga {command}", *options) if text not in manual] == []


def test_every_public_name_is_documented():
    reference = (ROOT / "docs" / "reference.md").read_text()
    names = [*tsuga.__all__, *(name for name in dir(tsuga.Study) if not name.startswith("_"))]
    assert [name for name in names if f"`{name}" not in reference] == []
    assert all(getattr(tsuga, name) for name in tsuga.__all__)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
