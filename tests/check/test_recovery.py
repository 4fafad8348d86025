import numpy as np
import pandas as pd
import pytest

import tsuga
from tsuga.check import recovery
from tsuga.fit import sampling

OPTIONS = {"models": "pooled,hierarchical_intercept", "draws": 400, "repair": False}


def found(table, criterion):
    rows = table[(table["criterion"] == criterion) & (table["true_model"] == table["chosen_model"])]
    return rows.set_index("true_model")["share"]


@pytest.fixture(scope="module")
def separable():
    table = tsuga.simulate(rows=240, groups=12, trees=20, intercept_sd=0.5, slope_sd=0, rho=0)
    return tsuga.run(tsuga.read_survey(table), progress=False, **OPTIONS)


def test_a_large_survey_finds_the_true_model_and_a_tiny_one_does_not(separable):
    """Each bound is one that binomial chance breaks less than once in 5,000 times."""
    study = tsuga.Study(separable.record)
    large = study.recover(surveys=12, progress=False)
    assert found(large, "bayes_factor").mean() >= 19 / 24  # its true share is over 0.96
    assert found(large, "loo")["hierarchical_intercept"] >= 10 / 12
    assert set(large["criterion"]) == {"dic", "waic", "loo", "bayes_factor"}
    assert list(large.groupby(["criterion", "true_model"])["share"].sum()) == pytest.approx([1] * 8)
    tiny = study.recover(surveys=30, scale=0.0125, progress=False)
    assert found(tiny, "bayes_factor").mean() <= 0.85  # its true share is near 0.6


def test_recovery_resumes(separable, tmp_path, monkeypatch):
    study = tsuga.Study(separable.record)
    study.save(tmp_path, report=False)
    study.recover(surveys=1, progress=False)
    whole = tsuga.Study(separable.record).recover(surveys=2, progress=False)
    fitted, launch = [], sampling.launch
    monkeypatch.setattr(sampling, "launch", lambda p: fitted.append(p.sampler.seed) or launch(p))
    pd.testing.assert_frame_equal(tsuga.load(tmp_path).recover(surveys=2, progress=False), whole)
    assert len(set(fitted)) == 2  # the two surveys that were not yet done


def test_simulated_surveys_have_fresh_group_effects(separable):
    fit, rng = separable.fits["hierarchical_intercept"], np.random.default_rng(0)
    trials = np.bincount(fit.rows.group.codes, fit.rows.trials)
    largest = fit.rows.group.codes == trials.argmax()
    rates = [
        recovery.simulate(fit, fit.rows, rng).died[largest].sum() / trials.max()
        for _ in range(1000)
    ]
    spread = np.std(np.log(np.array(rates) / (1 - np.array(rates))))
    assert spread == pytest.approx(
        np.sqrt(np.mean(fit.draws["a_sig"] ** 2) + fit.draws["a_mu"].var()), rel=0.15
    )


@pytest.mark.parametrize("scale", [0.5, 1, 2.5])
def test_resizing_scales_every_group_and_adds_new_plots(make_rows, scale):
    rng = np.random.default_rng(0)
    rows = recovery.resize(make_rows(size=60), scale, rng)
    assert list(np.bincount(rows.group.codes)) == [20 * scale] * 3
    rows = recovery.resize(make_rows(size=60, plots=20), scale, rng)
    assert list(np.bincount(rows.plot.codes)) == [3] * rows.plot.size == [3] * int(20 * scale)
