import re
from dataclasses import replace
from pathlib import Path

import pytest

import tsuga
from tsuga.report.verdict import judge

CASES = Path(__file__).parents[1] / "cases"


def test_models_within_noise_are_not_told_apart_whatever_their_weights(study):
    best, second = study.record.findings.comparison[:2]
    for gap, se, tied in ((-3, 0.1, True), (-9, 5, True), (-9, 4, False)):
        other = replace(second, model="other", elpd_diff=gap, se_diff=se, weight_stacking=0)
        text = str(judge(study.record.with_findings(comparison=(best, other))))
        assert ("cannot tell it apart from other" in text) == tied
        assert ("clearly beats other (by 9 elpd)" in text) != tied


def test_an_effect_is_given_in_its_own_units_with_any_doubt(study, changed):
    record = changed(study.record, "comparison", elpd_diff=0.0)
    record = changed(record, "effects", median=0.8, lower=0.7, upper=0.9)
    best, second = study.comparison["model"][:2]
    text = str(judge(record))
    assert "Each 100 more tot_annual_pp multiplies the odds of dying by 0.8 " in text
    assert f"(90% interval 0.7 to 0.9 under {best})" in text
    text = str(judge(changed(record, "effects", second, upper=1.1)))
    assert f"the interval of {second} includes no effect" in text


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"pit_p": 0.001}, "LOO-PIT"),
        ({"coverage_p": 0.001, "coverage": 0.8, "coverage_expected": 0.95}, "80% of rows, not 95%"),
        (
            {"zeros_p": 0.001, "zeros": 0.996, "zeros_expected": 0.999},
            "99.6% of rows have no death, not 99.9%",
        ),
        (
            {"deaths_p": 0.001, "deaths": 1.231, "deaths_expected": 1.234},
            "1.234 deaths per row where there are 1.231",
        ),
    ],
)
def test_each_failed_check_is_named_with_numbers_that_differ(study, changed, fields, words):
    text = str(judge(changed(study.record, "calibration", **fields)))
    assert words in text.split("The ensemble is not calibrated")[1]


@pytest.mark.parametrize(
    ("file", "options", "words"),
    [
        (
            "separation",
            {"group": "none", "predictor": "treatment"},
            "No tree died where treatment is",
        ),
        ("near_collinear", {"predictor": ["tot_annual_pp", "inches"]}, "nearly collinear"),
    ],
)
def test_what_bears_on_an_effect_is_said_beside_it(file, options, words):
    survey = tsuga.read_survey(CASES / f"{file}.csv", **options)
    study = tsuga.run(survey, models="pooled", draws=300, repair=False, progress=False)
    assert re.search(f"odds of dying.*{words}", str(study.verdict), re.DOTALL)


def test_the_summary_opens_with_the_account_and_explains_undefined(study):
    summary = study.summary()
    assert summary.startswith("Read: 160 rows")
    assert "SIMULATED" in summary.splitlines()[0]
    assert "AIC and BIC are undefined with partially pooled effects" in summary
    assert "scale ~ half_normal(1)" in " ".join(summary.split())
