"""Differencing."""

from collections.abc import Sequence

import numpy as np

from skts.hints import Freq, SeriesId
from skts.preprocessing.invertible import InvertibleFilter
from skts.validation import check_int, check_ints


class Differencer(InvertibleFilter):
    """Replace each value by its change since ``lag`` steps earlier.

    Parameters
    ----------
    lag : int or list of int, default=1
        How far back to look. A list gives one pass for each lag, such as ``[1, 12]``.
    order : int, default=1
        The number of passes with a single ``lag``; 0 changes nothing.
    series_id : str or list of str, optional
        The columns that tell many series apart. Index levels beside the times need no naming.
    freq : str or offset, optional
        The frequency, if it is not the commonest step; ``"rows"`` makes each row a step.

    Attributes
    ----------
    lags_ : list of int
        The lag of each pass.
    n_warmup_ : int
        The first rows, whose unseen history is taken to be the first value.

    Examples
    --------
    >>> from skts import Differencer
    >>> step = Differencer().fit([[1.0], [2.0], [4.0]])
    >>> step.transform([[7.0], [11.0]]).ravel()
    array([3., 4.])
    """

    def __init__(
        self,
        lag: int | Sequence[int] = 1,
        order: int = 1,
        *,
        series_id: SeriesId = None,
        freq: Freq = None,
    ) -> None:
        self.lag = lag
        self.order = order
        self.series_id = series_id
        self.freq = freq

    def count_warmup(self) -> int:
        """Check the parameters, and return how many earlier values a row needs."""
        lags, order = check_ints("lag", self.lag), check_int("order", self.order, 0)
        if len(lags) > 1 and order not in (1, len(lags)):
            raise ValueError(f"lag={lags} makes {len(lags)} passes; leave order at 1.")
        self.lags_ = lags if len(lags) > 1 else lags * order
        return sum(self.lags_)

    def transform_after(self, history: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Difference ``values``, which follow ``history``; see :class:`StepWithMemory`."""
        series = np.concatenate([history, values])
        for lag in self.lags_:
            series = series[lag:] - series[:-lag]
        return series

    def inverse_transform_after(self, history: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Sum the differences onto ``history``; see :class:`StepWithMemory`."""
        anchors = []
        for lag in self.lags_:
            anchors.append(history[-lag:])
            history = history[lag:] - history[:-lag]
        size, cases = len(values), values.shape[1:]
        for anchor in reversed(anchors):
            lag = min(len(anchor), size)
            cycles = np.concatenate([anchor[:lag], values, np.zeros((-size % lag, *cases))])
            values = cycles.reshape(-1, lag, *cases).cumsum(axis=0).reshape(-1, *cases)
            values = values[lag : lag + size]
        return values
