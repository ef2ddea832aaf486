"""Pyramidal extrapolation of very short series (Turbal et al., CEUR-WS 2853, paper 29)."""

from skts.forecasters.pyramid.estimator import PyramidalExtrapolator
from skts.forecasters.pyramid.points import Extrapolation, extrapolate
from skts.forecasters.pyramid.surface import SurfaceExtrapolation, extrapolate_surface

__all__ = [
    "Extrapolation",
    "PyramidalExtrapolator",
    "SurfaceExtrapolation",
    "extrapolate",
    "extrapolate_surface",
]
