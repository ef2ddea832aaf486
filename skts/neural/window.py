"""Window scaling: standardise each row by its own lags, so that one network fits any series.

The *window* of a row is the lags of the target in it.
"""

from dataclasses import dataclass, replace
from types import ModuleType
from typing import Generic, NamedTuple, Self, TypeVar

import numpy as np

from skts.neural.columns import ColumnRoles

Array = TypeVar("Array")

_MIN_LAGS = 3
_SAMPLE_ROWS = 1000
_MIN_CHANGE = 0.003
"""As a share of the spread. It bounds the weight of a window that nearly repeats itself."""


class Measured(NamedTuple, Generic[Array]):
    """The scaled rows, and three columns that hold what each row was scaled by."""

    features: Array
    level: Array
    """The mean of the window."""
    spread: Array
    """Its mean absolute deviation from that level."""
    change: Array
    """Its mean absolute change over a season: roughly, the size of a forecast's error.

    If that is 0, the spread is used.
    """


@dataclass(frozen=True)
class Window:
    """Where the target's own lags are in a table, and how they are measured."""

    lags: np.ndarray
    """Their columns, oldest first."""
    shifted: np.ndarray
    """For each column, how many times the level is subtracted from it."""
    scaled: np.ndarray
    """For each column, 1 if it is divided by the spread, or else 0."""
    season: int
    """The distance, in lags, at which windows best repeat themselves."""
    min_spread_share: float
    """This share of the level is added to the spread, since a window can be flat by chance."""
    spread_of_zeros: float
    """The spread of a window that holds only zeros."""

    @classmethod
    def fit(cls, X: np.ndarray, y: np.ndarray, columns: ColumnRoles) -> Self | None:
        """The window of the channel that is nearest to ``y``, or None if no window varies."""
        sample = np.random.default_rng(0).permutation(len(X))[:_SAMPLE_ROWS]
        X, y = X[sample], y[sample]
        lengths = {at: len(channel) for at, channel in enumerate(columns.channels)}
        distances = {
            at: np.nansum(np.abs(X[:, [channel[min(channel)]]] - y))
            for at, channel in enumerate(columns.channels)
            if lengths[at] >= _MIN_LAGS
        }
        if not distances:
            return None
        nearest = min(distances, key=distances.__getitem__)
        channel = columns.channels[nearest]
        lags = np.array([channel[lag] for lag in sorted(channel, reverse=True)])
        windows = X[:, lags]
        windows = windows[np.ptp(windows, axis=1) > 0]
        if not len(windows):
            return None

        shifted, scaled = np.zeros((2, X.shape[1]))
        shifted[lags] = scaled[lags] = 1
        for column, (source, rise) in columns.rolling.items():
            if source == nearest:
                shifted[column], scaled[column] = rise, 1
        level = windows.mean(axis=1, keepdims=True)
        spread = np.abs(windows - level).mean(axis=1, keepdims=True)
        usual_share = np.median(spread / np.maximum(np.abs(level), spread))
        season = _season(windows / spread)
        return cls(lags, shifted, scaled, season, 0.1 * float(usual_share), float(spread.min()))

    def measure(self, X: Array, ops: ModuleType = np) -> Measured[Array]:
        """Measure the rows of ``X``. With ``ops=keras.ops``, this builds part of a Keras model.

        The features are the columns of ``X``, then the window's changes over a season, then two
        ratios that say how regular the window is and how far it lies from zero.
        """

        def mean(values: Array) -> Array:
            return ops.mean(values, axis=1, keepdims=True)

        window = ops.take(X, self.lags.tolist(), axis=1)
        level = mean(window)
        spread = mean(ops.abs(window - level)) + self.min_spread_share * ops.abs(level)
        # 1 - sign(x) is 1 where x is 0, and else 0.
        spread = spread + (1 - ops.sign(spread)) * self.spread_of_zeros
        changes = window[:, self.season :] - window[:, : -self.season]
        change = mean(ops.abs(changes))
        change = change + (1 - ops.sign(change) + _MIN_CHANGE) * spread
        features = [
            (X - level * self.shifted) / (spread * self.scaled + (1 - self.scaled)),
            changes / change,
            ops.log(change / spread),
            ops.arcsinh(level / spread),
        ]
        return Measured(ops.concatenate(features, axis=1), level, spread, change)

    def channel(self, columns: ColumnRoles) -> dict[int, int]:
        """The column of each of the window's lags."""
        return next(channel for channel in columns.channels if self.lags[0] in channel.values())

    def feature_columns(self, columns: ColumnRoles) -> ColumnRoles:
        """The roles of the features that ``measure`` gives, from those of the columns of ``X``."""
        lags = sorted(self.channel(columns), reverse=True)[self.season :]
        start, end = len(self.scaled), len(self.scaled) + len(lags)
        channels = [*columns.channels, dict(zip(lags, range(start, end)))]
        return replace(columns, channels=channels, others=(*columns.others, end, end + 1))


def _season(windows: np.ndarray) -> int:
    """The distance, up to half a window, over which the typical window changes least."""
    changes = [
        np.log(np.abs(windows[:, distance:] - windows[:, :-distance]).mean(axis=1) + _MIN_CHANGE)
        for distance in range(1, windows.shape[1] // 2 + 1)
    ]
    return int(np.argmin(np.mean(changes, axis=1))) + 1
