"""The usual size of the errors at each row, by its time of the day and week, and by its effects."""

from typing import NamedTuple

import numpy as np

from skts.forecasters.structural.noise import Rhythm

_N_BINS = 24
"""The most parts of a season that have a loading of their own."""
_BELIEF = 20
"""The days of evidence that the belief in an even loading is worth."""


class Loading(NamedTuple):
    """Each array has a row for each series."""

    profile: np.ndarray
    """A factor for each bin of the two seasons."""
    tilt: np.ndarray
    """The mean and the spread of the effects, and the rate at which the loading grows with them."""

    @classmethod
    def even(cls, n_series: int) -> "Loading":
        """The same at all rows."""
        return cls(np.ones((n_series, 2 * _N_BINS)), np.tile([0.0, 1, 0], (n_series, 1)))

    @classmethod
    def of(
        cls,
        deviations: np.ndarray,
        effects: np.ndarray,
        slots: np.ndarray,
        activity: np.ndarray,
        rhythm: Rhythm,
    ) -> "Loading":
        """From the distances (series, step) of the values from the level, which may be NaN."""
        seen, sizes = ~np.isnan(deviations), np.abs(np.nan_to_num(deviations))
        count = np.maximum(seen.sum(axis=1, keepdims=True), 1)
        for _ in range(2):  # The second pass is free of the outliers.
            sizes = np.minimum(sizes * count / (sizes.sum(axis=1, keepdims=True) + 1e-300), 5)
        first = 2 * _N_BINS * np.arange(len(seen))[:, None]
        bins, belief = _bins(slots, rhythm), _BELIEF * max(rhythm.pace, 1) / activity[:, None]
        sums, counts = (
            sum(np.bincount((first + b).ravel(), x.ravel(), 2 * _N_BINS * len(seen)) for b in bins)
            for x in (sizes, seen)
        )
        profile = (np.reshape(sums, (len(seen), -1)) + belief) / (
            np.reshape(counts, (len(seen), -1)) + belief
        )
        mean = (effects * seen).sum(axis=1, keepdims=True) / count
        spread = np.sqrt(((effects - mean) ** 2 * seen).sum(axis=1, keepdims=True) / count) + 1e-9
        left = (sizes / (profile.take(first + bins[0]) * profile.take(first + bins[1])) - 1) * seen
        score = (left * ((effects - mean) / spread).clip(-2, 2)).sum(axis=1, keepdims=True)
        return cls(profile, np.hstack([mean, spread, score / (count + 5 * belief)]))

    def at(
        self, series: np.ndarray, slots: np.ndarray, effects: np.ndarray, rhythm: Rhythm
    ) -> np.ndarray:
        """The loading at rows of these series."""
        mean, spread, rate = (x.take(series) for x in self.tilt.T)
        short, long = (self.profile.take(2 * _N_BINS * series + b) for b in _bins(slots, rhythm))
        return short * long * np.exp(rate * ((effects - mean) / spread).clip(-2, 2))


def _bins(slots: np.ndarray, rhythm: Rhythm) -> tuple[np.ndarray, np.ndarray]:
    """The part of the short season, and the short cycle of the long one."""
    short, long = rhythm.slots
    parts = min(short, _N_BINS), min(max(long // short, 1), _N_BINS)
    bins = np.append(
        np.arange(short) * parts[0] // short, _N_BINS + np.arange(long) * parts[1] // long
    )
    return bins.take(slots[..., 0]), bins.take(slots[..., 1])
