"""Classical seasonal decomposition, with a test and shrinkage against noise."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc

_ROUNDING = 1e-12
_FILLING_ROUNDS = 6
_EARLY_SEASONS = 3
_MEMORY = 0.85
"""What a season weighs in the recent pattern beside the next one; more in a long series."""
_BAND = 6
"""Harmonics are shrunk in bands of about this many, so a monthly pattern is shrunk as a whole."""


class Seasonality(NamedTuple):
    """Seasonal patterns, each beginning at the first row: offsets around 0, or factors around 1."""

    overall: np.ndarray
    early: np.ndarray
    recent: np.ndarray
    freedom: float
    """How many numbers a pattern amounts to after shrinkage."""
    p_value: float
    """The chance of so strong a pattern in a series with no season."""


NO_SEASON = Seasonality(np.zeros(1), np.zeros(1), np.zeros(1), 0.0, 1.0)


def adjust(y: np.ndarray, pattern: np.ndarray, multiplicative: bool) -> np.ndarray:
    """Take a pattern out of a series."""
    repeated = pattern[np.arange(len(y)) % len(pattern)]
    return y / repeated if multiplicative else y - repeated


def decompose(y: np.ndarray, period: int, multiplicative: bool) -> Seasonality:
    """Average, for each step of the season, what a centred moving mean leaves of the series.

    ``y`` is scaled to a size of 1, spans two seasons or more, and may hold NaN. An F test compares
    the pattern with the noise, and the same ratio says how far to shrink it.
    """
    rows = np.flatnonzero(~np.isnan(y))
    phases, seasons = rows % period, rows // period

    def average(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        totals = np.bincount(phases, weights, period)
        return np.bincount(phases, values * weights, period) / np.where(totals, totals, 1.0)

    complete, raw = len(rows) == len(y), np.zeros(period)
    for _ in range(1 if complete else _FILLING_ROUNDS):
        filled = y if complete else _fill(y, rows, raw, multiplicative)
        trend = _trend(filled, period, multiplicative)[rows]
        detrended = y[rows] / trend - 1 if multiplicative else y[rows] - trend
        raw = average(detrended, np.ones(len(rows)))
    # As changes to the overall pattern, which a step with no value among them then keeps.
    noise, memory = detrended - raw[phases], max(_MEMORY, 1 - 2 / (seasons[-1] + 1))
    early = raw + average(noise, seasons < _EARLY_SEASONS)
    recent = raw + average(noise, memory ** ((rows[-1] - rows) / period))
    patterns = np.array([raw, early, recent])
    centres = patterns.sum(axis=1, keepdims=True) / period
    patterns = (patterns - centres) / (1 + centres if multiplicative else 1)
    ratio, p_value = _test(raw[phases], noise, int(np.count_nonzero(np.bincount(phases))))
    shrunk, freedom = _shrink(patterns, ratio)
    if multiplicative:  # Smoothing must not take a small factor to zero.
        shrunk = np.maximum(1 + shrunk, np.maximum((1 + patterns) / 2, _ROUNDING))
    return Seasonality(shrunk[0], shrunk[1], shrunk[2], freedom, p_value)


def _fill(y: np.ndarray, rows: np.ndarray, raw: np.ndarray, multiplicative: bool) -> np.ndarray:
    """Interpolate the adjusted series, and put the pattern back."""
    pattern = np.maximum(1 + raw, _ROUNDING) if multiplicative else raw
    line = np.interp(np.arange(len(y)), rows, adjust(y, pattern, multiplicative)[rows])
    return adjust(line, 1 / pattern if multiplicative else -pattern, multiplicative)


def _trend(y: np.ndarray, period: int, multiplicative: bool) -> np.ndarray:
    """The mean over the season around each step, continued to both ends at its own pace."""
    sums = np.concatenate([[0.0], np.cumsum(y - y[0])])
    middle = np.maximum(y[0] + (sums[period:] - sums[:-period]) / period, y.min())  # Rounding.
    if period % 2 == 0:
        middle = (middle[1:] + middle[:-1]) / 2
    span = min(period, len(middle) - 1)
    shares = np.arange(1, period // 2 + 1) / span

    def beyond(inner: float, end: float) -> np.ndarray:
        if multiplicative and end < inner:  # A line could fall below zero.
            return end * (end / inner) ** shares
        return end + (end - inner) * shares

    head, tail = beyond(middle[span], middle[0]), beyond(middle[-1 - span], middle[-1])
    return np.concatenate([head[::-1], middle, tail])


def _test(fitted: np.ndarray, noise: np.ndarray, n_means: int) -> tuple[float, float]:
    """The analysis of variance of the seasonal means: its F ratio and p-value."""
    signal = fitted - fitted.sum() / len(fitted)
    n_signal, n_noise = n_means - 1, len(noise) - n_means - 1
    if min(n_signal, n_noise) < 1 or signal @ signal <= len(signal) * _ROUNDING**2:
        return 0.0, 1.0
    ratio = (signal @ signal / n_signal) / max(noise @ noise / n_noise, _ROUNDING**4)
    return ratio, float(fdtrc(n_signal, n_noise, ratio))


def _shrink(patterns: np.ndarray, ratio: float) -> tuple[np.ndarray, float]:
    """Shrink each band of harmonics by James and Stein's rule; also give the freedom left.

    A long season is usually smooth, so that most of its bands hold only noise, and go.
    """
    if not ratio:
        return 0 * patterns, 0.0
    period = patterns.shape[1]
    spectra, harmonics = np.fft.fft(patterns), np.arange(1, period)
    n_bands = max(period // 2 // _BAND, 1)
    bands = (np.minimum(harmonics, period - harmonics) - 1) * n_bands // (period // 2)
    sizes, powers = np.bincount(bands), np.bincount(bands, np.abs(spectra[0, 1:]) ** 2)
    noise = powers.sum() / (period - 1) / ratio
    # Among many bands, some stand out by chance.
    chance = np.maximum(sizes - 2, 1) + 2 * np.sqrt(sizes * math.log(n_bands))
    kept = 1 - chance * noise / np.maximum(powers, chance * noise)
    spectra[:, 1:] *= kept[bands]
    return np.fft.ifft(spectra).real, float(kept @ sizes)
