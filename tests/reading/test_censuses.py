"""One row per tree per census, made into intervals."""

from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tsuga import InputError, limits, read_survey
from tsuga.data.read import split_survey, with_more_formulas, with_options
from tsuga.data.store import load_survey, save_survey

CASES = Path(__file__).parents[1] / "cases"
LONG = {"id": "tag", "census": "when", "status": "status", "dead": "D", "alive": "A"}
PLAIN = LONG | {"predictor": "none"}


def long_table(*histories, censuses=(2000, 2005, 2010, 2015)):
    """A letter per census, and a dot where the tree has no record."""
    records = [
        (f"t{tree}", when, code, 10.0 * tree + at + 1)
        for tree, history in enumerate(histories)
        for at, (when, code) in enumerate(zip(censuses, history, strict=False))
        if code != "."
    ]
    return pd.DataFrame(records, columns=["tag", "when", "status", "dbh"])


def by_hand(table):
    """The intervals by the line that starts each, and the number of each special case."""
    intervals, cases, censuses = {}, Counter(), sorted(set(table["when"]))
    for _, own in table.assign(line=table.index + 2).groupby("tag"):
        seen = [row for row in own.sort_values("when").itertuples() if row.status in "AD"]
        living = [at for at, row in enumerate(seen) if row.status == "A"]
        if not living:
            continue
        cases["recruits"] += seen[living[0]].when != censuses[0]
        for at in range(living[0], living[-1] + 1):
            start = seen[at]
            cases["revived"] += start.status == "D"
            if at + 1 == len(seen):
                cases["lost"] += start.when != censuses[-1]
                continue
            end = seen[at + 1]
            span = censuses.index(end.when) - censuses.index(start.when)
            cases["missed"] += span > 1
            intervals[start.line] = (
                at == living[-1],
                end.when,
                end.when - start.when,
                span,
                start.dbh,
            )
    return dict(sorted(intervals.items())), cases


@pytest.mark.parametrize("seed", range(20))
def test_the_intervals_are_those_of_a_loop_over_trees(seed):
    rng = np.random.default_rng(seed)
    size, annual = rng.integers(3, 7), seed % 2
    censuses = np.cumsum(rng.integers(1, 6, size)) + 1990 * annual
    histories = rng.choice([*"AD.P"], (60, size), p=[0.5, 0.2, 0.2, 0.1])
    table = long_table("A" * size, *histories, censuses=censuses)
    table = table.sample(frac=1, random_state=seed).reset_index(drop=True)
    expected, cases = by_hand(table)
    survey = read_survey(table, predictor="dbh", allow="after-death", **LONG)
    died, ends, years, spans, dbh = map(list, zip(*expected.values(), strict=True))
    rows, account = survey.rows, survey.account
    assert rows.line.tolist() == list(expected)
    assert rows.died.tolist() == died
    assert [int(survey.groups[code]) for code in rows.group.codes] == ends
    assert (rows.exposure.tolist(), rows.annual) == (years if annual else spans, annual)
    assert survey.covariates["dbh"].tolist() == dbh
    assert {name: getattr(account.cases, name) for name in cases} == cases
    assert len(account.dropped) == cases["lost"]
    assert account.read == len(table) == len(rows) + account.filtered + len(account.dropped)


def test_the_long_case_stops_and_then_gives_2_of_19():
    options = {"status": "status", "dead": "dead", "predictor": "none"}
    with pytest.raises(InputError, match=r"id='tree_id'.*census='year'"):
        read_survey(CASES / "long_format.csv", **options)
    survey = read_survey(CASES / "long_format.csv", id="tree_id", census="year", **options)
    assert (survey.rows.died.sum(), len(survey.rows), survey.groups) == (2, 19, ("2005", "2010"))


def test_the_account_names_each_case():
    text = read_survey(long_table("AAAA", ".AAD", "A.AA", "ADAA", "AA.."), **PLAIN).describe()
    for words in ("alive: 1 tree", "interval: 1 interval", "alive: 1 record", "surviving: 1 tree"):
        assert words in text
    assert "lost, with no later record as alive or dead: 1 row (1 tree, 0 deaths); line 17" in text


def test_census_numbers_without_gaps_give_plain_rows():
    survey = read_survey(long_table("AAA", "AAD", censuses=(1, 2, 3)), **PLAIN)
    assert (survey.rows.years, survey.groups) == (None, ("2", "3"))


def test_plots_keep_their_own_calendars():
    early = long_table("AAA", "AAD", censuses=(2000, 2005, 2010)).assign(plot="a")
    late = long_table("AAA", "AD", censuses=(2003, 2010, 2012)).assign(plot="b")
    survey = read_survey(pd.concat([early, late]), **PLAIN | {"id": "plot,tag", "plot": "plot"})
    assert survey.account.cases[1:] == (7, 0, 0, 0, 0)


def test_filters_see_the_start_and_the_group_is_the_end():
    table = long_table("AAAD", "AAAA")
    survey = read_survey(table, where=["when>=2005", "dbh<13"], group="when", **PLAIN)
    assert (survey.rows.line.tolist(), survey.groups) == ([3, 4, 7], ("2010", "2015"))
    assert survey.rows.died.tolist() == [0, 1, 0]


def test_the_ending_census_in_formulas_added_later():
    table = long_table("AAAD", "AAAA", "AD", "AAD")
    survey = with_options(read_survey(table, **PLAIN), formula="end_year + (1 | end_census)")
    assert survey.rows.factors["by_end_census"].labels == ("2005", "2010", "2015")
    wider = with_more_formulas(survey, "size=dbh", None)
    assert wider.covariates.iloc[0].tolist() == [2005, 1]


@pytest.fixture
def files(write):
    """The second has other names, separators, decimals and dates."""
    first = "tag,when,status,dbh\n1,2000-03-01,A,1.5\n2,2000-03-02,A,2.5\n3,2000-03-02,A,3.5\n"
    second = (
        "Second\nSTATUS;Tag;When;DBH\nA;2;13.03.2004;2,75\nD;1;02.03.2004;\nA;4;02.03.2004;1,25"
    )
    third = "tag,when,status\n2,1 Mar 2009,A\n4,1 Mar 2009,D\n"
    return [write(third, "c.csv"), write(first, "a.csv"), write(second, "b.csv")]


def test_several_files_are_cited_by_name(files, tmp_path):
    survey = read_survey(files, predictor="dbh", **LONG)
    assert survey.covariates["dbh"].tolist() == [1.5, 2.5, 2.75, 1.25]
    assert survey.rows.years[0] == (4 * 365 + 2) / 365.25
    assert "line 4 of a.csv" in survey.describe()
    save_survey(survey, tmp_path / "run")
    used, dropped = (pd.read_csv(tmp_path / "run" / f"survey{s}.csv") for s in ("", "_dropped"))
    assert list(used["file"] + ":" + used["line"].astype(str)) == [
        *("a.csv:2", "a.csv:3", "b.csv:3", "b.csv:5")
    ]
    assert dropped.loc[0, ["file", "line"]].tolist() == ["a.csv", 4]
    assert load_survey(tmp_path / "run").describe() == survey.describe()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("2,75", "big", r"not numbers: line 3 of b.csv \(big\)"),
        ("DBH", "size", "b.csv has no column 'dbh'"),
        ("13.03.2004", "31.02.2004", r"not dates: line 3 of b.csv"),
        ("A;4;", "A;2;", "tag = 2 is recorded twice.*lines 3, 5 of b.csv"),
        ("A;4;", "A;;", "lack 'tag'.*line 5 of b.csv"),
        ("A;2;", "A;02;", "both '2' and '02'.*spellings"),
    ],
)
def test_a_fault_in_one_file(files, old, new, message):
    files[2].write_text(files[2].read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        read_survey(files, predictor="dbh", **LONG)


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (long_table("AA", "AD").replace("t1", "t0"), {}, "twice in one census.*lines 2, 4"),
        (long_table("A.", ".D"), {}, "No tree .* is alive at one census and recorded at a later"),
        (long_table("AAD", censuses=(95, 0, 5)), {}, "two digits"),
        (long_table("AD", censuses=(40665, 42531)), {}, "format them as dates"),
        (long_table("AAD", censuses=(2000, 205, 2010)), {}, r"line 3 \(205\)"),
        (long_table("AD").assign(end_year=1), {}, "Rename it"),
        (long_table("AD"), {"census": None}, "give them all"),
        (long_table("AD"), {"interval": "dbh"}, "each set the intervals"),
    ],
)
def test_stops(table, options, message):
    with pytest.raises(InputError, match=message):
        read_survey(table, **PLAIN | options)


def test_a_second_record_days_later_is_a_duplicate():
    table = long_table(*["AA", "AD"] * 20, censuses=("2000-05-01", "2005-05-01"))
    table.loc[len(table)] = ["t0", "2000-05-09", "A", 1]
    with pytest.raises(InputError, match=r"twice in one census.*lines 2, 82"):
        read_survey(table, **PLAIN)
    assert len(read_survey(table, allow="repeats", keep_outliers=True, **PLAIN).rows) == 41


def test_deaths_without_a_date_are_not_quietly_lost():
    table = long_table(*["AA", "AA", "AD"] * 20, "AD")
    table.loc[table.index[table["status"] == "D"][1:], "when"] = np.nan
    with pytest.raises(InputError, match=r"20 of 21 deaths.*missing when"):
        read_survey(table, **PLAIN)


def test_the_limit_on_rows_holds_for_all_files_together(monkeypatch):
    monkeypatch.setattr(limits, "ROWS", 5)
    with pytest.raises(InputError, match="Too many rows: 8"):
        read_survey([long_table("AAAA"), long_table("AAAD")], **PLAIN)


def test_one_survey_per_species():
    table = long_table("AAD", "AAA", "AD", "AAA")
    table["sp"] = np.where(table["tag"] < "t2", "fir", "oak")
    surveys = split_survey(table, "sp", **PLAIN)
    assert [(len(s.rows), s.rows.died.sum()) for s in surveys.values()] == [(4, 1), (3, 1)]


def test_new_rows_are_plain_and_a_holdout_is_paired():
    survey = read_survey(long_table("AAD", "AAA", "AD"), predictor="dbh", **LONG)
    new = pd.DataFrame({"dbh": [3, 9], "end_year": [2010, 2030]})
    rows = survey.read_new(new, horizon=7).rows
    assert (rows.years.tolist(), rows.group.unseen.tolist()) == ([7, 7], [False, True])
    assert survey.read_new(new.assign(interval_years=[1, 2])).rows.years.tolist() == [1, 2]
    held = survey.read_new(long_table("A.D", "AA.", "AAA"), outcomes=True).rows
    assert (held.died.tolist(), held.years.tolist()) == ([1, 0, 0, 0], [10, 5, 5, 5])
    with pytest.raises(InputError, match="one unit"):
        survey.read_new(long_table("AD", censuses=(1, 2)), outcomes=True)
