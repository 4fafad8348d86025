"""Columns from other tables, and comparisons in --where."""

import numpy as np
import pandas as pd
import pytest

from tsuga import InputError, read_survey
from tsuga.data.read import with_more_formulas, with_options
from tsuga.data.store import load_survey, save_survey

TREES = {"status": "status", "dead": "D", "group": "none", "predictor": "rain"}
BIG = 2**60


@pytest.fixture
def trees():
    return pd.DataFrame({"plot": [*"abcabd"], "status": [*"ADAADA"], "dbh": [5, 10, 20, 9, 30, 8]})


@pytest.fixture
def sites(write):
    return write("site;rain;note;elev\nc;3,5;x;1\nb;2,5;y;2\nb;2,50;z;2\na;1,5;;4\ne;?;;", "s.csv")


def test_a_join_adds_columns_and_no_rows(trees, sites, tmp_path):
    survey = read_survey(trees, join=sites, on="plot=site", missing="drop", **TREES)
    assert survey.covariates["rain"].tolist() == [1.5, 2.5, 3.5, 1.5, 2.5]
    assert survey.account.dropped.to_numpy().tolist() == [[7, "no match in s.csv", 1, 0]]
    assert "rain from s.csv, on plot = site; 1 row with no match" in survey.describe()
    save_survey(survey, tmp_path / "run")
    wider = with_more_formulas(load_survey(tmp_path / "run"), "elev", trees)
    sites.unlink()
    for again in (wider, with_options(survey, formula="elev")):
        assert again.covariates["elev"].tolist() == [4, 2, 1, 4, 2]


@pytest.mark.parametrize(
    ("old", "new", "options", "message"),
    [
        ("", "", {"predictor": "note"}, "site = b that differ in 'note': lines 3, 4 of s.csv"),
        ("1,5", "wet", {}, r"not numbers: line 5 of s.csv \(wet\)\."),
        ("1,5", "9999", {}, r"far from all the rest: line 5 of s.csv \(9999\)\."),
        ("\na;", "\nA;", {}, r"both 'a' and 'A' \(line 5 of s.csv\)"),
        ("", "", {"predictor": "rian"}, "Did you mean 'rain'"),
        ("", "", {"on": "dbh=site"}, "No row of the DataFrame has a match"),
        ("", "", {"on": None}, "give both"),
    ],
)
def test_stops(trees, sites, old, new, options, message):
    sites.write_text(sites.read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        read_survey(trees, **TREES | {"join": sites, "on": "plot=site"} | options)


def test_long_keys_match_exactly(write):
    trees = pd.DataFrame({"cn": [BIG + 1, BIG, 100_000], "status": [*"ADA"]})
    plots = write(f"cn,rain\n{BIG},1\n{BIG + 1},2\n1e+05,3")
    assert read_survey(trees, join=plots, on="cn", **TREES).covariates["rain"].tolist() == [2, 1, 3]
    for rounded in (trees.astype({"cn": float}), trees.assign(cn="1.45006E+14")):
        with pytest.raises(InputError, match="lost their last digits"):
            read_survey(rounded, join=plots, on="cn", **TREES)


def test_a_sheet_of_the_same_workbook_and_a_chain_of_joins(trees, tmp_path):
    with pd.ExcelWriter(book := tmp_path / "all.xlsx") as writer:
        trees.to_excel(writer, sheet_name="trees")
        pd.DataFrame({"plot": [*"abcd"], "region": [1, 1, 2, 2]}).to_excel(writer, sheet_name="p")
        pd.DataFrame({"region": [2, 1], "rain": [7, 8]}).to_excel(writer, sheet_name="r")
    survey = read_survey(book, sheet="trees", join_sheet=["p", "r"], on=["plot", "region"], **TREES)
    assert survey.covariates["rain"].tolist() == [8, 8, 7, 8, 8, 7]


def test_joins_bring_the_dates_and_then_follow_the_ending_year():
    stems = pd.DataFrame({"tag": [1, 1, 1, 2, 2], "no": [1, 2, 3, 1, 2], "status": [*"AAAAD"]})
    visits = pd.DataFrame({"no": [1, 2, 3], "day": ["2000-01-01", "2004-01-01", "2012-01-01"]})
    climate = pd.DataFrame({"year": [2000, 2004, 2012], "rain": [1, 2, 3]})
    joins = {"join": [visits, climate], "on": ["no", "end_year=year"]}
    survey = read_survey(stems, id="tag", census="day", **joins, **TREES)
    assert (survey.rows.years.tolist(), list(survey.covariates["rain"])) == ([4, 8, 4], [2, 3, 2])


def test_new_rows_hold_the_columns_or_are_joined_again(trees, sites):
    survey = read_survey(trees[:5], join=sites, on="plot=site", **TREES)
    own, looked_up = pd.DataFrame({"rain": [3.5]}), pd.DataFrame({"plot": ["c"]})
    assert survey.read_new(own).rows.x == survey.read_new(looked_up, join=sites).rows.x


def test_species_that_a_join_names_are_not_pooled_unasked(trees):
    names = pd.DataFrame({"plot": [*"abcd"], "species": ["fir", "fir", "oak", "oak"]})
    options = TREES | {"predictor": "none", "join": names, "on": "plot"}
    with pytest.raises(InputError, match="2 species"):
        read_survey(trees, **options)
    assert len(read_survey(trees, species="fir", **options).rows) == 4


@pytest.mark.parametrize(
    ("where", "lines"),
    [
        ("dbh>=10", [3, 4, 6]),
        ("dbh > 10", [4, 6]),
        ({"dbh<=": 9}, [2, 5, 7]),
        (["dbh<10", "dbh>5"], [5, 7]),
        ("plot!=a,d", [3, 4, 6]),
        ("plot==a", [2, 5]),
        ("day>=2001-01-05", [6, 7]),
        ("class=<5", [2, 3]),
        ({"class": ">=5"}, [4, 5, 6, 7]),
    ],
)
def test_where(trees, where, lines):
    trees["day"] = [f"{day} Jan 2001" for day in range(1, 7)]
    trees["class"] = ["<5"] * 2 + [">=5"] * 4
    survey = read_survey(trees, **TREES | {"predictor": "none", "where": where})
    assert survey.rows.line.tolist() == lines


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("dbh>100", "No row is left.*from 5 to 30"),
        ("dbh>big", "'big' is neither"),
        ("dbh>1,5", "decimals with a point"),
        ("plot>1", "not numbers"),
        ("plot!=aa", "leaves out no row. Did you mean 'a'"),
    ],
)
def test_where_stops(trees, where, message):
    with pytest.raises(InputError, match=message):
        read_survey(trees, **TREES | {"predictor": "none", "where": where})


@pytest.mark.parametrize(
    ("blank", "measured", "message"), [(0, 0, "after they died"), (np.nan, 10, "moves mortality")]
)
def test_a_comparison_cannot_quietly_remove_the_dead(blank, measured, message):
    dbh = [*range(100, 160), *[120] * measured, *[blank] * (30 - measured)]
    table = pd.DataFrame({"status": ["A"] * 60 + ["D"] * 30, "dbh": dbh})
    with pytest.raises(InputError, match=message):
        read_survey(table, **TREES | {"predictor": "none", "where": "dbh>=100"})
