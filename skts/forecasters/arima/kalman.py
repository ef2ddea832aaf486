"""The Kalman filter of an ARIMA process, exact across missing values and from a diffuse start.

The process is ``ar(B) z = ma(B) e``, where ``ar`` includes the differences. Element i of the state
is what the past contributes to ``ar(B) z`` i steps on, so element 0 is z itself (Harvey, 1989)::

    state'[i] = state[i + 1] - ar[i + 1] * state[0] + ma[i] * e

Once z is observed, ``state[0]`` is certain, and so the covariance only moves up by one place.
Variances are in units of that of e. Every array has one spare element, which stays 0.
"""

import math
from typing import NamedTuple

import numpy as np

from skts.compiled.compilation import compiled, helper

_NEGLIGIBLE = 1e-8
"""A diffuse variance below this is rounding error; true ones are of order 1."""
_STEADY = 1e-14


class State(NamedTuple):
    """What is known of the next step."""

    process: np.ndarray
    """Two rows: ``ar`` and ``ma``."""
    mean: np.ndarray
    """One row for each of the series that are filtered together."""
    covariance: np.ndarray
    diffuse: np.ndarray
    """The part of the covariance that is infinite, as the values before the data are unknown."""
    n_unknown: int
    """The rank of ``diffuse``: the observations still needed to make up for those values."""


@compiled
def open_filter(arma: np.ndarray, difference: np.ndarray, first: np.ndarray) -> tuple:
    """The fields of the state before series whose first values are ``first``.

    ``arma`` comes from ``describe``, and ``difference`` is the polynomial of the differences.
    """
    n_arma, n_unknown = arma.shape[1] - 1, len(difference) - 1
    degree = n_arma
    while arma[0, degree] == 0:
        degree -= 1
    size = degree + n_unknown if degree + n_unknown > n_arma else n_arma
    process, mean = np.zeros((2, size + 1)), np.zeros((len(first), size + 1))
    covariance, diffuse = np.zeros((size + 1, size + 1)), np.zeros((size + 1, size + 1))
    for i in range(n_arma - 1, -1, -1):  # The stationary covariance, from its first column.
        process[1, i] = arma[1, i]
        for j in range(n_arma):
            through_ar = arma[0, i + 1] * (arma[0, j + 1] * arma[2, 0] - arma[2, j + 1])
            through_ar -= arma[0, j + 1] * arma[2, i + 1]
            covariance[i, j] = covariance[i + 1, j + 1] + arma[1, i] * arma[1, j] + through_ar
    for i in range(degree + 1):
        if arma[0, i] != 0:
            for shift in range(n_unknown + 1):
                process[0, i + shift] += arma[0, i] * difference[shift]
            for j in range(degree + 1):
                for shift in range(n_unknown * (arma[0, j] != 0)):
                    diffuse[i + shift, j + shift] += arma[0, i] * arma[0, j]
    if n_unknown:  # Any mean is valid; this one keeps forecasts of unseen phases near the data.
        for row in range(len(first)):
            for i in range(size - 1, -1, -1):
                mean[row, i] = mean[row, i + 1] - process[0, i + 1] * first[row]
    return process, mean, covariance, diffuse, n_unknown


@helper
def _extent(matrix: np.ndarray) -> int:
    """How many leading rows of a covariance are not 0."""
    extent = len(matrix) - 1
    while extent and matrix[extent - 1, extent - 1] == 0:
        extent -= 1
    return extent


@helper
def _condition(matrix: np.ndarray, column: np.ndarray, precision: float, ma: np.ndarray) -> None:
    """Learn element 0, whose covariances are ``column``; move up; add the next shock."""
    extent = len(matrix) - 1
    while extent and matrix[extent - 1, extent - 1] == 0 and ma[extent - 1] == 0:
        extent -= 1
    for i in range(extent):
        share, shock = column[i + 1] * precision, ma[i]
        for j in range(extent):
            matrix[i, j] = matrix[i + 1, j + 1] - share * column[j + 1] + shock * ma[j]


@helper
def _unlearn(matrix: np.ndarray, column: np.ndarray, gain: np.ndarray, ar: np.ndarray) -> None:
    """Put back what ``_condition`` took out, where the mean could not learn as much.

    At a missing step ``gain`` is 0, and the unknown value is carried forward by ``ar``. At a
    diffuse step ``gain`` is the diffuse one, and ``ar`` is 0.
    """
    size = len(matrix) - 1
    left = np.zeros(size)
    for i in range(size):
        left[i] = column[i + 1] / column[0] - gain[i + 1] - ar[i + 1]
    for i in range(size):
        for j in range(size * (left[i] != 0)):
            matrix[i, j] += column[0] * left[i] * left[j]


@helper
def _is_steady(covariance: np.ndarray, ma: np.ndarray) -> bool:
    """Whether the next shock is all that is unknown."""
    for i in range(len(ma)):  # noqa: SIM110
        if abs(covariance[i, i] - ma[i] * ma[i]) > _STEADY:
            return False
    return True


@helper
def _project(ar: np.ndarray, mean: np.ndarray, path: np.ndarray) -> None:
    """Write the path that follows from a state with no further shocks: ``mean / ar(B)``."""
    for step in range(len(path)):
        value = mean[step] if step < len(mean) else 0.0
        for lag in range(1, step + 1 if step < len(ar) else len(ar)):
            value -= ar[lag] * path[step - lag]
        path[step] = value


@helper
def _add_variances(matrix: np.ndarray, scale: float, response: np.ndarray, out: np.ndarray) -> None:
    """Add the variance that the state's covariance gives to each step; ``response`` is 1 / ar."""
    extent = _extent(matrix)
    for step in range(len(out)):
        reach = step + 1 if step < extent else extent
        for i in range(reach):
            total = 0.0
            for j in range(reach):
                total += matrix[i, j] * response[step - j]
            out[step] += scale * total * response[step - i]


@compiled
def run_filter(
    process: np.ndarray,
    mean: np.ndarray,
    covariance: np.ndarray,
    diffuse: np.ndarray,
    n_unknown: int,
    columns: np.ndarray,
    origins: np.ndarray,
    forecasts: np.ndarray,
    variances: np.ndarray,
    unknown: float,
) -> tuple[np.ndarray, np.ndarray, float, int]:
    """Move the state, in place, across ``columns``. NaN in their last row marks a missing step.

    At each of ``origins``, this fills a row of ``forecasts`` for the last series, and of
    ``variances``, which may have no columns. In those, ``unknown`` stands for the infinite variance
    of a phase that was never observed. It returns the one-step errors, their precisions (0 at a
    step that is missing or diffuse), the sum of their log-variances, and the new ``n_unknown``.
    The diffuse steps are those of Koopman (1997).
    """
    ar, ma, (rows, n), size = process[0], process[1], columns.shape, len(covariance) - 1
    errors, precisions = np.zeros((rows, n)), np.zeros(n)
    column, vague, gain = np.zeros(size + 1), np.zeros(size + 1), np.zeros(size + 1)
    nothing = np.zeros(size + 1)
    response, later = _responses(process, variances.shape[1])
    steady, origin, log_precision, log_sum = False, 0, 0.0, 0.0
    for t in range(n + 1):
        if origin < len(origins) and origins[origin] == t:
            _project(ar, mean[rows - 1], forecasts[origin])
            for step in range(len(later)):
                variances[origin, step] = later[step]
            _add_variances(covariance, 1.0, response, variances[origin])
            if n_unknown:
                _add_variances(diffuse, unknown, response, variances[origin])
            origin += 1
        if t == n:
            break
        observed = not math.isnan(columns[rows - 1, t])
        if not (steady and observed):
            steady = observed and not n_unknown and _is_steady(covariance, ma)
            is_diffuse = n_unknown > 0 and diffuse[0, 0] > _NEGLIGIBLE
            if covariance[0, 0] < 1:  # Only by rounding, which stacked unit roots magnify.
                covariance[0, 0] = 1.0
            precision = 1 / covariance[0, 0]
            log_precision = math.log(precision)
            for i in range(size):
                column[i], vague[i] = covariance[0, i], diffuse[0, i] if is_diffuse else 0.0
                gain[i] = vague[i] / vague[0] if is_diffuse else column[i] * precision
            if not steady:
                _condition(covariance, column, precision, ma)
            if n_unknown:
                _condition(diffuse, vague, 1 / vague[0] if is_diffuse else 0.0, nothing)
            if not observed:
                _unlearn(covariance, column, nothing, ar)
                if is_diffuse:
                    _unlearn(diffuse, vague, nothing, ar)
            elif is_diffuse:
                _unlearn(covariance, column, gain, nothing)
                n_unknown -= 1
        if observed and not is_diffuse:
            precisions[t] = precision
            log_sum -= log_precision
        for row in range(rows):
            value = columns[row, t] if observed else mean[row, 0]
            errors[row, t] = error = value - mean[row, 0]
            for i in range(size):
                mean[row, i] = mean[row, i + 1] + gain[i + 1] * error - ar[i + 1] * value
    return errors, precisions, log_sum, n_unknown


@helper
def _responses(process: np.ndarray, horizon: int) -> tuple[np.ndarray, np.ndarray]:
    """The series ``1 / ar(B)``, and the variance that shocks after the first add to each step."""
    impulse, response = np.zeros(1), np.zeros(horizon)
    psi, later = np.zeros(horizon), np.zeros(horizon)
    impulse[0] = 1.0
    _project(process[0], impulse, response)
    _project(process[0], process[1], psi)
    for step in range(1, horizon):
        later[step] = later[step - 1] + psi[step - 1] * psi[step - 1]
    return response, later


@compiled
def shock_response(process: np.ndarray, horizon: int) -> np.ndarray:
    """The effect of a shock on each step from it on: the series ``ma(B) / ar(B)``."""
    psi = np.zeros(horizon)
    _project(process[0], process[1], psi)
    return psi
