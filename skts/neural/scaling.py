"""Scale a network's inputs and outputs, and fit the linear path beside it, all in float64."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from skts.neural.columns import ColumnRoles
from skts.neural.ridge import ridge
from skts.neural.rows import TrainingRows
from skts.neural.window import Measured, Window

MAX_SCALED_TARGET = 100.0
"""With window scaling, scaled targets and residuals are clipped to this size."""

_NEGLIGIBLE = 1e-12
_MAX_ROWS = 20_000
_MAX_PRODUCTS = 10**10
"""With ``_MAX_ROWS``, this bounds the rows that the linear path is fitted to."""


@dataclass(frozen=True)
class Scaling:
    """With ``table = (features - center) / scale``, a prediction is ::

        level + spread * (table @ coef + intercept) + change * gain * network(table)

    The features, level, spread and change of a row are measured by ``window``. Without one, the
    features are the row itself, the level is 0, and the other two are 1.
    """

    center: np.ndarray
    scale: np.ndarray
    coef: np.ndarray
    intercept: np.ndarray
    gain: np.ndarray
    window: Window | None = None

    @classmethod
    def fit(
        cls,
        rows: TrainingRows,
        columns: ColumnRoles,
        window: Window | None = None,
        *,
        linear_path: bool = True,
        robust: bool = False,
    ) -> Self:
        """Standardise the features, and leave the network what a linear model cannot explain.

        The linear path is solved, not trained: lags are so nearly collinear that gradient
        steps would add more noise to its coefficients than a smooth series has.
        """
        shared = columns.shared
        max_rows = _MAX_PRODUCTS // (len(shared) ** 2 * rows.y.shape[1])
        rows = rows.sample(max(min(max_rows, _MAX_ROWS), 10 * len(shared)))
        features, level, spread, change = _measure(window, rows.X)
        center, scale = _moments(features)
        table = (features - center) / scale
        target = (rows.y - level) / spread
        if window:
            target = target.clip(-MAX_SCALED_TARGET, MAX_SCALED_TARGET)
        intercept, unit = _moments(target)
        residuals = (target - intercept) / unit
        coef = np.zeros((table.shape[1], target.shape[1]))
        if linear_path:
            # A window that repeats closely has smaller errors, so it gets more weight. The ratio
            # is not squared, or a few such windows would decide the fit.
            weight = rows.weight * spread / change
            for output, own in enumerate(columns.step_covariates or [()] * target.shape[1]):
                used, known = [*shared, *own], np.flatnonzero(weight[:, output])
                design = table[known][:, used]
                slopes, constant = ridge(
                    design, residuals[known, output], weight[known, output], robust
                )
                residuals[known, output] -= design @ slopes + constant
                coef[used, output] = slopes * unit[output]
                intercept[output] += constant * unit[output]
        if window:
            errors = np.abs(residuals * unit * spread / change)
            gain = np.nanmean(np.minimum(errors, MAX_SCALED_TARGET), axis=0)
        else:
            gain = np.nanstd(residuals, axis=0) * unit
        return cls(center, scale, coef, intercept, np.maximum(gain, _NEGLIGIBLE * unit), window)

    def apply(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The network's input, the linear path's prediction, and the network's output unit."""
        with np.errstate(over="ignore", invalid="ignore"):
            features, level, spread, change = _measure(self.window, X)
            table = (features - self.center) / self.scale
            linear = level + spread * (table @ self.coef + self.intercept)
            return table.astype(np.float32), linear, change * self.gain


def _measure(window: Window | None, X: np.ndarray) -> Measured[np.ndarray]:
    if window:
        return window.measure(X)
    ones = np.ones((len(X), 1))
    return Measured(X, 0 * ones, ones, ones)


def _moments(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean and standard deviation, or its size if it is constant."""
    size = np.nanmax(np.abs(values), axis=0)
    size[size == 0] = 1
    shrunk = values / size  # Squares of the values themselves could overflow.
    deviation = np.nanstd(shrunk, axis=0)
    return np.nanmean(shrunk, axis=0) * size, np.where(deviation > _NEGLIGIBLE, deviation, 1) * size
