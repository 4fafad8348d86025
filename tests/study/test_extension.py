"""A run mends itself where a check fails, and only there."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import tsuga
from tsuga.check.extension import extensions
from tsuga.check.faults import Check
from tsuga.model.priors import Priors
from tsuga.report.trust import remedy

QUICK = {"draws": 400, "chains": 2, "repair": False, "progress": False}


def forest(by_size, ruined):
    rng = np.random.default_rng(8)
    n, x = rng.geometric(0.08, 900), rng.normal(size=900)
    p = expit(-1.6 - 0.3 * x - by_size * (np.log(n) - 2))
    p = np.where(rng.random(900) < ruined, rng.beta(1, 0.5, 900), p)
    return pd.DataFrame({"n": n, "x": x, "died": rng.binomial(n, p)})


def run(table, predictor="x", **options):
    survey = tsuga.read_survey(table, group="none", predictor=predictor)
    return tsuga.run(survey, **QUICK, **options)


@pytest.fixture(scope="module")
def mended():
    return run(forest(by_size=0.7, ruined=0.08))


def test_small_rows_and_ruined_ones_call_for_size_terms_and_the_disturbance_family(mended):
    assert list(mended.added["model"]) == ["pooled_size_bb", "pooled_size_disturbance"]
    assert mended.comparison["model"][0] == "pooled_size_disturbance"
    assert mended.verdict.calibrated
    stacked = mended.calibration.set_index("model").loc["ensemble"]
    assert stacked["deaths_expected"] == pytest.approx(stacked["deaths"], rel=0.06)
    text = str(mended.verdict)
    assert f"deaths per row where there are {mended.survey.rows.died.mean():.3g}" in text
    assert "fitted pooled_bb again, and added pooled_size_bb" in text


def test_the_added_models_are_saved_and_their_size_terms_stay_level(mended, tmp_path):
    tsuga.Study(mended.record).save(tmp_path, report=False)
    loaded, most = tsuga.load(tmp_path), mended.survey.rows.trials.max()
    assert loaded.verdict == mended.verdict
    new = pd.DataFrame({"x": 0.0, "n": [2, most, 20 * most]})
    small, large, beyond = loaded.expected_draws(new, models="pooled_size_disturbance").mean()
    assert small > 2 * large
    assert beyond == pytest.approx(large, rel=1e-12)


@pytest.mark.parametrize(
    "options", [{"extend": False}, {"models": "pooled_bb"}, {"family": "beta-binomial"}]
)
def test_models_that_are_named_are_all_that_is_fitted(options):
    study = run(forest(by_size=0.7, ruined=0.08), **options)
    assert set(study.fits) <= {"pooled", "pooled_bb"}
    assert not study.verdict.calibrated
    assert "--no-extend" in remedy(study.record, overdispersed=False)


def test_size_terms_are_not_added_beside_the_number_of_trees():
    study = run(forest(by_size=0.7, ruined=0.1), ["x", "log(n)"])
    assert list(study.added["model"]) == ["pooled_disturbance"]


@pytest.mark.parametrize(
    ("failed", "names"),
    [
        ([("trend", "trees")], ["pooled_size"]),
        ([("zeros", "")], ["pooled_disturbance"]),
        ([("deaths", "")], ["pooled_size", "pooled_size_disturbance"]),
        ([("curve", "predictor")], []),
        ([("pit", ""), ("underdispersion", "")], []),
    ],
)
def test_each_failure_calls_for_its_own_remedy(survey, preset, failed, names):
    checks = [Check(name, kind, kind, 0.0, 1.0, "", 0.01, True) for name, kind in failed]
    found = extensions(preset("pooled", survey.rows), checks, survey, Priors())
    assert [model.name for model, _ in found] == names


def test_well_behaved_data_get_nothing_more(study):
    assert len(study.fits) == 8
    assert "added" not in study.tables


def test_a_term_is_not_credited_with_what_added_size_terms_gain():
    table = forest(by_size=0.7, ruined=0).assign(junk=np.random.default_rng(0).normal(size=900))
    study = tsuga.run(tsuga.read_survey(table, formula=["a=x", "b=x + junk"]), **QUICK)
    assert study.added["model"].str.contains("_size").any()
    (line,) = study.terms.to_dict("records")
    assert line["model"][1:] == line["without"][1:]
    assert abs(line["elpd_gain"]) < 4
