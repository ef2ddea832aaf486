"""What the transformers share: reading columns and remembering history."""

from typing import Any, Self

import numpy as np
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skts.arrays import as_slice, on_steps
from skts.clock import Clock, Columns, Rows, read_rows
from skts.estimator import Estimator
from skts.preprocessing.levels import numeric_target
from skts.validation import all_or_nothing

_NO_STEPS = np.zeros(1, np.intp)
"""Passed as the steps of the rows by a transformer that has no clock, and so does not read them."""


class SeriesTransformer(OneToOneFeatureMixin, TransformerMixin, Estimator):
    """A transformer of numeric columns that may have a time column beside them."""

    freq: Any
    n_warmup_: int
    _clock: Clock | None

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from the training rows.

        Parameters
        ----------
        X : array or frame of shape (n_rows, n_columns)
            One series in each column.
        y : optional
            The target of a bare ``Pipeline``, so that the column which equals it can be found. Its
            index is used if ``X`` has no times.

        Returns
        -------
        self
        """
        self._fit_rows(X, y)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Fit, and transform the training rows. The parameters are those of ``fit``."""
        rows, values, steps = self._fit_rows(X, y)
        return self._output(values, steps, X, rows)

    def transform(self, X: Any) -> Any:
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
        steps = _NO_STEPS
        if self._clock:
            steps = self._clock.place(rows, values, lambda: self._values).steps
        return self._output(values, steps, X, rows)

    @property
    def _has_clock(self) -> bool:
        """Whether a row's result depends on its step, so that rows must be placed in time."""
        return True

    def _fit(self, values: np.ndarray) -> None:
        """Check the parameters and learn from ``values``, in step order if there is a clock."""
        raise NotImplementedError

    def _transform(self, values: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """Transform ``values``, which have one row for each of ``steps``."""
        raise NotImplementedError

    def _fit_target(self, values: np.ndarray, y: np.ndarray | None) -> None:
        """Learn which columns are ``y``. Both are in time order."""
        raise NotImplementedError

    def _output(self, values: np.ndarray, steps: np.ndarray, X: Any, rows: Rows) -> Any:
        """The result of ``transform``, as the kind of table that came in."""
        raise NotImplementedError

    def _fit_rows(self, X: Any, y: Any) -> tuple[Rows, np.ndarray, np.ndarray]:
        """Fit, and return the rows with their values and their steps."""
        with all_or_nothing(self):
            rows = read_rows(X, y if self._has_clock else None)
            self._columns, values = Columns.fit(self, rows)
            self._check_numeric(rows)
            self._clock, steps = None, _NO_STEPS
            if self._has_clock:
                self._clock, steps = Clock.fit(rows, self.freq)
                self._values = on_steps(values, steps, self._clock.end)
            self._fit(self._values if self._clock else values)
            target = None if y is None else numeric_target(y, rows.size)
            if target is None:
                self._fit_target(values, None)
            elif self._clock:
                self._fit_target(self._values, on_steps(target, steps, len(self._values)))
            else:
                order = slice(None) if rows.times is None else rows.times.argsort(kind="stable")
                self._fit_target(values[order], target[order])
        return rows, values, steps

    def _check_numeric(self, rows: Rows) -> None:
        rows.require_any()
        if not self._columns.names:
            raise ValueError(
                f"{type(self).__name__} transforms the columns of X, and X has none. To transform "
                "y, wrap the pipeline in PipelineForecaster; or pass X = y.to_frame()."
            )
        for name in self._columns.categories:
            fix = "Select the numeric columns with a ColumnTransformer."
            raise ValueError(self._columns.text_errors.get(name, f"{name!r} is categorical. {fix}"))

    def _read(self, X: Any) -> tuple[Rows, np.ndarray]:
        check_is_fitted(self)
        rows = read_rows(X)
        values = self._columns.read(self, rows)
        if values is None:
            raise ValueError(f"X has no columns, but fit saw {self._columns.names}.")
        return rows, values

    def _history(self, step: int, filled: np.ndarray) -> np.ndarray:
        """The ``n_warmup_`` rows before a step of the data; the first row stands in for earlier."""
        return filled[np.maximum(np.arange(step - self.n_warmup_, step), 0)]

    def _with_history(
        self, values: np.ndarray, steps: np.ndarray, filled: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Consecutive steps that cover the rows and their history, and where each row is."""
        begin = min(steps.min(), len(filled))
        series = np.full((self.n_warmup_ + steps.max() + 1 - begin, values.shape[1]), np.nan)
        known = np.concatenate([self._history(begin, filled), self._values[begin : steps.max()]])
        series[: len(known)] = known
        positions = steps - begin + self.n_warmup_
        series[as_slice(positions)] = values
        return series, positions

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
