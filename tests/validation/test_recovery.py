import numpy as np
import pandas as pd
import pytest

import tsuga
from tsuga.validation import recovery

OPTIONS = {"models": "pooled,hierarchical_intercept", "draws": 400, "repair": False}


def found(table, criterion):
    rows = table[(table["criterion"] == criterion) & (table["true_model"] == table["chosen_model"])]
    return rows.set_index("true_model")["share"]


@pytest.fixture(scope="module")
def separable():
    table = tsuga.simulate(rows=240, groups=12, trees=20, intercept_sd=0.5, slope_sd=0, rho=0)
    return tsuga.run(tsuga.read_survey(table), progress=False, **OPTIONS)


def test_a_large_survey_finds_the_true_model_and_a_tiny_one_does_not(separable):
    study = tsuga.Study(separable.record)
    large = study.recover(surveys=10, progress=False)
    assert found(large, "bayes_factor").min() >= 0.9
    assert found(large, "loo")["hierarchical_intercept"] == 1
    assert set(large["criterion"]) == {"dic", "waic", "loo", "bayes_factor"}
    assert list(large.groupby(["criterion", "true_model"])["share"].sum()) == pytest.approx([1] * 8)
    tiny = study.recover(surveys=10, scale=0.0125, progress=False)
    assert found(tiny, "bayes_factor").mean() <= 0.75


def test_recovery_resumes(separable, tmp_path, monkeypatch):
    study = tsuga.Study(separable.record)
    study.save(tmp_path, report=False)
    study.recover(surveys=1, progress=False)
    whole = tsuga.Study(separable.record).recover(surveys=2, progress=False)
    fitted, fit_model = [], recovery.fit_model
    monkeypatch.setattr(recovery, "fit_model", lambda *a: fitted.append(1) or fit_model(*a))
    pd.testing.assert_frame_equal(tsuga.load(tmp_path).recover(surveys=2, progress=False), whole)
    assert len(fitted) == 4


def test_simulated_surveys_have_fresh_group_effects(separable):
    fit, rng = separable.fits["hierarchical_intercept"], np.random.default_rng(0)
    trials = np.bincount(fit.rows.group, fit.rows.trials)
    largest = fit.rows.group == trials.argmax()
    rates = [
        recovery.simulate(fit, fit.rows, rng).died[largest].sum() / trials.max() for _ in range(200)
    ]
    spread = np.std(np.log(np.array(rates) / (1 - np.array(rates))))
    assert spread == pytest.approx(fit.draws["a_sig"].mean(), rel=0.3)


@pytest.mark.parametrize("scale", [0.5, 1, 2.5])
def test_resizing_scales_every_group_and_adds_new_plots(make_rows, scale):
    rng = np.random.default_rng(0)
    rows = recovery.resize(make_rows(size=60), scale, rng)
    assert list(np.bincount(rows.group)) == [20 * scale] * 3
    rows = recovery.resize(make_rows(size=60, plots=20), scale, rng)
    assert list(np.bincount(rows.plot)) == [3] * rows.n_plots == [3] * int(20 * scale)
