"""Forecasters that are made of other estimators."""

from skts.lazy import exports

__getattr__, __all__ = exports(
    __name__,
    auto=["AutoForecaster"],
    conformal=["ConformalForecaster"],
    per_series=["PerSeriesForecaster"],
    pipeline=["PipelineForecaster"],
)
