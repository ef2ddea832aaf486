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

    def conformed(self, stand_ins: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Stand-ins for these values that are whole, and not negative, if the series is so."""
        stand_ins = np.maximum(stand_ins, np.minimum(values, self.least))
        return stand_ins.round() if self.whole else stand_ins


def domains(y: np.ndarray, bounds: np.ndarray, season: int) -> list[Domain]:
    """The domain of each of the series between ``bounds``, which may have holes."""
    fields = _domains(np.array(y), np.array(bounds), season)
    return list(map(Domain, *(field.tolist() for field in fields)))


@compiled
def _domains(y: np.ndarray, bounds: np.ndarray, season: int) -> tuple[np.ndarray, ...]:
    size = len(bounds) - 1
    least, leeway, peak = np.zeros(size), np.zeros(size), np.zeros(size)
    whole, closes = np.zeros(size, np.bool_), np.zeros(size, np.bool_)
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
            closes[i], peak[i] = True, highest
        elif n_sales <= (1 - SPARSE) * (n_sales + n_zeros):
            leeway[i] = _DWARFING * (second or highest)
    return least, whole, closes, leeway, peak
