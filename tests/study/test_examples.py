"""Every public name is documented, and the examples in the docstrings run."""

import doctest
import inspect

import numpy as np
import pandas as pd
import pytest

import tsuga

CLASSES = [tsuga.Study, tsuga.Survey]
MEMBERS = {
    f"{kind.__name__}.{name}": member
    for kind in CLASSES
    for name, member in inspect.getmembers(kind)
    if not name.startswith("_") and name not in getattr(kind, "__dataclass_fields__", ())
}
FUNCTIONS = {name: getattr(tsuga, name) for name in tsuga.__all__} | MEMBERS
FUNCTIONS = {name: item for name, item in FUNCTIONS.items() if inspect.isfunction(item)}


@pytest.fixture(scope="module")
def record(survey):
    return tsuga.run(survey, models="pooled,pooled_bb", draws=300, progress=False).record


def test_every_table_is_a_documented_property(record):
    assert set(tsuga.Study(record).tables) < set(dir(tsuga.Study))
    assert [name for name, member in MEMBERS.items() if not member.__doc__] == []


@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_example_gives_what_it_shows(name, record, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plots = tsuga.simulate(rows=30, groups=2).assign(species="Tsuga", dbh=np.arange(10, 40))
    plots.assign(soil=["clay", "peat", "sand"] * 10).to_csv("plots.csv", index=False)
    names = {"tsuga": tsuga, "pd": pd, "study": tsuga.Study(record), "survey": record.survey}
    example = doctest.DocTestParser().get_doctest(FUNCTIONS[name].__doc__, names, name, None, None)
    result = doctest.DocTestRunner().run(example)
    assert result.attempted
    assert not result.failed
