"""What kind of values a series takes, which a stand-in for one of them must respect."""

import math
from typing import NamedTuple

import numpy as np

from skts.compiled.compilation import compiled
from skts.history.sparse import SPARSE

_DWARFING = 10
"""In sparse demand, an outlier is at least this many times the second largest sale."""
_REGULAR = 0.7
"""The share of the zeros, and of the other values, that recur a season later if a series closes."""


class Domain(NamedTuple):
    """Read from the training data. Each array has an entry for each series, or for each row."""

    least: np.ndarray
    """0 if it was never negative, and else minus infinity."""
    whole: np.ndarray
    leeway: np.ndarray
    """In sparse demand, the size below which every sale is demand and none an outlier."""
    peak: np.ndarray
    """The highest value if it is 0 at the same steps of each season, and else 0."""

    @classmethod
    def of(cls, y: np.ndarray, bounds: np.ndarray, season: int) -> "Domain":
        """The domains of the series between ``bounds``, which may have holes."""
        return cls(*_domains(np.array(y), np.array(bounds), season))

    def at(self, series: np.ndarray) -> "Domain":
        """Those of these series."""
        return Domain(*(field[series] for field in self))

    def conformed(self, stand_ins: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Stand-ins for these values that are whole, and not negative, if the series is so."""
        stand_ins = np.maximum(stand_ins, np.minimum(values, self.least))
        return np.where(self.whole, stand_ins.round(), stand_ins)


@compiled
def _domains(y: np.ndarray, bounds: np.ndarray, season: int) -> tuple[np.ndarray, ...]:
    size = len(bounds) - 1
    least, leeway, peak = np.zeros(size), np.zeros(size), np.zeros(size)
    whole = np.zeros(size, np.bool_)
    for i in range(size):
        lowest, highest, second, is_whole = math.inf, 0.0, 0.0, True
        n_zeros = n_sales = n_later_zeros = n_closed_again = n_open_again = 0
        for t in range(bounds[i], bounds[i + 1]):
            if math.isnan(y[t]):
                continue
            lowest, is_whole = min(lowest, y[t]), is_whole and y[t] == np.floor(y[t])
            highest, second = max(highest, y[t]), max(second, min(highest, y[t]))
            n_zeros, n_sales = n_zeros + (y[t] == 0), n_sales + (y[t] > 0)
            if t - season >= bounds[i]:
                n_later_zeros += y[t] == 0
                n_closed_again += y[t] == 0 and y[t - season] == 0
                n_open_again += y[t] > 0 and y[t - season] > 0
        least[i], whole[i] = 0.0 if lowest >= 0 else -math.inf, is_whole
        if lowest or not n_sales:
            continue
        regular = n_closed_again > _REGULAR * n_later_zeros and n_open_again > _REGULAR * n_sales
        if season > 1 and regular:
            peak[i] = highest
        elif n_sales <= (1 - SPARSE) * (n_sales + n_zeros):
            leeway[i] = _DWARFING * (second or highest)
    return least, whole, leeway, peak
