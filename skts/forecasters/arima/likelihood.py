"""The exact likelihood of a regression with ARMA errors on consecutive steps, and its maximum.

``columns`` holds one row for each regressor, and the series last, all differenced. The regression
and the variance are solved for at every point, so the search is over the ARMA parameters alone.

The first ``n_holes`` regressors are pulses at missing values. Integrating their coefficients out,
rather than fitting them, gives the exact likelihood of the observed values (Gomez, Maravall and
Pena, 1999).
"""

import math

import numpy as np

from skts.compiled.compilation import compiled, helper
from skts.compiled.lanes import WIDTH, LaneArray, Lanes, largest, spread, zeros
from skts.compiled.optimize import advance, begin, newton_step
from skts.forecasters.arima.polynomials import (
    STEP,
    coefficients,
    find_taps,
    multiply_out,
    state_covariances,
    state_size,
)

N_CURVATURES = 3
"""The evaluations that supply Gauss-Newton's curvature, before BFGS takes over."""
_STEADY = 1e-15
_NEAR = 0.1


@helper
def _apply_ar(ar: LaneArray, size: int, columns: np.ndarray, errors: LaneArray) -> None:
    """Write ``ar(B)`` of each column to ``errors``, in rows of length ``n + size``."""
    n = columns.shape[1]
    taps, n_taps = find_taps(ar, size + 1)
    for column in range(len(columns)):
        values, row = columns[column], column * (n + size)
        for t in range(n):
            errors[row + t] = values[t]
        for t in range(n, n + size):
            errors[row + t] = 0.0
        for j in range(1, n_taps):
            weight, shifted = ar[taps[j]], row + taps[j]
            for t in range(n - taps[j]):
                errors[shifted + t] += weight * values[t]


@helper
def _whiten(ar: LaneArray, ma: LaneArray, size: int, n: int, rows: int, errors: LaneArray) -> Lanes:
    """Turn the output of ``_apply_ar`` into standardised one-step errors; return ``sum(log(F))``.

    This is the Kalman filter in Chandrasekhar's form (Morf, Sidhu and Kailath, 1974). From a
    stationary start, the state's covariance falls at each step by ``weight * outer(fall, fall)``,
    so two vectors replace the matrix. With ``gain`` its first column and ``F = gain[0]``::

        gain'   = gain - weight * fall[0] * fall
        fall'   = (fall - gain * fall[0] / F), moved up by one place
        weight' = weight * F / F'

    Once the fall is negligible the gain is the MA polynomial, and only its few taps are applied.
    """
    gain, fall = state_covariances(ar, ma, size), zeros(size + 1)
    for i in range(size):
        fall[i] = gain[i + 1] - ar[i + 1] * gain[0]
    weight = precision = 1 / gain[0]
    log_sum, product, done = spread(0.0), spread(1.0), 0
    while done < n:
        variance, root = gain[0], math.sqrt(precision)
        for row in range(rows):
            now = row * (n + size) + done
            surprise = errors[now] * precision
            errors[now] *= root
            for i in range(1, size):
                errors[now + i] -= gain[i] * surprise
        to_gain, to_fall = weight * fall[0], fall[0] * precision
        gain[0] -= to_gain * fall[0]
        for i in range(1, size):
            old_gain, old_fall = gain[i], fall[i]
            gain[i], fall[i - 1] = old_gain - to_gain * old_fall, old_fall - to_fall * old_gain
        fall[size - 1] = 0.0
        precision = 1 / gain[0]
        weight *= variance * precision
        product *= variance
        done += 1
        if done % 8 == 0:
            if largest(product) > 1e150:
                log_sum, product = log_sum + math.log(product), spread(1.0)
            change = spread(0.0)
            for i in range(size):
                change += fall[i] * fall[i]
            if not largest(weight * change) > _STEADY:
                break
    if done < n:
        _whiten_steadily(gain, size, done, n, rows, errors)
        log_sum += (n - done) * math.log(gain[0])
    return log_sum + math.log(product)


@helper
def _whiten_steadily(
    gain: LaneArray, size: int, start: int, n: int, rows: int, errors: LaneArray
) -> None:
    """The steps from ``start`` on, under a gain that no longer changes."""
    root, precision = 1 / math.sqrt(gain[0]), 1 / gain[0]
    for i in range(1, size):
        gain[i] *= precision
    taps, n_taps = find_taps(gain, size)
    for row in range(rows):
        for now in range(row * (n + size) + start, row * (n + size) + n):
            error = errors[now]
            errors[now] = error * root
            for j in range(1, n_taps):
                errors[now + taps[j]] -= gain[taps[j]] * error


@helper
def _dot(errors: LaneArray, left: int, right: int, n: int) -> Lanes:
    even, odd = spread(0.0), spread(0.0)  # Two sums keep the processor busier than one.
    for t in range(0, n - 1, 2):
        even += errors[left + t] * errors[right + t]
        odd += errors[left + t + 1] * errors[right + t + 1]
    return even + odd + (n % 2) * errors[left + n - 1] * errors[right + n - 1]


@helper
def _remove_pulses(errors: LaneArray, stride: int, n: int, rows: int, n_holes: int) -> Lanes:
    """Take the pulses out of the later rows, by Gram-Schmidt; return their log-determinant."""
    log_sum = spread(0.0)
    for row in range(n_holes):
        square = _dot(errors, row * stride, row * stride, n)
        log_sum += math.log(square)
        for later in range(row + 1, rows):
            slope = _dot(errors, row * stride, later * stride, n) / square
            for t in range(n):
                errors[later * stride + t] -= slope * errors[row * stride + t]
    return log_sum


@helper
def _remove_regressors(errors: LaneArray, stride: int, first: int, plain: np.ndarray) -> None:
    """Leave the residuals of least squares in the last row; ``plain`` is work space.

    The slopes of lane 0 serve every lane: they are at a minimum, so they add nothing to a gradient.
    """
    rows, n = plain.shape
    for row in range(rows):
        for t in range(n):
            plain[row, t] = errors[(first + row) * stride + t][0]
    products, slopes = np.zeros((rows, rows)), np.zeros(rows - 1)
    cross_products(plain, products)
    newton_step(products, products[rows - 1], np.zeros(rows), slopes)
    last = (first + rows - 1) * stride
    for row in range(rows - 1):
        for t in range(n):
            errors[last + t] += slopes[row] * errors[(first + row) * stride + t]


@helper
def cross_products(rows: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(rows)):
        for j in range(i + 1):
            total = 0.0
            for t in range(rows.shape[1]):
                total += rows[i, t] * rows[j, t]
            out[i, j] = out[j, i] = total


@compiled
def maximize(
    starts: np.ndarray,
    limits: np.ndarray,
    terms: np.ndarray,
    columns: np.ndarray,
    n_holes: int,
    tolerance: float,
) -> tuple[np.ndarray, float]:
    """Climb from each start, between the two rows of ``limits``, to a maximum of the likelihood.

    Returns the highest point and its *loss*, ``(n log(S / n) + sum(log(F))) / 2``, where S is the
    sum of the squared standardised errors. That is minus the log-likelihood, but for a constant.
    """
    (rows, n), size, n_terms = columns.shape, state_size(terms), len(terms)
    errors, jacobian = zeros(rows * (n + size)), np.zeros((n_terms, n))
    plain = np.zeros((rows - n_holes, n))
    last, n_observed = (rows - 1) * (n + size), n - n_holes
    search = begin(starts[0], limits[0], limits[1], tolerance)
    peak, least, n_climbs = search.best, math.inf, 0
    while True:
        wants_curvature, value = search.n_evaluations < N_CURVATURES, 0.0
        for first in range(0, n_terms + (n_terms == 0), WIDTH - 1):
            ar, ma = multiply_out(coefficients(search.trial, terms, first), terms, size)
            _apply_ar(ar, size, columns, errors)
            log_sum = _whiten(ar, ma, size, n, rows, errors)
            log_sum += _remove_pulses(errors, n + size, n, rows, n_holes)
            if len(plain) > 1:
                _remove_regressors(errors, n + size, n_holes, plain)
            variance = _dot(errors, last, last, n) / n_observed
            loss = 0.5 * (n_observed * math.log(variance) + log_sum)
            value, unit = loss[0], 1 / (STEP * math.sqrt(variance[0]))
            for lane in range(1, WIDTH):
                i = first + lane - 1
                if i < n_terms:
                    search.gradient[i] = (loss[lane] - value) / STEP
                    for t in range(n * wants_curvature):
                        jacobian[i, t] = (errors[last + t][lane] - errors[last + t][0]) * unit
        if wants_curvature:
            cross_products(jacobian, search.curvature)
        search = advance(search, value, wants_curvature)
        if search.running and not (n_climbs and _has_met(search.best, search.value, peak, least)):
            continue
        if not n_climbs or beats(search.value, least, tolerance):
            peak, least = search.best, search.value
        n_climbs += 1
        if n_climbs == len(starts):
            return peak, least
        search = begin(starts[n_climbs], limits[0], limits[1], tolerance)


@helper
def beats(loss: float, earlier: float, tolerance: float) -> bool:
    """An earlier peak wins a tie, so that rounding error cannot choose between them."""
    return loss < earlier - 10 * tolerance


@helper
def _has_met(point: np.ndarray, loss: float, peak: np.ndarray, least: float) -> bool:
    """Whether a climb is just below a peak that is known, so that it need not go on."""
    near = least <= loss < least + _NEAR
    for i in range(len(point)):
        near = near and abs(point[i] - peak[i]) < _NEAR
    return near
