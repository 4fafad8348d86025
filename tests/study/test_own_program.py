from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import logsumexp

import tsuga
from tsuga.engine import sampling

EXAMPLE = Path(__file__).parents[2] / "docs" / "examples" / "cloglog.stan"
NEW = pd.DataFrame({"year": [1997]})


@pytest.fixture(scope="module")
def table():
    return pd.DataFrame({"year": 1997, "n": [10] * 9 + [60], "died": [1, 0, 2] * 3 + [30]})


@pytest.fixture(scope="module")
def own(table):
    survey = tsuga.read_survey(table, predictor="none")
    return tsuga.run(survey, models="pooled", stan={"hazard": EXAMPLE}, progress=False)


def test_it_joins_the_comparison_and_is_repaired(own, table):
    a = np.linspace(-8, 2, 5001)
    loglik = stats.binom.logpmf(table[["died"]], table[["n"]], -np.expm1(-np.exp(a)))
    joint = stats.norm.logpdf(a, -2, 2) + loglik.sum(axis=0)
    scores = own.pointwise.query("model == 'hazard'")
    assert scores["method"].iloc[-1] == "refit"
    exact = logsumexp(joint) - logsumexp(joint - loglik, axis=1)
    assert (np.abs(scores["elpd_loo"] - exact) < 4 * scores["mcse"] + 0.02).all()
    predicted = own.predictions.pivot(index="line", columns="model", values="mean")
    weights = own.comparison.set_index("model")["weight_stacking"]
    np.testing.assert_allclose(predicted["ensemble"], predicted[weights.index] @ weights)
    assert predicted["hazard"].sum() == pytest.approx(table["died"].sum(), rel=0.05)


def test_what_it_cannot_do_is_refused_by_name(own, tmp_path):
    own.save(tmp_path, report=False)
    loaded = tsuga.load(tmp_path)
    for action in (
        lambda: loaded.predict(NEW),
        lambda: loaded.cross_validate("kfold"),
        loaded.bayes_factors,
        loaded.recover,
    ):
        with pytest.raises(tsuga.InputError, match="with hazard"):
            action()
    assert list(loaded.predict(NEW, models="pooled")["model"]) == ["pooled", "ensemble"]
    np.testing.assert_equal(dict(loaded.fits["hazard"].emitted), dict(own.fits["hazard"].emitted))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda out: {k: v for k, v in out.items() if k != "loglik"}, "must emit `loglik`"),
        (lambda out: out | {"loglik": out["loglik"] * np.nan}, "not finite at line 2"),
        (lambda out: out | {"deviance": -out["deviance"]}, "must equal"),
        (lambda out: out | {"ppd_died": out["ppd_died"] + 10}, "own `trials`"),
    ],
)
def test_wrong_output_is_named(own, monkeypatch, spoil, message):
    run_chain = sampling.run_chain
    monkeypatch.setattr(sampling, "run_chain", lambda *args: spoil(run_chain(*args)))
    with pytest.raises(tsuga.InputError, match=message):
        tsuga.run(own.survey, models=[], stan={"hazard": EXAMPLE}, chains=1, progress=False)


@pytest.mark.parametrize(
    ("stan", "message"),
    [({"pooled": EXAMPLE}, "taken"), ({"../x": EXAMPLE}, "letters"), ({"x": "no.stan"}, "no.stan")],
)
def test_bad_names_and_files_are_refused(survey, stan, message):
    with pytest.raises(tsuga.InputError, match=message):
        tsuga.run(survey, stan=stan)
