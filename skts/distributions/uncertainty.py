"""What the error of the estimates adds to an interval, by rules that all the models share."""

from typing import Any

import numpy as np

Numbers = Any
"""A number, or an array with one for each model."""

_UNSEEN = 6.0
_MIN_FREEDOM = 2.0
"""With one degree, Student's t has no mean, and a 90% interval reaches over six deviations."""


def aicc_penalty(n_parameters: Numbers, n_observed: Numbers) -> Numbers:
    """What AICc adds to minus twice the log-likelihood, given two observations to spare."""
    return 2 * n_parameters * n_observed / (n_observed - n_parameters - 1)


def freedom(n_observed: Numbers, n_estimated: Numbers) -> Numbers:
    """The degrees of freedom of an interval."""
    return np.maximum(n_observed - n_estimated, _MIN_FREEDOM)


def least_persistence(n_observed: Numbers) -> Numbers:
    """The share of each error that may stay in the level, though the data does not show it.

    A short random walk often passes for noise around a mean. The share that can go unseen falls
    as one over the length.
    """
    return np.minimum(_UNSEEN / n_observed, 1.0)


def regression_inflation(n_observed: float, n_estimated: float, n_slopes: float) -> float:
    """What turns the mean squared residual into the mean squared error at new values.

    The residuals are too small by the estimates' degrees of freedom. New values also meet the
    error of ``n_slopes`` coefficients, here at its average.
    """
    spare = max(n_observed - n_estimated, 1)
    return n_observed / spare * (1 + n_slopes / spare)


def with_doubt(
    variances: np.ndarray, psi: np.ndarray, n_observed: float, n_trend: int
) -> np.ndarray:
    """Forecast variances, with an unseen persistence and with the error of a mean or a drift.

    ``psi`` is the effect of a shock on each step from it on, and variances count in shocks. An
    error in a mean or a drift acts as a constant in all later shocks, whose variance is 1 / n.
    """
    floor = least_persistence(n_observed)
    unseen = np.cumsum(np.maximum(floor**2 - psi**2, 0))
    return variances + unseen + n_trend * np.cumsum(psi) ** 2 / n_observed
