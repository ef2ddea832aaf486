"""The quantiles of the same time of day, on recent days."""

import numpy as np
from scipy.special import expit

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
_N_LATEST = 9
_STRANGE = 3
"""The distance from the usual, in widths of its 80% range, at which half a change is followed."""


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
        self._n_context = (self._n_cycles + 1) * period + _N_LATEST

    def _window_distribution(self, data: Panel, origins: np.ndarray, horizon: int) -> Distribution:
        steps = np.arange(-_N_LATEST, horizon)
        latest, firsts = origins[:, None] + steps[:_N_LATEST], data.bounds[:-1]
        y = np.where(latest < firsts[owners(data, origins), None], np.nan, data.y[latest.clip(0)])
        # A change of a few cycles is among the usual values already, but not among the older ones.
        usual, older = (
            self._quantiles(data, origins, steps, age) for age in (0, _LEAST_MEMORY - 1)
        )
        older = np.where(np.isnan(older), usual, older)
        widths = (np.nan_to_num(x[:, -1] - x[:, 0]).mean(axis=1) for x in (usual, older))
        distance = (np.abs(_change(usual, y)) + 1e-300) / (_STRANGE * np.fmin(*widths) + 1e-300)
        share, ahead = expit(6 * np.log(distance))[:, None, None], usual[..., _N_LATEST:]
        values = ahead + share * (_moved(older, y) - ahead)
        return Quantiles(values[:, len(_LEVELS) // 2], _LEVELS, values)

    def _quantiles(
        self, data: Panel, origins: np.ndarray, ahead: np.ndarray, youngest: int
    ) -> np.ndarray:
        """Of shape (origin, level, step), for these steps, from cycles at least so old."""
        period, longer = map(round, [*self.seasons, self.seasons[0]][:2])
        ages, near = (
            np.arange(youngest, self._n_cycles)[:, None],
            np.arange(-(period // _PHASES), period // _PHASES + 1),
        )
        odds = np.exp(-ages / self._memory) * (1 - np.abs(near) / (near[-1] + 1))
        shifts = whole_shifts(data.layout.times, steps_of(data)) * self._by_wall_clock
        values = np.empty((len(origins) * len(ahead), len(_LEVELS)))
        for some in chunks(len(values), odds.size, 500_000):
            which, at = np.divmod(np.arange(*some.indices(len(values)))[:, None, None], len(ahead))
            origin, steps = origins[which], ahead[at]
            lags = (steps.clip(0) // period + 1 + ages) * period
            rows = origin + steps - lags + near
            rows += shifts.take(origin + steps, mode="clip") - shifts.take(rows, mode="clip")
            known = (data.bounds[owners(data, origin)] <= rows) & (rows < origin)
            sample = np.where(known, data.y.take(rows, mode="clip"), np.nan)
            weights = odds * (1 + (lags % longer == 0)) * ~np.isnan(sample)
            values[some] = _weighted_quantiles(
                *(x.reshape(len(rows), -1) for x in (sample, weights))
            )
        return values.reshape(len(origins), len(ahead), -1).swapaxes(1, 2)


def _change(usual: np.ndarray, latest: np.ndarray) -> np.ndarray:
    """How far the latest values are from the medians at their times."""
    return np.median(np.nan_to_num(latest - usual[:, len(_LEVELS) // 2, :_N_LATEST]), axis=1)


def _moved(usual: np.ndarray, latest: np.ndarray) -> np.ndarray:
    """The quantiles ahead, moved to the latest values; by a factor if a positive series fell."""
    before, ahead = np.split(usual, [_N_LATEST], axis=2)
    change, level = _change(usual, latest), np.median(before[:, len(_LEVELS) // 2], axis=1)
    is_factor = (change < 0) & (level + change >= 0) & ~(ahead < 0).any(axis=(1, 2))
    factor = 1 + is_factor * change / np.where(is_factor, level, 1)
    return ahead * factor[:, None, None] + (change * ~is_factor)[:, None, None]


def _weighted_quantiles(sample: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Those of each row; NaN for a row with no values, at which this member abstains."""
    order = sample.argsort(axis=1)
    sample, weights = (np.take_along_axis(x, order, axis=1) for x in (sample, weights))
    below = weights.cumsum(axis=1)[:, None]
    return np.take_along_axis(sample, (below < _LEVELS[:, None] * below[..., -1:]).sum(axis=2), 1)
