"""Prediction intervals for any forecaster, from its errors in a backtest."""

import math
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator

from skts.adjust.bounds import Floor, stated_bounds
from skts.base import Adjustment, Runner
from skts.base.adjustment import Parts
from skts.base.window import last_rows, with_earlier
from skts.base.wrapper import Wrapper, fit_member, forecaster_of
from skts.compose.empirical import Empirical
from skts.distributions import Distribution
from skts.evaluation.calibration import Calibration
from skts.evaluation.scales import mean_changes
from skts.hints import Freq
from skts.history import Data, Panel, owners
from skts.validation import MAX_CELLS, check_flag, check_fraction, check_int

_WANTED_ORIGINS = 36
"""Enough for a 95% interval 18 steps ahead."""
_POWERS = np.array([1.0, 0.5, 0.0])
"""Errors may grow in proportion to the level, to its square root as for counts, or not at all."""
_PENALTIES = np.array([0.0, 2.0, 2.0])
"""Taken off each power's log-likelihood, so that another must be clearly better than the first."""
_MIN_LEVEL = 0.1
"""As a share of the series' mean size, so that a run of zeros does not close the interval."""


State = tuple[Any, np.ndarray]
"""The estimator's state, and each series' last values."""


class ConformalForecaster(Wrapper[State]):
    """Give any forecaster prediction intervals, from its out-of-sample errors at each step.

    ``fit`` fits the estimator to all the data, for the forecasts, and copies of it to earlier
    parts, for a backtest. A quantile is the forecast plus a ranked error of that step. Errors keep
    their sign and, in a series that is never negative, scale with its level. If there are too few
    errors for a quantile, asking for it is an error.

    Parameters
    ----------
    estimator : forecaster, or a search over one
        The model. If it has a ``series_id``, the data is a long frame of many series. A search
        runs again for each fit of the backtest.
    calibration_size : int or float, optional
        The last steps of each series, or its last fraction, that the backtest forecasts. None is
        the last half, and more of a short series.
    n_fits : int, default=5
        How often the estimator is fitted in the backtest.
    max_origins : int, default=1000
        The most origins for each series. They are spread over the whole backtest.
    pooled : bool, default=False
        For many series, let one with too few errors of its own use those of all the series, each
        in units of its series' mean absolute change.
    freq : str or offset, optional
        The frequency, if it is not the estimator's or the commonest step.

    Attributes
    ----------
    estimator_ : forecaster
        The model, or the search's best one, as it was after the fit to all the data.

    Examples
    --------
    >>> from skts import ConformalForecaster, NaiveForecaster
    >>> model = ConformalForecaster(NaiveForecaster()).fit(None, [5, 6, 8] * 20)
    >>> model.forecast_interval(2)
        forecast  lower  upper
    60       8.0    5.0   10.0
    61       8.0    6.0   11.0
    """

    def __init__(
        self,
        estimator: BaseEstimator,
        *,
        calibration_size: int | float | None = None,
        n_fits: int = 5,
        max_origins: int = 1000,
        pooled: bool = False,
        freq: Freq = None,
    ) -> None:
        self.estimator = estimator
        self.calibration_size = calibration_size
        self.n_fits = n_fits
        self.max_origins = max_origins
        self.pooled = pooled
        self.freq = freq

    @property
    def _has_intervals(self) -> bool:
        return True

    def _choose_adjustments(self, data: Data) -> list[Adjustment]:
        return [*stated_bounds(self.estimator), Floor()]

    def _fit(self, data: Data) -> State:
        forecaster_of(self.estimator)
        check_flag("pooled", self.pooled)
        sizes = check_int("n_fits", self.n_fits), check_int("max_origins", self.max_origins)
        self.estimator_, state = fit_member(self.estimator, data)
        self._n_warmup = Runner(self.estimator_).n_warmup
        self._calibration = Calibration(self.estimator, data, self._initial_lengths(data), *sizes)
        self._scales = _mean_changes(np.zeros(0), Panel.of(data))
        return state, last_rows(None, data, self._level_window)

    def _with_series(self, data: Panel) -> Self:
        self.estimator_ = Runner(self.estimator_).with_series(data)
        self._n_warmup = Runner(self.estimator_).n_warmup
        self._scales = _mean_changes(self._scales, data)
        return self

    def _initial_lengths(self, data: Data) -> np.ndarray:
        """How many rows of each series come before its first origin."""
        lengths, size = data.lengths, self.calibration_size
        if size is None:
            warmup = Runner(self).warmups(data.series)
            least = warmup + (lengths - warmup) // 5
            initial = np.maximum(np.minimum(lengths // 2, lengths - _WANTED_ORIGINS), least)
        elif isinstance(size, float | np.floating):
            initial = lengths - np.ceil(check_fraction("calibration_size", size) * lengths)
        else:
            initial = lengths - check_int("calibration_size", size, 1, MAX_CELLS)
        return np.clip(initial, 1, lengths).astype(np.intp)

    def _advance(self, state: State | None, data: Data) -> State:
        inner, tails = state or (None, None)
        inner = Runner(self.estimator_).advance(inner, data)
        return inner, last_rows(tails, data, self._level_window)

    def _forecast(
        self, state: State | None, data: Data, origins: np.ndarray, horizon: int
    ) -> np.ndarray:
        return Runner(self.estimator_).forecast(state and state[0], data, origins, horizon)

    def _parts(self, state: State | None, data: Data, origins: np.ndarray, horizon: int) -> Parts:
        return Runner(self.estimator_).parts(state and state[0], data, origins, horizon)

    def _distribution(
        self, state: State | None, data: Data, origins: np.ndarray, horizon: int
    ) -> Distribution:
        tails = state[1] if state else None
        own, size = owners(data, origins), len(self._scales)
        errors, powers, mean_size = self._relative_errors(horizon)
        each, position = np.unique(data.series[own], return_inverse=True)
        recent, shifts = with_earlier(tails, data)
        levels = _recent_levels(recent, origins + shifts[own], self._level_window)
        factors = np.fmax(levels / mean_size[each[position]], _MIN_LEVEL) ** powers[each[position]]
        pool, moving = None, self._scales > 0
        if self.pooled and size > 1 and moving.any():
            pool = np.concatenate(errors[moving] / self._scales[moving, None, None])[None]
            pool = pool[:, ~np.isnan(pool[0]).all(axis=1)]

        def too_few(series: int, step: int, count: int, level: float) -> str:
            name = Panel.of(data).ids[each[[series]]].tolist()[0]
            return self._too_few_message(name, step, count, abs(2 * level - 1))

        mean = self._forecast(state, data, origins, horizon)
        return Empirical(mean, errors[each], position, factors, pool, self._units[each], too_few)

    @property
    def _units(self) -> np.ndarray:
        """Each series' mean absolute change; where that is unknown, the other series' median."""
        known = self._scales[self._scales > 0]
        return np.where(np.isnan(self._scales), np.median(known) if len(known) else 0, self._scales)

    @property
    def _level_window(self) -> int:
        """The level is the mean of whole seasons, so that it does not swing with them."""
        season = self._calibration.data.layout.season_length()
        return season * math.ceil(6 / season)

    def _relative_errors(self, horizon: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Three arrays with a row for each series, by its number.

        They are its backtest errors, rescaled to its mean size; the power of the level that they
        grow with; and that mean size.
        """
        backtest, size = self._calibration, len(self._scales)
        data, errors = Panel.of(backtest.data), backtest.errors(horizon)
        firsts, known = data.bounds[:-1], ~np.isnan(data.y)
        totals = np.add.reduceat(np.where(known, np.abs(data.y), 0), firsts)
        counts = np.add.reduceat(known, firsts, dtype=float)
        mean_size = np.where(totals > 0, totals / counts, np.nan)
        levels = np.ones(errors.shape[:2])
        found = _recent_levels(data, firsts[backtest.series] + backtest.origins, self._level_window)
        levels[backtest.series, backtest.slots] = np.fmax(
            found / mean_size[backtest.series], _MIN_LEVEL
        )
        is_positive = ~np.logical_or.reduceat(data.y < 0, firsts) & (mean_size > 0)
        powers = _likeliest_powers(errors[..., :1], levels) * is_positive
        relative = errors / (levels ** powers[:, None])[..., None]
        results = np.full((size, *errors.shape[1:]), np.nan), np.zeros(size), np.ones(size)
        for result, values in zip(results, (relative, powers, mean_size)):
            result[data.series] = values
        return results

    def _too_few_message(self, name: object, step: int, count: int, coverage: float) -> str:
        many, failure = self._needs.series_id is not None, self._calibration.failure
        least = max(math.ceil(coverage / (1 - coverage) * (1 - 1e-9)), 1)
        return (
            f"Too few errors{f' for series {name!r}' if many else ''}: coverage={coverage:.6g} "
            f"needs at least {least} backtest errors at each step, but step {step} (counted from "
            f"the last observed value) has {count}. Ask for less coverage or a shorter horizon, "
            "raise calibration_size, or fit a longer series"
            f"{'; or set pooled=True' if many and not self.pooled else ''}."
            f"{f' A fit of the backtest failed: {failure}' if failure else ''}"
        )


def _mean_changes(known: np.ndarray, data: Panel) -> np.ndarray:
    """Each series' mean absolute change, by its number: those ``known``, and those of ``data``."""
    changes = np.append(known, np.full(len(data.ids) - len(known), np.nan))
    changes[data.series] = mean_changes(data.y, data.bounds[:-1], data.bounds[1:], 1)
    return changes


def _recent_levels(data: Panel, origins: np.ndarray, window: int) -> np.ndarray:
    """The mean size of the values in the ``window`` rows before each origin."""
    rows = origins[:, None] - np.arange(1, window + 1)
    values = np.abs(data.y.take(rows, mode="clip"))
    known = (rows >= data.bounds[owners(data, origins), None]) & ~np.isnan(values)
    return np.where(known, values, 0).sum(axis=1) / np.maximum(known.sum(axis=1), 1)


def _likeliest_powers(errors: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """For each series, the power of the level that best explains the sizes of one-step errors."""
    sizes = np.abs(errors).sum(axis=2)
    known, scales = np.isfinite(sizes), levels ** _POWERS[:, None, None]
    counts, totals = known.sum(axis=1), np.where(known, sizes / scales, 0).sum(axis=2)
    # Minus the log-likelihood of Laplace errors with these scales.
    losses = counts * np.log(totals + 1e-300) + (known * np.log(scales)).sum(axis=2)
    return _POWERS[(losses + _PENALTIES[:, None]).argmin(axis=0)]
