import os
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

import tsuga
from tsuga.data.rows import Rows
from tsuga.engine.pool import Workers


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


@pytest.fixture(scope="session")
def make_rows():
    """Random rows with no signal in them, of any shape."""

    def make(seed=0, size=40, groups=3, terms=1, plots=0, timed=False, most=30):
        rng = np.random.default_rng(seed)
        trials = rng.integers(1, most + 1, size)
        return Rows(
            line=np.arange(size) + 2,
            trials=trials,
            died=rng.binomial(trials, rng.beta(0.6, 1.8, size)),
            group=np.arange(size) % groups,
            x=rng.normal(size=(size, terms)),
            n_groups=groups,
            years=rng.choice([0.5, 1.0, 7.0], size) if timed else None,
            plot=rng.permutation(size) % plots if plots else None,
            n_plots=plots,
        )

    return make


@pytest.fixture
def pool():
    with Workers(progress=False).pool() as running:
        yield running


@pytest.fixture(scope="session")
def scipy_loglik():
    """The log-likelihood from scipy.stats, given logits (rows, draws)."""

    def loglik(eta, rows, rho=None):
        years = 1 if rows.years is None else rows.years[:, None]
        p = 1 - expit(-eta) ** years
        died, trials = rows.died[:, None], rows.trials[:, None]
        if rho is None:
            return stats.binom.logpmf(died, trials, p)
        kappa = (1 - rho) / rho
        return stats.betabinom.logpmf(died, trials, kappa * p, kappa * expit(-eta) ** years)

    return loglik


@pytest.fixture(scope="session")
def saved(study, tmp_path_factory):
    """The folder of `study`. Copy it before changing it."""
    folder = tmp_path_factory.mktemp("saved") / "run"
    tsuga.Study(study.record).save(folder, report=False)
    return folder


@pytest.fixture(scope="session")
def hemlock(public_data):
    return tsuga.read_survey(public_data / "treedata.csv", species="Tsuga")


@pytest.fixture(scope="session")
def cbpp(public_data):
    options = {"died": "incidence", "trials": "size", "group": "herd", "predictor": "C(period)"}
    return tsuga.read_survey(public_data / "cbpp.csv", **options)
