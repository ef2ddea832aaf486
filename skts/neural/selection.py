"""Choose between window and standard scaling, by the linear path's errors on the latest rows."""

from dataclasses import replace

import numpy as np

from skts.neural.columns import ColumnRoles
from skts.neural.rows import TrainingRows
from skts.neural.scaling import Scaling
from skts.neural.window import Window

_MAX_ROWS = 5000
_TOLERANCE = 0.02
"""A panel keeps window scaling down to minus this mean advantage: errors about 6% larger."""
_MIXED_SIZES = 10
"""Rows are of mixed sizes if the spread of the top tenth is this many times that of the bottom."""


def fit_scaling(
    rows: TrainingRows, columns: ColumnRoles, kind: str, linear_path: bool, robust: bool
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
    if kind == "auto" and window and not _is_window_better(window, rows, columns, robust):
        window = None
    robust = robust and window is not None
    return Scaling.fit(rows, columns, window, linear_path=linear_path, robust=robust)


def _is_window_better(
    window: Window, rows: TrainingRows, columns: ColumnRoles, robust: bool
) -> bool:
    """Try the linear path with and without ``window``, on the first and the last output.

    A panel gets window scaling unless that is worse. Other data gets it only if it is significantly
    better: it hides the mean that a stationary series returns to, and the columns of an array may
    not be lags at all.
    """
    outputs = np.unique([0, rows.y.shape[1] - 1])
    own = columns.step_covariates
    tried = replace(columns, step_covariates=tuple(own[at] for at in outputs if own))
    sample = (
        TrainingRows(rows.X, rows.y[:, outputs], rows.weight[:, outputs]).known().sample(_MAX_ROWS)
    )
    earlier, later = sample.split(0.25)
    if not len(later):
        return False
    windowed, standard = (
        np.abs(later.y - scaling.apply(later.X)[1])
        for scaling in (
            Scaling.fit(earlier, tried, window, robust=robust),
            Scaling.fit(earlier, tried),
        )
    )
    _, _, spread, change = window.measure(later.X)
    # A ratio between -1 and 1, so that neither an outlier nor the largest series decides.
    advantages = (standard - windowed) / (standard + windowed + change)
    advantages = np.nansum(advantages * later.weight, axis=1)
    small, large = np.quantile(spread, [0.1, 0.9])
    is_panel = large > _MIXED_SIZES * small or not _is_one_series(rows, window, columns)
    if is_panel and _are_lags(sample.X[:, window.lags]):
        return bool(advantages.sum() > -_TOLERANCE * later.weight.sum())
    # Neighbouring rows share targets, so each run of them is averaged into one observation.
    overlap = rows.y.shape[1]
    means = advantages[len(advantages) % overlap :].reshape(-1, overlap).mean(axis=1)
    return len(means) > 2 and bool(means.mean() > 3 * means.std(ddof=1) / len(means) ** 0.5)


def _are_lags(windows: np.ndarray) -> bool:
    """Whether the columns share one range of values, and rows that start high tend to end high."""
    low, high = np.quantile(windows[:, -1], [0.02, 0.98])
    medians = np.median(windows, axis=0)
    older, newer = (half.mean(axis=1) for half in np.array_split(windows, 2, axis=1))
    agreement = np.mean((older > np.median(older)) == (newer > np.median(newer)))
    return bool(low <= medians.min() and medians.max() <= high and agreement > 2 / 3)


def _is_one_series(rows: TrainingRows, window: Window, columns: ColumnRoles) -> bool:
    """Whether most targets reappear as the newest lag of a later row, as in one series."""
    lag = max(min(window.channel(columns)), 1)
    targets, lagged = rows.y[:-lag, 0], rows.X[lag:, window.lags[-1]]
    nonzero = np.abs(targets) > 0  # Zeros would often agree by chance.
    return bool(2 * np.sum((targets == lagged)[nonzero]) > np.sum(nonzero))
