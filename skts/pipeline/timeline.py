"""The values that an engine reads: each series after its remembered steps, with holes filled."""

from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from skts.arrays import as_slice, forward_fill, groups, ranges
from skts.history import Panel, Segment

MAX_FILL_STEPS = 64
"""The most missing steps that one forecast fills, which bounds the work wasted on short holes."""


class Timeline:
    """The rows of ``data``, with ``memory`` earlier steps put before each series.

    A *position* indexes these arrays, and a *row* indexes ``data``.
    """

    def __init__(
        self, data: Segment | Panel, tail: np.ndarray | None, memory: int, warmup: int | np.ndarray
    ) -> None:
        """A hole in the first ``warmup`` rows of a series takes the latest earlier value."""
        self.data, self.memory = data, memory
        bounds = data.bounds
        self.firsts = bounds[:-1] + memory * np.arange(1, len(bounds))
        self.ends = self.firsts + bounds[1:] - bounds[:-1]
        self.values = self.after(tail, data.y)
        if np.max(warmup) > 0 and np.isnan(data.y).any():
            before = min(memory, 1)
            warmup_positions = ranges(
                self.firsts - before, np.clip(warmup, 0, data.lengths) + before
            )
            self.values[warmup_positions] = forward_fill(self.values[warmup_positions])

    def after(self, tail: np.ndarray | None, values: np.ndarray) -> np.ndarray:
        """Put each series' tail, or copies of its first row, before its rows of ``values``."""
        if tail is None:
            tail = np.repeat(values[self.data.bounds[:-1], None], self.memory, axis=1)
        if len(self.firsts) == 1:
            return np.concatenate([tail[0], values])
        joined = np.empty((self.ends[-1], *values.shape[1:]))
        own = np.ones(len(joined), bool)
        own[self.before(self.firsts, self.memory)] = False
        joined[own] = values
        joined[~own] = tail.reshape(len(joined) - len(values), *values.shape[1:])
        return joined

    def before(self, positions: np.ndarray, size: int) -> np.ndarray:
        """The ``size`` positions before each of these."""
        return positions[:, None] + np.arange(-size, 0)

    def windows(self, positions: np.ndarray, size: int) -> np.ndarray:
        """The ``size`` values before each position; may be a view."""
        if isinstance(starts := as_slice(positions - size), slice):
            return sliding_window_view(self.values, size)[starts]
        return self.values[self.before(positions, size)]

    def positions(self, rows: np.ndarray) -> np.ndarray:
        """The position of each row."""
        return rows + self.memory * self.data.bounds.searchsorted(rows, "right")

    def locate(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The row, the series and the step of each position, up to the end of its series."""
        which = self.ends.searchsorted(positions)
        steps = self.data.starts[which] + positions - self.firsts[which]
        return positions - self.memory * (which + 1), self.data.series[which], steps

    def fill(
        self,
        origins: np.ndarray,
        forecast: Callable[[np.ndarray, int], np.ndarray],
        reach: int,
        longest: int = MAX_FILL_STEPS,
    ) -> None:
        """Fill, with ``forecast(positions, horizon)``, the holes that affect these origins.

        A forecast reads ``reach`` steps, so holes within that distance form a chain, which is
        filled in order. Each call of ``forecast`` fills the next hole of every chain.
        """
        missing = np.isnan(self.values[: origins[-1]]).nonzero()[0]
        if not len(missing):
            return
        chain = np.cumsum(np.diff(missing, prepend=missing[0]) > reach)
        chain_ends = missing[np.append(np.diff(chain) > 0, True)]
        last_origin = np.append(-1, origins)[origins.searchsorted(chain_ends + reach, "right")]
        needed = missing < last_origin[chain]
        missing, chain = missing[needed], chain[needed]
        if not len(missing):
            return
        is_first = np.diff(missing, prepend=-2) > 1
        into_run = missing - missing[is_first][np.cumsum(is_first) - 1]
        runs = np.flatnonzero(into_run % longest == 0)
        starts, lengths, chain = missing[runs], np.diff(runs, append=len(missing)), chain[runs]
        rounds = np.arange(len(runs)) - chain.searchsorted(chain)
        for now in groups(rounds):
            filled = forecast(starts[now], int(lengths[now].max()))
            used = np.arange(filled.shape[1]) < lengths[now, None]
            self.values[ranges(starts[now], lengths[now])] = filled[used]
