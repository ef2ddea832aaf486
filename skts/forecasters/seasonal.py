"""Classical seasonal decomposition, with its strength, and shrinkage against noise."""

import math
from typing import NamedTuple

import numpy as np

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


NO_SEASON = Seasonality(np.zeros(1), np.zeros(1), np.zeros(1), 0.0)


def adjust(y: np.ndarray, pattern: np.ndarray, multiplicative: bool) -> np.ndarray:
    """Take a pattern out of a series."""
    repeated = pattern[np.arange(len(y)) % len(pattern)]
    return y / repeated if multiplicative else y - repeated


def classical(
    y: np.ndarray, period: int, multiplicative: bool = False, to_ends: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """The trend, a centred mean over one season; and for each phase, the mean of what it leaves.

    ``y`` is scaled to a size of 1, spans two seasons or more, and may hold NaN. The means are
    shares of the trend if ``multiplicative``, and are not centred. The trend is NaN for half a
    season at each end, unless ``to_ends``.
    """
    pattern, complete = np.zeros(period), not math.isnan(y.sum())
    # A hole is bridged together with its season, which only the round before can give.
    for _ in range(1 if complete else _FILLING_ROUNDS):
        trend = _trend(y if complete else fill(y, pattern, multiplicative), period)
        trend = _continued(trend, period, multiplicative, to_ends)
        detrended = y / trend - 1 if multiplicative else y - trend
        rows = (~np.isnan(detrended)).nonzero()[0]
        pattern = _phase_means(rows % period, detrended[rows], period)
    return trend, pattern


def seasonal_strength(y: np.ndarray, period: int) -> float:
    """The share of the detrended variance that the season explains (Wang, Smith, Hyndman, 2006).

    Each step's seasonal value is the mean over the eleven nearest seasons, so that the pattern may
    change slowly.
    """
    if len(y) < 2 * period:
        return 0.0
    detrended = (y - classical(y, period)[0])[period // 2 : -(period // 2)]
    known = ~np.isnan(detrended)
    if np.count_nonzero(known) <= period:
        return 0.0
    detrended = np.where(known, detrended - detrended[known].mean(), 0.0)
    n_seasons = -(-len(detrended) // period)
    table = np.zeros((2, (n_seasons + 1) * period))
    table[0, period:][: len(detrended)], table[1, period:][: len(detrended)] = detrended, known
    running = table.reshape(2, -1, period).cumsum(axis=1)
    first = np.clip(np.arange(n_seasons) - 5, 0, max(n_seasons - 11, 0))
    nearby = running[:, np.minimum(first + 11, n_seasons)] - running[:, first]
    sums, counts = nearby.reshape(2, -1)[:, np.flatnonzero(known)]
    rest, total = detrended[known] - sums / counts, detrended @ detrended
    if total <= len(y) * _ROUNDING**2 or counts.max() == 1:
        return 0.0
    # The seasonal means fit some noise too; on a short series, most of it.
    return float(1 - rest @ rest / total / (1 - 1 / counts).mean())


def decompose(y: np.ndarray, period: int, multiplicative: bool) -> Seasonality:
    """The patterns of the classical decomposition, shrunk as far as the noise warrants."""
    trend, raw = classical(y, period, multiplicative, to_ends=True)
    rows = np.flatnonzero(~np.isnan(y))
    phases, seasons = rows % period, rows // period
    detrended = y[rows] / trend[rows] - 1 if multiplicative else y[rows] - trend[rows]
    # As changes to the overall pattern, which a step with no value among them then keeps.
    noise, memory = detrended - raw[phases], max(_MEMORY, 1 - 2 / (seasons[-1] + 1))
    early = raw + _phase_means(phases, noise, period, seasons < _EARLY_SEASONS)
    recent = raw + _phase_means(phases, noise, period, memory ** ((rows[-1] - rows) / period))
    patterns = np.array([raw, early, recent])
    centres = patterns.sum(axis=1, keepdims=True) / period
    patterns = (patterns - centres) / (1 + centres if multiplicative else 1)
    ratio = _signal_to_noise(raw[phases], noise, int(np.count_nonzero(np.bincount(phases))))
    shrunk, freedom = _shrink(patterns, ratio)
    if multiplicative:  # Smoothing must not take a small factor to zero.
        shrunk = np.maximum(1 + shrunk, np.maximum((1 + patterns) / 2, _ROUNDING))
    return Seasonality(shrunk[0], shrunk[1], shrunk[2], freedom)


def fill(y: np.ndarray, pattern: np.ndarray, multiplicative: bool = False) -> np.ndarray:
    """Fill holes: interpolate the series without a pattern of ``classical``, and put that back."""
    rows = np.flatnonzero(~np.isnan(y))
    pattern = np.maximum(1 + pattern, _ROUNDING) if multiplicative else pattern
    line = np.interp(np.arange(len(y)), rows, adjust(y, pattern, multiplicative)[rows])
    return adjust(line, 1 / pattern if multiplicative else -pattern, multiplicative)


def _phase_means(
    phases: np.ndarray, values: np.ndarray, period: int, weights: np.ndarray | None = None
) -> np.ndarray:
    """The mean of each phase; 0 for one with no values."""
    totals = np.bincount(phases, weights, period)
    sums = np.bincount(phases, values if weights is None else values * weights, period)
    return sums / np.where(totals, totals, 1.0)


def _trend(y: np.ndarray, period: int) -> np.ndarray:
    """The mean over the season around each step that has a whole one."""
    sums = np.concatenate([[0.0], np.cumsum(y - y[0])])
    middle = np.maximum(y[0] + (sums[period:] - sums[:-period]) / period, y.min())  # Rounding.
    return middle if period % 2 else (middle[1:] + middle[:-1]) / 2


def _continued(middle: np.ndarray, period: int, multiplicative: bool, to_ends: bool) -> np.ndarray:
    """A trend with half a season added at each end: at its own pace if ``to_ends``, else NaN."""
    if not to_ends:
        unknown = np.full(period // 2, np.nan)
        return np.concatenate([unknown, middle, unknown])
    span = min(period, len(middle) - 1)
    shares = np.arange(1, period // 2 + 1) / span

    def beyond(inner: float, end: float) -> np.ndarray:
        if multiplicative and end < inner:  # A line could fall below zero.
            return end * (end / inner) ** shares
        return end + (end - inner) * shares

    head, tail = beyond(middle[span], middle[0]), beyond(middle[-1 - span], middle[-1])
    return np.concatenate([head[::-1], middle, tail])


def _signal_to_noise(fitted: np.ndarray, noise: np.ndarray, n_means: int) -> float:
    """The F ratio of the seasonal means."""
    signal = fitted - fitted.sum() / len(fitted)
    n_signal, n_noise = n_means - 1, len(noise) - n_means - 1
    if min(n_signal, n_noise) < 1 or signal @ signal <= len(signal) * _ROUNDING**2:
        return 0.0
    return float(signal @ signal / n_signal) / max(float(noise @ noise) / n_noise, _ROUNDING**4)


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
