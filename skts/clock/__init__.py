"""The clock: decides which series, and which step of it, each row is."""

from skts.clock.checks import check_timeless
from skts.clock.clock import Clock, Placement
from skts.clock.columns import Columns
from skts.clock.keys import key_names, read_keyed_rows
from skts.clock.rows import Rows, read_rows, read_target

__all__ = [
    "Clock",
    "Columns",
    "Placement",
    "Rows",
    "check_timeless",
    "key_names",
    "read_keyed_rows",
    "read_rows",
    "read_target",
]
