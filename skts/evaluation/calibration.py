"""A backtest inside a model's training data, whose errors give intervals or weights."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from skts.arrays import ranges
from skts.base import BaseForecaster, Director
from skts.base.results import width_of
from skts.base.wrapper import count_observed, fit_long_enough, fit_member
from skts.clock.lookup import LookupGrid
from skts.history import Data, History, Layout, Panel
from skts.history.record import Request
from skts.validation import check_cells, quietly

_GOLDEN_RATIO = (5**0.5 - 1) / 2


class Calibration:
    """An expanding-window backtest: a few fitted models, and the origins that each forecasts from.

    No horizon is known at ``fit``, so the forecasts are made when errors are first asked for.

    Attributes
    ----------
    series, slots, origins : ndarray of int
        For each origin: the position of its series in ``data``, its number among that series'
        origins, and its row, counted from the series' first.
    fits : list of tuple
        Each fitted model, and the positions of its origins in those arrays.
    failure : str
        The error of the last fit that failed, if any.
    """

    def __init__(
        self,
        estimator: BaseEstimator,
        data: Data,
        initial: np.ndarray,
        n_fits: int,
        max_origins: int,
    ) -> None:
        """``initial`` is the number of rows of each series before its first origin."""
        self.data, self.failure = data, ""
        self.fits: list[tuple[BaseForecaster, np.ndarray]] = []
        spans = data.lengths - initial
        self.series, self.slots, self.origins = _origins(data, initial, spans, max_origins)
        self.n_slots, self.span = int(min(spans.max(), max_origins)), int(spans.max())
        self._errors = np.empty((len(initial), self.n_slots, 0))
        parts = (self.origins - initial[self.series]) * n_fits // spans[self.series]
        for part in np.unique(parts):
            self._add_fit(
                estimator, initial - (-part * spans // n_fits), np.flatnonzero(parts == part)
            )

    def _add_fit(self, estimator: BaseEstimator, lengths: np.ndarray, chosen: np.ndarray) -> None:
        """Fit to the first ``lengths`` rows of each series, for the ``chosen`` origins.

        If that is too short, try again with more rows, for the origins that come after them.
        """
        whole, series, origins = Panel.of(self.data), self.series[chosen], self.origins[chosen]
        training = whole.head(lengths)

        def fit(some: Panel) -> BaseForecaster:
            return fit_member(estimator, some if whole is self.data else some.segment(0))[0]

        try:
            with quietly():  # The fit to all the data gives its own warnings.
                self.fits.append((fit_long_enough(fit, training), chosen))
        except ValueError as error:
            self.failure = str(error)
            lacking = getattr(error, "least", 0) - count_observed(training)
            longer = np.minimum(lengths + lacking, whole.lengths)
            if lacking.min() > 0 and (later := origins >= longer[series]).any():
                self._add_fit(estimator, longer, chosen[later])

    def errors(self, horizon: int) -> np.ndarray:
        """Values less forecasts, of shape (series, origin, step); NaN where there is no value.

        There are fewer than ``horizon`` steps if the data reaches no further.
        """
        if self._errors.shape[2] < (horizon := min(horizon, self.span)):
            self._errors = self._misses(horizon, None)[..., 0]
        return self._errors[..., :horizon]

    def losses(self, horizon: int, levels: np.ndarray) -> np.ndarray:
        """The mean pinball loss of the quantiles at these levels, in the shape of ``errors``."""
        misses = self._misses(min(horizon, self.span), levels)[..., 1:]
        return np.maximum(levels * misses, (levels - 1) * misses).mean(axis=-1)

    def _misses(self, horizon: int, levels: np.ndarray | None) -> np.ndarray:
        """The errors, with a last axis for the forecast and its quantiles."""
        shape = len(self._errors), self.n_slots, horizon, width_of(levels)
        check_cells("The backtest errors", math.prod(shape))
        misses, data = np.full(shape, np.nan), Panel.of(self.data)
        stop = int((data.starts + data.lengths).max()) + horizon
        history = History.of_panel(replace(data, layout=with_times(data.layout, stop)))
        for model, chosen in self.fits:
            director, own, origins = Director(model), self.series[chosen], self.origins[chosen]
            series, steps = data.series[own], data.starts[own] + origins
            record = replace(director.record, history=history)
            with quietly():
                request = Request(series, steps, horizon, None, "ignore")
                forecasts = director.run_rolling(record, request, levels, finite=False)
            # A forecast that came out as NaN counts as an infinite error, and not as a missing one.
            past_warmup = steps >= record.first[series] + director.warmups(series)
            forecasts[np.isnan(forecasts) & past_warmup[:, None, None]] = np.inf
            rows = origins[:, None, None] + np.arange(horizon)[:, None]
            actual = data.y.take(data.bounds[own, None, None] + rows, mode="clip")
            is_inside = rows < data.lengths[own, None, None]
            misses[own, self.slots[chosen]] = np.where(is_inside, actual - forecasts, np.nan)
        return misses


def _origins(
    data: Data, initial: np.ndarray, spans: np.ndarray, most: int
) -> tuple[np.ndarray, ...]:
    """``series``, ``slots`` and ``origins`` for up to ``most`` origins in each series' span."""
    counts = np.minimum(spans, most)
    series, slots = np.repeat(np.arange(len(counts)), counts), ranges(0 * counts, counts)
    low, high = ((slots + end) * spans[series] // counts[series] for end in (0, 1))
    # Jitter them by the golden ratio: evenly spaced, they could all fall on one hour of the day.
    origins = initial[series] + low + (slots * _GOLDEN_RATIO % 1 * (high - low)).astype(np.intp)
    # Skip origins in a hole, from which step 1 is more than one step after the last value.
    usable = ~np.isnan(data.y[data.bounds[series] + origins - 1])
    return series[usable], slots[usable], origins[usable]


def with_times(layout: Layout, stop: int) -> Layout:
    """With ``freq="rows"``, invent times for the steps beyond the data, which are never scored."""
    grid = layout.times
    if not isinstance(grid, LookupGrid) or stop <= grid.known.size:
        return layout
    last, steps = grid.keys(np.array([grid.known.size - 1])), np.arange(grid.known.size, stop)
    ahead = np.arange(1, len(steps) + 1)
    ahead = ahead if isinstance(last, pd.PeriodIndex) else pd.to_timedelta(ahead, "s")
    return replace(layout, times=grid.extended(last.repeat(len(steps)) + ahead, steps))
