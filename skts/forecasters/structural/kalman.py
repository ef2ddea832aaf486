"""The errors of the regression as a state space model, and the filter that whitens them.

    error = level + loading * (slow + fast + noise) + the drift of two seasons
    level' = level + slope + shock          slope' = slope_decay * slope + shock
    slow'  = slow_decay * slow + coupling * fast + shock
    fast'  = fast_decay * fast + shock

The four states have a Kalman filter (Harvey, "Forecasting, Structural Time Series Models and the
Kalman Filter", 1989). The drift of a season is one number for each *slot*, such as an hour of the
day, which is smoothed exponentially as by Taylor (2003), since it would need too many states.
The *loading* is the usual size of the errors at that time of the day or week.
"""

from typing import NamedTuple

import numpy as np

from skts.compiled.compilation import compiled, helper

DIFFUSE = 1e8
"""The variance of a level that has not been observed yet."""

Vector = tuple[float, float, float, float]
"""The level, the slope, and the slow and fast terms."""
Covariance = tuple[float, float, float, float, float, float, float, float, float, float]
"""Its upper triangle, row by row. In names, the states are l, b, s and f."""


class System(NamedTuple):
    """The variances of the shocks, and the other coefficients of the equations."""

    noise: float
    level: float
    slope: float
    slow: float
    fast: float
    slope_decay: float
    slow_decay: float
    fast_decay: float
    coupling: float
    short_gain: float
    long_gain: float
    season_decay: float


@helper
def read_system(row: np.ndarray) -> System:
    """The system that a row of numbers stands for."""
    return System(
        row[0], row[1], row[2], row[3], row[4], row[5], row[6], row[7], row[8], row[9], row[10],
        row[11],
    )  # fmt: skip


@helper
def first_covariance(system: System) -> Covariance:
    """An unknown level, and the stationary covariance of the other states."""
    slow, fast, coupling = system.slow_decay, system.fast_decay, system.coupling
    ff = system.fast / (1 - fast**2)
    sf = coupling * fast * ff / (1 - slow * fast)
    ss = (system.slow + coupling**2 * ff + 2 * slow * coupling * sf) / (1 - slow**2)
    bb = system.slope / (1 - system.slope_decay**2)
    return DIFFUSE, 0.0, 0.0, 0.0, bb, 0.0, 0.0, ss, sf, ff


@helper
def next_vector(x: Vector, system: System) -> Vector:
    """The expected state one step later."""
    slow = system.slow_decay * x[2] + system.coupling * x[3]
    return x[0] + x[1], system.slope_decay * x[1], slow, system.fast_decay * x[3]


@helper
def next_covariance(covariance: Covariance, system: System, jump: float) -> Covariance:
    """The covariance one step later, if there is also a jump of this variance.

    A jump may last, fade, or be made up for bit by bit, so it falls on all the states.
    """
    ll, lb, ls, lf, bb, bs, bf, ss, sf, ff = covariance
    b, s, f, c = system.slope_decay, system.slow_decay, system.fast_decay, system.coupling
    return (
        ll + 2 * lb + bb + system.level + jump,
        b * (lb + bb),
        s * (ls + bs) + c * (lf + bf),
        f * (lf + bf),
        b * b * bb + system.slope + jump * (1 - b) ** 2,
        b * (s * bs + c * bf),
        b * f * bf,
        s * s * ss + 2 * s * c * sf + c * c * ff + system.slow + jump,
        f * (s * sf + c * ff),
        f * f * ff + system.fast + jump,
    )


@helper
def observe(covariance: Covariance, system: System, loading: float) -> tuple[Vector, float]:
    """The covariance of each state with the next value, and the variance of that value."""
    ll, lb, ls, lf, _, bs, bf, ss, sf, ff = covariance
    level, slope = ll + loading * (ls + lf), lb + loading * (bs + bf)
    slow, fast = ls + loading * (ss + sf), lf + loading * (sf + ff)
    return (level, slope, slow, fast), level + loading * (slow + fast + loading * system.noise)


@helper
def add_outer(covariance: Covariance, x: Vector, times: float) -> Covariance:
    """``covariance + times * outer(x, x)``."""
    ll, lb, ls, lf, bb, bs, bf, ss, sf, ff = covariance
    level, slope, slow, fast = times * x[0], times * x[1], times * x[2], times * x[3]
    return (
        ll + level * x[0], lb + level * x[1], ls + level * x[2], lf + level * x[3],
        bb + slope * x[1], bs + slope * x[2], bf + slope * x[3],
        ss + slow * x[2], sf + slow * x[3],
        ff + fast * x[3],
    )  # fmt: skip


class Weights(NamedTuple):
    """What makes the filter robust. Each array has the shape (series, step)."""

    precision: np.ndarray
    """The weight of each innovation; 0 for a missing value."""
    outliers: np.ndarray
    """Added to the variance of the noise."""
    jumps: np.ndarray
    """The variance of a jump after that step."""
    loading: np.ndarray


@compiled
def whiten(
    columns: np.ndarray, systems: np.ndarray, weights: Weights, slots: np.ndarray, n_slots: int
) -> tuple[np.ndarray, np.ndarray]:
    """The weighted, standardised innovations of all columns, and the variance that they share.

    ``columns`` has the shape (series, step, column). ``systems`` has a row for each series, or
    several such blocks of rows, and so do the results.
    """
    n_series, n_steps, width = columns.shape
    white = np.empty((len(systems), n_steps, width))
    variances = np.ones((len(systems), n_steps))
    for run in range(len(systems)):
        i, system = run % n_series, read_system(systems[run])
        covariance = first_covariance(system)
        level, slope = np.zeros(width), np.zeros(width)
        slow, fast = np.zeros(width), np.zeros(width)
        seasons, passing = np.zeros((n_slots, width)), np.zeros(width)
        for t in range(n_steps):
            short, long, loading = slots[i, t, 0], slots[i, t, 1], weights.loading[i, t]
            shared, usual = observe(covariance, system, loading)
            variance, seen = usual + weights.outliers[i, t], weights.precision[i, t] > 0
            gain = seen / variance
            scale = (weights.precision[i, t] / variance) ** 0.5
            left = gain * (usual - shared[0] - loading * shared[2])
            for j in range(width):
                white[run, t, j] = columns[i, t, j] - seasons[short, j] - seasons[long, j]
            for j in range(width):
                error = white[run, t, j] - level[j] - loading * (slow[j] + fast[j])
                white[run, t, j], passing[j] = (
                    scale * error,
                    seen * loading * fast[j] + left * error,
                )
                error *= gain
                x = (
                    level[j] + shared[0] * error, slope[j] + shared[1] * error,
                    slow[j] + shared[2] * error, fast[j] + shared[3] * error,
                )  # fmt: skip
                level[j], slope[j], slow[j], fast[j] = next_vector(x, system)
            for slot, share in (short, system.short_gain), (long, system.long_gain):
                for j in range(width if share else 0):
                    seasons[slot, j] = system.season_decay * seasons[slot, j] + share * passing[j]
            if seen and covariance[0] < DIFFUSE / 2:
                variances[run, t] = variance
            covariance = add_outer(covariance, shared, -gain)
            covariance = next_covariance(covariance, system, weights.jumps[i, t])
    return white, variances
