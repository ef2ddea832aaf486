"""ARIMA. To read it, go from ``regressor`` to ``estimate``, ``likelihood`` and ``kalman``."""

from skts.forecasters.arima.auto import AutoARIMARegressor
from skts.forecasters.arima.regressor import ARIMARegressor

__all__ = ["ARIMARegressor", "AutoARIMARegressor"]
