"""Recognise the columns that a series step, earlier in a bare ``Pipeline``, made from ``y``.

Such a step keeps ``y`` beside its result. In a frame, the two names show that. An array has only
its numbers, so there the result is recognised as a curve or a filter of ``y``.
"""

import re
from collections.abc import Callable, Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from skts.arrays import forward_fill

_EDGE = 0.9
"""Where an ArcsinScaler puts the ends of the range by default."""
_MAX_ROWS = 2000
_FILTER_LENGTHS = (4, 16, 64, 400)


def level_name(name: str) -> str:
    """The name of the untouched copy of a column.

    Examples
    --------
    >>> level_name("sales"), level_name("sales_lag_2")
    ('sales_level', 'sales_level_lag_2')
    """
    return re.sub(r"(_lag_\d+)?\Z", r"_level\1", name, count=1)


def derived_columns(names: Sequence[object], table: np.ndarray, source: int) -> list[int]:
    """The columns that were made from the column ``source``; ``table`` is in time order."""
    others = [at for at in range(len(names)) if at != source]
    # x0, x1 and so on are what scikit-learn calls the columns of an array.
    if not re.fullmatch(r"x?\d+(_lag_\d+)?", str(names[source])):
        return [at for at in others if level_name(str(names[at])) == names[source]]
    table = forward_fill(table[~np.isnan(table).all(axis=1)], leading=True)
    spread = np.ptp(table, axis=0)
    others = [at for at in others if spread[at] > 0]
    if not others or not spread[source] > 0:
        return []
    series, columns = (
        (table[:, source] - table[0, source]) / spread[source],
        (table[:, others] - table[0, others]) / spread[others],
    )
    filters = _are_filters(columns, series)
    return [
        at
        for at, column, is_filter in zip(others, columns.T, filters)
        if is_filter or _is_curve(column, series)
    ]


def _is_curve(column: np.ndarray, series: np.ndarray) -> bool:
    """Whether the series is a smooth function of the column, as it is of its own arcsin."""
    degree = min(len(np.unique(column)) - 3, 9)
    if degree < 1:
        return False
    powers = np.vander(column[:_MAX_ROWS], degree + 1)
    return bool(_unexplained(powers, series[:_MAX_ROWS]) < 1e-10 * len(powers))


def _are_filters(columns: np.ndarray, series: np.ndarray) -> np.ndarray:
    """Which columns are weighted sums of the series' changes, as differences are.

    A filter starts from zero and ignores the level, which tells it from a true covariate. An
    arcsin before or after it is allowed for; between two filters, it leaves a small error.
    """
    without_arcsin = _through_curve(columns, lambda x: np.sin(x * np.arcsin(_EDGE)))
    targets = np.hstack([columns, without_arcsin])[:_MAX_ROWS]
    sources = np.array([series, _through_curve(series, lambda x: np.arcsin(x * _EDGE))])[
        :, :_MAX_ROWS
    ]
    size = len(targets)
    # A smooth covariate, such as a wave, follows from its own past as well as from the series'.
    allowed = np.array(
        [min(0.05 * size * t.var(), _unexplained(_past(t, 2), t)) for t in targets.T]
    )
    found = np.zeros(len(allowed), bool)
    for length in sorted({min(length, size // 2) for length in _FILTER_LENGTHS}):
        for source in sources:
            changes = source[:, None] - _past(source, length)
            error = _unexplained(changes, targets) / (size - length)
            with_level = np.column_stack([changes, source, np.ones(size)])
            least = _unexplained(with_level, targets) / max(size - length - 2, 1)
            found |= (error < 1e-12) | ((error < allowed / size) & (error < 1.5 * least))
        either = np.logical_or(*found.reshape(2, -1))
        if either.all():
            break
    return either


def _past(series: np.ndarray, length: int) -> np.ndarray:
    """The ``length`` values before each one, with zeros before the first."""
    return sliding_window_view(np.append(np.zeros(length), series[:-1]), length)


def _through_curve(values: np.ndarray, curve: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """Map columns with a range of 1 onto [-1, 1], apply ``curve``, and subtract the first row."""
    curved = curve(2 * (values - values.min(axis=0)) - 1)
    return curved - curved[0]


def _unexplained(features: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The sum of squared residuals of a least-squares fit."""
    fitted = features @ np.linalg.lstsq(features, targets, rcond=None)[0]
    return ((targets - fitted) ** 2).sum(axis=0)
