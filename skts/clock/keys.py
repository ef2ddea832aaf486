"""Which series each row of a long frame belongs to."""

from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from skts.clock.rows import Rows, read_rows, to_pandas
from skts.hints import SeriesId

TARGET = "_target"
"""With a ``y`` of several columns, the last key. It says which of them a series is."""
_SAMPLED_ROWS = 1000


def key_names(series_id: SeriesId) -> list[Any]:
    """The columns that a ``series_id`` parameter names; none for one series."""
    if series_id is None:
        return []
    names = list(series_id) if isinstance(series_id, list | tuple) else [series_id]
    if not names or not all(map(pd.api.types.is_hashable, names)) or len(set(names)) < len(names):
        raise ValueError(
            f"series_id must name one column, or several different ones: {series_id!r}."
        )
    return names


def read_keyed_rows(X: Any, y: Any, series_id: SeriesId) -> Rows:
    """``read_rows``, with each row's series. A key may be a column or an index level."""
    if isinstance(X, Rows):  # Those of several targets have been read already.
        return X
    if not (names := key_names(series_id)):
        return read_rows(X, y)
    given = X
    X = to_pandas(getattr(y, "index", None) if X is None else X)
    unlabelled = given is not None and X is not given
    if isinstance(X, pd.MultiIndex):
        X = pd.DataFrame(index=X)
    X = X.to_frame() if isinstance(X, pd.Series) else X
    if isinstance(X, pd.DataFrame) and X.index.nlevels > 1 and None in X.index.names:
        usual = {at: f"level_{at}" for at, name in enumerate(X.index.names) if name is None}
        if set(usual.values()) & set(names):  # As reset_index calls a level with no name.
            X = X.set_axis(X.index.set_names(list(usual.values()), level=list(usual)))
    if not isinstance(X, pd.DataFrame) or not set(names) <= {*X.columns, *X.index.names}:
        raise ValueError(
            f"series_id={series_id!r} must be a column or an index level of the frame X."
        )
    if levels := [name for name in names if name in X.index.names]:
        if isinstance(y, pd.Series | pd.DataFrame) and not y.index.equals(X.index):
            raise ValueError("The indexes of X and y disagree. Take both from one frame.")
        y = None if y is None else np.asarray(y)
        for name in levels:
            X = X.reset_index(name, drop=name in X.columns)
    rows = read_rows(X, y, skip=names)
    rows.require_any()
    if unlabelled:
        rows.labels = None
    keys = [X[name] for name in names]
    runs = _run_bounds(keys) if rows.size > _SAMPLED_ROWS else None
    firsts = keys if runs is None else [key.iloc[runs[:-1]] for key in keys]
    numbers, rows.ids = _number_series(firsts, names)
    rows.series = numbers if runs is None else numbers.repeat(np.diff(runs))
    if numbers.min() < 0:
        row = rows.series.argmin()
        raise ValueError(f"The series id of row {row} is missing. Drop or label it.")
    if (numbers[1:] > numbers[:-1]).all():
        rows.bounds = runs
    return rows


def _run_bounds(keys: list[pd.Series]) -> np.ndarray | None:
    """Where each run of rows with equal keys begins, and the last ends; None if runs are short.

    Hashing one row of each run is much quicker than hashing all.
    """

    def changes(rows: slice) -> np.ndarray:
        columns = (_comparable(key.iloc[rows]) for key in keys)
        return reduce(np.logical_or, (np.asarray(x[1:] != x[:-1], bool) for x in columns))

    try:
        if np.count_nonzero(changes(slice(_SAMPLED_ROWS))) > _SAMPLED_ROWS // 2:
            return None
        return np.concatenate([[0], changes(slice(None)).nonzero()[0] + 1, [len(keys[0])]])
    except (TypeError, ValueError):  # pd.NA cannot be compared; it is reported as a missing id.
        return None


def _comparable(key: pd.Series) -> Any:
    if isinstance(key.dtype, pd.CategoricalDtype):
        return key.array.codes
    return key.to_numpy() if isinstance(key.dtype, np.dtype) else key.array


def _number_series(keys: list[pd.Series], names: list[Any]) -> tuple[np.ndarray, pd.Index]:
    """The position of each row's id among the sorted ids, -1 if it is missing; and those ids."""
    codes, found = zip(*(pd.factorize(key, sort=True) for key in keys))
    levels = [pd.Index(np.asarray(own), name=name) for own, name in zip(found, names)]
    if len(names) == 1 or min(own.min() for own in codes) < 0:
        return reduce(np.minimum, codes), levels[0]
    series = codes[0]
    for own, level in zip(codes[1:], levels[1:]):
        series = pd.factorize(series * len(level) + own, sort=True)[0]
    example = np.empty(series.max() + 1, np.intp)
    example[series] = np.arange(len(series))
    return series, pd.MultiIndex(levels, [own[example] for own in codes], names=names)


def name_of(ids: pd.Index, number: int) -> str:
    """Words that begin a message about one series, or about one target."""
    key = ids[[number]].tolist()[0]
    if TARGET not in ids.names:
        return f"Series {key!r}"
    if ids.nlevels == 1:
        return f"Target {key!r}"
    return f"Target {key[-1]!r} of series {key[0] if len(key) == 2 else key[:-1]!r}"


def in_series(ids: pd.Index | None, number: int) -> str:
    """Words that say which series a message is about, if there are many."""
    return "" if ids is None else f" in {(name := name_of(ids, number))[0].lower()}{name[1:]}"


def require(holds: np.ndarray, ids: pd.Index | None, problem: str) -> None:
    """Raise, naming the first series for which ``holds`` is false."""
    if not holds.all():
        others = np.count_nonzero(~holds) - 1
        name = "y" if ids is None else name_of(ids, int(holds.argmin()))
        raise ValueError(f"{name}{f' (and {others} more)' if others else ''} {problem}")


def keyed_index(ids: pd.Index, series: np.ndarray, times: pd.Index, at: np.ndarray) -> pd.Index:
    """The index of rows whose id is ``ids[series]`` and whose time is ``times[at]``."""
    if isinstance(ids, pd.MultiIndex):
        keys = ids
    elif ids.is_monotonic_increasing:  # Spares from_arrays its sort.
        keys = pd.MultiIndex([ids], [np.arange(len(ids))], verify_integrity=False)
    else:
        keys = pd.MultiIndex.from_arrays([ids])
    codes = [*(own[series] for own in keys.codes), at]
    names = [*ids.names, times.name]
    return pd.MultiIndex([*keys.levels, times], codes, names=names, verify_integrity=False)


def key_columns(ids: pd.Index, series: np.ndarray) -> dict[Any, pd.Index]:
    """The key columns of rows of these series."""
    return {name: ids.get_level_values(at).take(series) for at, name in enumerate(ids.names)}
