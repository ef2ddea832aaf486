"""What counts as sparse demand."""

import numpy as np

from skts.history.segment import Data

SPARSE, _MAX_RETURNS = 0.3, 0.05
"""Demand is sparse with this share of zeros, and at most this many negative values to a sale."""


def share_of_zeros(data: Data) -> float:
    """Counted from each series' first sale, since the time before a launch is no sparse demand."""
    sales, zeros = np.flatnonzero((data.y > 0) | (data.y < 0)), np.flatnonzero(data.y == 0)
    if not len(sales):
        return 0.0
    at, ends = sales.searchsorted(data.bounds[:-1]), data.bounds[1:]
    launches = np.where(at < len(sales), np.minimum(sales.take(at, mode="clip"), ends), ends)
    count = (zeros.searchsorted(ends) - zeros.searchsorted(launches)).sum()
    return float(count / (count + len(sales)))


def is_sparse(data: Data) -> bool:
    """Whether the data looks like demand with many zeros."""
    returns, sales = np.count_nonzero(data.y < 0), np.count_nonzero(data.y > 0)
    return bool(returns <= _MAX_RETURNS * sales) and share_of_zeros(data) >= SPARSE
