"""A backtest inside a model's training data, whose errors give intervals or weights."""

from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from skts.arrays import ranges
from skts.base import BaseForecaster
from skts.clock.ledger import Ledger
from skts.evaluation.fitting import fit_long_enough, fit_member, roll
from skts.history import Data, History, Layout, Panel
from skts.history.record import Request
from skts.validation import check_cells, quietly

_GOLDEN = (5**0.5 - 1) / 2


class Calibration:
    """Models fitted to ever longer heads of each series, and the origins that each one serves.

    No horizon is known at ``fit``, so the forecasts are made when errors are first asked for.
    """

    def __init__(
        self, estimator: BaseEstimator, data: Data, heads: np.ndarray, n_fits: int, max_origins: int
    ) -> None:
        """``heads`` are the rows of each series that are only trained on."""
        self.data, self.failure = data, ""
        self.fits: list[tuple[BaseForecaster, np.ndarray]] = []
        spans = data.lengths - heads
        self.series, self.slots, self.origins = _origins(data, heads, spans, max_origins)
        self.n_slots, self.span = int(min(spans.max(), max_origins)), int(spans.max())
        self._errors = np.empty((len(heads), self.n_slots, 0))
        parts = (self.origins - heads[self.series]) * n_fits // spans[self.series]
        for part in np.unique(parts):
            self._add_fit(
                estimator, heads - (-part * spans // n_fits), np.flatnonzero(parts == part)
            )

    def _add_fit(self, estimator: BaseEstimator, lengths: np.ndarray, chosen: np.ndarray) -> None:
        """Fit to these heads, for the ``chosen`` origins; they give no errors if that fails."""
        whole, series, origins = Panel.of(self.data), self.series[chosen], self.origins[chosen]
        heads = whole.head(lengths)

        def fit(some: Panel) -> BaseForecaster:
            return fit_member(estimator, some if whole is self.data else some.segment(0))[0]

        try:
            with quietly():  # The fit to all the data gives its own warnings.
                self.fits.append((fit_long_enough(fit, heads), chosen))
        except ValueError as error:
            counts = np.add.reduceat(~np.isnan(heads.y), heads.bounds[:-1], dtype=np.intp)
            self.failure, lacking = str(error), getattr(error, "least", 0) - counts
            longer = np.minimum(lengths + lacking, whole.lengths)
            if lacking.min() > 0 and (later := origins >= longer[series]).any():
                self._add_fit(estimator, longer, chosen[later])

    def errors(self, horizon: int) -> np.ndarray:
        """Values less forecasts, of shape (series, origin, step); NaN where there is no value.

        There are fewer than ``horizon`` steps if the data reaches no further.
        """
        horizon, errors = min(horizon, self.span), self._errors
        if errors.shape[2] < horizon:
            check_cells("The backtest errors", len(errors) * self.n_slots * horizon)
            errors = np.full((len(errors), self.n_slots, horizon), np.nan)
            data = Panel.of(self.data)
            stop = int((data.starts + data.lengths).max()) + horizon
            history = History.of_panel(replace(data, layout=_with_times(data.layout, stop)))
            for model, chosen in self.fits:
                places = self.series[chosen], self.slots[chosen]
                errors[places] = self._of(model, history, chosen, horizon)
            self._errors = errors
        return errors[..., :horizon]

    def _of(
        self, model: BaseForecaster, history: History, chosen: np.ndarray, horizon: int
    ) -> np.ndarray:
        data, own, origins = self.data, self.series[chosen], self.origins[chosen]
        series, steps = data.series[own], data.starts[own] + origins
        with quietly():
            request = Request(series, steps, horizon, None, "ignore")
            forecasts = roll(model, history, request, finite=False)[..., 0]
        # A forecast that broke down is the worst of errors, not a missing one.
        served = steps >= model._record.first[series] + model._warmups(series)
        forecasts[np.isnan(forecasts) & served[:, None]] = np.inf
        rows = origins[:, None] + np.arange(horizon)
        actual = data.y.take(data.bounds[own, None] + rows, mode="clip")
        return np.where(rows < data.lengths[own, None], actual - forecasts, np.nan)


def _origins(data: Data, heads: np.ndarray, spans: np.ndarray, most: int) -> tuple[np.ndarray, ...]:
    """The series of each origin, its number there, and its row counted from the series' first."""
    counts = np.minimum(spans, most)
    series, slots = np.repeat(np.arange(len(counts)), counts), ranges(0 * counts, counts)
    low, high = ((slots + end) * spans[series] // counts[series] for end in (0, 1))
    # Unevenly spaced, or all the origins could fall on one hour of the day.
    origins = heads[series] + low + (slots * _GOLDEN % 1 * (high - low)).astype(np.intp)
    # After a missing value, a step is further ahead than its number says.
    usable = ~np.isnan(data.y[data.bounds[series] + origins - 1])
    return series[usable], slots[usable], origins[usable]


def _with_times(layout: Layout, stop: int) -> Layout:
    """With ``freq="rows"``, make up the times of the steps beyond the data, which go unscored."""
    ledger = layout.times
    if not isinstance(ledger, Ledger) or stop <= ledger.known.size:
        return layout
    last, steps = ledger.keys(np.array([ledger.known.size - 1])), np.arange(ledger.known.size, stop)
    ahead = np.arange(1, len(steps) + 1)
    ahead = ahead if isinstance(last, pd.PeriodIndex) else pd.to_timedelta(ahead, "s")
    return replace(layout, times=ledger.extended(last.repeat(len(steps)) + ahead, steps))
