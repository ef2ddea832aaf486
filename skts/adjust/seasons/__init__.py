"""Several seasons: their average patterns, and how those change over time."""

from skts.adjust.seasons.adjustment import Seasons

__all__ = ["Seasons"]
