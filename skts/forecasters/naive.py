"""The baselines that every other forecast must beat."""

import numpy as np

from skts.adjust.shifts import NO_ERRORS, track
from skts.arrays import forward_fill, latest_known
from skts.base import BaseForecaster
from skts.base.adjustment import NO_ORIGINS
from skts.distributions import Normal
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
from skts.validation import TooShortError, check_choice, check_length

State = tuple[np.ndarray, np.ndarray]
"""Each series' last season and, after a fit with no noise, the sums of its later errors."""


class NaiveForecaster(BaseForecaster[State]):
    """Repeat the last value, the last season or the mean, or continue the average slope.

    Parameters
    ----------
    strategy : {"last", "seasonal", "drift", "mean"}, default="last"
        What to repeat. Days and weeks of a zoned series follow the local clock, unless earlier
        clock changes show otherwise.
    season_length : int, optional
        The steps in a season, for ``"seasonal"``. None takes it from the frequency.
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
        known = ~np.isnan(_changes(data, self._lag(data)))
        counts = np.add.reduceat(known, data.bounds[:-1], dtype=np.intp)
        return super()._fits_together(data) & (counts > 1)

    def _lag(self, data: Data) -> int:
        check_choice("strategy", self.strategy, ("last", "seasonal", "drift", "mean"))
        if self.strategy == "seasonal":
            return find_season(data, self.season_length)
        data.layout.season_length(self.season_length)
        return 1

    def _fit(self, data: Data) -> State:
        y, lengths, firsts, lasts = data.y, data.lengths, data.bounds[:-1], data.bounds[1:] - 1
        self.season_length_ = self._n_warmup = lag = self._lag(data)
        drifts, known = self.strategy == "drift", ~np.isnan(y)
        check_length(self, lengths.min(), lag + drifts)
        self._drifts = (y[lasts] - y[firsts]) / (lengths - 1) if drifts else np.zeros(len(firsts))
        counts = np.add.reduceat(known, firsts, dtype=np.intp)
        self._means = np.add.reduceat(np.where(known, y, 0), firsts) / counts
        self._by_wall_clock = keeps_wall_time(data, [lag])
        if self._by_wall_clock:
            errors = wall_errors(data.segment(0), lag)
        elif self.strategy == "mean":
            errors = y - self._means.repeat(lengths)
        else:
            errors = _changes(data, lag) - (self._drifts.repeat(lengths) if drifts else 0)
        self._measure(errors, data)
        self.drift_, self.mean_, self.sigma_ = self._drifts[0], self._means[0], self._sigmas[0]
        return self._advance(None, data)

    def _measure(self, errors: np.ndarray, data: Data) -> None:
        """Find each series' spread from its one-step errors."""
        firsts, known = data.bounds[:-1], ~np.isnan(errors)
        units = np.fmax.reduceat(np.abs(data.y), firsts) + 1e-300  # So that no square overflows.
        squares = np.add.reduceat(
            np.where(known, errors / units.repeat(data.lengths), 0) ** 2, firsts
        )
        self._n_errors = np.add.reduceat(known, firsts, dtype=np.intp)
        spare = self._n_errors - (n_estimated := self.strategy in ("drift", "mean"))
        relative = np.sqrt(squares / np.where(spare > 0, spare, np.nan))
        self._sigmas, self._noiseless = units * relative, relative <= 1e-12
        self._freedom = freedom(self._n_errors, n_estimated)

    def _filled(self, state: State | None, data: Data) -> np.ndarray:
        """Each series after the season before it, with missing values replaced by forecasts."""
        lag, firsts = self.season_length_, data.bounds[:-1]
        if state is None:
            seasons = forward_fill(data.y.take(firsts + np.arange(lag)[:, None], mode="clip")).T
        else:
            seasons = state[0]
        if len(firsts) == 1:
            values = np.concatenate([seasons[0], data.y])
        else:
            values = np.insert(data.y, firsts.repeat(lag), seasons.ravel())
        if not (missing := np.isnan(values)).any():
            return values
        rows = np.arange(len(values) + -len(values) % lag)
        known = np.append(~missing, np.ones(len(rows) - len(values), bool)).reshape(-1, lag)
        source = (latest_known(known) * lag + np.arange(lag)).ravel()[: len(values)]
        drifts = self._drifts[data.series].repeat(data.lengths + lag)
        return values[source] + drifts * (rows[: len(values)] - source)

    def _advance(self, state: State | None, data: Data) -> State:
        lag, sums = self.season_length_, self._later_errors(state, data, NO_ORIGINS)[1]
        if self._by_wall_clock:
            return last_of_each_phase(state and state[0][0], data.segment(0), lag)[None], sums
        ends = data.bounds[1:] + lag * np.arange(len(data.series))
        return self._filled(state, data)[ends[:, None] + np.arange(lag)], sums

    def _later_errors(
        self, state: State | None, data: Data, origins: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The spread at each origin, and the sums after ``data``.

        A series that had no noise in ``fit`` takes its spread from its later errors.
        """
        own = owners(data, origins)
        sigmas = self._sigmas[data.series[own]]
        sums = np.zeros((len(data.series), len(NO_ERRORS))) if state is None else state[1].copy()
        if not (noiseless := self._noiseless[data.series]).any():
            return sigmas, sums
        rows = np.flatnonzero(noiseless.repeat(data.lengths) & ~np.isnan(data.y))
        rows = rows[rows - data.bounds[owners(data, rows)] >= self._n_warmup * (state is None)]
        errors = data.y[rows] - (self._forecast(state, data, rows, 1)[:, 0] if len(rows) else 0)
        edges, firsts = rows.searchsorted(data.bounds), origins.searchsorted(data.bounds)
        for i in noiseless.nonzero()[0]:
            some, asked = slice(*edges[i : i + 2]), slice(*firsts[i : i + 2])
            _, deviations, sums[i] = track(sums[i], 0 * errors[some], errors[some])
            sigmas[asked] = deviations[rows[some].searchsorted(origins[asked])]
        return sigmas, sums

    def _forecast(
        self, state: State | None, data: Data, origins: np.ndarray, horizon: int
    ) -> np.ndarray:
        lag, own, steps = self.season_length_, owners(data, origins), np.arange(horizon)
        if self.strategy == "mean":
            return self._means[data.series[own], None].repeat(horizon, axis=1)
        if self._by_wall_clock:
            return repeat_phases(state and state[0][0], data.segment(0), origins, horizon, lag)
        values = self._filled(state, data)[(origins + lag * own)[:, None] + steps % lag]
        return values + self._drifts[data.series[own], None] * (steps + 1)

    def _distribution(
        self, state: State | None, data: Data, origins: np.ndarray, horizon: int
    ) -> Normal:
        lag, series = self.season_length_, data.series[owners(data, origins)]
        if np.isnan(self._sigmas[series]).any():
            least = lag + 1 + (self.strategy == "drift")
            raise TooShortError(f"An interval needs at least {least} consecutive observations.")
        mean, walks = self._forecast(state, data, origins, horizon), self.strategy != "mean"
        n_shocks = np.arange(horizon) // lag * walks + 1.0
        # The error of an estimated mean or drift acts as a constant in each of those shocks.
        estimation = (
            n_shocks**2 / self._n_errors[series, None] * (self.strategy in ("drift", "mean"))
        )
        std = self._later_errors(state, data, origins)[0][:, None] * np.sqrt(n_shocks + estimation)

        def simulate(rows: np.ndarray, shocks: np.ndarray) -> np.ndarray:
            errors = shocks.copy()
            for step in range(lag, horizon * walks):
                errors[:, step] += errors[:, step - lag]
            return mean[rows, None] + errors * (std[rows, None] / np.sqrt(n_shocks))

        return Normal(mean, std, simulate, self._freedom[series])


def _changes(data: Data, lag: int) -> np.ndarray:
    """Each value less the one ``lag`` steps before it in its series; NaN if there is none."""
    changes = np.full(len(data), np.nan)
    changes[lag:] = data.y[lag:] - data.y[:-lag]
    changes.put(data.bounds[:-1] + np.arange(lag)[:, None], np.nan, mode="clip")
    return changes
