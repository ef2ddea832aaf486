"""Times at which a series is closed: a flag, a weekday, an hour or a holiday with only zeros.

A *cell* is one such kind of row. All cells are numbered together, and each way to sort the rows
gives a row one cell, or -1.
"""

import numpy as np

from skts.compiled.compilation import compiled

_CHANCE = 1e-3
"""How unlikely a cell's zeros must be at the rate of the series' other zeros."""
_EXCEPTIONS = 0.05
"""The share of a closed cell's rows that may have other values."""
REOPENED = 2
"""A cell is open again after this many values in a row that are not 0."""


def find_closed(
    y: np.ndarray, owner: np.ndarray, cells: list[np.ndarray], n_cells: int
) -> np.ndarray:
    """Whether each cell is closed in each series. A row counts only for its first closed cell."""
    n_series = owner[-1] + 1
    closed, left, zero = np.zeros((n_series, n_cells), bool), ~np.isnan(y), y == 0
    if not zero.any():
        return closed
    # A run of zeros, as out of stock or out of season, is one event, unless a cell explains it.
    for cell in cells:
        key, counted = owner * n_cells + cell, left & (cell >= 0)
        rows, zeros = (
            np.bincount(key[mask], minlength=closed.size).reshape(closed.shape)
            for mask in (counted, counted & zero)
        )
        always = (zeros > 0) & (rows - zeros <= _EXCEPTIONS * rows)
        all_rows, all_zeros = (
            np.bincount(owner[mask], minlength=n_series)[:, None] for mask in (left, left & zero)
        )
        # With many cells some hold only zeros by chance, so those must not lower the rate.
        sure = always & (zeros >= 5)
        other_zeros = all_zeros - np.maximum((zeros * sure).sum(axis=1, keepdims=True), zeros)
        other_rows = all_rows - np.maximum((rows * sure).sum(axis=1, keepdims=True), rows)
        rate = (other_zeros + 1) / (np.maximum(other_rows, other_zeros) + 2)
        tried = np.maximum((rows > 0).sum(axis=1, keepdims=True), 1)
        found = always & (zeros * np.log(rate) < np.log(_CHANCE / tried) + np.log(5))
        closed |= found & (other_rows > other_zeros)
        left &= ~(counted & closed.ravel()[key])
    return closed


def closed_cells(closed: np.ndarray, owner: np.ndarray, cells: list[np.ndarray]) -> np.ndarray:
    """The first closed cell of each row, or -1."""
    first = np.full(len(owner), -1)
    for cell in reversed(cells) if closed.any() else ():
        first = np.where((cell >= 0) & closed[owner, cell], cell, first)
    return first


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
