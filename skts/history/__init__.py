"""What a fitted forecaster remembers, and how rows become the arrays that a model works on."""

from skts.history.needs import Needs
from skts.history.record import Record
from skts.history.segment import AnyData, Data, Layout, Panel, Segment, owners, steps_of
from skts.history.table import Batch, History

__all__ = [
    "AnyData",
    "Batch",
    "Data",
    "History",
    "Layout",
    "Needs",
    "Panel",
    "Record",
    "Segment",
    "owners",
    "steps_of",
]
