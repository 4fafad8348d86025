import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import pairwise

import matplotlib
import numpy as np
import pandas as pd
import plotnine as p9
import pytest
from scipy import stats
from scipy.special import expit

import tsuga
from tsuga.cmdstan.program import Program
from tsuga.errors import InputError
from tsuga.fit.posterior import ProgramFit
from tsuga.fit.problem import OwnProgram
from tsuga.model.presets import presets
from tsuga.predict.ensemble import Ensemble
from tsuga.report import drawings, figure_data
from tsuga.report.context import Context
from tsuga.report.figures import fit_checks, intervals, ranking, text
from tsuga.report.figures.style import ticks
from tsuga.theme import render, save_figure

pytestmark = pytest.mark.filterwarnings("error")

AWKWARD = ("<script>", "$x^$", "=1+1", "杉 Ель", "a very long name " * 20)


def only(record, *models):
    """A run of fewer models, which is quicker to draw."""
    return replace(record, fits={name: record.fits[name] for name in models})


@pytest.mark.parametrize("width", [85, 170])
def test_every_figure_fits_and_says_what_is_simulated_or_failed(extended, changed, drawn, width):
    best = extended.findings.comparison[0].model
    found = drawings.drawings(changed(extended, "comparison", best, warning="R-hat 1.2"), width)
    assert set(found) == {
        *("effect", "residuals", "ensemble", "elpd", "weights", "pareto_k", "groups", "effects"),
        *("pit", "rootogram", "prior_predictive", "cv", "evidence", "recovery"),
    }
    for name, drawing in found.items():
        words = drawn(drawing(), width)
        assert "SIMULATED" in words, name
        assert f"†Faileditschecks,sodonotrelyonit:{best}" in words.replace(" ", ""), name
        assert words.count("†") > 1 or name in ("rootogram", "pit", "residuals"), name
        if name == "ensemble":
            assert "Total annual precipitation (mm)" in words
            assert f"{2 if width == 85 else 4} of 5 shown" in words


def test_a_sound_run_on_real_data_has_neither_mark(study, drawn):
    sound = {"comparison": study.comparison.assign(warning="")}
    words = drawn(ranking.weights(sound, replace(Context.of(study.record), simulated=False)))
    assert "SIMULATED" not in words
    assert "†" not in words


@pytest.mark.parametrize("trees", [10, 25])
def test_curves_are_the_posterior_predictive_among_the_stated_trees(study, trees):
    record = only(study.record, "unpooled")
    curves = drawings.ensemble_figure(record, None, [study.survey.groups[2]], trees).data
    curves = curves[curves["model"] == "unpooled"]
    (term,), draws = study.survey.terms, study.fits["unpooled"].thinned(500).draws
    x = (curves["value"].to_numpy()[:, None] - term.mean) / term.sd
    p = expit(draws["a"][2] + draws["b"][0] * x)
    cdf = stats.binom.cdf(np.arange(trees + 1)[:, None, None], trees, p).mean(axis=2)
    np.testing.assert_allclose(curves["mean"], p.mean(axis=1), atol=1e-6)
    np.testing.assert_allclose(curves[["lower", "upper"]].T, np.quantile(p, [0.05, 0.95], axis=1))
    for end, level in {"least": 0.05, "most": 0.95}.items():
        np.testing.assert_allclose(curves[end], (cdf < level).sum(axis=0) / trees)


def test_the_grid_has_each_structure_in_its_best_family_or_the_named_models(study):
    ranked = study.comparison["model"]
    best = ranked[~ranked.str.replace("_size|_bb|_disturbance", "", regex=True).duplicated()]
    assert set(study.plot_ensemble().data["model"]) == {*best, "ensemble"}
    two = study.plot_ensemble(models="pooled,pooled_bb", groups=study.survey.groups[:1]).data
    assert set(two["model"]) == {"pooled", "pooled_bb", "ensemble"}
    # The ensemble is still that of all the models.
    every = study.plot_ensemble(models=list(study.fits), groups=study.survey.groups[:1]).data
    means = every.pivot(index="value", columns="model", values="mean")
    mixed = means[ranked] @ study.comparison["weight_stacking"].to_numpy()
    np.testing.assert_allclose(two.query("model == 'ensemble'")["mean"], mixed, rtol=1e-4)


def test_the_mean_in_a_new_plot_is_surer_than_one_plot(preset, make_rows, study):
    rows, fit = make_rows(plots=5, timed=True), study.fits["pooled"].thinned(500)
    draws = fit.draws | {"u": np.zeros((5, 500)), "u_sig": np.full(500, 1.5)}
    fit = replace(fit, model=preset("pooled", rows), rows=rows, draws=draws)
    stack = Ensemble.of([fit], np.ones(1), seed=1)
    line = figure_data.curves(stack, np.zeros(1), np.zeros((1, 1)), [0], None).iloc[0]
    rates = expit(draws["a"][:, None] + 1.5 * stats.norm.ppf((np.arange(4000) + 0.5) / 4000))
    ends = np.quantile(rates.mean(axis=1), [0.05, 0.95])
    assert [line["lower"], line["upper"]] == pytest.approx(ends, rel=1e-3)
    assert [line["least"], line["most"]] == pytest.approx(np.quantile(rates, [0.05, 0.95]), rel=0.1)


def test_an_own_program_has_no_curve_and_the_rest_are_restacked(study, drawn):
    record = only(study.record, "pooled", "hierarchical_bb")
    program = OwnProgram(Program("mine", "model {}"), record.request.priors)
    own = ProgramFit(**vars(record.fits["hierarchical_bb"]) | {"model": program})
    record = replace(record, fits={"pooled": record.fits["pooled"], "mine": own})
    plot = drawings.ensemble_figure(record, None, study.survey.groups[:1], 10)
    means = plot.data.pivot(index="value", columns="model", values="mean")
    assert set(means) == {"pooled", "ensemble"}
    np.testing.assert_allclose(means["ensemble"], means["pooled"])
    assert "no curves for mine, so this ensemble is re-stacked" in drawn(plot)
    with pytest.raises(InputError, match="Cannot draw curves with mine"):
        drawings.ensemble_figure(replace(record, fits={"mine": own}), None, None, 10)


def resurveyed(study, **options):
    """The study's pooled draws, as if they had come from another survey with one or no term."""
    rng, size = np.random.default_rng(1), 200
    frame = pd.DataFrame(
        {
            "n": 8,
            "died": rng.binomial(8, 0.1, size),
            AWKWARD[1]: rng.choice(AWKWARD, size),
            "soil": rng.choice(["$clay$", "sand"], size),
            "dbh": rng.lognormal(4, 1.2, size),
            "years": rng.uniform(1, 5, size),
            "northing": rng.normal(4.5e6, 1e5, size),
        }
    )
    survey = tsuga.read_survey(frame, group=AWKWARD[1], **options)
    record, fit = only(study.record, "pooled"), study.fits["pooled"]
    model = presets(record.request.priors, survey.rows)["pooled"]
    fits = {"pooled": replace(fit, model=model, rows=survey.rows)}
    return replace(record, survey=survey, fits=fits)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"predictor": "soil"}, [r"\$clay\$", "sand", "plots of 10 trees", "4 of 5 shown"]),
        ({"predictor": "northing"}, ["4,400,000", "4,600,000"]),
        ({"predictor": "none"}, ["<script>", r"\$x^\$", "=1+1", "Ель", "all shown"]),
        (
            {"predictor": "log(dbh)", "interval": "years", "interval_unit": "years"},
            ["dbh (log scale)", "Annual mortality", "in bins"],
        ),
    ],
)
def test_other_kinds_of_survey_and_awkward_labels(study, drawn, options, expected):
    record = resurveyed(study, **options)
    words = drawn(drawings.figure(record, "ensemble"), 170)
    assert [part for part in expected if part not in words] == []
    drawn(drawings.figure(record, "ensemble", 85), 85)


def test_annual_curves_are_rates_on_an_even_log_grid(study):
    record = resurveyed(study, predictor="log(dbh)", interval="years", interval_unit="years")
    curves = drawings.figure(record, "ensemble").data.query("model == 'pooled'")
    (term,), draws = record.survey.terms, study.fits["pooled"].thinned(500).draws
    x = (np.log(curves["value"].to_numpy()[:, None]) - term.mean) / term.sd
    rate = expit(draws["a"] + draws["b"][0] * x)
    np.testing.assert_allclose(curves["upper"], np.quantile(rate, 0.95, axis=1))
    steps = np.diff(np.log(np.unique(curves["value"])))
    assert steps.max() < 3 * np.median(steps)


def test_binned_rates_are_annual():
    seen = pd.DataFrame(
        {"group": 0, "value": [0.0, 0, 1], "trials": [75, 25, 10], "share": [0.12, 0.4, 0]}
    )
    bins = figure_data.binned(seen.assign(years=2.0), discrete=True)
    assert bins["trials"].tolist() == [100, 10]
    np.testing.assert_allclose(bins["share"], [0.1, 0])  # 19% in two years


@pytest.mark.parametrize("size", [2, 60, 200, 1000])
def test_any_number_of_groups(study, drawn, size):
    names = [f"{AWKWARD[k % 5]}{k}" for k in range(size)]
    one = study.groups.query("model == 'hierarchical'").sample(size, replace=True, random_state=1)
    tables = study.tables | {"groups": one.assign(group=names)}
    for width in 85, 170:
        context = replace(Context.of(study.record, width), group=AWKWARD[-1])
        assert ("200 of 1,000" in drawn(intervals.groups(tables, context), width)) == (size == 1000)


@pytest.mark.parametrize("size", [3, 4, 70])
def test_any_number_of_effects(study, drawn, size):
    parts = [study.effects.assign(change=f"{k} {AWKWARD[-1 - k % 5]}") for k in range(size)]
    parts[1] = parts[1].assign(lower=1e-300, upper=1e300)
    tables = study.tables | {"effects": pd.concat(parts, ignore_index=True)}
    for width in 85, 170:
        plot = intervals.effects(tables, Context.of(study.record, width))
        assert "drawn at that limit" in drawn(plot, width)


def test_pareto_k_keeps_the_high_values_of_a_large_survey(study, drawn):
    k = np.random.default_rng(1).normal(0, 0.1, 200_000)
    k[[7, 70, 700]] = 0.9, np.inf, np.nan
    table = pd.DataFrame({"model": "pooled", "pareto_k": k, "method": "psis"})
    table.loc[7, "method"] = "refit"
    thin = fit_checks.thin_pointwise(table, 0.7)
    assert len(thin) < 400
    assert (~(thin["pareto_k"] <= 0.7)).sum() == 3
    words = drawn(fit_checks.pareto_k(study.tables | {"pointwise": thin}, Context.of(study.record)))
    assert re.search("(?<!is )(?<!not )repaired", " ".join(words.split()))  # the legend's own
    assert "high, not repaired" in words


def test_close_models_stay_apart_beside_distant_ones(study):
    gaps = [0, -15, -20, -25, -1000, -1010, -1020, -1030]
    tables = study.tables | {"comparison": study.comparison.assign(elpd_diff=gaps, se_diff=3)}
    (panel,) = render(ranking.elpd(tables, Context.of(study.record))).axes
    places = [item.get_position()[0] for item in panel.texts]
    assert (places[0] - places[1]) / np.ptp(panel.get_xlim()) > 0.2


def test_ticks_are_few_and_inside_any_range():
    rng = np.random.default_rng(1)
    for low, width in 10 ** rng.uniform(-5, 6, (300, 2)):
        for log in False, True:
            marks = ticks(low, low + width, 3, log)
            assert 1 <= len(marks) <= 3
            assert all(a <= b for a, b in pairwise([low, *marks, low + width]))
            assert len(set(text.numbers(marks))) == len(marks)


def test_labels_stay_distinct_when_shortened():
    assert len(set(text.labels([f"{'a' * 30}{k}{'z' * 30}" for k in range(3)]))) == 3


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (
            lambda s: s.plot("nothing"),
            "no figure 'nothing'. It has effect, effects, elpd, ensemble",
        ),
        (lambda s: s.plot_ensemble("height"), "'height' is not a predictor"),
        (lambda s: s.plot_ensemble(groups=["moon"]), "no group 'moon'"),
        (lambda s: s.plot_ensemble(groups=[]), "1 to 30 groups"),
        (lambda s: s.plot("pit", width=3.3), "from 85 to 600 millimetres"),
        (lambda s: s.plot_effect("height"), "'height' is not a predictor"),
        (lambda s: s.plot_effect(groups=[1998]), "one curve for all"),
        (lambda s: s.plot_ensemble(trees=0), "whole number"),
        (lambda s: s.plot_ensemble(trees=2.5), "whole number"),
    ],
)
def test_bad_requests(study, ask, message):
    with pytest.raises(InputError, match=message):
        ask(study)


def test_pdfs_embed_truetype_fonts_however_they_are_saved(study, tmp_path):
    plot = study.plot("elpd", width=85) + p9.labs(caption="")
    save_figure(plot, tmp_path / "ours")
    plot.save(tmp_path / "theirs.pdf", verbose=False)
    for file in "ours.pdf", "theirs.pdf":
        content = (tmp_path / file).read_bytes()
        assert b"/FontFile2" in content
        assert b"/Type3" not in content
        assert b"/MediaBox [ 0 0 240.94" in content  # 85 mm in points
    assert matplotlib.rcParams["pdf.fonttype"] == 3


def test_threads_write_what_one_thread_does(study, tmp_path):
    plot = study.plot("elpd")
    save_figure(plot, tmp_path / "alone")
    with ThreadPoolExecutor(3) as threads:
        list(threads.map(save_figure, [plot] * 3, [tmp_path / name for name in "abc"]))
    for kind in "png", "pdf":
        files = list(tmp_path.glob(f"*.{kind}"))
        assert len(files) == 4
        assert len({file.read_bytes() for file in files}) == 1


def test_saving_never_touches_the_users_backend(tmp_path):
    script = """
import matplotlib, pandas, plotnine as p9
from tsuga.theme import save_figure
matplotlib.rcParams["backend"] = "module://one_that_cannot_be_loaded"
save_figure(p9.ggplot(pandas.DataFrame({"x": [1]}), p9.aes("x", "x")) + p9.geom_point(), "plot")
assert matplotlib.rcParams["backend"] == "module://one_that_cannot_be_loaded"
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert (tmp_path / "plot.pdf").read_bytes().startswith(b"%PDF")
