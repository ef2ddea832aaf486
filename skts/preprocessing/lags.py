"""Tables of past values."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from skts.arrays import forward_fill
from skts.clock import Rows
from skts.clock.rows import like_input
from skts.preprocessing.base import SeriesTransformer
from skts.preprocessing.levels import copies_of_target
from skts.preprocessing.rolling import STATISTICS, write_statistics
from skts.validation import check_cells, check_int, check_ints, check_length


class LagFeaturizer(SeriesTransformer):
    """Describe each row by the values before it, never by its own.

    For each column come its lags, oldest first, named ``<column>_lag_<k>``; then for each window
    ``<column>_mean_<w>``, ``_std_``, ``_min_`` and ``_max_``.

    Parameters
    ----------
    lags : int or list of int, default=1
        The number of lags, or a list of them.
    windows : int or list of int, optional
        Also summarise this many past values, at least 2. The standard deviation is the sample's.
    freq : str or offset, optional
        The frequency, if it is not the commonest step; ``"rows"`` makes each row a step.

    Attributes
    ----------
    lags_ : ndarray of int
        The lags, oldest first.
    windows_ : list of int
        The windows.
    n_warmup_ : int
        The first rows, whose unseen history is taken to be the first value.

    Examples
    --------
    >>> import pandas as pd
    >>> from skts import LagFeaturizer
    >>> sales = pd.DataFrame({"sales": [3, 5, 8, 13]})
    >>> LagFeaturizer(2).fit(sales[:3]).transform(sales[3:])
       sales_lag_2  sales_lag_1
    3          5.0          8.0
    """

    _target_columns: Sequence[int] = ()
    """In a bare ``Pipeline``, the columns that hold the series that is predicted."""

    def __init__(
        self,
        lags: int | Sequence[int] = 1,
        windows: int | Sequence[int] | None = None,
        *,
        freq: Any = None,
    ) -> None:
        self.lags = lags
        self.windows = windows
        self.freq = freq

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name the columns of the table.

        Parameters
        ----------
        input_features : list of str, optional
            The names of the columns of ``X``.

        Returns
        -------
        ndarray of str
        """
        columns = super().get_feature_names_out(input_features)
        return np.array(self._names(self._columns.without_time(columns)), dtype=object)

    def _resolve(self) -> None:
        """Check the parameters, and set what follows from them alone."""
        lags = check_ints("lags", self.lags)
        self.lags_ = np.unique(lags)[::-1] if np.iterable(self.lags) else np.arange(lags[0], 0, -1)
        windows = [] if self.windows is None else check_ints("windows", self.windows)
        self.windows_ = sorted({check_int("windows", window, 2) for window in windows})
        self.n_warmup_ = max([int(self.lags_[0]), *self.windows_])
        self._width = len(self.lags_) + len(STATISTICS) * len(self.windows_)

    def _warmup(self) -> int:
        self._resolve()
        return self.n_warmup_

    def _names(self, columns: Sequence[object]) -> list[str]:
        suffixes = [f"lag_{lag}" for lag in self.lags_.tolist()]
        suffixes += [f"{name}_{window}" for window in self.windows_ for name in STATISTICS]
        return [f"{column}_{suffix}" for column in columns for suffix in suffixes]

    def _write(self, series: np.ndarray, positions: np.ndarray, out: np.ndarray) -> None:
        """Write the features of these positions of one contiguous series into ``out``."""
        n_lags = len(self.lags_)
        if len(positions) < 500:
            out[:, :n_lags] = series[positions[:, None] - self.lags_]
        else:  # A column at a time is fastest, if ``out`` is stored by columns.
            oldest = positions - self.lags_[0]
            for column, shift in zip(out.T, self.lags_[0] - self.lags_):
                series[shift:].take(oldest, out=column, mode="clip")
        for number, window in enumerate(self.windows_):
            first = n_lags + len(STATISTICS) * number
            write_statistics(series, positions, window, out[:, first : first + len(STATISTICS)])

    def _fit(self, values: np.ndarray) -> None:
        self._resolve()
        check_length(self, len(values), self.n_warmup_ + 1, "use fewer lags")
        self._filled = forward_fill(values)
        self._columns.check_observed(self._filled[-1])

    def _transform(self, values: np.ndarray, steps: np.ndarray) -> np.ndarray:
        check_cells("The lag table", values.size * self._width)
        series, positions = self._with_history(values, steps, self._filled)
        table = np.empty((values.shape[1], self._width, len(values)))
        for number, column in enumerate(forward_fill(series).T):
            self._write(np.ascontiguousarray(column), positions, table[number].T)
        return table.reshape(-1, len(values)).T

    def _fit_target(self, values: np.ndarray, y: np.ndarray | None) -> None:
        self._target_columns = []
        if y is not None:
            column = copies_of_target(values, y).get(0)
            self._target_columns = list(range(values.shape[1])) if column is None else [column]

    @property
    def _nearest(self) -> int:
        """How many steps back the latest value among a row's features is."""
        return 1 if self.windows_ else int(self.lags_[-1])

    def _check_one_step(self, values: np.ndarray, steps: np.ndarray) -> None:
        """Refuse future rows whose lags are unknown too, which would give a flat line."""
        unknown = np.isnan(values[:, self._target_columns]).all(axis=1)
        ahead = steps.max() - steps[~unknown].max(initial=len(self._values) - 1)
        if ahead > self._nearest:
            raise ValueError(
                f"These rows reach {ahead} steps past the last known value, so their lags are "
                "unknown. A bare Pipeline predicts each row from the true values before it. To "
                f"forecast many steps, use PipelineForecaster(pipe).fit(X, y).forecast({ahead})."
            )

    def _output(self, values: np.ndarray, steps: np.ndarray, X: Any, rows: Rows) -> Any:
        if self._target_columns:
            self._check_one_step(values, steps)
        result = self._transform(values, steps)
        if not isinstance(rows.table, pd.DataFrame):
            return result
        names = self.get_feature_names_out()
        return like_input(pd.DataFrame(result, rows.table.index, names, copy=False), X)
