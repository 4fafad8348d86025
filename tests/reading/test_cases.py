"""Files that are easy to misread, through the command line."""

import json
import re
import shlex
from pathlib import Path

import pandas as pd
import pytest

from tsuga import read_survey
from tsuga.cli.main import main

CASES = Path(__file__).parents[1] / "cases"
N, S = "--group none --predictor none", "--status status --dead D"
DBH = f"{S} --group none --predictor dbh"
DAYS = "--interval days --interval-unit days"

# The command, what its message says, the way on, and the rows, trees and deaths that gives.
STOPS = [
    (f"prior_code.csv {S} {N}", r"P \(4 rows\), A \(3.*lines 2, 3, 4", "--alive A", (4, 4, 1)),
    (f"prior_code.csv {S} {N}", "--alive '[*]'", "--alive '*'", (8, 8, 1)),
    (
        "long_format.csv --status status --dead dead --predictor none",
        "per tree per census.*second time on line 22",
        "--allow repeats",
        (30, 30, 3),
    ),
    ("rain_9999.csv", r"line 5 \(9999\).*--na 9999", "--keep-outliers", (120,)),
    ("two_sentinels.csv", "line 11 .*--na -9999,-8888", "--na -9999,-8888", (116,)),
    ("two_sentinels.csv", "far from all the rest", "--na -8888", (116,)),
    ("ditto.csv", "rows below it: line 3 .*ditto", "--allow layout", (4,)),
    ("unquoted_thousands.csv", r"line 3 \(1,050\), line 5 \(1,200\)", "--allow layout", (4,)),
    ("th_dot_tab.csv", r"line 2 \(1.227\).*--decimal", "--decimal ,", (40, 640, 75)),
    (
        f"dbh_only_if_alive.csv {DBH} --missing indicator",
        "no value: lines 2,.*earlier census",
        "--allow after-death",
        (200,),
    ),
    (
        f"dbh_only_if_alive.csv {DBH} --missing drop",
        "only dead trees",
        "--allow after-death",
        (180, 180, 0),
    ),
    (
        f"dbh_zero_if_dead.csv {DBH}",
        "only dead trees.* 0.0: lines 2,",
        "--allow after-death",
        (200,),
    ),
    (
        f"time_to_death.csv --status event --dead 1 {DAYS} {N}",
        r"end at death.*line 2 \(380\)",
        "--allow after-death",
        (600, 600, 399),
    ),
    ("pasted_twice.csv", "every row 2 times.*lines 122,", "--allow repeats", (240,)),
    (f"epithet.csv {N}", "3 species", "--species 'Abies alba'", (2, 20, 16)),
    (
        f"epithet.csv {N} --species alba",
        "Abies alba, Quercus alba",
        "--where genus=Quercus",
        (2, 20, 0),
    ),
]
READS = {
    "total_top.csv": (40, 640, 75),
    "merged.xlsx": (60, 1200),
    f"epithet.csv {N} --species sylvatica": (1, 10, 1),
    "epithet_binomial.csv --group binomial --predictor none": (3, 30, 9),
    f"r_scale_unused.rds {N}": (60, 1200),
    f"r_fread_unused.rds {N}": (60, 1200),
    f"unmarked_utf8.rda {N}": (3, 30, 3),
    f"list_of_tables.rda --sheet TREE {N}": (3, 30, 3),
    "r_wt.tsv": (60, 1200),
    "separation.csv --group none --predictor treatment": (24, 480),
    "rare_level.csv --predictor soil": (1000,),
    f"rare_species.csv {S} --group none --predictor sp": (3000,),
    f"false_alarm.csv {S} --group none --predictor sp": (600,),
    f"underdispersed.csv {N}": (60,),
    f"short_exposure.csv --group none --predictor dry {DAYS}": (40, 800),
}


@pytest.fixture
def check(capsys):
    def check(command, status=0):
        name, *options = shlex.split(command)
        assert main(["check", str(CASES / name), "--json", *options]) == status
        out, err = capsys.readouterr()
        return err if status else json.loads(out)

    return check


def sizes(facts, like):
    return (facts["rows"], facts["trials"], facts["died"])[: len(like)]


@pytest.mark.parametrize(("command", "message", "way_on", "expected"), STOPS)
def test_each_stop_has_its_cause_and_a_way_on(check, command, message, way_on, expected):
    assert re.search(message, check(command, status=2))
    assert sizes(check(f"{command} {way_on}"), expected) == expected


@pytest.mark.parametrize("command", READS)
def test_files_that_are_read(check, command):
    assert sizes(check(command), READS[command]) == READS[command]


def test_a_missing_code_leaves_the_clean_rows():
    survey = read_survey(CASES / "rain_9999.csv", na=[9999])
    clean = pd.read_csv(CASES / "rain_clean.csv").drop([3, 50, 77])
    assert survey.digest == read_survey(clean).digest
    assert list(survey.account.dropped.line) == [5, 52, 79]


def test_dots_as_thousands():
    rain = read_survey(CASES / "th_dot_tab.csv", decimal=",").covariates.tot_annual_pp
    assert list(rain[:2]) == [1227, 1226]


def test_genera_that_share_an_epithet_are_kept_apart(check):
    facts = check("epithet.csv --group SpeciesName --predictor none")
    assert facts["group_labels"] == ["Abies alba", "Fagus sylvatica", "Quercus alba"]


def test_r_columns_are_what_r_shows(check):
    facts = check("r_i64.rds --plot plt")
    assert (facts["plots"], facts["dropped"]) == (30, 3)
    for unit in ("", "--interval-unit days"):
        facts = check(f"r_weeks.rds --interval dt {unit}")
        assert facts["mean_interval_years"] == pytest.approx(261 * 7 / 365.25)
    assert check("r_posix.rds --group d")["group_labels"][0] == "2025-06-24"
    assert check("r_fread_unused.rds --group d")["group_labels"][0] == "2020-05-01"
    assert check("r_wt.tsv --group site")["group_labels"] == ["Nord", "Süd"]


def test_factors_of_numbers_are_categories(plots):
    assert len(read_survey(CASES / "factor.rds", predictor="soil").terms) == 2
    plots["soil"] = pd.Categorical([1, 2, 7] * 10)
    assert len(read_survey(plots, predictor="soil").terms) == 2
    assert len(read_survey(plots, predictor="log(soil)").terms) == 1


def test_merged_cells_give_each_row_its_year():
    years = pd.read_excel(CASES / "merged.xlsx").ffill()
    assert read_survey(CASES / "merged.xlsx").digest == read_survey(years).digest


def test_formulas_without_values(check):
    assert "'died' have no saved values: line 2 (=B2-E2)" in check("formula.xlsx", status=2)
    assert check("formula.xlsx --survived alive")["dropped"] == 0
