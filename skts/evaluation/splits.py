"""Splits by time, for one series or many."""

from collections.abc import Iterator, Sequence, Sized
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import BaseCrossValidator, TimeSeriesSplit

from skts.clock import Clock, Rows, check_timeless, read_keyed_rows, read_target
from skts.clock.rows import without_empty_rows
from skts.hints import SeriesId, TableLike
from skts.validation import MAX_CELLS, check_int


def temporal_split(
    *arrays: Any, ratios: Sequence[float] = (0.6, 0.2, 0.2), series_id: SeriesId = None
) -> list[Any]:
    """Split data into consecutive parts, such as train, validation and test.

    Parameters
    ----------
    *arrays : Series, frames, arrays or lists of one length
        The data, such as ``y``, or ``X, y``. Rows are put in the order of the times in the first
        two, if those have any. Rows with the same time stay together.
    ratios : sequence of float, default=(0.6, 0.2, 0.2)
        Each part's share of the distinct times. They sum to 1.
    series_id : str or list of str, optional
        For many series, the column or index level of the ids.

    Returns
    -------
    list
        The parts of the first array, then those of the second, and so on.

    Examples
    --------
    >>> from skts.evaluation import temporal_split
    >>> temporal_split([1, 2, 3, 4, 5])
    [[1, 2, 3], [4], [5]]
    """
    shares = list(ratios) if np.iterable(ratios) else []
    positive = all(isinstance(share, Real) and share > 0 for share in shares)
    if len(shares) < 2 or not positive or not np.isclose(sum(shares), 1):
        raise ValueError(
            f"ratios must be two or more positive numbers that sum to 1; got {ratios!r}."
        )
    if len({len(array) if hasattr(array, "__len__") else None for array in arrays} - {None}) != 1:
        raise ValueError("Give one or more arrays, all of the same length.")
    X, y = (*arrays, None)[:2]
    if isinstance(X, np.ndarray | list | tuple | range) and np.asarray(X).dtype.kind in "fiub":
        X, y = None, X if y is None else y  # Plain numbers say nothing about time.
    rows, positions = _read(X, y, series_id)
    ranks = _time_ranks(rows)
    order = np.argsort(ranks, kind="stable")
    edges = np.floor(np.cumsum(shares[:-1]) * (ranks.max() + 1) + 0.5 + 1e-9)
    parts = np.split(positions[order], ranks[order].searchsorted(edges))
    if not all(map(len, parts)):
        raise ValueError(f"{ranks.max() + 1} times are too few for ratios={ratios!r}.")
    return [None if array is None else _take(array, part) for array in arrays for part in parts]


class PanelTimeSeriesSplit(BaseCrossValidator):
    """``TimeSeriesSplit`` for many series in a long frame: it splits the times, not the rows.

    Parameters
    ----------
    n_splits : int, default=5
        The number of folds.
    series_id : str or list of str, optional
        The column or index level of the ids. With it, a series that has not begun by the end of
        a training part is left out of that fold, since it has no history to forecast from.
    max_train_size, test_size, gap : int
        As for ``TimeSeriesSplit``, but counted in distinct times.
    min_history : int, default=1
        A series with fewer observed values in the training part is left out of the fold. Set it
        to what the most demanding candidate needs, so that all are scored on the same rows.

    Examples
    --------
    >>> import pandas as pd
    >>> from skts.evaluation import PanelTimeSeriesSplit
    >>> days = pd.date_range("2024-01-01", periods=3)
    >>> X = pd.DataFrame({"shop": list("aaabb"), "day": [*days, *days[1:]]})
    >>> for train, test in PanelTimeSeriesSplit(2, series_id="shop").split(X):
    ...     print(train, test)
    [0] [1]
    [0 1 3] [2 4]
    """

    def __init__(
        self,
        n_splits: int = 5,
        *,
        series_id: SeriesId = None,
        max_train_size: int | None = None,
        test_size: int | None = None,
        gap: int = 0,
        min_history: int = 1,
    ) -> None:
        self.n_splits = check_int("n_splits", n_splits, 2)
        self.series_id = series_id
        self.max_train_size = _optional_size("max_train_size", max_train_size)
        self.test_size = _optional_size("test_size", test_size)
        self.gap = check_int("gap", gap, 0)
        self.min_history = check_int("min_history", min_history)
        if min_history > 1 and series_id is None:
            raise ValueError("min_history counts the values of each series, so set series_id.")

    def split(
        self, X: TableLike, y: TableLike = None, groups: object = None
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the positions of the training rows and of the test rows of each fold.

        Parameters
        ----------
        X : frame
            The rows, in any order, with their times.
        y : array of shape (n_rows,), optional
            The values; missing ones do not count as history.
        groups : None
            Not used.

        Yields
        ------
        train, test : ndarray of int
        """
        rows, positions = _read(X, y, self.series_id)
        ranks, series = _time_ranks(rows), rows.numbers
        observed = True if y is None else ~np.isnan(read_target(y)[0][positions])
        sizes = {"max_train_size": self.max_train_size, "test_size": self.test_size}
        folds = TimeSeriesSplit(self.n_splits, gap=self.gap, **sizes)
        for number, times in enumerate(folds.split(np.arange(ranks.max() + 1))):
            train, test = ((ranks >= part[0]) & (ranks <= part[-1]) for part in times)
            counts = np.bincount(series[train & observed], minlength=series.max() + 1)
            kept = (counts >= self.min_history)[series]
            if not (test & kept).any():
                raise ValueError(
                    f"In fold {number}, no series has both test rows and min_history="
                    f"{self.min_history} values to train on. Use fewer splits, or lower it."
                )
            yield positions[train & kept], positions[test & kept]

    def get_n_splits(self, X: TableLike = None, y: TableLike = None, groups: object = None) -> int:
        """The number of folds."""
        return self.n_splits


def _optional_size(name: str, value: int | None) -> int | None:
    return None if value is None else check_int(name, value, 1, MAX_CELLS)


def _read(X: TableLike, y: TableLike, series_id: SeriesId) -> tuple[Rows, np.ndarray]:
    """The rows that are not empty, and the position of each among those given."""
    positions, values = None, X if y is None and isinstance(X, pd.Series) else y
    if isinstance(values, Sized):
        X, values, positions = without_empty_rows(X, values, np.arange(len(values)))
        y = None if y is None else values
    rows = read_keyed_rows(X, y, series_id)
    if rows.times is None and isinstance(rows.text_label, tuple):
        raise ValueError("The index has several levels. Set series_id to the one of the ids.")
    return rows, np.arange(rows.size) if positions is None else positions


def _time_ranks(rows: Rows) -> np.ndarray:
    """The position of each row's time among the distinct times."""
    rows.require_any()
    if rows.times is not None:
        return pd.factorize(rows.times, sort=True)[0]
    check_timeless(rows)
    return Clock.fit(rows, "rows")[1]


def _take(array: Any, rows: np.ndarray) -> Any:
    if isinstance(array, list | tuple | range):
        return [array[row] for row in rows]
    if not isinstance(array, pd.Series | pd.DataFrame | pd.Index):
        return array[rows]
    # A slice keeps the frequency of the index, and a range stays a range.
    chosen = slice(rows[0], rows[-1] + 1) if (np.diff(rows) == 1).all() else rows
    return getattr(array, "iloc", array)[chosen].copy()
