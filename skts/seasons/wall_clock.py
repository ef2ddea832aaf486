"""Days and weeks by the wall clock, which a clock change moves against the steps of a series.

A *phase* is a step's place in its season by the wall clock, such as the hour of the day.
"""

from collections.abc import Sequence

import numpy as np

from skts.arrays import forward_fill
from skts.clock.grids import DAY, FixedGrid, Grid
from skts.history import Data, Segment, owners, steps_of


def is_whole_days(seconds: float) -> bool:
    """Whether a season of this length is one that a clock change moves."""
    return seconds > 0 and seconds % DAY == 0


def clock_shifts(grid: Grid | None, steps: np.ndarray) -> np.ndarray:
    """How many steps the wall clock has been put forward since step 0; all 0 without a zone."""
    if not isinstance(grid, FixedGrid) or grid.zone is None:
        return np.zeros(len(steps))
    times = grid.keys(np.append(0, steps))
    ahead = times.tz_localize(None).values - times.tz_convert(None).values
    return (ahead[1:] - ahead[0]) / grid.step


def whole_shifts(grid: Grid | None, steps: np.ndarray) -> np.ndarray:
    """``clock_shifts`` in whole steps, for steps that may repeat, as a panel's do."""
    shifts = clock_shifts(grid, np.arange(first := steps.min(), steps.max() + 1))
    return np.floor(shifts + 0.5).astype(np.intp)[steps - first]


def keeps_wall_time(data: Data, periods: Sequence[float]) -> bool:
    """Whether days follow the wall clock. They do, unless past clock changes show otherwise."""
    grid = data.layout.times
    if not isinstance(grid, FixedGrid) or grid.zone is None:
        return False
    days = [round(x) for x in periods if x > 1 and is_whole_days(x * grid.seconds)]
    if not days:
        return False
    lag, shifts = days[0], whole_shifts(grid, steps_of(data))
    rows = lag + np.flatnonzero(shifts[lag:] != shifts[:-lag])
    rows = rows[rows - 2 * lag > data.bounds[owners(data, rows)]]
    moves = np.diff(data.y, prepend=np.nan) / (np.nanmax(np.abs(data.y)) or 1.0)
    absolute, local = rows - lag, rows - lag + shifts[rows - lag] - shifts[rows]
    gains = np.abs(moves[rows] - moves[absolute]) - np.abs(moves[rows] - moves[local])
    return bool(np.nansum(gains) >= -np.sqrt(np.nansum(gains**2)))


def wall_errors(data: Segment, period: int) -> np.ndarray:
    """Each value less the last one of its phase; NaN in the first season."""
    repeated = repeat_phases(None, data, np.arange(period, len(data)), 1, period)[:, 0]
    return data.y - np.append(np.full(period, np.nan), repeated)


def last_of_each_phase(earlier: np.ndarray | None, data: Segment, period: int) -> np.ndarray:
    """The latest value of each phase after ``data``, given those before it."""
    phases = _phases(data, period)
    return _look_up(earlier, data.y, phases, np.arange(period), np.array(len(data)), period)


def repeat_phases(
    earlier: np.ndarray | None, data: Segment, origins: np.ndarray, horizon: int, period: int
) -> np.ndarray:
    """For each origin and step ahead, the latest value of that phase before the origin."""
    phases, origins = _phases(data, period), origins[:, None]
    return _look_up(earlier, data.y, phases, phases[origins + np.arange(horizon)], origins, period)


def _phases(data: Segment, period: int) -> np.ndarray:
    steps = data.start + np.arange(len(data))
    return (steps + whole_shifts(data.layout.times, steps)) % period


def _look_up(
    earlier: np.ndarray | None,
    y: np.ndarray,
    phases: np.ndarray,
    wanted: np.ndarray,
    origins: np.ndarray,
    period: int,
) -> np.ndarray:
    if earlier is None:  # A phase that the first season lacks takes the value before it.
        earlier = np.roll(forward_fill(y[:period]), phases[0])
    rows, size = np.flatnonzero(~np.isnan(y)), len(y) + 1
    keys = np.append(-1, np.sort(phases[rows] * size + rows))
    phase, row = np.divmod(keys[keys.searchsorted(wanted * size + origins) - 1], size)
    return np.where(phase == wanted, y.take(row, mode="clip"), earlier[wanted])
