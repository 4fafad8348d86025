from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import logsumexp, softmax

import tsuga
from tsuga.fit import sampling
from tsuga.report.methods import describe

EXAMPLE = Path(__file__).parents[2] / "docs" / "examples" / "cloglog.stan"
NEW = pd.DataFrame({"year": [1997]})


@pytest.fixture(scope="module")
def table():
    return pd.DataFrame({"year": 1997, "n": [10] * 9 + [60], "died": [1, 0, 2] * 3 + [30]})


@pytest.fixture(scope="module")
def own(table):
    survey = tsuga.read_survey(table, predictor="none", allow="repeats")
    return tsuga.run(survey, models="pooled", stan={"hazard": EXAMPLE}, progress=False)


def test_it_joins_the_comparison_and_is_repaired(own, table, mcse):
    a = np.linspace(-8, 2, 5001)
    loglik = stats.binom.logpmf(table[["died"]], table[["n"]], -np.expm1(-np.exp(a)))
    joint = stats.norm.logpdf(a, -2, 2) + loglik.sum(axis=0)
    scores = own.pointwise.query("model == 'hazard'")
    assert scores["method"].iloc[-1] == "refit"
    exact = logsumexp(joint) - logsumexp(joint - loglik, axis=1)
    assert (
        np.abs(scores["elpd_loo"] - exact)
        < 4.5 * scores["mcse"] * np.where(scores["method"] == "psis", 2, 1)
    ).all()
    predicted = own.predictions.pivot(index="line", columns="model", values="mean")
    weights = own.comparison.set_index("model")["weight_stacking"]
    np.testing.assert_allclose(predicted["ensemble"], predicted[weights.index] @ weights)
    total = own.fits["hazard"].thinned(1000).emitted.ppd_died.sum(axis=0)
    expected = table["n"].sum() * softmax(joint) @ -np.expm1(-np.exp(a))
    assert abs(predicted["hazard"].sum() - expected) < 4.5 * mcse(total * 1.0)
    assert "with its own priors, for hazard" in describe(own.record)[0][0]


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
    np.testing.assert_equal(vars(loaded.fits["hazard"].emitted), vars(own.fits["hazard"].emitted))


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


def test_a_tuple_in_its_output_is_named(own, tmp_path):
    file = tmp_path / "pair.stan"
    file.write_text(
        EXAMPLE.read_text().replace(
            "  real deviance", "  tuple(real, real) pair = (a, a);\n  real deviance"
        )
    )
    with pytest.raises(tsuga.InputError, match="`pair` is a tuple"):
        tsuga.run(own.survey, models=[], stan={"mine": file}, chains=1, progress=False)


@pytest.mark.parametrize(
    ("stan", "message"),
    [({"pooled": EXAMPLE}, "taken"), ({"../x": EXAMPLE}, "letters"), ({"x": "no.stan"}, "no.stan")],
)
def test_bad_names_and_files_are_refused(survey, stan, message):
    with pytest.raises(tsuga.InputError, match=message):
        tsuga.run(survey, stan=stan)
