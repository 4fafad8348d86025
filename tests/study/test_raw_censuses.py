"""The manual's study files on the raw public data, against counts and fits made in R."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import brentq

import tsuga
from tsuga.cli.data_options import data_options
from tsuga.cli.run import add_options
from tsuga.cli.study_file import with_study_file
from tsuga.data.read import with_options

EXAMPLES = Path(__file__).parents[2] / "docs" / "examples"


def read_example(name, *data):
    args = with_study_file(argparse.Namespace(data=[str(EXAMPLES / name), *data]), add_options)
    return tsuga.read_survey(args.data, **data_options(args))


@pytest.fixture(scope="module")
def scbi(public_data):
    return read_example("forestgeo.toml", *(public_data / f"scbi.stem{n}.rdata" for n in (3, 2)))


@pytest.fixture(scope="module")
def fia(public_data):
    return read_example("fia.toml", public_data / "fiaRI.rda")


def totals(survey):
    """Trees, deaths and the maximum-likelihood percentage that die per year."""
    years, dead = survey.rows.years, survey.rows.died == 1

    def score(hazard):
        return np.sum(years[dead] / np.expm1(hazard * years[dead])) - years[~dead].sum()

    return len(years), dead.sum(), round(-100 * np.expm1(-brentq(score, 1e-4, 1)), 2)


def test_the_counts_and_rates_of_scbi(scbi):
    assert totals(scbi) == (8060, 676, 1.72)
    assert scbi.account.cases.recruits == 17_259 + 80  # P and then A; G and then A
    assert totals(with_options(scbi, where=None, formula="(1 | sp)")) == (45_365, 11_451, 5.63)


def test_the_counts_and_rates_of_fia(fia):
    assert totals(fia) == (5410, 407, 1.54)
    assert totals(with_options(fia, where=["PREV_STATUS_CD=1", "PREVDIA>=5"]))[:2] == (4739, 293)


def fitted(survey):
    return tsuga.run(survey, link="cloglog", repair=False, extend=False, progress=False)


@pytest.mark.parametrize(
    ("data", "size", "slope", "error", "sds"),
    [
        ("fia", "PREVDIA", -1.023, 0.078, {"SPCD": 0.950, "PLT_CN": 0.796}),
        ("scbi", "dbh", -0.568, 0.081, {"sp": 0.971, "quadrat": 0.272}),
    ],
)
def test_the_fits_of_glmmtmb(request, data, size, slope, error, sds):
    found = fitted(request.getfixturevalue(data)).parameters.set_index("parameter")
    assert found.loc[f"b_per_unit[log({size})]", "mean"] == pytest.approx(slope, abs=error / 2)
    for factor, sd in sds.items():
        assert found.loc[f"sd[1|{factor}]", "lower"] < sd < found.loc[f"sd[1|{factor}]", "upper"]


def test_fia_with_no_varying_terms(fia):
    study = fitted(with_options(fia, formula="log(PREVDIA)", species="all"))
    slope = study.parameters.set_index("parameter").loc["b_per_unit[log(PREVDIA)]", "mean"]
    assert slope == pytest.approx(-0.749, abs=0.063 / 2)
    assert study.comparison["aic"].item() == pytest.approx(2747.4, abs=0.1)


def test_the_smooth_of_mgcv(scbi):
    study = fitted(with_options(scbi, formula="s(log(dbh))", species="all"))
    found = study.predict(pd.DataFrame({"dbh": [100, 200, 400, 800]}), horizon=1, progress=False)
    rates = found.loc[found["model"] == "ensemble", "annual_rate"]
    assert list(100 * rates) == pytest.approx([2.84, 1.87, 1.22, 0.80], rel=0.1)


def test_the_forestplots_example():
    table = pd.DataFrame(
        {
            "Plot Code": [*"aaabbb"] * 2,
            "TreeID": [*range(6)] * 2,
            "Species": ["Inga alba", "Inga edulis"] * 6,
            "Census Date": [2001.5] * 6 + [2006.25] * 6,
            "F1": ["a", "b", "an", "a", "a", "a", "a", "0", "bk", "a", "0", "c"],
            "D4": [100, 200, 300, 150, 250, 99, 110, 0, 310, 160, 0, 105],
        }
    )
    rows = read_example("forestplots.toml", table).rows
    assert (rows.died.tolist(), set(rows.years)) == ([0, 1, 0, 0, 1], {4.75})
