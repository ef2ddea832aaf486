"""From users' rows to a model's arrays and back, by the same rules for one series or many."""

from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.exceptions import NotFittedError

from skts.arrays import NEVER, distinct, forward_fill, marked, ranges
from skts.base.model import Model
from skts.clock import Rows, read_keyed_rows
from skts.clock.keys import in_series, key_columns, keyed_index, require
from skts.distributions.kinds import FEWEST_DRAWN
from skts.history import Batch, Data, History, Panel, Record
from skts.history.covariates import check_numeric
from skts.history.record import Request
from skts.history.table import read_observations
from skts.validation import all_or_nothing, check_cells, check_length

Levels = np.ndarray | None
"""The quantile levels to give after each forecast, if any."""

_GROWTH = 1.5
"""A series that joined after ``fit`` is fitted again when its length passes a power of this."""


class Director(Model):
    """Fits the model, keeps its record, and decides what to ask of it."""

    _n_fitted = NEVER
    """The number of series before ``update`` brought others."""

    @cached_property
    def _record(self) -> Record:
        """A member's record is made only on request, since most are never used on their own."""
        data, state = self._trained_on
        record = Record.of_member(Panel.of(data), self._needs)
        return record.after(record.data(), state)

    def __sklearn_is_fitted__(self) -> bool:
        return "_record" in vars(self) or "_trained_on" in vars(self)

    def _fitted_record(self) -> Record:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self._record

    # Fitting and updating.

    def _fit_rows(self, X: Any, y: Any, sample_weight: Any) -> Self:
        with all_or_nothing(self):
            self._fit_history(*History.of_rows(self, X, y, self._needs, sample_weight))
        return self

    def _fit_history(self, history: History, data: Panel) -> None:
        """Fit to ``data``, which is all of the history or the part before a cutoff."""
        record, data, training = Record.open(history, data, self._needs)
        state = self._fit(record.view(training))
        if training is not data:
            state = self._advance(None, record.view(data))
        self._record = record.after(data, state)
        self.__dict__.pop("_n_fitted", None)
        self.__dict__.pop("_trained_on", None)

    def _fit_member(self, data: Data) -> Any:
        """Fit to another forecaster's arrays, and return the state at the last observed value."""
        data = self._own_columns(data)
        for name in data.layout.categories:
            check_numeric(self._needs, name)
        self.n_features_in_, observed = len(data.layout.names), data
        if not data.ends_are_observed:
            panel = Panel.of(data)
            first, settled = panel.observed_extent()
            require(first < NEVER, None, "has no observed values: all are NaN.")
            observed = panel.between(first, settled)
            observed = observed if data is panel else observed.segment(0)
        self.__dict__.pop("_record", None)
        self._trained_on = data, self._fit(observed)
        return self._trained_on[1]

    def _own_columns(self, data: Any) -> Any:
        """``data`` without the covariates that this model does not read.

        Those include another model's past covariates, which this one would take as known ahead.
        """
        if not data.X.shape[1]:
            return data
        needs, layout = self._needs, data.layout
        unread = set(layout.past) - set(needs.past)
        if needs.covariates and not unread:
            return data
        kept = [
            at for at, name in enumerate(layout.names) if needs.covariates and name not in unread
        ]
        layout = layout.keeping([layout.names[at] for at in kept])
        return replace(data, X=data.X[:, kept], layout=layout)

    def _update_rows(self, X: Any, y: Any) -> None:
        old = self._fitted_record()
        rows, values = read_observations(X, y, self._fitted_keys())
        record, clock = old, old.history.clock.admitting(rows)
        if clock is not old.history.clock:
            record = replace(old, history=replace(old.history, clock=clock))
        record, onward, whole = record.updated(self._place(record, rows, values, new=True))
        if len(onward):
            record = record.after(onward, self._advance(old.state_of(onward), record.view(onward)))
        model = self
        if whole is not None and len(whole):
            model = self._serving(old, whole)
            model._check_warmups(record, whole.series, whole.lengths)
            record = record.after(whole, model._advance(None, record.view(whole)))
        if len(record.first) > (n_fitted := min(self._n_fitted, len(old.first))):
            model, record = model._renewed(old, record, n_fitted)
            model._n_fitted = n_fitted
        self.__dict__.update(vars(model), _record=record)
        self.__dict__.pop("_trained_on", None)

    def _renewed(self, old: Record, record: Record, n_fitted: int) -> tuple[Self, Record]:
        """Fit again to each series that joined after ``fit``, if it has outgrown its last fit.

        Otherwise a new item would be judged by its first day for ever.
        """
        joined, grown = slice(n_fitted, len(old.first)), np.zeros(len(record.first), bool)
        lengths = [np.maximum((each.settled - each.first)[joined], 1) for each in (old, record)]
        before, after = np.log(lengths) // np.log(_GROWTH)
        grown[joined] = after > before
        if grown.any():
            with suppress(ValueError):  # Then the earlier fit stays, as for any other series.
                model = self._with_series(data := record.data(grown))
                model._check_warmups(record, data.series, data.lengths)
                return model, record.after(data, model._advance(None, data))
        return self, record

    def _serving(self, record: Record, data: Panel) -> Self:
        """This model, or a copy that also serves the series of ``data`` that the record lacks."""
        unknown = np.append(record.first, NEVER).take(data.series, mode="clip") == NEVER
        return self._with_series(data.only(unknown)) if unknown.any() else self

    def _check_warmups(self, record: Record, series: np.ndarray, lengths: np.ndarray) -> None:
        if (short := lengths < self._warmups(series)).any():
            row = short.argmax()
            where = in_series(record.history.clock.ids, series[row])
            check_length(self, lengths[row], self._warmups(series)[row], where=where)

    # Reading later rows.

    def _fitted_keys(self) -> Any:
        ids = self._fitted_record().history.clock.ids
        return None if ids is None else list(ids.names) if ids.nlevels > 1 else ids.name

    def _place(self, record: Record, rows: Rows, y: np.ndarray | None, *, new: bool) -> Batch:
        table = record.history.columns.read(self, rows, record.covariates.optional)
        return record.history.place(rows, y, table, new=new)

    def _read(self, record: Record, X: Any, y: Any, *, new: bool) -> Batch:
        """Place later rows; ``y`` counts as observations only if they are ``new``."""
        keys = self._fitted_keys()
        if y is None:
            return self._place(record, read_keyed_rows(X, None, keys), None, new=new)
        return self._place(record, *read_observations(X, y, keys, keep_blank=not new), new=new)

    # Forecasting. Results have a last axis of the forecast and its quantiles.

    def _run(self, record: Record, request: Request, levels: Levels) -> np.ndarray:
        """Shape (request's pair, step, 1 + level). Every forecast of any kind comes from here."""
        check_cells("The forecasts", len(request.series) * request.horizon * width_of(levels))
        state, data, origins = record.window(request)
        with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
            return self._results(state, record.view(data), origins, int(request.horizon), levels)

    def _finite(self, results: np.ndarray, record: Record, series: np.ndarray) -> np.ndarray:
        if np.count_nonzero(finite := np.isfinite(results)) < results.size:
            row, step = np.argwhere(~finite)[0, :2]
            where = in_series(record.history.clock.ids, series[row])
            raise ValueError(
                f"The forecast of {type(self).__name__} is not finite at step {step + 1}{where}: "
                "the model explodes, or leaves the range of a transform. Use a shorter horizon or "
                "a more stable model."
            )
        return results

    def _checked_run(self, record: Record, request: Request, levels: Levels) -> np.ndarray:
        return self._finite(self._run(record, request, levels), record, request.series)

    def _predict_rows(self, X: Any, y: Any, levels: Levels) -> np.ndarray:
        """One-step fitted values for rows of the data, and forecasts for later ones."""
        record = self._fitted_record()
        batch = self._read(record, X, y, new=False)
        (series, steps), ends = batch.placed[:2], record.history.clock.ends
        if record.first.max() == NEVER:
            known = ~marked(series, len(ends)) | (record.first < NEVER)
            require(known, record.history.clock.ids, "has no observed values yet.")
        ahead, lacking = steps - ends[series], "demand" if batch.table is None else "warn"
        result = np.empty((len(steps), width_of(levels)))
        if (later := ahead >= 0).any():
            wanted = series[later], steps[later]
            each = marked(wanted[0], len(ends)).nonzero()[0]
            request = Request(each, ends[each], int(ahead.max()) + 1, wanted, lacking)
            paths = self._checked_run(record.given(batch.only(later)), request, levels)
            result[later] = paths[each.searchsorted(wanted[0]), ahead[later]]
        if not later.all():
            result[~later] = self._fitted_values(record, batch.only(~later), levels, lacking)
        return result

    def _fitted_values(
        self, record: Record, batch: Batch, levels: Levels, lacking: str
    ) -> np.ndarray:
        """In the warm-up, a fitted value is the latest earlier value, or the first."""
        series, steps = batch.placed[:2]
        origins = np.maximum(steps, record.first[series] + self._warmups(series))
        stride, early = int(origins.max()) + 1, steps < origins
        codes, position = distinct(series * stride + origins)
        result = np.zeros((len(codes), 1))
        if levels is not None or not early.all():
            each, starts = np.divmod(codes, stride)
            request = Request(each, starts, 1, (series, steps), lacking)
            result = self._checked_run(record.given(batch), request, levels)[:, 0]
        result = result[position]
        if early.any():
            data, offsets = record.history.whole(), record.history.clock.offsets
            first = data.observed_extent()[0][data.series.searchsorted(series[early])]
            latest = offsets[series[early]] + np.maximum(steps[early] - 1, first)
            result[early] = forward_fill(data.y)[latest, None] + (result[early] - result[early, :1])
        return result

    def _next_steps(self, horizon: int, X: Any, other: Any = None) -> tuple[Self, Record, Request]:
        """What it takes to forecast each series from its end, or to continue ``other`` data."""
        model, record = self, self._fitted_record()
        if other is not None:
            record = record.of_other(other, self._fitted_keys())
            model = self._serving(self._record, record.data())
        clock, series = record.history.clock, (record.first < NEVER).nonzero()[0]
        if other is not None:
            model._check_warmups(record, series, (clock.ends - record.first)[series])
        if X is None:
            return model, record, Request(series, clock.ends[series], horizon, None, "demand")
        batch = self._read(record, X, None, new=True)
        if other is None:
            batch = batch.only(batch.placed.steps >= clock.ends[batch.placed.series])
        elif batch.placed.assumed:
            batch = _covering_history(batch, clock.ends - clock.starts)
        ahead = batch.placed.steps - clock.ends[batch.placed.series]
        listed = marked(batch.placed.series[(ahead >= 0) & (ahead < horizon)], len(clock.ends))
        if not listed.any():
            first = clock.grid.span(clock.end, clock.end + 1)[0]
            raise ValueError(f"X has no row for the steps to forecast, which begin at {first}.")
        if record.covariates.are_needed:  # A series that has been discontinued may go without.
            series = series[(listed | (clock.ends == clock.end))[series]]
        lacking = "demand" if batch.table is None else "refuse"
        return (
            model,
            record.given(batch),
            Request(series, clock.ends[series], horizon, None, lacking),
        )

    def _forecast_ahead(
        self, horizon: int, X: Any, other: Any, levels: Levels
    ) -> tuple[np.ndarray, pd.Index, Any]:
        """The results, one row for each series and step; their index; and the name of ``y``."""
        model, record, request = self._next_steps(horizon, X, other)
        index, order = index_of(record, request)
        results = model._checked_run(record, request, levels)[order]
        return results.reshape(len(index), -1), index, record.history.target

    def _sample_ahead(
        self, horizon: int, X: Any, n_samples: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, pd.Index]:
        _, record, request = self._next_steps(horizon, X)
        check_cells("The samples", 4 * len(request.series) * horizon * max(n_samples, FEWEST_DRAWN))
        index, order = index_of(record, request)
        with np.errstate(all="ignore"):
            paths = self._draw(record, request, n_samples, rng)
        return self._finite(paths, record, request.series)[order].reshape(len(index), -1), index

    def _draw(
        self, record: Record, request: Request, n_samples: int, rng: np.random.Generator
    ) -> np.ndarray:
        """Random paths, of shape (request's pair, step, path)."""
        state, data, origins = record.window(request)
        distribution = self._across_gaps(state, record.view(data), origins, request.horizon)
        return distribution.samples(n_samples, rng).swapaxes(1, 2)

    def _roll(
        self, record: Record, request: Request, levels: Levels, finite: bool = True
    ) -> np.ndarray:
        """``_run`` from many origins; NaN where a series is unknown, or too short at an origin."""
        series, origins = request[:2]
        usable = origins >= record.first[series] + self._warmups(series)
        run = self._checked_run if finite else self._run
        if usable.all():
            return run(record, request, levels)
        result = np.full((len(series), request.horizon, width_of(levels)), np.nan)
        if usable.any():
            result[usable] = run(
                record, request._replace(series=series[usable], origins=origins[usable]), levels
            )
        return result


def width_of(levels: Levels) -> int:
    """The length of the last axis of results."""
    return 1 if levels is None else 1 + len(levels)


def id_order(ids: pd.Index | None, series: np.ndarray) -> slice | np.ndarray:
    """The order that sorts these series by id. New series are numbered after the others."""
    if ids is None or ids.is_monotonic_increasing:
        return slice(None)
    # Unlike argsort, factorize can order numbers beside text, such as a hierarchy's "all".
    keys = key_columns(ids, series).values()
    return np.lexsort([pd.factorize(key, sort=True)[0] for key in keys][::-1])


def index_of(record: Record, request: Request) -> tuple[pd.Index, slice | np.ndarray]:
    """The index of the forecasts from each series' end, and the order of the series in it."""
    clock, horizon = record.history.clock, request.horizon
    if clock.ids is None:
        return clock.grid.span(clock.end, clock.end + horizon), slice(None)
    check_cells("The forecasts", len(request.series) * horizon)
    order = id_order(clock.ids, request.series)
    series, origins = request.series[order], request.origins[order]
    at, steps = pd.factorize(ranges(origins, np.full(len(series), horizon)), sort=True)
    return keyed_index(clock.ids, np.repeat(series, horizon), clock.grid.keys(steps), at), order


def _covering_history(batch: Batch, lengths: np.ndarray) -> Batch:
    """Rows with no clock that outnumber their series' steps cover those steps too."""
    series, steps, _ = batch.placed
    shifts = np.where(np.bincount(series, minlength=len(lengths)) > lengths, lengths, 0)
    return batch._replace(placed=batch.placed._replace(steps=steps - shifts[series]))
