import numpy as np
import pandas as pd
import pytest
from scipy.interpolate import BSpline, CubicSpline
from statsmodels.api import OLS, add_constant

from tsuga.data.read import read_survey
from tsuga.errors import InputError


def standardised(values):
    values = np.asarray(values, dtype=float)
    return (values - values.mean(axis=0)) / values.std(axis=0, ddof=1)


@pytest.mark.parametrize(
    ("term", "names", "kinds", "columns"),
    [
        ("dbh", ["dbh"], ["numeric"], lambda d: [d.dbh]),
        ("log(DBH)", ["log(dbh)"], ["numeric"], lambda d: [np.log(d.dbh)]),
        ("sqrt(dbh+1)", ["sqrt(dbh + 1)"], ["numeric"], lambda d: [np.sqrt(d.dbh + 1)]),
        ("dbh^2", ["I(dbh ** 2)"], ["numeric"], lambda d: [d.dbh**2]),
        ("dbh/n", ["I(dbh / n)"], ["numeric"], lambda d: [d.dbh / d.n]),
        (
            "soil",
            ["soil[peat]", "soil[sandy loam]"],
            ["contrast"] * 2,
            lambda d: [d.soil == "peat", d.soil == "sandy loam"],
        ),
        (
            "C(year)",
            ["year[2006]", "year[2011]"],
            ["contrast"] * 2,
            lambda d: [d.year == 2006, d.year == 2011],
        ),
        (
            "dbh*n",
            ["dbh", "n", "dbh:n"],
            ["numeric", "numeric", "basis"],
            lambda d: [d.dbh, d.n, d.dbh * d.n],
        ),
    ],
)
def test_terms(plots, term, names, kinds, columns):
    survey = read_survey(plots, predictor=term)
    expected = np.column_stack(columns(plots))
    assert [(t.name, t.kind) for t in survey.terms] == list(zip(names, kinds, strict=True))
    np.testing.assert_allclose([t.mean for t in survey.terms], expected.mean(axis=0))
    if ":" in names[-1]:  # an interaction is what its main effects leave unexplained
        expected[:, -1] = OLS(expected[:, -1], add_constant(expected[:, :-1])).fit().resid
    scale = 0.5 if "contrast" in kinds else expected.std(axis=0, ddof=1)
    np.testing.assert_allclose(survey.rows.x, (expected - expected.mean(0)) / scale, atol=1e-12)


def test_b_spline_matches_scipy(plots):
    knots = np.r_[[plots.dbh.min()] * 4, plots.dbh.median(), [plots.dbh.max()] * 4]
    basis = BSpline.design_matrix(plots.dbh, knots, 3).toarray()[:, 1:]
    survey = read_survey(plots, predictor="bs(dbh, 4)")
    np.testing.assert_allclose(survey.rows.x, standardised(basis), atol=1e-10)
    assert (survey.terms[0].name, survey.terms[0].kind) == ("bs(dbh, df=4)[1]", "basis")


def test_natural_spline_and_polynomial_span_their_curves(plots):
    knots = [plots.dbh.min(), 20, 40, plots.dbh.max()]
    natural = CubicSpline(knots, [1, -2, 4, 0], bc_type="natural")(plots.dbh)
    for term, curve in [("cr(dbh, knots=[20, 40])", natural), ("poly(dbh, 3)", plots.dbh**3)]:
        x = read_survey(plots, predictor=term).rows.x
        fit, _, rank, _ = np.linalg.lstsq(x, standardised(curve))
        assert rank == x.shape[1] == 3
        np.testing.assert_allclose(x @ fit, standardised(curve), atol=1e-9)


@pytest.mark.parametrize("term", ["dbh (cm)", "log(`dbh (cm)`)", "log(rain.mm)", "C", "log(v1)"])
def test_awkward_column_names(plots, term):
    frame = plots.assign(**dict.fromkeys(["dbh (cm)", "rain.mm", "C", "v1"], plots.dbh))
    survey = read_survey(frame, predictor=[term, "n"])
    expected = np.log(plots.dbh) if "log" in term else plots.dbh
    np.testing.assert_allclose(survey.rows.x[:, 0], standardised(expected))
    assert survey.terms[0].name == term.replace("`", "")


@pytest.mark.parametrize(
    "term",
    [
        "print(dbh)",
        "dbh.mean()",
        "(dbh).T",
        "log(dbh, out=dbh)",
        "bs(dbh, df=print(1))",
        "bs(dbh, df=10**9)",
        "poly(dbh, 1000)",
        "dbh * 9**9**9",
        "C(soil, n)",
        "[dbh for dbh in n]",
        "log(`dbh`x)",
        "`dbh``n`",
        "`dbh`0",
        "dbh, n",
        "log(",
        "log(2)",
        "1 + 1",
        "dbh + n # + {print(1)}",
        "dbh @ n",
        "dbh + n - 1",
        "dbh + n + 0",
        "dbh*n - 1",
        "dbh + n - months",
        "(dbh + n + 1):months",
        "*".join(["dbh"] * 40),
        "",
    ],
)
def test_only_listed_syntax_is_evaluated(plots, term, capsys):
    with pytest.raises(InputError):
        read_survey(plots, predictor=term)
    assert capsys.readouterr().out == ""


def test_unusable_predictors_are_named(plots):
    with pytest.raises(InputError, match="'dbh' is constant"):
        read_survey(plots.assign(dbh=0.1), predictor="dbh")
    with pytest.raises(InputError, match=r"log\(dbh\) is undefined.*line 5 \(0\)"):
        read_survey(plots.assign(dbh=plots.dbh.mask(plots.index == 3, 0)), predictor="log(dbh)")
    with pytest.raises(InputError, match="Too many predictor columns"):
        read_survey(plots, predictor="C(dbh):C(tot_annual_pp):C(n)")
    assert "collinear" in read_survey(plots, predictor=["dbh", "dbh/10", "n"]).notes[0]


def test_indicator_keeps_rows_at_the_mean(plots):
    gap = plots.index < 4
    plots.loc[gap, ["dbh", "soil"]] = np.nan
    survey = read_survey(plots, predictor=["log(dbh)", "soil"], missing="indicator")
    logs = np.log(plots.dbh)
    assert (survey.terms[-1].name, survey.terms[-1].kind) == ("missing(dbh, soil)", "missing")
    np.testing.assert_allclose(
        survey.rows.x[:, 0], standardised(logs.fillna(logs.mean())), 0, 1e-12
    )
    np.testing.assert_allclose(survey.rows.x[gap, :3], 0, atol=1e-12)
    np.testing.assert_allclose(survey.rows.x[:, 3], (gap - gap.mean()) / 0.5)


def test_grid_holds_the_others_at_typical_values(plots):
    plots.loc[1, "dbh"] = np.nan
    survey = read_survey(plots, predictor=["log(dbh)", "soil"], missing="indicator")
    sd, mean = np.array([(t.sd, t.mean) for t in survey.terms]).T
    values, x = survey.grid("dbh", 5)
    np.testing.assert_allclose(values, np.linspace(plots.dbh.min(), plots.dbh.max(), 5))
    np.testing.assert_allclose(x * sd + mean, [[np.log(v), 1, 0, 0] for v in values], atol=1e-12)
    levels, x = survey.grid("soil")
    assert list(levels) == ["clay", "peat", "sandy loam"]
    np.testing.assert_allclose(x[0] * sd + mean, [np.log(plots.dbh.median()), 0, 0, 0], atol=1e-12)


def test_no_predictor(plots):
    survey = read_survey(plots, predictor="none")
    assert (survey.rows.x.shape, survey.terms, len(survey.covariates)) == ((30, 0), (), 30)


@pytest.mark.parametrize(
    ("term", "names"),
    [
        ("a*b:c", "a, b:c, a:b:c"),
        ("a:b*c", "c, a:b, a:b:c"),
        ("(a*b):c", "a:c, b:c, a:b:c"),
        ("(a + b):c", "a:c, b:c"),
        ("a + b + 1", "a, b"),
        ("1 + a + b", "a, b"),
        ("a*b + 1 + c", "a, b, c, a:b"),
        ("a + b/c", "a, I(b / c)"),
        ("a:b^2", "a:I(b ** 2)"),
        ("(a + b)/2", "I((a + b) / 2)"),
        ("a - b", "I(a - b)"),
        ("I(a + b + 1)", "I(a + b + 1)"),
        ("a:soil", "a:soil[clay], a:soil[peat], a:soil[sandy loam]"),
    ],
)
def test_terms_are_joined_as_in_r_and_the_rest_is_arithmetic(plots, term, names):
    table = plots.assign(a=plots.dbh, b=plots.months, c=plots.tot_annual_pp)
    assert ", ".join(c.name for c in read_survey(table, predictor=term).terms) == names


@pytest.mark.parametrize(
    "term",
    [
        "I(center(dbh)*center(dbh))",
        "I(scale(dbh)/scale(dbh + 1) + scale(dbh))",
        "bs(center(dbh)*center(dbh), df=4)",
        "cr(scale(log(dbh)), df=3):center(months)",
        "poly(center(center(dbh)**2), 2)*soil",
    ],
)
def test_a_rows_encoding_never_depends_on_its_neighbours(plots, term):
    survey, rng = read_survey(plots, predictor=term), np.random.default_rng(1)
    for size in (1, 2, 9):
        some = rng.choice(30, size)
        x = survey.read_new(plots.iloc[some].reset_index(drop=True)).rows.x
        np.testing.assert_allclose(x, survey.rows.x[some], atol=1e-9)


@pytest.mark.parametrize("curve", ["bs", "cr"])
def test_knots_are_a_set_inside_the_data(plots, curve):
    tidy, untidy = (
        read_survey(plots, predictor=f"{curve}(dbh, knots={knots})")
        for knots in ([20, 40], [40, 20, 40])
    )
    assert tidy.terms == untidy.terms
    np.testing.assert_array_equal(tidy.rows.x, untidy.rows.x)
    with pytest.raises(InputError, match="knots must lie between"):
        read_survey(plots, predictor=f"{curve}(dbh, knots=[20, 400])")


def test_tied_values_do_not_stack_knots(plots):
    tied = plots.assign(dbh=plots.dbh.mask(plots.index < 18, 0))
    assert np.linalg.matrix_rank(read_survey(tied, predictor="bs(dbh, df=6)").rows.x) == 6
    with pytest.raises(InputError, match="only 3 distinct values"):
        read_survey(plots, predictor="poly(year, 3)")


@pytest.mark.parametrize("rare", [1, 3, 30, 500])
def test_no_prior_widens_as_a_level_gets_rarer(rare):
    rng, odd = np.random.default_rng(rare), np.arange(1000) < rare
    table = pd.DataFrame({"n": 5, "died": rng.integers(3, size=1000), "flag": odd * 1})
    table["soil"], table["dose"] = np.where(odd, "peat", "clay"), odd * rng.uniform(8, 12, 1000)
    table["a"] = rng.normal(1000, 10, 1000)
    table["gappy"] = table["a"].mask(odd)

    def scales(term):
        options = {"group": "none", "missing": "indicator", "keep_outliers": True}
        return [c.sd for c in read_survey(table, predictor=term, **options).terms]

    assert scales("soil") == scales("flag") == scales("gappy")[1:] == [0.5]
    assert 4 <= scales("dose")[0] <= 6
    for term in ("a*soil", "a*flag"):
        assert scales(term)[0] == pytest.approx(table["a"].std())
        assert scales(term)[2] == pytest.approx(table["a"].std() / 2, rel=0.02)


def test_a_logarithmic_grid(plots):
    survey = read_survey(plots, predictor=["months:bs(log(dbh), df=3)", "n", "soil"])
    assert [name for name in survey.variables if survey.on_log_scale(name)] == ["dbh"]
    values, x = survey.grid("dbh", 7, log=True)
    np.testing.assert_allclose(values, np.geomspace(plots.dbh.min(), plots.dbh.max(), 7))
    new = plots[:7].assign(dbh=values, months=plots.months.median(), n=1, soil="peat")
    held = survey.design.at("dbh", values, {"n": 1})
    np.testing.assert_allclose(held, survey.read_new(new).rows.x, atol=1e-12)
    np.testing.assert_allclose(x[:, 1:], held[:, 1:])
    with pytest.raises(InputError, match="no such level"):
        survey.design.at("soil", ["chalk"])
