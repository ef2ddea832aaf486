"""Prediction intervals for any forecaster, from its errors in a backtest."""

import math
from typing import Any

import numpy as np
from scipy.special import ndtr

from skts.base import BaseForecaster
from skts.compose.wrapper import Wrapper
from skts.evaluation.calibration import Calibration
from skts.evaluation.fitting import fit_member, for_member, forecaster_of
from skts.evaluation.metrics import mean_changes
from skts.history import Panel
from skts.validation import MAX_CELLS, check_choice, check_fraction, check_int

_WANTED_ORIGINS = 36
"""Enough for a 95% interval 18 steps ahead."""


class ConformalForecaster(Wrapper):
    """Give any forecaster prediction intervals, from its out-of-sample errors at each step.

    ``fit`` fits the estimator to all the data, for the forecasts, and copies of it to earlier
    parts, for a backtest. With n errors at a step, the interval reaches as far to either side as
    the ``ceil((n + 1) * coverage)``-th smallest of them. If there are too few errors for that,
    asking for the interval is an error.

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
    >>> model = ConformalForecaster(NaiveForecaster()).fit(None, range(30))
    >>> model.forecast_interval(2)
        forecast  lower  upper
    30      29.0   28.0   30.0
    31      29.0   27.0   31.0
    """

    def __init__(
        self,
        estimator: Any,
        *,
        calibration_size: int | float | None = None,
        n_fits: int = 5,
        max_origins: int = 1000,
        pooled: bool = False,
        freq: Any = None,
    ) -> None:
        self.estimator = estimator
        self.calibration_size = calibration_size
        self.n_fits = n_fits
        self.max_origins = max_origins
        self.pooled = pooled
        self.freq = freq

    def _fit(self, data: Any) -> Any:
        forecaster_of(self.estimator)
        check_choice("pooled", self.pooled, (False, True))
        sizes = check_int("n_fits", self.n_fits), check_int("max_origins", self.max_origins)
        self.estimator_ = self._fit_copy(data)
        self._n_warmup = self.estimator_._n_warmup
        self._calibration = Calibration(self._fit_copy, data, self._heads(data), *sizes)
        self._scales = None
        if self.pooled and isinstance(data, Panel):
            self._scales = mean_changes(data.y, data.bounds[:-1], data.bounds[1:], 1)
        return self.estimator_._record.state

    def _fit_copy(self, data: Any) -> BaseForecaster:
        return fit_member(self.estimator, data, self._freq)

    def _heads(self, data: Any) -> np.ndarray:
        """How many rows of each series come before its first origin."""
        lengths, size = np.diff(data.bounds), self.calibration_size
        if size is None:
            warmup = np.take(self._n_warmup, data.series, mode="clip")
            least = warmup + (lengths - warmup) // 5
            heads = np.maximum(np.minimum(lengths // 2, lengths - _WANTED_ORIGINS), least)
        elif isinstance(size, float | np.floating):
            heads = lengths - np.ceil(check_fraction("calibration_size", size) * lengths)
        else:
            heads = lengths - check_int("calibration_size", size, 1, MAX_CELLS)
        return np.clip(heads, 1, lengths).astype(np.intp)

    def _advance(self, state: Any, data: Any) -> Any:
        return self.estimator_._advance(state, for_member(self.estimator_, data))

    def _forecast(self, state: Any, data: Any, origins: np.ndarray, horizon: int) -> np.ndarray:
        return self.estimator_._forecast(state, for_member(self.estimator_, data), origins, horizon)

    def _bounds(
        self, state: Any, data: Any, origins: np.ndarray, horizon: int, coverage: float
    ) -> np.ndarray:
        series = data.series[data.bounds.searchsorted(origins, "right") - 1]
        distinct, which = np.unique(series, return_inverse=True)
        radii = self._radii(distinct, horizon, coverage)[which]
        forecasts = self._forecast(state, data, origins, horizon)
        return np.stack([forecasts - radii, forecasts + radii], axis=-1)

    def _check_interval(self, horizon: int, coverage: float) -> None:
        self._radii(self._calibration.data.series, horizon, coverage)

    def _radii(self, series: np.ndarray, horizon: int, coverage: float) -> np.ndarray:
        """Half the width of the interval, for each of these series and each step."""
        positions = self._calibration.data.series.searchsorted(series)
        errors, scales = self._calibration.errors(horizon), self._scales
        radii, counts = _quantiles(errors[positions], coverage)
        if scales is not None and np.isnan(radii).any() and (scales > 0).any():
            pool = np.concatenate(errors[scales > 0] / scales[scales > 0, None, None])
            shared = scales[positions, None] * _quantiles(pool[None], coverage)[0]
            radii = np.where(np.isnan(radii), shared, radii)
        if np.isnan(radii).any():
            row, step = np.argwhere(np.isnan(radii))[0]
            raise ValueError(self._too_few(series[row], step + 1, counts[row, step], coverage))
        if radii.shape[1] < horizon:
            raise ValueError(self._too_few(series[0], radii.shape[1] + 1, 0, coverage))
        return radii

    def _too_few(self, series: int, step: int, count: int, coverage: float) -> str:
        data, failure = Panel.of(self._calibration.data), self._calibration.failure
        many, least = self._series_id is not None, math.ceil(coverage / (1 - coverage) * (1 - 1e-9))
        name = f" for series {data.ids.tolist()[series]!r}" if many else ""
        return (
            f"Too few errors{name}: coverage={coverage} needs at least {least} backtest errors at "
            f"each step, but step {step} (counted from the last observed value) has {count}. Ask "
            "for less coverage or a shorter horizon, raise calibration_size, or fit a longer series"
            f"{'; or set pooled=True' if many and not self.pooled else ''}."
            f"{f' A fit of the backtest failed: {failure}' if failure else ''}"
        )

    def _simulate(
        self, state: Any, data: Any, origins: np.ndarray, shocks: np.ndarray
    ) -> np.ndarray:
        """The forecast, plus or minus the errors of one backtest origin, so they stay correlated.

        One more sequence, of the largest error at each step, plays the part of the ``+ 1`` in the
        conformal rank.
        """
        horizon = shocks.shape[1]
        self._check_interval(horizon, 0.5)
        errors = self._calibration.errors(horizon)[0]
        errors = errors[~np.isnan(errors).all(axis=1)]
        for step in errors.T:  # A sequence that lacks a step borrows it from another.
            missing = np.isnan(step)
            step[missing] = step[~missing].take(np.flatnonzero(missing), mode="wrap")
        errors = np.vstack([errors, np.abs(errors).max(axis=0)])
        chosen = ((2 * ndtr(np.abs(shocks[:, 0])) - 1) * len(errors)).astype(np.intp)
        paths = np.sign(shocks[:, :1]) * errors.take(chosen, axis=0, mode="clip")
        return self._forecast(state, data, origins, horizon)[:, None] + paths

    @property
    def _has_intervals(self) -> bool:
        return True

    @property
    def _series_id(self) -> Any:
        return self._inherited("_series_id", None)


def _quantiles(errors: np.ndarray, coverage: float) -> tuple[np.ndarray, np.ndarray]:
    """The conformal size of errors (series, origin, step), NaN if too few; and their count."""
    counts = np.count_nonzero(~np.isnan(errors), axis=1)
    ranks = np.ceil((counts + 1) * coverage * (1 - 1e-12)).astype(np.intp)
    sizes = np.pad(np.abs(errors), [(0, 0), (0, 1), (0, 0)], constant_values=np.nan)
    sizes.sort(axis=1)  # NaN goes last, which is where a rank beyond the count lands.
    return np.take_along_axis(sizes, ranks[:, None] - 1, axis=1)[:, 0], counts
