"""What keeps an automatic forecaster sensible through outliers, shifts and changes of noise."""

from collections.abc import Iterable
from copy import copy
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from skts.base import BaseForecaster
from skts.base.signs import advance_signs, floors
from skts.clock.grids import WEEK, YEAR
from skts.clock.keys import keyed_index
from skts.distributions import Distribution, Mapped, floored
from skts.forecasters.domain import Domain
from skts.forecasters.growth import level_off, survey
from skts.forecasters.outliers import NO_OUTLIERS, Findings, clean, clean_training
from skts.forecasters.screen import Memory
from skts.forecasters.seasons import check_seasons
from skts.forecasters.tracking import NO_ERRORS, Shift, Sums, Widened, follow, follow_factors, track
from skts.history import Data, Panel, Record, Segment
from skts.history.states import boxed
from skts.validation import check_choice

_NO_STATE = None, None, None
_TAIL_REACH = 6.0
"""How many times further than a forecast its quantiles may go before they level off."""
_BATCH_ROWS = 100_000
"""Series are screened about this many rows at a time, which bounds the work space."""
_MAX_STORED = 100_000
"""The bytes of state that are stored, beyond as many as the data takes."""


class Watch(NamedTuple):
    """What is known of one series, beside the state of the model."""

    memory: Memory | None = None
    outliers: np.ndarray = NO_OUTLIERS
    shift: Shift | None = None
    """None if there has been none since the fit."""
    errors: Sums = NO_ERRORS
    largest: float = 0.0
    """The largest size of a value that was not an outlier."""


class View(NamedTuple):
    """Data as the model sees it, and what to make of its forecasts from some origins."""

    data: Any
    watches: np.ndarray
    offsets: np.ndarray
    factors: np.ndarray
    spreads: np.ndarray
    """The standard deviation of the recent one-step errors; 0 if they are not tracked."""
    limits: np.ndarray
    """The largest size so far, by which a forecast levels off; infinite if it does not."""


class _Tracked(NamedTuple):
    """The rows of a series whose errors are tracked."""

    position: int
    """Among the series of the data."""
    set_aside: np.ndarray
    """Each value less what the model saw in its place."""
    offsets: np.ndarray
    shifted: np.ndarray
    """The offset, and whether there has been a shift, before each row and after the last."""


class Robust(BaseForecaster):
    """The base of the automatic forecasters, which have ``outliers`` and ``season_length``.

    A subclass supplies *the model*, as ``_fit_clean``, ``_advance_clean``, ``_forecast_clean`` and
    ``_distribution_clean``. By default those are the plain methods of its later bases.

    The model sees stand-ins for outliers. A shift that an update confirms is taken off its data
    and added to its forecasts, since a model that has learnt to ignore noise would never follow
    it. From then on its one-step errors are tracked: their mean corrects the forecasts, and
    intervals are at least as wide as they are. The second also holds after a fit to data with no
    noise. A series that has never been negative is not forecast negative.

    The state is each series' ``Watch``, its sign, and the model's state.
    """

    outliers: bool
    season_length: Any
    _findings: dict[int, Findings]
    """By the number of each series that is screened."""
    _noiseless: set[int]
    _unsteady: set[int]
    """The series whose trend is continued only so far."""

    @property
    def _chooses_trend(self) -> bool:
        """False if the user has said what the trend is, which is then continued as it is."""
        return True

    @property
    def outliers_(self) -> pd.Series:
        """The values that were set aside, by time, those of updates included."""
        record = self._fitted_record()
        clock = record.history.clock
        found = [watch.outliers if watch else NO_OUTLIERS for watch in record.state[0]]
        steps, values = np.hstack(found)
        index = clock.grid.keys(steps.astype(np.intp))
        if clock.ids is not None:
            series = np.repeat(np.arange(len(found)), [each.shape[1] for each in found])
            at, times = index.factorize(sort=True)
            index = keyed_index(clock.ids, series, times.rename(index.name), at)
        return pd.Series(values, index, name=record.history.target)

    def __getstate__(self) -> dict[str, Any]:
        """A state far larger than the data, as ARIMA's for a long season, is not stored."""
        lean = copy(self)
        if (record := vars(self).get("_record")) and _is_bulky(record.state, record.data()):
            lean._record = replace(record, state=None)
        if (trained := vars(self).get("_trained_on")) and _is_bulky(trained[1], trained[0]):
            lean._trained_on = trained[0], None
        return BaseForecaster.__getstate__(lean)

    def _fitted_record(self) -> Record:
        record = super()._fitted_record()
        if record.state is None:
            data = record.data()
            self._record = record.after(data, self._advance(None, record.view(data)))
        return self._record

    def _fit_clean(self, data: Any) -> Any:
        return super()._fit(data)

    def _advance_clean(self, state: Any, data: Any) -> Any:
        return super()._advance(state, data)

    def _forecast_clean(
        self, state: Any, data: Any, origins: np.ndarray, horizon: int
    ) -> np.ndarray:
        return super()._forecast(state, data, origins, horizon)

    def _distribution_clean(
        self, state: Any, data: Any, origins: np.ndarray, horizon: int
    ) -> Distribution:
        return super()._distribution(state, data, origins, horizon)

    def _fit(self, data: Data) -> tuple:
        check_choice("outliers", self.outliers, (True, False))
        self._findings, self._noiseless, self._unsteady = {}, set(), set()
        periods = self._periods(data)
        parts = [self._clean(batch, periods) for batch in Panel.of(data).batches(_BATCH_ROWS)]
        y = parts[0][0] if len(parts) == 1 else np.concatenate([y for y, _ in parts])
        state = self._fit_clean(replace(data, y=y))
        watches = boxed([watch for _, some in parts for watch in some])
        return watches, advance_signs(None, data), state

    def _clean(self, data: Panel, periods: list[int]) -> tuple[np.ndarray, list[Watch]]:
        """Screen training data, and note which series have no noise or an unsteady trend."""
        y, watches = data.y.copy(), [Watch()] * len(data.series)
        # More covariates than this would explain any value.
        screened = (data.lengths > 2 * data.X.shape[1]) & self.outliers
        if positions := screened.nonzero()[0].tolist():
            training = clean_training(data.only(screened), periods)
            y[screened.repeat(data.lengths)] = training.y
            self._findings.update(zip(data.series[screened].tolist(), training.findings))
        largest, noiseless, steady = survey(y, np.array(data.bounds), periods[0])
        if positions:
            for i, memory, outliers in zip(positions, training.memories, training.outliers):
                watches[i] = Watch(memory, outliers, None, NO_ERRORS, largest.item(i))
        self._noiseless.update(data.series[noiseless].tolist())
        if self.outliers and self._chooses_trend and not data.X.shape[1]:
            self._unsteady.update(data.series[~(noiseless | steady)].tolist())
        return y, watches

    def _periods(self, data: Data) -> list[int]:
        """The first season; then any others, the week and the year, in which real peaks recur."""
        given = self.season_length
        seasons = [data.layout.season_length()] if given is None else check_seasons(given)
        season, *others = [round(period) for period in seasons] or [1]
        if data.layout.times is not None and (seconds := data.layout.times.seconds):
            others += [round(cycle / seconds) for cycle in (WEEK, YEAR)]
        return [season, *sorted({x for x in others if x > 1} - {season})]

    def _advance(self, state: Any, data: Data) -> tuple:
        view, (_, signs, own) = self._view(state, data, np.zeros(0, np.intp)), state or _NO_STATE
        return view.watches, advance_signs(signs, data), self._advance_clean(own, view.data)

    def _forecast(self, state: Any, data: Data, origins: np.ndarray, horizon: int) -> np.ndarray:
        _, signs, own = state or _NO_STATE
        view = self._view(state, data, origins)
        mean = self._forecast_clean(own, view.data, origins, horizon)
        mean = mean * view.factors[:, None] + view.offsets[:, None]
        if not self._unsteady and mean.min() >= 0:
            return mean
        return np.maximum(
            level_off(mean, view.limits[:, None]), floors(signs, data, origins)[:, None]
        )

    def _distribution(
        self, state: Any, data: Data, origins: np.ndarray, horizon: int
    ) -> Distribution:
        view, (_, signs, own) = self._view(state, data, origins), state or _NO_STATE
        result = self._distribution_clean(own, view.data, origins, horizon)
        if (view.factors != 1).any():
            result = Mapped(result, lambda rows, values: values * view.factors[rows, None, None])
        if view.spreads.any():
            result = Widened(result, view.spreads)
        # The distribution moves with its forecast, so one that rests on the floor keeps a width.
        floor, limits = floors(signs, data, origins), view.limits[:, None]
        mean = np.maximum(level_off(result.mean + view.offsets[:, None], limits), floor[:, None])
        lift, reach = (mean - result.mean)[:, None], _TAIL_REACH * limits[:, None]
        result = Mapped(result, lambda rows, values: level_off(values + lift[rows], reach[rows]))
        return floored(result, floor)

    def _view(self, state: Any, data: Data, origins: np.ndarray) -> View:
        """Screen the data, track the errors, and say how to correct each origin's forecast."""
        watches = boxed([Watch()] * len(data.series)) if state is None else state[0].copy()
        offsets, spreads = np.zeros((2, len(origins)))
        view = View(data, watches, offsets, offsets + 1, spreads, offsets + np.inf)
        if not self._findings and not self._noiseless:
            return view
        pending: Iterable[int] = range(len(watches))
        if state and len(origins) == len(watches) and (origins == data.bounds[:-1]).all():
            # The plain forecast has nothing to screen.
            each = list(enumerate(zip(data.series.tolist(), watches.tolist())))
            view.limits[:] = [w.largest if n in self._unsteady else np.inf for _, (n, w) in each]
            pending = [i for i, (n, w) in each if w.shift or n in self._noiseless]
            if not pending:
                return view
        view, edges = (
            view._replace(data=replace(data, y=data.y.copy())),
            origins.searchsorted(data.bounds),
        )
        found = [self._see(view, data, i, origins, slice(edges[i], edges[i + 1])) for i in pending]
        tracked = [each for each in found if each]
        for (i, set_aside, moves, shifted), (rows, errors) in zip(
            tracked, self._errors(state, view.data, tracked)
        ):
            unseen = set_aside[rows] * (data.series[i] in self._noiseless)
            means, deviations, sums = track(watches[i].errors, errors, unseen)
            watches[i], own = watches[i]._replace(errors=sums), slice(edges[i], edges[i + 1])
            at = origins[own] - data.bounds[i]
            known = rows.searchsorted(at)
            offsets[own], spreads[own] = moves[at] + shifted[at] * means[known], deviations[known]
        return view

    def _see(
        self, view: View, data: Data, i: int, origins: np.ndarray, own: slice
    ) -> _Tracked | None:
        """Write the part of ``view`` for the series at position ``i``, whose origins are ``own``.

        Returns what is needed to track its errors, if they are to be tracked.
        """
        number, series, at = data.series[i], data.segment(i), origins[own] - data.bounds[i]
        y, shifts = view.data.y[data.bounds[i] : data.bounds[i + 1]], np.zeros(len(series))
        watch, tracked = view.watches[i], None
        if not (len(origins) and np.isnan(y).all()):  # Else it has only steps to forecast.
            watch, y[:], shifts = self._screen(number, series, watch)
        if number in self._unsteady:
            largest = np.fmax.accumulate(np.concatenate([[watch.largest], np.abs(y + shifts)]))
            view.limits[own], watch = largest[at], watch._replace(largest=float(largest[-1]))
        domain = self._findings[number].domain if number in self._findings else Domain()
        shift, confirms = watch.shift, shifts != 0
        if domain.closes and (shift or confirms.any()):
            scales, shift = follow_factors(
                shift or Shift(), series.y, y, confirms, domain.peak, self._season
            )
            moved = np.minimum(y / np.where(confirms, scales[:-1], scales[1:]), 2 * domain.peak)
            y[:] = np.where(scales[:-1] * scales[1:] == 1, y, domain.conformed(moved, y))
            view.factors[own] = scales[at]
        elif shift or confirms.any() or number in self._noiseless:
            set_aside, moves = series.y - y, np.zeros(len(y) + 1)
            shifted = np.logical_or.accumulate(np.append(bool(shift), confirms))
            if shifted[-1]:
                y += shifts
                moves, shift = follow(shift or Shift(), y, shifts, self._season)
                y[:] = np.where(moves[1:], domain.conformed(y - moves[1:], y), y)
            tracked = _Tracked(i, set_aside, moves, shifted)
        view.watches[i] = watch if shift is watch.shift else watch._replace(shift=shift)
        return tracked

    @property
    def _season(self) -> int:
        return next(iter(self._findings.values())).periods[0]

    def _screen(
        self, number: int, series: Segment, watch: Watch
    ) -> tuple[Watch, np.ndarray, np.ndarray]:
        """The watch after a stretch of one series, its values with stand-ins, and its shifts."""
        findings = self._findings.get(number)
        if findings is None and self._findings and not series.X.shape[1]:  # A new series.
            findings = Findings(next(iter(self._findings.values())).periods)
        if findings is None or not len(series):
            return watch, series.y, np.zeros(len(series))
        y, shifts, memory, outliers = clean(findings, series, watch.memory, watch.outliers)
        return watch._replace(memory=memory, outliers=outliers), y, shifts

    def _errors(
        self, state: Any, seen: Data, tracked: list[_Tracked]
    ) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each tracked series, the rows whose one-step errors count, and those errors."""
        each, errors = [], seen.y.copy() if tracked else seen.y
        for stretch in tracked:
            number, first = seen.series[stretch.position], seen.bounds[stretch.position]
            counts = ~np.isnan(stretch.set_aside) & (
                stretch.shifted[:-1] | (number in self._noiseless)
            )
            counts[: self._warmups(number) if state is None else 0] = False
            each.append((first, np.flatnonzero(counts)))
        if any(len(rows) for _, rows in each):
            origins = np.concatenate([first + rows for first, rows in each])
            errors[origins] -= self._forecast_clean(state and state[2], seen, origins, 1)[:, 0]
        return [(rows, errors[first + rows]) for first, rows in each]


def _is_bulky(state: Any, data: Data) -> bool:
    def size(part: Any) -> int:
        return (
            sum(map(size, part)) if isinstance(part, (list, tuple)) else getattr(part, "nbytes", 0)
        )

    return size(state and state[2]) > _MAX_STORED + data.y.nbytes + data.X.nbytes
