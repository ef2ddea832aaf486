"""Forecasts as distributions: a point forecast, quantiles and paths for each origin."""

from skts.distributions.combined import Gathered, Mixture, weighted_mean
from skts.distributions.kinds import (
    Distribution,
    Mapped,
    Normal,
    Paths,
    Point,
    Quantiles,
    Reshaped,
    floored,
)

__all__ = [
    "Distribution",
    "Gathered",
    "Mapped",
    "Mixture",
    "Normal",
    "Paths",
    "Point",
    "Quantiles",
    "Reshaped",
    "floored",
    "weighted_mean",
]
