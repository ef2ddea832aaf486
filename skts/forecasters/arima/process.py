"""An ARIMA process with known coefficients: the filter, on arrays."""

from typing import NamedTuple

import numpy as np

from skts.forecasters.arima.kalman import State, open_filter, run_filter

WHITE_NOISE = np.array([[1.0, 0.0]] * 3)
"""What ``describe`` gives for a model with no ARMA terms."""
_NO_ORIGINS, _NO_MATRIX = np.zeros(0, np.intp), np.zeros((0, 0))


class Pass(NamedTuple):
    """What one pass of the filter gives. Variances are in units of that of a shock."""

    state: State
    errors: np.ndarray
    """The one-step errors, one row for each series."""
    precisions: np.ndarray
    """One over their variances; 0 where a step is missing or used up by differencing."""
    log_determinant: float
    """The sum of the logarithms of the variances of the errors that count."""
    forecasts: np.ndarray
    variances: np.ndarray

    def whitened(self) -> np.ndarray:
        """The errors scaled to equal variance, and 0 where they do not count."""
        return self.errors * np.sqrt(self.precisions)


def filter_series(
    arma: np.ndarray,
    difference: np.ndarray,
    state: State | None,
    columns: np.ndarray,
    origins: np.ndarray = _NO_ORIGINS,
    horizon: int = 0,
    unknown: float | None = None,
) -> Pass:
    """Filter ``columns`` from ``state``, or from the start, and forecast the last from ``origins``.

    With ``origins`` the pass ends at the last of them. For variances, give ``unknown``: that of a
    phase that was never observed.
    """
    # Stored arrays are copied. The filter writes to some, and a read-only or strided one, such as
    # a memory map, would make numba compile it again.
    if state is None:
        state = State(*open_filter(np.array(arma), difference, columns[:, 0].copy()))
    else:
        state = State._make([*map(np.array, state[:4]), state.n_unknown])
    columns = np.array(columns[:, : origins[-1]] if len(origins) else columns, order="C")
    forecasts, with_variances = np.empty((len(origins), horizon)), unknown is not None
    variances = np.empty((len(origins), horizon * with_variances))
    errors, precisions, log_determinant, n_unknown = run_filter(
        *state, columns, np.array(origins, np.intp), forecasts, variances, unknown or 0.0
    )
    if with_variances:  # Rounding must not make a step more certain than its own shock.
        variances = np.maximum(variances, 1.0)
    diffuse = state.diffuse if n_unknown else _NO_MATRIX
    state = State(state.process, state.mean, state.covariance, diffuse, n_unknown)
    return Pass(state, errors, precisions, log_determinant, forecasts, variances)
