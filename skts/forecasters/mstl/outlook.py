"""Put the seasons back into forecasts of the adjusted series, from many origins at once."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from skts.distributions import Distribution
from skts.forecasters.mstl.decomposition import Decomposition
from skts.forecasters.mstl.tracking import Tracker
from skts.history import Segment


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

    def quantiles(self, levels: np.ndarray) -> np.ndarray:
        seasons, centre = self.outlook.seasons, self.source.mean[:, None]
        distances = self.widening * (self.source.quantiles(levels) - centre)
        if (drift := seasons.drift(centre.shape[2])).any():
            # A normal error's standard deviation is 1.25 times its mean size.
            stds = [1.25 * tracker.scale for _, tracker in self.outlook.trackers(self.rows)]
            units = np.abs(centre) if seasons.multiplicative else seasons.unit
            extra = np.array(stds)[:, None, None] * ndtri(levels)[:, None] * drift * units
            # Variances add, so the quantiles move out by less than the extra spread.
            distances += np.sign(extra) * (np.hypot(distances, extra) - np.abs(distances))
        return seasons.restore(centre + distances, self.effects)

    def paths(self, rows: np.ndarray, shocks: np.ndarray) -> np.ndarray:
        centre = self.source.mean[rows, None]
        paths = centre + self.widening * (self.source.paths(rows, shocks) - centre)
        return self.outlook.seasons.restore(paths, self.outlook.effects(rows, paths, centre[:, 0]))

    def check(self, levels: np.ndarray) -> None:
        self.source.check(levels)
