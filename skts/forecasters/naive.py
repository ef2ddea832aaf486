"""The baselines that every other forecast must beat."""

from functools import partial

import numpy as np

from skts.arrays import forward_fill, latest_known
from skts.base import BaseForecaster
from skts.base.adjustment import NO_ORIGINS, Parts
from skts.base.parts import with_seasons
from skts.distributions import Distribution, Mapped, Normal
from skts.distributions.uncertainty import freedom
from skts.hints import Freq
from skts.history import Data, Panel, owners
from skts.seasons.finder import find_season, has_no_calendar
from skts.seasons.wall_clock import (
    keeps_wall_time,
    last_of_each_phase,
    repeat_phases,
    wall_errors,
)
from skts.validation import TooShortError, check_choice, check_int, check_length

_SUMS, _SIGNED = slice(-3, -1), -1
"""The state has a row for each series: its last season, and then these columns. They hold the sums
of ``_running_deviation``, and 1 if the series has been negative."""


class NaiveForecaster(BaseForecaster[np.ndarray]):
    """Repeat the last value, the last season or the mean, or continue the average slope.

    A series that has never been negative gets no quantile below 0, or below a negative drift.

    Parameters
    ----------
    strategy : {"last", "seasonal", "drift", "mean"}, default="last"
        What to repeat. Days and weeks of a zoned series follow the local clock, unless earlier
        clock changes show otherwise.
    season_length : int, optional
        The steps in a season, for ``"seasonal"``. None takes it from the frequency or, without
        dates, from the values.
    freq : str or offset, optional
        The frequency, if it is not the commonest step; ``"rows"`` makes each row a step.

    Attributes
    ----------
    season_length_ : int
        How far back the repeated value lies.
    drift_, mean_ : float
        The slope per step (0 unless ``"drift"``), and the mean of the series.
    sigma_ : float
        The standard deviation of the one-step errors.

    Examples
    --------
    >>> from skts import NaiveForecaster
    >>> NaiveForecaster("drift").fit(None, [1, 2, 3]).forecast(2).tolist()
    [4.0, 5.0]
    """

    _fits_panels = True
    _by_wall_clock = False

    def __init__(
        self, strategy: str = "last", season_length: int | None = None, *, freq: Freq = None
    ) -> None:
        self.strategy = strategy
        self.season_length = season_length
        self.freq = freq

    def _fits_together(self, data: Panel) -> np.ndarray:
        """A series stays out if its own values decide its season, or give it no spread."""
        is_sought = self.season_length is None and has_no_calendar(data.layout)
        is_zoned = getattr(data.layout.times, "zone", None) is not None
        if self.strategy == "seasonal" and (is_sought or is_zoned):
            return np.zeros(len(data.series), bool)
        lag = self._lag(data)
        has_holes = np.isnan(data.y).any()
        n_errors = _totals(_changes(data, lag), data.bounds)[1] if has_holes else data.lengths - lag
        return super()._fits_together(data) & (n_errors > 1)

    def _lag(self, data: Data) -> int:
        check_choice("strategy", self.strategy, ("last", "seasonal", "drift", "mean"))
        if self.strategy == "seasonal":
            return find_season(data, self.season_length)
        if self.season_length is not None:
            check_int("season_length", self.season_length)
        return 1

    def _fit(self, data: Data) -> np.ndarray:
        y, bounds, lengths = data.y, data.bounds, data.lengths
        self.season_length_ = self._n_warmup = lag = self._lag(data)
        check_length(self, min(lengths.tolist()), lag + (self.strategy == "drift"))
        self._means, self._drifts = np.add.reduceat(y, bounds[:-1]) / lengths, 0.0 * lengths
        if np.count_nonzero(np.isnan(self._means)):
            self._means = np.divide(*_totals(y.copy(), bounds))
        self._by_wall_clock = keeps_wall_time(data, [lag])
        errors = wall_errors(data.segment(0), lag) if self._by_wall_clock else _changes(data, lag)
        first, last = y[bounds[:-1]], y[bounds[1:] - 1]
        if self.strategy == "mean":
            errors = y - self._means.repeat(lengths)
        elif self.strategy == "drift":
            self._drifts = (last - first) / (lengths - 1)
            errors -= self._drifts.repeat(lengths)
        norms, self._n_errors = _norms(errors, bounds)
        spare = self._n_errors - (n_estimated := self.strategy in ("drift", "mean"))
        self._sigmas = norms / np.sqrt(np.where(spare > 0, spare, np.nan))
        self._noiseless = self._sigmas <= 1e-12 * np.hypot(first, last)
        self._freedom = freedom(self._n_errors, n_estimated)
        self.drift_, self.mean_, self.sigma_ = self._drifts[0], self._means[0], self._sigmas[0]
        return self._advance(None, data)

    def _last_season(
        self, state: np.ndarray | None, data: Data, origins: np.ndarray, own: np.ndarray, count: int
    ) -> np.ndarray:
        """The first ``count`` values of the season before each origin, whose series is ``own``.

        A missing value is replaced by its forecast: the latest one of its phase, plus the drift.
        """
        lag, firsts = self.season_length_, data.bounds[own, None]
        if state is not None and not np.count_nonzero(origins != firsts[:, 0]):
            return state[own, :count]  # The usual forecast, from the end of the data.
        rows = origins[:, None] + np.arange(-lag, count - lag)

        def read(rows: np.ndarray) -> np.ndarray:
            values, is_earlier = data.y.take(rows, mode="clip"), rows < firsts
            if not np.count_nonzero(is_earlier):
                return values
            earlier = _first_season(data, lag) if state is None else state
            return np.where(is_earlier, earlier[own[:, None], (rows - firsts) % lag], values)

        if not np.count_nonzero(np.isnan(values := read(rows))):
            return values
        known = np.append(~np.isnan(data.y), np.zeros(-len(data) % lag, bool)).reshape(-1, lag)
        latest = (latest_known(known) * lag + np.arange(lag)).take(rows, mode="wrap")
        before_data = firsts - lag + (rows - firsts) % lag
        source = np.where(rows < firsts, rows, np.maximum(latest, before_data))
        return read(source) + self._drifts[data.series[own], None] * (rows - source)

    def _advance(self, state: np.ndarray | None, data: Data) -> np.ndarray:
        lag, ends = self.season_length_, data.bounds[1:]
        if self._by_wall_clock:
            earlier = None if state is None else state[0, :lag]
            seasons = last_of_each_phase(earlier, data.segment(0), lag)[None]
        else:
            seasons = self._last_season(state, data, ends, np.arange(len(ends)), lag)
        after = np.zeros((len(ends), lag + 3)) if state is None else state.copy()
        after[:, :lag] = seasons
        after[np.fmin.reduceat(data.y, data.bounds[:-1]) < 0, _SIGNED] = 1
        if np.count_nonzero(self._noiseless):
            after[:, _SUMS] = self._later_errors(state, data, NO_ORIGINS)[1]
        return after

    def _later_errors(
        self, state: np.ndarray | None, data: Data, origins: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The spread at each origin, and the running sums of the errors after ``data``.

        A series that had no noise in ``fit`` takes its spread from its later errors.
        """
        series = data.series
        sigmas = self._sigmas[series[owners(data, origins)]]
        sums = np.zeros((len(series), 2)) if state is None else state[:, _SUMS].copy()
        if not (noiseless := self._noiseless[series]).any():
            return sigmas, sums
        rows = np.flatnonzero(noiseless.repeat(data.lengths) & ~np.isnan(data.y))
        rows = rows[rows - data.bounds[owners(data, rows)] >= self._n_warmup * (state is None)]
        errors = data.y[rows] - (self._forecast(state, data, rows, 1)[:, 0] if len(rows) else 0)
        edges, firsts = rows.searchsorted(data.bounds), origins.searchsorted(data.bounds)
        for i in noiseless.nonzero()[0]:
            some, asked = slice(*edges[i : i + 2]), slice(*firsts[i : i + 2])
            deviations, sums[i] = _running_deviation(sums[i], errors[some])
            sigmas[asked] = deviations[rows[some].searchsorted(origins[asked])]
        return sigmas, sums

    def _forecast(
        self, state: np.ndarray | None, data: Data, origins: np.ndarray, horizon: int
    ) -> np.ndarray:
        lag, own, steps = self.season_length_, owners(data, origins), np.arange(horizon)
        if self.strategy == "mean":
            return self._means[data.series[own], None].repeat(horizon, axis=1)
        if self._by_wall_clock:
            earlier = None if state is None else state[0, :lag]
            return repeat_phases(earlier, data.segment(0), origins, horizon, lag)
        season = self._last_season(state, data, origins, own, min(lag, horizon))
        return season.take(steps % lag, axis=1) + self._drifts[data.series[own], None] * (steps + 1)

    def _parts(
        self, state: np.ndarray | None, data: Data, origins: np.ndarray, horizon: int
    ) -> Parts:
        whole = partial(super()._parts, state)
        return with_seasons(whole, [self.season_length_], data, origins, horizon)

    def _distribution(
        self, state: np.ndarray | None, data: Data, origins: np.ndarray, horizon: int
    ) -> Distribution:
        lag, series = self.season_length_, data.series[own := owners(data, origins)]
        if np.isnan(self._sigmas[series]).any():
            least = lag + 1 + (self.strategy == "drift")
            raise TooShortError(f"An interval needs at least {least} consecutive observations.")
        mean, walks = self._forecast(state, data, origins, horizon), self.strategy != "mean"
        n_shocks = np.arange(horizon) // lag * walks + 1.0
        # The error of an estimated mean or drift acts as a constant in each of those shocks.
        is_estimated = self.strategy in ("drift", "mean")
        estimation = n_shocks**2 / self._n_errors[series, None] * is_estimated
        std = self._later_errors(state, data, origins)[0][:, None] * np.sqrt(n_shocks + estimation)

        def simulate(rows: np.ndarray, shocks: np.ndarray) -> np.ndarray:
            errors = shocks.copy()
            for step in range(lag, horizon * walks):
                errors[:, step] += errors[:, step - lag]
            return mean[rows, None] + errors * (std[rows, None] / np.sqrt(n_shocks))

        normal = Normal(mean, std, simulate, self._freedom[series])
        if data.layout.is_tracked:  # The outer model has a floor, on the scale of the series.
            return normal
        negative = (data.y < 0).nonzero()[0]
        is_signed = negative.searchsorted(origins) > negative.searchsorted(data.bounds[own])
        is_signed |= state is not None and state[own, _SIGNED] > 0
        floor = np.where(is_signed[:, None], -np.inf, np.minimum(mean, 0))[:, None]
        result = Mapped(normal, lambda rows, values: np.maximum(values, floor[rows]))
        result.floor = floor.min(axis=(1, 2))
        return result


def _first_season(data: Data, lag: int) -> np.ndarray:
    """Each series' first season, with holes filled. It stands in for the season before the data."""
    return forward_fill(data.y.take(data.bounds[:-1] + np.arange(lag)[:, None], mode="clip")).T


def _totals(values: np.ndarray, bounds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each series' sum of the values that are not NaN, and their number. Overwrites the NaN."""
    if len(missing := np.isnan(values).nonzero()[0]):
        values[missing] = 0
    n_before = bounds - missing.searchsorted(bounds)
    return np.add.reduceat(values, bounds[:-1]), n_before[1:] - n_before[:-1]


@np.errstate(over="ignore", under="ignore")
def _norms(errors: np.ndarray, bounds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The root of each series' sum of squared errors, and their number."""
    squares, counts = _totals(errors * errors, bounds)
    if not np.count_nonzero((squares < 1e-280) | (squares == np.inf)):
        return np.sqrt(squares), counts
    return np.hypot.reduceat(np.nan_to_num(np.abs(errors)), bounds[:-1]), counts  # Slow but safe.


def _running_deviation(sums: np.ndarray, errors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The deviation before each error and after the last, from fading sums of 1 and of sizes."""
    from scipy.signal import lfilter  # A slow import, which few series need.

    terms = np.column_stack([sums, [np.ones(len(errors)), np.abs(errors)]])
    weights, sizes = totals = lfilter([1.0], [1.0, -0.85], terms)
    return np.sqrt(np.pi / 2) * sizes / np.maximum(weights, 1), totals[:, -1]


def _changes(data: Data, lag: int) -> np.ndarray:
    """Each value less the one ``lag`` steps before it in its series; NaN if there is none."""
    changes = np.empty(len(data))
    np.subtract(data.y[lag:], data.y[:-lag], out=changes[lag:])
    changes.put(data.bounds[:-1] + np.arange(lag)[:, None], np.nan, mode="clip")
    return changes
