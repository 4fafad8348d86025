"""Whether independent units' residuals add up to more than chance allows."""

import numpy as np
from scipy import sparse
from scipy.special import gammaincc


def sign_flip_p(sums: sparse.csr_array) -> float:
    """The p-value of the squared column totals of `sums`, which has one line per unit.

    Were the model right, each line would as likely have had the other sign. That needs no
    estimate of a variance, and a few large residuals cannot make it significant. The first three
    cumulants over all such signs are exact, and give a shifted gamma. With fewer than two units in
    any column there is nothing to test, and the result is NaN.
    """
    gram, own = sums.T @ sums, sums.power(2).sum(axis=1)
    excess = np.sum(sums.sum(axis=0) ** 2) - own.sum()
    variance = 2 * (gram.power(2).sum() - own @ own)
    if not variance > 1e-9 * (own @ own):
        return np.nan
    through = (sums @ gram).multiply(sums).sum(axis=1)
    third = 8 * ((gram @ gram).multiply(gram).sum() - 3 * own @ through + 2 * np.sum(own**3))
    shape = 4 / max(third / variance**1.5, 1e-3) ** 2
    return float(gammaincc(shape, max(shape + excess * np.sqrt(shape / variance), 0)))
