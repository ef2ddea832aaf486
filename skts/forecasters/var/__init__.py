"""Vector autoregression."""

from skts.forecasters.var.regressor import VARRegressor

__all__ = ["VARRegressor"]
