from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

REFERENCE = Path(__file__).parent / "reference"


@pytest.fixture
def rng():
    return np.random.default_rng(1)


@pytest.fixture(scope="session")
def reference_loglik():
    """A synthetic log-likelihood of 3 models x 24 rows, as (72, 4 chains, 250 draws)."""
    wide = pd.read_csv(REFERENCE / "loglik.csv.gz").filter(like="row").to_numpy()
    return wide.reshape(3, 4, 250, 24).transpose(0, 3, 1, 2).reshape(72, 4, 250)


@pytest.fixture(scope="session")
def r_loo():
    """What R's loo 2.9.0 gives for those rows: with r_eff = 1 unless the column says otherwise."""
    return pd.read_csv(REFERENCE / "loglik-expected.csv")


@pytest.fixture
def autoregressive(rng):
    """Makes standard normal chains along the last axis, with a given lag-one correlation."""

    def chains(phi, *shape):
        noise = rng.standard_normal(shape)
        noise[..., 1:] *= np.sqrt(1 - phi**2)
        return lfilter([1], [1, -phi], noise)

    return chains
