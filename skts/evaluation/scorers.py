"""Scorers for ``GridSearchCV`` and ``cross_val_score`` that skip missing values."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from inspect import signature
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.metadata_routing import MetadataRequest

from skts.arrays import groups
from skts.base import BaseForecaster, Director, Runner
from skts.base.results import asked_levels
from skts.base.targets import has_targets, read_targets
from skts.clock import read_target
from skts.clock.rows import without_empty_rows
from skts.evaluation import losses
from skts.evaluation.folds import (
    as_one_target,
    row_scales,
    row_targets,
    unwrap_pipeline,
    with_zero_rows,
)
from skts.evaluation.metrics import winkler_score
from skts.hints import TableLike
from skts.history.record import Request
from skts.validation import check_choice, check_fraction, check_int, check_quantiles, read_weight

Metric = str | Callable[..., float]


def forecast_scorer(
    metric: Metric = "mae",
    *,
    coverage: float | None = None,
    quantiles: Sequence[float] | None = None,
    greater_is_better: bool = False,
) -> Callable[..., float]:
    """Make a scorer of ``predict`` on the test fold: for a forecaster, one long forecast.

    Parameters
    ----------
    metric : str or callable, default="mae"
        ``"mae"``, ``"mse"``, ``"rmse"``, ``"mape"``, ``"smape"``, ``"mase"`` or ``"rmsse"``
        (scaled by the forecaster's own history), ``"bias"`` (its size), ``"winkler"``,
        ``"pinball"``, ``"wql"``, or ``metric(y_true, y_pred)``.
    coverage : float, optional
        Score the prediction intervals, with ``"winkler"`` (default 0.9) or a callable.
    quantiles : sequence of float, optional
        Score these quantiles, with ``"pinball"`` or ``"wql"`` (default 0.1 to 0.9) or a callable.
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
    return _Scorer(metric, coverage, quantiles, greater_is_better)


def rolling_scorer(
    metric: Metric = "mae",
    *,
    horizon: int = 1,
    stride: int = 1,
    gap: int = 0,
    coverage: float | None = None,
    quantiles: Sequence[float] | None = None,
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
    coverage, quantiles, greater_is_better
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
    steps = check_int("horizon", horizon), check_int("stride", stride), check_int("gap", gap, 0)
    return _RollingScorer(metric, coverage, quantiles, greater_is_better, *steps)


@dataclass(eq=False)
class _Scorer:
    metric: Metric
    coverage: float | None
    quantiles: Sequence[float] | None = None
    greater_is_better: bool = False
    weight_request: bool | str | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        metric, coverage, quantiles = self.metric, self.coverage, self.quantiles
        if not callable(metric):
            check_choice("metric", metric, (*losses.NAMES, "winkler", *losses.QUANTILE_NAMES))
            if self.greater_is_better:
                raise ValueError(f"{metric!r} is a loss, so greater_is_better must be False.")
        if metric == "winkler":
            coverage = 0.9 if coverage is None else coverage
        elif coverage is not None and not callable(metric):
            raise ValueError(f"{metric!r} scores no intervals. Drop coverage, or use 'winkler'.")
        if metric in losses.QUANTILE_NAMES:
            quantiles = losses.DECILES if quantiles is None else quantiles
        elif quantiles is not None and not callable(metric):
            raise ValueError(f"{metric!r} scores no quantiles. Drop quantiles, or use 'pinball'.")
        if coverage is not None and quantiles is not None:
            raise ValueError("A metric scores intervals or quantiles. Drop coverage or quantiles.")
        self.coverage = None if coverage is None else check_fraction("coverage", coverage)
        self.quantiles = None if quantiles is None else check_quantiles(quantiles).tolist()

    def set_score_request(self, *, sample_weight: bool | str | None) -> Self:
        """Say whether metadata routing passes ``sample_weight``, as for a stock scorer."""
        self.weight_request = sample_weight
        return self

    def get_metadata_routing(self) -> MetadataRequest:
        request = MetadataRequest(owner=type(self).__name__)
        request.score.add_request(param="sample_weight", alias=self.weight_request)
        return request

    def _accept_sample_weight(self) -> bool:
        """scikit-learn's searches call this on each scorer of a dict, as on their own scorers."""
        return not callable(self.metric) or "sample_weight" in signature(self.metric).parameters

    def __call__(
        self, estimator: BaseEstimator, X: TableLike, y: TableLike, sample_weight: TableLike = None
    ) -> float:
        X, y, sample_weight = without_empty_rows(X, y, sample_weight)
        model, X, has_lags = unwrap_pipeline(getattr(estimator, "best_estimator_", estimator), X)
        n_targets = read_targets(y).shape[1] if has_targets(y) else 1
        model, X, y, sample_weight = as_one_target(model, X, y, sample_weight)
        levels = asked_levels(self.coverage, self.quantiles)
        if levels is not None and not hasattr(model, "forecast_interval"):
            raise ValueError(
                f"This {type(model).__name__} has no intervals or quantiles. Wrap a forecaster in "
                "ConformalForecaster."
            )
        if isinstance(model, BaseForecaster) and Director(model).record.history.zero_filled:
            X, y, sample_weight = with_zero_rows(model, X, y, sample_weight)
        actual = read_target(y)[0]
        rows, results = self._predict(model, X, y, has_lags, levels)
        if not (known := ~np.isnan(actual[rows] + results[:, 0])).any():
            raise ValueError("The test fold has no observed value to score. Use longer folds.")
        rows, predicted = rows[known], results[known, 0] if levels is None else results[known, 1:]
        weight = None if sample_weight is None else read_weight(sample_weight, len(actual))[rows]
        if self.metric in losses.SCALED_NAMES:
            scale, series = (part[rows] for part in row_scales(str(self.metric), model, X, y))
            value = self._measure(actual[rows], predicted, weight, scale, series)
        else:  # Targets have their own units, so each is measured alone.
            values = []
            for own in groups(row_targets(model, X, y, n_targets)[rows]):
                weights = None if weight is None else weight[own]
                values.append(self._measure(actual[rows[own]], predicted[own], weights, None, None))
            value = float(np.mean(values))
        return value if self.greater_is_better else -value

    def _predict(
        self,
        model: BaseEstimator,
        X: TableLike,
        y: TableLike,
        has_lags: bool,
        levels: np.ndarray | None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """The fold's row for each result, and the results: a forecast, then any quantiles."""
        if isinstance(model, BaseForecaster):  # Unlike predict, this reads the index of y too.
            results = Director(model).predict_rows(X, y, levels)
        elif np.isnan(results := np.reshape(model.predict(X), (-1, 1), order="F")).any():
            raise ValueError(f"This {type(model).__name__} predicts NaN, so it cannot be scored.")
        return np.arange(len(results)), results

    def _measure(
        self,
        actual: np.ndarray,
        predicted: np.ndarray,
        weight: np.ndarray | None,
        scale: np.ndarray | None,
        series: np.ndarray | None,
    ) -> float:
        if callable(self.metric):
            options = {} if weight is None else {"sample_weight": weight}
            return float(self.metric(actual, predicted, **options))
        if self.coverage is not None:
            return winkler_score(actual, predicted, coverage=self.coverage, sample_weight=weight)
        if self.quantiles is not None:
            errors = losses.quantile_errors(
                self.metric, actual, predicted, np.array(self.quantiles), weight
            )
        else:
            errors = losses.row_errors(self.metric, actual, predicted, scale)
        if np.isnan(value := losses.mean_error(self.metric, errors, weight, series)):
            raise ValueError(
                f"{self.metric!r} is undefined here: {losses.UNDEFINED} Use 'mae' or 'smape'."
            )
        return abs(value)


@dataclass(eq=False)
class _RollingScorer(_Scorer):
    horizon: int = 1
    stride: int = 1
    gap: int = 0

    def _predict(
        self,
        model: BaseEstimator,
        X: TableLike,
        y: TableLike,
        has_lags: bool,
        levels: np.ndarray | None,
    ) -> tuple[np.ndarray, np.ndarray]:
        last_step = self.gap + self.horizon
        if isinstance(model, BaseForecaster) and not (has_lags and last_step > 1):
            return self._predict_rolling(model, X, y, levels)
        if not has_lags or last_step > 1 or self.stride > 1:
            raise ValueError(
                "A bare pipeline can be scored from rolling origins only if a LagFeaturizer is "
                "one of its steps, and with horizon=1, stride=1 and gap=0: otherwise it would "
                "read values after the origin. Put it in PipelineForecaster."
            )
        return super()._predict(model, X, y, has_lags, levels)

    def _predict_rolling(
        self, model: BaseForecaster, X: TableLike, y: TableLike, levels: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """As ``_predict``. A row has a result from each origin whose horizon covers it."""
        record, last_step = Director(model).record, self.gap + self.horizon
        batch = Director(model).read(record, X, y, new=True)
        series, steps = batch.placed[:2]
        present, position = np.unique(series, return_inverse=True)
        # If the fold is the training data, the first origin comes after the warm-up.
        first = max(steps.min(), (record.first[present] + Runner(model).warmups(present)).min())
        origins = np.arange(first, steps.max() + 2 - last_step, self.stride)
        if not len(origins):
            raise ValueError(
                f"The test fold has {steps.max() + 1 - first} steps, fewer than gap + horizon = "
                f"{last_step}. Use longer folds, or a shorter horizon."
            )
        # For each row and each step ahead, the number of the origin that forecasts the row then.
        number, rest = np.divmod(
            steps[:, None] - np.arange(self.gap, last_step) - first, self.stride
        )
        rows, step = np.nonzero((rest == 0) & (number >= 0) & (number < len(origins)))
        # Forecast once from each distinct pair of a series and an origin.
        codes = position[rows] * len(origins) + number[rows, step]
        pairs, pair = np.unique(codes, return_inverse=True)
        which, origin = np.divmod(pairs, len(origins))
        on_missing = batch.on_missing("warn")
        request = Request(
            present[which], origins[origin], last_step, (series[rows], steps[rows]), on_missing
        )
        results = Director(model).run_rolling(record.with_rows(batch), request, levels)
        order = np.lexsort((step, pair))
        return rows[order], results[pair, step + self.gap][order]
