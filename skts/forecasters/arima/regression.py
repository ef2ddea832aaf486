"""A series and its regressors, prepared once for any number of ARMA fits."""

import math
from functools import cached_property

import numpy as np

from skts.forecasters.arima.order import Order
from skts.forecasters.arima.process import WHITE_NOISE, filter_series
from skts.validation import check_cells

ROUNDING = 1e-14
"""Differences below this share of a series' size are rounding error."""
_COLLINEAR = 1e-10
_TINY = 1e-300
"""The size of a column of zeros."""
_MOST_PULSE_CELLS = 2_000_000


class Regression:
    """Scaled and orthogonal columns, which make the fit independent of units and of collinearity.

    Attributes
    ----------
    levels : ndarray of shape (n_kept + 1, n)
        The regressors that add something, then what least squares leaves of the series.
    kept : list of int
        Which rows of the design those regressors are.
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
        check_cells("The likelihood's work space", 8 * (len(design) + 1) * len(y))
        self.order, self.n_holes, self.offset, self._n_rows = order, 0, 0.0, len(design)
        levels = np.concatenate([design, y[None]])
        sizes = np.fmax.reduce(np.abs(levels), axis=1, initial=_TINY)
        levels /= sizes[:, None]
        plain = None
        if math.isnan(levels[-1] @ levels[-1]):
            plain = filter_series(WHITE_NOISE, order.difference, None, levels)
            changes = plain.whitened().compress(plain.precisions != 0, axis=1)
        else:
            changes = differences(levels, order)
        self.n_observed, self.scale = changes.shape[1], float(sizes[-1])
        self.kept: list[int] = []
        self.levels = levels
        if len(design):
            self.kept, mix, changes = _orthogonalize(changes)
            self.levels = mix[:, :-1] @ levels[:-1]
            self._to_slopes, self._sizes = mix[:, :-1], sizes[:-1]
            self.levels[-1] += levels[-1]
        self._spread = math.sqrt(changes[-1] @ changes[-1] / max(self.n_observed, 1))
        self.is_exact = self._spread <= ROUNDING
        self.columns: np.ndarray | None = None
        if self.is_exact:
            return
        self.offset = self.n_observed * math.log(self._spread)
        if plain is None:
            self.columns = self._standardized(changes)
        elif not plain.state.n_unknown:
            self._add_pulses(np.flatnonzero(np.isnan(y)), plain.log_determinant)

    @cached_property
    def deviation(self) -> float:
        """The standard deviation of what the regressors leave of the series, in its units."""
        rest = self.levels[-1][~np.isnan(self.levels[-1])]
        rest = rest - rest.sum() / len(rest)
        return self.scale * math.sqrt(rest @ rest / len(rest))

    def _add_pulses(self, holes: np.ndarray, log_determinant: float) -> None:
        """Stand a pulse at each missing value, if that is quicker than the Kalman filter."""
        n = self.levels.shape[1]
        if len(holes) > 20 + self.order.season // 2 or len(holes) * n > _MOST_PULSE_CELLS:
            return
        filled, steps = self.levels.copy(), np.delete(np.arange(n), holes)
        filled[-1, holes] = np.interp(holes, steps, filled[-1, steps])
        filled[:-1, holes] = filled[:-1, steps[steps.searchsorted(holes) - 1]]
        pulses = holes[:, None] == np.arange(n)
        self.columns = self._standardized(differences(np.concatenate([pulses, filled]), self.order))
        self.n_holes, pulses = len(holes), self.columns[: len(holes)]
        # The two ways differ by a constant, which white noise reveals.
        self.offset += (log_determinant - np.linalg.slogdet(pulses @ pulses.T)[1]) / 2

    def _standardized(self, changes: np.ndarray) -> np.ndarray:
        """Columns for the search, rounded to seven digits.

        On a flat ridge the search magnifies the last bits, and those change with the units.
        """
        columns = changes.astype(np.float32)
        columns[-1] = changes[-1] / self._spread
        return columns.astype(np.float64)

    def slopes(self, weights: np.ndarray) -> np.ndarray:
        """The coefficient of each row of the design, if ``weights @ levels`` is the error."""
        if not self._n_rows:
            return np.zeros(0)
        return 0.0 - weights @ self._to_slopes * self.scale / self._sizes

    def loglikelihood(self, loss: float) -> float:
        """The log-likelihood, in the units of the series, for a loss on these columns."""
        return -loss - self.n_observed * (math.log(2 * math.pi * math.e) / 2 + math.log(self.scale))


def differences(rows: np.ndarray, order: Order) -> np.ndarray:
    """Difference along the last axis."""
    for lag in [1] * order.d + [order.season] * order.seasonal_d:
        rows = rows[..., lag:] - rows[..., :-lag]
    return rows


def _orthogonalize(rows: np.ndarray) -> tuple[list[int], np.ndarray, np.ndarray]:
    """Gram-Schmidt that skips regressors that add nothing, and keeps the scale of the last row.

    Returns the regressors kept, the matrix that makes the new rows from the old, and the new rows.
    """
    count, n = rows.shape
    kept: list[int] = []
    work = np.concatenate([rows, np.eye(count)], axis=1)
    for row in range(count):
        done, own = work[: len(kept)], work[row]
        for _ in range(2 * bool(kept)):  # The second round removes the rounding error of the first.
            own -= (done[:, :n] @ own[:n]) @ done
        square = own[:n] @ own[:n]
        if row == count - 1:
            work[len(kept)] = own
        elif square > max(_COLLINEAR**2 * (rows[row] @ rows[row]), n * ROUNDING**2):
            work[len(kept)] = own / math.sqrt(square)
            kept.append(row)
    work = work[: len(kept) + 1]
    return kept, work[:, n:].copy(), work[:, :n].copy()
