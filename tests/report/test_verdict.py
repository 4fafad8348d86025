import re
from dataclasses import replace
from pathlib import Path

import pytest

import tsuga
from tsuga.check import faults
from tsuga.report.verdict import judge

CASES = Path(__file__).parents[1] / "cases"


def test_models_within_noise_are_not_told_apart_whatever_their_weights(study):
    best, second = study.record.findings.comparison[:2]
    for gap, se, tied in ((-3, 0.1, True), (-9, 5, True), (-9, 4, False)):
        other = replace(second, model="other", elpd_diff=gap, se_diff=se, weight_stacking=0)
        text = str(judge(study.record.with_findings(comparison=(best, other))))
        assert ("cannot tell it apart from other" in text) == tied
        assert ("clearly beats other (by 9 elpd)" in text) != tied


def test_a_contrast_is_given_with_any_doubt(study, changed):
    record = changed(study.record, "comparison", elpd_diff=0.0)
    numbers = {"baseline": 0.137, "changed": 0.127, "difference": -0.01}
    record = changed(record, "contrasts", **numbers, lower=-0.015, upper=-0.005)
    second = study.comparison["model"][1]
    assert (
        "With 100 more tot_annual_pp, expected mortality is 12.7% instead of 13.7%, a difference "
        "of -1.0 percentage points (90% interval -1.5 to -0.5)."
    ) in judge(record).sentences
    text = str(judge(changed(record, "contrasts", second, upper=0.001)))
    assert f"Under {second}, which predicts about as well, the data also allow no change" in text
    assert "a rise, a fall or no change" in str(judge(changed(record, "contrasts", upper=0.001)))


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"coverage_p": 1e-4, "coverage": 0.8, "coverage_expected": 0.95}, "80% of rows, not 95%"),
        ({"zeros_p": 1e-4, "zeros": 0.55, "zeros_expected": 0.42}, "55% of rows have no death"),
        ({"deaths_p": 1e-4, "deaths": 1.17, "deaths_expected": 1.46}, "1.46 deaths per row where"),
        ({"deaths_p": 1e-4, "deaths": 1.231, "deaths_expected": 1.234}, None),
        ({"deaths_p": 0.009, "deaths": 1.17, "deaths_expected": 1.46}, None),
    ],
)
def test_a_check_fails_only_if_its_misfit_is_sure_and_large(study, fields, words):
    findings = study.record.findings
    line = replace(findings.calibration[-1], **fields)
    checks = faults.checks(list(faults.of_totals(line, findings.pit[-1], 0.9)))
    verdict = judge(study.record.with_findings(checks=checks))
    assert verdict.calibrated == (words is None)
    assert words is None or words in str(verdict).split("The ensemble is not calibrated")[1]


def test_the_verdict_counts_its_checks_and_rows(study):
    made = study.checks.dropna(subset="p")
    assert set(made["against"]) == {"", "tot_annual_pp", "year", "the number of trees per row"}
    assert f"passes all {len(made)} checks on 160 held-out rows" in str(study.verdict)
    assert "Not checked: any column that this run does not use" in str(study.verdict)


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
    assert re.search(f"expected mortality is.*{words}", str(study.verdict), re.DOTALL)


def test_the_summary_opens_with_the_account_and_explains_undefined(study):
    summary = study.summary()
    assert summary.startswith("Read: 160 rows")
    assert "SIMULATED" in summary.splitlines()[0]
    assert "AIC and BIC are undefined with partially pooled effects" in summary
    assert "scale ~ half_normal(1)" in " ".join(summary.split())
