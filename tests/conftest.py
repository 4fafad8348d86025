import os
from pathlib import Path

import pytest

import tsuga


@pytest.fixture(scope="session")
def public_data():
    """The folder of public surveys, which the repository does not hold."""
    folder = os.environ.get("TSUGA_TEST_DATA")
    if not folder:
        pytest.skip("TSUGA_TEST_DATA does not name a folder with the public data files")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def survey():
    """A small overdispersed survey."""
    return tsuga.read_survey(tsuga.simulate(seed=3, rows=160, groups=5, slope=-0.5))


@pytest.fixture(scope="session")
def study(survey):
    """A default run of all eight models. Tests that add tables work on `Study(study.record)`."""
    return tsuga.run(survey, draws=500, progress=False)
