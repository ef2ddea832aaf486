"""The seasonal patterns that a model starts from: the classical ones, shrunk against noise."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from skts.compiled.compilation import compiled, helper
from skts.forecasters.ets.form import ADDITIVE, MULTIPLICATIVE
from skts.seasons.classical import ROUNDING, detrended, trend_and_means

OVERALL, EARLY, RECENT = range(3)
_EARLY_SEASONS = 3
_MEMORY = 0.85
"""In the recent pattern, a cycle's weight relative to the next one's; more in a long series."""
_BAND = 6
"""Harmonics are shrunk in bands of about this many, so a monthly pattern is shrunk as a whole."""


class Seasonality(NamedTuple):
    """For each series and each kind of season: none, additive and multiplicative."""

    patterns: np.ndarray
    """The overall, early and recent one, from the first row: offsets around 0, factors around 1."""
    freedom: np.ndarray
    """How many numbers a pattern amounts to after shrinkage."""


def decompose(y: np.ndarray, bounds: np.ndarray, period: int, wanted: np.ndarray) -> Seasonality:
    """The patterns that are ``wanted``, shrunk as far as the noise warrants."""
    if not wanted[:, ADDITIVE:].any():
        return Seasonality(np.zeros((*wanted.shape, 3, 1)), np.zeros(wanted.shape))
    patterns, ratios = _patterns(y, bounds, period, wanted)
    shrunk, freedom = _shrink(patterns, ratios)
    # Smoothing must not take a small factor to zero.
    least = np.maximum((1 + patterns[:, MULTIPLICATIVE]) / 2, ROUNDING)
    shrunk[:, MULTIPLICATIVE] = np.maximum(1 + shrunk[:, MULTIPLICATIVE], least)
    return Seasonality(shrunk, freedom)


@compiled
def _patterns(
    y: np.ndarray, bounds: np.ndarray, period: int, wanted: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The centred patterns, all around 0, and their F ratios."""
    patterns, ratios = np.zeros((len(wanted), 3, 3, period)), np.zeros((len(wanted), 3))
    for i in range(len(wanted)):
        own = y[bounds[i] : bounds[i + 1]]
        for kind in range(ADDITIVE, MULTIPLICATIVE + 1):
            if not wanted[i, kind]:
                continue
            scales = kind == MULTIPLICATIVE
            noise, means = trend_and_means(own, period, scales, kind > 0)
            for phase in range(period):
                for t in range(phase, len(own), period):
                    noise[t] = detrended(own[t], noise[t], scales) - means[phase]
            _write_patterns(means, noise, scales, patterns[i, kind])
            ratios[i, kind] = _signal_to_noise(means, noise)
    return patterns, ratios


@helper
def _write_patterns(means: np.ndarray, noise: np.ndarray, scales: bool, out: np.ndarray) -> None:
    """Write the overall pattern, and the same plus the mean noise of the early or recent cycles."""
    period = len(means)
    memory = max(_MEMORY, 1 - 2 / ((len(noise) - 1) // period + 1))
    for phase in range(period):
        early = n_early = recent = n_recent = 0.0
        for t in range(phase, len(noise), period):
            recent, n_recent = memory * recent, memory * n_recent
            if not math.isnan(noise[t]):
                recent, n_recent = recent + noise[t], n_recent + 1
                if t < _EARLY_SEASONS * period:
                    early, n_early = early + noise[t], n_early + 1
        out[OVERALL, phase] = means[phase]
        out[EARLY, phase] = means[phase] + (early / n_early if n_early else 0.0)
        out[RECENT, phase] = means[phase] + (recent / n_recent if n_recent else 0.0)
    for row in range(len(out)):
        centre = 0.0
        for phase in range(period):
            centre += out[row, phase] / period
        for phase in range(period):
            out[row, phase] = (out[row, phase] - centre) / (1 + centre if scales else 1.0)


@helper
def _signal_to_noise(means: np.ndarray, noise: np.ndarray) -> float:
    """The F ratio of the seasonal means."""
    counts, unexplained = np.zeros(len(means)), 0.0
    centre, n, n_means = 0.0, 0, 0
    for phase in range(len(means)):
        for t in range(phase, len(noise), len(means)):
            if not math.isnan(noise[t]):
                counts[phase], centre, n = counts[phase] + 1, centre + means[phase], n + 1
                unexplained += noise[t] * noise[t]
        n_means += counts[phase] > 0
    signal = 0.0
    for phase in range(len(means)):
        signal += counts[phase] * (means[phase] - centre / n) * (means[phase] - centre / n)
    n_signal, n_noise = n_means - 1, n - n_means - 1
    if min(n_signal, n_noise) < 1 or signal <= n * ROUNDING**2:
        return 0.0
    return signal / n_signal / max(unexplained / n_noise, ROUNDING**4)


def _shrink(patterns: np.ndarray, ratios: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Shrink each band of harmonics by James and Stein's rule; also give the freedom left.

    A long season is usually smooth, so that most of its bands hold only noise, and go.
    """
    period = patterns.shape[-1]
    bands, firsts, copies, sizes, chance = _bands(period)
    spectra = np.fft.rfft(patterns)
    powers = np.add.reduceat(copies * np.abs(spectra[..., OVERALL, 1:]) ** 2, firsts, axis=-1)
    least = np.maximum(chance * powers.sum(axis=-1, keepdims=True) / (period - 1), 1e-300)
    kept = 1 - least / np.maximum(powers * ratios[..., None], least)
    spectra[..., 1:] *= kept[..., None, bands]
    spectra[..., 0] = 0
    return np.fft.irfft(spectra, period), (kept * sizes).sum(axis=-1)


@lru_cache(maxsize=16)
def _bands(period: int) -> tuple[np.ndarray, ...]:
    """Each harmonic's band; each band's first; the real numbers in a harmonic, and in a band; and
    the power that a band reaches by chance, in units of one number's noise.
    """
    harmonics, n_bands = np.arange(1, period // 2 + 1), max(period // 2 // _BAND, 1)
    bands, copies = (harmonics - 1) * n_bands // (period // 2), 2.0 - (2 * harmonics == period)
    sizes = np.bincount(bands, copies)
    chance = np.maximum(sizes - 2, 1) + 2 * np.sqrt(sizes * math.log(n_bands))
    return bands, bands.searchsorted(np.arange(n_bands)), copies, sizes, chance
