"""Choose whether to measure windows, by how the linear path forecasts the latest rows."""

from dataclasses import replace

import numpy as np

from skts.neural.columns import Columns
from skts.neural.rows import Rows, is_clearly_positive
from skts.neural.scaling import Scaling
from skts.neural.window import Window

_MOST_ROWS = 5000
_TOLERANCE = 0.02
"""A mean advantage this small is an error about 6% smaller."""
_MIXED_SIZES = 10
"""Rows are of mixed sizes if the spread of the top tenth is this many times that of the bottom."""


def fit_scaling(
    rows: Rows, columns: Columns, kind: str, linear_path: bool, robust: bool
) -> Scaling:
    """The scaling of this ``kind``: "window", "standard" or "auto"."""
    window = None
    if kind == "window" or (kind == "auto" and linear_path):
        window = Window.fit(rows.X, rows.y, columns)
    if kind == "window" and not window:
        raise ValueError(
            "scaling='window' needs at least 3 lags of a series that is not constant. Add lags, "
            "or use scaling='auto'."
        )
    if kind == "auto" and window and not _suits(window, rows, columns, robust):
        window = None
    return Scaling.fit(
        rows, columns, window, linear_path=linear_path, robust=robust and bool(window)
    )


def _suits(window: Window, rows: Rows, columns: Columns, robust: bool) -> bool:
    """Try the linear path with and without ``window``, on the first and the last output.

    Windows are the likely choice for a panel, and stand unless they do worse. Elsewhere they must
    do clearly better: they hide the level that one steady series returns to, and the columns of
    an array may not be lags at all.
    """
    outputs = np.unique([0, rows.y.shape[1] - 1])
    tried = replace(columns, ahead=tuple(columns.ahead[at] for at in outputs if columns.ahead))
    sample = Rows(rows.X, rows.y[:, outputs], rows.weight[:, outputs]).known().sample(_MOST_ROWS)
    earlier, later = sample.split(0.25)
    if not len(later):
        return False
    windowed, standard = (
        np.abs(later.y - scaling.split(later.X)[1])
        for scaling in (
            Scaling.fit(earlier, tried, window, robust=robust),
            Scaling.fit(earlier, tried),
        )
    )
    _, _, spread, change = window.measure(later.X)
    # Bounded and free of units, so that neither an outlier nor the largest series decides.
    advantages = (standard - windowed) / (standard + windowed + change)
    advantages = np.nansum(advantages * later.weight, axis=1)
    small, large = np.quantile(spread, [0.1, 0.9])
    is_panel = large > _MIXED_SIZES * small or not _is_one_series(rows, window, columns)
    if is_panel and _are_lags(sample.X[:, window.lags]):
        return bool(advantages.sum() > -_TOLERANCE * later.weight.sum())
    return is_clearly_positive(advantages, overlap=rows.y.shape[1])


def _are_lags(windows: np.ndarray) -> bool:
    """Whether the columns take like values, and rows that start high tend to end high."""
    low, high = np.quantile(windows[:, -1], [0.02, 0.98])
    medians = np.median(windows, axis=0)
    older, newer = (half.mean(axis=1) for half in np.array_split(windows, 2, axis=1))
    agreement = np.mean((older > np.median(older)) == (newer > np.median(newer)))
    return bool(low <= medians.min() and medians.max() <= high and agreement > 2 / 3)


def _is_one_series(rows: Rows, window: Window, columns: Columns) -> bool:
    """Whether most targets come back, in their turn, as the newest lag of a later row."""
    lag = max(min(window.channel(columns)), 1)
    targets, lagged = rows.y[:-lag, 0], rows.X[lag:, window.lags[-1]]
    telling = np.abs(targets) > 0  # Zeros would often agree by chance.
    return bool(2 * np.sum((targets == lagged)[telling]) > np.sum(telling))
