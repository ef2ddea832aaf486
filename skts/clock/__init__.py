"""The clock: decides which step of a series each row is."""

from skts.clock.columns import Columns
from skts.clock.placement import Clock, Placement
from skts.clock.rows import Rows, read_rows, read_target

__all__ = ["Clock", "Columns", "Placement", "Rows", "read_rows", "read_target"]
