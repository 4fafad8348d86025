import numpy as np
import pytest
from scipy import stats

import tsuga
from tsuga import InputError
from tsuga.model.choice import choose_models
from tsuga.model.links import Logit
from tsuga.model.priors import LECTURE, Prior, Priors, choose_priors


@pytest.mark.parametrize(
    ("prior", "reference"),
    [
        (Prior("normal", (-1, 2)), stats.norm(-1, 2)),
        (Prior("half_normal", (3,)), stats.halfnorm(scale=3)),
        (Prior("half_cauchy", (20,)), stats.halfcauchy(scale=20)),
        (Prior("beta", (2, 5)), stats.beta(2, 5)),
    ],
)
def test_densities_and_draws_match_scipy(prior, reference):
    draws = prior.draw((2000,), np.random.default_rng(0))
    np.testing.assert_allclose(prior.lpdf(draws), reference.logpdf(draws))
    assert stats.kstest(draws, reference.cdf).pvalue > 0.01


def test_the_joint_prior_of_the_fullest_model(make_rows, preset):
    rows = make_rows(terms=2, plots=4)
    model = preset("hierarchical_bb", rows, LECTURE)
    d = model.draw_prior(rows, 5, np.random.default_rng(1))
    expected = (
        stats.norm.logpdf([d["a_mu"], *d["b_mu"]], 0, 20).sum(axis=0)
        + stats.halfcauchy.logpdf([d["a_sig"], *d["b_sig"], d["u_sig"]], scale=20).sum(axis=0)
        + stats.norm.logpdf(d["a"], d["a_mu"], d["a_sig"]).sum(axis=0)
        + stats.norm.logpdf(d["b"], d["b_mu"], d["b_sig"]).sum(axis=(0, 1))
        + stats.norm.logpdf(d["u"], 0, d["u_sig"]).sum(axis=0)
    )
    np.testing.assert_allclose(model.log_prior(d), expected)


def test_a_file_changes_only_what_it_names(tmp_path):
    file = tmp_path / "priors.toml"
    file.write_text('slope = "Normal(0.5, 0.25)"\nscale = "half-cauchy(2)"')
    text = choose_priors(file, annual=True).as_text()
    assert text["slope"] == "normal(0.5, 0.25)"
    assert text["scale"] == "half_cauchy(2)"
    assert text["intercept"] == text["intercept_mean"] == "normal(-3.5, 1.5)"
    assert choose_priors(text, annual=False).as_text() == text


def test_widening_moves_scales_and_not_means(make_rows, preset):
    wide = preset("hierarchical_bb", make_rows(), choose_priors(None, annual=True)).widened(2)
    assert {p.name: p.prior.args for p in wide.parameters if p.prior} == {
        "a_mu": (-3.5, 3),
        "a_sig": (2,),
        "b_mu": (0, 2),
        "b_sig": (2,),
        "rho": (1, 1),
    }


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        ({"slop": "normal(0, 1)"}, "no prior named 'slop'"),
        ({"slope": "normal(0, -1)"}, "positive"),
        ({"slope": "normal(0)"}, r"normal\(mean, sd\)"),
        ({"slope": "normal(nan, 1)"}, "Cannot use"),
        ({"scale": "normal(0, 1)"}, "half_normal"),
        ({"sd[1|site]": "normal(0, 1)"}, "half_normal"),
        ({"cor[site]": "lkj(0)"}, r"lkj\(eta\)"),
        ({"u[site]": "normal(0, 1)"}, r"no prior named 'u\[site\]'"),
        ("lectures", "Cannot read priors from lectures"),
    ],
)
def test_bad_priors_are_named(choice, message):
    with pytest.raises(InputError, match=message):
        choose_priors(choice, annual=False)


def test_the_default_is_every_distinct_model_that_can_be_identified(plots):
    def names(table, models=None, **options):
        survey = tsuga.read_survey(table, **options)
        return [model.name for model in choose_models(survey, models, None, Priors(), Logit())]

    trees = plots.drop(columns="plot").assign(n=1, died=plots["died"] % 2)
    assert len(names(plots)) == 8
    assert names(trees) == ["pooled", "unpooled", "hierarchical_intercept", "hierarchical"]
    assert names(trees, predictor="none") == ["pooled", "unpooled", "hierarchical_intercept"]
    assert names(plots, group="none") == ["pooled", "pooled_bb"]
    with pytest.raises(InputError, match="pooled_bb cannot be fitted"):
        names(trees, "pooled, pooled_bb")
    with pytest.raises(InputError, match="no model 'poled'"):
        names(plots, ["poled"])
