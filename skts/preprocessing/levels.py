"""Which columns carry the level of ``y`` through a bare ``Pipeline``.

A ``Pipeline`` never transforms ``y``, so a regressor needs the series in its own units among its
features. The first series step therefore adds an untouched copy, and later ones let it pass.
"""

from collections.abc import Sequence

import numpy as np

from skts.arrays import forward_fill
from skts.history.copies import resemblance
from skts.history.derived import derived_columns


def copies_of_target(values: np.ndarray, y: np.ndarray) -> dict[int, int]:
    """For each lag of ``y`` that is among the columns, on any scale, its column; 0 is ``y``."""
    y = forward_fill(y, leading=True)
    start = _first_change(y)
    best: dict[int, list[tuple[float, int]]] = {}
    for at, column in enumerate(values.T):
        # A lag of k repeats the first value k more times than y does, which reveals k.
        for lag in {0, 1, max(_first_change(column) - start, 0)}:
            earlier, later = y[: len(y) - lag], column[lag:]
            if len(later) > 2 and (resemblance(later, earlier) or _is_near(later, earlier)):
                best.setdefault(lag, []).append((_linearity(later, earlier), at))
    return {lag: max(best[lag])[1] for lag in sorted(best)}


def choose_levels(
    names: Sequence[object], values: np.ndarray, targets: np.ndarray
) -> tuple[list[int], list[int]]:
    """The columns to copy, and those that an earlier series step copied. Rows are in time order."""
    copied, passed = set[int](), set[int]()
    for y in targets.T:
        copies = list(copies_of_target(values, y).values())
        is_level = copies and set(derived_columns(names, values, copies[0])) - set(copies)
        (passed if is_level else copied).update(copies)
    return sorted(copied - passed), sorted(passed)


def _first_change(series: np.ndarray) -> int:
    return int((np.abs(series - series[0]) > 0).argmax())


def _is_near(column: np.ndarray, y: np.ndarray) -> bool:
    """Whether a column is ``y`` but for rounding or a few filled values."""
    distances = np.abs(column - y)
    distances = distances[~np.isnan(distances)]
    return len(distances) >= 10 and bool(distances.mean() < 0.4 * np.abs(np.diff(y)).mean())


def _linearity(column: np.ndarray, y: np.ndarray) -> float:
    """1 for a linear function of ``y``, and less for a curved one."""
    known = ~np.isnan(column)
    spreads = np.ptp(column[known]), np.ptp(y[known])
    if not min(spreads):
        return 1.0
    return round(abs(np.corrcoef(column[known] / spreads[0], y[known] / spreads[1])[0, 1]), 9)
