"""What the transformers that can be undone share."""

from collections.abc import Sequence
from itertools import dropwhile, pairwise
from typing import Any, Protocol, runtime_checkable

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from skts.arrays import as_slice, forward_fill, on_steps, ranges, same
from skts.base import BaseForecaster
from skts.base.recipe import carries_recipe
from skts.base.steps import fit_in_progress, nested
from skts.clock import Placement, Rows
from skts.clock.rows import like_input, to_pandas
from skts.hints import TableLike
from skts.history.derived import level_name
from skts.preprocessing.base import SeriesTransformer
from skts.preprocessing.lags import LagFeaturizer
from skts.preprocessing.levels import choose_levels
from skts.preprocessing.panels import bounds_of, fill_each, with_new_series


@runtime_checkable
class StepWithMemory(Protocol):
    """What ``PipelineForecaster`` needs from a series step that reads earlier values.

    ``history`` holds the ``n_warmup_`` rows before ``values``, untransformed. Time is the first
    axis of both and the last is the columns that ``fit`` saw; axes between them are independent
    cases. A result that depends on a missing value is NaN.

    Examples
    --------
    >>> import numpy as np
    >>> from skts import Differencer
    >>> step = Differencer().fit([[1.0], [2.0]])
    >>> step.inverse_transform_after(np.array([[10.0]]), np.array([[1.0], [1.0]])).ravel()
    array([11., 12.])
    """

    n_warmup_: int

    def transform_after(self, history: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Transform ``values``, which follow ``history``."""

    def inverse_transform_after(self, history: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Recover the series that follows ``history`` from its transformed ``values``."""


@carries_recipe
class SeriesStep(SeriesTransformer):
    """A transformer that can be undone.

    If one of its columns is ``y``, the result also has an untouched copy of it; see ``levels``.
    """

    _copied: Sequence[int] = ()
    """The columns of which an untouched copy follows the transformed ones."""
    _passed: Sequence[int] = ()
    """The columns that are such copies already, and stay as they are."""

    def get_feature_names_out(self, input_features: Sequence[str] | None = None) -> np.ndarray:
        """Name the columns of the result: those of ``X``, then ``<column>_level`` for ``y``.

        Parameters
        ----------
        input_features : list of str, optional
            The names of the columns of ``X``.

        Returns
        -------
        ndarray of str
        """
        names = super().get_feature_names_out(input_features)
        values = self._value_names(names)
        return np.array([*names, *(level_name(values[at]) for at in self._copied)], dtype=object)

    def inverse_transform(self, X: TableLike) -> Any:
        """Undo ``transform``.

        Parameters
        ----------
        X : array or frame of shape (n_rows, n_columns)
            Transformed rows of the training data, or later ones.

        Returns
        -------
        array or frame
        """
        check_is_fitted(self)
        rows, values = self._read(self._without_copies(X) if self._copied else X)
        restored = self._inverse(rows, values)
        if self._passed:
            restored[:, self._passed] = values[:, self._passed]
        return self._frame(restored, X, rows)

    def _inverse(self, rows: Rows, values: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def _fit_targets(self, values: np.ndarray, targets: np.ndarray) -> None:
        self._copied, self._passed = choose_levels(self._columns.names, values, targets)
        _check_recipe_arrives()

    def _transform_others(self, values: np.ndarray, placed: Placement) -> np.ndarray:
        """Transform the columns other than those in ``_passed``."""
        if not self._passed:
            return self._transform(values, placed)
        passes = np.isin(np.arange(values.shape[1]), self._passed)
        return np.where(passes, values, self._transform(np.where(passes, np.nan, values), placed))

    def _output(self, values: np.ndarray, placed: Placement, X: TableLike, rows: Rows) -> Any:
        result = self._transform_others(values, placed)
        if self._copied:
            result = np.hstack([result, values[:, self._copied]])
        return self._frame(result, X, rows)

    def _without_copies(self, X: TableLike) -> Any:
        table, width = to_pandas(X), self.n_features_in_
        table = table if isinstance(table, pd.DataFrame) else np.asarray(table)
        if table.shape[1:] != (width + len(self._copied),):
            return X
        if isinstance(table, np.ndarray):
            return table[:, :width]
        table = table.iloc[:, :width]
        numbered = not hasattr(self, "feature_names_in_") and len(self._columns.names) == width
        return table.set_axis(self._columns.names, axis=1) if numbered else table

    def _frame(self, result: np.ndarray, X: TableLike, rows: Rows) -> Any:
        """``result`` as the kind of table that came in, with its times and keys in place."""
        table = rows.table
        if not isinstance(table, pd.DataFrame):
            return result
        frame = pd.DataFrame(result, table.index, copy=False)
        for at, label in enumerate(table.columns if rows.keys or rows.times is not None else ()):
            if at == rows.time_column or label in rows.keys:
                frame.insert(at, f"kept {at}", table.iloc[:, at].array)
        labels, names = table.columns, self.get_feature_names_out()
        is_text = all(isinstance(label, str) for label in labels)
        widened = frame.shape[1] > len(labels)
        if not hasattr(self, "feature_names_in_") and len(labels) == self.n_features_in_:
            labels = names[: len(labels)] if is_text or widened else labels
        frame.columns = [*labels, *names[self.n_features_in_ :]] if widened else labels
        return like_input(frame, X)


class InvertibleFilter(SeriesStep):
    """A transformer that follows :class:`StepWithMemory`; it gets its frame methods from here."""

    def count_warmup(self) -> int:
        """Check the parameters, and return how many earlier values a row needs."""
        raise NotImplementedError

    def transform_after(self, history: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Transform ``values``, which follow ``history``; see :class:`StepWithMemory`."""
        raise NotImplementedError

    def inverse_transform_after(self, history: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Recover the series that follows ``history``; see :class:`StepWithMemory`."""
        raise NotImplementedError

    def _fit(self, values: np.ndarray, placed: Placement) -> None:
        assert self._clock is not None
        self.n_warmup_ = self.count_warmup()
        self._check_history()
        bounds = bounds_of(self._clock)
        self._filled = fill_each(self._values, bounds, leading=True)
        self._columns.check_observed(np.fmax.reduce(self._filled[bounds[1:] - 1]))

    def _transform(self, values: np.ndarray, placed: Placement) -> np.ndarray:
        # Each stretch begins with its own history, so one pass serves all the series.
        series, positions, bounds = self._with_history(values, placed)
        series, warmup = fill_each(series, bounds, leading=True), self.n_warmup_
        result = self.transform_after(series[:warmup], series[warmup:])
        return np.where(np.isnan(values), np.nan, result[as_slice(positions - warmup)])

    def _inverse(self, rows: Rows, values: np.ndarray) -> np.ndarray:
        assert self._clock is not None
        if (ids := with_new_series(self._clock, rows).ids) is not self._clock.ids:
            assert ids is not None
            raise ValueError(
                f"The series {ids[len(self._clock.ends) :][:5].tolist()} were not in fit, so the "
                "level that their changes start from is unknown. Fit on rows that include them."
            )
        placed = self._clock.place(rows, values, self._transformed_data, equal=_close)
        series, positions, bounds = self._with_history(np.full_like(values, np.nan), placed)
        given = on_steps(values, positions, len(series))
        missing = np.isnan(given)
        # Columns with the same holes are restored together.
        width = given.shape[1] if (missing == missing[:, :1]).all() else 1
        for start, stop in pairwise(bounds):
            for at in range(0, given.shape[1], width):
                cells = slice(start, stop), slice(at, at + width)
                self._restore(series[cells], given[cells])
        return np.where(np.isnan(values), np.nan, series[as_slice(positions)])

    def _restore(self, series: np.ndarray, given: np.ndarray) -> None:
        """Invert each run of given rows into ``series``, filling holes as ``transform`` did."""
        done = max(self.n_warmup_ - 1, 0)
        edges = np.flatnonzero(np.diff(~np.isnan(given[:, 0]), prepend=False, append=False))
        for start, stop in edges.reshape(-1, 2):
            series[done:start] = forward_fill(series[done:start])
            history = series[start - self.n_warmup_ : start]
            series[start:stop] = self.inverse_transform_after(history, given[start:stop])
            done = stop - 1

    def _transformed_data(self) -> np.ndarray:
        assert self._clock is not None
        starts, lengths = self._clock.starts, self._clock.ends - self._clock.starts
        placed = Placement(np.arange(len(starts)).repeat(lengths), ranges(starts, lengths))
        return self._transform_others(self._values, placed)


def _check_recipe_arrives() -> None:
    """Raise if another step stands between the series steps and a forecaster, and hides them."""
    steps = fit_in_progress()[0]
    if not steps or not any(isinstance(part, BaseForecaster) for part in nested(steps[-1])):
        return
    if any(isinstance(step, LagFeaturizer) for step in steps):
        return  # The steps then make a table of covariates.
    later = dropwhile(lambda step: not isinstance(step, SeriesStep), steps)
    for step in later:
        if not isinstance(step, SeriesStep | BaseForecaster):
            raise ValueError(
                f"{type(step).__name__} hides the series steps before it from the forecaster. If "
                "it is meant for y, wrap the pipeline: PipelineForecaster(pipe).fit(X, y). Put a "
                "step for the covariates first, and a search or other wrapper around the pipeline."
            )


def _close(a: np.ndarray, b: np.ndarray) -> bool:
    """Whether they are equal, but for the rounding of a later pipeline step and its inverse."""
    slack = 1e-9 * np.nan_to_num(np.abs(b)).max(axis=0)
    return same(np.where(np.abs(a - b) <= slack, b, a), b)
