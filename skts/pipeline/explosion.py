"""Tell a recursion that explodes from one that follows the growth of its data."""

from dataclasses import dataclass

import numpy as np

from skts.history import Data
from skts.validation import is_quiet


@dataclass
class ExplosionGuard:
    """What the training data shows about how far a forecast can go."""

    low: float
    high: float
    """The range of the regressor's targets."""
    peak: float
    """The greatest size of a value, in the series' own units."""
    rate: float
    """The fastest growth per step, in logarithms, that any series kept up from third to third."""
    length: int
    """The steps of the longest series."""
    covariate_peaks: np.ndarray
    """The greatest size of each covariate. A larger one raises the limit in proportion."""
    margin: float
    """How many times the greatest value a forecast may reach, beyond the growth of the data."""

    @classmethod
    def of(
        cls, data: Data, targets: np.ndarray, known: np.ndarray, regressor: object
    ) -> "ExplosionGuard":
        """Measure the data, its transformed values and its covariates."""
        lengths, sizes = data.lengths, np.abs(data.y)
        thirds = data.bounds[:-1, None] + np.arange(3) * (lengths[:, None] // 3)
        peaks = np.fmax.reduceat(sizes, thirds.ravel()).reshape(-1, 3)
        with np.errstate(all="ignore"):
            rates = np.diff(np.log(peaks)).min(axis=1) / (lengths // 3)
        return cls(
            float(np.fmin.reduce(targets)),
            float(np.fmax.reduce(targets)),
            float(np.fmax.reduce(peaks, axis=None)),
            float(rates[np.isfinite(rates)].max(initial=0)),
            int(lengths.max()),
            np.abs(known).max(axis=0),
            # A linear model that leaves the range diverges. A nonlinear one may come back.
            4 if hasattr(regressor, "coef_") else 25,
        )

    def check(
        self, predicted: np.ndarray, forecast: np.ndarray, history: np.ndarray, known: np.ndarray
    ) -> None:
        """Raise if the regressor's outputs and the forecasts both run far beyond the data.

        Each has a row for each origin; ``history`` holds the values before it. A trial run may
        explode, since that is one of the errors that it measures.
        """
        if is_quiet() or not np.fmax.reduce(np.abs(forecast), axis=None) > self.margin * self.peak:
            return
        span = self.high - self.low
        is_outside = (predicted < self.low - span) | (predicted > self.high + span)
        steps = np.arange(1, forecast.shape[1] + 1)
        peak = np.maximum(self.peak, np.abs(history).max(axis=1, keepdims=True))
        seen = self.covariate_peaks > 0
        covariate_growth = (np.abs(known[:, seen]) / self.covariate_peaks[seen]).max(initial=1)
        limit = (
            self.margin
            * peak
            * covariate_growth
            * (1 + steps / self.length)
            * np.exp(2 * self.rate * steps)
        )
        beyond = (np.abs(forecast) > limit) & np.logical_or.accumulate(is_outside, axis=1)
        if beyond.any():
            step = beyond.any(axis=0).argmax()
            origin = beyond[:, step].argmax()
            raise ValueError(
                "The model explodes: fed its own forecasts, it reaches "
                f"{forecast[origin, step]:.3g} at step {step + 1}, on data no larger than "
                f"{peak[origin, 0]:.3g}. An outlier among the last values is the usual cause: set "
                "it to NaN. Or use fewer lags, a stronger penalty, a scaler before the regressor, "
                "or a robust regressor such as HuberRegressor."
            )
