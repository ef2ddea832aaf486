"""Forecasters of one series."""

from skts.lazy import exports

__getattr__, __all__ = exports(
    __name__,
    arima=["ARIMARegressor", "AutoARIMARegressor"],
    ets=["ETSForecaster"],
    naive=["NaiveForecaster"],
    pyramid=["PyramidalExtrapolator"],
    theta=["ThetaForecaster"],
)
