"""The metrics that the leaderboard and the scorers know by name, row by row."""

import numpy as np

from skts.evaluation.metrics import pinball_errors, symmetric_errors

NAMES = ("mse", "rmse", "mae", "mape", "smape", "mase", "rmsse", "bias")
SCALED_NAMES = ("mase", "rmsse")
QUANTILE_NAMES = ("pinball", "wql")
UNDEFINED = (
    "MAPE needs a y without zeros, WQL one that is not all zeros, and MASE and RMSSE a history "
    "that changes."
)
DECILES = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)


def quantile_errors(
    name: str,
    actual: np.ndarray,
    quantiles: np.ndarray,
    levels: np.ndarray,
    weight: np.ndarray | None = None,
) -> np.ndarray:
    """Each row's error, so that their mean is the metric; NaN if that is undefined."""
    errors = pinball_errors(actual, quantiles, levels)
    if name == "pinball":
        return errors
    return 2 * errors / (np.average(np.abs(actual), weights=weight) or np.nan)


def row_errors(
    name: str, actual: np.ndarray, forecast: np.ndarray, scale: np.ndarray | None
) -> np.ndarray:
    """Each row's error, not yet squared; NaN where the metric is undefined.

    ``scale`` is that of each row's series for one of ``SCALED_NAMES``, and else None.
    """
    if name == "smape":
        return symmetric_errors(actual, forecast)
    if name == "bias":
        return forecast - actual
    errors = np.abs(actual - forecast)
    if name == "mape":
        return errors / np.where(actual, np.abs(actual), np.nan)
    return errors if scale is None else errors / scale


def mean_error(
    name: str,
    errors: np.ndarray,
    weight: np.ndarray | None = None,
    series: np.ndarray | None = None,
) -> float:
    """The metric of these row errors. The scaled ones leave out the series that have no scale.

    RMSSE is computed for each series and then averaged, so it needs the ``series`` of each row.
    """
    if name in SCALED_NAMES:
        weight = np.where(np.isnan(errors), 0, 1 if weight is None else weight)
        errors = np.where(np.isnan(errors), 0, errors)
        if not weight.any():
            return np.nan
    if name == "rmsse":
        assert series is not None and weight is not None
        sizes, squares = np.bincount(series, weight), np.bincount(series, weight * errors**2)
        used, rows = sizes > 0, np.bincount(series)
        errors, weight = (squares[used] / sizes[used]) ** 0.5, sizes[used] / rows[used]
    if name not in ("mse", "rmse"):
        return float(np.average(errors, weights=weight))
    unit = float(errors.max()) or 1.0  # Keeps the squares from overflowing or underflowing.
    root = unit * float(np.average((errors / unit) ** 2, weights=weight)) ** 0.5
    return root if name == "rmse" else root * root
