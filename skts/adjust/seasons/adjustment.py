"""Take each series' seasons out, and put them back into its forecasts."""

from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Self, cast

import numpy as np

from skts.adjust.outliers.cleaning import clean_training
from skts.adjust.seasons.decomposition import Decomposition
from skts.adjust.seasons.restoring import SeasonalDistribution, SeasonsAtOrigins
from skts.base.adjustment import Adjustment, Parts, Predict, Removal, added, total
from skts.base.parts import in_turn
from skts.distributions import Distribution, Gathered, Point
from skts.history import Data, Panel
from skts.history.states import boxed


@dataclass
class Seasons(Adjustment[np.ndarray]):
    """Seasons of these increasing periods. The state is each series' ``SeasonalState``."""

    follows_forecast = True
    periods: list[float]
    outliers: bool = True
    """Whether the patterns are estimated without the outliers."""
    reverts: bool = False
    """Whether to draw forecasts towards the long-run level, as far as the series has returned."""
    fits: dict[int, Decomposition] = field(default_factory=dict)
    """By the number of each series."""

    def fit(self, data: Data) -> Removal:
        self.fits = self._decompose(data)
        return super().fit(data)

    def with_series(self, data: Panel) -> Self:
        return replace(self, fits=self.fits | self._decompose(data))

    def _decompose(self, data: Data) -> dict[int, Decomposition]:
        layout, fits = data.layout, {}
        plain = np.array([x not in (*layout.categories, *layout.past) for x in layout.names], bool)
        for i, number in enumerate(data.series.tolist()):
            own = data.segment(i)
            # With more covariates than this, no outlier could be seen.
            if self.outliers and 2 * own.X.shape[1] < len(own):
                screened = clean_training(Panel.of(own), list(map(round, self.periods)))
                own = replace(own, y=screened.y)
            usable = plain & ~np.isnan(own.X).any(axis=0)
            fits[number] = Decomposition.fit(own, self.periods, usable)
            fits[number].reversion = fits[number].reversion if self.reverts else None
        return fits

    def remove(
        self, state: np.ndarray | None, data: Data, origins: np.ndarray, predict: Predict
    ) -> Removal:
        edges = list(pairwise(origins.searchsorted(data.bounds)))
        each = [
            SeasonsAtOrigins(
                self.fits[number],
                None if state is None else state[i],
                data.segment(i),
                origins[slice(*edges[i])] - data.bounds[i],
            )
            for i, number in enumerate(data.series.tolist())
        ]

        def restore(forecast: Distribution) -> Distribution:
            return Gathered.in_turn(
                [
                    SeasonalDistribution(Gathered.rows_of(forecast, np.arange(*ends)), own)
                    for own, ends in zip(each, edges)
                    if len(own.origins)
                ]
            )

        y = np.concatenate([own.adjusted for own in each])
        return Removal(replace(data, y=y), restore, boxed([own.after for own in each]))

    def explain(self, removal: Removal, parts: Parts) -> Parts:
        """A part for each season. The level takes the pull towards the long run."""
        restored = removal.restore(Point(before := total(parts)))
        each = restored.parts if isinstance(restored, Gathered) else [restored]
        seasons = in_turn([cast(SeasonalDistribution, own).each_season() for own in each])
        return added(parts, seasons, {"level": restored.mean - before - total(seasons)})
