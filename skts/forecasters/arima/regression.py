"""A series and its regressors, prepared once for any number of ARMA fits."""

import math

import numpy as np

from skts.compiled.compilation import compiled, helper
from skts.forecasters.arima.order import Order
from skts.forecasters.arima.process import WHITE_NOISE, filter_series
from skts.validation import check_cells

ROUNDING = 1e-14
"""Differences below this share of a series' size are rounding error."""
_COLLINEAR = 1e-10
_TINY = 1e-300
"""The size of a column of zeros."""
_MAX_PULSE_CELLS = 2_000_000


class Regression:
    """Scaled and orthogonal columns, which make the fit independent of units and of collinearity.

    Attributes
    ----------
    levels : ndarray of shape (n_kept + 1, n)
        The regressors that add something, then what least squares leaves of the series.
    kept : list of int
        Which rows of the design those regressors are.
    to_slopes : ndarray of shape (n_kept + 1, n_design)
        Turns a combination of ``levels`` into a coefficient for each row of the design.
    scale : float
        The size of the series, which is its unit in ``levels``.
    n_observed : int
        The observations that remain after differencing.
    is_exact : bool
        Whether the regression and the differences leave nothing to model.
    columns, n_holes
        The input of ``likelihood.maximize``; no columns if too many values are missing for it.
    offset : float
        What to add to the loss that it returns.
    """

    def __init__(self, y: np.ndarray, design: np.ndarray, order: Order) -> None:
        check_work_space(len(design), len(y))
        self.order, self.n_holes, self.offset, plain = order, 0, 0.0, None
        levels, sizes = scaled(np.array(y), np.array(design, order="C"), 0, len(y))
        if math.isnan(levels[-1] @ levels[-1]):
            plain = filter_series(WHITE_NOISE, order.difference, None, levels)
            changes = plain.whitened().compress(plain.precisions != 0, axis=1)
        else:
            changes = differences(levels, order.difference_lags)
        self.n_observed, self.scale = changes.shape[1], float(sizes[-1])
        kept, self.levels, changes, self.to_slopes, self._spread = orthogonal(
            levels, sizes, changes
        )
        self.kept: list[int] = kept.tolist()
        self.is_exact = self._spread <= ROUNDING
        self.columns: np.ndarray | None = None
        if self.is_exact:
            return
        self.offset = self.n_observed * math.log(self._spread)
        if plain is None:
            self.columns = standardized(changes, self._spread)
        elif not plain.state.n_unknown:
            self._add_pulses(np.flatnonzero(np.isnan(y)), plain.log_determinant)

    def _add_pulses(self, holes: np.ndarray, log_determinant: float) -> None:
        """Stand a pulse at each missing value, if that is quicker than the Kalman filter."""
        n = self.levels.shape[1]
        if len(holes) > 20 + self.order.season // 2 or len(holes) * n > _MAX_PULSE_CELLS:
            return
        filled, steps = self.levels.copy(), np.delete(np.arange(n), holes)
        filled[-1, holes] = np.interp(holes, steps, filled[-1, steps])
        filled[:-1, holes] = filled[:-1, steps[steps.searchsorted(holes) - 1]]
        pulses = holes[:, None] == np.arange(n)
        changes = differences(np.concatenate([pulses, filled]), self.order.difference_lags)
        self.columns = standardized(changes, self._spread)
        self.n_holes, pulses = len(holes), self.columns[: len(holes)]
        # The loss with pulses differs from the Kalman filter's by a constant: that of white noise.
        self.offset += (log_determinant - np.linalg.slogdet(pulses @ pulses.T)[1]) / 2


def check_work_space(n_design: int, length: int) -> None:
    """Refuse a regression whose likelihood would not fit in memory."""
    check_cells("The likelihood's work space", 8 * (n_design + 1) * length)


def in_units(loss: float, n_observed: int, scale: float) -> float:
    """The log-likelihood in the units of the series, for a loss on its scaled values."""
    return -loss - n_observed * (math.log(2 * math.pi * math.e) / 2 + math.log(scale))


@compiled
def scaled(y: np.ndarray, design: np.ndarray, first: int, stop: int) -> tuple[np.ndarray, ...]:
    """These steps of the design and then of the series, each row of a size of 1; and the sizes."""
    levels, sizes = np.zeros((len(design) + 1, stop - first)), np.zeros(len(design) + 1)
    for row in range(len(levels)):
        values, size = design[row] if row < len(design) else y, _TINY
        for t in range(first, stop):
            size = abs(values[t]) if abs(values[t]) > size else size
        for t in range(first, stop):
            levels[row, t - first] = values[t] / size
        sizes[row] = size
    return levels, sizes


@compiled
def differences(rows: np.ndarray, lags: np.ndarray) -> np.ndarray:
    """Difference each row at each of these lags."""
    for lag in lags:
        changes = np.zeros((len(rows), max(rows.shape[1] - lag, 0)))
        for row in range(len(rows)):
            for t in range(changes.shape[1]):
                changes[row, t] = rows[row, t + lag] - rows[row, t]
        rows = changes
    return rows


@compiled
def orthogonal(levels: np.ndarray, sizes: np.ndarray, changes: np.ndarray) -> tuple:
    """Gram-Schmidt on the changes. It skips regressors that add nothing, and scales all but the
    last row.

    Returns the regressors kept, the new levels and changes, the matrix ``to_slopes``, and the root
    mean square of the last row of changes.
    """
    (count, n), n_kept, square = changes.shape, 0, 0.0
    kept, work, mix = np.zeros(count, np.intp), np.zeros((count, n)), np.zeros((count, count))
    for row in range(count):
        for t in range(n):
            work[n_kept, t] = changes[row, t]
        for other in range(count):
            mix[n_kept, other] = other == row
        for _ in range(2):  # The second round removes the rounding error of the first.
            for done in range(n_kept):
                slope = _inner(work[done], work[n_kept])
                _add(-slope, work[done], work[n_kept])
                _add(-slope, mix[done], mix[n_kept])
        square, before = _inner(work[n_kept], work[n_kept]), _inner(changes[row], changes[row])
        if row < count - 1 and square > max(_COLLINEAR**2 * before, n * ROUNDING**2):
            for vector in work[n_kept], mix[n_kept]:
                for i in range(len(vector)):
                    vector[i] /= math.sqrt(square)
            kept[n_kept], n_kept = row, n_kept + 1
    mixed, to_slopes = np.zeros((n_kept + 1, levels.shape[1])), np.zeros((n_kept + 1, count - 1))
    for row in range(n_kept + 1):
        for other in range(count - 1):
            _add(mix[row, other], levels[other], mixed[row])
            to_slopes[row, other] = -mix[row, other] * sizes[-1] / sizes[other]
    _add(mix[n_kept, -1], levels[-1], mixed[-1])
    return kept[:n_kept], mixed, work[: n_kept + 1], to_slopes, math.sqrt(square / max(n, 1))


@compiled
def standardized(changes: np.ndarray, spread: float) -> np.ndarray:
    """Columns for the search: the last over its spread, and all rounded to seven digits.

    Without rounding, a change of units would alter the last bits, and where the likelihood is flat
    those can lead the search to another peak.
    """
    columns = np.zeros(changes.shape)
    for row in range(len(changes)):
        unit = spread if row == len(changes) - 1 else 1.0
        for t in range(changes.shape[1]):
            columns[row, t] = np.float32(changes[row, t] / unit)
    return columns


@helper
def _inner(left: np.ndarray, right: np.ndarray) -> float:
    total = 0.0
    for i in range(len(left)):
        total += left[i] * right[i]
    return total


@helper
def _add(weight: float, values: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(values)):
        out[i] += weight * values[i]
