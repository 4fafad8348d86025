import numpy as np
import pytest
from scipy import stats

from tsuga.errors import InputError
from tsuga.stats.totals import differences, total

pytestmark = pytest.mark.filterwarnings("error")


def test_total_has_n_times_the_error_of_the_mean(rng):
    values = rng.normal(size=50)
    assert total(values) == pytest.approx((values.sum(), 50 * stats.sem(values)))


def test_copies_within_a_cluster_add_no_information(rng):
    values, ids = rng.normal(size=30), rng.permutation(30) * 1000 - 5
    assert total(np.tile(values, 4), np.tile(ids, 4)) == pytest.approx(total(4 * values))


def test_one_unit_has_no_standard_error():
    np.testing.assert_equal(total([-2.0]), (-2, np.nan))
    np.testing.assert_equal(total([-2.0, -1.0], np.array([7, 7])), (-3, np.nan))
    np.testing.assert_equal(differences([[-2.0, -1.0]]), ([-1, 0], [np.nan, 0]))


def test_differences_are_paired_against_the_best(rng):
    elpd = rng.normal(0, 10, (80, 1)) + rng.normal([-1, 0, -2], 0.1, (80, 3))
    elpd_diff, se_diff = differences(elpd)
    assert elpd_diff[1] == se_diff[1] == 0
    paired = stats.ttest_rel(elpd[:, 0], elpd[:, 1])
    assert elpd_diff[0] / se_diff[0] == pytest.approx(paired.statistic)
    clustered = differences(np.repeat(elpd, 2, axis=0) / 2, np.arange(160) // 2)
    np.testing.assert_allclose(clustered, (elpd_diff, se_diff))


def test_bad_input_is_refused():
    with pytest.raises(InputError, match="row 1"):
        total([0, np.nan])
    with pytest.raises(InputError, match="cluster ids"):
        differences(np.zeros((3, 2)), np.arange(2))
