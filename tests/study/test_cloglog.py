"""The cloglog link, held against maximum likelihood by other programs."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import rdata
import statsmodels.api as sm

import tsuga
from tsuga.cli.main import main

SHORT = Path(__file__).parents[1] / "cases" / "short_exposure.csv"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    out = tmp_path_factory.mktemp("cloglog") / "run"
    options = "--group none --predictor dry --interval days --interval-unit days --link cloglog"
    priors = out.with_name("priors.toml")
    priors.write_text('intercept = "normal(0, 20)"\nslope = "normal(0, 20)"')
    words = ["run", str(SHORT), *options.split(), "--priors", str(priors), "--out", str(out)]
    assert main(words) == 0
    return out


@pytest.fixture(scope="module")
def glm():
    table = pd.read_csv(SHORT)
    outcome = np.column_stack([table["died"], table["n"] - table["died"]])
    family = sm.families.Binomial(sm.families.links.CLogLog())
    exposure = np.log(table["days"] / 365.25)
    return sm.GLM(outcome, sm.add_constant(table["dry"]), family, offset=exposure).fit()


def test_an_effect_is_a_hazard_ratio(folder, glm, mcse):
    study = tsuga.load(folder)
    effect = study.effects.set_index("model").loc["pooled"]
    draws = study.fits["pooled"].draws["b"][0] / study.survey.terms[0].sd
    skew = 0.05 * glm.bse["dry"]  # between the posterior's median and its mode
    allowed = 4.5 * mcse(draws, quantile=0.5) + skew
    assert np.log(effect["median"]) == pytest.approx(glm.params["dry"], abs=allowed)
    assert np.exp(glm.params["dry"]) == pytest.approx(1.87, abs=0.01)
    aic = study.comparison.set_index("model").loc["pooled", "aic"]
    assert aic == pytest.approx(glm.aic, abs=0.01)


def test_a_saved_run_predicts_over_another_interval(folder, glm):
    new = pd.DataFrame({"dry": [0, 1], "days": 90})
    expected = glm.get_prediction([[1, 0], [1, 1]], offset=np.log(new["days"] / 365.25))
    found = tsuga.load(folder).predict(new).query("model == 'pooled'")["probability"]
    assert (np.abs(found - expected.predicted_mean) < 0.25 * expected.se_mean).all()


def test_the_summary_and_the_page_speak_of_hazards(folder):
    page = re.sub(r"base64,[^\"']*", "", (folder / "report.html").read_text())
    assert "multiplies the hazard of dying" in " ".join(page.split())
    for text in (tsuga.load(folder).summary(), page):
        assert "cloglog of annual mortality" in " ".join(text.split())
        assert not re.search("odds|logit", text, re.IGNORECASE)


def test_an_unknown_link_is_refused(survey):
    with pytest.raises(tsuga.InputError, match=r"no link 'probit'.*link='cloglog'"):
        tsuga.run(survey, link="probit")


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_forest_inventory_gives_what_glmmtmb_does(public_data):
    tables = rdata.read_rda(public_data / "fiaRI.rda")["fiaRI"]
    years = tables["PLOT"].drop_duplicates("CN").set_index("CN")["REMPER"]
    trees = tables["TREE"].assign(years=tables["TREE"]["PLT_CN"].map(years))
    options = {"status": "STATUSCD", "dead": 2, "alive": 1, "where": {"PREV_STATUS_CD": 1}}
    options |= {"interval": "years", "interval_unit": "years", "predictor": "log(PREVDIA)"}
    survey = tsuga.read_survey(trees, group="none", species="all", **options)
    study = tsuga.run(survey, link="cloglog", progress=False)
    (line,) = study.comparison.itertuples()
    assert (line.warning, line.aic) == ("", pytest.approx(2747.4, abs=0.06))
    slope = study.fits["pooled"].draws["b"].mean() / survey.terms[0].sd
    assert slope == pytest.approx(-0.749, abs=0.063 / 2)
