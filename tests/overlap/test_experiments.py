"""Each experiment's findings, on fewer repeats than the command uses, and its figures."""

from functools import cache

import numpy as np
import pytest
from scipy import stats

from tsuga.study.experiments import EXPERIMENTS

SMALLER = {
    "reuse": {"simulations": 40},
    "fourier": {"count": 12, "repeats": 6},
    "measures": {"count": 8},
    "points": {"sizes": (10, 100, 1000), "repeats": 4},
    "ranges": {"repeats": 2},
    "dimensions": {"repeats": 3},
    "criteria": {"pairs": 20},
}


@cache
def tables(name):
    return EXPERIMENTS[name][0](np.random.default_rng(1), **SMALLER.get(name, {}))


def matrix(table, column="success_rate"):
    return table.pivot(index="true", columns="rival", values=column)


def sweep(name, by):
    return tables(name)[name].pivot(index=by, columns=["relation", "true"], values="success_rate")


def test_high_degrees_move_a_polynomials_variance_to_the_ends():
    table = tables("diversity")["diversity"]
    middle = table[table["x"].abs() < 0.7].groupby("model")["signal"].std()
    assert middle["B: degree 50"] < middle["B: degree 1"] / 3
    assert middle["C: 40 Fourier features"] == pytest.approx(1, abs=0.25)


def test_a_narrow_gaussian_is_inside_a_wide_one_and_wins_more_often():
    table = tables("gaussians")["gaussians"].set_index(["true", "rival"])
    narrow, wide = table.loc["N(0, 0.5²)", "N(0, 3²)"], table.loc["N(0, 3²)", "N(0, 0.5²)"]
    assert narrow["support_overlap"] > 0.99 > 0.3 > wide["support_overlap"]
    assert narrow["success_rate"] > wide["success_rate"] + 0.15
    assert narrow["total_variation"] == pytest.approx(wide["total_variation"])


def test_cross_entropy_misorders_the_five_classes():
    table = tables("classes")["classes"]
    rates, entropy = matrix(table), matrix(table, "cross_entropy")
    assert rates.shape == (5, 5)
    assert entropy.loc["cubic", "line"] > entropy.loc["line", "cubic"]
    assert rates.loc["cubic", "line"] < rates.loc["line", "cubic"] - 0.1


def test_a_network_trained_on_the_scored_data_beats_the_truth_more_often():
    rates = tables("reuse")["reuse"].set_index(["rival", "training"])["success_rate"]
    assert rates["network 2", "scored data"] < rates["network 2", "other data"] - 0.15


def test_polynomials_favour_the_lower_degree_and_the_odd_basis():
    maps = {k: matrix(t) for k, t in tables("polynomials")["polynomials"].groupby("bases")}
    full = maps["full against full"].to_numpy()
    assert full.shape == (50, 50)
    assert (np.diag(full) == 0.5).all()
    assert (np.triu(full - full.T, 1)[np.triu_indices(50, 1)] > 0).all()
    assert full[49, 48] == pytest.approx(stats.chi2.sf(1, 1), abs=0.02)
    assert maps["odd against even"].mean().mean() > maps["even against odd"].mean().mean()


def test_success_grows_with_the_angle_between_lines_as_cross_entropy_does():
    table = tables("angles")["angles"]
    assert matrix(table).loc[0, 0:40].is_monotonic_increasing
    assert table["success_rate"].round(6).corr(table["cross_entropy"], method="spearman") > 0.85


def test_the_diagonal_smudge_needs_shared_frequencies_and_disjoint_models_converge():
    table = tables("fourier")["fourier"]
    rates = {k: matrix(t, "mean_success_rate").to_numpy() for k, t in table.groupby("relation")}
    beside = {k: np.diag(rate, -1).mean() for k, rate in rates.items()}
    assert beside["nested"] < beside["overlapping"] < beside["disjoint"]
    assert rates["disjoint"][-1, -1] < rates["disjoint"][1, 1] - 0.05


def test_simulated_log_bayes_factors_scatter_about_the_closed_form():
    table = tables("log-bayes-factors")["log-bayes-factors"].query("se_log_bayes_factor > 1e-9")
    z = table.eval("(mean_log_bayes_factor - expected_log_bayes_factor) / se_log_bayes_factor")
    assert len(z) > 250
    assert abs(z.mean()) < 0.25
    assert z.std() == pytest.approx(1, abs=0.2)


def test_divergences_predict_success_and_cross_entropy_does_not():
    table = (
        tables("measures")["measures-correlations"].query("family == 'all'").set_index("measure")
    )
    one_way, both = table["with_success_rate"].abs(), table["with_mean_success_rate"].abs()
    assert both["bhattacharyya_distance"] > 0.99
    assert one_way["kl_divergence_reverse"] > 0.9 > one_way["kl_divergence"]
    assert one_way[["cross_entropy", "normed_cross_entropy", "nestedness"]].max() < 0.7


def test_more_points_shrink_the_gap_between_directions_but_slowly():
    rates = sweep("points", "points")
    gap = rates["nested", "smaller"] - rates["nested", "larger"]
    assert (rates.diff().dropna() > 0).all().all()
    assert 0.02 < gap[1000] < gap[100] < gap[10]


def test_a_wider_range_helps_and_reverses_the_parity_gap():
    assert (sweep("ranges", "half_width").diff().dropna() > 0).all().all()
    table = tables("ranges")["ranges-parity"]
    rates = table.pivot(index="half_width", columns="true", values="success_rate")
    assert rates.loc[1, "odd"] > rates.loc[1, "even"]
    assert rates.loc[4, "odd"] < rates.loc[4, "even"]


def test_more_dimensions_separate_disjoint_models_but_leave_the_nested_gap():
    rates = sweep("dimensions", "dimensions")
    assert rates.loc[1, "disjoint"].max() < 0.97 < 0.99 < rates.loc[10, "disjoint"].min()
    assert rates.loc[10, ("nested", "smaller")] > rates.loc[10, ("nested", "larger")] + 0.03


def test_the_bayes_factor_is_best_with_right_priors_and_loo_with_vague_ones():
    columns = ["success_rate", "regret"]
    means = tables("criteria")["criteria"].groupby(["setting", "rule"])[columns].mean()
    assert means.loc["right priors", "success_rate"].idxmax() == "Bayes factor"
    assert means.loc["right priors", "regret"].idxmin() == "averaging"
    assert means.loc["vague priors", "success_rate"].idxmax() == "LOO"


@pytest.mark.filterwarnings("error::plotnine.exceptions.PlotnineWarning")
@pytest.mark.parametrize("name", EXPERIMENTS)
def test_no_figure_drops_data_or_has_an_empty_panel(name):
    figures = EXPERIMENTS[name][1](tables(name))
    assert figures
    for plot in figures.values():
        panels = plot.draw().axes
        assert panels
        assert all(panel.has_data() for panel in panels)
