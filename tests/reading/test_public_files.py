"""Ordinary surveys do not stop, whichever of their columns is the predictor."""

import pandas as pd
import pytest

from tsuga import InputError, read_survey
from tsuga.data.read import split_survey
from tsuga.reading.files import Files
from tsuga.reading.options import Options

SCBI = {"status": "current_year_status", "dead": ["DS", "DC", "DN"], "alive": "*"}
SCBI |= {"where": {"previous_year_status": ["A", "AU"]}, "missing": "indicator"}
SCBI |= {"interval": "timeint_days", "interval_unit": "days"}
FIA = {"status": "STATUSCD", "dead": 2, "alive": 1, "where": {"PREV_STATUS_CD": 1}}
FIA |= {"group": "INVYR", "species": "all", "missing": "indicator"}
STEMS = {"status": "status", "dead": ["D", "G"], "alive": "A", "group": "sp", "missing": "drop"}
CLIMATE = ["tot_annual_pp", "annual_mean_temp", "prior_mu", "n", "log(n)", "year"]
FILES = {
    "treedata.csv": ({"species": "all", "missing": "indicator"}, CLIMATE),
    "tsuga.rds": ({"plot": "plot_id", "missing": "indicator"}, [*CLIMATE, "born"]),
    "reedfrogs.csv": (
        {"survived": "surv", "trials": "density", "group": "pred"},
        ["density", "size"],
    ),
    "cbpp.csv": ({"died": "incidence", "trials": "size", "group": "herd"}, ["period", "size"]),
    "scbi_mortality_2019.csv": (
        SCBI | {"group": "sp", "plot": "quadrat"},
        ["last_main_census_dbh", "timeint_days", "previous_year_status", "StemTag", "sp"],
    ),
    "scbi.stem2.rdata": (STEMS, ["none", "gx", "gy"]),
    "scbi.stem3.rdata": (STEMS, ["none", "gx", "gy", "dbh", "hom"]),
}


def frame(path, sheet=None):
    """The file's table, so that a slow file is parsed once."""
    table = Files().read(path, [], Options(sheet=sheet))
    return table.cells.set_axis(table.header, axis=1)


@pytest.mark.parametrize("name", FILES)
def test_no_predictor_stops(public_data, name):
    options, predictors = FILES[name]
    table = frame(public_data / name)
    source = table if name.endswith("rdata") else public_data / name
    for predictor in predictors:
        survey = read_survey(source, predictor=predictor, **options)
        account = survey.account
        assert len(survey.rows) + len(account.dropped) + account.filtered == len(table)


@pytest.mark.parametrize("predictor", [name for name in CLIMATE if name != "prior_mu"])
def test_no_species_of_the_case_study_stops(public_data, predictor):
    path = public_data / "treedata.csv"
    surveys = split_survey(path, "species_name", predictor=predictor, missing="indicator")
    assert [str(s) for s in surveys.values() if isinstance(s, InputError)] == []
    assert sum(len(s.rows) for s in surveys.values()) == (pd.read_csv(path).n > 0).sum()


def test_no_check_stops_a_species_of_scbi(public_data):
    path, options = public_data / "scbi_mortality_2019.csv", SCBI | {"group": "none"}
    options["predictor"] = "last_main_census_dbh"
    checked = split_survey(path, "sp", **options)
    unchecked = split_survey(path, "sp", keep_outliers=True, allow="after-death,repeats", **options)
    assert list(map(str, checked.values())) == list(map(str, unchecked.values()))


def test_a_diameter_of_the_same_census_stops(public_data):
    with pytest.raises(InputError, match=r"only dead trees, or nearly so, have 0\.0"):
        read_survey(public_data / "scbi.stem2.rdata", predictor="dbh", **STEMS)


def test_fia(public_data):
    table = frame(public_data / "fiaRI.rda", "TREE")
    for predictor in ("PREVDIA", "log(PREVDIA)", "SUBP", "INVYR"):
        rows = read_survey(table, predictor=predictor, **FIA).rows
        assert (len(rows), rows.died.sum()) == (5410, 407)
    with pytest.raises(InputError, match=r"1 \(5,003 rows\), 0 .*3 "):
        read_survey(table, predictor="none", **(FIA | {"alive": None}))
    with pytest.raises(InputError, match="one row per tree per census"):
        read_survey(table, predictor="none", **(FIA | {"where": None}))
    with pytest.raises(InputError, match="only dead trees"):
        read_survey(table, predictor="CR", **FIA)  # the crown ratio of today
