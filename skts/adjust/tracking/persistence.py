"""How long a correction stays right, measured on the model's own errors.

A shop that loses a customer stays lower for good, while a cloud over a solar plant passes in an
hour. To tell which, the correction that each error called for is regressed on those that were made
before it, averaged over each of some ``LAGS``. The slope is the share that lasts about so long.
"""

import math

import numpy as np

from skts.compiled.compilation import helper

LAGS = np.array([1.0, 4.0, 16.0, 64.0, 256.0])
N_SUMS = 4
PRIOR_LIFE, _PRIOR_WEIGHT = 16.0, 10.0
"""The steps that a correction lasts until errors say otherwise, and how many errors that takes."""
_MEMORY, _MEMORY_IN_LAGS = 100.0, 8.0


@helper
def learn_persistence(sums: np.ndarray, made: float, needed: float, lasting: np.ndarray) -> None:
    """Add a step to the regressions, and write the share that lasts to each of the ``LAGS``.

    ``made`` is the correction that was in force, on a scale on which the noise is about 1.
    """
    first, least = 0.0, 1.0
    for k in range(len(LAGS)):
        mean, square, products, squares = sums[k]
        kept = 1 - 1 / (_MEMORY + _MEMORY_IN_LAGS * LAGS[k])
        sums[k, 0] = mean = mean + (made - mean) / LAGS[k]
        sums[k, 1] = square = square + (made * made - square) / LAGS[k]
        sums[k, 2] = products = kept * products + needed * mean
        sums[k, 3] = squares = kept * squares + square
        prior = _PRIOR_WEIGHT * math.exp(-LAGS[k] / PRIOR_LIFE)
        slope = min(max((products + prior) / (squares + _PRIOR_WEIGHT), 1e-9), 1.0)
        first = first or slope  # The next step's correction is taken as it was learned.
        lasting[k] = least = min(least, slope / first)


def at_each_step(values: np.ndarray, knots: np.ndarray, horizon: int) -> np.ndarray:
    """Rows of values at the steps ``knots``, interpolated to (row, 1, step) on a log scale."""
    steps = np.log(np.arange(1, horizon + 1))
    shares = np.array([np.interp(steps, np.log(knots), x) for x in np.eye(len(knots))])
    return (values @ shares)[:, None]
