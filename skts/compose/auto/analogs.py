"""Forecast by what followed the earlier moments that were like this one."""

from itertools import pairwise

import numpy as np

from skts.arrays import chunks
from skts.base import WindowForecaster
from skts.compose.auto.forest import Forest
from skts.distributions import Distribution, Quantiles
from skts.hints import Freq, SeriesId
from skts.history import Panel, owners, steps_of
from skts.seasons.wall_clock import keeps_wall_time, whole_shifts

_LEVELS = np.array([0.05, 0.1, 0.3, 0.5, 0.7, 0.9, 0.95])
_N_ROWS, _N_CYCLES = 24_000, 8
_LARGEST = 20
"""The most units from the level at which a guess or a target counts."""


class Analogs(WindowForecaster):
    """A regression weighs plain *guesses*, such as recent means and the same time in past cycles.

    A forest then finds the training rows that are like the one at hand, and their errors give the
    quantiles. It assumes no shape of the noise, so it suits series that are skewed, or that switch
    between states. Guesses are measured from the recent level, in *units* of the recent changes.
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
        self._periods = [x for x in self.seasons[:2] if x < 20 * self.seasons[0]]
        self._by_wall_clock = keeps_wall_time(data, self._periods)
        cycles = [4 * round(x) for x in self._periods[:1] if x <= 2 * self.horizon]
        self._recent = min(max([2 * self.horizon, 8, *cycles]), int(data.lengths.max()))
        self._n_context = round((_N_CYCLES + 1) * max([self._recent, *self._periods]))

        # Later targets are likelier. Each gets an origin at random, up to the horizon before it.
        rng, seen = np.random.default_rng(0), np.flatnonzero(~np.isnan(data.y))
        own = owners(data, seen)
        odds = (data.bounds[own + 1] - seen) ** -0.25
        rows = np.sort(rng.choice(seen, min(_N_ROWS, 3 * len(seen)), p=odds / odds.sum()))
        steps = rng.integers(np.minimum(self.horizon, rows - data.bounds[owners(data, rows)] + 1))
        guesses, traits, level, unit = self._describe(_Means(data), rows - steps, steps)
        target = _in_units(data.y[rows], level, unit)

        columns, weights = self._by_step(guesses, steps), 1.0 * (unit > 0)
        for _ in range(3):  # Least absolute errors, by reweighted ridge regressions.
            gram = (weighted := columns.T * weights) @ columns
            gram += np.eye(len(gram)) * (gram.diagonal().mean() / 100 + 1e-9)
            self._slopes = np.linalg.solve(gram, weighted @ target)
            errors = target - (fitted := columns @ self._slopes)
            weights = (unit > 0) / np.maximum(np.abs(errors), np.median(np.abs(errors)) + 1e-6)
        leaf_size = round(10 * len(rows) / len(np.unique(rows)))
        self._forest = Forest.of(_features(guesses, traits, fitted), errors, leaf_size)

    def _window_distribution(self, data: Panel, origins: np.ndarray, horizon: int) -> Distribution:
        values, means = np.empty((len(origins) * horizon, len(_LEVELS))), _Means(data)
        for some in chunks(len(values), 1, 4000):
            which, steps = np.divmod(np.arange(*some.indices(len(values))), horizon)
            guesses, traits, level, unit = self._describe(means, origins[which], steps)
            fitted = self._by_step(guesses, steps) @ self._slopes
            errors = self._forest.quantiles(_features(guesses, traits, fitted), _LEVELS)
            values[some] = level[:, None] + unit[:, None] * (fitted[:, None] + errors)
        by_level = values.reshape(len(origins), horizon, -1).swapaxes(1, 2)
        return Quantiles(by_level[:, len(_LEVELS) // 2], _LEVELS, by_level)

    def _describe(
        self, means: "_Means", origins: np.ndarray, steps: np.ndarray
    ) -> tuple[np.ndarray, ...]:
        """The guesses, the traits, the level and the unit of each target."""
        data, recent, targets = means.data, self._recent, origins + steps
        firsts = np.maximum(data.bounds[owners(data, origins)], origins - self._n_context)
        shifts = whole_shifts(data.layout.times, steps_of(data)) * self._by_wall_clock

        def mean(stops: np.ndarray, width: int, lag: int = 0) -> np.ndarray:
            starts = (stops - width).clip(firsts + lag, origins)
            return means.between(starts, stops.clip(starts, origins), lag)

        level, lag = mean(origins, recent), recent // 16 + 1
        unit = mean(origins, 2 * recent, lag) + mean(origins, self._n_context, lag) / 10
        guesses = [mean(origins, 3**k) for k in range(int(np.log(8 * recent) / np.log(3)) + 1)]
        traits = [steps, np.log(unit + 1e-300), _in_units(0 * level, level, 10 * unit)]
        traits += [
            _in_units(mean(origins, width, 1), 0, unit) for width in (recent, recent // 4 + 1)
        ]
        for period in self._periods:
            ages, width = np.arange(1, _N_CYCLES + 1)[:, None], round(self._periods[0]) // 24 + 1
            lags = np.rint((steps // period + ages) * period).astype(np.intp)
            lags -= shifts[targets] - shifts.take(targets - lags, mode="clip")
            same = mean(targets - lags + (width + 1) // 2, width)
            before = mean(origins - np.rint(ages * period).astype(np.intp), width)
            # A cycle that is missing stands at the mean of the others.
            usual, usually_before = _mean_of_known(same), _mean_of_known(before)
            same, cycle = np.where(np.isnan(same), usual, same), round(self._periods[0])
            guesses += [same[0], same[1], np.median(same[:4], 0), np.median(same, 0), usual]
            guesses += [same.min(0), same.max(0), usual + mean(origins, width) - usually_before]
            guesses += [same[0] + mean(origins, cycle) - mean(origins - lags[0], cycle)]
            traits += [(steps_of(data) + shifts)[targets] % period]
        return _in_units(np.array(guesses), level, unit).T, np.array(traits).T, level, unit

    def _by_step(self, guesses: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """The regression's columns, whose slopes change smoothly with the step ahead."""
        farness = np.minimum(np.log1p(steps) / np.log(self.horizon + 1), 1)
        tents = np.maximum(1 - np.abs(3 * farness[:, None] - np.arange(4)), 0)
        return (guesses[:, :, None] * tents[:, None]).reshape(len(steps), -1)


class _Means:
    """Means over any rows of a series, from running sums."""

    def __init__(self, data: Panel) -> None:
        self.data = data
        self.sums: dict[int, np.ndarray] = {}

    def between(self, starts: np.ndarray, stops: np.ndarray, lag: int) -> np.ndarray:
        """Of the values or, with a ``lag``, of the sizes of their changes; NaN if none."""
        if lag not in self.sums:
            # The sums start anew for each series, or a large one would drown a small one.
            parts = [self.data.y[a:b] for a, b in pairwise(self.data.bounds)]
            self.sums[lag] = np.hstack([_running_sums(y, lag) for y in parts])
        own = owners(self.data, starts.ravel()).reshape(starts.shape)
        total, count = self.sums[lag][:, stops + own] - self.sums[lag][:, starts + own]
        return total / np.where(count > 0, count, np.nan)


def _running_sums(y: np.ndarray, lag: int) -> np.ndarray:
    """The sum and the count of the known values or changes before each row, and of them all."""
    y = np.append(np.nan, np.abs(y - np.append(np.full(lag, np.nan), y)[: len(y)]) if lag else y)
    return np.cumsum([np.nan_to_num(y), ~np.isnan(y)], axis=1)


def _mean_of_known(values: np.ndarray) -> np.ndarray:
    counts = np.count_nonzero(~np.isnan(values), axis=0)
    return np.nansum(values, axis=0) / np.where(counts > 0, counts, np.nan)


def _in_units(values: np.ndarray, level: np.ndarray | float, unit: np.ndarray) -> np.ndarray:
    """0 where any of these is unknown."""
    return np.nan_to_num((values - level) / np.where(unit > 0, unit, np.nan)).clip(
        -_LARGEST, _LARGEST
    )


def _features(guesses: np.ndarray, traits: np.ndarray, fitted: np.ndarray) -> np.ndarray:
    table = np.column_stack([guesses - fitted[:, None], traits, fitted])
    return np.nan_to_num(table).astype(np.float32, order="C")
