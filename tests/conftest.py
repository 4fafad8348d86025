import os
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
from arviz_stats.base import array_stats
from scipy import stats
from scipy.special import expit
from threadpoolctl import threadpool_limits

import tsuga
from tsuga.data.rows import Factor, Rows
from tsuga.fit import sampling
from tsuga.fit.jobs import running
from tsuga.fit.problem import Problem, Sampler
from tsuga.model.choice import choose_models
from tsuga.model.links import Logit
from tsuga.model.presets import presets
from tsuga.model.priors import Priors, choose_priors


@pytest.fixture(scope="session", autouse=True)
def shifted_seeds():
    """TSUGA_TEST_SEED_SHIFT=N gives every chain other draws, as another processor would."""
    shift, derive = int(os.environ.get("TSUGA_TEST_SEED_SHIFT") or 0), sampling.derive
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sampling, "derive", lambda *purpose: (derive(*purpose) + shift) % 2**31)
        yield


@pytest.fixture(scope="session", autouse=True)
def one_blas_thread():
    """As the `tsuga` command has it: small matrices do not repay threads beside the samplers."""
    with threadpool_limits(1):
        yield


@pytest.fixture(scope="session")
def mcse():
    """The Monte Carlo error of the mean, or of a quantile, of draws on a last axis.

    A test allows 4.5 of these, which a sound result exceeds once in 150,000 times.
    """

    def error(draws, chains=4, quantile=None):
        by_chain = np.reshape(draws, (*np.shape(draws)[:-1], chains, -1))
        if quantile is None:
            return array_stats.mcse(by_chain, method="mean")
        return array_stats.mcse(by_chain, method="quantile", prob=quantile)

    return error


@pytest.fixture(scope="session")
def preset():
    return lambda name, rows, priors=None: presets(priors or Priors(), rows)[name]


@pytest.fixture(scope="session")
def formula_model():
    """One formula's model, and the rows of the table."""

    def make(table, formula, family="binomial", priors=None, **options):
        survey = tsuga.read_survey(table, formula=formula, **options)
        (model,) = choose_models(survey, None, family, choose_priors(priors, False), Logit())
        return model, survey.rows

    return make


@pytest.fixture(scope="session")
def fit_model():
    def fit(model, rows, **settings):
        with running(progress=False) as runner:
            return sampling.fit_all(runner, "", [Problem(model, rows, Sampler(**settings))])[0]

    return fit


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
        died = rng.binomial(trials, rng.beta(0.6, 1.8, size))
        x = rng.normal(size=(size, terms))
        years = rng.choice([0.5, 1.0, 7.0], size) if timed else None
        factors = {"group": Factor(np.arange(size) % groups, tuple(map(str, range(groups))))}
        if plots:
            factors["plot"] = Factor(rng.permutation(size) % plots, tuple(map(str, range(plots))))
        columns = tuple(f"x{k}" for k in range(terms))
        unit = "plot" if plots else None
        return Rows(np.arange(size) + 2, trials, died, x, factors, years, unit, columns)

    return make


@pytest.fixture
def runner():
    with running(progress=False) as found:
        yield found


@pytest.fixture(scope="session")
def samplers():
    """The Stan samplers that a process has running: by default, this one."""

    def of(parent=None):
        return [
            process
            for process in psutil.process_iter(["ppid", "cmdline"])
            if process.info["ppid"] == (parent or os.getpid())
            and "method=sample" in (process.info["cmdline"] or [])
        ]

    return of


@pytest.fixture(scope="session")
def logits():
    """A preset's linear predictor, row by row from the shapes that the manual gives."""

    def eta(draws, rows):
        a, b = draws["a"], draws.get("b", np.zeros((0, 1)))
        found = np.array(
            [
                (a[g] if a.ndim == 2 else a) + x @ (b[g] if b.ndim == 3 else b)
                for g, x in zip(rows.group.codes, rows.x, strict=True)
            ]
        )
        return found + draws["u"][rows.plot.codes] if "u" in draws else found

    return eta


@pytest.fixture(scope="session")
def scipy_loglik():
    """The log-likelihood from scipy.stats, given logits (rows, draws)."""

    def loglik(eta, rows, rho=None, link="logit"):
        years = 1 if rows.years is None else rows.years[:, None]
        q = expit(-eta) ** years if link == "logit" else np.exp(-np.exp(eta) * years)
        p = 1 - q
        died, trials = rows.died[:, None], rows.trials[:, None]
        if rho is None:
            return stats.binom.logpmf(died, trials, p)
        kappa = (1 - rho) / rho
        return stats.betabinom.logpmf(died, trials, kappa * p, kappa * q)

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
