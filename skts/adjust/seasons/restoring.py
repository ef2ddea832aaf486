"""Put the seasons back into forecasts of the adjusted series, from many origins at once."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from scipy.special import exprel, ndtr, ndtri

from skts.adjust.seasons.decomposition import Decomposition
from skts.adjust.seasons.tracking import SeasonalState
from skts.base.adjustment import Parts
from skts.distributions import Distribution
from skts.history import Segment

_MAX_SPREAD_RATIO, _MIN_FACTOR = 1.3, 0.25
"""A one-step spread is narrowed to this multiple of the recent jumps, by at most this factor."""


class SeasonsAtOrigins:
    """The adjusted series, and the seasons as they are estimated at each origin."""

    def __init__(
        self,
        seasons: Decomposition,
        state: SeasonalState | None,
        data: Segment,
        origins: np.ndarray,
    ) -> None:
        self.seasons, self.state, self.y, self.origins = seasons, state, data.y, origins
        self.known = seasons.known_effects(data)
        each, self.after = seasons.filter(state, data.y, self.known)
        effects = each.sum(axis=0)
        self.next_effects, self.adjusted = each[:, origins], seasons.remove(data.y, effects)

    def states(self, rows: np.ndarray) -> Iterator[tuple[int, SeasonalState]]:
        """Each position in ``rows``, in time order, with the state at that origin."""
        state, start = self.state, 0
        for number in np.argsort(rows).tolist():
            stop = self.origins[rows[number]]
            known = self.known.part(start, stop)
            state, start = self.seasons.filter(state, self.y[start:stop], known)[1], stop
            yield number, state

    def effects(self, rows: np.ndarray, paths: np.ndarray, forecasts: np.ndarray) -> np.ndarray:
        """The total effect along adjusted paths (origin, path, step), around their forecasts."""
        horizon, effects = paths.shape[2], np.empty(paths.shape)
        if horizon == 1:  # Fitted values have an origin at every step, too many to visit.
            return np.broadcast_to(self.next_effects[:, rows, None, None].sum(axis=0), paths.shape)
        for number, state in self.states(rows):
            origin = self.origins[rows[number]]
            known = self.known.part(origin, origin + horizon)
            effects[number] = self.seasons.effects_ahead(state, paths[number], known)
            effects[number] += self.seasons.reversion_effect(state, forecasts[number], known)
        return effects


class SeasonalDistribution(Distribution):
    """The distribution of the adjusted series, with the seasons and their uncertainty put back."""

    def __init__(self, source: Distribution, at_origins: SeasonsAtOrigins) -> None:
        self.source, self.at_origins = source, at_origins
        self.rows = np.arange(len(source.mean))
        self.effects = at_origins.effects(self.rows, source.mean[:, None], source.mean)
        self.mean = at_origins.seasons.restore(source.mean, self.effects[:, 0])

    def each_season(self) -> Parts:
        """What each season, as it is at the origin, adds to the point forecast."""
        own, seasons, horizon = self.at_origins, self.at_origins.seasons, self.mean.shape[1]
        each = own.next_effects[..., None].repeat(horizon, axis=2)
        for number, state in own.states(self.rows) if horizon > 1 else ():
            known = own.known.part(own.origins[number], own.origins[number] + horizon)
            each[:, number] = seasons.filter(state, np.full(horizon, np.nan), known)[0]
        worth = self.source.mean * exprel(each.sum(0)) if seasons.multiplicative else seasons.unit
        return {f"season_{period:g}": worth * x for period, x in zip(seasons.periods, each)}

    @cached_property
    def _spreads(self) -> tuple[np.ndarray, np.ndarray]:
        """For each origin: the factor on the source's spread, and the size of recent errors.

        Old spikes can make the inner model's one-step spread wider than the naive forecast's recent
        errors. Its spread is then narrowed.
        """
        seasons, states = self.at_origins.seasons, self.at_origins.states(self.rows)
        recent = [(x.scale, x.variances[0] ** 0.5, x.n_observed) for _, x in states]
        scales, jumps, counts = np.array(recent).T
        units = np.abs(self.source.mean[:, 0]) if seasons.multiplicative else seasons.unit
        low, high = self.source.quantiles(ndtr(np.array([-1.0, 1.0])))[:, :, 0].T
        ratios = _MAX_SPREAD_RATIO * jumps * units / np.where(high > low, (high - low) / 2, np.nan)
        is_reliable = (counts > 6 * max(seasons.periods[0], 24)) & (ratios > 0)
        factors = seasons.widening * np.where(is_reliable, ratios.clip(_MIN_FACTOR, 1), 1)
        # A normal error's standard deviation is 1.25 times its mean size.
        return factors[:, None, None], 1.25 * scales[:, None, None]

    def quantiles(self, levels: np.ndarray) -> np.ndarray:
        seasons, centre = self.at_origins.seasons, self.source.mean[:, None]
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
        return self.at_origins.seasons.restore(
            paths, self.at_origins.effects(rows, paths, centre[:, 0])
        )
