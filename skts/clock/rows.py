"""Read whatever was passed as ``X`` and ``y`` into times, labels and a table."""

import datetime as dt
import re
from collections.abc import Collection
from dataclasses import dataclass
from itertools import compress
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from sklearn.utils.validation import check_array, column_or_1d

from skts.validation import as_floats

_ISO_DATE = re.compile(r"\s*\d{4}-\d\d(-\d\d([T ]\d\d.*)?)?\s*$")
_ISO_DIGITS = re.compile(r"[12]\d{3}([01]\d[0-3]\d(T\d.*)?)?$")
_UTC_OFFSET = re.compile(r"[T ]\d.*?(Z|[+-]\d\d(?::?\d\d)?)$")


@dataclass(slots=True)
class Rows:
    """The rows of one call, in the order given."""

    size: int
    times: pd.Index | None = None
    labels: np.ndarray | None = None
    """The integer index, if there is one."""
    table: pd.DataFrame | np.ndarray | None = None
    """The columns of ``X``, the time column included."""
    time_column: int | None = None
    text_label: Any = None
    """The first label of an index that is neither times nor integers."""
    ids: pd.Index | None = None
    """For many series, their sorted ids, named as the key columns."""
    series: np.ndarray | None = None
    """The position of each row's id among them."""
    bounds: np.ndarray | None = None
    """If the rows are sorted by id, the first row of each series and the end of the last."""
    shared_times: pd.Index | None = None
    """The times as they were given, with any frequency, if ``times`` repeats them by target."""

    @property
    def numbers(self) -> np.ndarray:
        """The number of each row's series; a lone series has the number 0."""
        return np.zeros(self.size, np.intp) if self.series is None else self.series

    @property
    def keys(self) -> list[Any]:
        """The labels of the key columns."""
        return [] if self.ids is None else list(self.ids.names)

    @property
    def has_columns(self) -> bool:
        """Whether ``X`` holds more than an index and keys."""
        if self.ids is None or not isinstance(self.table, pd.DataFrame):
            return self.table is not None
        return not set(self.table.columns) <= set(self.keys)

    def are_sorted(self, steps: np.ndarray) -> bool:
        """Whether the rows of many series come by id and then by step, with none repeated."""
        if self.bounds is None:
            return False
        rises = steps[1:] > steps[:-1]
        rises[self.bounds[1:-1] - 1] = True
        return bool(rises.all())

    def require_any(self) -> None:
        """Raise if there are no rows."""
        if not self.size:
            raise ValueError("There are no rows (0 samples); at least 1 is required.")


def read_rows(X: Any, y: Any = None, skip: Collection[Any] = ()) -> Rows:
    """Find the times, integer labels and columns of ``X``, helped by the index of ``y``.

    The columns ``skip`` are never taken for the times.
    """
    y_index = y.index if isinstance(y, pd.Series | pd.DataFrame) else None
    if X is None or X is y_index:
        if y is None:
            raise ValueError("X is None, so there are no rows. For the next steps, use forecast.")
        return Rows(len(y)) if y_index is None else _read_index(y_index)
    rows = _read_X(converted := to_pandas(X), skip)
    if converted is not X:
        rows.labels = None
    if y is not None and hasattr(y, "__len__") and len(y) != rows.size:
        raise ValueError(f"X has {rows.size} rows and y has {len(y)}; they must be the same rows.")
    if y_index is not None and y_index is not getattr(X, "index", None):
        _join(rows, _read_index(y_index))
    return rows


def without_empty_rows(X: Any, y: Any, *others: Any) -> tuple[Any, ...]:
    """Drop the rows that have neither a time nor a value, as a spreadsheet's blank lines.

    ``others``, such as weights, lose the same rows. With no such row, the inputs come back as
    they are.
    """
    inputs = X, y, *others
    values = np.asarray(to_pandas(y))
    if not values.ndim or values.size != len(values) or not (empty := pd.isna(values)).any():
        return inputs
    undated = np.zeros(len(values), bool)
    for column in (*_columns_and_index(X), *_columns_and_index(getattr(y, "index", None))):
        if len(column) == len(values) and (times := _times_or_missing(column)) is not None:
            undated |= times.isna()
    if (kept := ~(undated & empty.ravel())).all():
        return inputs
    return tuple(_select(data, kept) for data in inputs)


def _columns_and_index(data: object) -> list[pd.Index | pd.Series]:
    """Every place in ``data`` that could hold the times."""
    data = to_pandas(data)
    if isinstance(data, pd.Index):
        return [data.get_level_values(level) for level in range(data.nlevels)]
    if not isinstance(data, pd.DataFrame | pd.Series | list | tuple | np.ndarray):
        return []
    frame = pd.DataFrame(data)
    return [*(column for _, column in frame.items()), *_columns_and_index(frame.index)]


def _select(data: Any, kept: np.ndarray) -> Any:
    if not hasattr(data, "__len__") or len(data) != len(kept):
        return data  # A wrong length is reported where the rows are read.
    if is_foreign(data):
        return nw.from_native(data, allow_series=True).filter(kept.tolist()).to_native()
    return list(compress(data, kept)) if isinstance(data, list | tuple) else data[kept]


def read_target(y: Any, name: str = "y") -> tuple[np.ndarray, Any]:
    """Return the values of a series as floats, and its name."""
    if y is None:
        raise ValueError(
            "A forecaster requires y to be passed, but the target y is None. "
            "The series goes second: fit(None, series)."
        )
    y = to_pandas(y)
    if isinstance(y, pd.DataFrame) and y.shape[1] == 1:
        y = y.iloc[:, 0]
    if not isinstance(y, pd.Series):
        y = np.ma.filled(y.astype(float), np.nan) if np.ma.isMaskedArray(y) else np.asarray(y)
        if y.ndim == 2 and y.shape[1] > 1:
            raise ValueError(
                f"{name} should be a 1d array here, but has {y.shape[1]} columns. Select one; or, "
                "if the model was fitted to one target, fit it to them all."
            )
        y = column_or_1d(y, warn=True) if y.ndim > 1 else np.atleast_1d(y)
    return as_floats(y, name), getattr(y, "name", None)


def read_lone_series(data: pd.DataFrame | pd.Series, name: str) -> tuple[Rows, np.ndarray, Any]:
    """The rows, values and name of an array, a Series, or a frame of times and one column."""
    data = to_pandas(data)
    if not isinstance(data, pd.DataFrame):
        values, label = read_target(data, name)
        return read_rows(None, data if isinstance(data, pd.Series) else values), values, label
    rows = read_rows(data)
    if rows.time_column is not None:
        data = data.drop(columns=data.columns[rows.time_column])
    if data.shape[1] != 1:
        raise ValueError(
            f"{name} must be one series, but has the columns {data.columns.tolist()}. Select one, "
            "with its times; convert times that are not ISO 8601 with pd.to_datetime."
        )
    return rows, *read_target(data, name)


def to_pandas(data: Any) -> Any:
    """Convert a polars (or other narwhals) frame or series to pandas; leave the rest alone."""
    if not is_foreign(data):
        return data
    wrapped = nw.from_native(data, allow_series=True)
    if isinstance(wrapped, nw.LazyFrame):
        raise ValueError("Got a lazy frame; call .collect() on it first.")
    if isinstance(wrapped, nw.Series):
        return pd.Series(_pandas_values(wrapped), name=wrapped.name or None, copy=False)
    columns = {column.name: _pandas_values(column) for column in wrapped.iter_columns()}
    return pd.DataFrame(columns, copy=False)


def is_foreign(data: object) -> bool:
    """Whether ``data`` is a frame or series of another library than pandas."""
    if data is None or isinstance(data, pd.DataFrame | pd.Series | pd.Index | np.ndarray):
        return False
    wrapped = nw.from_native(data, allow_series=True, pass_through=True)
    return isinstance(wrapped, nw.DataFrame | nw.LazyFrame | nw.Series)


def like_input(frame: pd.DataFrame, X: pd.DataFrame) -> Any:
    """Return a pandas frame in the frame library of ``X``."""
    if not is_foreign(X):
        return frame
    source = nw.from_native(X, allow_series=True)
    source = source.to_frame() if isinstance(source, nw.Series) else source
    columns = {
        name: column.to_numpy() if column.dtype == float else source[name].to_native()
        for name, column in frame.items()
    }
    return nw.from_dict(columns, backend=source.implementation).to_native()


def _pandas_values(column: nw.Series) -> Any:
    # By way of numpy, because to_pandas would need pyarrow.
    values, dtype = column.to_numpy(), column.dtype
    if zone := getattr(dtype, "time_zone", None):
        return pd.DatetimeIndex(values, tz="UTC").tz_convert(zone)
    if isinstance(dtype, nw.Enum):
        return pd.Categorical(values, categories=dtype.categories, ordered=True)
    return pd.Categorical(values) if dtype == nw.Categorical else values


def as_times(values: pd.Index | pd.Series) -> pd.Index | None:
    """Return ``values`` as a DatetimeIndex or PeriodIndex, or None if they are not times."""
    times = _times_or_missing(values)
    if times is not None and times.hasnans:
        raise ValueError(
            f"The time of row {times.isna().argmax()} is missing (NaT). "
            "Drop such rows first, for example with dropna."
        )
    return times


def _times_or_missing(values: pd.Index | pd.Series) -> pd.Index | None:
    dtype = values.dtype
    if isinstance(values, pd.DatetimeIndex | pd.PeriodIndex):
        return values
    if dtype.kind in "fiubcm" or isinstance(values, pd.MultiIndex):
        return None
    if isinstance(dtype, pd.PeriodDtype):
        return pd.PeriodIndex(values)
    return pd.DatetimeIndex(values) if dtype.kind == "M" else _parse_times(values)


def _parse_times(values: pd.Index | pd.Series) -> pd.Index | None:
    first = next((value for value in values.array if not pd.isna(value)), None)
    if isinstance(first, pd.Period):
        return pd.PeriodIndex(list(values))
    # In a column, bare digits are more likely a code than a date.
    digits = isinstance(values, pd.Index) and isinstance(first, str) and _ISO_DIGITS.match(first)
    if first is None or not (digits or _is_time(first) or _mostly_times(values)):
        return None
    cells = pd.Index([_stripped(cell) for cell in values.tolist()], dtype=object)
    zones = pd.Index([_zone_of(cell) for cell in cells.dropna()])
    mixed = zones.hasnans and zones.notna().any()
    times = pd.to_datetime(
        cells, format="ISO8601", utc=mixed or zones.nunique() > 1, errors="coerce"
    )
    if (unread := times.isna() & cells.notna()).any():
        raise ValueError(
            f"Cannot read {cells[unread][0]!r} in row {unread.argmax()} as a time. Correct or drop "
            "that row, or convert the times yourself with pd.to_datetime."
        )
    if mixed:
        raise ValueError("Some times have a zone and some do not. Give all of them one, or none.")
    return times


def _is_time(cell: object) -> bool:
    if isinstance(cell, str):
        return bool(_ISO_DATE.match(cell))
    return isinstance(cell, dt.date | np.datetime64) and not pd.isna(cell)


def _mostly_times(values: pd.Index | pd.Series) -> bool:
    """Whether a column holds times under a caption or a row of units."""
    cells = values.array
    return _is_time(cells[len(cells) // 2]) and 2 * sum(map(_is_time, cells)) > len(cells)


def _stripped(cell: object) -> Any:
    return cell.strip() or None if isinstance(cell, str) else cell


def _zone_of(cell: object) -> Any:
    if isinstance(cell, str):
        return (found := _UTC_OFFSET.search(cell)) and found[1]
    return getattr(cell, "tzinfo", None)


def _read_index(index: pd.Index) -> Rows:
    rows = Rows(len(index), as_times(index))
    if rows.times is not None or not rows.size:
        return rows
    if isinstance(index, pd.TimedeltaIndex):
        raise ValueError("The index holds durations. Add a start time: pd.Timestamp(0) + index.")
    kind = index.dtype.kind
    if isinstance(index, pd.RangeIndex):  # to_numpy would leave the array cached in the index.
        rows.labels = np.arange(index.start, index.stop, index.step, dtype=np.int64)
    elif kind in "iu" or (kind == "f" and (index.to_numpy() % 1 == 0).all()):
        rows.labels = index.to_numpy(np.int64)
    else:
        rows.text_label = index[0]
    return rows


def _read_X(X: object, skip: Collection[Any]) -> Rows:
    if isinstance(X, pd.Index):
        return _read_index(X)
    if np.isscalar(X) or isinstance(X, dt.date | pd.Period):
        raise ValueError(
            f"X must hold rows, but is {X!r}. For a number of steps, use forecast; for one time, "
            "pass it in a list."
        )
    if isinstance(X, pd.Series):
        X = X.to_frame()
    if isinstance(X, pd.DataFrame):
        return _read_frame(X, skip)
    if isinstance(X, np.ndarray) and X.dtype == np.float64 and X.ndim == 2 and X.size:
        return Rows(len(X), table=np.asarray(X))
    if isinstance(X, list | tuple | np.ndarray):
        X = np.asarray(X)
        if X.dtype.kind in "MOU" and X.ndim in (1, 2):
            rows = _read_frame(pd.DataFrame(X))
            if rows.times is not None or (X.ndim == 1 and X.dtype.kind == "U"):
                rows.labels = None
                return rows
    table = check_array(X, dtype=None, ensure_all_finite=False, input_name="X")
    return Rows(len(table), table=table)


def _read_frame(frame: pd.DataFrame, skip: Collection[Any] = ()) -> Rows:
    if frame.columns.has_duplicates:
        repeated = frame.columns[frame.columns.duplicated()][0]
        raise ValueError(f"X has two columns named {repeated!r}. Rename or drop one.")
    rows = _read_index(frame.index)
    rows.table = frame
    for position, dtype in enumerate(frame.dtypes.array):
        if dtype.kind in "fiub" or (skip and frame.columns[position] in skip):
            continue
        if (times := as_times(frame.iloc[:, position])) is None:
            continue
        if rows.time_column is not None or not (rows.times is None or rows.times.equals(times)):
            raise ValueError(
                f"X has more than one source of times: column {frame.columns[position]!r} is the "
                "second. Keep one, and drop the others or turn them into numbers."
            )
        rows.times, rows.time_column = times if rows.times is None else rows.times, position
    return rows


def _identical(a: pd.Index, b: pd.Index) -> bool:
    """A quick test for the usual case; ``Index.equals`` costs as much as a small fit."""
    return a.dtype == b.dtype and bool((getattr(a, "asi8", a) == getattr(b, "asi8", b)).all())


def _join(rows: Rows, of_y: Rows) -> None:
    """Complete the rows of X with what the index of y says."""
    for mine, theirs in ((rows.times, of_y.times), (rows.labels, of_y.labels)):
        if mine is None or theirs is None or _identical(mine, theirs):
            continue
        mine, theirs = pd.Index(mine), pd.Index(theirs)
        if not mine.equals(theirs) and (differ := mine.astype(object) != theirs).any():
            row = differ.argmax()
            raise ValueError(
                f"The indexes of X and y disagree: row {row} is {mine[row]} in X and "
                f"{theirs[row]} in y. Take both from one frame, or align them with X.loc[y.index]."
            )
    rows.times = of_y.times if rows.times is None else rows.times
    rows.labels = of_y.labels if rows.labels is None else rows.labels
    rows.text_label = of_y.text_label if rows.text_label is None else rows.text_label
