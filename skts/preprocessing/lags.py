"""Tables of past values."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from skts.arrays import extent
from skts.clock import Placement, Rows
from skts.clock.rows import like_input
from skts.hints import Freq, SeriesId, TableLike
from skts.preprocessing.base import SeriesTransformer
from skts.preprocessing.lag_plan import LagPlan, Lags
from skts.preprocessing.leaks import check_lags_are_read
from skts.preprocessing.levels import copies_of_target
from skts.preprocessing.panels import bounds_of, fill_each
from skts.validation import check_cells


class LagFeaturizer(SeriesTransformer):
    """Describe each row by the values before it, never by its own.

    For each column come its lags, oldest first, named ``<column>_lag_<k>``; then for each window
    its statistics, named ``<column>_<statistic>_<w>``.

    Parameters
    ----------
    lags : int, list of int, or dict, default=1
        The number of lags, or a list of them. A dict gives either for each column, and leaves out
        the columns that it does not name.
    windows : int or list of int, optional
        Also summarise this many past values, at least 2.
    gap : int, default=0
        The latest values that no feature may read. Counted lags and windows begin before them.
    stats : list of str, optional
        What to compute of each window: by default "mean", "std", "min" and "max"; also "median",
        "sum", "ewm_mean" and "ewm_std". The last two weigh the window as pandas'
        ``ewm(span=window)`` does. Standard deviations are the sample's.
    series_id : str or list of str, optional
        The columns that tell many series apart. Index levels beside the times need no naming.
    freq : str or offset, optional
        The frequency, if it is not the commonest step; ``"rows"`` makes each row a step.

    Attributes
    ----------
    lags_ : ndarray of int
        The lags, oldest first; with a dict, those of the first lagged column.
    windows_ : list of int
        The windows.
    plan_ : LagPlan
        All that decides the table's columns.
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
    >>> LagFeaturizer({"sales": 1}, 2, gap=1, stats=["sum"]).fit_transform(sales)[3:]
       sales_lag_2  sales_sum_2
    3          5.0          8.0
    """

    reads_only_the_past = True
    _target_columns: Sequence[int] = ()
    """In a bare ``Pipeline``, the columns that hold the series that is predicted."""

    def __init__(
        self,
        lags: Lags | Mapping[Any, Lags] = 1,
        windows: int | Sequence[int] | None = None,
        *,
        gap: int = 0,
        stats: Sequence[str] | None = None,
        series_id: SeriesId = None,
        freq: Freq = None,
    ) -> None:
        self.lags = lags
        self.windows = windows
        self.gap = gap
        self.stats = stats
        self.series_id = series_id
        self.freq = freq

    def get_feature_names_out(self, input_features: Sequence[str] | None = None) -> np.ndarray:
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
        return np.array(self.plan_.names(self._value_names(columns)), dtype=object)

    @property
    def lags_(self) -> np.ndarray:
        return self.plan_.lags

    @property
    def windows_(self) -> list[int]:
        return self.plan_.windows

    def _uses(self, column: object) -> bool:
        return not isinstance(self.lags, Mapping) or column in self.lags

    def _fit(self, values: np.ndarray, placed: Placement) -> None:
        assert self._clock is not None
        self.plan_ = LagPlan.of(self).for_columns(names := self._columns.names)
        self.n_warmup_ = self.plan_.n_warmup
        used = np.isin(np.arange(len(names)), list(dict(self.plan_.lags_of(len(names)))))
        if not (used.all() or hasattr(self, "feature_names_in_")):
            raise ValueError(
                f"Without names, lags must list all the columns, {names}: an earlier step may have "
                "added some. Pass a frame, or select the columns with a ColumnTransformer."
            )
        check_lags_are_read(len(self._clock.ends) > 1)
        self._check_history("use fewer lags")
        bounds = bounds_of(self._clock)
        self._filled = fill_each(self._values, bounds)
        self._columns.check_observed(
            np.where(used, np.fmax.reduce(self._filled[bounds[1:] - 1]), 0)
        )

    def _transform(self, values: np.ndarray, placed: Placement) -> np.ndarray:
        assert self._clock is not None
        summaries = len(self.windows_) * len(self.plan_.stats)
        width = sum(len(lags) + summaries for _, lags in self.plan_.lags_of(values.shape[1]))
        check_cells("The lag table", len(values) * width)
        series, positions, bounds = self._with_history(values, placed)
        table = np.empty((width, len(values))).T
        self.plan_.write(list(np.ascontiguousarray(fill_each(series, bounds).T)), positions, table)
        if (is_new := placed.series >= len(self._clock.ends)).any():
            starts = extent(placed.series, placed.steps, placed.series.max() + 1)[0]
            unseen = is_new & (placed.steps <= starts[placed.series] + self.plan_.gap)
            table[unseen] = self._row_without_history(width)
        return table

    def _row_without_history(self, width: int) -> np.ndarray:
        """The features of a new series' first row: those of a typical first value, not its own."""
        assert self._clock is not None
        bounds = bounds_of(self._clock)
        firsts = pd.DataFrame(fill_each(self._filled, bounds, leading=True)[bounds[:-1]])
        row, size = np.empty((1, width)), self.n_warmup_
        self.plan_.write([np.full(size, value) for value in firsts.median()], np.array([size]), row)
        return row

    def _fit_targets(self, values: np.ndarray, targets: np.ndarray) -> None:
        found = {copies_of_target(values, y).get(0) for y in targets.T}
        every = list(range(values.shape[1])) if found else []
        self._target_columns = sorted(at for at in found if at is not None) or every

    def _check_one_step(self, values: np.ndarray, steps: np.ndarray) -> None:
        """Refuse future rows whose lags are unknown too, which would give a flat line."""
        unknown = np.isnan(values[:, self._target_columns]).all(axis=1)
        if not unknown.any():
            return
        assert self._clock is not None
        ahead = steps.max() - steps[~unknown].max(initial=self._clock.end - 1)
        if ahead > self.plan_.nearest:
            raise ValueError(
                f"These rows reach {ahead} steps past the last known value, so their lags are "
                "unknown. A bare Pipeline predicts each row from the true values before it. To "
                f"forecast many steps, use PipelineForecaster(pipe).fit(X, y).forecast({ahead})."
            )

    def _output(self, values: np.ndarray, placed: Placement, X: TableLike, rows: Rows) -> Any:
        if self._target_columns:
            self._check_one_step(values, placed.steps)
        result = self._transform(values, placed)
        if not isinstance(rows.table, pd.DataFrame):
            return result
        names = self.get_feature_names_out()
        return like_input(pd.DataFrame(result, rows.table.index, names, copy=False), X)
