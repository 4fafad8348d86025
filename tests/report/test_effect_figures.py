"""The lead figure, the map and the residuals, against sums made here from the table and draws."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import brentq

from tsuga.report import effect_data
from tsuga.report.figures.residuals import binned_residuals

pytestmark = pytest.mark.filterwarnings("error")


def annual(table, deaths):
    """The one rate that gives these deaths over the rows' intervals."""
    return brentq(lambda m: table["n"] @ (1 - (1 - m) ** table["years"]) - deaths, 0, 1)


def expected(study, table):
    draws = study.expected_draws(table, progress=False).to_numpy() @ table["n"].to_numpy()
    return np.array([annual(table, deaths) for deaths in draws[::4]])


@pytest.mark.parametrize("width", [85, 170])
def test_they_fit_and_use_the_level_and_labels(spatial, drawn, width):
    for name, parts in {
        "effect": ["Rainfall (mm)", "Annual mortality", "differs by study site: 6 of 6", "S5"],
        "effect_2": ["Soil type", "clay", "peat"],
        "map": ["Easting (m)"],
        "residuals": ["Rainfall (mm)", "Soil type", "Study site"],
    }.items():
        words = drawn(spatial.plot(name, width=width), width)
        assert [part for part in [*parts, "80% interval"] if part not in words] == []


def test_a_bin_is_set_beside_its_own_trees_and_not_the_curve(spatial, stands):
    along = effect_data.along(spatial.record, "rain", [])
    assert along.panels == ("All trees",)
    reported = spatial.curves.query("model == 'm' and variable == 'rain'")
    assert along.curves["upper"].tolist() == reported["upper"].tolist()
    driest, first = stands.nsmallest(36, "rain"), along.bins.iloc[0]
    assert (first["trials"], first["value"]) == pytest.approx((720, driest["rain"].mean()))
    assert first["observed"] == pytest.approx(annual(driest, driest["died"].sum()))
    assert first["expected"] == pytest.approx(expected(spatial, driest).mean(), rel=0.03)
    # The dry plots are on clay, where fewer die than would over all the survey's trees.
    curve = np.interp(first["value"], along.curves["value"].astype(float), along.curves["mean"])
    assert curve > 1.3 * first["expected"]


def test_a_groups_curve_is_over_its_own_trees_and_range(spatial, stands):
    along = effect_data.along(spatial.record, "rain", ["S5", "S0"])
    assert along.panels == ("All trees", "S5", "S0")
    own, curve = stands[stands["site"] == "S0"], along.curves.query("panel == 2")
    assert curve["value"].iloc[[0, -1]].tolist() == pytest.approx(own["rain"].agg(["min", "max"]))
    draws = expected(spatial, own.assign(rain=own["rain"].min()))
    found = curve.iloc[0][["mean", "lower", "upper"]].tolist()
    # Each side has about 200 draws, and a decile's error is 1.7 times the mean's.
    error = draws.std() * np.sqrt(2 / 200) * np.array([1, 1.7, 1.7])
    assert (np.abs(found - np.r_[draws.mean(), np.quantile(draws, [0.1, 0.9])]) < 4.5 * error).all()
    assert along.bins.query("panel == 2")["trials"].sum() == own["n"].sum()


def test_a_cell_of_the_map_is_the_rate_had_every_tree_stood_there(spatial, stands):
    cells = spatial.plot("map").data
    for x in 30, 370:
        cell = cells.loc[np.hypot(cells["x"] - x, cells["y"] - 100).idxmin()]
        there = expected(spatial, stands.assign(x=cell["x"], y=cell["y"]))
        assert cell["mean"] == pytest.approx(there.mean(), rel=0.05)
        assert cell["clear"]
    assert not cells["clear"].all()


def test_residuals_are_deaths_per_100_trees(spatial, stands):
    gaps = spatial.residuals["observed"] - spatial.residuals["expected"]
    by_site = binned_residuals(spatial.record).query("axis == 'site'").set_index("bin")
    sums = gaps.groupby(stands["site"]).sum()
    pd.testing.assert_series_equal(by_site["gap"], sums / 12, check_names=False)
    least = 1.2815 * np.sqrt((gaps**2).groupby(stands["site"]).sum()) / 12
    assert ((by_site["upper"] - by_site["gap"]) / least).between(1, 1.5).all()
