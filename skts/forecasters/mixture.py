"""Intervals and paths of a weighted mixture of forecasts."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
from scipy.special import ndtri

_GOLDEN = (5**0.5 - 1) / 2


def mixed_bounds(
    weights: Sequence[float], members: Iterable[tuple[np.ndarray, np.ndarray]], coverage: float
) -> np.ndarray:
    """Interval ends from each member's forecast and ends. The weights are positive and sum to 1.

    On each side, the squared reach is the members' mean one plus that of their disagreement, as
    the variances of a mixture add. ``hypot`` sums the squares of huge numbers safely.
    """
    z, seen = ndtri((1 + coverage) / 2), 0.0
    mean, reach = np.zeros(1), np.zeros(2)
    for weight, (forecast, bounds) in zip(weights, members):
        miss, share = forecast[..., None] - mean, weight / (seen + weight)
        reach = np.hypot(reach, weight**0.5 * (bounds - forecast[..., None]))
        reach = np.hypot(reach, z * (seen * share) ** 0.5 * miss)
        mean, seen = mean + share * miss, seen + weight
    return mean + reach * [-1, 1]


def mixed_paths(
    weights: Sequence[float],
    simulate: Callable[[int, np.ndarray], np.ndarray],
    n_origins: int,
    shocks: np.ndarray,
) -> np.ndarray:
    """Paths shared out evenly by weight; ``simulate`` takes a member's number and its shocks."""
    owners = np.cumsum(weights[:-1]).searchsorted(np.arange(len(shocks)) * _GOLDEN % 1, "right")
    paths = np.empty((n_origins, *shocks.shape))
    for member in np.unique(owners):
        paths[:, owners == member] = simulate(member, shocks[owners == member])
    return paths
