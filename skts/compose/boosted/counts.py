"""Recognise sparse demand and counts. Counts get quantiles and paths in whole numbers."""

import numpy as np

from skts.distributions import Distribution, Mapped
from skts.history import Panel, owners

_STRAYS = 0.02
"""The share of the sales that may be fractions."""
_SPARSE, _MAX_RETURNS = 0.3, 0.05
"""Demand is sparse with this share of zeros, and at most this many negative values to a sale."""


def share_of_zeros(data: Panel) -> float:
    """Counted from each series' first sale, since the time before a launch is no sparse demand."""
    sales, zeros = np.flatnonzero((data.y > 0) | (data.y < 0)), np.flatnonzero(data.y == 0)
    if not len(sales):
        return 0.0
    at, ends = sales.searchsorted(data.bounds[:-1]), data.bounds[1:]
    launches = np.where(at < len(sales), np.minimum(sales.take(at, mode="clip"), ends), ends)
    count = (zeros.searchsorted(ends) - zeros.searchsorted(launches)).sum()
    return float(count / (count + len(sales)))


def is_sparse(data: Panel) -> bool:
    """Whether the data looks like demand with many zeros."""
    returns, sales = np.count_nonzero(data.y < 0), np.count_nonzero(data.y > 0)
    return bool(returns <= _MAX_RETURNS * sales) and share_of_zeros(data) >= _SPARSE


def holds_counts(y: np.ndarray) -> bool:
    """Whether there are sales, and nearly all of them are whole."""
    return bool(np.count_nonzero(y > np.floor(y)) < _STRAYS * np.count_nonzero(np.abs(y) > 0))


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
