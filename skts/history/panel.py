"""The record of many series in long format."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from skts.arrays import forward_fill, marked, ranges
from skts.clock import Columns, Rows, long, read_target
from skts.clock.grids import Grid
from skts.clock.ledger import Ledger
from skts.clock.long import NEVER, extent
from skts.history.batch import check_timeless, on_steps, read_weight
from skts.history.covariates import Covariates
from skts.history.log import Entries, Log, lay_out
from skts.history.segment import Layout, Panel, steps_of
from skts.validation import MAX_HORIZON, check_cells


@dataclass(slots=True)
class PanelRecord:
    """What :class:`SeriesRecord` is to one series. The arrays have one row for each id."""

    ids: pd.Index
    grid: Grid
    columns: Columns
    covariates: Covariates
    layout: Layout
    log: Log
    pending: Entries
    """The entries from ``settled`` on, kept apart so that a forecast need not read the log."""
    start: np.ndarray
    end: np.ndarray
    first: np.ndarray
    settled: np.ndarray
    state: Any = None
    last_X: Any = None

    @classmethod
    def fit(cls, model: Any, X: Any, y: Any, sample_weight: Any = None) -> "PanelRecord":
        """Read the training data, and fit ``model`` to it."""
        values, target = read_target(y)
        rows, labels = long.read_long(X, y, model._series_id)
        columns, table = Columns.fit(model, rows, model._series_id)
        check_timeless(model, rows, columns)
        series, ids = long.number_series(labels)
        grid, steps, order = long.place_long(rows, series, ids, model._freq)
        entries = Entries(series, steps, table.copy(), values.copy())
        weight = None if sample_weight is None else read_weight(sample_weight, rows.size)
        if order is not None:
            entries, weight = entries.take(order), None if weight is None else weight[order]
        del series, steps, order
        longest = np.argsort(np.bincount(entries.series))[-3:]
        samples = [slice(*entries.series.searchsorted([at, at + 1])) for at in longest]
        covariates = Covariates.choose(model, columns, entries.table, entries.y, target, samples)
        layout = covariates.layout(None if rows.times is None else grid, target, columns)
        record = cls._of_entries(entries, ids, grid, columns, covariates, layout)
        record._require(record.first < NEVER, "has no observed values. Drop it.")
        data, offsets = record._panel([entries], record.first, record.settled)
        if weight is not None:
            kept = ~np.isnan(entries.y)
            at = offsets[entries.series[kept]] + entries.steps[kept]
            data.weight = on_steps(weight[kept], at, len(data))
        return record._fitted_to(model, covariates.complete(data))

    @classmethod
    def of_segment(cls, model: Any, data: Panel) -> "PanelRecord":
        """Fit ``model`` to arrays that another forecaster has prepared."""
        layout, series = data.layout, np.repeat(data.series, np.diff(data.bounds))
        record = cls._of_entries(
            Entries(series, steps_of(data), data.X, data.y),
            data.ids,
            layout.times or Grid(),
            Columns(layout.names, layout.categories, time_name=layout.time_name),
            Covariates.of_layout(model, layout),
            layout,
        )
        first, settled = record.first[data.series], record.settled[data.series]
        return record._fitted_to(model, data.part(first - data.starts, settled - first))

    @classmethod
    def _of_entries(cls, entries: Entries, ids: pd.Index, *description: Any) -> "PanelRecord":
        start, end = long.half_observed_extent(entries.series, entries.steps, ids)
        first, settled = _observed_extent(entries, len(ids))
        pending = entries.take(entries.steps >= settled[entries.series])
        fields: Any = ids, *description, Log.of(entries), pending, start, end, first, settled
        return cls(*fields)

    def _fitted_to(self, model: Any, data: Panel) -> "PanelRecord":
        self.state, self.last_X = model._fit(data), data.X[data.bounds[1:] - 1]
        return self

    def locate(self, model: Any, X: Any, y: Any) -> np.ndarray:
        """How many steps after the latest of all the series each row is."""
        return self._read(model, X, y, new=False)[1].steps - self.end.max() + 1

    def predict(self, model: Any, X: Any, y: Any, coverage: float | None) -> np.ndarray:
        """Fitted values and forecasts by row. ``y`` only lends its index."""
        rows, entries = self._read(model, X, y, new=False)
        record, ahead = self._knowing(rows, entries), entries.steps - self.end[entries.series]
        result = np.empty((rows.size, 1 if coverage is None else 3))
        if (later := ahead >= 0).any():
            some = entries.take(later)
            series, which = np.unique(some.series, return_inverse=True)
            paths = record._run(
                model, some, series, self.end[series], ahead.max() + 1, coverage, some
            )
            result[later] = paths[which, ahead[later]]
        if not later.all():
            result[~later] = record._fitted(model, entries.take(~later), coverage)
        return result

    def forecast(
        self, model: Any, horizon: int, X: Any, history: Any, coverage: float | None
    ) -> tuple[np.ndarray, pd.Index]:
        """The next steps of each series, and their index."""
        record, entries = self if history is None else self._of_history(model, history), None
        series = np.flatnonzero(record.first < NEVER)
        check_cells("The forecasts", len(series) * horizon)
        if X is not None:
            rows, entries = record._read(model, X, None, new=True, checked=history is None)
            record = record._knowing(rows, entries)
            if history is None:
                entries = entries.take(entries.steps >= self.end[entries.series])
        codes, steps = pd.factorize(ranges(record.end[series], np.full(len(series), horizon)), True)
        times = (Grid() if isinstance(self.grid, Ledger) else self.grid).keys(steps)
        levels, names = [self.ids, times], [self.ids.name, times.name]
        index = pd.MultiIndex(levels, [np.repeat(series, horizon), codes], names=names)
        paths = record._run(model, entries, series, record.end[series], horizon, coverage)
        return paths.reshape(len(index), -1), index

    def forecast_origins(
        self, model: Any, origins: np.ndarray, horizon: int, X: Any, y: Any, coverage: float | None
    ) -> np.ndarray:
        """Forecasts from origins counted from the latest end of all the series.

        They are NaN where a series is too short at an origin, or is not among the further rows.
        """
        check_cells("The forecasts", len(self.ids) * len(origins) * horizon)
        record, entries, steps = self, None, self.end.max() + origins
        usable = steps >= (self.first + model._n_warmup)[:, None]
        if X is not None or y is not None:
            rows, entries = self._read(model, X, y, new=True)
            record = self._knowing(rows, entries)
            usable &= marked(entries.series, len(self.ids))[:, None]
        result = np.full((*usable.shape, horizon, 1 if coverage is None else 3), np.nan)
        series, which = np.nonzero(usable)
        if len(series):
            result[usable] = record._run(model, entries, series, steps[which], horizon, coverage)
        return result

    def updated(self, model: Any, X: Any, y: Any) -> "PanelRecord":
        """The record with these observations written into it."""
        read_target(y)
        rows, entries = self._read(model, X, y, new=True)
        end = np.maximum(self.end, extent(entries.series, entries.steps, len(self.ids))[1])
        counts = np.bincount(entries.series, minlength=len(self.ids))
        self._require(
            2 * (self.end - self.start + counts) >= end - self.start,
            "would have rows for less than half of its steps. Is a time mistyped?",
        )
        record = replace(self._knowing(rows, entries), log=self.log.append(entries), end=end)
        appends = (entries.steps >= self.settled[entries.series]).all()
        begin = self.settled if appends else self.start
        sources = [self.pending, entries] if appends else record.log.read()
        data, offsets = record._panel(sources, begin, np.where(counts > 0, end, begin))
        laid = Entries(np.repeat(data.series, np.diff(data.bounds)), steps_of(data), data.X, data.y)
        first, settled = _observed_extent(laid, len(self.ids))
        changed = first < NEVER
        if not appends:
            record.first = np.where(counts > 0, first, self.first)
            record._require_history(model, np.where(counts > 0, settled, NEVER))
        record.settled = np.where(changed, settled, self.settled)
        kept = self.pending.take(counts[self.pending.series] == 0)
        added = laid.take(laid.steps >= record.settled[laid.series])
        record.pending = Entries(*map(np.concatenate, zip(kept, added)))
        if not changed.any():
            return record
        self.covariates.complete(
            data,
            fresh=marked(offsets[entries.series] + entries.steps, len(data)),
            asked=np.zeros(len(data), bool) if model._is_recursive else None,
            before=self.last_X[data.series] if appends else None,
            passed=self._has_columns(entries),
        )
        opening = (begin if appends else first)[data.series]
        data = data.part(opening - data.starts, np.maximum(settled[data.series] - opening, 0))
        state = model._advance(self._state_of(data) if appends else None, data)
        record.state = tuple(_with_rows(a, data.series, b) for a, b in zip(self.state, state))
        record.last_X = _with_rows(self.last_X, data.series, data.X[data.bounds[1:] - 1])
        return record

    def _read(
        self, model: Any, X: Any, y: Any, *, new: bool, checked: bool = True
    ) -> tuple[Rows, Entries]:
        """Place later rows; ``y`` counts as observations only if they are ``new``."""
        values = None if y is None or not new else read_target(y)[0].copy()
        rows, labels = long.read_long(X, y, model._series_id)
        rows.require_any()
        series = long.number_series(labels, self.ids)[0]
        steps = long.steps_on(self.grid, rows, self.layout.times is not None)
        if checked:
            low, high = extent(series, steps, len(self.ids))
            self._require(
                low >= self.start,
                "has a row before the data that fit was given. Split with PanelTimeSeriesSplit.",
            )
            self._require(
                high - self.end <= MAX_HORIZON,
                f"has a row over {MAX_HORIZON:,} steps after its data. Is the time mistyped?",
            )
        long.long_order(series, steps, rows, self.ids)
        table = self.columns.read(model, rows, self.covariates.optional, model._series_id)
        table = np.full((rows.size, len(self.columns.names)), np.nan) if table is None else table
        return rows, Entries(series, steps, table.copy(), values)

    def _knowing(self, rows: Rows, entries: Entries) -> "PanelRecord":
        """The record with a grid that has seen these rows, as ``freq="rows"`` needs."""
        if not isinstance(self.grid, Ledger):
            return self
        steps, where = np.unique(entries.steps, return_index=True)
        keys: Any = rows.labels if rows.times is None else rows.times
        grid = self.grid.extended(keys[where], steps)
        layout = replace(self.layout, times=self.layout.times and grid)
        return replace(self, grid=grid, layout=layout)

    def _panel(
        self, sources: list[Entries], begin: np.ndarray, stop: np.ndarray
    ) -> tuple[Panel, np.ndarray]:
        """The steps from ``begin`` to ``stop`` of each series, and the row of each one's step 0."""
        series = np.flatnonzero(stop > begin)
        bounds = np.append(0, np.cumsum((stop - begin)[series]))
        check_cells("The steps of all the series", bounds[-1] * (len(self.columns.names) + 1))
        y, table, _, offsets = lay_out(sources, begin, stop)
        return Panel(y, table, bounds, begin[series], series, self.ids, self.layout), offsets

    def _run(
        self,
        model: Any,
        entries: Entries | None,
        series: np.ndarray,
        origins: np.ndarray,
        horizon: int,
        coverage: float | None,
        wanted: Entries | None = None,
    ) -> np.ndarray:
        """Forecast from (series, origin) pairs, which are sorted."""
        further = [] if entries is None else [entries]
        resumes = self.state is not None and (origins >= self.settled[series]).all()
        resumes = resumes and all((e.steps >= self.settled[e.series]).all() for e in further)
        begin = self.settled if resumes else self.first
        stop = extent(series, origins + horizon - 1, len(self.ids))[1]
        sources = [self.pending] if resumes else self.log.read()
        data, offsets = self._panel(sources + further, begin, stop)
        rows = offsets[series] + origins
        if self.covariates.positions:
            steps, lengths = steps_of(data), np.diff(data.bounds)
            fresh = steps >= np.repeat(
                (begin if self.state is None else self.settled)[data.series], lengths
            )
            asked = rows[:, None] + np.arange(horizon)
            if wanted is not None:
                asked = offsets[wanted.series] + np.maximum(wanted.steps, begin[wanted.series])
                last = extent(wanted.series, wanted.steps, len(self.ids))[1]
                fresh &= steps < np.repeat(last[data.series], lengths)
            before = self.last_X[data.series] if resumes else None
            passed = entries is not None and self._has_columns(entries)
            self.covariates.complete(data, fresh, marked(asked, len(data)), before, passed)
        else:
            data.X = data.X[:, :0]
        state = self._state_of(data) if resumes else None
        return model._results(state, data, rows, int(horizon), coverage)

    def _fitted(self, model: Any, entries: Entries, coverage: float | None) -> np.ndarray:
        """One-step fitted values; in the warm-up, the latest earlier value or the first."""
        y, _, given, offsets = lay_out(self.log.read(), self.start, self.end)
        unseen = ~given[offsets[entries.series] + entries.steps]
        self._require(
            ~marked(entries.series[unseen], len(self.ids)),
            "has a row inside its data that fit was never given, as after a shuffled split. "
            "Split with PanelTimeSeriesSplit.",
        )
        origins = np.maximum(entries.steps, (self.first + model._n_warmup)[entries.series])
        key = entries.series.astype(np.int64) * (origins.max() + 1) + origins
        _, one, inverse = np.unique(key, return_index=True, return_inverse=True)
        result = self._run(model, entries, entries.series[one], origins[one], 1, coverage, entries)
        result, early = result[inverse, 0], entries.take(entries.steps < origins)
        latest = offsets[early.series] + np.maximum(early.steps - 1, self.first[early.series])
        result[entries.steps < origins] -= result[entries.steps < origins, :1]
        result[entries.steps < origins] += forward_fill(y)[latest, None]
        return result

    def _of_history(self, model: Any, history: Any) -> "PanelRecord":
        """A record of other data for known series, under the fitted model."""
        entries = self._read(model, None, history, new=True, checked=False)[1]
        description = self.grid, self.columns, self.covariates, self.layout
        record = self._of_entries(entries, self.ids, *description)
        record._require_history(model, np.where(record.first < NEVER, record.end, 2 * NEVER))
        return record

    def _has_columns(self, entries: Entries) -> bool:
        return not np.isnan(entries.table).all()

    def _state_of(self, data: Panel) -> Any:
        return tuple(part[data.series] for part in self.state)

    def _require_history(self, model: Any, end: np.ndarray) -> None:
        least = np.max(model._n_warmup)
        self._require(end - self.first >= model._n_warmup, f"needs at least {least} observations.")

    def _require(self, holds: np.ndarray, problem: str) -> None:
        long.require(holds, self.ids, problem)


def _observed_extent(entries: Entries, size: int) -> tuple[np.ndarray, np.ndarray]:
    missing = np.isnan(entries.y)
    observed = ~missing if missing.any() else slice(None)
    return extent(entries.series[observed], entries.steps[observed], size)


def _with_rows(array: np.ndarray, rows: np.ndarray, values: np.ndarray) -> np.ndarray:
    array = array.copy()
    array[rows] = values
    return array
