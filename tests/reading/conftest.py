import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def plots():
    """Thirty rows in three years, on ten plots, with default column names."""
    rng = np.random.default_rng(5)
    return pd.DataFrame(
        {
            "plot": [f"P{i % 10}" for i in range(30)],
            "year": np.repeat([2001, 2006, 2011], 10),
            "n": rng.integers(5, 30, 30),
            "died": rng.integers(0, 5, 30),
            "tot_annual_pp": rng.normal(1100, 170, 30).round(2),
            "dbh": rng.uniform(5, 60, 30),
            "soil": np.resize(["peat", "clay", "sandy loam", "peat"], 30),
            "months": rng.integers(10, 70, 30),
        }
    )


@pytest.fixture
def write(tmp_path):
    def write(text, name="plots.csv", encoding="utf-8"):
        path = tmp_path / name
        path.write_bytes(text.encode(encoding))
        return path

    return write
