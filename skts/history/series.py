"""The record of one series: its data, its clock, and the model's state at its last value."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from skts.arrays import Tape, distinct, forward_fill, marked
from skts.clock import Clock, Columns, Rows, read_rows, read_target
from skts.clock.ledger import Ledger
from skts.history.batch import Batch, check_timeless, on_steps, read_weight
from skts.history.covariates import Covariates
from skts.history.segment import Layout, Segment
from skts.validation import check_length, warn


@dataclass(slots=True)
class SeriesRecord:
    """Everything that a forecaster knows of its series. Never changed once the model holds it."""

    clock: Clock
    columns: Columns
    covariates: Covariates
    layout: Layout
    y: Tape
    table: Tape
    """All value columns of X, step by step, NaN where unknown."""
    first: int = 0
    """The first observed step."""
    settled: int = 0
    """The step after the last observed one. ``state`` and ``last_X`` are as of then."""
    state: Any = None
    last_X: np.ndarray | None = None

    @classmethod
    def fit(cls, model: Any, X: Any, y: Any, sample_weight: Any = None) -> "SeriesRecord":
        """Read the training data, and fit ``model`` to it."""
        values, target = read_target(y)
        rows = read_rows(X, y if hasattr(y, "__len__") else values)
        columns, table = Columns.fit(model, rows)
        check_timeless(model, rows, columns)
        clock, steps = Clock.fit(rows, model._freq)
        values, table = on_steps(values, steps, clock.end), on_steps(table, steps, clock.end)
        first, settled = _observed_range(values)
        covariates = Covariates.choose(model, columns, table, values, target)
        layout = covariates.layout(clock.times, target, columns)
        data = covariates.complete(Segment(values, table, 0, layout))[first:settled]
        if sample_weight is not None:
            weight = read_weight(sample_weight, rows.size)
            data.weight = on_steps(weight, steps, clock.end)[first:settled]
        state = model._fit(data)
        history = Tape(values), Tape(table)
        return cls(clock, columns, covariates, layout, *history, first, settled, state, data.X[-1:])

    @classmethod
    def of_segment(cls, model: Any, data: Segment) -> "SeriesRecord":
        """Fit ``model`` to arrays that another forecaster has prepared."""
        first, settled = _observed_range(data.y)
        layout = data.layout
        if not model._uses_covariates:
            layout = replace(layout, names=[], categories={})
            data = replace(data, X=data.X[:, :0], layout=layout)
        columns = Columns(layout.names, layout.categories, time_name=layout.time_name)
        covariates = Covariates.of_layout(model, layout)
        model.n_features_in_ = len(layout.names)
        observed = data[first:settled]
        state = model._fit(observed)
        clock = Clock(layout.times, None, Tape(np.ones(len(data), bool)), data.start)
        history = Tape(data.y), Tape(data.X)
        span = data.start + first, data.start + settled
        return cls(clock, columns, covariates, layout, *history, *span, state, observed.X[-1:])

    def segment(self) -> Segment:
        """The data from the first observed step to the last."""
        start, stop = self.first - self.clock.start, self.settled - self.clock.start
        X = forward_fill(self.table.read()[:, self.covariates.positions], leading=True)
        return Segment(self.y.read()[start:stop], X[start:stop], self.first, self.layout)

    def index(self, start: int, stop: int) -> pd.Index:
        """The times, labels or numbers of consecutive steps."""
        return self.clock.grid.span(start, stop)

    def locate(self, model: Any, X: Any, y: Any) -> np.ndarray:
        """How many steps after the data each row is."""
        return self._read(model, X, y, new=True).steps - self.clock.end + 1

    def predict(self, model: Any, X: Any, y: Any, coverage: float | None) -> np.ndarray:
        """Fitted values and forecasts by row. ``y`` only lends its index."""
        batch = self._read(model, X, y, new=False)
        steps, end = batch.steps, self.clock.end
        result = np.empty((len(steps), 1 if coverage is None else 3))
        if (later := steps >= end).any():
            horizon = steps.max() + 1 - end
            ahead = self._run(model, batch[later], np.array([end]), horizon, coverage, steps[later])
            result[later] = ahead[0, steps[later] - end]
        if not later.all():
            result[~later] = self._fitted(model, batch[~later], coverage)
        return result

    def forecast(
        self, model: Any, horizon: int, X: Any, history: Any, coverage: float | None
    ) -> tuple[np.ndarray, pd.Index]:
        """The next steps, and their index."""
        record = self if history is None else self._of_history(model, history)
        end = record.clock.end
        index = record.index(end, end + horizon)
        batch = None if X is None else record._read(model, X, None, new=True)
        if batch is not None and history is None:
            batch = batch[batch.steps >= end]
        elif batch is not None and batch.assumed and len(batch.steps) > end - record.clock.start:
            batch.steps = batch.steps - end + record.clock.start  # X covers the history too.
        if batch is not None and not ((batch.steps >= end) & (batch.steps < end + horizon)).any():
            raise ValueError(f"X has no row for the steps to forecast, which begin at {index[0]}.")
        return record._run(model, batch, np.array([end]), horizon, coverage)[0], index

    def forecast_origins(
        self, model: Any, origins: np.ndarray, horizon: int, X: Any, y: Any, coverage: float | None
    ) -> np.ndarray:
        """Forecasts from origins counted from the end of the data, given further rows."""
        batch = None if X is None and y is None else self._read(model, X, y, new=True)
        origins = self.clock.end + origins
        if origins.min() < self.settled:
            check_length(
                model, max(origins.min() - self.first, 0), model._n_warmup, "later origins"
            )
        return self._run(model, batch, origins, horizon, coverage)

    def updated(self, model: Any, X: Any, y: Any) -> "SeriesRecord":
        """The record with these observations written into it."""
        read_target(y)
        batch = self._read(model, X, y, new=True)
        clock = self.clock.extended(batch.rows, batch.steps)
        appends = batch.steps.min() >= self.settled
        begin = self.settled if appends else clock.start
        values, table = self._overlay(batch, begin, clock.end)
        record = replace(
            self,
            clock=clock,
            layout=replace(self.layout, times=clock.times),
            y=self.y.rewrite(begin - clock.start, values),
            table=self.table.rewrite(begin - clock.start, table),
        )
        if appends and np.isnan(values).all():
            return record
        first, settled = _observed_range(values)
        first = 0 if appends else first
        data = self.covariates.complete(
            Segment(values, table, begin, record.layout),
            fresh=marked(batch.steps - begin, len(values)),
            asked=np.zeros(len(values), bool) if model._is_recursive else None,
            before=self.last_X if appends else None,
            passed=batch.table is not None,
        )[first:settled]
        if not appends:
            check_length(model, len(data), model._n_warmup)
            record.first = data.start
        record.state = model._advance(self.state if appends else None, data)
        record.settled, record.last_X = begin + settled, data.X[-1:]
        return record

    def _read(self, model: Any, X: Any, y: Any, *, new: bool) -> Batch:
        """Place later rows; ``y`` counts as observations only if they are ``new``."""
        values = None if y is None or not new else read_target(y)[0]
        rows = read_rows(X, y if values is None or hasattr(y, "__len__") else values)
        check_timeless(model, rows)
        table = self.columns.read(model, rows, self.covariates.optional)
        marks, seen = self._identity(values, table)
        steps, assumed = self.clock.place(rows, marks, seen, new=new)
        if assumed and not new and (self.clock.times or self.clock.labels):
            warn(
                "The model was fitted on rows with an index, but these rows have none that it can "
                "use, so they are read as the next steps and a gap would go unseen. Keep the "
                "index; in a Pipeline, call set_output(transform='pandas')."
            )
        return Batch(rows, steps, values, table, assumed)

    def _identity(self, y: np.ndarray | None, table: np.ndarray | None) -> tuple[Any, Any]:
        """The numbers by which rows without times are recognised, and those of the data."""
        if table is None:
            return (None, None) if y is None else (y[:, None], lambda: self.y.read()[:, None])
        present = ~np.isnan(table).all(axis=0)
        if y is None:
            return table[:, present], lambda: self.table.read()[:, present]
        return np.column_stack([y, table[:, present]]), lambda: np.column_stack(
            [self.y.read(), self.table.read()[:, present]]
        )

    def _overlay(self, batch: Batch | None, begin: int, stop: int) -> tuple[np.ndarray, np.ndarray]:
        """The values and the table from step ``begin`` to ``stop``, with ``batch`` written in."""
        values = np.full(stop - begin, np.nan)
        table = np.full((stop - begin, len(self.columns.names)), np.nan)
        if (size := min(stop, self.clock.end) - begin) > 0:
            values[:size] = self.y.read(begin - self.clock.start)[:size]
            table[:size] = self.table.read(begin - self.clock.start)[:size]
        if batch is not None:
            batch.write(values, table, batch.steps - begin)
        return values, table

    def _run(
        self,
        model: Any,
        batch: Batch | None,
        origins: np.ndarray,
        horizon: int,
        coverage: float | None,
        wanted: np.ndarray | None = None,
    ) -> np.ndarray:
        """Ask the model for forecasts from origins given as steps, of which some are ``wanted``."""
        earliest = origins[0] if batch is None else min(origins[0], batch.steps.min())
        resumes = self.state is not None and earliest >= self.settled
        begin, stop = self.settled if resumes else self.clock.start, origins[-1] + horizon
        layout = self.layout
        if batch is not None and isinstance(layout.times, Ledger) and batch.rows.times is not None:
            layout = replace(layout, times=layout.times.extended(batch.rows.times, batch.steps))
        data = Segment(*self._overlay(batch, begin, stop), begin, layout)
        if self.covariates.positions:
            wanted = origins[:, None] + np.arange(horizon) if wanted is None else wanted
            self.covariates.complete(
                data,
                fresh=np.arange(begin, stop) >= (begin if self.last_X is None else self.settled),
                asked=marked(wanted - begin, len(data)),
                before=self.last_X if resumes else None,
                passed=batch is not None and batch.table is not None,
            )
        else:
            data.X = data.X[:, :0]
        if not resumes:
            data = data[_observed_range(data.y)[0] :]
        state = self.state if resumes else None
        return model._results(state, data, origins - data.start, int(horizon), coverage)

    def _fitted(self, model: Any, batch: Batch, coverage: float | None) -> np.ndarray:
        """One-step fitted values; in the warm-up, the latest earlier value or the first."""
        origins = np.maximum(batch.steps, self.first + model._n_warmup)
        each, inverse = distinct(origins)
        early = batch.steps < origins
        result = np.empty((len(each), 1 if coverage is None else 3))
        if coverage is not None or not early.all():
            result = self._run(model, batch, each, 1, coverage, batch.steps)[:, 0]
        result = result[inverse]
        if early.any():
            filled = forward_fill(self.y.read(), leading=True)
            latest = filled[np.maximum(batch.steps[early] - 1 - self.clock.start, 0)]
            offsets = result[early] - result[early, :1] if coverage is not None else 0.0
            result[early] = latest[:, None] + offsets
        return result

    def _of_history(self, model: Any, history: Any) -> "SeriesRecord":
        """A record of another series, under the fitted model."""
        values, target = read_target(history, "history")
        rows: Rows = read_rows(None, history)
        check_timeless(model, rows)
        try:
            clock, steps = self.clock.of_other(rows)
        except ValueError as error:
            raise ValueError(f"history must step as the fitted series does. {error}") from None
        values = on_steps(values, steps - clock.start, clock.given.size)
        first, settled = _observed_range(values)
        check_length(model, len(values) - first, model._n_warmup)
        table = np.full((len(values), len(self.columns.names)), np.nan)
        layout = replace(self.layout, times=clock.times, target=target)
        span = clock.start + first, clock.start + settled
        return SeriesRecord(
            clock, self.columns, self.covariates, layout, Tape(values), Tape(table), *span
        )


def _observed_range(y: np.ndarray) -> tuple[int, int]:
    """The first observed row, and the row after the last."""
    if len(y) and y[0] == y[0] and y[-1] == y[-1]:
        return 0, len(y)
    observed = np.flatnonzero(~np.isnan(y))
    if not len(observed):
        raise ValueError("y has no observed values: all are NaN. Check how the data was read.")
    return int(observed[0]), int(observed[-1]) + 1
