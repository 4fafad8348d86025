from dataclasses import replace

import arviz_stats
import numpy as np
import pandas as pd
import pytest

import tsuga
from tsuga.engine import sampling
from tsuga.engine.chain import Effort
from tsuga.engine.settings import Sampler
from tsuga.models import parameters
from tsuga.models.catalogue import MODELS
from tsuga.models.priors import Priors

QUICK = {"models": "pooled,hierarchical", "draws": 200, "progress": False}
HOPELESS = Effort(warmup=150, adapt_delta=0.15, thin=1)


def test_results_follow_the_seed_and_not_the_jobs(survey):
    one, three = (tsuga.run(survey, jobs=jobs, **QUICK) for jobs in (1, 3))
    for name, table in one.tables.items():
        pd.testing.assert_frame_equal(table, three.tables[name], check_exact=True)
    other = tsuga.run(survey, seed=2, **QUICK)
    assert not np.array_equal(one.fits["pooled"].draws["a"], other.fits["pooled"].draws["a"])


def test_chains_differ(study):
    chains = study.fits["pooled"].draws["a"].reshape(4, -1)
    assert np.abs(np.corrcoef(chains) - np.eye(4)).max() < 0.3


def test_a_failed_fit_is_run_again(pool, survey, monkeypatch):
    monkeypatch.setattr(sampling, "EFFORTS", (HOPELESS, sampling.EFFORTS[1]))
    fit = sampling.fit_model(
        pool, MODELS["hierarchical"], Priors(), survey.rows, Sampler(draws=400)
    )
    assert (fit.history.attempts, fit.problems, fit.n_draws) == (2, [], 1600)


def test_every_output_of_a_fit_that_still_fails_says_so(survey, monkeypatch):
    monkeypatch.setattr(sampling, "EFFORTS", (HOPELESS,))
    study = tsuga.run(survey, repair=False, **QUICK)
    new = study.predict(pd.DataFrame({"year": [1998], "tot_annual_pp": [1000]}))
    for name, table in (study.tables | {"new": new}).items():
        assert table.loc[table["model"].isin(["hierarchical", "ensemble"]), "warning"].all(), name
    assert "hierarchical failed its checks" in str(study.verdict)
    assert study.fits["hierarchical"].to_datatree(pointwise=False).attrs["problems"] != "none"


def test_a_poor_approximation_is_replaced_by_the_exact_likelihood(pool, survey, monkeypatch):
    compress = sampling.compress

    def spoilt(*args):
        nodes = compress(*args)
        return replace(nodes, weight=nodes.weight * 1.001)

    arguments = (pool, MODELS["pooled"], Priors(), survey.rows, Sampler(draws=300))
    sound = sampling.fit_model(*arguments).history
    assert sound.sampler_rows < 20
    assert 0 < sound.approximation_error < 0.01
    monkeypatch.setattr(sampling, "compress", spoilt)
    assert sampling.fit_model(*arguments).history.sampler_rows == len(survey.rows)


def test_a_density_that_disagrees_with_stan_gives_no_result(pool, survey, monkeypatch):
    right = parameters.row_loglik
    monkeypatch.setattr(parameters, "row_loglik", lambda *args: right(*args) - 0.001)
    with pytest.raises(tsuga.EngineError, match="disagree"):
        sampling.fit_model(pool, MODELS["pooled"], Priors(), survey.rows, Sampler(draws=100))


def test_stans_own_arrays_give_the_same_comparison(survey):
    ours, stans = (tsuga.run(survey, pointwise=kind, **QUICK) for kind in ("numpy", "stan"))
    # Stan's random deaths share the sampler's stream, so the draws are not the same ones.
    for column, tolerance in (("elpd_loo", 3), ("waic", 6), ("lppd", 1.5)):
        np.testing.assert_allclose(
            stans.comparison[column], ours.comparison[column], atol=tolerance
        )
    assert not np.array_equal(stans.predictions["mean"], ours.predictions["mean"])
    np.testing.assert_allclose(stans.predictions["mean"], ours.predictions["mean"], 0.15, 0.1)


def test_the_datatree_serves_arviz(study):
    tree = study.fits["hierarchical_bb"].to_datatree()
    line = study.comparison.set_index("model").loc["hierarchical_bb"]
    assert tree["posterior"]["b"].dims == ("chain", "draw", "group", "term")
    assert list(tree["posterior"]["group"].values) == list(study.survey.groups)
    assert arviz_stats.loo(tree).elpd == pytest.approx(line["elpd_loo"], abs=0.3)
    summary = arviz_stats.summary(tree, round_to="none")
    assert summary["ess_bulk"].min() == pytest.approx(line["ess_bulk_min"])
    assert summary["r_hat"].max() == pytest.approx(line["rhat_max"])
    theirs = arviz_stats.psense(tree, var_names="a_sig")["a_sig"].item()
    ours = study.sensitivity.query("model == 'hierarchical_bb' and parameter == 'a_sig'")
    assert ours["prior"].item() == pytest.approx(theirs)


@pytest.mark.parametrize("settings", [{"chains": 0}, {"draws": 10}, {"seed": -1}, {"jobs": 0}])
def test_bad_settings_are_named(survey, settings):
    with pytest.raises(tsuga.InputError, match=f"{next(iter(settings))}="):
        tsuga.run(survey, **settings)
