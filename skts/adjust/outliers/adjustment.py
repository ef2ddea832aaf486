"""What keeps an automatic forecaster sensible through outliers and sudden shifts."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from scipy.special import ndtri

from skts.adjust.bounds import Floor
from skts.adjust.growth import largest_so_far, level_off, survey
from skts.adjust.outliers.cleaning import Findings, Screened, clean, clean_training, lone_stand_ins
from skts.adjust.outliers.screen import Memory, Verdicts
from skts.adjust.outliers.shifts import N_FIELDS, without_shifts
from skts.adjust.tracking import Tracking
from skts.arrays import span
from skts.base.adjustment import NO_ORIGINS, Adjustment, Predict, Removal, no_forecasts, rows_read
from skts.clock.grids import WEEK, YEAR
from skts.distributions import Distribution, Mapped, Reshaped
from skts.history import Data, Panel, Record, owners
from skts.validation import check_flag

_TAIL_REACH = 6.0
"""How many times further than a forecast its quantiles may go before they level off."""
_BATCH_ROWS = 100_000
"""Series are screened about this many rows at a time, which bounds the work space."""
_SHIFT_CHANCES = np.array([0.0, 0.04, 1 / 3])
"""The chance that the series has shifted, after so many suspects in a row."""
_UNKNOWN = Findings.blank(1, 0)

State = tuple[np.ndarray, ...]
"""The largest size of a value that was not an outlier; the shifts; and the screen's ``Memory``."""


def robustly(
    data: Data, seasons: Sequence[float], outliers: bool, limits_trend: bool = True, reach: int = 0
) -> list[Adjustment]:
    """The adjustments of an automatic forecaster: the floor, ``Tracking`` and ``Outliers``."""
    return [Floor(lifts=True), Tracking(), screen_for(data, seasons, outliers, limits_trend, reach)]


def screen_for(
    data: Data, seasons: Sequence[float], outliers: bool, limits_trend: bool, reach: int = 0
) -> "Outliers":
    """The screen for these seasons, and for the week and the year of dated data."""
    season, *others = [round(period) for period in seasons] or [1]
    if data.layout.times is not None and (seconds := data.layout.times.seconds):
        others += [round(cycle / seconds) for cycle in (WEEK, YEAR)]
    periods = season, *sorted({x for x in others if x > 1} - {season})
    return Outliers(periods, check_flag("outliers", outliers), limits_trend, reach)


def outliers_of(adjustments: Sequence[Adjustment], record: Record) -> pd.Series:
    """The values that a model set aside, by time, given its adjustments and its record."""
    seen, rows = record.view(data := record.data()), NO_ORIGINS
    for adjustment in adjustments:
        if isinstance(adjustment, Outliers):
            rows = adjustment.rows_set_aside(seen)
            break
        seen = adjustment.remove(None, seen, NO_ORIGINS, no_forecasts).data
    return record.values_at(data, rows)


@dataclass
class Outliers(Adjustment[State]):
    """The model sees stand-ins for outliers, and no sudden shift that came after its fit.

    A shift that an update confirms is taken off the data and added to the forecasts, since it
    would spoil the model's trend and season. Until then, it stretches one end of the intervals.
    If the series has closed days or hours, the shift is a factor, so that they stay at 0.
    """

    name = "level"
    periods: tuple[int, ...]
    """The first season; then any others, the week and the year, in which real peaks recur."""
    screens: bool = True
    limits_trend: bool = True
    """Whether a trend that was not steady is continued only so far."""
    reach: int = 0
    """If not 0, the model reads only so many of the latest values in ``fit``."""
    findings: Findings = _UNKNOWN
    unsteady: np.ndarray = field(default_factory=lambda: np.zeros(1, bool))
    """These two go by the number of each series. The last entry serves any that come later."""
    decided: np.ndarray = field(default_factory=lambda: np.zeros((4, 0)))

    def fit(self, data: Data) -> Removal:
        if not self.screens:
            return Removal(data)
        latest, y = Panel.of(data), data.y.copy()
        series, firsts, size = latest.series, latest.bounds[:-1], latest.series[-1] + 2
        if 0 < self.reach < len(y) and data.lengths.max() > self.reach:
            observed = np.flatnonzero(~np.isnan(y))
            edges = observed.searchsorted(data.bounds)
            firsts = observed[np.maximum(edges[1:] - self.reach, edges[:-1])]
            latest = latest.part(firsts - data.bounds[:-1], data.bounds[1:] - firsts)
        parts = [clean_training(x, self.periods) for x in latest.batches(_BATCH_ROWS)]
        y[span(firsts, latest.lengths)], findings, self.decided, memory = Screened.joined(parts)
        self.findings = Findings.blank(size, data.X.shape[1])
        for table, found in zip(self.findings, findings):
            table[series] = found
        largest, steady = survey(y, np.array(data.bounds), self.periods[0])
        self.unsteady = np.zeros(size, bool)
        self.unsteady[series] = ~steady & (self.limits_trend and not data.X.shape[1])
        state = largest, self._no_shifts(len(largest)), *memory
        return Removal(replace(data, y=y), state=state)

    def rows_set_aside(self, data: Data) -> np.ndarray:
        """The rows of these whole series that are outliers."""
        if not self.screens:
            return NO_ORIGINS
        verdicts = self._screen(data, Memory.blank(len(data.series), self.periods))
        return np.flatnonzero(~np.isnan(lone_stand_ins(verdicts)))

    def _no_shifts(self, size: int) -> np.ndarray:
        return np.zeros((size, N_FIELDS + self.periods[0]))

    def _screen(self, data: Data, memory: Memory) -> Verdicts:
        return clean(self.findings.at(data.series), self.decided, data, self.periods, memory)

    def remove(
        self, state: State | None, data: Data, origins: np.ndarray, predict: Predict
    ) -> Removal:
        if not self.screens:
            return Removal(data)
        size, own = len(data.series), owners(data, origins)
        domain = self.findings.at(data.series).domain
        state = state or (np.zeros(size), self._no_shifts(size), *Memory.blank(size, self.periods))
        largest, offsets, runs = state[0][own], state[1][own, 0], Memory(*state[2:]).run[own]
        if not len(origins) or rows_read(data, origins).any():
            sizes, shifts, *memory = state = tuple(map(np.array, state))
            verdicts = self._screen(data, Memory(*memory))
            seen = np.where(np.isnan(verdicts.stand_ins), data.y, verdicts.stand_ins)
            largest = largest_so_far(sizes, seen + verdicts.shifts, np.array(data.bounds))[origins]
            if shifts[:, 0].any() or verdicts.shifts.any():
                by_row = domain.at(np.arange(size).repeat(data.lengths))
                seen, moves = without_shifts(shifts, data, seen, verdicts, by_row)
                offsets = moves[origins]
            data, runs = replace(data, y=seen), verdicts.runs[origins]
        limits = np.where(self.unsteady.take(data.series[own], mode="clip"), largest, np.inf)

        def restore(forecast: Distribution) -> Distribution:
            closes = domain.peak[own] > 0
            if offsets[closes].any():
                factors = np.exp(offsets * closes)[:, None, None]
                forecast = Mapped(forecast, lambda rows, x: x * factors[rows])
            shifted = level_off(forecast.mean + (offsets * ~closes)[:, None], limits[:, None])
            lift, reach = (shifted - forecast.mean)[:, None], _TAIL_REACH * limits[:, None, None]
            forecast = Mapped(forecast, lambda rows, x: level_off(x + lift[rows], reach[rows]))
            return _in_doubt(forecast, runs, domain.whole[own]) if runs.any() else forecast

        return Removal(data, restore, state)


def _in_doubt(forecast: Distribution, runs: np.ndarray, whole: np.ndarray) -> Distribution:
    """Move one tail as far as the latest suspects would, if they began a shift."""
    edges = -ndtri(_SHIFT_CHANCES[np.count_nonzero(runs, axis=1)])[:, None, None]
    misses = np.where(whole, runs[:, 0].round(), runs[:, 0])[:, None, None]
    misses = misses * (forecast.mean != 0)[:, None]

    def reshape(rows: np.ndarray, values: np.ndarray, scores: np.ndarray) -> np.ndarray:
        return values + misses[rows] * (np.sign(misses[rows]) * scores > edges[rows])

    return Reshaped(forecast, forecast.mean, reshape)
