"""Times at which a series is closed: a flag, a weekday, an hour or a holiday with only zeros.

A *cell* is one such kind of row. Each *way* to sort the rows gives a row one of its cells, or -1.
The cells of all ways are then numbered together, and a last one holds all rows. The zeros of a
closed cell say nothing about the level. Whether it is forecast as 0 depends on its latest values,
so a cell may also stand for a product that was launched or dropped, or for new opening days.
"""

from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.special import bdtr

from skts.compiled.compilation import compiled

_CHANCE = 5e-3
"""How unlikely a cell's zeros must be at the rate of the series' other zeros."""
_EXCEPTIONS = 0.05
"""The share of a closed cell's rows that may have other values."""
_LEAST_RUN = 4
"""So many zeros in a row close a cell that has long been open."""
_FADED = 0.4
"""The share of its mean from which a series passes gently into zeros."""
_FORTNIGHTS = 26
_REOPENED = 2
"""A cell is open again after this many values in a row that are not 0."""


class Way(NamedTuple):
    """The cell of each row, and how many there are."""

    codes: np.ndarray
    size: int
    is_yearly: bool = False
    """Whether the cells are the parts of a year, in order."""


def find_closed(y: np.ndarray, owner: np.ndarray, ways: list[Way], year: float) -> np.ndarray:
    """Whether each cell is closed in each series. A row counts only for its first closed cell.

    ``year`` is the number of its steps.
    """
    n_series, left, zero = owner[-1] + 1, ~np.isnan(y), y == 0
    if not zero.any():
        return np.zeros((n_series, sum(way.size for way in ways) + 1), bool)
    closed, least = [], max(round(year / _FORTNIGHTS), _LEAST_RUN)
    is_busy = _is_busy(y, owner, idle := _at_the_ends(zero, left, owner, least), year)
    idle &= is_busy[owner]
    for codes, size, is_yearly in ways:
        key = owner * (size + 1) + codes + 1

        def count(mask: np.ndarray, key: np.ndarray = key, size: int = size) -> np.ndarray:
            return np.bincount(key, mask, n_series * (size + 1)).reshape(n_series, -1)

        rows, zeros = count(left & ~idle), count(left & zero & ~idle)
        found = _always(rows, zeros)
        if (may_change := is_busy & ((zeros >= _LEAST_RUN) & ~found)[:, 1:].any(axis=1)).any():
            ends = _at_the_ends(zero, left & ~idle & may_change[owner], key, _LEAST_RUN)
            # Dawn and dusk come and go with the season, but by small values.
            means = count(np.where(left, np.abs(y), 0)) / np.maximum(rows - zeros, 1)
            is_large = means > _FADED**2 * means.max(axis=1, keepdims=True)
            found |= is_large & _for_a_while(rows * ~found, zeros * ~found, count(ends))
        if idle.any():  # A flag may say why a series is idle.
            explains = 2 * (own := count(left & idle)) > own.sum(axis=1, keepdims=True)
            found |= explains & (rows == zeros)
        if is_yearly:
            found[:, 1:] |= _off_season(count(left)[:, 1:], count(left & zero)[:, 1:])
        # A young series is closed when most of the others are, and none has sales.
        unsold = (rows - zeros <= _EXCEPTIONS * rows).all(axis=0)
        found |= unsold & (found.sum(axis=0) > np.maximum((rows > 0).sum(axis=0) / 2, 1))
        found[:, 0] = False
        left &= ~found.take(key)
        closed.append(found[:, 1:])
    rows, zeros, ends = (np.bincount(owner, left & x, n_series) for x in (True, zero, idle))
    whole = _for_a_while(rows[:, None], zeros[:, None], ends[:, None])
    return np.hstack([*closed, whole & (ends >= least)[:, None]])


def _is_busy(y: np.ndarray, owner: np.ndarray, idle: np.ndarray, year: float) -> np.ndarray:
    """Whether a series mostly sells, but for the ``idle`` rows, and those are not its off season.

    They may be if it faded into them, unless they or its sales have lasted a whole year.
    """
    sizes = np.nan_to_num(np.abs(y))
    total, sales, zeros, n_idle = (np.bincount(owner, x) for x in (sizes, sizes > 0, y == 0, idle))
    edges = np.flatnonzero((idle[1:] != idle[:-1]) & (owner[1:] == owner[:-1]))
    edges += idle[edges]
    own, fades = owner[edges], np.zeros(len(sales), bool)
    fades[own[np.abs(y[edges]) * sales[own] < _FADED * total[own]]] = True
    may_be_season = fades & (np.maximum(sales, n_idle) < year)
    return (sales > np.maximum(zeros - n_idle, _LEAST_RUN)) & ~may_be_season


def _at_the_ends(zero: np.ndarray, seen: np.ndarray, key: np.ndarray, least: int) -> np.ndarray:
    """The zeros before the first other value of a key, and after its last, if there are enough."""
    sold, zeros = np.flatnonzero(seen & ~zero), np.flatnonzero(seen & zero)
    first, last = np.zeros(key.max() + 1, np.intp), np.full(key.max() + 1, len(key))
    first[key[sold[::-1]]], last[key[sold]] = sold[::-1], sold
    found, own = np.zeros(len(key), bool), key[zeros]
    for beyond in zeros < first[own], zeros > last[own]:
        found[zeros] |= beyond & (np.bincount(own, beyond) >= least)[own]
    return found


def _always(rows: np.ndarray, zeros: np.ndarray) -> np.ndarray:
    """The cells that have hardly any other value, given counts by (series, cell)."""
    found = (zeros > 0) & (rows - zeros <= _EXCEPTIONS * rows)
    found[:, 0] = False
    series, cell = found.nonzero()
    # The rate of zeros elsewhere leaves out the cells that are plainly closed too.
    plain = found & (zeros >= 5)
    other_rows, other_zeros = (
        x.sum(1, where=~plain)[series] - (x * ~plain)[series, cell] for x in (rows, zeros)
    )
    # In a slow series, the cells that are left have sold more than their share by chance.
    rate = (other_zeros + 1) / (other_rows + 2)
    n, sales = rows[series, cell].astype(int), (rows - zeros)[series, cell]
    chance = bdtr(sales, n, (1 - rate) * (1 - rate**2))
    tried = np.count_nonzero(rows, axis=1)[series]
    found[series, cell] = (chance * tried < _CHANCE) & (other_rows > other_zeros)
    return found


def _for_a_while(rows: np.ndarray, zeros: np.ndarray, at_ends: np.ndarray) -> np.ndarray:
    """The cells that began or ended with a run of zeros, in a series that has hardly any other."""
    other_rows, other_zeros = ((x - at_ends).sum(axis=1, keepdims=True) for x in (rows, zeros))
    is_otherwise_open = (other_zeros <= _EXCEPTIONS * other_rows) & (other_rows > _LEAST_RUN)
    return (at_ends > 0) & is_otherwise_open


def _off_season(rows: np.ndarray, zeros: np.ndarray) -> np.ndarray:
    """The weeks or months with only zeros in two years or more, in a series that is else busy."""
    width = max(rows.shape[1] // _FORTNIGHTS, 2)
    sold = ndimage.maximum_filter1d(rows > zeros, width, mode="wrap")
    cores = ~sold & (ndimage.uniform_filter1d(zeros, width, mode="wrap") > 1.5)
    # The dates of opening and closing vary by a few weeks from year to year.
    reach = 2 * width if width > 2 else 1
    found = ndimage.maximum_filter1d(cores, 2 * reach + 1, mode="wrap")
    open_rows, open_zeros = ((x * ~found).sum(axis=1, keepdims=True) for x in (rows, zeros))
    return found & (open_zeros < _EXCEPTIONS * open_rows)


def closed_cells(closed: np.ndarray, owner: np.ndarray, ways: list[Way]) -> np.ndarray:
    """The first closed cell of each row, or -1."""
    cell, first = np.full(len(owner), -1), 0
    for codes, count, _ in ways:
        rows = np.flatnonzero(closed[:, first : first + count].any(axis=1).take(owner))
        rows = rows[
            (cell[rows] < 0) & (codes[rows] >= 0) & closed[owner[rows], first + codes[rows]]
        ]
        cell[rows] = first + codes[rows]
        first += count
    return np.where((cell < 0) & closed[:, -1].take(owner), first, cell)


@compiled
def stay_closed(
    y: np.ndarray,
    cell: np.ndarray,
    owner: np.ndarray,
    sales: np.ndarray,
    n_dates: int,
    origins: np.ndarray,
    horizon: int,
) -> np.ndarray:
    """Which steps from each origin are closed.

    ``sales`` counts each cell's latest other values, and a zero halves it. The ``n_dates`` cells
    before the last are those of the year. A surprise on one of them counts for the next weeks too,
    since a season may start or end at another date than before.
    """
    closed, due = np.zeros((len(origins), horizon), np.bool_), 0
    first, most = sales.shape[1] - 1 - n_dates, _REOPENED * 2**_LEAST_RUN - 1
    for t in range(len(y)):
        if due < len(origins) and origins[due] == t:
            for step in range(horizon):
                ahead = cell[t + step]
                closed[due, step] = ahead >= 0 and sales[owner[t], ahead] < _REOPENED
            due += 1
        if cell[t] < 0 or np.isnan(y[t]):
            continue
        own, date = sales[owner[t]], cell[t] - first
        is_surprise = 0 <= date < n_dates and (own[cell[t]] < _REOPENED) == (y[t] != 0)
        for later in range(n_dates // 12 if is_surprise else 1):
            at = first + (date + later) % n_dates if later else cell[t]
            own[at] = min(own[at] + 1, most) if y[t] else own[at] // 2
    return closed
