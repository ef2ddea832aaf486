"""What kind of values a series takes, which a stand-in for one of them must respect."""

from typing import NamedTuple

import numpy as np

_SPARSE = 0.2
_DWARFING = 10


class Habits(NamedTuple):
    """Read from the training data."""

    least: float = -np.inf
    """0 if it was never negative."""
    whole: bool = False
    closes: bool = False
    """Whether it is 0 at the same steps of each season. Its shifts are then factors."""
    leeway: float = 0.0
    """In sparse demand, the size below which every sale is demand and none an outlier."""
    peak: float = 0.0
    """The highest value of a series that closes."""

    @classmethod
    def of(cls, y: np.ndarray, season: int) -> "Habits":
        """The habits of a series, which may have holes."""
        values = y[~np.isnan(y)]
        lowest, whole = values.min(), bool((values == values.round()).all())
        if lowest or not values.any():
            return cls(0.0 if lowest >= 0 else -np.inf, whole)
        zero, sales = y == 0, np.sort(values[values > 0])
        again = np.count_nonzero(zero[season:] & zero[:-season])
        opens = np.count_nonzero((y[season:] > 0) & (y[:-season] > 0))
        if season > 1 and again > 0.7 * zero[season:].sum() and opens > 0.7 * len(sales):
            return cls(0.0, whole, True, 0.0, float(sales[-1]))
        sparse = len(sales) <= (1 - _SPARSE) * len(values)
        return cls(0.0, whole, False, _DWARFING * float(sales[-2:][0]) * sparse)

    def conformed(self, stand_ins: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Stand-ins for these values that are whole, and not negative, if the series is so."""
        stand_ins = np.maximum(stand_ins, np.minimum(values, self.least))
        return stand_ins.round() if self.whole else stand_ins
