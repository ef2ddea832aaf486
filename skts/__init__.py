"""Time series estimators that work inside stock scikit-learn."""

from skts.lazy import exports

__version__ = "0.1.0"

__getattr__, __all__ = exports(
    __name__,
    base=["BaseForecaster"],
    preprocessing=[
        "ArcsinScaler",
        "CalendarFeaturizer",
        "Differencer",
        "LagFeaturizer",
        "MovingAverageDetrender",
    ],
    forecasters=[
        "ARIMARegressor",
        "AutoARIMARegressor",
        "ETSForecaster",
        "NaiveForecaster",
        "PyramidalExtrapolator",
        "ThetaForecaster",
    ],
    neural=["KerasGRURegressor", "KerasLSTMRegressor", "KerasSimpleRNNRegressor"],
    evaluation=["backtest", "compare"],
    compose=["AutoForecaster", "ConformalForecaster", "PerSeriesForecaster", "PipelineForecaster"],
)


def __dir__() -> list[str]:
    return __all__
