"""The average pattern of each season, smoothed and shrunk as far as the noise demands.

A *position* counts cycles: 2.25 is a quarter of the way into the third. A *pattern* holds a
season's effect at evenly spaced *knots* of one cycle, and is linear between them. A whole period
has a knot for each step.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from skts.compiled.compilation import compiled, helper

_ROUNDS = 3
_CLIP = 4.0
"""A residual counts for at most this many mean absolute residuals."""
_ROUNDING = 1e-24
_BAND_GROWTH = 1.4
"""Each *band* of harmonics reaches this many times as high as the one before."""
_SHRINKAGE_MARGIN = 1.5
"""The standard errors by which a band's power must exceed its noise before any of it is kept."""


class Pattern(NamedTuple):
    """A season's average effect at each knot."""

    values: np.ndarray
    freedom: float
    """The effective degrees of freedom of the values, after shrinkage."""


def count_knots(period: float) -> int:
    """A knot for each step: three in a short fractional period, and at most 365 in a long one."""
    if period % 1 == 0:
        return int(period)
    return math.ceil(3 * period) if period < 12 else min(round(period), 365)


def fit_patterns(y: np.ndarray, positions: np.ndarray, periods: Sequence[float]) -> list[Pattern]:
    """Estimate each season from what a moving mean and the other seasons leave of ``y``.

    ``y`` may hold NaN. ``positions`` has a row for each of the increasing ``periods``.
    """
    unit = float(np.nanmax(np.abs(y))) or 1.0  # Squares of the values could overflow.
    rest = y / unit
    rest -= _slope(rest, round(periods[-1])) * np.arange(len(y))
    patterns = []
    for position, period in zip(positions, periods):
        sums, weights = _detrended_sums(rest, position, period)
        pattern = _shrink(sums, weights, period)
        rest -= evaluate(pattern.values, position)
        patterns.append(pattern._replace(values=unit * pattern.values))
    return patterns


def _slope(y: np.ndarray, lag: int) -> float:
    changes = y[lag:] - y[:-lag]
    changes = changes[~np.isnan(changes)]
    return float(np.median(changes)) / lag if len(changes) else 0.0


@helper
def locate(position: float, n_knots: int) -> tuple[int, int, float]:
    """The knots on both sides of a position, and the share of the later one."""
    place = position * n_knots
    knot = math.floor(place + 1e-6)
    share = place - knot
    before = knot % n_knots
    return before, before + 1 if before + 1 < n_knots else 0, share if share > 1e-6 else 0.0


@compiled
def evaluate(pattern: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """The effect of a pattern at each position."""
    effects = np.empty(len(positions))
    for t in range(len(positions)):
        before, after, share = locate(positions[t], len(pattern))
        effects[t] = (1 - share) * pattern[before] + share * pattern[after]
    return effects


def _detrended_sums(
    y: np.ndarray, positions: np.ndarray, period: float
) -> tuple[np.ndarray, np.ndarray]:
    """The weighted sums of detrended values, and their weights, by cycle and knot.

    It starts from medians. Each further round finds the trend of the adjusted series again, so
    that holes do not bias it, and clips the outliers.
    """
    n_knots, width = count_knots(period), min(round(period), len(y))
    sums, weights = _sums_by_knot(y - moving_mean(y, width), positions, n_knots, float(period))
    ordered = np.sort(np.where(weights > 0, sums / np.maximum(weights, 1e-9), np.inf), axis=0)
    counts, knots = np.count_nonzero(weights, axis=0), np.arange(n_knots)
    pattern = (
        np.where(counts, ordered[(counts - 1) // 2, knots] + ordered[counts // 2, knots], 0) / 2
    )
    known, clean, limit = ~np.isnan(y), y, np.inf
    for _ in range(_ROUNDS):
        effects = evaluate(pattern, positions)
        trend = moving_mean(clean - effects, width)
        residuals = y - effects - trend
        sizes = np.minimum(np.abs(residuals[known]), limit)
        limit = _CLIP * sizes.sum() / len(sizes)
        clean = trend + effects + residuals.clip(-limit, limit)
        sums, weights = _sums_by_knot(clean - trend, positions, n_knots, float(period))
        pattern = sums.sum(axis=0) / np.maximum(weights.sum(axis=0), 1e-9)
    return sums, weights


@compiled
def moving_mean(y: np.ndarray, width: int) -> np.ndarray:
    """The mean of the observed values in a window around each step, or at the nearest end."""
    n = len(y)
    sums, counts, means = np.zeros(n + 1), np.zeros(n + 1), np.empty(n)
    for t in range(n):
        known = not math.isnan(y[t])
        sums[t + 1], counts[t + 1] = sums[t] + (y[t] if known else 0.0), counts[t] + known
    for t in range(n):
        # Two windows, which differ for an even width, so that together they are centred.
        early = min(max(t - width // 2, 0), n - width)
        late = min(max(t - (width - 1) // 2, 0), n - width)
        total = sums[early + width] - sums[early] + sums[late + width] - sums[late]
        count = counts[early + width] - counts[early] + counts[late + width] - counts[late]
        means[t] = total / count if count else np.nan
    return means


@compiled
def _sums_by_knot(
    values: np.ndarray, positions: np.ndarray, n_knots: int, period: float
) -> tuple[np.ndarray, np.ndarray]:
    """Share each value between its two knots, in a row for each cycle."""
    shape = int(len(values) / period) + 1, n_knots
    sums, weights = np.zeros(shape), np.zeros(shape)
    for t in range(len(values)):
        if not math.isnan(values[t]):
            before, after, share = locate(positions[t], n_knots)
            cycle = int((len(values) - 1 - t) / period)
            sums[cycle, before] += (1 - share) * values[t]
            sums[cycle, after] += share * values[t]
            weights[cycle, before] += 1 - share
            weights[cycle, after] += share
    return sums, weights


@lru_cache(64)
def _bands(n_harmonics: int) -> np.ndarray:
    """The band of each harmonic: the first few are alone, and later bands widen."""
    widths = np.floor(np.log(np.arange(1, n_harmonics + 1)) / math.log(_BAND_GROWTH))
    return np.unique(widths, return_inverse=True)[1]


def _shrink(sums: np.ndarray, weights: np.ndarray, period: float) -> Pattern:
    """Shrink each band of harmonics by the share of its power that is noise.

    The noise is measured band by band, from how the cycles differ. So a wandering level, which is
    slow noise, is not taken for a smooth season, and a smooth season keeps its whole swing.
    """
    n_knots, totals = sums.shape[1], weights.sum(axis=0)
    seen = np.flatnonzero(totals)
    totals = np.maximum(totals, 1e-9)
    means, shares = sums.sum(axis=0) / totals, weights / totals
    errors = sums / totals - shares * means  # What each cycle adds to the error of the means.
    if len(seen) < n_knots:
        means = np.interp(np.arange(n_knots), seen, means[seen], period=n_knots)
    # Residuals from means that include them are too small. Without holes, the correction is the
    # usual n / (n - 1).
    leverage = (shares**2).sum(axis=0)
    visible = (shares**2 * (1 - 2 * shares + leverage)).sum()
    inflation = leverage.sum() / max(visible, 1e-9)

    spectrum = np.fft.rfft(means)[1:]
    bands = _bands(len(spectrum))
    spread = (np.abs(np.fft.rfft(errors)[:, 1:]) ** 2).sum(axis=0)
    spread = np.maximum(spread, 0.05 * np.median(spread))  # Counts can cancel exactly by chance.
    noise = inflation * (np.bincount(bands, spread) + _ROUNDING * n_knots)
    power = np.bincount(bands, np.abs(spectrum) ** 2)
    sizes = np.bincount(bands, np.where(2 * np.arange(1, len(bands) + 1) == n_knots, 1, 2))
    sizes *= min(period, len(seen)) / n_knots
    kept = 1 - (1 + _SHRINKAGE_MARGIN / np.sqrt(sizes)) * noise / np.maximum(power, noise)
    kept = np.maximum(kept, 0)
    values = np.fft.irfft(np.append(0, spectrum * kept[bands]), n_knots)
    return Pattern(values, float(kept @ sizes))
