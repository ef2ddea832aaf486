"""What a fitted forecaster remembers, and how rows become the arrays that a model works on."""

from skts.history.panel import PanelRecord
from skts.history.segment import Layout, Panel, Segment
from skts.history.series import SeriesRecord

__all__ = ["Layout", "Panel", "PanelRecord", "Segment", "SeriesRecord"]
