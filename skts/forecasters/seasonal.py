"""Classical seasonal decomposition, with a test and shrinkage against noise."""

from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc

_ROUNDING = 1e-12
_FILLING_ROUNDS = 6
_EARLY_SEASONS = 3
_MEMORY = 0.85
"""What a season weighs in the recent pattern, beside the one after it."""


class Seasonality(NamedTuple):
    """Seasonal patterns, each beginning at the first row: offsets around 0, or factors around 1."""

    overall: np.ndarray
    early: np.ndarray
    recent: np.ndarray
    kept: float
    """The share of the measured patterns that shrinkage left."""
    p_value: float
    """The chance of so strong a pattern in a series with no season."""


NO_SEASON = Seasonality(np.zeros(1), np.zeros(1), np.zeros(1), 0.0, 1.0)


def adjust(y: np.ndarray, pattern: np.ndarray, multiplicative: bool) -> np.ndarray:
    """Take a pattern out of a series."""
    repeated = pattern[np.arange(len(y)) % len(pattern)]
    return y / repeated if multiplicative else y - repeated


def decompose(y: np.ndarray, period: int, multiplicative: bool) -> Seasonality:
    """Average, step by step of the season, what a centred moving mean leaves of the series.

    ``y`` is scaled to a size of 1, spans two seasons or more, and may hold NaN. An F test compares
    the pattern with the noise, and the same ratio shrinks it, after Miller and Williams (2003).
    """
    rows = np.flatnonzero(~np.isnan(y))
    phases, seasons = rows % period, rows // period

    def average(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        totals = np.bincount(phases, weights, period)
        return np.bincount(phases, values * weights, period) / np.where(totals, totals, 1.0)

    evenly, raw, filled = np.ones(len(rows)), np.zeros(period), y
    for _ in range(1 if len(rows) == len(y) else _FILLING_ROUNDS):
        if len(rows) < len(y):
            filled = _fill(y, rows, raw + multiplicative, multiplicative)
        trend = _trend(filled, period, multiplicative)[rows]
        detrended = y[rows] / trend - 1 if multiplicative else y[rows] - trend
        raw = average(detrended, evenly)
    kept, p_value = _weigh_evidence(detrended, raw[phases], np.count_nonzero(np.bincount(phases)))
    # As changes from the overall pattern, so that a step with no value among them keeps that.
    rest = detrended - raw[phases]
    early = raw + average(rest, seasons < _EARLY_SEASONS)
    memory = max(_MEMORY, 1 - 2 / (seasons[-1] + 1))
    recent = raw + average(rest, memory ** ((rows[-1] - rows) / period))
    patterns = np.array([raw, early, recent]) + multiplicative
    centres = patterns.sum(axis=1, keepdims=True) / period
    patterns = patterns / centres - 1 if multiplicative else patterns - centres
    overall, early, recent = kept * patterns + multiplicative
    if multiplicative:
        overall, early, recent = np.maximum([overall, early, recent], _ROUNDING)
    return Seasonality(overall, early, recent, kept, p_value)


def _fill(y: np.ndarray, rows: np.ndarray, pattern: np.ndarray, multiplicative: bool) -> np.ndarray:
    """Interpolate the adjusted series, and put the pattern back."""
    steps, pattern = (
        np.arange(len(y)),
        np.maximum(pattern, _ROUNDING) if multiplicative else pattern,
    )
    line = np.interp(steps, rows, adjust(y, pattern, multiplicative)[rows])
    return adjust(line, 1 / pattern if multiplicative else -pattern, multiplicative)


def _trend(y: np.ndarray, period: int, multiplicative: bool) -> np.ndarray:
    """The mean over the season around each step, continued to both ends at its own pace."""
    window = np.full(period // 2 * 2 + 1, 1 / period)
    if period % 2 == 0:
        window[0] = window[-1] = 0.5 / period
    middle = np.convolve(y, window, "valid")
    span = min(period, len(middle) - 1)
    shares = np.arange(1, period // 2 + 1) / span

    def beyond(inner: float, end: float) -> np.ndarray:
        if multiplicative and end < inner:  # A line could fall below zero.
            return end * (end / inner) ** shares
        return end + (end - inner) * shares

    head, tail = beyond(middle[span], middle[0]), beyond(middle[-1 - span], middle[-1])
    return np.concatenate([head[::-1], middle, tail])


def _weigh_evidence(detrended: np.ndarray, fitted: np.ndarray, n_means: int) -> tuple[float, float]:
    """The James-Stein factor of the seasonal means, and the p-value of their analysis of variance."""
    signal, noise = fitted - fitted.sum() / len(fitted), detrended - fitted
    n_signal, n_noise = n_means - 1, len(detrended) - n_means - 1
    if min(n_signal, n_noise) < 1 or signal @ signal <= len(signal) * _ROUNDING**2:
        return 0.0, 1.0
    ratio = (signal @ signal / n_signal) / max(noise @ noise / n_noise, _ROUNDING**4)
    kept = 1 - max(n_signal - 2, 1) / n_signal / ratio
    return max(float(kept), 0.0), float(fdtrc(n_signal, n_noise, ratio))
