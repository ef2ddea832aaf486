"""Days and weeks by the wall clock, which a clock change moves against the steps of a series.

A *phase* is a step's place in its season by the wall clock, such as the hour of the day.
"""

import numpy as np

from skts.arrays import forward_fill
from skts.clock.grids import DAY, FixedGrid, Grid
from skts.history import Segment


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


def keeps_wall_time(data: Segment, period: int) -> bool:
    """Whether a season follows the wall clock: it does, unless past changes show otherwise."""
    grid = data.layout.times
    if not isinstance(grid, FixedGrid) or grid.zone is None or period == 1:
        return False
    if not is_whole_days(period * grid.seconds):
        return False
    errors = np.abs(wall_errors(data, period)) - np.abs(data.y[period:] - data.y[:-period])
    return bool(np.nansum(errors) <= 0)


def wall_errors(data: Segment, period: int) -> np.ndarray:
    """Each value after the first season, less the last one of its phase."""
    return (
        data.y[period:] - repeat_phases(None, data, np.arange(period, len(data)), 1, period)[:, 0]
    )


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
    return (steps + np.rint(clock_shifts(data.layout.times, steps)).astype(np.intp)) % period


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
