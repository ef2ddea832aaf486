"""A backtest on arrays, whose errors by step calibrate conformal intervals."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from skts.arrays import ranges
from skts.base import BaseForecaster
from skts.clock.ledger import Ledger
from skts.evaluation.fitting import fit_long_enough, for_member
from skts.history import Layout, Panel, Segment
from skts.validation import check_cells

Data = Segment | Panel
_GOLDEN = (5**0.5 - 1) / 2


class Calibration:
    """Models fitted to ever longer heads of each series, and the origins that each one serves.

    No horizon is known at ``fit``, so the forecasts are made when errors are first asked for.
    """

    def __init__(
        self,
        fit: Callable[[Data], BaseForecaster],
        data: Data,
        heads: np.ndarray,
        n_fits: int,
        max_origins: int,
    ) -> None:
        """``heads`` are the rows of each series that are only trained on."""
        self.data, self.failure = data, ""
        self.fits: list[tuple[BaseForecaster, np.ndarray]] = []
        spans = np.diff(data.bounds) - heads
        self.series, self.slots, self.origins = _origins(data, heads, spans, max_origins)
        self.n_slots, self.span = int(min(spans.max(), max_origins)), int(spans.max())
        self._errors = np.empty((len(heads), self.n_slots, 0))
        parts = (self.origins - heads[self.series]) * n_fits // spans[self.series]
        for part in np.unique(parts):
            self._add_fit(fit, heads - (-part * spans // n_fits), np.flatnonzero(parts == part))

    def _add_fit(self, fit: Callable[[Data], Any], lengths: np.ndarray, chosen: np.ndarray) -> None:
        """Fit to these heads, for the ``chosen`` origins; they give no errors if that fails."""
        data, series, origins = self.data, self.series[chosen], self.origins[chosen]
        seen = np.append(0, np.cumsum(~np.isnan(data.y)))
        counts = seen[data.bounds[:-1] + lengths] - seen[data.bounds[:-1]]
        try:
            model, kept = fit_long_enough(partial(_fit_quietly, fit, data, lengths), counts)
        except ValueError as error:
            self.failure, lacking = str(error), getattr(error, "least", 0) - counts
            longer = np.minimum(lengths + lacking, np.diff(data.bounds))
            if lacking.min() > 0 and (later := origins >= longer[series]).any():
                self._add_fit(fit, longer, chosen[later])
            return
        warmup = np.take(model._n_warmup, data.series[series], mode="clip")
        if (served := kept[series] & (origins >= warmup)).any():
            self.fits.append((model, chosen[served]))

    def errors(self, horizon: int) -> np.ndarray:
        """Values less forecasts, of shape (series, origin, step); NaN where there is no value.

        There are fewer than ``horizon`` steps if the data reaches no further.
        """
        horizon, errors = min(horizon, self.span), self._errors
        if errors.shape[2] < horizon:
            check_cells("The backtest errors", len(errors) * self.n_slots * horizon)
            errors = np.full((len(errors), self.n_slots, horizon), np.nan)
            for model, chosen in self.fits:
                errors[self.series[chosen], self.slots[chosen]] = self._of(model, chosen, horizon)
            self._errors = errors
        return errors[..., :horizon]

    def _of(self, model: BaseForecaster, chosen: np.ndarray, horizon: int) -> np.ndarray:
        series, origins = self.series[chosen], self.origins[chosen]
        lengths = np.zeros(len(self.data.series), np.intp)
        np.maximum.at(lengths, series, origins + horizon)
        data = for_member(model, _reaching(self.data, lengths))
        rows = (np.cumsum(lengths) - lengths)[series] + origins
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            forecasts = model._forecast(None, data, rows, horizon)
        # A forecast that broke down is the worst of errors, not a missing one.
        forecasts = np.where(np.isnan(forecasts), np.inf, forecasts)
        return data.y[rows[:, None] + np.arange(horizon)] - forecasts


def _fit_quietly(fit: Callable[[Data], Any], data: Data, lengths: Any, kept: np.ndarray) -> Any:
    with warnings.catch_warnings(action="ignore"):  # The fit to all the data gives its own.
        return fit(data.head(lengths * kept))


def _origins(data: Data, heads: np.ndarray, spans: np.ndarray, most: int) -> tuple[Any, ...]:
    """The series of each origin, its number there, and its row counted from the series' first."""
    counts = np.minimum(spans, most)
    series, slots = np.repeat(np.arange(len(counts)), counts), ranges(0 * counts, counts)
    low, high = ((slots + end) * spans[series] // counts[series] for end in (0, 1))
    # Unevenly spaced, or all the origins could fall on one hour of the day.
    origins = heads[series] + low + (slots * _GOLDEN % 1 * (high - low)).astype(np.intp)
    # After a missing value, a step is further ahead than its number says.
    usable = ~np.isnan(data.y[data.bounds[series] + origins - 1])
    return series[usable], slots[usable], origins[usable]


def _reaching(data: Data, lengths: np.ndarray) -> Data:
    """The first rows of each series; beyond its end, missing values and its last covariates."""
    rows = ranges(data.bounds[:-1], lengths)
    last = np.repeat(data.bounds[1:] - 1, lengths)
    y, X = data.y[np.minimum(rows, last)], data.X[np.minimum(rows, last)]
    y[rows > last] = np.nan
    layout = _with_times(data.layout, int((data.starts + lengths).max()))
    if isinstance(data, Segment):
        return Segment(y, X, data.start, layout)
    kept = lengths > 0
    bounds = np.append(0, np.cumsum(lengths[kept]))
    return Panel(y, X, bounds, data.starts[kept], data.series[kept], data.ids, layout)


def _with_times(layout: Layout, stop: int) -> Layout:
    """With ``freq="rows"``, make up the times of the steps beyond the data, which go unscored."""
    ledger = layout.times
    if not isinstance(ledger, Ledger) or stop <= ledger.known.size:
        return layout
    last, steps = ledger.keys(np.array([ledger.known.size - 1])), np.arange(ledger.known.size, stop)
    ahead = np.arange(1, len(steps) + 1)
    ahead = ahead if isinstance(last, pd.PeriodIndex) else pd.to_timedelta(ahead, "s")
    return replace(layout, times=ledger.extended(last.repeat(len(steps)) + ahead, steps))
