"""What autocorrelated draws are worth in independent ones, for many quantities at once."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tsuga.arrays import Bools, Floats

# Geyer's sum nearly always ends within a few lags, where dot products beat a Fourier transform.
_DIRECT_LAGS = (8, 32)
_MIN_DRAWS = 12


def relative_efficiency(values: Floats) -> Floats:
    """Effective sample size of the mean over the number of draws, for (rows, chains, draws).

    The split-chain estimate of Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021).
    It is 1 for a constant row and for chains too short to tell.
    """
    rows, chains, draws = values.shape
    r_eff = np.ones(rows)
    if draws < _MIN_DRAWS:
        return r_eff
    length = draws // 2
    if draws % 2:
        values = np.delete(values, length, axis=2)
    halves = values.reshape(rows, 2 * chains, length)
    means = halves.mean(axis=2, keepdims=True)
    between = means[:, :, 0].var(axis=1, ddof=1, keepdims=True)
    # Zeros after each half keep a lagged product from reaching into the next one.
    padded = np.empty((rows, 2 * chains, length + _DIRECT_LAGS[-1]))
    padded[:, :, length:] = 0
    np.subtract(halves, means, out=padded[:, :, :length])

    size = 2 * chains * length
    every_lag = (length - 2) // 2 * 2
    pending = np.arange(rows)
    for lags in [*(few for few in _DIRECT_LAGS if few < every_lag), every_lag]:
        acov = _lagged_products(padded, length, lags) / size
        tau, ended = _autocorrelation_time(acov, between[pending], length)
        r_eff[pending] = size / (chains * draws) / np.maximum(tau, 1 / np.log10(size))
        pending, padded = pending[~ended], padded[~ended]
        if not len(pending):
            break
    return r_eff


def _lagged_products(padded: Floats, length: int, lags: int) -> Floats:
    """Sums over chains and draws of x[t] x[t + lag], as (rows, lags)."""
    if lags <= _DIRECT_LAGS[-1]:
        shifted = sliding_window_view(padded, length, axis=2)[:, :, :lags]
        products: Floats = np.vecdot(shifted, padded[:, :, None, :length]).sum(axis=1)
        return products
    period = 1 << (2 * length - 1).bit_length()
    spectrum = np.fft.rfft(padded[:, :, :length], period)
    return np.fft.irfft((spectrum.real**2 + spectrum.imag**2).sum(axis=1), period)[:, :lags]


def _autocorrelation_time(acov: Floats, between: Floats, length: int) -> tuple[Floats, Bools]:
    """Geyer's initial monotone sum, and whether it ended within the lags given."""
    within = acov[:, :1] * length / (length - 1)
    variance = acov[:, :1] + between
    constant = variance == 0
    rho = np.where(constant, 0, 1 - (within - acov) / np.where(constant, 1, variance))
    rho[:, 0] = 1
    pairs = rho[:, ::2] + rho[:, 1::2]
    spent = pairs <= 0
    ended = np.asarray(spent.any(axis=1))
    last = np.where(ended, spent.argmax(axis=1), pairs.shape[1] - 1)
    counted = np.arange(pairs.shape[1]) < last[:, None]
    monotone = (np.minimum.accumulate(pairs, axis=1) * counted).sum(axis=1)
    row = np.arange(len(rho))
    # The next even lag steadies the estimate for antithetic chains.
    even = rho[row, 2 * last]
    even = np.where(pairs[row, last] >= 0, even, np.maximum(even, 0))
    return 2 * monotone - 1 + even, ended
