import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def public_data():
    """The folder of public surveys, which the repository does not hold."""
    folder = os.environ.get("TSUGA_TEST_DATA")
    if not folder:
        pytest.skip("TSUGA_TEST_DATA does not name a folder with the public data files")
    return Path(folder).resolve()
