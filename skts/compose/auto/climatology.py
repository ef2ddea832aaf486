"""The quantiles of the same time of day, on recent days."""

import numpy as np

from skts.arrays import chunks
from skts.base import WindowForecaster
from skts.distributions import Distribution, Quantiles
from skts.hints import Freq, SeriesId
from skts.history import Panel, owners, steps_of
from skts.seasons.wall_clock import keeps_wall_time, whole_shifts

_LEVELS = np.linspace(0.1, 0.9, 5)
_PHASES = 48
"""Neighbouring steps within this fraction of a cycle count as nearly the same time."""
_LEAST_MEMORY = 4
"""In cycles. A forecast that looks further ahead also looks further back."""


class Climatology(WindowForecaster):
    """Far ahead, the weather, traffic and the like are forecast best by what is usual at that time.

    It assumes no shape of the noise, and so knows that the sun does not shine at night. A cycle
    counts less the older it is, and double if it has the same place in the next longer season.
    """

    def __init__(
        self, seasons: list[float], horizon: int, *, series_id: SeriesId = None, freq: Freq = None
    ) -> None:
        self.seasons = seasons
        self.horizon = horizon
        self.series_id = series_id
        self.freq = freq

    @property
    def _has_intervals(self) -> bool:
        return True

    def _learn(self, data: Panel) -> None:
        period = round(self.seasons[0])
        self._memory = _LEAST_MEMORY + min(self.horizon, data.lengths.max()) / period / 2
        self._n_cycles, self._by_wall_clock = int(3 * self._memory), keeps_wall_time(data, [period])
        self._n_context = (self._n_cycles + 1) * period

    def _window_distribution(self, data: Panel, origins: np.ndarray, horizon: int) -> Distribution:
        period, longer = map(round, [*self.seasons, self.seasons[0]][:2])
        ages, near = (
            np.arange(self._n_cycles)[:, None],
            np.arange(-(period // _PHASES), period // _PHASES + 1),
        )
        odds = np.exp(-ages / self._memory) * (1 - np.abs(near) / (near[-1] + 1))
        shifts = whole_shifts(data.layout.times, steps_of(data)) * self._by_wall_clock
        values = np.empty((len(origins) * horizon, len(_LEVELS)))
        for some in chunks(len(values), odds.size, 500_000):
            which, steps = np.divmod(np.arange(*some.indices(len(values)))[:, None, None], horizon)
            origin, lags = origins[which], (steps // period + 1 + ages) * period
            rows = origin + steps - lags + near
            rows += shifts[origin + steps] - shifts.take(rows, mode="clip")
            known = (data.bounds[owners(data, origin)] <= rows) & (rows < origin)
            sample = np.where(known, data.y.take(rows, mode="clip"), np.nan)
            weights = odds * (1 + (lags % longer == 0)) * ~np.isnan(sample)
            values[some] = _weighted_quantiles(
                *(x.reshape(len(rows), -1) for x in (sample, weights))
            )
        by_level = values.reshape(len(origins), horizon, -1).swapaxes(1, 2)
        return Quantiles(by_level[:, len(_LEVELS) // 2], _LEVELS, by_level)


def _weighted_quantiles(sample: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Those of each row; NaN for a row with no values, at which this member abstains."""
    order = sample.argsort(axis=1)
    sample, weights = (np.take_along_axis(x, order, axis=1) for x in (sample, weights))
    below = weights.cumsum(axis=1)[:, None]
    return np.take_along_axis(sample, (below < _LEVELS[:, None] * below[..., -1:]).sum(axis=2), 1)
