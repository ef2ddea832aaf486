"""Demand in whole numbers gets quantiles and paths in whole numbers."""

import numpy as np

from skts.distributions import Distribution, Mapped
from skts.history import Panel, owners

_STRAYS = 0.02
"""The share of the sales that may be fractions."""


def holds_counts(y: np.ndarray) -> bool:
    """Whether there are sales, and nearly all of them are whole."""
    return bool(np.count_nonzero(y % 1 > 0) < _STRAYS * np.count_nonzero(np.abs(y) > 0))


def are_counts(data: Panel, origins: np.ndarray, context: int, default: bool) -> np.ndarray:
    """Whether the ``context`` values before each origin are whole numbers with zeros among them.

    Zeros alone say nothing about that, and get the ``default``.
    """
    starts = np.maximum(origins - context, data.bounds[owners(data, origins)])
    kinds = data.y == 0, np.abs(data.y) > 0, np.abs(data.y - np.rint(data.y)) > 0
    zeros, sales, fractions = (
        rows.searchsorted(origins) - rows.searchsorted(starts)
        for rows in map(np.flatnonzero, kinds)
    )
    return (zeros > 0) & np.where(sales > 0, fractions < _STRAYS * sales, default)


def in_whole_numbers(source: Distribution, chosen: np.ndarray) -> Distribution:
    """``source``, rounded at the chosen origins. The mean stays as it is."""

    def rounded(rows: np.ndarray, values: np.ndarray) -> np.ndarray:
        return np.where(chosen[rows, None, None], values.round() + 0.0, values)  # -0.0 + 0.0 is 0.0

    result = Mapped(source, rounded)
    result.mean = source.mean
    return result
