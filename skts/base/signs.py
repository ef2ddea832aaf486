"""A series that has never been negative is not forecast negative.

The state is whether each series has been negative so far, or None at its start.
"""

import numpy as np

from skts.history import Data, owners


def advance_signs(state: np.ndarray | None, data: Data) -> np.ndarray:
    """The state after ``data``."""
    negative = np.logical_or.reduceat(data.y < 0, data.bounds[:-1])
    return negative if state is None else negative | state


def floors(state: np.ndarray | None, data: Data, origins: np.ndarray) -> np.ndarray:
    """The least forecast from each origin: 0, or minus infinity after any negative value."""
    own, rows = owners(data, origins), (data.y[: origins[-1]] < 0).nonzero()[0]
    negative = rows.searchsorted(origins) > rows.searchsorted(data.bounds[own])
    return np.where(negative if state is None else negative | state[own], -np.inf, 0.0)
