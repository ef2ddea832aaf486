"""What forecasters made of smoothing models share: their states, forecasts and intervals."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from skts.distributions import Mixture, weighted_mean
from skts.forecasters.ets.estimate import Sample, window
from skts.forecasters.ets.model import Model
from skts.forecasters.robust import Robust
from skts.history import Segment

_N_IDENTIFYING = 12
"""A series is the training series if it agrees with it through this many changes of value."""


class BaseSmoother(Robust):
    """A weighted average of models. The state is a list of theirs.

    A fitted initial state belongs to the training series, and a model with small rates never
    forgets it. So any other series gets one of its own, estimated under the fitted rates.
    """

    season_length: int | None

    def _choose(self, sample: Sample) -> tuple[list[Model], list[float]]:
        """Fit the models, and weigh them."""
        raise NotImplementedError

    def _fit_clean(self, data: Segment) -> list[np.ndarray]:
        self._period = data.season_length(self.season_length)
        data = self._latest(data)
        self._models, self._weights = self._choose(Sample(data.y, self._period))
        changes = np.flatnonzero(np.abs(data.y[1:] - data.y[:-1]) > 0)[:_N_IDENTIFYING]
        self._opening = data.y[: changes[-1] + 2 if len(changes) else None].copy()
        self._start = data.start
        return self._advance_clean([model.initial for model in self._models], data)

    def _latest(self, data: Segment) -> Segment:
        """The stretch that ends with the last observed values that a fit reads."""
        rows = np.flatnonzero(~np.isnan(data.y))[-window(self._period) :]
        return data[rows[0] : rows[-1] + 1]

    def _advance_clean(self, state: Any, data: Segment) -> list[np.ndarray]:
        end = np.array([len(data)])
        return [states[0] for _, states in self._states(state, data, end, self._period)]

    def _forecast_clean(
        self, state: Any, data: Segment, origins: np.ndarray, horizon: int
    ) -> np.ndarray:
        each = self._states(state, data, origins, horizon)
        return weighted_mean(self._weights, (model.forecast(at, horizon) for model, at in each))

    def _distribution_clean(
        self, state: Any, data: Segment, origins: np.ndarray, horizon: int
    ) -> Mixture:
        each = self._states(state, data, origins, horizon)
        return Mixture(
            self._weights, [model.distribution(states, horizon) for model, states in each]
        )

    def _states(
        self, state: Any, data: Segment, origins: np.ndarray, reach: int
    ) -> Iterator[tuple[Model, np.ndarray]]:
        """Each model, with its state at each origin."""
        runs = list(self._open(data, origins)) if state is None else [(state, 0, origins)]
        for i, model in enumerate(self._models):
            parts = [
                model.states(initial[i], data.y[row:], some - row, reach)
                for initial, row, some in runs
            ]
            yield model, parts[0] if len(parts) == 1 else np.concatenate(parts)

    def _open(self, data: Segment, origins: np.ndarray) -> Iterator[tuple[Any, int, np.ndarray]]:
        """Runs through a series with no state: the initial states, their row, and the origins."""
        row = self._start - data.start
        agreed = self._agreement(data.y[row:]) if row >= 0 else 0
        while len(origins):
            if row < origins[0] <= row + agreed:
                count = origins.searchsorted(row + agreed, "right")
                yield [model.initial for model in self._models], row, origins[:count]
            else:
                # One estimate, from before the first of them, serves the origins soon after it.
                last = origins[0] + origins[0] // 4
                last = min(last, row) if agreed and origins[0] <= row else last
                count = origins.searchsorted(last, "right")
                known = self._latest(data[: origins[0]])
                yield self._initial_states(known), known.start - data.start, origins[:count]
            origins = origins[count:]

    def _agreement(self, y: np.ndarray) -> int:
        """For how many rows ``y`` can pass for the training series."""
        head, opening = y[: len(self._opening)], self._opening[: len(y)]
        # A transform before this model may round differently from one call to the next.
        rounding = 1e-13 * self._models[0].scale
        differs = (np.abs(head - opening) > rounding) | (np.isnan(head) != np.isnan(opening))
        return int(differs.argmax()) if differs.any() else len(y)

    def _initial_states(self, data: Segment) -> list[np.ndarray]:
        sample, shift = Sample(data.y, self._period), self._start - data.start
        return [sample.initial_state(m, np.roll(m.initial[2:], shift)) for m in self._models]
