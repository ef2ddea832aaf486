"""What the transformers share: reading columns and remembering history."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skts.arrays import on_steps
from skts.base.steps import numeric_targets
from skts.clock import Clock, Columns, Placement, Rows
from skts.estimator import Estimator
from skts.hints import Freq, SeriesId, TableLike
from skts.preprocessing.leaks import check_no_leak
from skts.preprocessing.panels import (
    LOST_KEYS,
    SeriesRuns,
    bounds_of,
    check_one_series,
    read_series_rows,
    stretches,
    with_new_series,
)
from skts.validation import all_or_nothing, check_length

_NO_STEPS = np.zeros(1, np.intp)
"""Passed as the steps of the rows by a transformer that has no clock, and so does not read them."""
_SAMPLED_ROWS = 50_000
_LOST_TIMES = (
    "The rows are not in time order, and X has no times by which to sort later ones. Sort the "
    "rows, or keep the index after a stock step with pipeline.set_output(transform='pandas')."
)


class SeriesTransformer(OneToOneFeatureMixin, TransformerMixin, Estimator):
    """A transformer of numeric columns that may have a time column and keys beside them."""

    freq: Freq
    n_warmup_: int
    series_id: SeriesId = None
    _clock: Clock | None
    _values: np.ndarray
    """With a clock, the training rows of each series in step order, laid end to end."""
    _filled: np.ndarray
    """The same without holes."""
    _ids: pd.Index | None = None
    _key_positions: Sequence[int] = ()

    def fit(self, X: TableLike, y: TableLike = None) -> Self:
        """Learn from the training rows.

        Parameters
        ----------
        X : array or frame of shape (n_rows, n_columns)
            One series in each column, or a long frame of many.
        y : optional
            The target of a bare ``Pipeline``, so that the column which equals it can be found. Its
            index is used if ``X`` has no times.

        Returns
        -------
        self
        """
        self._fit_rows(X, y)
        return self

    def fit_transform(self, X: TableLike, y: TableLike = None) -> Any:
        """Fit, and transform the training rows. The parameters are those of ``fit``."""
        rows, values, placed = self._fit_rows(X, y)
        return self._output(values, placed, X, rows)

    def transform(self, X: TableLike) -> Any:
        """Transform rows of the training data, or later ones.

        Parameters
        ----------
        X : array or frame of shape (n_rows, n_columns)
            The rows.

        Returns
        -------
        array or frame
            One row for each row of ``X``; a frame for a frame, under the same index.
        """
        rows, values = self._read(X)
        if self._clock:
            placed = with_new_series(self._clock, rows).place(rows, values, lambda: self._values)
        else:
            placed = self._place_by_id(rows)
        return self._output(values, placed, X, rows)

    @property
    def _has_clock(self) -> bool:
        """Whether a row's result depends on its step, so that rows must be placed in time."""
        return True

    def _fit(self, values: np.ndarray, placed: Placement) -> None:
        """Check the parameters and learn from the training rows."""
        raise NotImplementedError

    def _transform(self, values: np.ndarray, placed: Placement) -> np.ndarray:
        """Transform ``values``, which have one row for each of the ``placed`` rows."""
        raise NotImplementedError

    def _fit_targets(self, values: np.ndarray, targets: np.ndarray) -> None:
        """Learn which columns are targets, from one series in time order. There may be none."""
        raise NotImplementedError

    def _output(self, values: np.ndarray, placed: Placement, X: TableLike, rows: Rows) -> Any:
        """The result of ``transform``, as the kind of table that came in."""
        raise NotImplementedError

    def _fit_rows(self, X: TableLike, y: TableLike) -> tuple[Rows, np.ndarray, Placement]:
        """Fit, and return the rows with their values, their series and their steps."""
        with all_or_nothing(self):
            rows = read_series_rows(X, y if self._has_clock else None, self.series_id)
            self._columns, values = Columns.fit(self, rows)
            self._check_rows(rows)
            labels = getattr(rows.table, "columns", ()) if rows.keys else ()
            self._key_positions = [at for at, label in enumerate(labels) if label in rows.keys]
            self._ids, self._clock, placed = rows.ids, None, Placement(rows.numbers, _NO_STEPS)
            if self._has_clock:
                if rows.ids is None:
                    check_one_series(rows, y)
                self._clock, steps = Clock.fit(rows, self.freq)
                if self._clock.order is not None and isinstance(rows.table, np.ndarray):
                    raise ValueError(_LOST_TIMES)
                placed = placed._replace(steps=steps)
                at = steps if rows.ids is None else steps + self._clock.offsets[placed.series]
                self._values = on_steps(values, at, bounds_of(self._clock)[-1])
            self._fit(values, placed)
            targets = numeric_targets(y, rows.size)
            self._fit_targets(*self._one_series(rows, values, targets, placed))
            if targets.size:
                check_no_leak(X, y)
        return rows, values, placed

    def _one_series(
        self, rows: Rows, values: np.ndarray, targets: np.ndarray, placed: Placement
    ) -> tuple[np.ndarray, np.ndarray]:
        """The values and targets, in time order, of the series with the most distinct targets."""
        if not targets.size:
            return values, targets
        own: slice | np.ndarray = slice(None)
        if rows.ids is not None:
            sample = slice(None, None, 1 + rows.size // _SAMPLED_ROWS)
            varied = pd.Series(targets[sample, 0]).groupby(placed.series[sample]).nunique()
            own = np.flatnonzero(placed.series == varied.idxmax())
        values, targets = values[own], targets[own]
        if self._clock:
            steps = placed.steps[own] - placed.steps[own].min()
            size = steps.max() + 1
            return on_steps(values, steps, size), on_steps(targets, steps, size)
        order = slice(None) if rows.times is None else rows.times[own].argsort(kind="stable")
        return values[order], targets[order]

    def _check_rows(self, rows: Rows) -> None:
        rows.require_any()
        if rows.ids is not None and len(rows.ids) == rows.size > 1:
            raise ValueError(
                f"By the keys {rows.keys}, each row is a series of its own. Name the true keys in "
                "series_id, or drop the other index levels."
            )
        if not self._columns.names:
            raise ValueError(
                f"{type(self).__name__} transforms the columns of X, and X has none. To transform "
                "y, wrap the pipeline in PipelineForecaster; or pass X = y.to_frame()."
            )
        for name in filter(self._uses, self._columns.categories):
            problem = self._columns.text_errors.get(name, f"{name!r} is categorical.")
            raise ValueError(
                f"{problem} If it tells series apart, set series_id={name!r} on each skts step; "
                "otherwise select the numeric columns with a ColumnTransformer."
            )

    def _uses(self, column: object) -> bool:
        """Whether the result depends on this column."""
        return True

    def _check_history(self, fix: str = "") -> None:
        """Raise if even the longest series is too short for ``n_warmup_``."""
        assert self._clock is not None
        check_length(self, (self._clock.ends - self._clock.starts).max(), self.n_warmup_ + 1, fix)

    def _value_names(self, names: Sequence[Any] | np.ndarray) -> list[Any]:
        """Of one name for each column of ``X``, those that are neither times nor keys."""
        others = {self._columns.time_position, *self._key_positions}
        return [name for position, name in enumerate(names) if position not in others]

    def _read(self, X: TableLike) -> tuple[Rows, np.ndarray]:
        check_is_fitted(self)
        rows = read_series_rows(X, None, self.series_id)
        if self._ids is not None and (rows.ids is None or rows.ids.nlevels != self._ids.nlevels):
            raise ValueError(LOST_KEYS)
        if self._ids is None and self._clock and rows.ids is not None and len(rows.ids) > 1:
            raise ValueError("X holds many series, but fit saw one. Fit on rows with their keys.")
        if isinstance(self._ids, pd.MultiIndex) and set(rows.keys) == set(self._ids.names):
            assert isinstance(rows.ids, pd.MultiIndex)
            rows.ids = rows.ids.reorder_levels(self._ids.names)
        values = self._columns.read(self, rows)
        if values is None:
            raise ValueError(f"X has no columns, but fit saw {self._columns.names}.")
        return rows, values

    def _place_by_id(self, rows: Rows) -> Placement:
        """The series of each row, without steps. A new id has the number after the last."""
        if self._ids is None or rows.ids is None:
            return Placement(rows.numbers, _NO_STEPS)
        numbers = self._ids.get_indexer(rows.ids) % (len(self._ids) + 1)
        return Placement(numbers[rows.numbers], _NO_STEPS)

    def _with_history(self, values: np.ndarray, placed: Placement) -> SeriesRuns:
        """Consecutive steps of each series that cover the rows and their history."""
        assert self._clock is not None
        return stretches(self._clock, self._values, self._filled, values, placed, self.n_warmup_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
