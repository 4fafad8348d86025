import numpy as np
import pytest
from scipy.special import logsumexp

import tsuga
from tsuga.models.parameters import logits
from tsuga.validation import splits

MODELS = ["pooled_bb", "unpooled_bb", "hierarchical_intercept_bb"]


def test_folds_share_out_each_group_and_keep_plots_whole(make_rows):
    rng = np.random.default_rng(0)
    rows = make_rows(size=100, groups=4)
    for split in splits.k_fold(rows, 5, rng):
        assert list(np.bincount(rows.group[split.test])) == [5] * 4
    rows = make_rows(size=100, plots=23)
    parts = splits.k_fold(rows, 5, rng)
    assert (sum(split.test for split in parts) == 1).all()
    for split in parts:
        assert not set(rows.plot[split.train]) & set(rows.plot[split.test])


def test_a_refit_learns_nothing_from_the_rows_left_out(make_rows):
    rows = make_rows(size=60, groups=6, terms=2)
    parts = splits.forward_in_time(rows)
    assert [(rows.group[s.train].max(), *set(rows.group[s.test])) for s in parts] == [
        (2, 3),
        (3, 4),
        (4, 5),
    ]
    for split in parts + splits.leave_groups_out(rows):
        view = split.view(rows)
        np.testing.assert_allclose(view.x[split.train].mean(axis=0), 0, atol=1e-12)
        np.testing.assert_allclose(view.x[split.train].std(axis=0, ddof=1), 1)
        assert view.group[split.train].max() < view.n_groups <= view.group[split.test].min()


def test_each_scheme_has_its_own_scores_and_weights(study):
    study = tsuga.Study(study.record)
    kfold = study.cross_validate("kfold", folds=8, models=MODELS, progress=False).set_index("model")
    loo = study.comparison.set_index("model")["elpd_loo"]
    np.testing.assert_allclose(kfold["elpd"], loo[kfold.index], atol=4)
    for scheme in ("group", "future"):
        table = study.cross_validate(scheme, models=MODELS, progress=False)
        assert set(table["model"]) == set(MODELS) - {"unpooled_bb"}
    assert list(study.cv.groupby("scheme")["weight_stacking"].sum()) == pytest.approx([1, 1, 1])


def test_leaving_a_group_out_is_fitting_without_it(survey, study):
    table = tsuga.simulate(seed=3, rows=160, groups=5, slope=-0.5)
    total = 0
    for year in survey.groups:
        out = table["year"] == int(year)
        rest = tsuga.run(
            tsuga.read_survey(table[~out]), models=MODELS[2], repair=False, progress=False
        )
        total += rest.cross_validate(holdout=table[out], progress=False)["elpd"].item()
    ours = tsuga.Study(study.record).cross_validate("group", models=MODELS[2], progress=False)
    assert ours["elpd"].item() == pytest.approx(total, abs=1)


def test_a_holdout_file_is_scored_by_the_posterior(study, scipy_loglik):
    table = tsuga.simulate(seed=9, rows=30, groups=5)
    scores = tsuga.Study(study.record).cross_validate(holdout=table).set_index("model")["elpd"]
    rows, draws = study.survey.read_new(table, outcomes=True).rows, study.fits["unpooled_bb"].draws
    loglik = scipy_loglik(logits(draws, rows), rows, draws["rho"])
    assert scores["unpooled_bb"] == pytest.approx((logsumexp(loglik, axis=1) - np.log(2000)).sum())


def test_leave_one_herd_out(cbpp):
    study = tsuga.run(cbpp, models="pooled,hierarchical_intercept", repair=False, progress=False)
    table = study.cross_validate("group", progress=False)
    assert list(table["model"]) == ["hierarchical_intercept", "pooled"]


def test_schemes_that_cannot_apply_are_refused():
    table = tsuga.simulate(rows=30, groups=2).replace({"year": {1997: "ridge", 1998: "valley"}})
    study = tsuga.run(tsuga.read_survey(table), models="unpooled", draws=200, progress=False)
    for arguments, message in (
        ({"scheme": "future"}, "years, numbers or dates"),
        ({"scheme": "group"}, "no estimate for an unseen group"),
        ({"scheme": "kfold", "folds": 31}, "folds="),
        ({}, "either a scheme"),
    ):
        with pytest.raises(tsuga.InputError, match=message):
            study.cross_validate(**arguments)
