"""Sparse demand: ``forecaster`` smooths it, and ``demand`` is its distribution."""

from skts.forecasters.intermittent.forecaster import IntermittentForecaster

__all__ = ["IntermittentForecaster"]
