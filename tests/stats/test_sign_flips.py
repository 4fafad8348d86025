from itertools import product

import numpy as np
import pytest
from scipy import sparse, stats

from tsuga.stats.sign_flips import sign_flip_p


@pytest.mark.parametrize("seed", range(4))
def test_the_p_value_is_that_of_a_gamma_with_the_moments_of_every_flip(seed):
    rng = np.random.default_rng(seed)
    sums = rng.normal(0.3, 1, (11, 3)) * (rng.random((11, 3)) < 0.7)
    signs = np.array(list(product([1, -1], repeat=len(sums))))
    totals = np.sum((signs @ sums) ** 2, axis=1)
    expected = stats.pearson3.sf(totals[0], stats.skew(totals), totals.mean(), totals.std())
    assert sign_flip_p(sparse.csr_array(sums)) == pytest.approx(expected, rel=1e-8)


def test_with_many_units_it_is_the_chi_square_test():
    values = np.random.default_rng(0).normal(0.03, 1, (20_000, 1))
    expected = stats.chi2.sf(values.sum() ** 2 / np.sum(values**2), 1)
    assert sign_flip_p(sparse.csr_array(values)) == pytest.approx(expected, rel=0.05)


def test_columns_with_one_unit_each_cannot_be_tested():
    assert np.isnan(sign_flip_p(sparse.csr_array(np.diag([1.0, -2, 3]))))
