"""The data as it was given, on the steps of its clock."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import pandas as pd

from skts.arrays import as_slice, extent, latest_known, marked, on_steps, span
from skts.clock import Clock, Columns, Placement, Rows, check_timeless, read_keyed_rows, read_target
from skts.clock.checks import SHORT_STRETCH, check_last_rows
from skts.clock.rows import without_empty_rows
from skts.hints import SeriesId
from skts.history.copies import resemblance
from skts.history.needs import Needs
from skts.history.post_dated import timely_rows
from skts.history.segment import LONE, Layout, Panel, steps_of
from skts.validation import check_cells, check_choice, read_weight, warn

OnMissing = Literal["ignore", "warn", "raise", "not_passed"]
"""What to do if a forecast lacks a covariate. "not_passed" raises too, and asks for an ``X``."""


class Batch(NamedTuple):
    """The rows of one call after ``fit``, with the series and the step of each."""

    rows: Rows
    placed: Placement
    y: np.ndarray | None
    table: np.ndarray | None
    """The value columns of ``X``, if it has any."""

    def on_missing(self, action: OnMissing) -> OnMissing:
        """``action``, unless these rows came with no covariates at all."""
        return "not_passed" if self.table is None else action

    def only(self, chosen: np.ndarray) -> "Batch":
        """The rows for which ``chosen`` holds."""
        if chosen.all():
            return self
        rows, (series, steps, assumed) = self.rows, self.placed
        times, labels, y, table = (
            None if part is None else part[chosen] for part in (rows.times, rows.labels, *self[2:])
        )
        kept = Rows(int(chosen.sum()), times, labels)
        return Batch(kept, Placement(series[chosen], steps[chosen], assumed), y, table)


@dataclass(slots=True)
class History:
    """The values and all the value columns of ``X``, NaN where unknown. Never changed.

    They are kept in blocks that at least halve in size, so that an update costs O(log n) on
    average, and a copy of a model shares them with the original. A later block wins an overlap.
    """

    clock: Clock
    columns: Columns
    target: Any
    """The name of ``y``."""
    blocks: tuple[Panel, ...]
    zero_filled: bool = False
    """Whether a step that had no row counts as 0, up to the end of all the data."""

    @classmethod
    def of_rows(
        cls, inputs: object, X: Any, y: Any, needs: Needs, sample_weight: Any = None
    ) -> tuple["History", Panel]:
        """Read training data, and return it also as one panel, with its weights.

        ``inputs`` gets scikit-learn's attributes ``n_features_in_`` and ``feature_names_in_``.
        """
        check_choice("missing_rows", needs.missing_rows, ("unknown", "zero"))
        rows, values, target, sample_weight = _observations(X, y, needs.series_id, sample_weight)
        columns, table = Columns.fit(inputs, rows)
        check_timeless(rows, columns, needs.text)
        zero_filled = needs.missing_rows == "zero"
        clock, steps = Clock.fit(rows, needs.freq, zero_filled)
        batch = Batch(rows, Placement(rows.numbers, steps), values, table)
        kept: slice | np.ndarray = slice(None)
        if zero_filled or len(clock.holes):
            kept = timely_rows(clock, rows, batch.placed, steps[:0], zero_filled)
            if not kept.all():
                batch = batch.only(kept)
                clock = clock.cut_to(batch.placed)
        history = cls(clock, columns, target, (), zero_filled)._with_first_block(batch)
        if needs.totals is not None:
            history = needs.totals.added_to(history)
            return history, history.whole()
        data = history.blocks[0]
        if sample_weight is not None:
            at = history.clock.offsets[batch.placed.series] + batch.placed.steps
            weight = on_steps(read_weight(sample_weight, rows.size)[kept], at, len(data))
            data = replace(
                data, weight=_forward_filled(weight, at, data) if zero_filled else weight
            )
        return history, data

    @classmethod
    def of_panel(cls, data: Panel) -> "History":
        """The history that holds just these arrays."""
        starts, ends = np.zeros((2, len(data.ids)), np.intp)
        starts[data.series], ends[data.series] = data.starts, data.starts + data.lengths
        ids, layout = None if data.ids.equals(LONE) else data.ids, data.layout
        clock = Clock(layout.times, None, ids, starts, ends, np.zeros(0, np.int64))
        columns = Columns(layout.names, layout.categories, time_name=layout.time_name)
        return cls(clock, columns, layout.target, (replace(data, weight=None),))

    def of_other(self, other: Any, series_id: SeriesId, static: list[Any]) -> "History":
        """The history of other values, at the same frequency. Known ids keep ``static`` columns."""
        if max(getattr(other, "shape", ())[1:], default=1) > 1:
            raise ValueError(
                "history must be one column of values: a pandas Series indexed by time and, for "
                "many series, by their keys (see set_index). Its covariates go in X."
            )
        rows, values, target, _ = _observations(None, other, series_id, None, "history")
        check_timeless(rows)
        try:
            clock, placed = self.clock.of_other(rows, self.zero_filled)
        except ValueError as error:
            raise ValueError(f"history must step as the fitted series does. {error}") from None
        latest = np.full((len(clock.ends), len(self.columns.names)), np.nan)
        if static:
            data, kept = self.whole(), [name in static for name in self.columns.names]
            latest[data.series] = np.where(kept, _last_values(data), np.nan)
        empty = replace(self, clock=clock, target=target, blocks=())
        return empty._with_first_block(Batch(rows, placed, values, latest[placed.series]))

    def _with_first_block(self, batch: Batch) -> "History":
        assert batch.y is not None and batch.table is not None
        clock = self.clock.without_holes() if self.zero_filled else self.clock
        at, (series, bounds) = batch.placed.steps, self._shape(clock.starts, clock.ends)
        # Only other data can number its series in another order than that of their ids.
        by_id = batch.placed.series is batch.rows.series
        if by_id and bounds[-1] == batch.rows.size and batch.rows.are_sorted(at):
            # The rows are the steps already. The matrix of a frame with keys is our own copy.
            block = Panel(
                batch.y.copy(), batch.table, bounds, clock.starts, series, self.ids, self.layout
            )
            return replace(self, clock=clock, blocks=(block,))
        if clock.ids is not None or clock.starts[0]:
            at = clock.offsets[batch.placed.series] + at
        y, X = on_steps(batch.y, at, bounds[-1]), on_steps(batch.table, at, bounds[-1])
        block = Panel(y, X, bounds, clock.starts[series], series, self.ids, self.layout)
        if self.zero_filled:
            absent = ~marked(at, len(y))
            block.y[absent], block.X = 0, _forward_filled(X, at, block)
            for position, column in enumerate(batch.table.T):
                # A copy of y must stay one, or it would pass for a covariate.
                if (kind := resemblance(column, batch.y)) is not None:
                    block.X[absent, position] = 0 if kind == "same" else _at_zero(column, batch.y)
        return History(clock, self.columns, self.target, (block,), self.zero_filled)

    @property
    def ids(self) -> pd.Index:
        """The id of each series; ``LONE`` for a lone one."""
        return LONE if self.clock.ids is None else self.clock.ids

    @property
    def layout(self) -> Layout:
        """What all the columns mean."""
        own = self.columns
        dtypes = own.dtypes | dict.fromkeys(own.text_errors, "object")
        return Layout(
            self.clock.times, self.target, own.names, own.categories, own.time_name, dtypes
        )

    def _shape(self, begin: np.ndarray, stop: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The ``series`` and ``bounds`` of a Panel of these steps."""
        if len(begin) == 1 and (size := int(stop[0] - begin[0])) > 0:
            check_cells("The steps of the series", size * (len(self.columns.names) + 1))
            return np.zeros(1, np.intp), np.array([0, size])
        series = (stop > begin).nonzero()[0]
        bounds = np.zeros(len(series) + 1, np.intp)
        (stop - begin)[series].cumsum(out=bounds[1:])
        check_cells("The steps of all the series", int(bounds[-1]) * (len(self.columns.names) + 1))
        return series, bounds

    def read(
        self,
        begin: np.ndarray,
        stop: np.ndarray,
        layout: Layout | None = None,
        series: np.ndarray | None = None,
    ) -> Panel:
        """A copy of the steps from ``begin`` to before ``stop``, of all or of these ``series``."""
        kept, bounds = self._shape(begin, stop)
        series = kept if series is None else series[kept]
        y, X = np.empty(bounds[-1]), np.empty((bounds[-1], len(self.columns.names)))
        y.fill(np.nan)
        X.fill(np.nan)
        data = Panel(y, X, bounds, begin[kept], series, self.ids, layout or self.layout)
        for block in self.blocks:
            if (shared := _overlap(data, block)) is not None:
                y[shared[0]], X[shared[0]] = block.y[shared[1]], block.X[shared[1]]
        return data

    def whole(self) -> Panel:
        """All the data. Row ``clock.offsets[series] + step`` holds that step."""
        return self.read(self.clock.starts, self.clock.ends)

    def actual(self) -> np.ndarray:
        """The values of ``whole`` that forecasts are scored against."""
        return self.whole().y

    def level_names(self) -> pd.Categorical | None:
        """In a hierarchy, the level of each series."""
        return None

    def first_changed(self, batch: Batch) -> np.ndarray:
        """The first step of each series that these rows write to; ``NEVER`` if none."""
        return extent(*batch.placed[:2], len(self.clock.ends))[0]

    def place(
        self, rows: Rows, y: np.ndarray | None, table: np.ndarray | None, *, new: bool
    ) -> Batch:
        """Place later rows. Unless they are ``new``, ``y`` only helps to recognise them."""
        check_timeless(rows)
        present = (
            np.zeros(0, np.intp) if table is None else (~np.isnan(table).all(axis=0)).nonzero()[0]
        )
        # Labels must agree with the covariates, but scoring may bring other values of y.
        labelled = rows.labels is not None and self.clock.labels is not None and rows.labels[0] != 0
        compared = y if new or (len(present) and not labelled) else None
        parts = [] if compared is None else [compared[:, None]]
        parts += [] if table is None else [table[:, present]]

        def seen() -> np.ndarray:
            data = self.whole()
            return (
                data.X[:, present]
                if compared is None
                else np.column_stack([data.y, data.X[:, present]])
            )

        placed = self.clock.place(
            rows, np.concatenate(parts, axis=1) if parts else None, seen, new=new
        )
        if placed.assumed and not new and (self.clock.times or self.clock.labels):
            warn(
                "The model was fitted on rows with an index, but these rows have none that it can "
                "use, so they are read as the next steps and a hole would go unseen. Keep the "
                "index; in a Pipeline, call set_output(transform='pandas')."
            )
        return Batch(rows, placed, y if new else None, table)

    def timely(self, batch: Batch) -> Batch:
        """These observations, without any that are dated after the rest of the panel."""
        clock, (series, steps) = self.clock, batch.placed[:2]
        ahead = steps - clock.ends[series]
        skips = ahead >= np.bincount(series, ahead >= 0)[series]
        if clock.ids is None or steps.max() < clock.end or not (self.zero_filled or skips.any()):
            return batch
        some = max(4 * self.layout.season_length(), 28)
        recent = self.read(np.maximum(clock.starts, clock.end - some), clock.ends)
        earlier = steps_of(recent)[recent.y != 0 if self.zero_filled else ~np.isnan(recent.y)]
        return batch.only(timely_rows(clock, batch.rows, batch.placed, earlier, self.zero_filled))

    def with_rows(self, batch: Batch) -> "History":
        """The history as a forecast sees it, given further rows. Its clock does not move on."""
        clock = self.clock.with_keys(batch.rows, batch.placed)
        if self.zero_filled and batch.y is not None:
            return replace(self.updated(batch), clock=clock)
        low, high = extent(*batch.placed[:2], len(self.clock.ends))
        return replace(self, clock=clock, blocks=(*self.blocks, self._block(batch, low, high)))

    def updated(self, batch: Batch) -> "History":
        """The history with these observations written into it."""
        clock = self.clock.extended(batch.rows, batch.placed, self.zero_filled)
        low, high = extent(*batch.placed[:2], len(clock.ends))
        if self.zero_filled:
            self._check_last_rows(batch.placed.steps)
            clock = clock.without_holes()
            # Start at the last known row, whose covariates are carried into the steps with no row.
            known = np.where(self.clock.starts < self.clock.ends, self.clock.ends, low)
            low, high = np.minimum(low, np.maximum(known - 1, clock.starts)), clock.ends
        block = self._block(batch, low, high)
        if self.zero_filled:
            given = steps_of(block) < np.repeat(known[block.series], block.lengths)
            given[block.rows_at(*batch.placed[:2])] = True
            block.y[~given], block.X = 0, _forward_filled(block.X, given.nonzero()[0], block)
        return self._with_block(clock, block)

    def _check_last_rows(self, steps: np.ndarray) -> None:
        """Refuse a stray late row, which would fill every series with zeros up to its time."""
        grid, last = self.clock.grid, self.clock.end - 1
        later = np.union1d([last], steps[steps > last])
        if np.diff(later, prepend=last).max() > SHORT_STRETCH:
            data = self.whole()
            sold = np.append(steps_of(data)[data.y != 0], steps[steps > last])
            check_last_rows(grid, np.union1d(pd.unique(sold), later), sold)

    def _with_block(self, clock: Clock, block: Panel) -> Self:
        """The history with one more block, merged with those that are not twice its size."""
        history = replace(self, clock=clock, blocks=(*self.blocks, block))
        kept, low, high = list(self.blocks), clock.ends.copy(), clock.starts.copy()
        low[block.series], high[block.series] = block.starts, block.starts + block.lengths
        while kept and len(kept[-1]) < 2 * len(block):
            older = kept.pop()
            low[older.series] = np.minimum(low[older.series], older.starts)
            high[older.series] = np.maximum(high[older.series], older.starts + older.lengths)
            block = history.read(low, high)
        return replace(history, blocks=(*kept, block))

    def _block(self, batch: Batch, low: np.ndarray, high: np.ndarray) -> Panel:
        """These steps with the rows written in; a missing covariate keeps its old value."""
        block = self.read(low, high)
        at = as_slice(block.rows_at(*batch.placed[:2]))
        if batch.y is not None:
            block.y[at] = batch.y
        if batch.table is not None:
            block.X[at] = np.where(np.isnan(batch.table), block.X[at], batch.table)
        return block


def _overlap(data: Panel, block: Panel) -> Sequence[slice | np.ndarray] | None:
    """The rows of ``data`` and those of ``block`` that are the same steps; None if none are."""
    if not len(data) or not len(block):
        return None
    if len(data.ids) == 1:  # Python's integers are ten times quicker than arrays of one.
        first, start = int(data.starts[0]), int(block.starts[0])
        a, b = max(first, start), min(first + len(data), start + len(block))
        return (slice(a - first, b - first), slice(a - start, b - start)) if a < b else None
    at = np.minimum(block.series.searchsorted(data.series), len(block.series) - 1)
    starts, rows = block.starts[at], block.bounds[at]
    low = np.maximum(data.starts, starts)
    lengths = np.minimum(data.starts + data.lengths, starts + block.bounds[at + 1] - rows) - low
    if not (shared := (lengths > 0) & (block.series[at] == data.series)).any():
        return None
    firsts = data.bounds[:-1] + low - data.starts, rows + low - starts
    return [span(own[shared], lengths[shared]) for own in firsts]


def _last_values(data: Panel) -> np.ndarray:
    """Each series' last value of each column; NaN if it has none."""
    rows = np.maximum(latest_known(~np.isnan(data.X))[data.bounds[1:] - 1], data.bounds[:-1, None])
    return np.take_along_axis(data.X, rows, axis=0)


def _at_zero(copy: np.ndarray, y: np.ndarray) -> float:
    """The value that a rescaled copy of ``y`` takes where ``y`` is 0."""
    y = np.where(np.isnan(copy), np.nan, y)
    low, high = np.nanargmin(y), np.nanargmax(y)
    return copy[low] - y[low] * (copy[high] - copy[low]) / (y[high] - y[low])


def _forward_filled(values: np.ndarray, given: np.ndarray, data: Panel) -> np.ndarray:
    """``values``, where each row that was not ``given`` repeats the latest that was."""
    return values[latest_known(marked(np.append(given, data.bounds[:-1]), len(values)))]


def read_observations(
    X: Any, y: Any, series_id: SeriesId, keep_blank: bool = False
) -> tuple[Rows, np.ndarray]:
    """Later rows and their values."""
    return _observations(X, y, series_id, None, keep_blank=keep_blank)[:2]


def _observations(
    X: Any, y: Any, series_id: SeriesId, weight: Any, name: str = "y", keep_blank: bool = False
) -> tuple[Rows, np.ndarray, Any, Any]:
    values, target = read_target(y, name)
    if not keep_blank and np.count_nonzero(np.isnan(values)):
        X, y, weight = without_empty_rows(X, y, weight)
        values = read_target(y, name)[0]
    rows = read_keyed_rows(X, y if hasattr(y, "__len__") else values, series_id)
    return rows, values, target, weight
