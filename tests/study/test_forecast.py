import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import tsuga
from tsuga.models.parameters import thin
from tsuga.validation import cross_validation

SOME = ["pooled_bb", "unpooled_bb", "hierarchical_bb"]


def test_new_rows_are_scaled_as_the_survey_was(study):
    new = pd.DataFrame({"year": [1998, 1998], "tot_annual_pp": [1000, 4000], "n": [7, 50]})
    table = study.predict(new)
    rain, draws = study.survey.covariates["tot_annual_pp"], thin(study.fits["unpooled"].draws, 1000)
    p = expit(
        draws["a"][1]
        + draws["b"] * ((new[["tot_annual_pp"]].to_numpy() - rain.mean()) / rain.std())
    )
    own = table[table["model"] == "unpooled"]
    np.testing.assert_allclose(own["probability"], p.mean(axis=1))
    np.testing.assert_allclose(own["probability_upper"], np.quantile(p, 0.95, axis=1))
    np.testing.assert_allclose(own["mean"], new["n"] * p.mean(axis=1), atol=1e-4)
    assert list(own["outside_range"]) == [False, True]
    by_model = table.pivot(index="line", columns="model", values="mean")
    weights = study.comparison.set_index("model")["weight_stacking"]
    np.testing.assert_allclose(by_model["ensemble"], by_model[weights.index] @ weights)


def test_the_surveys_own_rows_give_the_runs_predictions(study):
    again = study.predict(tsuga.simulate(seed=3, rows=160, groups=5, slope=-0.5))
    pd.testing.assert_frame_equal(again[study.predictions.columns], study.predictions)


def test_an_unseen_year_is_weighted_by_leave_one_group_out(study, monkeypatch):
    study = tsuga.Study(study.record)
    new = pd.DataFrame({"year": [2030, 1998, 2030], "tot_annual_pp": 1000})
    table = study.predict(new, models=SOME, progress=False)
    assert list(table.loc[table["model"] == "unpooled_bb", "line"]) == [3]
    unseen = table[table["line"] == 2].set_index("model")
    weights = study.cv.set_index("model")["weight_stacking"]
    assert unseen.loc["ensemble", "mean"] == pytest.approx(unseen["mean"][weights.index] @ weights)
    assert "unpooled_bb" in unseen.loc["ensemble", "note"]
    assert "leave-one-group-out" in unseen.loc["ensemble", "note"]

    study.predict(new, models=SOME[0], progress=False)
    assert set(study.cv["model"]) == set(weights.index)

    monkeypatch.delattr(cross_validation, "cross_validate")
    pd.testing.assert_frame_equal(study.predict(new, models=SOME), table)
    draws = study.predict_draws(new, models=SOME)
    assert draws[2].mean() == pytest.approx(unseen.loc["ensemble", "mean"], abs=0.3)


def test_an_unseen_plot_is_less_certain_than_a_known_one():
    table = tsuga.simulate(seed=2, rows=120, groups=2, plots=12, plot_sd=1, rho=0, trees=30)
    study = tsuga.run(
        tsuga.read_survey(table, plot="plot"), models="pooled", repair=False, progress=False
    )
    rain = table["tot_annual_pp"].mean()
    new = study.predict(pd.DataFrame({"year": 1997, "plot": ["1", "new"], "tot_annual_pp": rain}))
    draws, rng = study.fits["pooled"].draws, np.random.default_rng(0)
    known = expit(draws["a"] + draws["u"][0]).mean()
    unseen = expit(rng.normal(draws["a"], draws["u_sig"], (100, 4000)))
    assert list(new["probability"][:2]) == pytest.approx([known, unseen.mean()], rel=0.03)
    assert new["probability_upper"][1] == pytest.approx(np.quantile(unseen, 0.95), rel=0.1)


def test_a_fit_without_intervals_refuses_a_horizon(study):
    with pytest.raises(tsuga.InputError, match="horizon"):
        study.predict(pd.DataFrame({"year": [1998], "tot_annual_pp": [1000]}), horizon=5)
