"""Formulas in lme4's notation, against what R's `terms` and `model.matrix` make of them."""

import re

import numpy as np
import pandas as pd
import pytest

import tsuga
from tsuga.data.lme4 import read_formulas


@pytest.fixture(scope="module")
def table():
    rng, size = np.random.default_rng(0), 60
    numbers = ("a", "b", "c", "dbh (cm)", "a|b", "Mean.Temp", "s", "v0")
    columns = {name: rng.normal(9, 2, size) for name in numbers}
    columns |= {"f": np.resize([*"pqr"], size), "g": np.resize([*"uvwxy"], size)}
    columns |= {"h": np.resize([*"kl"], size), "year": rng.integers(2000, 2004, size)}
    table = pd.DataFrame(columns | {"n": 10, "died": rng.integers(0, 5, size)})
    return table.assign(
        same="x", twin=table["g"] + "2", gappy=table["c"].where(table.index % 7 > 0)
    )


def fixed_x(survey, number=0):
    return survey.rows.x[:, survey.structures[number].slopes]


@pytest.mark.parametrize(
    ("text", "terms"),
    [
        ("1", ""),
        ("~ a + 1", "a"),
        ("a*b*c - a:b:c", "a b c a:b a:c b:c"),
        ("(a + b + c)^2", "a b c a:b a:c b:c"),
        ("a*b:c", "a b:c a:b:c"),
        ("a:(b + c)^2", "a:b a:c a:b:c"),
        ("a/b/c", "a a:b a:b:c"),
        ("(a + b)/c", "a b a:b:c"),
        ("a/(b + c)", "a a:b a:c"),
        ("a*b/c", "a b a:b a:b:c"),
        ("a/b*c", "a c a:b a:c a:b:c"),
        ("b:a + a*b - a:b", "a b"),
        ("a + -b + a:a", "a"),
        ("0 + a + 1", "a"),
        ("I(a^2) + log(a + 1):factor(b)", "I(a^2) log(a+1):C(b)"),
        ("s(a, b, k=9) + a", "a b"),
    ],
)
def test_fixed_terms_expand_as_in_r(text, terms):
    (written,) = read_formulas([text])
    assert [":".join(term).replace(" ", "") for term in written.fixed] == terms.split()


@pytest.mark.parametrize(
    ("text", "effects"),
    [
        ("(1 | g) + (1 | f)", ["1 | g", "1 | f"]),
        ("(1 | g/f/h)", ["1 | g", "1 | g:f", "1 | g:f:h"]),
        ("(1 | factor(year):G)", ["1 | year:g"]),
        ("(a | g)", ["1 a | g"]),
        ("(a*b || g)", ["1 a b a:b || g"]),
        ("(1 + a | g/h)", ["1 a | g", "1 a | g:h"]),
        ("(1 | g) + (0 + a | g) + (b - 1 | g)", ["1 | g", "a | g", "b | g"]),
        ("(f | g)", ["1 f[q] f[r] | g"]),
        ("(`a|b` | g) + (1 | f) - (1 | f)", ["1 a|b | g"]),
    ],
)
def test_varying_effects_expand_as_in_lme4(table, text, effects):
    survey, found = tsuga.read_survey(table, formula=text), []
    for each in survey.structures[0].effects:
        names = ["1"] * each.intercept + [survey.rows.columns[k] for k in each.columns]
        bar = "|" if each.correlated or len(names) == 1 else "||"
        found.append(" ".join([*names, bar, survey.rows.title(each.factor)]))
    assert found == effects
    assert survey.structures[0].slopes == ()


@pytest.mark.parametrize(
    ("text", "by_hand"),
    [
        ("a:b", lambda t: [t.a * t.b]),
        ("a + a:b", lambda t: [t.a, t.a * t.b]),
        ("h:a", lambda t: [(t.h == "k") * t.a, (t.h == "l") * t.a]),
        ("h/a", lambda t: [t.h == "l", (t.h == "k") * t.a, (t.h == "l") * t.a]),
        ("f:h", lambda t: [t.f + t.h == cell for cell in ("pl", "qk", "ql", "rk", "rl")]),
        ("year", lambda t: [t.year]),
        ("factor(Year)", lambda t: [t.year == year for year in (2001, 2002, 2003)]),
        ("log(`dbh (cm)`) + mean_temp", lambda t: [np.log(t["dbh (cm)"]), t["Mean.Temp"]]),
        ("v0 + s(s)", lambda t: [t.v0, t.s]),
    ],
)
def test_columns_span_rs_model_matrix_whatever_else_is_in_the_run(table, text, by_hand):
    alone = fixed_x(tsuga.read_survey(table, formula=text))
    raw = np.array(by_hand(table), dtype=float).T
    raw -= raw.mean(axis=0)
    assert alone.shape == raw.shape
    np.testing.assert_allclose(alone @ np.linalg.lstsq(alone, raw)[0], raw, atol=1e-8)
    others = ["a*b + f*h + h*a", "s(year) + C(year) + (a | g)"]
    among = tsuga.read_survey(table, formula=[*others, text], predictor="b*C(year)")
    np.testing.assert_allclose(fixed_x(among, 2), alone, atol=1e-12)


def test_a_category_in_a_presets_interaction_leaves_a_formulas_number_alone(table):
    survey = tsuga.read_survey(table, formula="year", predictor="a*C(Year)")
    year = table["year"]
    np.testing.assert_allclose(fixed_x(survey).T, [(year - year.mean()) / year.std()])
    assert survey.rows.preset_x.shape[1] == 7


def test_all_formulas_lose_or_keep_a_row_with_a_gap(table):
    formulas, gaps = ["a", "s(gappy)"], table["gappy"].isna()
    assert len(tsuga.read_survey(table, formula=formulas, missing="drop").rows) == (~gaps).sum()
    kept = tsuga.read_survey(table, formula=formulas, missing="indicator")
    names = [[kept.rows.columns[k] for k in each.slopes] for each in kept.structures]
    assert names == [["a"], ["gappy", "missing(gappy)"]]
    curve = kept.rows.x[:, kept.structures[1].smooths[0][1]]
    np.testing.assert_allclose(curve[gaps], 0, atol=1e-12)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0 + a", "intercept cannot be removed"),
        ("a - 1", "intercept cannot be removed"),
        ("a + -1", "intercept cannot be removed"),
        ("(a - 1) + b", "1 is about the intercept"),
        ("a + (0 + b)", "0 is about the intercept"),
        ("a:1", "1 is about the intercept"),
        ("(a + 1):b", "1 is about the intercept"),
        ("a - -b", "two signs"),
        ("a^2", r"write I\(x\^2\)"),
        ("a / 10", "arithmetic inside I"),
        ("died ~ a", "right of the ~"),
        ("a + died", "died is the outcome"),
        (".", "Name each column"),
        ("a %in% f", "a/b for b within a"),
        ("my model=a", "name comes first"),
        ("", "Write 1"),
        ("a b", "backticks"),
        ("log(a", "brackets do not match"),
        ("rain", "no column 'rain'"),
        ("offset(log(n))", "offset.. is not supported.*--interval"),
        ("ns(a, 3)", "Use cr"),
        ("te(a, b)", r"Use s\(x\)"),
        ("bs(a, knots=c(8, 9))", "square brackets"),
        ("poly(a, 2, raw=TRUE)", "setting raw=TRUE"),
        ("I(a > 9)", "no comparisons"),
        ("log(" + "-" * 280 + "a)", "cannot be used"),
        ("eval(a)", "eval.. is not supported"),
        ("__import__('os').getcwd()", "is not supported"),
        ("I(a.__class__)", "no column"),
        ("{a}", "{ is not supported"),
        ("s(a, by=f)", "does not take by="),
        ("s(g, bs='re')", "does not take bs="),
        ("s(a, k=5, k=6)", "does not take k = 6"),
        ("s(a, k=2)", "k must be from 3 to 100"),
        ("s(a, b, c)", "takes one number"),
        ("s(C(year))", "takes one number"),
        ("s(a + b)", r"s\(a \+ b\) is not supported"),
        ("s(a, 5)", r"s\(x, k=5\)"),
        ("s(a, b) + s(b, a)", "repeats another smooth"),
        ("s(a):f", "must stand alone"),
        ("(s(a) | g)", "must stand alone"),
        ("s(f)", "not numbers"),
        ("s(I(abs(year - 2001.5)))", "too few distinct values"),
        ("a + 1 | g", "its own brackets"),
        ("a*(1 | g)", "must stand alone"),
        ("(0 | g)", "Nothing varies"),
        ("(1 | g*f)", "A factor is a column"),
        ("(1 | (g + f))", "A factor is a column"),
        ("(1 | log(a))", "must be a column"),
        ("(1 | same)", "has one level"),
        ("(0 + f | g)", "category that varies with no intercept"),
        ("(1 | g) + (a | g)", "intercept varies twice"),
        ("(1 | g) + (1 | twin)", "divide the rows alike"),
        (["x=a", "X=b"], "Two formulas are named X"),
        (["a"] * 21, "Too many formulas"),
        ("a + " * 250 + "a", "Too many characters"),
        ("(" * 4 + "a + b" + ")^9" * 4, "too many interactions"),
        ("a*b*c*s*v0*year", "Too many predictor columns"),
        ("s(a, k=60) + s(b, k=60) + s(c, k=60)", "Too many columns of smooths"),
        ("(a*b*c | g)", "Too many correlated effects"),
        ("(a*b*c*s*v0 || g)", "Too many varying effects"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_what_is_not_supported_is_refused_by_name(table, text, message):
    with pytest.raises(tsuga.InputError) as refusal:
        tsuga.read_survey(table, formula=text)
    assert re.search(message, refusal.value.for_shell)
