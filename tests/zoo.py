"""Every forecaster that the shared suites run. Exported ones that need no argument join unasked."""

import inspect

from sklearn.base import clone
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import skts
from skts import (
    ArcsinScaler,
    ARIMARegressor,
    BaseForecaster,
    ConformalForecaster,
    Differencer,
    EnsembleForecaster,
    LagFeaturizer,
    MovingAverageDetrender,
    NaiveForecaster,
    PerSeriesForecaster,
    PipelineForecaster,
)


def exported(base):
    classes = [getattr(skts, name) for name in skts.__all__]
    return [c for c in classes if isinstance(c, type) and issubclass(c, base) and c is not base]


def required(kind):
    return [name for name, p in inspect.signature(kind).parameters.items() if p.default is p.empty]


def lag_model(*steps, **options):
    return PipelineForecaster(make_pipeline(*steps), **options)


FORECASTERS = {
    **{kind.__name__: kind() for kind in exported(BaseForecaster) if not required(kind)},
    **{f"Naive-{name}": NaiveForecaster(name) for name in ("seasonal", "drift", "mean")},
    "Pipeline-recursive": lag_model(
        Differencer(), StandardScaler(), LagFeaturizer(2), StandardScaler(), Ridge()
    ),
    "Pipeline-windows": lag_model(
        MovingAverageDetrender(2), ArcsinScaler(), LagFeaturizer([1], windows=3), Ridge()
    ),
    "Pipeline-direct": lag_model(
        StandardScaler(), LagFeaturizer(1), LinearRegression(), strategy="direct", max_horizon=8
    ),
    "Pipeline-forecaster": lag_model(StandardScaler(), Differencer(), NaiveForecaster("mean")),
    "Ensemble": EnsembleForecaster(
        [("drift", NaiveForecaster("drift")), ("arima", ARIMARegressor((1, 0, 0)))], [2, 1]
    ),
    "PerSeries": PerSeriesForecaster(NaiveForecaster("drift")),
    "Conformal": ConformalForecaster(
        lag_model(Differencer(), StandardScaler(), LagFeaturizer(2), Ridge()), n_fits=2
    ),
    "Pipeline-Conformal": lag_model(Differencer(), ConformalForecaster(NaiveForecaster("mean"))),
    "ARIMARegressor-seasonal": ARIMARegressor((1, 1, 1), (0, 1, 0, 2)),
    "Pipeline-ARIMA": lag_model(StandardScaler(), Differencer(), ARIMARegressor((1, 0, 0))),
}
# It downloads weights and computes in single precision, so it has tests of its own.
del FORECASTERS["ChronosForecaster"]

KEYS = ["store", "item"]
_LAGS = StandardScaler(), Differencer(), LagFeaturizer(2), Ridge()

PANEL_FORECASTERS = {
    **{
        name: clone(model).set_params(series_id=KEYS)
        for name, model in FORECASTERS.items()
        if name == type(model).__name__ and "series_id" in model.get_params()
    },
    "PerSeries": PerSeriesForecaster(ARIMARegressor((1, 1, 0)), KEYS),
    "Pipeline-recursive": lag_model(*_LAGS, series_id=KEYS),
    "Pipeline-forecaster": lag_model(Differencer(), NaiveForecaster("mean"), series_id=KEYS),
    "Conformal": ConformalForecaster(lag_model(*_LAGS, series_id=KEYS), n_fits=2, pooled=True),
    "Ensemble": EnsembleForecaster(
        [("drift", NaiveForecaster("drift")), ("seasonal", NaiveForecaster("seasonal"))],
        "backtest",
        series_id=KEYS,
    ),
}
"""Models of many series. Exported ones that have a ``series_id`` join unasked."""
