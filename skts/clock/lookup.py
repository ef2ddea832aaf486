"""A lookup table as a grid: for ``freq="rows"``, and for integer labels kept beside times."""

from typing import Any

import numpy as np
import pandas as pd

from skts.arrays import Tape
from skts.clock.grids import WEEK, YEAR, Grid, check_same_kind, cycle_of, instants


class LookupGrid(Grid):
    """Remembers the step of each key seen so far.

    Later keys are ``stride`` apart for each step. With no stride, each is simply the next step.
    ``like`` is an empty index or array of the keys' type.
    """

    def __init__(self, like: pd.Index, known: Tape, known_steps: Tape, stride: int | None) -> None:
        self.like, self.known, self.known_steps, self.spacing = like, known, known_steps, stride

    @classmethod
    def of(cls, keys: pd.Index, steps: np.ndarray, stride: int | None) -> "LookupGrid":
        """The grid of these increasing keys, which lie at these steps."""
        return cls(keys[:0].copy(), Tape(np.array(_comparable(keys))), Tape(steps), stride)

    def __str__(self) -> str:
        return "the rows that fit was given; if this is a shuffled split, use TimeSeriesSplit"

    @property
    def season(self) -> int:
        """The rows in the natural cycle, if most rows have a counterpart that many rows later."""
        if not isinstance(self.like, pd.DatetimeIndex | pd.PeriodIndex) or self.known.size < 3:
            return 1
        times: Any = self.keys(np.arange(min(self.known.size, 2000)))
        stamps = times.to_timestamp() if isinstance(times, pd.PeriodIndex) else times
        local = stamps.tz_localize(None).values.astype("M8[ms]")
        seconds = np.sort(local - local[0]) / np.timedelta64(1, "s")
        spacing = float(np.median(np.diff(seconds)))
        cycle = cycle_of(1.05 * spacing)  # Readings that come a little early are still daily.
        # Weeks and retail months keep to a year of 52 weeks.
        rows = seconds.searchsorted(seconds + min(cycle, 52 * WEEK) - spacing / 2)
        inside = np.flatnonzero(rows < len(seconds))
        if not cycle or not len(inside) or spacing > YEAR:
            return 1
        season = max(int(np.median(rows[inside] - inside)), 1)
        recurs = np.abs(seconds[season:] - seconds[:-season] - cycle) < spacing / 2
        return season if recurs.mean() > 2 / 3 else 1

    def measure(self, keys: pd.Index) -> tuple[np.ndarray, np.ndarray]:
        if isinstance(self.like, pd.DatetimeIndex):
            check_same_kind(keys, self.like.tz)
        values = _comparable(keys)
        last, last_step = self.known.chunks[-1][-1], self.known_steps.chunks[-1][-1]
        later = values > last
        steps, off = np.full(len(values), -1), np.zeros(len(values), bool)
        if self.spacing is None:
            steps[later] = last_step + 1 + np.unique(values[later], return_inverse=True)[1]
        else:
            ahead, rest = np.divmod(values[later] - last, self.spacing)
            steps[later], off[later] = last_step + ahead, rest != 0
        if (inside := ~later & (values >= self.known.chunks[0][0])).any():
            start = self.known.size - len(self.known.chunks[-1])
            start = start if values[inside].min() >= self.known.chunks[-1][0] else 0
            known = self.known.read(start)
            found = known.searchsorted(values[inside])
            steps[inside] = self.known_steps.read(start)[found]
            off[inside] = known[found] != values[inside]
        return steps, off

    def keys(self, steps: np.ndarray) -> pd.Index:
        if steps.max() >= self.known.size:
            raise ValueError("With freq='rows' the times of later steps are unknown. Pass X.")
        values = self.known.read(steps.min())[steps - steps.min()]
        if isinstance(self.like, pd.PeriodIndex):
            return pd.PeriodIndex.from_ordinals(values, freq=self.like.freq, name=self.like.name)
        index = pd.Index(values, name=getattr(self.like, "name", None))
        zone = getattr(self.like, "tz", None)
        return index if zone is None else index.tz_localize("UTC").tz_convert(zone)

    def span(self, start: int, stop: int) -> pd.Index:
        return self.keys(np.arange(start, stop))

    def extended(self, keys: pd.Index, steps: np.ndarray) -> Grid:
        order = np.argsort(steps)
        values, steps = _comparable(keys)[order], steps[order]
        later = steps > self.known_steps.chunks[-1][-1]
        values, steps = values[later], steps[later]
        if not len(values) or values[0] <= self.known.chunks[-1][-1] or (
            values[1:] <= values[:-1]
        ).any():  # fmt: skip
            return self
        known, known_steps = self.known.append(values), self.known_steps.append(steps)
        return LookupGrid(self.like, known, known_steps, self.spacing)


def _comparable(keys: pd.Index) -> np.ndarray:
    if isinstance(keys, pd.DatetimeIndex):
        return instants(keys)
    return keys.asi8 if isinstance(keys, pd.PeriodIndex) else keys
