"""A regression on seasons, the calendar and covariates, around a level that wanders."""

from skts.forecasters.structural.effects import learned_effects
from skts.forecasters.structural.forecaster import StructuralForecaster

__all__ = ["StructuralForecaster", "learned_effects"]
