"""Small array tools for series: filling, ragged ranges, and cheap appending."""

from collections.abc import Iterator

import numpy as np

NEVER = 2**60
"""A step later than any real one. It stands for the first step of a series that has no rows."""


def latest_known(known: np.ndarray) -> np.ndarray:
    """For each row, the latest row up to it where ``known`` holds, or -1."""
    rows = np.arange(len(known)).reshape(-1, *[1] * (known.ndim - 1))
    return np.maximum.accumulate(np.where(known, rows, -1), axis=0)


def after_observed(y: np.ndarray, origins: np.ndarray) -> np.ndarray:
    """Each origin, moved back to just after the last observed value before it, or to row 0."""
    return np.append(0, latest_known(~np.isnan(y[: origins[-1]])) + 1)[origins]


def groups(keys: np.ndarray) -> list[np.ndarray]:
    """The positions of each distinct key, in order of the keys."""
    order = np.argsort(keys, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(keys[order])) + 1) if len(keys) else []


def forward_fill(values: np.ndarray, *, leading: bool = False) -> np.ndarray:
    """Replace NaN by the latest earlier value.

    With ``leading``, NaN before the first value become that value. Returns ``values`` itself if
    nothing is missing.
    """
    missing = np.isnan(values)
    if not missing.any():
        return values
    first = np.argmin(missing, axis=0) if leading else 0
    return np.take_along_axis(values, np.maximum(latest_known(~missing), first), axis=0)


def ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Concatenate ``arange(start, start + length)`` for each pair."""
    if len(starts) == 1:
        return np.arange(starts[0], starts[0] + lengths[0])
    ends = np.cumsum(lengths)
    return np.arange(lengths.sum()) + np.repeat(starts - (ends - lengths), lengths)


def span(starts: np.ndarray, lengths: np.ndarray) -> slice | np.ndarray:
    """``ranges``, as a slice if each begins where the last ended."""
    if len(starts) == 1 or (starts[1:] == (starts + lengths)[:-1]).all():
        return slice(starts[0], starts[-1] + lengths[-1])
    return ranges(starts, lengths)


def extent(series: np.ndarray, steps: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """The first step of each series, and the one after its last; ``NEVER`` and below 0 if none."""
    if size == 1 and len(steps):  # On a few numbers, argmin is several times quicker than min.
        return steps[steps.argmin(), None].copy(), steps[steps.argmax(), None] + 1
    low, high = np.full(size, NEVER), np.full(size, -NEVER)
    np.minimum.at(low, series, steps)
    np.maximum.at(high, series, steps)
    return low, high + 1


def on_steps(values: np.ndarray, steps: np.ndarray, size: int) -> np.ndarray:
    """A new array of ``size`` rows with ``values`` at ``steps``, and NaN elsewhere."""
    spread = np.empty((size, *values.shape[1:]))
    if spread.size:
        if size > len(steps):
            spread.fill(np.nan)
        spread[as_slice(steps)] = values
    return spread


def as_slice(rows: np.ndarray) -> slice | np.ndarray:
    """``rows`` as a slice if they are many and consecutive, which indexes several times faster."""
    if len(rows) > 500 and rows[-1] - rows[0] == len(rows) - 1 and (rows[1:] > rows[:-1]).all():
        return slice(rows[0], rows[-1] + 1)
    return rows


def distinct(values: np.ndarray) -> tuple[np.ndarray, slice | np.ndarray]:
    """The sorted distinct values, and the index that gives ``values`` back."""
    if (values[1:] > values[:-1]).all():
        return values, slice(None)
    return np.unique(values, return_inverse=True)


def marked(rows: np.ndarray, size: int) -> np.ndarray:
    """A mask of ``size`` rows that is True at ``rows``."""
    mask = np.zeros(size, bool)
    mask[rows] = True
    return mask


def chunks(n_rows: int, width: int, cells: int = 4_000_000) -> Iterator[slice]:
    """Slices of rows that each hold about ``cells`` numbers."""
    size = max(cells // max(width, 1), 1)
    return (slice(start, start + size) for start in range(0, n_rows, size))


def same(a: np.ndarray, b: np.ndarray) -> bool:
    """Whether two arrays are equal, counting NaN as equal to NaN."""
    return a.shape == b.shape and bool(((a == b) | (np.isnan(a) & np.isnan(b))).all())


class Tape:
    """An immutable array that is cheap to append to.

    It is kept in chunks that at least halve in size, so an append costs O(log n) on average,
    and a copy of a model can share its history with the original.
    """

    def __init__(self, *chunks: np.ndarray) -> None:
        self.chunks = chunks
        self.size = sum(map(len, chunks))

    def read(self, start: int = 0) -> np.ndarray:
        """The rows from ``start`` on; may be a view, so do not write to it."""
        parts = []
        for chunk in self.chunks:
            if start < len(chunk):
                parts.append(chunk[max(start, 0) :])
            start -= len(chunk)
        if len(parts) > 1:
            return np.concatenate(parts)
        return parts[0] if parts else self.chunks[0][:0]

    def rewrite(self, start: int, rows: np.ndarray) -> "Tape":
        """A tape of the rows before ``start``, followed by ``rows``."""
        kept = []
        for chunk in self.chunks:
            if start > 0:
                kept.append(chunk[:start])
            start -= len(chunk)
        while kept and len(kept[-1]) < 2 * len(rows):
            rows = np.concatenate([kept.pop(), rows])
        return Tape(*kept, rows)

    def append(self, rows: np.ndarray) -> "Tape":
        """A tape with ``rows`` added at the end."""
        return self.rewrite(self.size, rows)
