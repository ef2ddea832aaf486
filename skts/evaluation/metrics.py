"""Forecast metrics that scikit-learn lacks. Each skips rows where the true value is missing."""

from typing import Any

import numpy as np

from skts.clock import read_target
from skts.validation import as_floats, check_int


def smape(y_true: Any, y_pred: Any, *, sample_weight: Any = None) -> float:
    """Symmetric mean absolute percentage error, as a fraction from 0 to 2.

    Parameters
    ----------
    y_true, y_pred : array of shape (n_rows,)
        The values and their forecasts. A row where both are 0 has no error.
    sample_weight : array of shape (n_rows,), optional
        The weight of each row.

    Returns
    -------
    float

    Examples
    --------
    >>> from skts.evaluation import smape
    >>> smape([100, 0], [60, 0])
    0.25
    """
    actual, forecast, weight = _known_rows(y_true, y_pred, sample_weight)
    size = np.abs(actual) + np.abs(forecast)
    return float(
        np.average(2 * np.abs(actual - forecast) / np.where(size, size, 1), weights=weight)
    )


def mase(
    y_true: Any, y_pred: Any, *, y_train: Any, season_length: int = 1, sample_weight: Any = None
) -> float:
    """Mean absolute error, over that of the seasonal naive forecast inside the training data.

    Parameters
    ----------
    y_true, y_pred : array of shape (n_rows,)
        The values and their forecasts.
    y_train : array of shape (n_steps,)
        The training series, step by step.
    season_length : int, default=1
        The lag of the naive forecast.
    sample_weight : array of shape (n_rows,), optional
        The weight of each row.

    Returns
    -------
    float

    Examples
    --------
    >>> from skts.evaluation import mase
    >>> mase([8, 10], [7, 9], y_train=[2, 4, 6])
    0.5
    """
    actual, forecast, weight = _known_rows(y_true, y_pred, sample_weight)
    train, lag = read_target(y_train, "y_train")[0], check_int("season_length", season_length)
    changes = np.abs(train[lag:] - train[:-lag])
    if not np.nansum(changes):
        raise ValueError(f"MASE is undefined: y_train never changes over {lag} steps. Use MAE.")
    return float(np.average(np.abs(actual - forecast), weights=weight) / np.nanmean(changes))


def _known_rows(
    y_true: Any, predicted: Any, sample_weight: Any, shape: tuple[int, ...] = ()
) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    actual = read_target(y_true, "y_true")[0]
    predicted = as_floats(np.asarray(predicted), "The forecast")
    if predicted.shape != (len(actual), *shape):
        raise ValueError(f"The forecast must have shape {len(actual), *shape}: {predicted.shape}.")
    known = ~np.isnan(actual)
    if not known.any() or np.isnan(predicted[known]).any():
        raise ValueError("y_true must have an observed value, and each needs a forecast.")
    weight = None if sample_weight is None else np.asarray(sample_weight)[known]
    return actual[known], predicted[known], weight
