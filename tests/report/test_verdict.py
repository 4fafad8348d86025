from tsuga.report.verdict import judge


def verdict(study, **tables):
    return str(judge(study.tables | tables, study.record.context))


def test_models_within_noise_are_not_told_apart_whatever_their_weights(study):
    two = study.comparison.head(2).assign(
        model=["pooled_bb", "unpooled_bb"], weight_stacking=[1, 0]
    )
    for gap, se, tied in ((-3, 0.1, True), (-9, 5, True), (-9, 4, False)):
        text = verdict(study, comparison=two.assign(elpd_diff=[0, gap], se_diff=[0, se]))
        assert ("cannot tell it apart from unpooled_bb" in text) == tied
        assert ("clearly beats unpooled_bb" in text) != tied


def test_an_effect_is_given_in_its_own_units_with_any_doubt(study):
    comparison = study.comparison.assign(elpd_diff=0.0)
    best, second = comparison["model"][:2]
    effects = study.effects.assign(median=0.8, lower=0.7, upper=0.9)
    text = verdict(study, comparison=comparison, effects=effects)
    assert "Each 100 more tot_annual_pp multiplies the odds of dying by 0.8 " in text
    assert f"(90% interval 0.7 to 0.9 under {best})" in text
    effects.loc[effects["model"] == second, "upper"] = 1.1
    text = verdict(study, comparison=comparison, effects=effects)
    assert f"the interval of {second} includes no effect" in text


def test_each_failed_check_is_named(study):
    for column, words in (
        ("pit_p", "LOO-PIT"),
        ("coverage_p", "90% intervals"),
        ("zeros_p", "no death"),
    ):
        text = verdict(study, calibration=study.calibration.assign(**{column: 0.001}))
        assert words in text.split("The ensemble is not calibrated")[1]


def test_the_summary_opens_with_the_account_and_explains_undefined(study):
    summary = study.summary()
    assert summary.startswith("Read: 160 rows")
    assert "SIMULATED" in summary.splitlines()[0]
    assert "AIC and BIC are undefined with partially pooled effects" in summary
    assert "scale ~ half_normal(1)" in " ".join(summary.split())
