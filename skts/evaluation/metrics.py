"""Forecast metrics that scikit-learn lacks. Each skips rows where the true value is missing.

For several targets each gives their mean or, with ``multioutput="raw_values"``, a Series by target.
"""

from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any

import numpy as np
import pandas as pd

from skts.base.targets import has_targets, read_targets
from skts.clock import read_target
from skts.evaluation.scales import mean_changes, root_mean_squared_changes
from skts.hints import TableLike
from skts.validation import (
    as_floats,
    check_choice,
    check_fraction,
    check_int,
    check_quantiles,
    read_weight,
)

_SCALES = {"MASE": (mean_changes, "MAE"), "RMSSE": (root_mean_squared_changes, "RMSE")}


def by_target(metric: Callable[..., float]) -> Callable[..., Any]:
    """Let a metric of one series take several targets, which frames match by name."""

    @wraps(metric)
    def measure(y_true: Any, *args: Any, multioutput: str = "uniform_average", **more: Any) -> Any:
        check_choice("multioutput", multioutput, ("uniform_average", "raw_values"))
        if not has_targets(y_true):
            return metric(y_true, *args, **more)
        actual = read_targets(y_true)

        def own(value: Any, name: Any) -> Any:
            if np.ndim(value) > 2:
                return value[:, actual.columns.get_loc(name)]
            if isinstance(value, pd.DataFrame) and value.columns.nlevels > 1:
                return value[name]
            return read_targets(value, actual.columns)[name] if np.ndim(value) == 2 else value

        scores = pd.Series(
            {
                name: metric(
                    y, *(own(x, name) for x in args), **{k: own(x, name) for k, x in more.items()}
                )
                for name, y in actual.items()
            }
        )
        return scores if multioutput == "raw_values" else float(scores.mean())

    return measure


@by_target
def smape(y_true: TableLike, y_pred: TableLike, *, sample_weight: TableLike = None) -> float:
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
    return float(np.average(symmetric_errors(actual, forecast), weights=weight))


@by_target
def mase(
    y_true: TableLike,
    y_pred: TableLike,
    *,
    y_train: TableLike,
    season_length: int = 1,
    sample_weight: TableLike = None,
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
    scale = _training_scale("MASE", y_train, season_length)
    return float(np.average(np.abs(actual - forecast), weights=weight) / scale)


@by_target
def rmsse(
    y_true: TableLike,
    y_pred: TableLike,
    *,
    y_train: TableLike,
    season_length: int = 1,
    sample_weight: TableLike = None,
) -> float:
    """Root mean squared error, over that of the naive forecast inside the training data.

    The expected value minimises it, so it suits sparse demand, where MASE rewards zeros.

    Parameters
    ----------
    y_true, y_pred, y_train, season_length, sample_weight
        As for :func:`mase`. The zeros before the first sale of ``y_train`` are left out.

    Returns
    -------
    float

    Examples
    --------
    >>> from skts.evaluation import rmsse
    >>> rmsse([0, 2], [1, 1], y_train=[0, 0, 2, 0, 2])
    0.5
    """
    actual, forecast, weight = _known_rows(y_true, y_pred, sample_weight)
    scale = _training_scale("RMSSE", y_train, season_length)
    return float(np.average(((actual - forecast) / scale) ** 2, weights=weight) ** 0.5)


@by_target
def bias(y_true: TableLike, y_pred: TableLike, *, sample_weight: TableLike = None) -> float:
    """The mean of the forecast less the value: positive if the forecasts are too high.

    Parameters
    ----------
    y_true, y_pred : array of shape (n_rows,)
        The values and their forecasts.
    sample_weight : array of shape (n_rows,), optional
        The weight of each row.

    Returns
    -------
    float

    Examples
    --------
    >>> from skts.evaluation import bias
    >>> bias([10, 10], [13, 9])
    1.0
    """
    actual, forecast, weight = _known_rows(y_true, y_pred, sample_weight)
    return float(np.average(forecast - actual, weights=weight))


@by_target
def grouped_mape(
    y_true: TableLike, y_pred: TableLike, *, group_size: int, sample_weight: TableLike = None
) -> float:
    """Mean absolute percentage error of the totals of consecutive rows, as a fraction.

    A peak that is forecast one step late costs nothing while it stays in its group.

    Parameters
    ----------
    y_true, y_pred : array of shape (n_rows,)
        The values and their forecasts, in time order.
    group_size : int
        The rows in a group; 1 gives the plain MAPE. Each group counts by its observed rows, so a
        short last group counts for less.
    sample_weight : array of shape (n_rows,), optional
        The weight of each row, in its group's total and in the mean.

    Returns
    -------
    float

    Examples
    --------
    >>> from skts.evaluation import grouped_mape
    >>> grouped_mape([10, 30, 10, 10], [30, 10, 10, 20], group_size=2)
    0.25
    """
    actual, forecast, weight = _known_rows(y_true, y_pred, sample_weight)
    rows = np.flatnonzero(~np.isnan(read_target(y_true)[0]))
    group = rows // check_int("group_size", group_size)
    weight = np.ones(len(rows)) if weight is None else weight
    size, total, error = (np.bincount(group, weight * v) for v in (1, actual, actual - forecast))
    used = size > 0
    if not total[used].all():
        raise ValueError(
            "MAPE is undefined: a group of y_true sums to 0. Use a larger group_size, or smape."
        )
    return float(np.average(np.abs(error[used] / total[used]), weights=size[used]))


@by_target
def interval_coverage(
    y_true: TableLike, y_interval: TableLike, *, sample_weight: TableLike = None
) -> float:
    """The share of values that lie in their interval, ends included.

    Parameters
    ----------
    y_true : array of shape (n_rows,)
        The values.
    y_interval : array of shape (n_rows, 2), or frame
        The lower and upper ends. A frame may have other columns beside ``lower`` and ``upper``.
    sample_weight : array of shape (n_rows,), optional
        The weight of each row.

    Returns
    -------
    float

    Examples
    --------
    >>> from skts.evaluation import interval_coverage
    >>> interval_coverage([1, 5], [[0, 2], [0, 2]])
    0.5
    """
    actual, lower, upper, weight = _known_intervals(y_true, y_interval, sample_weight)
    return float(np.average((lower <= actual) & (actual <= upper), weights=weight))


@by_target
def winkler_score(
    y_true: TableLike,
    y_interval: TableLike,
    *,
    coverage: float = 0.9,
    sample_weight: TableLike = None,
) -> float:
    """The mean width of the intervals, plus ``2 / (1 - coverage)`` times each miss. Lower wins.

    Parameters
    ----------
    y_true : array of shape (n_rows,)
        The values.
    y_interval : array of shape (n_rows, 2), or frame
        The lower and upper ends, as for ``interval_coverage``.
    coverage : float, default=0.9
        The coverage that the intervals claim.
    sample_weight : array of shape (n_rows,), optional
        The weight of each row.

    Returns
    -------
    float

    Examples
    --------
    >>> from skts.evaluation import winkler_score
    >>> winkler_score([1, 5], [[0, 2], [0, 2]], coverage=0.5)
    8.0
    """
    actual, lower, upper, weight = _known_intervals(y_true, y_interval, sample_weight)
    penalty = 2 / (1 - check_fraction("coverage", coverage))
    miss = np.abs(actual - np.clip(actual, lower, upper))
    return float(np.average(upper - lower + penalty * miss, weights=weight))


@by_target
def pinball_loss(
    y_true: TableLike,
    y_quantiles: TableLike,
    *,
    quantiles: Sequence[float] | None = None,
    sample_weight: TableLike = None,
) -> float:
    """The pinball loss, averaged over rows and quantile levels.

    Parameters
    ----------
    y_true : array of shape (n_rows,)
        The values.
    y_quantiles : frame, or array of shape (n_rows, n_quantiles)
        The forecast quantiles. In a frame, they are the columns that are named by a level.
    quantiles : sequence of float, optional
        The level of each column of an array, or which columns of a frame to use.
    sample_weight : array of shape (n_rows,), optional
        The weight of each row.

    Returns
    -------
    float

    Examples
    --------
    >>> from skts.evaluation import pinball_loss
    >>> pinball_loss([10], [[6, 14]], quantiles=[0.25, 0.75])
    1.0
    """
    _, errors, weight = _known_pinball_errors(y_true, y_quantiles, quantiles, sample_weight)
    return float(np.average(errors, weights=weight))


@by_target
def wql(
    y_true: TableLike,
    y_quantiles: TableLike,
    *,
    quantiles: Sequence[float] | None = None,
    sample_weight: TableLike = None,
) -> float:
    """Weighted quantile loss: twice the pinball loss, over the mean size of the values.

    Parameters
    ----------
    y_true, y_quantiles, quantiles, sample_weight
        As for :func:`pinball_loss`.

    Returns
    -------
    float

    Examples
    --------
    >>> from skts.evaluation import wql
    >>> wql([10], [[6, 14]], quantiles=[0.25, 0.75])
    0.2
    """
    actual, errors, weight = _known_pinball_errors(y_true, y_quantiles, quantiles, sample_weight)
    if not (size := np.average(np.abs(actual), weights=weight)):
        raise ValueError("WQL is undefined: y_true is all zeros. Use pinball_loss.")
    return float(2 * np.average(errors, weights=weight) / size)


def pinball_errors(actual: np.ndarray, quantiles: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Each row's pinball loss, averaged over the levels."""
    total = np.zeros(len(actual))
    columns = np.broadcast_to(quantiles, (len(actual), len(levels))).T
    for level, quantile in zip(levels, columns):  # Quicker than a mean along short rows.
        misses = actual - quantile
        total += np.maximum(level * misses, (level - 1) * misses)
    return total / len(levels)


def _known_pinball_errors(
    y_true: TableLike, y_quantiles: pd.DataFrame, quantiles: object, sample_weight: TableLike
) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    named = [name for name in getattr(y_quantiles, "columns", ()) if isinstance(name, float)]
    if quantiles is None and not named:
        raise ValueError(
            "Give quantiles, the level of each column; or a frame named by the levels."
        )
    levels = check_quantiles(named if quantiles is None else quantiles)
    if named and not set(levels) <= set(named):
        raise ValueError(f"quantiles={quantiles!r}, but the frame has only the levels {named}.")
    values = y_quantiles[levels.tolist()] if named else y_quantiles
    actual, values, weight = _known_rows(y_true, values, sample_weight, (len(levels),))
    return actual, pinball_errors(actual, values, levels), weight


def symmetric_errors(actual: np.ndarray, forecast: np.ndarray) -> np.ndarray:
    """The terms of sMAPE."""
    size = np.abs(actual) + np.abs(forecast)
    return 2 * np.abs(actual - forecast) / np.where(size, size, 1)


def _training_scale(metric: str, y_train: TableLike, season_length: int) -> float:
    """The denominator of "MASE" or "RMSSE"."""
    changes, unscaled = _SCALES[metric]
    train, lag = read_target(y_train, "y_train")[0], check_int("season_length", season_length)
    scale = changes(train, np.array([0]), np.array([len(train)]), lag)[0]
    if not scale > 0:
        raise ValueError(
            f"{metric} is undefined: y_train never changes over {lag} steps. Use {unscaled}."
        )
    return scale


def _known_intervals(
    y_true: TableLike, y_interval: pd.DataFrame, sample_weight: TableLike
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray | None]:
    if {"lower", "upper"} <= set(getattr(y_interval, "columns", ())):
        y_interval = np.column_stack([y_interval["lower"], y_interval["upper"]])
    actual, ends, weight = _known_rows(y_true, y_interval, sample_weight, (2,))
    if (ends[:, 0] > ends[:, 1]).any():
        raise ValueError("An interval ends below its start. Give the columns as lower, upper.")
    return actual, ends[:, 0], ends[:, 1], weight


def _known_rows(
    y_true: TableLike, forecast: TableLike, sample_weight: TableLike, shape: tuple[int, ...] = ()
) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """The values, forecasts and weights of the observed rows. ``shape`` is that of one forecast."""
    actual = read_target(y_true, "y_true")[0]
    predicted = as_floats(np.asarray(forecast), "The forecast")
    if predicted.shape != (len(actual), *shape):
        raise ValueError(f"The forecast must have shape {len(actual), *shape}: {predicted.shape}.")
    known = ~np.isnan(actual)
    if not known.any() or np.isnan(predicted[known]).any():
        raise ValueError("y_true must have an observed value, and each needs a forecast.")
    weight = None if sample_weight is None else read_weight(sample_weight, len(known))[known]
    if weight is not None and not weight.any():
        raise ValueError("Every observed value has a sample_weight of 0. Give one some weight.")
    return actual[known], predicted[known], weight
