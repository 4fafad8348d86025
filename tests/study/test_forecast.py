from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import tsuga
from tsuga.model.draws import thin
from tsuga.study import follow_ups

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

    monkeypatch.delattr(follow_ups, "cross_validate")
    pd.testing.assert_frame_equal(study.predict(new, models=SOME), table)
    draws = study.predict_draws(new, models=SOME)
    assert abs(draws[2].mean() - unseen.loc["ensemble", "mean"]) < 4.5 * draws[2].sem()


def test_an_unseen_plot_is_less_certain_than_a_known_one():
    table = tsuga.simulate(seed=2, rows=120, groups=2, plots=12, plot_sd=1, rho=0, trees=30)
    study = tsuga.run(
        tsuga.read_survey(table, plot="plot"), models="pooled", repair=False, progress=False
    )
    rain = table["tot_annual_pp"].mean()
    new = study.predict(pd.DataFrame({"year": 1997, "plot": ["1", "new"], "tot_annual_pp": rain}))
    draws, rng = thin(study.fits["pooled"].draws, 1000), np.random.default_rng(0)
    assert new["probability"][0] == pytest.approx(expit(draws["a"] + draws["u"][0]).mean())
    # The same draws with a thousand other sets of new effects show how far the one set may be off.
    unseen = expit(rng.normal(draws["a"], draws["u_sig"], (1000, 1000)))
    for column, again in (
        ("probability", unseen.mean(1)),
        ("probability_upper", np.quantile(unseen, 0.95, 1)),
    ):
        assert abs(new[column][1] - again.mean()) < 4.5 * again.std()


def test_any_slice_of_the_draws_is_a_sample_of_the_ensemble(study):
    """The two models are made to disagree, so that each draw shows where it came from."""
    record = study.record
    fits = {name: record.fits[name] for name in ("pooled", "unpooled")}
    for name, a in zip(fits, (-30, 30), strict=True):
        fits[name] = replace(
            fits[name], draws=fits[name].draws | {"a": 0 * fits[name].draws["a"] + a}
        )
    halves = [
        replace(c, weight_stacking=0.5) for c in record.findings.comparison if c.model in fits
    ]
    both = tsuga.Study(replace(record, fits=fits).with_findings(comparison=halves))
    died = both.predict_draws(pd.DataFrame({"year": [1998], "tot_annual_pp": 1000, "n": 1}))[2]
    assert died.mean() == 0.5
    assert [0.3 < part.mean() < 0.7 for part in (died.head(100), died.tail(100))] == [True, True]


def test_an_unknown_keyword_is_named(study):
    with pytest.raises(tsuga.InputError, match="no option 'level'"):
        study.predict(pd.DataFrame({"year": [1998], "tot_annual_pp": [1000]}), level=0.95)


def test_a_fit_without_intervals_refuses_a_horizon(study):
    with pytest.raises(tsuga.InputError, match="horizon"):
        study.predict(pd.DataFrame({"year": [1998], "tot_annual_pp": [1000]}), horizon=5)
