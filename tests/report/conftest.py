from dataclasses import replace
from itertools import product

import pandas as pd
import pytest


@pytest.fixture(scope="session")
def extended(study):
    """The study's record, with made-up tables of the analyses that would refit."""
    scores = study.comparison.rename(columns={"elpd_loo": "elpd", "se_elpd_loo": "se"})
    unseen = scores[~scores["model"].str.startswith("unpooled")]
    cv = pd.concat([scores.assign(scheme="kfold"), unseen.assign(scheme="group")])
    evidence = scores.assign(log_evidence=scores["elpd"], error=0.01)
    for end in "", "_half", "_double":
        evidence[f"log_bayes_factor{end}"] = scores["elpd_diff"]
        evidence[f"probability{end}"] = scores["weight_akaike"]
    recovery = pd.DataFrame(
        product(["dic", "waic", "loo", "bayes_factor"], study.fits, study.fits),
        columns=["criterion", "true_model", "chosen_model"],
    ).assign(share=0.125, se=0.07, unconverged=0, surveys=24, scale=2.0)
    more = {"cv": cv.reset_index(drop=True), "evidence": evidence, "recovery": recovery}
    return replace(study.record, tables=study.tables | more)
