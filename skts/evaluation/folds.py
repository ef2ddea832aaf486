"""Prepare a test fold for scoring: find the model in a pipeline, add zeros, and get the scales."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline

from skts.base import BaseForecaster, Director, Runner
from skts.base.recipe import source_of
from skts.base.targets import has_targets, read_targets
from skts.base.wrapper import frame_of
from skts.clock import read_keyed_rows, read_target
from skts.clock.keys import TARGET
from skts.evaluation.scales import scales_of
from skts.hints import TableLike
from skts.history import steps_of
from skts.preprocessing.lags import LagFeaturizer
from skts.validation import read_weight


def unwrap_pipeline(estimator: BaseEstimator, X: TableLike) -> tuple[BaseEstimator, Any, bool]:
    """The model to score, its ``X``, and whether ``estimator`` has a ``LagFeaturizer`` step.

    If a pipeline ends in a forecaster, the model is that forecaster, and ``X`` is transformed by
    the earlier steps. Any other estimator is returned as it is.
    """
    model, has_lags = estimator, _has_lags(estimator)
    while isinstance(model, Pipeline):
        model = model[-1]
    if not isinstance(model, BaseForecaster):
        return estimator, X, has_lags
    while isinstance(estimator, Pipeline):
        for _, step in estimator.steps[:-1]:
            X = X if step is None or isinstance(step, str) else step.transform(X)
        estimator = estimator[-1]
    if (inner := model._pipeline) is not None:  # It runs the series steps itself.
        return inner, source_of(X), has_lags
    return model, X, has_lags


def as_one_target(model: BaseEstimator, X: TableLike, y: TableLike, weight: TableLike) -> tuple:
    """The same four, where the rows of several targets come one target after another."""
    if (targets := getattr(model, "_targets", None)) is not None:
        return targets.model, *targets.stack(X, y, weight)
    if isinstance(model, BaseForecaster) or not has_targets(y):
        return model, X, y, weight
    values = read_targets(y).to_numpy()
    return model, X, values.ravel("F"), None if weight is None else np.tile(weight, values.shape[1])


def row_targets(model: BaseEstimator, X: TableLike, y: TableLike, n_targets: int) -> np.ndarray:
    """The number of each row's target, for the results of ``as_one_target``."""
    if n_targets == 1 or not isinstance(model, BaseForecaster):
        return np.arange(n_targets).repeat(len(read_target(y)[0]) // n_targets)
    rows = read_keyed_rows(X, y, Director(model).fitted_keys())
    assert rows.ids is not None
    return pd.factorize(rows.ids.get_level_values(TARGET))[0][rows.numbers]


def _has_lags(step: object) -> bool:
    if isinstance(step, Pipeline):
        return any(_has_lags(inner) for _, inner in step.steps)
    return isinstance(step, LagFeaturizer)


def with_zero_rows(
    model: BaseForecaster, X: TableLike, y: TableLike, weight: TableLike
) -> tuple[Any, Any, Any]:
    """The fold with a row for each step that counts as 0, under ``missing_rows="zero"``.

    Scoring only the steps that had sales would favour high forecasts. An added row has the mean
    weight of its series' rows, or else of all the rows.
    """
    record = Director(model).record
    batch = Director(model).read(record, X, y, new=True)
    history, (series, steps) = record.history.updated(batch), batch.placed[:2]
    begin = np.maximum(record.first, steps.min())
    data = history.read(begin, np.full(len(begin), steps.max() + 1))
    if (totals := Runner(model).needs.totals) is not None:
        data = data.only(~totals.among(data.ids)[data.series])
    frame = frame_of(data, keyed=not record.is_lone)
    if history.clock.times is None:
        frame.index = history.clock.grid.keys(steps_of(data))
    if weight is not None:
        given, read = read_weight(weight, len(steps)), steps >= begin[series]
        means = pd.Series(given).groupby(series).mean().reindex(data.series)
        filled = means.fillna(given.mean()).to_numpy().repeat(data.lengths)
        filled[data.rows_at(series[read], steps[read])] = given[read]
    return frame, data.y, None if weight is None else filled


def row_scales(
    metric: str, model: BaseEstimator, X: TableLike, y: TableLike
) -> tuple[np.ndarray, np.ndarray]:
    """The scale of each row, from the history that the forecaster holds; and its series."""
    if not isinstance(model, BaseForecaster):
        raise ValueError(f"{metric!r} needs a forecaster, which knows its history. Use 'mae'.")
    history = Director(model).record.history
    clock, season = history.clock, history.layout.season_length()
    extents = clock.offsets + clock.starts, clock.offsets + clock.ends
    series = clock.numbers(read_keyed_rows(X, y, Director(model).fitted_keys()))
    return scales_of(metric, history.whole().y, *extents, season)[series], series
