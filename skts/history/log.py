"""The rows of many series, in the order in which they arrived."""

from typing import Any, NamedTuple

import numpy as np

from skts.arrays import Tape


class Entries(NamedTuple):
    """Rows of a panel. ``y`` is None for rows that only bring covariates."""

    series: np.ndarray
    steps: np.ndarray
    table: np.ndarray
    y: Any

    def take(self, rows: np.ndarray) -> "Entries":
        """The chosen rows."""
        y = None if self.y is None else self.y[rows]
        return Entries(self.series[rows], self.steps[rows], self.table[rows], y)


class Log:
    """Entries that are cheap to add to; where two have the same place, the later one counts."""

    def __init__(self, *tapes: Tape) -> None:
        self.tapes = tapes

    @classmethod
    def of(cls, entries: Entries) -> "Log":
        """A log that begins with these entries."""
        return cls(*map(Tape, entries))

    def append(self, entries: Entries) -> "Log":
        """A log with these entries added."""
        return Log(*map(Tape.append, self.tapes, entries))

    def read(self) -> list[Entries]:
        """The entries, oldest first."""
        return [Entries(*chunk) for chunk in zip(*(tape.chunks for tape in self.tapes))]


def lay_out(
    sources: list[Entries], begin: np.ndarray, stop: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Lay each series' steps from ``begin`` to ``stop`` end to end.

    Returns the values, the table, which rows had an entry, and the row of each series' step 0.
    """
    lengths = np.maximum(stop - begin, 0)
    offsets = np.cumsum(lengths) - lengths - begin
    y, given = np.full(lengths.sum(), np.nan), np.zeros(lengths.sum(), bool)
    table = np.full((len(y), sources[0].table.shape[1]), np.nan)
    for entries in sources:
        inside = (entries.steps >= begin.take(entries.series)) & (
            entries.steps < stop.take(entries.series)
        )
        entries = entries if inside.all() else entries.take(inside)
        rows = offsets.take(entries.series) + entries.steps
        given[rows] = True
        if entries.y is not None:
            y[rows] = entries.y
        for column, values in zip(table.T, entries.table.T):
            known = ~np.isnan(values)
            column[rows[known]] = values[known]
    return y, table, given, offsets
