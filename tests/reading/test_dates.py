"""Dates as people write them, and intervals from two columns of them."""

from datetime import date
from pathlib import Path

import pandas as pd
import pytest

from tsuga import InputError, read_survey

PAIRED = {"status": "status", "dead": "D", "group": "none", "predictor": "none", "dates": "a,b"}
STARTS = [date(1965, 5, 2), date(2001, 12, 25)]
ENDS = [date(1970, 1, 31), date(2006, 3, 4)]
YEARS = [(end - start).days / 365.25 for start, end in zip(STARTS, ENDS, strict=True)]


def years(a, b, **options):
    table = pd.DataFrame({"status": ["A", "D"], "a": a, "b": b})
    return read_survey(table, **PAIRED | options).rows.years.tolist()


def test_the_case_of_two_dates():
    path = Path(__file__).parents[1] / "cases" / "two_dates.csv"
    survey = read_survey(path, **PAIRED | {"dates": ["first", "second"]})
    assert (survey.rows.years * 365.25).round().tolist() == [1866, 1867, 1521, 1521]
    new = pd.DataFrame({"first": ["2020-01-01"], "second": ["2024-01-01"]})
    assert survey.read_new(new).rows.years.tolist() == [4]


@pytest.mark.parametrize(
    "form",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%m/%d/%y"),
        *("%d %B %Y", "%b %d, %Y", "%d-%b-%y", "%d%b%Y", "%A, %dth of %B %Y"),
        *("%Y-%m-%dT10:30:00Z", "%m/%d/%Y 1:05 PM"),
    ],
)
def test_spellings(form):
    assert years(*([day.strftime(form) for day in days] for days in (STARTS, ENDS))) == YEARS


def test_dates_years_and_decimal_years():
    assert years(pd.to_datetime(STARTS), ENDS) == YEARS
    assert years([2000, 2001], [2005, 2003]) == [5, 2]
    assert years(["2000,25", "2001"], ["2005,5", "2003,75"]) == [5.25, 2.75]


def test_an_ambiguous_date_stops_until_its_order_is_given():
    a, b = ["01/02/2000"] * 2, ["01/03/2000"] * 2
    with pytest.raises(InputError, match=r"line 2 \(01/02/2000\).*date_order='dmy'"):
        years(a, b)
    assert years(a, b, date_order="dmy")[0] == 29 / 365.25
    assert years(a, b, date_order="mdy")[0] == 1 / 365.25


@pytest.mark.parametrize(
    ("a", "b", "message"),
    [
        (["25/01/2000", "01/25/2000"], ["26/01/2005"] * 2, r"that the rest have: line 3"),
        (["2000-01-01", "spring"], ["2005-01-01"] * 2, r"not dates: line 3 \(spring\)"),
        (["2000-01-01", "2000"], ["2005-01-01", "2006-01-01"], r"not dates: line 3 \(2000\)"),
        ([2000, 2010], [2005, 2005], r"'b' is before 'a': line 3"),
        (["2000-01", "2001-02"], ["2005-06"] * 2, "seasons or months"),
        ([1, 1], [2, 2], "needs dates or years"),
    ],
)
def test_stops(a, b, message):
    with pytest.raises(InputError, match=message):
        years(a, b)
