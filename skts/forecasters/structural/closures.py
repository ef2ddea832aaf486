"""Times at which a series is closed: a flag, a weekday, an hour or a holiday with only zeros.

A *cell* is one such kind of row. Each *way* to sort the rows gives a row one of its cells, or -1,
and says how many it has. The cells of all ways are then numbered together.
"""

import numpy as np

from skts.compiled.compilation import compiled

_CHANCE = 5e-3
"""How unlikely a cell's zeros must be at the rate of the series' other zeros."""
_EXCEPTIONS = 0.05
"""The share of a closed cell's rows that may have other values."""
REOPENED = 2
"""A cell is open again after this many values in a row that are not 0."""


def find_closed(y: np.ndarray, owner: np.ndarray, ways: list[tuple[np.ndarray, int]]) -> np.ndarray:
    """Whether each cell is closed in each series. A row counts only for its first closed cell."""
    n_series, left, zero = owner[-1] + 1, ~np.isnan(y), y == 0
    closed = [np.zeros((n_series, 0), bool)]
    for codes, count in ways:
        key = owner * (count + 1) + codes + 1
        rows, zeros = (
            np.bincount(key, mask, n_series * (count + 1)).reshape(n_series, -1)
            for mask in (left, left & zero)
        )
        found = (zeros > 0) & (rows - zeros <= _EXCEPTIONS * rows)
        found[:, 0] = False
        series, cell = found.nonzero()
        # The rate of zeros elsewhere leaves out the cells that are plainly closed too.
        plain = found & (zeros >= 5)
        other_rows, other_zeros = (
            x.sum(1, where=~plain)[series] - (x * ~plain)[series, cell] for x in (rows, zeros)
        )
        chance = ((other_zeros + 1) / (other_rows + 2)) ** zeros[series, cell]
        tried = np.count_nonzero(rows, axis=1)[series]
        found[series, cell] = (chance * tried < _CHANCE) & (other_rows > other_zeros)
        # A young series is closed when most of the others are, and none has sales.
        unsold = (rows - zeros <= _EXCEPTIONS * rows).all(axis=0)
        found |= unsold & (found.sum(axis=0) > np.maximum((rows > 0).sum(axis=0) / 2, 1))
        left &= ~found.take(key)
        closed.append(found[:, 1:])
    return np.hstack(closed)


def closed_cells(
    closed: np.ndarray, owner: np.ndarray, ways: list[tuple[np.ndarray, int]]
) -> np.ndarray:
    """The first closed cell of each row, or -1."""
    cell, first = np.full(len(owner), -1), 0
    for codes, count in ways:
        rows = np.flatnonzero(closed[:, first : first + count].any(axis=1).take(owner))
        rows = rows[
            (cell[rows] < 0) & (codes[rows] >= 0) & closed[owner[rows], first + codes[rows]]
        ]
        cell[rows] = first + codes[rows]
        first += count
    return cell


@compiled
def stay_closed(
    y: np.ndarray,
    cell: np.ndarray,
    owner: np.ndarray,
    sales: np.ndarray,
    origins: np.ndarray,
    horizon: int,
) -> np.ndarray:
    """Which steps from each origin are closed. ``sales`` counts each cell's run of other values."""
    closed, due = np.zeros((len(origins), horizon), np.bool_), 0
    for t in range(len(y)):
        if due < len(origins) and origins[due] == t:
            for step in range(horizon):
                ahead = cell[t + step]
                closed[due, step] = ahead >= 0 and sales[owner[t], ahead] < REOPENED
            due += 1
        if cell[t] >= 0 and not np.isnan(y[t]):
            sales[owner[t], cell[t]] = min(sales[owner[t], cell[t]] + 1, REOPENED) * (y[t] != 0)
    return closed
