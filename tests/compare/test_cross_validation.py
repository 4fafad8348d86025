from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit, logsumexp, softmax

import tsuga
from tsuga.compare import splits
from tsuga.compare.cross_validation import make_splits

MODELS = ["pooled_bb", "unpooled_bb", "hierarchical_intercept_bb"]


def test_folds_share_out_each_group_and_keep_plots_whole(make_rows):
    rng = np.random.default_rng(0)
    rows = make_rows(size=100, groups=4)
    for split in splits.k_fold(rows, 5, rng):
        assert list(np.bincount(rows.group.codes[split.test])) == [5] * 4
    rows = make_rows(size=100, plots=23)
    parts = splits.k_fold(rows, 5, rng)
    assert (sum(split.test for split in parts) == 1).all()
    for split in parts:
        assert not set(rows.plot.codes[split.train]) & set(rows.plot.codes[split.test])


def test_a_refit_learns_nothing_from_the_rows_left_out(make_rows):
    rows = make_rows(size=60, groups=6, terms=2)
    rows = replace(rows, x=rows.x / rows.x.std(axis=0, ddof=1))
    parts = splits.forward_in_time(rows)
    assert [(rows.group.codes[s.train].max(), *set(rows.group.codes[s.test])) for s in parts] == [
        (2, 3),
        (3, 4),
        (4, 5),
    ]
    for split in parts + splits.leave_groups_out(rows):
        view = split.view(rows)
        np.testing.assert_allclose(view.x[split.train].mean(axis=0), 0, atol=1e-12)
        np.testing.assert_allclose(view.x[split.train].std(axis=0, ddof=1), 1)
        assert (
            view.group.codes[split.train].max()
            < view.group.size
            <= view.group.codes[split.test].min()
        )


def test_a_refit_leaves_a_contrast_on_its_fixed_scale(make_rows):
    rows = replace(make_rows(size=60, groups=6), x=2.0 * (np.arange(60) < 2)[:, None])
    assert np.ptp(splits.leave_groups_out(rows)[0].view(rows).x) == pytest.approx(2)


def by_integration(table, train, test, by_group):
    """The score of an intercept-only binomial model, and the variance of its draws' estimate."""
    a = np.linspace(-8, 4, 4001)
    loglik = stats.binom.logpmf(table[["died"]], table[["n"]], expit(a))
    total = variance = 0
    for year in set(table["year"][test]):
        own = (table["year"] == year).to_numpy()
        posterior = softmax(stats.norm.logpdf(a, 0, 2.5) + loglik[train & (own | ~by_group)].sum(0))
        density = np.exp(loglik[test & own]) @ posterior
        total += np.log(density).sum()
        influence = (np.exp(loglik[test & own]) / density[:, None]).sum(axis=0)
        variance += np.sqrt(posterior @ (influence - influence @ posterior) ** 2)
    return total, variance**2


@pytest.mark.parametrize(
    ("scheme", "model"), [("kfold", "unpooled"), ("group", "pooled"), ("future", "pooled")]
)
def test_each_scheme_gives_the_score_that_integration_does(scheme, model):
    table = tsuga.simulate(seed=1, rows=90, groups=6, rho=0, slope=0, slope_sd=0, intercept_sd=0.5)
    survey = tsuga.read_survey(table, predictor="none")
    study = tsuga.run(survey, models=model, draws=4000, repair=False, progress=False)
    year = table["year"].to_numpy()
    parts = {
        "kfold": [(s.train, s.test) for s in make_splits("kfold", survey.rows, 5, seed=1)],
        "group": [(year != y, year == y) for y in range(1997, 2003)],
        "future": [(year < y, year == y) for y in range(2000, 2003)],
    }[scheme]
    by_group = np.bool_(model == "unpooled")
    exact, variance = np.sum([by_integration(table, *part, by_group) for part in parts], axis=0)
    ours = study.cross_validate(scheme, folds=5, progress=False)["elpd"].item()
    assert abs(ours - exact) < 4.5 * np.sqrt(variance / 1300) < 1  # a refit: a third of 4,000 draws


def test_each_scheme_has_its_own_weights_and_leaves_out_what_cannot_predict(study):
    study = tsuga.Study(study.record)
    study.cross_validate("kfold", folds=2, models=MODELS, progress=False)
    study.cross_validate("future", models=MODELS, progress=False)
    by_scheme = study.cv.groupby("scheme")
    assert by_scheme["model"].agg(set).to_dict() == {
        "kfold": set(MODELS),
        "future": set(MODELS) - {"unpooled_bb"},
    }
    assert list(by_scheme["weight_stacking"].sum()) == pytest.approx([1, 1])


def test_leaving_a_group_out_is_fitting_without_it(survey, mcse):
    table = tsuga.simulate(seed=3, rows=160, groups=5, slope=-0.5)
    options = {"models": MODELS[2], "draws": 2000, "repair": False, "progress": False}
    total = variance = 0
    for year in survey.groups:
        out = table["year"] == int(year)
        rest = tsuga.run(tsuga.read_survey(table[~out]), **options)
        total += rest.cross_validate(holdout=table[out], progress=False)["elpd"].item()
        rows = rest.survey.read_new(table[out], outcomes=True).rows
        density = np.exp(np.concatenate(list(rest.fits[MODELS[2]].logliks(rows, 0))))
        variance += mcse((density / density.mean(axis=1, keepdims=True)).sum(axis=0)) ** 2
    ours = tsuga.run(survey, **options).cross_validate("group", progress=False)["elpd"].item()
    assert abs(ours - total) < 4.5 * np.sqrt(5 * variance) < 2  # a refit has one chain of four


def test_a_holdout_file_is_scored_by_the_posterior(study, logits, scipy_loglik):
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
