"""Remember the columns that ``fit`` saw, and read later rows into the same float matrix."""

from collections.abc import Collection, Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from skts.clock.rows import Rows
from skts.validation import as_floats


@dataclass(slots=True)
class Columns:
    """The value columns of ``X``: all but the time column and the series id."""

    names: list[Any] = field(default_factory=list)
    """Their labels, or positions for an array."""
    categories: dict[Any, pd.Index] = field(default_factory=dict)
    """The levels of each text or categorical column; the matrix holds their codes."""
    text_errors: dict[Any, str] = field(default_factory=dict)
    """For each text column, why it cannot be read as numbers."""
    time_name: Any = None
    time_position: int | None = None
    dtypes: dict[Any, str] = field(default_factory=dict)
    """The type that each integer or boolean column came in."""

    @classmethod
    def fit(cls, estimator: BaseEstimator, rows: Rows) -> tuple["Columns", np.ndarray]:
        """Learn the columns, set scikit-learn's ``*_in_`` attributes, and return the matrix."""
        table, columns = rows.table, cls()
        estimator.n_features_in_ = 0 if table is None else table.shape[1]
        vars(estimator).pop("feature_names_in_", None)
        if table is None:
            return columns, np.empty((rows.size, 0))
        if isinstance(table, np.ndarray):
            columns.names = list(range(table.shape[1]))
            return columns, as_floats(table, "X")
        labels = table.columns.tolist()
        if labels and all(isinstance(label, str) for label in labels):
            estimator.feature_names_in_ = np.array(labels, dtype=object)
        columns.names = _value_labels(rows)
        if rows.time_column is not None:
            columns.time_name, columns.time_position = labels[rows.time_column], rows.time_column
        for name, dtype in zip(labels, table.dtypes.array):
            if dtype.kind not in "fiub" and name in columns.names:
                columns._learn_levels(name, table[name])
            elif dtype.kind in "iub":
                columns.dtypes[name] = "bool" if dtype.kind == "b" else "int64"
        return columns, columns._encode(table, columns.names, columns.names)

    def without_time(self, names: Collection[Any]) -> list[Any]:
        """Of one name for each column of ``X``, those of the value columns."""
        return [name for position, name in enumerate(names) if position != self.time_position]

    def check_observed(self, row: np.ndarray) -> None:
        """Raise if a summary of each column shows that one is all NaN."""
        if np.isnan(row).any():
            name = self.names[np.isnan(row).argmax()]
            raise ValueError(f"Column {name!r} of X has no values: all are NaN. Drop it.")

    def _learn_levels(self, name: Hashable, column: pd.Series) -> None:
        if isinstance(column.dtype, pd.CategoricalDtype):
            self.categories[name] = column.cat.categories
            return
        try:
            as_floats(column, f"Column {name!r}")
        except ValueError as error:
            if not any(isinstance(cell, str) for cell in column.array):
                raise
            self.categories[name] = pd.Categorical(column).categories
            self.text_errors[name] = str(error)

    def read(
        self, estimator: BaseEstimator, rows: Rows, optional: Collection[Any] = ()
    ) -> np.ndarray | None:
        """The matrix of later rows, NaN for absent ``optional`` columns; None if there are none."""
        table = rows.table
        if table is None or not self.names:
            return None
        is_frame = isinstance(table, pd.DataFrame)
        labels = _value_labels(rows) if is_frame else list(range(table.shape[1]))
        if not labels:
            return None
        named = is_frame and hasattr(estimator, "feature_names_in_")
        if named or (is_frame and set(labels) <= set(self.names)):
            present = [name for name in self.names if name in labels or name not in optional]
            matches = present == labels
        else:
            required = [name for name in self.names if name not in optional]
            present = self.names if len(labels) == len(self.names) else required
            matches = len(present) == len(labels)
        if not matches:
            validate_data(estimator, table, reset=False, skip_check_array=True)
            raise ValueError(f"X has the columns {labels}, but fit saw {self.names}.")
        if not is_frame and present == self.names and not self.categories:
            return as_floats(table, "X")
        return self._encode(pd.DataFrame(table), labels, present)

    def _encode(self, frame: pd.DataFrame, labels: list[Any], names: list[Any]) -> np.ndarray:
        """The matrix of a frame whose columns ``labels`` stand for ``names``."""
        if not self.categories and len(labels) == len(self.names) == frame.shape[1]:
            values = frame.to_numpy()
            if values.dtype.kind in "fiub" and not np.isinf(values).any():
                return values.astype(np.float64, copy=False)
        matrix = np.empty((len(frame), len(self.names)))
        matrix[:, [name not in names for name in self.names]] = np.nan
        for label, name in zip(labels, names):
            if name in self.categories:
                values = self.categories[name].get_indexer(frame[label])
            else:
                values = as_floats(frame[label], f"Column {label!r}")
            matrix[:, self.names.index(name)] = values
        return matrix


def _value_labels(rows: Rows) -> list[Any]:
    assert isinstance(rows.table, pd.DataFrame)
    return [
        label
        for position, label in enumerate(rows.table.columns.tolist())
        if position != rows.time_column and label not in rows.keys
    ]
