"""Detrending by a moving average of earlier values."""

import numpy as np
from scipy.signal import lfilter

from skts.arrays import forward_fill
from skts.hints import Freq, SeriesId
from skts.preprocessing.invertible import InvertibleFilter
from skts.preprocessing.rolling import exponential_weights
from skts.validation import check_choice, check_int


class MovingAverageDetrender(InvertibleFilter):
    """Subtract the average of the ``window`` values before each one.

    The average leaves out the value itself, so the transform can be undone.

    Parameters
    ----------
    window : int, default=5
        How many earlier values are averaged.
    weighting : {"uniform", "exponential"}, default="uniform"
        Exponential weights shrink by ``(window - 1) / (window + 1)`` a step, and end with the
        window.
    series_id : str or list of str, optional
        The columns that tell many series apart. Index levels beside the times need no naming.
    freq : str or offset, optional
        The frequency, if it is not the commonest step; ``"rows"`` makes each row a step.

    Attributes
    ----------
    weights_ : ndarray of shape (window,)
        The weight of each earlier value, latest first.
    n_warmup_ : int
        The first rows, whose unseen history is taken to be the first value.

    Examples
    --------
    >>> from skts import MovingAverageDetrender
    >>> MovingAverageDetrender(2).fit_transform([[2.0], [4.0], [9.0]]).ravel()
    array([0., 2., 6.])
    """

    def __init__(
        self,
        window: int = 5,
        weighting: str = "uniform",
        *,
        series_id: SeriesId = None,
        freq: Freq = None,
    ) -> None:
        self.window = window
        self.weighting = weighting
        self.series_id = series_id
        self.freq = freq

    def count_warmup(self) -> int:
        """Check the parameters, and return how many earlier values a row needs."""
        window = check_int("window", self.window)
        check_choice("weighting", self.weighting, ("uniform", "exponential"))
        uniform = self.weighting == "uniform"
        self.weights_ = np.full(window, 1 / window) if uniform else exponential_weights(window)
        return window

    def _detrend(self, series: np.ndarray) -> np.ndarray:
        # As a weighted sum of changes, the result has no rounding from the level of the series.
        weights, changes = self.weights_[::-1].cumsum()[::-1], np.diff(series, axis=0, prepend=0)
        # With a denominator of [1], lfilter would loop over the columns in Python.
        return lfilter(weights, [1, 0], changes, axis=0)

    def transform_after(self, history: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Detrend ``values``, which follow ``history``; see :class:`StepWithMemory`."""
        # One hole would otherwise spoil a whole window of rows.
        series = forward_fill(np.concatenate([history, values]), leading=True)
        result = self._detrend(series)[len(history) :]
        return np.where(np.isnan(values), np.nan, result)

    def inverse_transform_after(self, history: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Add the moving average back; see :class:`StepWithMemory`."""
        detrended = np.concatenate([self._detrend(history - history[-1]), values])
        series = lfilter([1], np.append(1, -self.weights_), detrended, axis=0)
        return series[len(history) :] + history[-1]
