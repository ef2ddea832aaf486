"""What a fitted forecaster holds: its data, and the model's state at each series' last value."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from skts.arrays import NEVER, extent, marked
from skts.clock.keys import in_series, require
from skts.hints import Ids, SeriesId
from skts.history.covariates import Covariates
from skts.history.needs import Needs
from skts.history.segment import Data, Layout, Panel, owners, steps_of
from skts.history.states import put_rows, take_rows
from skts.history.table import Batch, History, OnMissing
from skts.validation import warn


class Request(NamedTuple):
    """Forecasts to make: from each (series, origin) pair, sorted, ``horizon`` steps on."""

    series: np.ndarray
    origins: np.ndarray
    """The first step that each forecast has not seen."""
    horizon: int
    wanted: tuple[np.ndarray, np.ndarray] | None = None
    """The series and steps whose forecasts will be used, if not all."""
    on_missing: OnMissing = "warn"


@dataclass(slots=True)
class Record:
    """The data and the state of a fitted model. It is replaced, never changed.

    Each array has one row for each series.
    """

    history: History
    covariates: Covariates
    first: np.ndarray
    """The first step that the model reads; ``NEVER`` for a series that it does not know."""
    observed_end: np.ndarray
    """The step after the last observed one. ``state`` and ``last_X`` are as of then."""
    state: Any = None
    """None if the model must start again from ``first``."""
    last_X: np.ndarray | None = None
    """The covariates of the last observed step, which fill a hole right after it."""
    fitted_end: np.ndarray | None = None
    """The step after the training data, for the series that ``fit`` saw."""

    @classmethod
    def of_training(
        cls, history: History, data: Panel, needs: Needs
    ) -> tuple["Record", Panel, Panel]:
        """The record of training data; the data that the model reads; and the data it is fitted to.

        The last two differ if covariates are missing. A row that lacks a covariate is not trained
        on, and a series begins with its first full row.
        """
        if not history.columns.names and not needs.past and data.ends_are_observed:
            return cls._of(history, Covariates([], [], [], [], False), data), data, data
        data = _with_values(history, data)
        first, observed_end = data.observed_extent()
        covariates = Covariates.choose(needs, history.columns, data)
        data = replace(data, layout=covariates.layout(data.layout))
        training = data
        if (missing := covariates.fill(data, None)) is not None and not covariates.takes_missing:
            training = _without_incomplete_rows(data, missing, covariates)
            first = training.observed_extent()[0]
        same = training is data
        data = data.between(first, observed_end)
        training = data if same else training.between(*training.observed_extent())
        return cls._of(history, covariates, data), data, training

    @classmethod
    def of_member(cls, data: Panel, needs: Needs) -> "Record":
        """The record of arrays that another forecaster has prepared."""
        covariates = Covariates.of_names(needs, data.layout.names)
        return cls._of(History.of_panel(data), covariates, data.between(*data.observed_extent()))

    def of_other(self, other: Any, series_id: SeriesId) -> "Record":
        """The record of other data under the same model."""
        history = self.history.of_other(other, series_id, self.covariates.static)
        data = _with_values(history, history.whole())
        return self._of(history, self.covariates, data.between(*data.observed_extent()))

    @classmethod
    def _of(cls, history: History, covariates: Covariates, data: Panel) -> "Record":
        if len(data.series) == len(history.clock.ends):
            return cls(history, covariates, data.starts, data.starts + data.lengths)
        first, observed_end = np.full((2, len(history.clock.ends)), NEVER)
        first[data.series], observed_end[data.series] = data.starts, data.starts + data.lengths
        return cls(history, covariates, first, observed_end)

    @property
    def layout(self) -> Layout:
        """What the model's arrays mean."""
        return self.covariates.layout(self.history.layout)

    @property
    def is_lone(self) -> bool:
        """Whether this is one series with no id, whose model reads a Segment."""
        return self.history.clock.ids is None

    def numbers_of(self, ids: Ids) -> np.ndarray:
        """The sorted numbers of these series; for None, of all that have values."""
        if ids is None:
            return (self.first < NEVER).nonzero()[0]
        if (known := self.history.clock.ids) is None:
            raise ValueError("The model was fitted to one series, so leave out series=.")
        is_one = isinstance(ids, tuple) and known.nlevels > 1 and not any(map(is_list_like, ids))
        asked = [ids] if is_one or not is_list_like(ids) else list(ids)
        if not asked or any(np.size(np.array(key, object)) != known.nlevels for key in asked):
            raise ValueError(f"series must be a list of ids, such as {known[:2].tolist()}.")
        numbers = known.get_indexer(pd.Index(asked))
        if (absent := (numbers < 0) | (self.first[numbers] == NEVER)).any():
            raise ValueError(
                f"The model has no values of the series {asked[absent.argmax()]!r}. Its ids are "
                f"such as {known[:2].tolist()}; series_ids_ lists them."
            )
        return np.unique(numbers)

    def view(self, data: Panel) -> Data:
        """``data`` in the form that the model takes."""
        return data.segment(0) if self.is_lone else data

    def state_of(self, data: Panel) -> Any:
        """The state of the series in ``data``."""
        is_all = self.is_lone or len(data.series) == len(self.first)
        return self.state if is_all else take_rows(self.state, data.series)

    def after(self, data: Panel, state: Any) -> "Record":
        """The record once the model has reached the end of ``data``, with this state."""
        size, last_X = len(self.first), data.X.take(data.bounds[1:] - 1, axis=0)
        observed_end = put_rows(self.observed_end, data.series, data.starts + data.lengths, size)
        last_X = put_rows(self.last_X, data.series, last_X, size)
        state = put_rows(self.state, data.series, state, size)
        return replace(self, observed_end=observed_end, state=state, last_X=last_X)

    def data(self, chosen: np.ndarray | None = None) -> Panel:
        """Each series, or each ``chosen`` one, from its first step to its last observed one."""
        stop = (
            self.observed_end if chosen is None else np.where(chosen, self.observed_end, self.first)
        )
        data = self.history.read(self.first, stop, self.layout)
        self.covariates.fill(data, None)
        return data

    def values_at(self, data: Panel, rows: np.ndarray) -> pd.Series:
        """The values in these rows of ``data``, by series and time."""
        index = self.history.clock.index_of(data.series[owners(data, rows)], steps_of(data)[rows])
        return pd.Series(data.y[rows], index, name=self.history.target)

    def with_rows(self, batch: Batch | None) -> "Record":
        """The record as a forecast sees it, given further rows."""
        if batch is None:
            return self
        if batch.y is None and (batch.table is None or not self.covariates.positions):
            clock = self.history.clock.with_keys(batch.rows, batch.placed)
            same = clock is self.history.clock
            return self if same else replace(self, history=replace(self.history, clock=clock))
        revises = (self.history.first_changed(batch) < self.observed_end).any()
        history = self.history.with_rows(batch)
        return replace(self, history=history, state=None if revises else self.state)

    def window(self, request: Request) -> tuple[Any, Panel, np.ndarray]:
        """The state, the data after it, and the row of each origin there."""
        series, origins, horizon = request[:3]
        resumes = self.state is not None and not np.count_nonzero(
            origins < self.observed_end[series]
        )
        begin = self.observed_end if resumes else self.first
        is_last = np.append(series[1:] != series[:-1], True)
        present, stop = series[is_last], origins[is_last] + horizon
        data = self.history.read(begin[present], stop, self.layout, present)
        if not resumes and np.isnan(data.y[data.bounds[:-1]]).any():  # A first value was revised.
            data = data.between(data.observed_extent()[0], data.starts + data.lengths)
        before = None
        if resumes and self.covariates.positions and self.last_X is not None:
            before = self.last_X[data.series]
        missing = self.covariates.fill(data, before)
        if missing is not None and request.on_missing != "ignore":
            self._report_window(request, data, missing)
        return self.state_of(data) if resumes else None, data, data.rows_at(series, origins)

    def _report_window(self, request: Request, data: Panel, missing: np.ndarray) -> None:
        """Warn or raise, as the request says, about the missing covariates that it reads."""
        series, steps = request.wanted or (
            np.repeat(request.series, request.horizon),
            (request.origins[:, None] + np.arange(request.horizon)).ravel(),
        )
        read = steps >= self.first[series]
        asked, own = marked(data.rows_at(series[read], steps[read]), len(data)), steps_of(data)
        last = extent(series, steps, len(self.first))[1]
        checked = self.first if self.last_X is None else self.observed_end
        low, high = (np.repeat(x[data.series], data.lengths) for x in (checked, last))
        is_new = (low <= own) & (own < high)
        holes = self.covariates.relevant_holes(missing, ~np.isnan(data.y), is_new, asked)
        if request.on_missing == "raise":
            unknown = holes & (asked & (own >= self.history.clock.end))[:, None]
            self._refuse_unknown(unknown, missing, data)
        self._report(holes, request.on_missing == "not_passed")

    def _refuse_unknown(self, holes: np.ndarray, missing: np.ndarray, data: Panel) -> None:
        """Raise if a step to forecast lacks a covariate that the model cannot do without."""
        own = self.covariates
        changing = ~np.array(own.past) & [name not in own.static for name in own.names]
        holes = holes & changing
        if own.takes_missing:
            holes &= missing[:, changing].all(axis=1, keepdims=True)
        if holes.any():
            clock, row = self.history.clock, holes.any(axis=1).argmax(keepdims=True)
            time = clock.grid.keys(steps_of(data)[row])[0]
            where = in_series(clock.ids, data.series[owners(data, row)[0]])
            raise ValueError(
                f"X has no value of {own.names_in(holes[row])} at {time}{where}, the first step to "
                "forecast that lacks one. Give X a full row for each step, or shorten the horizon."
                + (where and " To forecast only some series, pass series=.")
            )

    def _report(self, holes: np.ndarray, none_passed: bool) -> None:
        names = self.covariates.names_in(holes)
        # A static covariate that a series never had was reported when the series came.
        excused = self.covariates.static if self.last_X is not None else []
        if demanded := [name for name in names if none_passed and name not in excused]:
            raise ValueError(
                f"The model was fitted with the covariates {demanded}. Pass X with their values "
                "for these steps, or fit without them."
            )
        if names and not self.covariates.takes_missing:
            warn(
                f"The covariates {names} are missing in {holes.any(axis=1).sum()} of the steps "
                "needed, so their latest earlier values are carried forward (or 0, if a series "
                "has none)."
            )

    def updated(self, batch: Batch) -> tuple["Record", Panel, Panel | None]:
        """The record with these observations, and what the model must now run through.

        The first panel continues from the state. The second holds the series that are new or
        revised, from their start, to be run from the initial state.
        """
        history = self.history.updated(batch)
        clock, size = history.clock, len(history.clock.ends)
        unknown = np.full(size - len(self.first), NEVER)
        first, observed_end = (
            np.concatenate([x, unknown]) for x in (self.first, self.observed_end)
        )
        low = history.first_changed(batch)
        low = np.minimum(low, observed_end) if history.zero_filled else low
        restarts = low < observed_end if self.state is not None else np.minimum(low, first) < NEVER
        # A series still begins at its first full row, unless the update has earlier rows.
        begin = np.where(restarts, np.where(low <= first, clock.starts, first), observed_end)
        data = history.read(begin, np.where(restarts | (low < NEVER), clock.ends, begin))
        data.layout, is_restarted = self.covariates.layout(data.layout), restarts[data.series]
        continued, restarted = data, None
        if np.count_nonzero(is_restarted) or not data.ends_are_observed:
            starts, stops = data.observed_extent()
            first[data.series[is_restarted]] = starts[is_restarted]
            empty = data.series[is_restarted & (starts == NEVER)]
            _report_empty(history, empty, first[: len(self.first)].min() == NEVER)
            observed_end[empty] = NEVER
            continued = data.between(
                data.starts, np.where(is_restarted | (stops == NEVER), 0, stops)
            )
            restarted = data.between(starts, np.where(is_restarted, stops, 0))
            self._fill_update(restarted, None, low, batch)
        self._fill_update(continued, self.last_X, low, batch)
        record = replace(self, history=history, first=first, observed_end=observed_end)
        return record, continued, restarted

    def _fill_update(
        self, data: Panel, last_X: np.ndarray | None, changed: np.ndarray, batch: Batch
    ) -> None:
        """Fill the covariates, and report the holes from each series' first ``changed`` step on."""
        before = None if last_X is None else last_X[data.series]
        if (missing := self.covariates.fill(data, before)) is not None:
            is_new = steps_of(data) >= np.repeat(changed[data.series], data.lengths)
            holes = self.covariates.relevant_holes(
                missing, ~np.isnan(data.y), is_new, np.zeros_like(is_new)
            )
            self._report(holes, batch.table is None)


def _with_values(history: History, data: Panel) -> Panel:
    """``data`` without the series that are all NaN."""
    empty = data.observed_extent()[0] == NEVER
    _report_empty(history, data.series[empty], bool(empty.all()))
    return data.only(~empty)


def _report_empty(history: History, series: np.ndarray, are_all: bool) -> None:
    """Warn of series that have no values, or raise if there are no others."""
    if are_all:
        ids = None if history.clock.ids is None else history.ids[series]
        problem = "has no observed values: all are NaN. Check how the data was read."
        require(np.zeros(len(series), bool), ids, problem)
    if len(series):
        warn(
            f"The series {history.ids[series[:5]].tolist()} ({len(series)} in all) have no "
            "observed values: all are NaN. They are left out of forecasts until they get one."
        )


def _without_incomplete_rows(data: Panel, missing: np.ndarray, covariates: Covariates) -> Panel:
    """``data`` with NaN for ``y`` where a covariate was filled, if its series has other rows."""
    firsts, observed = data.bounds[:-1], ~np.isnan(data.y)
    counts = np.cumsum(~missing, axis=0)
    earlier = counts[firsts] - ~missing[firsts]
    begun = counts > np.repeat(earlier, data.lengths, axis=0)
    ever = np.repeat(counts[data.bounds[1:] - 1] > earlier, data.lengths, axis=0)
    # A past covariate is read as lags, whose holes are filled as those of the series are.
    incomplete = (ever & np.where(covariates.past, ~begun, missing)).any(axis=1)
    incomplete &= np.repeat(np.logical_or.reduceat(observed & ~incomplete, firsts), data.lengths)
    if absent := covariates.names_in(~ever):
        warn(f"Some series have no value at all of the covariates {absent}, so 0 stands in for it.")
    return (
        replace(data, y=np.where(incomplete, np.nan, data.y))
        if (incomplete & observed).any()
        else data
    )
