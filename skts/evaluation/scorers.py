"""Scorers for ``GridSearchCV`` and ``cross_val_score`` that skip missing values."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from skts.arrays import ranges
from skts.base import BaseForecaster
from skts.clock import long, read_target
from skts.evaluation import losses
from skts.evaluation.dataset import retimed
from skts.evaluation.metrics import winkler_score
from skts.history.batch import read_weight
from skts.history.log import lay_out
from skts.preprocessing.lags import LagFeaturizer
from skts.validation import check_choice, check_fraction, check_int

Metric = str | Callable[..., float]


def forecast_scorer(
    metric: Metric = "mae", *, coverage: float | None = None, greater_is_better: bool = False
) -> Callable[..., float]:
    """Make a scorer of ``predict`` on the test fold: for a forecaster, one long forecast.

    Parameters
    ----------
    metric : str or callable, default="mae"
        ``"mae"``, ``"mse"``, ``"rmse"``, ``"mape"``, ``"smape"``, ``"mase"`` (scaled by the
        forecaster's own history), ``"winkler"``, or ``metric(y_true, y_pred)``.
    coverage : float, optional
        Score the prediction intervals, with ``"winkler"`` (default 0.9) or a callable.
    greater_is_better : bool, default=False
        Whether a callable is a score. A loss is negated, as scikit-learn expects.

    Returns
    -------
    callable
        ``scorer(estimator, X, y)``, to pass as ``scoring``.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> from skts import NaiveForecaster
    >>> from skts.evaluation import forecast_scorer
    >>> y = pd.Series([1, 2, 3, np.nan, 5])
    >>> forecast_scorer("mae")(NaiveForecaster().fit(None, y[:2]), y.index[2:], y[2:])
    -2.0
    """
    return _Scorer(*_checked(metric, coverage, greater_is_better))


def rolling_scorer(
    metric: Metric = "mae",
    *,
    horizon: int = 1,
    stride: int = 1,
    gap: int = 0,
    coverage: float | None = None,
    greater_is_better: bool = False,
) -> Callable[..., float]:
    """Make a scorer that walks through the test fold as a backtest does, without refitting.

    A bare pipeline with a ``LagFeaturizer`` step predicts one step ahead, so it can be scored
    with ``horizon=1`` and ``gap=0``, on equal terms with a forecaster.

    Parameters
    ----------
    metric : str or callable, default="mae"
        As for :func:`forecast_scorer`.
    horizon : int, default=1
        The steps that are forecast, and scored, from each origin.
    stride : int, default=1
        The steps between origins.
    gap : int, default=0
        The steps skipped after each origin; ``gap=5`` scores the sixth step alone.
    coverage, greater_is_better
        As for :func:`forecast_scorer`.

    Returns
    -------
    callable
        ``scorer(estimator, X, y)``, to pass as ``scoring``.

    Examples
    --------
    >>> import pandas as pd
    >>> from skts import NaiveForecaster
    >>> from skts.evaluation import rolling_scorer
    >>> y = pd.Series([1, 2, 3, 4, 5])
    >>> rolling_scorer("mae")(NaiveForecaster().fit(None, y[:2]), y.index[2:], y[2:])
    -1.0
    """
    walk = check_int("horizon", horizon), check_int("stride", stride), check_int("gap", gap, 0)
    return _RollingScorer(*_checked(metric, coverage, greater_is_better), *walk)


def _checked(metric: Metric, coverage: Any, greater_is_better: bool) -> tuple[Metric, Any, bool]:
    if not callable(metric):
        check_choice("metric", metric, (*losses.NAMES, "winkler"))
        if greater_is_better:
            raise ValueError(f"{metric!r} is a loss, so greater_is_better must be False.")
        if metric == "winkler":
            coverage = 0.9 if coverage is None else coverage
        elif coverage is not None:
            raise ValueError(f"{metric!r} scores no intervals. Drop coverage, or use 'winkler'.")
    coverage = None if coverage is None else check_fraction("coverage", coverage)
    return metric, coverage, greater_is_better


@dataclass(frozen=True)
class _Scorer:
    metric: Metric
    coverage: float | None
    greater_is_better: bool

    def __call__(self, estimator: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        model, X, lagged = _unwrapped(getattr(estimator, "best_estimator_", estimator), X)
        if self.coverage is not None and not hasattr(model, "forecast_interval"):
            raise ValueError(
                f"This {type(model).__name__} has no intervals. Wrap a forecaster in "
                "ConformalForecaster."
            )
        actual = read_target(y)[0]
        rows, predicted = self._predict(model, X, y, lagged)
        if not (known := ~np.isnan(actual[rows])).any():
            raise ValueError("The test fold has no observed value to score. Use longer folds.")
        rows, predicted = rows[known], predicted[known]
        weight = None if sample_weight is None else read_weight(sample_weight, len(actual))[rows]
        scale = _scales(model, X, y)[rows] if self.metric == "mase" else None
        value = self._measure(actual[rows], predicted, weight, scale)
        return value if self.greater_is_better else -value

    def _predict(self, model: Any, X: Any, y: Any, lagged: bool) -> tuple[np.ndarray, np.ndarray]:
        """Rows of the fold, and a prediction or an interval for each."""
        if isinstance(model, BaseForecaster):  # Unlike predict, this reads the index of y too.
            predicted = self._wanted(model._fitted_record().predict(model, X, y, self.coverage))
        else:
            predicted = np.ravel(model.predict(X))
        return np.arange(len(predicted)), predicted

    def _wanted(self, results: np.ndarray) -> np.ndarray:
        return results[:, 0] if self.coverage is None else results[:, 1:]

    def _measure(self, actual: np.ndarray, predicted: np.ndarray, weight: Any, scale: Any) -> float:
        if callable(self.metric):
            options = {} if weight is None else {"sample_weight": weight}
            return float(self.metric(actual, predicted, **options))
        if self.coverage is not None:
            return winkler_score(actual, predicted, coverage=self.coverage, sample_weight=weight)
        errors = losses.row_errors(self.metric, actual, predicted, scale)
        if np.isnan(value := losses.mean_error(self.metric, errors, weight)):
            raise ValueError(
                f"{self.metric!r} is undefined here: MAPE needs a y without zeros, and MASE a "
                "history that changes. Use 'mae' or 'smape'."
            )
        return value


@dataclass(frozen=True)
class _RollingScorer(_Scorer):
    horizon: int
    stride: int
    gap: int

    def _predict(self, model: Any, X: Any, y: Any, lagged: bool) -> tuple[np.ndarray, np.ndarray]:
        reach = self.gap + self.horizon
        if isinstance(model, BaseForecaster) and not (lagged and reach > 1):
            return self._walk(model, X, y)
        if not lagged or reach > 1 or self.stride > 1:
            raise ValueError(
                "A bare pipeline can be scored from rolling origins only if a LagFeaturizer is "
                "one of its steps, and with horizon=1, stride=1 and gap=0: otherwise it would "
                "read values after the origin. Put it in PipelineForecaster."
            )
        return super()._predict(model, X, y, lagged)

    def _walk(self, model: BaseForecaster, X: Any, y: Any) -> tuple[np.ndarray, np.ndarray]:
        ahead, reach = model.locate(X, y), self.gap + self.horizon
        first = ahead.min() - 1
        if first < 0 and model._series_id is None:  # A training score starts after the warm-up.
            record = model._fitted_record()
            first = max(first, record.first + model._n_warmup - record.clock.end)
        origins = np.arange(first, ahead.max() - reach + 1, self.stride)
        if not len(origins):
            raise ValueError(
                f"The test fold has {ahead.max() - first} steps, fewer than gap + horizon = "
                f"{reach}. Use longer folds, or a shorter horizon."
            )
        series = _series(model, X, y)
        later = (X, y) if model._series_id is None else _padded(model, X, y, series, ahead)
        results = model.forecast_origins(origins, reach, *later, coverage=self.coverage)
        results = results.reshape(-1, len(origins), reach, 1 if self.coverage is None else 3)
        number, rest = np.divmod(
            ahead[:, None] - np.arange(self.gap, reach) - 1 - first, self.stride
        )
        rows, step = np.nonzero((rest == 0) & (number >= 0) & (number < len(origins)))
        place = series[rows], number[rows, step], step + self.gap
        order = np.argsort(np.ravel_multi_index(place, results.shape[:3]), kind="stable")
        rows, results = rows[order], results[place][order]
        made = ~np.isnan(results[:, 0])
        return rows[made], self._wanted(results[made])


def _padded(model: BaseForecaster, X: Any, y: Any, series: np.ndarray, ahead: np.ndarray) -> Any:
    """The fold, with the last row of each series repeated at the later times of the others.

    The forecasts that read those rows go unscored. Without them the model would see a gap.
    """
    rows: Any = long.read_long(X, y, model._series_id)[0]
    order = np.lexsort((ahead, series))
    last = order[np.diff(series[order], append=-1) != 0]
    steps, example = np.unique(ahead, return_index=True)
    after = steps.searchsorted(ahead[last], "right")
    source = np.append(order, np.repeat(last, len(steps) - after))
    when = np.append(order, example[ranges(after, len(steps) - after)])
    index = pd.Index(rows.labels if rows.times is None else rows.times)[when].rename(None)
    time_name = None if rows.time_column is None else rows.table.columns[rows.time_column]
    return retimed(rows.table.iloc[source], index, time_name), read_target(y)[0][source]


def _unwrapped(estimator: Any, X: Any) -> tuple[Any, Any, bool]:
    """What predicts, its ``X``, and whether a ``LagFeaturizer`` comes on the way.

    A pipeline is opened only if it ends in a forecaster.
    """
    model, lagged = estimator, _has_lags(estimator)
    while isinstance(model, Pipeline):
        model = model[-1]
    if not isinstance(model, BaseForecaster):
        return estimator, X, lagged
    while isinstance(estimator, Pipeline):
        for _, step in estimator.steps[:-1]:
            X = X if step is None or isinstance(step, str) else step.transform(X)
        estimator = estimator[-1]
    return model, X, lagged


def _has_lags(step: Any) -> bool:
    if isinstance(step, Pipeline):
        return any(_has_lags(inner) for _, inner in step.steps)
    return isinstance(step, LagFeaturizer)


def _series(model: BaseForecaster, X: Any, y: Any) -> np.ndarray:
    """The position of each row's series among the model's."""
    if model._series_id is None:
        return np.zeros(len(y), np.intp)
    return long.number_series(long.read_long(X, y, model._series_id)[1], model.series_ids_)[0]


def _scales(model: Any, X: Any, y: Any) -> np.ndarray:
    """The MASE scale of each row, from the history that the forecaster holds."""
    if not isinstance(model, BaseForecaster):
        raise ValueError("'mase' needs a forecaster, which knows its history. Use 'mae'.")
    record = model._fitted_record()
    if model._series_id is None:
        history = record.y.read()
        firsts, stops = np.array([0]), np.array([len(history)])
    else:
        history, *_, offsets = lay_out(record.log.read(), record.start, record.end)
        firsts, stops = offsets + record.start, offsets + record.end
    season = getattr(record.layout.times, "season", 1)
    return losses.mase_scales(history, firsts, stops, season)[_series(model, X, y)]
