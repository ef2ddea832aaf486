"""The base of forecasters that are a weighted combination of others."""

from collections.abc import Iterator
from copy import copy
from itertools import repeat
from typing import Any, Self

import numpy as np
import pandas as pd

from skts.base import BaseForecaster, Runner
from skts.base.adjustment import Parts
from skts.base.parts import averaged
from skts.compose.hedging import Hedge
from skts.distributions import Distribution, Mixture, weighted_mean
from skts.distributions.combined import Weight
from skts.history import Data, Panel


class Combination(BaseForecaster[tuple]):
    """A subclass fits the members and weighs them. The state is a tuple of theirs."""

    _members: dict[str, BaseForecaster]
    _weights: dict[str, float]
    _hedge: Hedge | None = None
    _disagreement = 1.0, 1.0
    """How much the members' disagreement widens the intervals, as :class:`Mixture` takes it."""

    @property
    def members_(self) -> dict[str, BaseForecaster]:
        """The fitted members, by name."""
        self._fitted_record()
        return dict(self._members)

    @property
    def weights_(self) -> pd.Series:
        """The weight of each member."""
        self._fitted_record()
        weights = pd.Series(self._weights, name="weight")
        if self._hedge is not None:
            weights[:] = self._hedge.mean_weights(weights.to_numpy())
        return weights

    def _keep(
        self, fits: dict[str, tuple[BaseForecaster, Any]], weights: dict[str, float]
    ) -> tuple:
        """Keep the members that have weight, make the weights sum to 1, and return the states."""
        total = sum(weights.values())
        self._weights = {name: float(x / total) for name, x in weights.items() if x > 0}
        self._set_members({name: fits[name][0] for name in self._weights})
        return tuple(fits[name][1] for name in self._weights)

    def _set_members(self, members: dict[str, BaseForecaster]) -> None:
        self._members = members
        series = np.arange(max(np.size(Runner(member).n_warmup) for member in members.values()))
        warmups = np.max([Runner(member).warmups(series) for member in members.values()], axis=0)
        self._n_warmup = warmups if len(series) > 1 else int(warmups[0])

    def _odds_at(self, data: Data, origins: np.ndarray, horizon: int) -> list[Weight]:
        """Each member's odds: one number, or one for each origin and step."""
        return list(self._weights.values())

    def _weights_at(self, data: Data, origins: np.ndarray, horizon: int) -> list[Weight]:
        odds = self._odds_at(data, origins, horizon)
        return odds if self._hedge is None else self._hedge.tilted(odds, data, origins)

    def _each(self, state: tuple | None) -> Iterator[tuple[Runner, object]]:
        """Each member, with its part of the state."""
        return zip(map(Runner, self._members.values()), state or repeat(None))

    def _advance(self, state: tuple | None, data: Data) -> tuple:
        return tuple(member.advance(own, data) for member, own in self._each(state))

    def _forecast(
        self, state: tuple | None, data: Data, origins: np.ndarray, horizon: int
    ) -> np.ndarray:
        each = (member.forecast(own, data, origins, horizon) for member, own in self._each(state))
        return weighted_mean(self._weights_at(data, origins, horizon), each)

    def _distribution(
        self, state: tuple | None, data: Data, origins: np.ndarray, horizon: int
    ) -> Distribution:
        each = [x.distribution(own, data, origins, horizon) for x, own in self._each(state)]
        return Mixture(self._weights_at(data, origins, horizon), each, *self._disagreement)

    def _parts(self, state: tuple | None, data: Data, origins: np.ndarray, horizon: int) -> Parts:
        each = [member.parts(own, data, origins, horizon) for member, own in self._each(state)]
        return averaged(self._weights_at(data, origins, horizon), each)

    def _with_series(self, data: Panel) -> Self:
        model = copy(self)
        model._set_members({name: Runner(m).with_series(data) for name, m in self._members.items()})
        return model
