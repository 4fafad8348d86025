from dataclasses import replace

import arviz_stats
import numpy as np
import pandas as pd
import pytest

import tsuga
from tsuga.fit import programs, sampling
from tsuga.model.model import Model
from tsuga.study.scoring import psis_loo

QUICK = {"models": "pooled,hierarchical", "draws": 200, "progress": False}


def test_results_follow_the_seed_and_not_the_jobs(survey):
    one, three = (tsuga.run(survey, jobs=jobs, **QUICK) for jobs in (1, 3))
    for name, table in one.tables.items():
        pd.testing.assert_frame_equal(table, three.tables[name], check_exact=True)
    other = tsuga.run(survey, seed=2, **QUICK)
    assert not np.array_equal(one.fits["pooled"].draws["a"], other.fits["pooled"].draws["a"])


def test_chains_differ(study):
    chains = study.fits["pooled"].draws["a"].reshape(4, -1)
    assert np.abs(np.corrcoef(chains) - np.eye(4)).max() < 0.3


def test_a_failed_fit_is_run_again(fit_model, preset, survey, first_attempts_diverge):
    fit = fit_model(preset("pooled", survey.rows), survey.rows)
    assert (fit.history.attempts, fit.history.lengthened) == (2, False)
    assert (fit.problems, fit.n_draws) == ([], 4000)


def test_a_fit_that_fails_narrowly_keeps_its_draws_and_gets_more(
    fit_model, preset, survey, monkeypatch
):
    model, worst, narrow = preset("pooled", survey.rows), sampling.worst, [(1.012, 900, 900)]
    first = fit_model(model, survey.rows).draws["a"].reshape(4, 1000)
    monkeypatch.setattr(sampling, "worst", lambda found: narrow.pop() if narrow else worst(found))
    fit = fit_model(model, survey.rows)
    assert (fit.history.attempts, fit.history.lengthened, fit.problems) == (2, True, [])
    longer = fit.draws["a"].reshape(4, 1000)
    np.testing.assert_array_equal(longer[:, :500], first[:, ::2])
    assert not np.isin(longer[:, 500:], first).any()


def test_thinning_hides_no_fault_of_the_sampler(
    fit_model, preset, survey, monkeypatch, first_attempts_diverge
):
    chains, run_chain = first_attempts_diverge, sampling.run_chain

    def watched(*arguments):
        output = run_chain(*arguments)
        output["tree_depth"][:7] = 10
        return output

    monkeypatch.setattr(sampling, "run_chain", watched)
    monkeypatch.setattr(sampling, "TUNINGS", (replace(sampling.TUNINGS[0], thin=4),))
    fit = fit_model(preset("hierarchical", survey.rows), survey.rows, draws=300)
    assert fit.convergence.divergences == sum(chain["diverging"].sum() for chain in chains)
    assert fit.convergence.divergences > fit.stats["diverging"].sum()
    assert fit.convergence.treedepth_hits == 4 * 7
    theirs = [
        np.sum(np.diff(c["energy"]) ** 2) / np.sum((c["energy"] - c["energy"].mean()) ** 2)
        for c in chains
    ]
    assert fit.convergence.ebfmi_min == pytest.approx(min(theirs), rel=1e-3)


def test_every_output_of_a_fit_that_still_fails_says_so(
    survey, monkeypatch, first_attempts_diverge
):
    monkeypatch.setattr(sampling, "TUNINGS", sampling.TUNINGS[:1])
    study = tsuga.run(survey, repair=False, **QUICK)
    new = study.predict(pd.DataFrame({"year": [1998], "tot_annual_pp": [1000]}))
    for name, table in (study.tables | {"new": new}).items():
        assert table["warning"].all(), name
    assert "hierarchical failed its checks" in str(study.verdict)
    assert study.fits["hierarchical"].to_datatree(pointwise=False).attrs["problems"] != "none"


def test_a_poor_approximation_is_replaced_by_the_exact_likelihood(
    fit_model, preset, survey, monkeypatch
):
    compress, model = programs.compress, preset("pooled", survey.rows)

    def spoilt(laplace):
        nodes = compress(laplace)
        return replace(nodes, weight=nodes.weight * 1.001)

    sound = fit_model(model, survey.rows, draws=300).history
    assert sound.sampler_rows < 20
    assert 0 < sound.approximation_error < 0.01
    monkeypatch.setattr(programs, "compress", spoilt)
    assert fit_model(model, survey.rows, draws=300).history.sampler_rows == len(survey.rows)


def test_a_density_that_disagrees_with_stan_gives_no_result(survey, monkeypatch):
    right = Model.log_kernel
    monkeypatch.setattr(Model, "log_kernel", lambda *args: right(*args) - 0.001)
    with pytest.raises(tsuga.EngineError, match="disagree"):
        tsuga.run(survey, **QUICK)


def test_stans_own_arrays_score_the_same_draws_as_numpy_does(survey, runner):
    models = "hierarchical,unpooled_bb"
    stans = tsuga.run(survey, pointwise="stan", repair=False, **QUICK | {"models": models})
    ours = pd.concat([loo.scores.to_frame() for loo in psis_loo(runner, [*stans.fits.values()])])
    assert all(fit.emitted is None for fit in stans.fits.values())  # so `ours` came from NumPy
    assert not np.array_equal(ours["elpd_loo"], stans.pointwise["elpd_loo"])
    np.testing.assert_allclose(ours["elpd_loo"], stans.pointwise["elpd_loo"], atol=1e-8, rtol=0)


def test_the_datatree_serves_arviz(study):
    tree = study.fits["hierarchical_bb"].to_datatree()
    line = study.comparison.set_index("model").loc["hierarchical_bb"]
    assert tree["posterior"]["b"].dims == ("chain", "draw", "group", "term")
    assert list(tree["posterior"]["group"].values) == list(study.survey.groups)
    plain = study.pointwise.query("model == 'hierarchical_bb'")
    gap = arviz_stats.loo(tree, pointwise=True).elpd_i.values - plain["elpd_loo"]
    assert gap[plain["method"] == "psis"].abs().max() < 0.05  # the same draws, another tail length
    summary = arviz_stats.summary(tree, round_to="none")
    assert summary["ess_bulk"].min() == pytest.approx(line["ess_bulk_min"])
    assert summary["r_hat"].max() == pytest.approx(line["rhat_max"])
    theirs = arviz_stats.psense(tree, var_names="a_sig")["a_sig"].item()
    ours = study.sensitivity.query("model == 'hierarchical_bb' and parameter == 'a_sig'")
    assert ours["prior"].item() == pytest.approx(theirs)


@pytest.mark.parametrize(
    "settings", [{"chains": 0}, {"draws": 10}, {"seed": -1}, {"seed": "one"}, {"jobs": 0}]
)
def test_bad_settings_are_named_by_their_keywords(survey, settings):
    with pytest.raises(tsuga.InputError, match=f"^`{next(iter(settings))}=` must"):
        tsuga.run(survey, **settings)
