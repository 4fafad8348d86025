"""A reference level of the user's choice."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit

import tsuga
from tsuga.cli.main import main

DIED = {"clay": 100, "peat": 200, "sand": 400}  # of 1,000 trees in each row
SOILS = pd.DataFrame({"soil": [*DIED] * 4, "died": [*DIED.values()] * 4, "n": 1000})
SOILS = SOILS.assign(block=np.repeat([1, 2, 3, 4], 3), rain=np.arange(12.0))


def test_effects_are_against_the_chosen_level_and_predictions_keep_their_labels(tmp_path, mcse):
    file, out = tmp_path / "soils.csv", tmp_path / "run"
    SOILS.to_csv(file, index=False)
    options = "--group none --predictor soil --reference Soil=PEAT --models pooled --no-report"
    assert main(["run", str(file), *options.split(), "--out", str(out)]) == 0
    study = tsuga.load(out)
    effects = study.effects.query("model == 'pooled'")
    assert list(effects["change"]) == [f"Changing soil from peat to {s}" for s in ("clay", "sand")]
    error = mcse(study.fits["pooled"].draws["b"] / 0.5, quantile=0.5).max()
    expected = logit([0.1, 0.4]) - logit(0.2)
    # The prior, with an sd of 2 against the data's 0.07, shrinks each by about 0.002.
    np.testing.assert_allclose(np.log(effects["median"]), expected, atol=4.5 * error + 0.002)
    predicted = study.predict(SOILS[:3]).query("model == 'pooled'")["probability"]
    np.testing.assert_allclose(predicted, [0.1, 0.2, 0.4], atol=0.002)


def test_a_number_can_be_the_reference_of_a_category():
    survey = tsuga.read_survey(SOILS, group="none", predictor="C(block)", reference={"block": 3})
    assert [column.name for column in survey.terms] == ["block[1]", "block[2]", "block[4]"]


@pytest.mark.parametrize(
    ("reference", "message"),
    [
        ({"soil": "loam"}, r"\(clay, peat, sand\), not loam"),
        ({"soil": ["clay", "peat"]}, "needs one of the levels"),
        ({"rain": 3}, "not a predictor with categories"),
        ({"block": 3}, "not a predictor with categories"),
        ("peat", "takes COL=LEVEL"),
    ],
)
def test_a_reference_that_cannot_be_one_is_refused(reference, message):
    with pytest.raises(tsuga.InputError, match=message):
        tsuga.read_survey(SOILS, group="none", predictor=["soil", "rain"], reference=reference)
