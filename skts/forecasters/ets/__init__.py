"""Exponential smoothing. To read it, go from ``forecaster`` to ``estimate`` and ``recursion``."""

from skts.forecasters.ets.forecaster import ETSForecaster

__all__ = ["ETSForecaster"]
