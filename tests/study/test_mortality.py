"""Rates, curves, contrasts and scenarios, each against a plain sum over the survey's rows."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import brentq
from scipy.special import expit

import tsuga
from tsuga.cli.main import main


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(11)
    table = pd.DataFrame({"n": rng.integers(5, 40, 700), "years": rng.choice([2.0, 5, 9], 700)})
    table["temp"], table["rain"] = rng.uniform(0, 12, 700), rng.normal(1000, 150, 700)
    table["soil"] = rng.choice(["clay", "sand"], 700)
    eta = -4 + 0.03 * (table["temp"] - 5) ** 2 - 0.002 * (table["rain"] - 1000)
    rate = expit(eta + 0.4 * (table["soil"] == "sand"))
    return table.assign(died=rng.binomial(table["n"], 1 - (1 - rate) ** table["years"]))


@pytest.fixture(scope="module")
def study(table):
    options = {"interval": "years", "interval_unit": "years"}
    survey = tsuga.read_survey(table, formula="m=temp + I(temp^2) + rain + soil", **options)
    options = {"level": 0.8, "label": {"rain": "Summer rain (mm)"}, "progress": False}
    return tsuga.run(survey, family="binomial", draws=250, **options)


@pytest.fixture(scope="module")
def rate(study, table):
    """Draws of the steady annual rate at which some rows would lose their expected deaths."""
    draws = study.fits["m"].draws

    def annual(rows, deaths):
        lost = lambda m: rows["n"] @ (1 - (1 - m) ** rows["years"]) - deaths  # noqa: E731
        return brentq(lost, 0, 1)

    def rate(rows=table, **changes):
        x = study.survey.read_new(rows.assign(**changes)).rows.x
        p = 1 - expit(-draws["a"] - x @ draws["b"]) ** rows["years"].to_numpy()[:, None]
        n, years = rows.groupby("years")["n"].sum().reset_index().to_numpy().T[::-1]
        grid = np.linspace(0, 0.3, 30_001)
        return np.interp(rows["n"] @ p, (1 - (1 - grid[:, None]) ** years) @ n, grid)

    rate.observed = annual(table, table["died"].sum())
    return rate


def numbers(sentence):
    return [float(n.replace(",", "")) for n in re.findall(r"[-+]?\d[\d,]*(?:\.\d+)?", sentence)]


def test_the_verdict_opens_with_the_rate_and_its_interval(study, table, rate):
    mean, level, lower, upper, died, trees, seen = numbers(study.verdict.sentences[0])
    assert (level, died, trees) == (80, table["died"].sum(), table["n"].sum())
    expected = [rate().mean(), *np.quantile(rate(), [0.1, 0.9]), rate.observed]
    assert [mean, lower, upper, seen] == pytest.approx(100 * np.array(expected), abs=0.006)
    assert "per year" in study.verdict.sentences[0]


def test_a_line_is_given_as_a_round_rise_for_every_tree(study, table, rate):
    (sentence,) = [s for s in study.verdict.sentences if "100 mm more summer rain" in s]
    _, changed, baseline, difference, _, lower, upper = numbers(sentence)
    wetter = rate(rain=table["rain"] + 100)
    assert [changed, baseline] == pytest.approx(
        [100 * wetter.mean(), 100 * rate().mean()], abs=0.006
    )
    gap = 100 * (wetter - rate())
    assert [difference, lower, upper] == pytest.approx(
        [gap.mean(), *np.quantile(gap, [0.1, 0.9])], abs=0.006
    )
    assert "need not be causes" in str(study.verdict)


def test_a_level_is_compared_with_the_first(study, rate):
    line = study.contrasts.query("model == 'm' and variable == 'soil'").iloc[0]
    assert line["change"] == "With soil at sand and not clay"
    expected = [rate(soil="clay").mean(), rate(soil="sand").mean()]
    assert list(line[["baseline", "changed"]]) == pytest.approx(expected, rel=1e-4)


def test_a_curve_that_turns_is_given_on_both_sides(study, rate):
    (sentence,) = [s for s in study.verdict.sentences if "turns" in s]
    assert "lowest" in sentence
    assert numbers(sentence) == pytest.approx([5], abs=0.7)
    sides = study.contrasts.query("model == 'm' and variable == 'temp'")
    assert list(np.sign(sides["difference"])) == [-1, 1]
    for line in sides.itertuples():
        end, start = numbers(line.change)
        expected = [rate(temp=start).mean(), rate(temp=end).mean()]
        assert [line.baseline, line.changed] == pytest.approx(expected, rel=1e-4)


def test_a_curve_from_a_sample_of_rows_is_within_two_percent_of_that_from_all(study, rate):
    curve = study.curves.query("model == 'm' and variable == 'temp'").iloc[::4]
    for line in curve.itertuples():
        draws = rate(temp=line.value)
        expected = [draws.mean(), *np.quantile(draws, [0.1, 0.9])]
        assert [line.mean, line.lower, line.upper] == pytest.approx(expected, rel=0.02)


def test_a_scenario_by_a_column_counts_the_rows_that_leave_the_survey(study, table, rate, tmp_path):
    tsuga.Study(study.record).save(tmp_path / "run", report=False)
    changes = ["--set", "temp=temp+2", "--set", "Rain = 0.9*rain + 0*temp", "--by", "soil"]
    assert (
        main(["scenario", str(tmp_path / "run"), *changes, "--out", str(tmp_path / "s.csv")]) == 0
    )
    found = pd.read_csv(tmp_path / "s.csv").set_index(["model", "soil"])
    for soil, rows in table.groupby("soil"):
        after = {"temp": rows["temp"] + 2, "rain": 0.9 * rows["rain"]}
        before, changed = rate(rows), rate(rows, **after)
        gap = changed - before
        expected = [before.mean(), changed.mean(), gap.mean(), *np.quantile(gap, [0.1, 0.9])]
        assert list(found.loc["ensemble", soil][:5]) == pytest.approx(expected, abs=1e-7)
        outside = (after["temp"] > table["temp"].max()) | (after["rain"] < table["rain"].min())
        assert found.loc[("m", soil), "rows_outside_range"] == outside.sum() > 0


def test_a_scenario_may_set_a_constant_or_a_level(study, rate):
    found = study.scenario({"temp": 3, "soil": "Sand"}, progress=False)["changed"]
    assert list(found) == pytest.approx([rate(temp=3, soil="sand").mean()] * 2, abs=1e-7)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ("tmep=3", "Did you mean 'temp'"),
        ("temp", "COL=EXPRESSION"),
        ("temp=__import__('os').getcwd()", "not a predictor"),
        ("temp=temp.real", "not a predictor"),
        ("temp=[temp][0]", "Cannot work out"),
        ("temp=log(temp - 5)", "undefined for some rows"),
        ("temp=9^9^9^9", "undefined for some rows"),
        ("temp=soil + 1", "is a category"),
        ("soil=peat", "no level 'peat'"),
        (["temp=1", "TEMP=2"], "twice"),
    ],
)
def test_a_scenario_that_cannot_be_worked_out_is_refused(study, change, words):
    with pytest.raises(tsuga.InputError, match=words):
        study.scenario(change, progress=False)


def test_expected_draws_are_paired_between_calls(study, table):
    draws, x = study.fits["m"].draws, study.survey.rows.x[:2]
    chances = 1 - expit(-draws["a"] - x @ draws["b"]) ** table["years"].to_numpy()[:2, None]
    first, second = (study.expected_draws(table[k : k + 1], progress=False) for k in (0, 1))
    gaps = first.to_numpy()[:, 0] - second.to_numpy()[:, 0]
    np.testing.assert_allclose(np.sort(gaps), np.sort(chances[0] - chances[1]), atol=1e-12)
    assert study.expected_draws(progress=False).shape == (1000, 700)


def test_each_rows_residual_is_held_out(study, table):
    draws, rows = study.fits["m"].draws, study.survey.rows
    p = 1 - expit(-draws["a"] - rows.x @ draws["b"]) ** rows.years[:, None]
    n, y = rows.trials[:, None], rows.died[:, None]
    weights = p**-y * (1 - p) ** (y - n)
    weights /= weights.sum(axis=1, keepdims=True)
    found = study.residuals
    assert list(found.columns) == ["line", "observed", "expected", "pit"]
    assert list(found["observed"]) == list(table["died"])
    np.testing.assert_allclose(found["expected"], np.sum(weights * n * p, axis=1), rtol=0.01)
    assert np.corrcoef(found["pit"], found["observed"] - found["expected"])[0, 1] > 0.8


def test_a_straight_line_through_a_curve_is_told_its_remedy(table):
    options = {"interval": "years", "interval_unit": "years", "formula": "temp + rain + soil"}
    survey = tsuga.read_survey(table, **options)
    verdict = tsuga.run(survey, family="beta-binomial", draws=250, progress=False).verdict
    assert "the residuals curve with temp" in str(verdict)
    assert "s(temp)" in verdict.sentences[-1]
    assert not verdict.calibrated


@pytest.fixture(scope="module")
def treated():
    """Each site has its own response to the soil. One site has no peat, and a colon in its name."""
    rng, sites = np.random.default_rng(2), np.array(["S:0", "S1", "S2", "S3", "S4", "S5"])
    site, peat = np.arange(120) % 6, np.arange(120) // 60
    table = pd.DataFrame({"site": sites[site], "soil": np.where(peat, "peat", "clay"), "n": 40})
    table["died"] = rng.binomial(40, expit(rng.normal(-1.5, 0.8, (6, 2))[site, peat]))
    table = table.query("site != 'S:0' or soil == 'clay'")
    survey = tsuga.read_survey(table, formula="m=soil + (1 | site:soil)", group="site")
    return table, tsuga.run(survey, family="binomial", draws=250, repair=False, progress=False)


def test_a_changed_category_takes_rows_to_the_other_levels_of_its_factors(treated):
    table, study = treated
    draws = study.expected_draws(table.assign(soil="peat"), progress=False)
    by_site = draws.T.groupby(table["site"].to_numpy()).mean()
    found = study.scenario({"soil": "peat"}, by="site", progress=False).query("model == 'm'")
    found = found.set_index("site")["changed"][by_site.index]
    np.testing.assert_allclose(found.drop("S:0"), by_site.mean(axis=1).drop("S:0"), rtol=1e-9)
    unseen = by_site.loc["S:0"]  # whose effect is drawn afresh
    assert abs(found["S:0"] - unseen.mean()) < 4.5 * unseen.std() * np.sqrt(2 / 1000)
    seen = table.query("soil == 'peat'").groupby("site")["died"].mean() / 40
    np.testing.assert_allclose(found[seen.index], seen, atol=0.02)
    contrast = study.contrasts.query("model == 'm'").iloc[0]
    assert contrast["changed"] == pytest.approx(found @ table.groupby("site").size() / len(table))


def test_a_new_level_has_the_same_draws_in_whatever_table(treated):
    def draws(*sites):
        new = pd.DataFrame({"site": sites, "soil": "clay"})
        return treated[1].expected_draws(new, progress=False).to_numpy().T

    treated[1].cross_validate("group", progress=False)
    together, (first,), (second,) = draws("A", "B"), draws("A"), draws("B")
    np.testing.assert_array_equal(together, [first, second])
    assert np.corrcoef(first, second)[0, 1] < 0.5
