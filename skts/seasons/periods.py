"""The periods that a frequency suggests or a user names, and where a step is in each."""

from collections.abc import Sequence
from numbers import Real

import numpy as np
import pandas as pd

from skts.clock.grids import DAY, WEEK, Grid, OffsetGrid, cycle_of
from skts.seasons.wall_clock import clock_shifts, is_whole_days
from skts.validation import MAX_HORIZON, as_list

_YEAR = 365.2425 * DAY
_CYCLES = (60, 3600, DAY, WEEK, _YEAR)


def suggested_seasons(grid: Grid | None) -> list[float]:
    """The periods of up to three calendar cycles, shortest first; whole ones are ints.

    Hourly data has a day, a week and a year, daily data a week and a year, and monthly data a year.
    """
    if grid is None:
        return []
    seconds = grid.seconds
    if isinstance(grid, OffsetGrid) or not 1 <= seconds <= 2 * WEEK:
        return [grid.season] if grid.season > 1 else []
    cycles = [cycle for cycle in _CYCLES if cycle >= min(cycle_of(seconds), _YEAR)][:3]
    return check_seasons([round(cycle / seconds, 2) for cycle in cycles if cycle >= 2 * seconds])


def check_seasons(season_length: object) -> list[float]:
    """Read one period or a list of them into increasing periods; 1 stands for no season."""
    periods = as_list(season_length)
    for period in periods:
        number = isinstance(period, Real) and not isinstance(period, bool)
        if not (number and (period == 1 or 2 <= period <= MAX_HORIZON)):
            raise ValueError(
                f"season_length must be 1, a number from 2 to {MAX_HORIZON:,}, or a list of such "
                f"numbers, as in [7, 365.25]; got {season_length!r}."
            )
    return sorted({float(period) if period % 1 else int(period) for period in periods} - {1})


def estimable_seasons(y: np.ndarray, periods: Sequence[float]) -> list[float]:
    """The periods of which ``y`` spans two cycles, with enough values to compare the cycles."""
    known = ~np.isnan(y)
    return [
        period
        for period in periods
        if len(y) >= 2 * int(period)
        and np.count_nonzero(known[round(period) :] & known[: -round(period)]) >= max(period / 8, 2)
    ]


def positions(
    grid: Grid | None, steps: np.ndarray, periods: Sequence[float], local: bool = True
) -> np.ndarray:
    """How many cycles of each season have passed at each step, shape (n_periods, n_steps).

    A year follows the calendar, so that a date keeps its place in leap years. With ``local``, days
    and weeks of a zoned series follow the wall clock.
    """
    seconds = 0.0 if grid is None else grid.seconds
    shifted = steps + clock_shifts(grid, steps) if local else steps
    result = np.empty((len(periods), len(steps)))
    for row, period in enumerate(periods):
        if grid is not None and period % 1 and abs(period * seconds / _YEAR - 1) < 2e-4:
            result[row] = _years(grid.keys(steps))
        else:
            result[row] = (shifted if is_whole_days(period * seconds) else steps) / period
    return result


def _years(times: pd.Index) -> np.ndarray:
    """The share of its year that has passed at each time, with 29 February squeezed in."""
    stamps = times.to_timestamp() if isinstance(times, pd.PeriodIndex) else times
    walls = stamps.tz_localize(None).values
    years = walls.astype("M8[Y]")
    days = (walls - years) / np.timedelta64(1, "D")
    leap = (years + np.timedelta64(1, "Y")).astype("M8[D]") - years > np.timedelta64(365, "D")
    return (days - leap * np.clip((days - 58) / 2, 0, 1)) / 365
