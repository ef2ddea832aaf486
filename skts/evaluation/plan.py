"""Which origins a backtest has, and when it refits."""

import datetime as dt
from dataclasses import dataclass
from numbers import Integral
from typing import TypeAlias

import numpy as np
import pandas as pd

from skts.clock import Clock
from skts.validation import MAX_CELLS, check_cells, check_int

Initial: TypeAlias = int | str | dt.date | np.datetime64 | pd.Period | None
"""The steps up to the first cutoff, or its time."""


@dataclass(slots=True)
class Plan:
    """The origins of a backtest, and its checked options.

    An origin is given as the first step that a forecast has not seen. Its cutoff is the one before.
    """

    times: pd.Index
    """The time, label or number of each step."""
    origins: np.ndarray
    horizon: int
    stride: int
    gap: int
    per_fit: int
    """How many consecutive origins use one fit."""
    window: int
    """The most steps that a fit trains on."""

    @classmethod
    def of(
        cls,
        clock: Clock,
        horizon: int,
        initial: Initial,
        stride: int,
        gap: int,
        refit: int | str,
        window: int | None,
    ) -> "Plan":
        """Check the user's options against the data."""
        horizon, stride = check_int("horizon", horizon), check_int("stride", stride)
        gap, size = check_int("gap", gap, 0), clock.end
        if size > 2 * (clock.ends - clock.starts).sum():
            raise ValueError("The series lie far apart, with no rows between. Is a time mistyped?")
        times = (clock.times or clock.labels or clock.grid).span(0, size)
        first = _first_origin(times, initial)
        origins = np.arange(first, size - gap - horizon + 1, stride)
        if not len(origins):
            raise ValueError(
                f"A backtest needs at least initial + gap + horizon = {first + gap + horizon} "
                f"steps, but the data has {size}. Lower one of them."
            )
        check_cells("The backtest", 8 * len(clock.starts) * len(origins) * (gap + horizon))
        window = size if window is None else check_int("window", window, 1, MAX_CELLS)
        return cls(times, origins, horizon, stride, gap, _per_fit(refit, len(origins)), window)

    @property
    def last_step(self) -> int:
        """How many steps after its cutoff a forecast ends."""
        return self.gap + self.horizon

    def blocks(self) -> list[np.ndarray]:
        """The origins of each fit."""
        firsts = range(0, len(self.origins), self.per_fit)
        return [self.origins[first : first + self.per_fit] for first in firsts]

    def can_forecast(self, clock: Clock, origins: np.ndarray) -> np.ndarray:
        """For each series and origin, whether it has begun and has a step left to forecast."""
        return (clock.starts[:, None] < origins) & (origins + self.gap < clock.ends[:, None])


def _first_origin(times: pd.Index, initial: Initial) -> int:
    if initial is None:
        return max(len(times) // 2, 1)
    if not isinstance(initial, str | dt.date | np.datetime64 | pd.Period):
        return check_int("initial", initial, 1, MAX_CELLS)
    if times.dtype.kind in "iu":
        raise ValueError(f"initial={initial!r} needs times, but the data has none. Give a number.")
    try:
        last = initial if isinstance(initial, str | pd.Period) else pd.Timestamp(initial)
        origin = times.slice_locs(end=last)[1]
    except (TypeError, KeyError, ValueError) as error:
        raise ValueError(
            f"initial must be a number of steps, or a time like {times[0]}; got {initial!r}."
        ) from error
    if not origin:
        raise ValueError(f"initial={initial!r} is before the data, which begins at {times[0]}.")
    return int(origin)


def _per_fit(refit: object, n_origins: int) -> int:
    if isinstance(refit, str) and refit in ("never", "always"):
        refit = refit == "always"
    if not isinstance(refit, Integral | np.bool_) or int(refit) < 0:
        raise ValueError(
            "refit must be False ('never'), True ('always') or the number of cutoffs between "
            f"fits; got {refit!r}."
        )
    return int(refit) or n_origins
