"""What keeps an automatic forecaster sensible through outliers, shifts and changes of noise."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from skts.adjust.bounds import Floor
from skts.adjust.growth import level_off, survey
from skts.adjust.outliers.cleaning import NO_OUTLIERS, Findings, clean, clean_training
from skts.adjust.outliers.domain import Domain
from skts.adjust.outliers.screen import Memory
from skts.adjust.shifts import NO_ERRORS, Shift, Sums, Widened, follow, follow_factors, track
from skts.base.adjustment import Adjustment, Predict, Removal
from skts.clock.grids import WEEK, YEAR
from skts.clock.keys import keyed_index
from skts.distributions import Distribution, Mapped
from skts.history import Data, Panel, Record, Segment
from skts.history.states import boxed
from skts.validation import check_flag

_TAIL_REACH = 6.0
"""How many times further than a forecast its quantiles may go before they level off."""
_BATCH_ROWS = 100_000
"""Series are screened about this many rows at a time, which bounds the work space."""


class Watch(NamedTuple):
    """The state of one series."""

    memory: Memory | None = None
    outliers: np.ndarray = NO_OUTLIERS
    shift: Shift | None = None
    """None if there has been none since the fit."""
    errors: Sums = NO_ERRORS
    largest: float = 0.0
    """The largest size of a value that was not an outlier."""


class _View(NamedTuple):
    """Data as the model sees it, and what to make of its forecasts from some origins."""

    data: Data
    watches: np.ndarray
    offsets: np.ndarray
    factors: np.ndarray
    spreads: np.ndarray
    """The standard deviation of the recent one-step errors; 0 if they are not tracked."""
    limits: np.ndarray
    """The largest size so far, by which a forecast levels off; infinite if it does not."""

    def restore(self, forecast: Distribution) -> Distribution:
        if (self.factors != 1).any():
            forecast = Mapped(forecast, lambda rows, x: x * self.factors[rows, None, None])
        if self.spreads.any():
            forecast = Widened(forecast, self.spreads)
        limits = self.limits[:, None]
        lift = (level_off(forecast.mean + self.offsets[:, None], limits) - forecast.mean)[:, None]
        reach = _TAIL_REACH * limits[:, None]
        return Mapped(forecast, lambda rows, x: level_off(x + lift[rows], reach[rows]))


class _Tracked(NamedTuple):
    """The rows of a series whose errors are tracked."""

    position: int
    """Among the series of the data."""
    set_aside: np.ndarray
    """Each value less what the model saw in its place."""
    offsets: np.ndarray
    shifted: np.ndarray
    """The offset, and whether there has been a shift, before each row and after the last."""


def robustly(
    data: Data, seasons: Sequence[float], outliers: bool, limits_trend: bool = True
) -> list[Adjustment]:
    """The adjustments of an automatic forecaster with these seasons and this ``outliers``."""
    season, *others = [round(period) for period in seasons] or [1]
    if data.layout.times is not None and (seconds := data.layout.times.seconds):
        others += [round(cycle / seconds) for cycle in (WEEK, YEAR)]
    periods = season, *sorted({x for x in others if x > 1} - {season})
    return [Floor(lifts=True), Outliers(periods, check_flag("outliers", outliers), limits_trend)]


def outliers_of(adjustments: Sequence[Adjustment], record: Record) -> pd.Series:
    """The values that a model set aside, by time, given its adjustments and its record."""
    clock = record.history.clock
    watches = next(own for x, own in zip(adjustments, record.state) if isinstance(x, Outliers))
    found = [watch.outliers if watch else NO_OUTLIERS for watch in watches]
    steps, values = np.hstack(found)
    index = clock.grid.keys(steps.astype(np.intp))
    if clock.ids is not None:
        series = np.repeat(np.arange(len(found)), [each.shape[1] for each in found])
        at, times = index.factorize(sort=True)
        index = keyed_index(clock.ids, series, times.rename(index.name), at)
    return pd.Series(values, index, name=record.history.target)


@dataclass
class Outliers(Adjustment[np.ndarray]):
    """The model sees stand-ins for outliers, and no shift that came after its fit.

    A shift that an update confirms is taken off the data and added to the forecasts, since a model
    that has learnt to ignore noise would never follow it. From then on the one-step errors are
    tracked: their mean corrects the forecasts, and intervals are at least as wide as they are. The
    second also holds after a fit to data with no noise. The state is each series' ``Watch``.
    """

    name = "level"
    periods: tuple[int, ...]
    """The first season; then any others, the week and the year, in which real peaks recur."""
    screens: bool = True
    limits_trend: bool = True
    """Whether a trend that was not steady is continued only so far."""
    findings: dict[int, Findings] = field(default_factory=dict)
    """By the number of each series that is screened."""
    noiseless: set[int] = field(default_factory=set)
    unsteady: set[int] = field(default_factory=set)

    def fit(self, data: Data) -> Removal:
        self.findings, self.noiseless, self.unsteady = {}, set(), set()
        parts = list(map(self._clean, Panel.of(data).batches(_BATCH_ROWS)))
        y = parts[0][0] if len(parts) == 1 else np.concatenate([y for y, _ in parts])
        watches = boxed([watch for _, some in parts for watch in some])
        return Removal(replace(data, y=y), state=watches)

    def _clean(self, data: Panel) -> tuple[np.ndarray, list[Watch]]:
        """Screen training data, and note which series have no noise or an unsteady trend."""
        y, watches = data.y.copy(), [Watch()] * len(data.series)
        # More covariates than this would explain any value.
        screened = (data.lengths > 2 * data.X.shape[1]) & self.screens
        if positions := screened.nonzero()[0].tolist():
            training = clean_training(data.only(screened), self.periods)
            y[screened.repeat(data.lengths)] = training.y
            self.findings.update(zip(data.series[screened].tolist(), training.findings))
        largest, noiseless, steady = survey(y, np.array(data.bounds), self.periods[0])
        if positions:
            for i, memory, outliers in zip(positions, training.memories, training.outliers):
                watches[i] = Watch(memory, outliers, None, NO_ERRORS, largest.item(i))
        self.noiseless.update(data.series[noiseless].tolist())
        if self.screens and self.limits_trend and not data.X.shape[1]:
            self.unsteady.update(data.series[~(noiseless | steady)].tolist())
        return y, watches

    def remove(
        self, state: np.ndarray | None, data: Data, origins: np.ndarray, predict: Predict
    ) -> Removal:
        watches = boxed([Watch()] * len(data.series)) if state is None else state.copy()
        if not self.findings and not self.noiseless:
            return Removal(data, state=watches)
        offsets, spreads = np.zeros((2, len(origins)))
        view = _View(data, watches, offsets, offsets + 1, spreads, offsets + np.inf)
        pending: Iterable[int] = range(len(watches))
        if state is not None and np.array_equal(origins, data.bounds[:-1]):
            # The plain forecast has nothing to screen.
            each = list(enumerate(zip(data.series.tolist(), watches.tolist())))
            view.limits[:] = [w.largest if n in self.unsteady else np.inf for _, (n, w) in each]
            pending = [i for i, (n, w) in each if w.shift or n in self.noiseless]
        if pending:
            view = view._replace(data=replace(data, y=data.y.copy()))
            edges = origins.searchsorted(data.bounds)
            found = (self._see(view, data, i, origins, slice(*edges[i : i + 2])) for i in pending)
            if tracked := [each for each in found if each]:
                self._track(view, tracked, origins, predict)
        return Removal(view.data, view.restore, watches)

    def _see(
        self, view: _View, data: Data, i: int, origins: np.ndarray, own: slice
    ) -> _Tracked | None:
        """Write the part of ``view`` for the series at position ``i``, whose origins are ``own``.

        Returns what is needed to track its errors, if they are to be tracked.
        """
        number, series, at = data.series[i], data.segment(i), origins[own] - data.bounds[i]
        y, shifts = view.data.y[data.bounds[i] : data.bounds[i + 1]], np.zeros(len(series))
        watch, tracked, season = view.watches[i], None, self.periods[0]
        if not (len(origins) and np.isnan(y).all()):  # Else it has only steps to forecast.
            watch, y[:], shifts = self._screen(number, series, watch)
        if number in self.unsteady:
            largest = np.fmax.accumulate(np.concatenate([[watch.largest], np.abs(y + shifts)]))
            view.limits[own], watch = largest[at], watch._replace(largest=float(largest[-1]))
        domain = self.findings[number].domain if number in self.findings else Domain()
        shift, confirms = watch.shift, shifts != 0
        if domain.closes and (shift or confirms.any()):
            scales, shift = follow_factors(
                shift or Shift(), series.y, y, confirms, domain.peak, season
            )
            moved = np.minimum(y / np.where(confirms, scales[:-1], scales[1:]), 2 * domain.peak)
            y[:] = np.where(scales[:-1] * scales[1:] == 1, y, domain.conformed(moved, y))
            view.factors[own] = scales[at]
        elif shift or confirms.any() or number in self.noiseless:
            set_aside, moves = series.y - y, np.zeros(len(y) + 1)
            shifted = np.logical_or.accumulate(np.append(bool(shift), confirms))
            if shifted[-1]:
                y += shifts
                moves, shift = follow(shift or Shift(), y, shifts, season)
                y[:] = np.where(moves[1:], domain.conformed(y - moves[1:], y), y)
            tracked = _Tracked(i, set_aside, moves, shifted)
        view.watches[i] = watch if shift is watch.shift else watch._replace(shift=shift)
        return tracked

    def _screen(
        self, number: int, series: Segment, watch: Watch
    ) -> tuple[Watch, np.ndarray, np.ndarray]:
        """The watch after a stretch of one series, its values with stand-ins, and its shifts."""
        findings = self.findings.get(number)
        if findings is None and self.findings and not series.X.shape[1]:  # A new series.
            findings = Findings(self.periods)
        if findings is None or not len(series):
            return watch, series.y, np.zeros(len(series))
        y, shifts, memory, outliers = clean(findings, series, watch.memory, watch.outliers)
        return watch._replace(memory=memory, outliers=outliers), y, shifts

    def _track(
        self, view: _View, tracked: list[_Tracked], origins: np.ndarray, predict: Predict
    ) -> None:
        """Write what the model's one-step errors say about these series into ``view``."""
        seen, errors = view.data, np.full(len(view.data), np.nan)
        counted = np.concatenate(
            [
                seen.bounds[i]
                + np.flatnonzero(
                    ~np.isnan(aside) & (shifted[:-1] | (seen.series[i] in self.noiseless))
                )
                for i, aside, _, shifted in tracked
            ]
        )
        if len(counted):
            errors[counted] = seen.y[counted] - predict(seen, counted, 1)[:, 0]
        edges = origins.searchsorted(seen.bounds)
        for i, set_aside, moves, shifted in tracked:
            first, own = seen.bounds[i], slice(edges[i], edges[i + 1])
            rows = np.flatnonzero(~np.isnan(errors[first : seen.bounds[i + 1]]))
            unseen = set_aside[rows] * (seen.series[i] in self.noiseless)
            means, deviations, sums = track(view.watches[i].errors, errors[first + rows], unseen)
            view.watches[i], at = view.watches[i]._replace(errors=sums), origins[own] - first
            known = rows.searchsorted(at)
            view.offsets[own] = moves[at] + shifted[at] * means[known]
            view.spreads[own] = deviations[known]
