"""Forecasts of many series and of their totals, which add up."""

from skts.compose.hierarchy.forecaster import HierarchicalForecaster

__all__ = ["HierarchicalForecaster"]
