"""Short dates for an axis. This imports matplotlib, so it is loaded only at the first plot."""

from typing import Any

from matplotlib.dates import ConciseDateFormatter


class DateLabels(ConciseDateFormatter):
    """The corner names the months or days of the first and the last tick, not only the last's."""

    _first = ""

    def format_ticks(self, values: Any) -> list[str]:
        super().format_ticks(values[::-1])
        self._first = super().get_offset()
        return super().format_ticks(values)

    def get_offset(self) -> str:
        return " to ".join(dict.fromkeys(filter(None, [self._first, super().get_offset()])))
