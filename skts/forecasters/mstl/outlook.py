"""Put the seasons back into forecasts of the adjusted series, from many origins at once."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.special import ndtr, ndtri

from skts.distributions import Distribution
from skts.forecasters.mstl.decomposition import Decomposition
from skts.forecasters.mstl.tracking import Tracker
from skts.history import Segment

_SLACK, _LEAST_FACTOR = 1.3, 0.25
"""How far a one-step spread may exceed the recent jumps, and the most that it is cut back."""


class Outlook:
    """The adjusted series, and the seasons as each origin knows them."""

    def __init__(
        self, seasons: Decomposition, tracker: Tracker | None, data: Segment, origins: np.ndarray
    ) -> None:
        self.seasons, self.tracker, self.y, self.origins = seasons, tracker, data.y, origins
        self.expected = seasons.expect(data)
        effects = seasons.follow(tracker, data.y, self.expected)[0].sum(axis=0)
        self.next_effects = effects[origins]
        self.adjusted = replace(data, y=seasons.remove(data.y, effects))

    def trackers(self, rows: np.ndarray) -> Iterator[tuple[int, Tracker]]:
        """Each position in ``rows``, in time order, with the state at that origin."""
        tracker, start = self.tracker, 0
        for number in np.argsort(rows).tolist():
            stop = self.origins[rows[number]]
            expected = self.expected.part(start, stop)
            tracker, start = self.seasons.follow(tracker, self.y[start:stop], expected)[1], stop
            yield number, tracker

    def effects(self, rows: np.ndarray, paths: np.ndarray, forecasts: np.ndarray) -> np.ndarray:
        """The total effect along adjusted paths (origin, path, step), around their forecasts."""
        horizon, effects = paths.shape[2], np.empty(paths.shape)
        if horizon == 1:  # Fitted values have an origin at every step, too many to visit.
            return np.broadcast_to(self.next_effects[rows, None, None], paths.shape)
        for number, tracker in self.trackers(rows):
            origin = self.origins[rows[number]]
            expected = self.expected.part(origin, origin + horizon)
            effects[number] = self.seasons.ahead(tracker, paths[number], expected)
            effects[number] += self.seasons.pull(tracker, forecasts[number], expected)
        return effects


class Seasonal(Distribution):
    """The distribution of the adjusted series, with the seasons and their uncertainty put back."""

    def __init__(self, source: Distribution, outlook: Outlook, widening: float) -> None:
        self.source, self.outlook, self.widening = source, outlook, widening
        self.rows = np.arange(len(source.mean))
        self.effects = outlook.effects(self.rows, source.mean[:, None], source.mean)
        self.mean = outlook.seasons.restore(source.mean, self.effects[:, 0])

    @cached_property
    def _spreads(self) -> tuple[np.ndarray, np.ndarray]:
        """For each origin: the factor on the source's spread, and the size of recent errors.

        Old spikes can leave a model less sure of the next step than a repeat of the last value has
        lately been. Its spread is then cut back.
        """
        seasons, trackers = self.outlook.seasons, self.outlook.trackers(self.rows)
        recent = [(x.scale, x.variances[0] ** 0.5, x.n_observed) for _, x in trackers]
        scales, jumps, counts = np.array(recent).T
        units = np.abs(self.source.mean[:, 0]) if seasons.multiplicative else seasons.unit
        low, high = self.source.quantiles(ndtr(np.array([-1.0, 1.0])))[:, :, 0].T
        cuts = _SLACK * jumps * units / np.where(high > low, (high - low) / 2, np.nan)
        known = (counts > 6 * max(seasons.periods[0], 24)) & (cuts > 0)
        factors = self.widening * np.where(known, cuts.clip(_LEAST_FACTOR, 1), 1)
        # A normal error's standard deviation is 1.25 times its mean size.
        return factors[:, None, None], 1.25 * scales[:, None, None]

    def quantiles(self, levels: np.ndarray) -> np.ndarray:
        seasons, centre = self.outlook.seasons, self.source.mean[:, None]
        factors, stds = self._spreads
        distances = factors * (self.source.quantiles(levels) - centre)
        if (drift := seasons.drift(centre.shape[2])).any():
            units = np.abs(centre) if seasons.multiplicative else seasons.unit
            extra = stds * ndtri(levels)[:, None] * drift * units
            # Variances add, so the quantiles move out by less than the extra spread.
            distances += np.sign(extra) * (np.hypot(distances, extra) - np.abs(distances))
        return seasons.restore(centre + distances, self.effects)

    def paths(self, rows: np.ndarray, shocks: np.ndarray) -> np.ndarray:
        centre = self.source.mean[rows, None]
        paths = centre + self._spreads[0][rows] * (self.source.paths(rows, shocks) - centre)
        return self.outlook.seasons.restore(paths, self.outlook.effects(rows, paths, centre[:, 0]))

    def check(self, levels: np.ndarray) -> None:
        self.source.check(levels)
