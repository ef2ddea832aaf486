"""Add naive forecasts to a combination for a while, after a structural break in the series."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from skts.adjust.growth import is_steady
from skts.arrays import forward_fill
from skts.base import BaseForecaster, Runner
from skts.base.wrapper import Wrapper, fit_member
from skts.compose.combination import Combination
from skts.distributions import Distribution, Mapped
from skts.forecasters.naive import NaiveForecaster
from skts.hints import Freq
from skts.history import Data, Segment

_MIN_ORIGINS, _MAX_ORIGINS = 3, 72
_SHARPNESS = 6
_RESUMED_ODDS, _MAX_SLOWED_ODDS = 4.0, 50.0
"""The prior odds of a naive member where the season has resumed, and where growth has stopped."""
_BREAK = 4.0
"""A move of the level by this many usual changes, and by half its size, is a break."""
_USUAL_SWINGS = 6
"""A level that has crossed its range this often, as load does with the weather, has not broken."""


class TemporaryMember(Wrapper):
    """A member that answers only from the first ``n_origins`` origins after the training data.

    By then the other members have caught up.
    """

    def __init__(self, estimator: BaseEstimator, n_origins: int, *, freq: Freq = None) -> None:
        self.estimator = estimator
        self.n_origins = n_origins
        self.freq = freq

    def _fit(self, data: Segment) -> Any:
        self.estimator_, state = fit_member(self.estimator, data)
        self._n_warmup, self._end = Runner(self.estimator_).n_warmup, data.start + len(data)
        return state

    def _advance(self, state: Any, data: Segment) -> Any:
        return Runner(self.estimator_).advance(state, data)

    def _nan_when_expired(self, data: Segment, origins: np.ndarray) -> np.ndarray:
        """0 where it answers, and NaN where it abstains."""
        age = data.start + origins[:, None] - self._end
        return np.where((age >= 0) & (age < self.n_origins), 0.0, np.nan)

    def _forecast(self, state: Any, data: Segment, origins: np.ndarray, horizon: int) -> np.ndarray:
        forecasts = Runner(self.estimator_).forecast(state, data, origins, horizon)
        return forecasts + self._nan_when_expired(data, origins)

    def _distribution(
        self, state: Any, data: Segment, origins: np.ndarray, horizon: int
    ) -> Distribution:
        source = Runner(self.estimator_).distribution(state, data, origins, horizon)
        mask = self._nan_when_expired(data, origins)
        return Mapped(source, lambda rows, values: values + mask[rows, None])


def with_break_members(
    model: Combination, state: tuple, data: Data, season: int, horizon: int
) -> tuple:
    """Add the naive members that get weight to a fitted combination, and return its new state.

    After a launch, a wave or a collapse, a model has learnt mostly from a past that is over. The
    last value, or the last season, gets weight if it has lately done clearly better.
    """
    if not isinstance(data, Segment) or data.X.shape[1]:
        return state
    fits = dict(zip(model._members, zip(model._members.values(), state)))
    odds = dict(model._weights)
    for name, fit, earned in _break_members(model, data, season, horizon):
        fits[name], odds[name] = fit, odds.get(name, 0) + earned
    return model._keep(fits, odds)


def _break_members(
    model: Combination, data: Segment, season: int, horizon: int
) -> Iterator[tuple[str, tuple[BaseForecaster, Any], float]]:
    """The name, the fit and the odds against ``model`` of each naive member that has any."""
    y = forward_fill(data.y) / (np.nanmax(np.abs(data.y)) or 1.0)
    season = season if len(y) >= 3 * season else 1
    origins = np.arange(max(len(y) - _MAX_ORIGINS, season, Runner(model).n_warmup), len(y) + 1)
    if len(origins) <= _MIN_ORIGINS:
        return
    if not _had_break(y, season, displaced := _is_displaced(y, season)):
        return
    padded = _padded(data, horizon)
    own = _recent_losses(Combination._forecast(model, None, padded, origins, horizon), data.y)
    for lag in [1] if displaced else sorted({1, season}):
        fit = fit_member(TemporaryMember(NaiveForecaster("seasonal", lag), horizon), data)
        losses = _recent_losses(
            Runner(fit[0].estimator_).forecast(None, padded, origins, horizon), data.y
        )
        # The last value also wins during any night or winter, so compare over most of a season.
        least = 0 if displaced else min(season - season // 4, len(own))
        odds = _odds(own, losses, max(least, _MIN_ORIGINS))
        if displaced and _has_resumed(y, season):
            lag, odds = season, odds + _RESUMED_ODDS
            fit = fit_member(TemporaryMember(NaiveForecaster("seasonal", lag), horizon), data)
        elif displaced:
            odds += _slowdown_odds(y)
        if odds and not np.isnan(fit[0].estimator_.sigma_):
            yield "naive" if lag == 1 else "seasonal_naive", fit, odds


def _is_displaced(y: np.ndarray, season: int) -> bool:
    """Whether the last values are far from those of a season before, by the season's own swing."""
    change = np.abs(y[-_MIN_ORIGINS:] - y[-_MIN_ORIGINS - season : -season]).mean()
    return season == 1 or change > np.ptp(y[-season - _MIN_ORIGINS :]) / 2


def _has_resumed(y: np.ndarray, season: int) -> bool:
    """Whether the last season has its old shape at a new level."""
    last, old = (part - part.mean() for part in (y[-season:], y[-3 * season : -2 * season]))
    moved = abs(y[-season:].mean() - y[-2 * season : -season].mean()) > np.ptp([last, old])
    return season > 3 and moved and last @ old > 0.7 * np.linalg.norm(last) * np.linalg.norm(old)


def _slowdown_odds(y: np.ndarray) -> float:
    """Odds that are even if the series moves at a quarter of its fastest pace, and rise beyond."""
    span = max(len(y) // 12, 2)
    paces = np.abs(y[span:] - y[:-span])
    odds = paces.max() / (4 * paces[-1] + paces.max() / _MAX_SLOWED_ODDS + 1e-300)
    return float(odds) if odds > 0.7 else 0.0


def _had_break(y: np.ndarray, season: int, displaced: bool) -> bool:
    width = max(season, 3)
    levels = np.convolve(y, np.ones(width) / width, "valid")
    levels = np.append(levels, y[-_MIN_ORIGINS:].mean()) if displaced else levels
    usual = min(np.abs(y[lag:] - y[:-lag]).mean() for lag in (1, season))
    least = max(np.abs(levels).max() / 2, _BREAK * usual)
    if not np.ptp(levels) > least or is_steady(np.array(y), season):
        return False
    thirds = np.minimum(3 * (levels - levels.min()) // np.ptp(levels), 2)
    return int(np.count_nonzero(np.diff(thirds[thirds != 1]))) < _USUAL_SWINGS


def _padded(data: Segment, horizon: int) -> Segment:
    y = np.append(data.y, np.full(horizon, np.nan))
    return Segment(y, np.zeros((len(y), 0)), data.start, data.layout)


def _recent_losses(forecasts: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The loss over the last origin inside the data, over the last two, and so on.

    The last row of ``forecasts`` is from the end of ``y``. It stands in for the values to come, so
    unstable forecasts count as errors too. Near steps count most.
    """
    steps = np.arange(forecasts.shape[1])
    rows = np.arange(len(y) - len(forecasts) + 1, len(y))[:, None] + steps
    errors = np.abs(forecasts[:-1] - np.append(y, forecasts[-1])[rows]) / (steps + 1)
    return np.nansum(errors, axis=1)[::-1].cumsum()


def _odds(own: np.ndarray, naive: np.ndarray, least: int) -> float:
    """From the naive member's best lead over ``least`` or more origins, discounted if few."""
    counts = np.arange(1, len(own) + 1)
    leads = own / (naive + 1e-3 * own + 1e-300) / (1 + counts**-0.5)
    return max(float(leads[least - 1 :].max()) ** _SHARPNESS - 1, 0.0)
