"""What a fitted forecaster remembers, and how rows become the arrays that a model works on."""

from skts.history.segment import Layout, Segment
from skts.history.series import SeriesRecord

__all__ = ["Layout", "Segment", "SeriesRecord"]
