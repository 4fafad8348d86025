"""The manual's examples run as written and print what it shows, and it names all that is public."""

import argparse
import io
import re
import runpy
import shlex
import subprocess
import tomllib
from contextlib import redirect_stdout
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
from tsuga.fit.programs import lecture_data
from tsuga.model.equation import equation
from tsuga.model.priors import Priors
from tsuga.record.request import Request

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "data" / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FROM_THE_TUTORIAL_ON = ["tutorial", "results", "models", "criteria", "report", "overlap"]
WITH_THEIR_OWN_TEST = ["README", "worked-analysis", "case-study", "formulas", "censuses", "data"]
WITH_THEIR_OWN_TEST += ["stan-programs", "installation", "architecture"]
YEARS = re.compile(r"(?<=\bin )(?:19|20)\d\d(?:, (?:19|20)\d\d)*")
NUMBER = re.compile(r"([+-]?\d+(?:,\d{3})*(?:\.\d+)?)")


@pytest.fixture(autouse=True)
def in_a_checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("docs").symlink_to(ROOT / "docs")


def blocks(page, languages):
    path = ROOT / ("" if page == "README" else "docs") / f"{page}.md"
    found = re.findall(r"^```(\w*)\n(.*?)^```", path.read_text(), re.DOTALL | re.MULTILINE)
    return [(language, code) for language, code in found if language in languages]


def block(page, language):
    ((_, code),) = blocks(page, [language])
    return code


def run_line(line, report):
    match shlex.split(line, comments=True):
        case ["tsuga", "run", *words] if not report:
            assert main(["run", *words, "--no-report"]) == 0, line
        case ["tsuga", *words]:
            assert main(words) == 0, line
        case ["python", script]:
            runpy.run_path(script)
        case ["make", *words]:  # a real one would build an environment
            subprocess.run(["make", "-n", *words], cwd=ROOT, check=True, capture_output=True)
        case _:
            subprocess.run(line, shell=True, check=True)


def run_page(page, namespace, report=False):
    """Run a page's examples in order, and give what they printed. Reports take seconds to draw."""
    examples = blocks(page, ["sh", "python"])
    assert examples
    with redirect_stdout(io.StringIO()) as printed:
        for language, code in examples:
            if language == "python":
                exec(code, namespace)
                continue
            for line in code.replace("\\\n", " ").splitlines():
                run_line(line, report)
    return printed.getvalue()


def is_printed(shown, printed):
    """Whether the words and counts are the same, and the estimates within Monte Carlo error.

    That error also decides in which years an effect is called clear, so any years will do there.
    """
    shown, printed = (YEARS.sub("YEARS", " ".join(text.split())) for text in (shown, printed))
    parts = NUMBER.split(shown)
    words, numbers = parts[::2], parts[1::2]
    return any(
        all(map(is_close, numbers, match.groups(), words[1:]))
        for match in re.finditer(NUMBER.pattern.join(map(re.escape, words)), printed)
    )


def is_close(shown, printed, next_words):
    expected, found = (float(number.replace(",", "")) for number in (shown, printed))
    if decimals := len(shown.partition(".")[2]):
        return found == pytest.approx(expected, rel=0.05, abs=3.5 * 10**-decimals)
    return abs(found - expected) <= (1 if next_words.startswith(" elpd") else 0)


def assert_shows(page, printed):
    passages = [part for _, text in blocks(page, ["text"]) for part in text.split("\n...\n")]
    assert passages
    for passage in passages:
        assert is_printed(passage, printed), f"{page} shows:\n{passage}\nIt printed:\n{printed}"


@pytest.mark.parametrize(
    ("printed", "same"),
    [
        ("So 1,891 trees fall by -3.3 in\n  1999, 2000, or by 13 elpd.", True),
        ("1,891 trees drop by -3.2 in 1999, or by 12 elpd.", False),
        ("1,892 trees fall by -3.2 in 1999, or by 12 elpd.", False),
        ("1,891 trees fall by +3.2 in 1999, or by 12 elpd.", False),
        ("1,891 trees fall by -4.2 in 1999, or by 12 elpd.", False),
        ("1,891 trees fall by -3.2 in 1999, or by 15 elpd.", False),
    ],
)
def test_shown_output_may_differ_only_by_monte_carlo_error(printed, same):
    assert is_printed("1,891 trees fall by -3.2 in 1999, or by 12 elpd.", printed) is same


def test_no_page_with_examples_is_left_out():
    languages = ["sh", "python", "toml", "stan", "text"]
    with_examples = {page.stem for page in PAGES if blocks(page.stem, languages)}
    assert with_examples == {*FROM_THE_TUTORIAL_ON, *WITH_THEIR_OWN_TEST}


def test_the_manual_runs_from_the_tutorial_on():
    namespace = {}
    printed = run_page("tutorial", namespace, report=True)
    # This slope's sensitivity to the priors is so near the threshold that some seeds name it.
    printed = re.sub(r"(?<=affect the estimate of )the slope of precipitation, ", "", printed)
    assert_shows("tutorial", printed)
    assert "never surveyed" in Path("results/first/report.html").read_text()
    explained = "".join(text for _, text in blocks("tutorial", ["text"])[1:])
    assert is_printed(f"Verdict {explained} Saved", printed), "A sentence is not explained."
    for page in FROM_THE_TUTORIAL_ON[1:]:
        run_page(page, namespace)


def test_the_worked_analysis_runs():
    Path("study.toml").write_text(block("worked-analysis", "toml"))
    assert_shows("worked-analysis", run_page("worked-analysis", {}))


def test_the_hemlock_verdict_is_as_quoted(public_data):
    Path("data").symlink_to(public_data)
    printed = run_page("case-study", {})
    assert_shows("case-study", printed)
    assert_shows("README", printed)


def test_the_readme_runs(monkeypatch):
    names = {"died": "dead", "n": "stems", "tot_annual_pp": "rain", "year": "site"}
    tsuga.simulate(rows=40, groups=3, rho=0).rename(columns=names).to_csv("plots.csv", index=False)
    save = tsuga.Study.save
    monkeypatch.setattr(tsuga.Study, "save", lambda study, folder: save(study, folder, False))
    assert "more rain, expected mortality" in run_page("README", {})


def test_the_formulas_page_runs_and_shows_the_printed_model():
    tsuga.simulate(rows=40, groups=3).to_csv("plots.csv", index=False)
    assert block("formulas", "text") in run_page("formulas", {})


def test_the_priors_on_the_formulas_page_reach_the_model(plots):
    Path("priors.toml").write_text(block("formulas", "toml"))
    table = plots.rename(columns={"tot_annual_pp": "rain", "plot": "site"})
    survey = tsuga.read_survey(table, formula="m=rain + s(dbh) + soil + (1 + rain | site)")
    (model,) = Request.of(survey, priors="priors.toml", family="binomial").models
    assert "lkj(4)" in equation(model, survey.rows)


def test_the_censuses_page_runs():
    trees = pd.DataFrame({"tag": range(40), "plot": np.arange(40) % 4, "dbh": range(90, 130)})
    later = trees.assign(status=np.resize([*"AAD"], 40))
    trees.assign(date="2000-05-01", status="A").to_csv("census1.csv", index=False)
    later.assign(date="2005-05-01").to_csv("census2.csv", index=False)
    later.assign(first=2000, second=2005).to_csv("trees.csv", index=False)
    Path("plots.csv").write_text("plot,rain\n0,5\n1,7\n2,6\n3,9")
    run_page("censuses", {})
    Path("study.toml").write_text(block("censuses", "toml"))
    assert main(["run", "study.toml"]) == 0
    assert "normal(0, 0.5)" in str(tsuga.load("results/size").fits["pooled"])


@pytest.mark.parametrize("name", ["pooled", "unpooled", "hierarchical_intercept", "hierarchical"])
def test_the_stan_code_shown_is_in_the_program(name):
    page = (ROOT / "docs" / "stan-programs.md").read_text()
    section = page.split(f"\n## {name}.stan\n")[1].split("\n## ")[0]
    excerpts = re.findall(r"^```stan\n(.*?)^```", section, re.DOTALL | re.MULTILINE)
    assert excerpts
    for excerpt in excerpts:
        in_order = ".*".join(map(re.escape, excerpt.split("  ...\n")))
        assert re.search(in_order, (ROOT / "stan" / f"{name}.stan").read_text(), re.DOTALL), excerpt


def test_a_users_program_gets_the_data_that_the_models_page_declares(make_rows):
    code = re.sub(r"//.*|<.*?>|\[.*?\]", "", block("models", "stan"))
    names = set(re.findall(r"\w+", code)) - {"array", "int", "real", "vector", "matrix"}
    assert names == set(lecture_data(make_rows(), Priors()))


def test_the_installation_page_names_real_targets_extras_and_faults(tmp_path, monkeypatch, capsys):
    commands = "".join(code for _, code in blocks("installation", ["sh"]))
    page = (ROOT / "docs" / "installation.md").read_text()
    targets = re.findall(r"^([a-z-]+):.*## ", (ROOT / "Makefile").read_text(), re.MULTILINE)
    named = set(re.findall(r"(?:^|`)make ([a-z][a-z-]+)", page, re.MULTILINE))
    assert named - {"build"} == set(targets) - {"all"}  # `make build` is CmdStan's
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"][
        "optional-dependencies"
    ]
    assert set(re.search(r"\.\[(.*)\]", commands)[1].split(",")) <= set(extras)
    monkeypatch.setenv("CMDSTAN", str(tmp_path))
    assert main(["doctor"]) == 1
    fault = block("installation", "text").splitlines()[-1].replace("/opt/cmdstan", str(tmp_path))
    assert fault in capsys.readouterr().out


def test_the_data_page_runs():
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
    run_page("data", {})


def test_the_term_on_the_architecture_page_can_be_fitted(make_rows, preset, fit_model, mcse):
    namespace = {"__name__": __name__}
    run_page("architecture", namespace)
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
    wanted = (f"tsuga {command}", *options)
    assert [text for text in wanted if not re.search(rf"{text}(?![\w-])", manual)] == []


def test_every_public_name_is_documented():
    reference = (ROOT / "docs" / "reference.md").read_text()
    names = [*tsuga.__all__, *(name for name in dir(tsuga.Study) if not name.startswith("_"))]
    assert [name for name in names if not re.search(rf"`{name}\b", reference)] == []
    assert all(getattr(tsuga, name) for name in tsuga.__all__)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
