"""The baselines that every other forecast must beat."""

from typing import Any

import numpy as np
from scipy.linalg import norm

from skts.arrays import forward_fill
from skts.base import BaseForecaster
from skts.distributions import Normal
from skts.forecasters.tracking import NO_ERRORS, Sums, track
from skts.forecasters.uncertainty import freedom
from skts.forecasters.wall_clock import (
    keeps_wall_time,
    last_of_each_phase,
    repeat_phases,
    wall_errors,
)
from skts.history import Segment
from skts.validation import TooShortError, check_choice, check_length


class NaiveForecaster(BaseForecaster):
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

    _by_wall_clock = False

    def __init__(
        self, strategy: str = "last", season_length: int | None = None, *, freq: Any = None
    ) -> None:
        self.strategy = strategy
        self.season_length = season_length
        self.freq = freq

    def _fit(self, data: Segment) -> tuple:
        check_choice("strategy", self.strategy, ("last", "seasonal", "drift", "mean"))
        y, drifts = data.y, self.strategy == "drift"
        season = data.season_length(self.season_length)
        lag = season if self.strategy == "seasonal" else 1
        check_length(self, len(y), lag + drifts)
        self.season_length_ = self._n_warmup = lag
        self.drift_ = (y[-1] - y[0]) / (len(y) - 1) if drifts else 0.0
        self.mean_ = y[~np.isnan(y)].mean()
        errors = y - self.mean_ if self.strategy == "mean" else y[lag:] - y[:-lag] - self.drift_
        self._by_wall_clock = keeps_wall_time(data, lag)
        errors = wall_errors(data, lag) if self._by_wall_clock else errors
        errors = errors[~np.isnan(errors)]
        self._n_errors = len(errors)
        n_estimated = self.strategy in ("drift", "mean")
        spare, self._freedom = len(errors) - n_estimated, freedom(len(errors), n_estimated)
        self.sigma_ = norm(errors, check_finite=False) / spare**0.5 if spare > 0 else np.nan
        self._noiseless = bool(self.sigma_ <= 1e-12 * max(abs(y[0]), abs(y[-1])))
        return self._advance(None, data)

    # The state is the last season and, after a fit with no noise, the sums of the later errors.

    def _filled(self, state: Any, y: np.ndarray) -> np.ndarray:
        """The season before ``y``, then ``y`` with each missing value replaced by its forecast."""
        lag = self.season_length_
        values = np.concatenate([forward_fill(y[:lag]) if state is None else state[0], y])
        if not np.isnan(y).any():
            return values
        trend = self.drift_ * np.arange(len(values))
        seasons = np.append(values - trend, np.zeros(-len(values) % lag)).reshape(-1, lag)
        forecasts = forward_fill(seasons).ravel()[: len(values)] + trend
        return np.where(np.isnan(values), forecasts, values)

    def _advance(self, state: Any, data: Segment) -> tuple:
        sums = self._later_errors(state, data)[2] if self._noiseless else NO_ERRORS
        if self._by_wall_clock:
            return last_of_each_phase(state and state[0], data, self.season_length_), sums
        return self._filled(state, data.y)[-self.season_length_ :].copy(), sums

    def _later_errors(self, state: Any, data: Segment) -> tuple[np.ndarray, np.ndarray, Sums]:
        """The rows that have an error, the running deviation before each, and the new sums."""
        rows = np.flatnonzero(~np.isnan(data.y))
        rows = rows[rows >= self._n_warmup] if state is None else rows
        errors = data.y[rows] - (self._forecast(state, data, rows, 1)[:, 0] if len(rows) else 0)
        return rows, *track(state[1] if state else NO_ERRORS, 0 * errors, errors)[1:]

    def _forecast(self, state: Any, data: Segment, origins: np.ndarray, horizon: int) -> np.ndarray:
        if self.strategy == "mean":
            return np.full((len(origins), horizon), self.mean_)
        if self._by_wall_clock:
            return repeat_phases(state and state[0], data, origins, horizon, self.season_length_)
        steps = np.arange(horizon)
        values = self._filled(state, data.y[: origins[-1]])
        return values[origins[:, None] + steps % self.season_length_] + self.drift_ * (steps + 1)

    def _spread(self, horizon: int) -> tuple[np.ndarray, np.ndarray]:
        """The shocks summed at each step, and the variance that estimation adds, over sigma²."""
        if np.isnan(self.sigma_):
            least = self.season_length_ + 1 + (self.strategy == "drift")
            raise TooShortError(f"An interval needs at least {least} consecutive observations.")
        if self.strategy == "mean":
            return np.ones(horizon), np.full(horizon, 1 / self._n_errors)
        terms = np.arange(horizon) // self.season_length_ + 1.0
        return terms, terms**2 / self._n_errors * (self.strategy == "drift")

    def _distribution(self, state: Any, data: Segment, origins: np.ndarray, horizon: int) -> Normal:
        mean, lag = self._forecast(state, data, origins, horizon), self.season_length_
        (terms, estimation), sigma = self._spread(horizon), np.full(len(origins), self.sigma_)
        if self._noiseless:
            rows, deviations, _ = self._later_errors(state, data)
            sigma = deviations[rows.searchsorted(origins)]
        std = sigma[:, None] * np.sqrt(terms + estimation)

        def simulate(rows: np.ndarray, shocks: np.ndarray) -> np.ndarray:
            errors = shocks.copy()
            for step in range(lag, horizon if self.strategy != "mean" else 0):
                errors[:, step] += errors[:, step - lag]
            return mean[rows, None] + errors * (std[rows, None] / np.sqrt(terms))

        return Normal(mean, std, simulate, self._freedom)
