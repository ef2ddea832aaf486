"""From a fitted model to forecasts, by the same rules for one series or many."""

from typing import Any, Self

import numpy as np
import pandas as pd

from skts.arrays import NEVER, distinct, forward_fill, marked
from skts.base.fitting import Fitting
from skts.base.results import Levels, index_of, width_of
from skts.clock.keys import in_series, require
from skts.distributions.kinds import FEWEST_DRAWN
from skts.hints import Ids, TableLike
from skts.history import Batch, Record
from skts.history.record import Request
from skts.history.table import OnMissing
from skts.validation import check_cells


class Director(Fitting):
    """Turns each kind of call into a ``Request``, and has the model answer it.

    The last axis of results holds the forecast and then its quantiles. A *pair* is one series and
    one origin of a request.
    """

    def _run(self, record: Record, request: Request, levels: Levels) -> np.ndarray:
        """Results of shape (pair, step, 1 + level). All forecasts and quantiles come from here."""
        check_cells("The forecasts", len(request.series) * request.horizon * width_of(levels))
        self._check_horizon(request.horizon)
        with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
            return self.model._run(record, request, levels)

    def _check_horizon(self, horizon: int) -> None:
        if horizon > (most := self.model._max_horizon or horizon):
            raise ValueError(
                f"This forecast reaches {horizon} steps ahead, gap included, but the direct "
                f"strategy has models for max_horizon={most}. Raise max_horizon."
            )

    def _check_finite(self, results: np.ndarray, record: Record, series: np.ndarray) -> np.ndarray:
        if np.count_nonzero(finite := np.isfinite(results)) < results.size:
            row, step = np.argwhere(~finite)[0, :2]
            where = in_series(record.history.clock.ids, series[row])
            raise ValueError(
                f"The forecast of {type(self.model).__name__} is not finite at step {step + 1}"
                f"{where}: the model explodes, or leaves the range of a transform. Use a shorter "
                "horizon or a more stable model."
            )
        return results

    def checked_run(self, record: Record, request: Request, levels: Levels) -> np.ndarray:
        return self._check_finite(self._run(record, request, levels), record, request.series)

    def predict_rows(self, X: TableLike, y: TableLike, levels: Levels) -> np.ndarray:
        """One-step fitted values for rows of the data, and forecasts for later ones."""
        return self.predict_batch(self.record, self.read(self.record, X, y, new=False), levels)

    def predict_batch(self, record: Record, batch: Batch, levels: Levels) -> np.ndarray:
        (series, steps), ends = batch.placed[:2], record.history.clock.ends
        if record.first.max() == NEVER:
            known = ~marked(series, len(ends)) | (record.first < NEVER)
            require(known, record.history.clock.ids, "has no observed values yet.")
        ahead, on_missing = steps - ends[series], batch.on_missing("warn")
        result = np.empty((len(steps), width_of(levels)))
        if (later := ahead >= 0).any():
            wanted = series[later], steps[later]
            present = marked(wanted[0], len(ends)).nonzero()[0]
            request = Request(present, ends[present], int(ahead.max()) + 1, wanted, on_missing)
            paths = self.checked_run(record.with_rows(batch.only(later)), request, levels)
            result[later] = paths[present.searchsorted(wanted[0]), ahead[later]]
        if not later.all():
            result[~later] = self._fitted_values(record, batch.only(~later), levels, on_missing)
        return result

    def _fitted_values(
        self, record: Record, batch: Batch, levels: Levels, on_missing: OnMissing
    ) -> np.ndarray:
        """One-step forecasts. In the warm-up they are the latest earlier value, or the first."""
        series, steps = batch.placed[:2]
        origins = np.maximum(steps, record.first[series] + self.warmups(series))
        stride, early = int(origins.max()) + 1, steps < origins
        codes, position = distinct(series * stride + origins)
        result = np.zeros((len(codes), 1))
        if levels is not None or not early.all():
            present, starts = np.divmod(codes, stride)
            request = Request(present, starts, 1, (series, steps), on_missing)
            result = self.checked_run(record.with_rows(batch), request, levels)[:, 0]
        result = result[position]
        if early.any():
            data, offsets = record.history.whole(), record.history.clock.offsets
            first = data.observed_extent()[0][data.series.searchsorted(series[early])]
            latest = offsets[series[early]] + np.maximum(steps[early] - 1, first)
            result[early] = forward_fill(data.y)[latest, None] + (result[early] - result[early, :1])
        return result

    def _next_steps(
        self, horizon: int, X: TableLike, other: Any = None, ids: Ids = None
    ) -> tuple[Self, Record, Request]:
        """The model, record and request that forecast each series, or ``ids``, from its end.

        ``other`` is the ``history`` argument of ``forecast``: data to continue in place of ours.
        """
        director, record = self, self.record
        if other is not None:
            record = record.of_other(other, self.fitted_keys())
            director = self.with_new_series(self.record, record.data())
        clock, series = record.history.clock, record.numbers_of(ids)
        if other is not None:
            director.check_warmups(record, series, (clock.ends - record.first)[series])
        if X is None:
            return (
                director,
                record,
                Request(series, clock.ends[series], horizon, None, "not_passed"),
            )
        batch = self.read(record, X, None, new=True)
        if other is None:
            batch = batch.only(batch.placed.steps >= clock.ends[batch.placed.series])
        elif batch.placed.assumed:
            batch = _covering_history(batch, clock.ends - clock.starts)
        ahead = batch.placed.steps - clock.ends[batch.placed.series]
        with_rows = batch.placed.series[(ahead >= 0) & (ahead < horizon)]
        if not len(with_rows):
            first = clock.grid.span(clock.end, clock.end + 1)[0]
            raise ValueError(f"X has no row for the steps to forecast, which begin at {first}.")
        if ids is None and record.covariates.are_needed:  # A discontinued series may go without.
            series = series[np.isin(series, with_rows) | (clock.ends[series] == clock.end)]
        request = Request(series, clock.ends[series], horizon, None, batch.on_missing("raise"))
        return director, record.with_rows(batch), request

    def forecast_ahead(
        self, horizon: int, X: TableLike, other: Any, levels: Levels, ids: Ids = None
    ) -> tuple[np.ndarray, pd.Index, Any]:
        """The results, one row for each series and step; their index; and the name of ``y``."""
        director, record, request = self._next_steps(horizon, X, other, ids)
        index, order = index_of(record, request)
        results = director.checked_run(record, request, levels)[order]
        return results.reshape(len(index), -1), index, record.history.target

    def forecast_wide(self, horizon: int, X: TableLike) -> tuple[np.ndarray, pd.Index]:
        """The forecasts of series that end together, with a column for each; and their times."""
        _, record, request = self._next_steps(horizon, X)
        values, clock = self.checked_run(record, request, None), record.history.clock
        return values[..., 0].T, clock.grid.span(clock.end, clock.end + horizon)

    def sample_ahead(
        self, horizon: int, X: TableLike, n_samples: int, rng: np.random.Generator, ids: Ids = None
    ) -> tuple[np.ndarray, pd.Index]:
        _, record, request = self._next_steps(horizon, X, None, ids)
        self._check_horizon(horizon)
        check_cells("The samples", 4 * len(request.series) * horizon * max(n_samples, FEWEST_DRAWN))
        index, order = index_of(record, request)
        with np.errstate(all="ignore"):
            paths = self.model._draw(record, request, n_samples, rng)
        return self._check_finite(paths, record, request.series)[order].reshape(
            len(index), -1
        ), index

    def run_rolling(
        self, record: Record, request: Request, levels: Levels, finite: bool = True
    ) -> np.ndarray:
        """``_run`` from many origins; NaN where a series is unknown, or too short at an origin."""
        series, origins = request[:2]
        usable = origins >= record.first[series] + self.warmups(series)
        run = self.checked_run if finite else self._run
        if usable.all():
            return run(record, request, levels)
        result = np.full((len(series), request.horizon, width_of(levels)), np.nan)
        if usable.any():
            result[usable] = run(
                record, request._replace(series=series[usable], origins=origins[usable]), levels
            )
        return result


def _covering_history(batch: Batch, lengths: np.ndarray) -> Batch:
    """Place covariates that have no times, beside a ``history`` of these ``lengths``.

    If a series has more rows than its history, they start with that history, and not after it.
    """
    series, steps, _ = batch.placed
    shifts = np.where(np.bincount(series, minlength=len(lengths)) > lengths, lengths, 0)
    return batch._replace(placed=batch.placed._replace(steps=steps - shifts[series]))
