"""Correct a model's level and intervals by the errors that it has made since its fit."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from skts.adjust.tracking.learning import (
    DAMPING,
    EDGE,
    FAR,
    LEVELS,
    PASSING,
    Beliefs,
    Correction,
    learn,
    tail_reach,
    tail_weight,
)
from skts.adjust.tracking.persistence import LAGS, PRIOR_LIFE, at_each_step
from skts.adjust.tracking.response import MIDDLES, gains_after
from skts.base.adjustment import Adjustment, Predict, Removal, rows_read
from skts.distributions import Distribution, Reshaped
from skts.history import Data, Panel, owners
from skts.history.states import put_rows


@dataclass
class Tracking(Adjustment[tuple[np.ndarray, ...]]):
    """Watches the one-step errors of what lies inside it. The model sees the data unchanged.

    Errors on the training data do not count, so nothing changes right after ``fit``. The state
    holds the arrays of ``Beliefs``.
    """

    name = "level"
    ends: np.ndarray = field(default_factory=lambda: np.zeros(1, np.intp))
    """By the number of each series, the step after its training data."""
    is_idle: bool = False
    """Whether it was fitted inside another one, which does the work."""

    def fit(self, data: Data) -> Removal:
        self.ends, self.is_idle = self.with_series(Panel.of(data)).ends, data.layout.is_tracked
        return super().fit(data)

    def with_series(self, data: Panel) -> Self:
        size = max(len(self.ends), data.series[-1] + 2)
        ends = put_rows(self.ends, data.series, data.starts + data.lengths, size)
        return replace(self, ends=ends)

    def remove(
        self,
        state: tuple[np.ndarray, ...] | None,
        data: Data,
        origins: np.ndarray,
        predict: Predict,
    ) -> Removal:
        if self.is_idle:
            return Removal(data)
        data = replace(data, layout=replace(data.layout, is_tracked=True))
        beliefs = Beliefs(*state) if state else Beliefs.prior(len(data.series))
        own = owners(data, origins)
        fields, lasting = beliefs.correction[own], beliefs.lasting[own]
        rows, forecasts = self._one_step_forecasts(data, origins, predict)
        if len(rows):
            beliefs, latest = Beliefs(*map(np.array, beliefs)), rows.searchsorted(origins) - 1
            after = learn(beliefs, owners(data, rows), data.y[rows], forecasts)
            _find_gains(beliefs.gains, data, rows, forecasts, Correction(*after[0].T), predict)
            known = (latest >= 0) & (rows[latest] >= data.bounds[own])
            fields[known], lasting[known] = (table[latest[known]] for table in after)

        def restore(forecast: Distribution) -> Distribution:
            horizon, by = forecast.mean.shape[1], Correction(*fields.T[..., None, None])
            of_bias, of_stretch = (at_each_step(x, LAGS, horizon) for x in lasting.swapaxes(0, 1))
            gains = at_each_step(beliefs.gains[own], MIDDLES, horizon)
            return _Corrected(forecast, by, gains, of_bias, of_stretch)

        if np.any(Correction(*fields.T)._replace(tail=0 * own, least=0 * own, most=0 * own)):
            return Removal(data, restore, tuple(beliefs))
        return Removal(data, state=tuple(beliefs))

    def _one_step_forecasts(
        self, data: Data, origins: np.ndarray, predict: Predict
    ) -> tuple[np.ndarray, np.ndarray]:
        """The rows after the training data that have been forecast, and those forecasts."""
        rows = np.flatnonzero(rows_read(data, origins))
        ends = self.ends.take(data.series, mode="clip") - data.starts + data.bounds[:-1]
        if not len(rows := rows[rows >= ends[owners(data, rows)]]):
            return rows, rows
        with np.errstate(all="ignore"):
            forecasts = predict(data, rows, 1, LEVELS)[:, 0]
        usable = np.isfinite(forecasts).all(axis=1)
        return rows[usable], np.ascontiguousarray(forecasts[usable])


def _find_gains(
    gains: np.ndarray,
    data: Data,
    rows: np.ndarray,
    forecasts: np.ndarray,
    after: Correction,
    predict: Predict,
) -> None:
    """Write the ``gains`` of each series whose first bias was found at one of these rows."""
    own = owners(data, rows)
    biased = np.flatnonzero((after.offset != 0) & (gains[own, 0] == 0))
    series, firsts = np.unique(own[biased], return_index=True)
    if len(at := biased[firsts]):
        deviations = (forecasts[at, -1] - forecasts[at, 1]) / (2 * FAR)
        steps = np.where(deviations > 0, deviations, np.abs(data.y[rows[at]] - forecasts[at, 0]))
        gains[series] = 1.0
        with suppress(ValueError), np.errstate(all="ignore"):  # It may not forecast that far.
            gains[series] = gains_after(data, rows[at], steps, predict)


class _Corrected(Reshaped):
    """A distribution after a ``Correction``. Arrays have the axes (origin, level or path, step)."""

    def __init__(
        self,
        source: Distribution,
        by: Correction,
        gains: np.ndarray,
        lasting: np.ndarray,
        lasting_stretch: np.ndarray,
    ) -> None:
        mean, steps = source.mean[:, None], np.arange(source.mean.shape[1])
        self.by, self.lasting, is_open = by, lasting_stretch, (mean != 0) | (by.opens > 0)
        trend = by.slope * np.cumsum(DAMPING**steps) + by.passing * PASSING**steps
        # A gain is that of a lasting step, so it counts only as far as biases last.
        gains = 1 + (gains - 1) * lasting
        whole = ((by.offset + by.factor * mean.clip(by.least, by.most)) * gains + trend) * is_open
        # The bias is either still there or gone, which adds to the doubt.
        self.bias, doubt = whole * lasting, whole * np.sqrt(np.maximum(lasting - lasting**2, 0))
        wander = by.wander * np.sqrt(steps) * gains * lasting
        noise = np.hypot(np.hypot(by.noise * np.exp(by.stretch), wander) * is_open, doubt)
        super().__init__(source, (mean + self.bias)[:, 0], self._reshape, noise)

    @cached_property
    def _known(self) -> np.ndarray:
        return self.source.quantiles(LEVELS)

    def _reshape(self, rows: np.ndarray, values: np.ndarray, scores: np.ndarray) -> np.ndarray:
        lowest, low, median, high, highest = np.split(self._known[rows], len(LEVELS), axis=1)
        by, noise = Correction(*(x[rows] for x in self.by)), self.noise[rows]
        side, spread = (
            np.where(scores > 0, high - median, median - low),
            np.maximum.accumulate(high - low, axis=2),
        )
        # Today's stretch is for the first step's share of the largest variance so far.
        first = np.take_along_axis(spread, (spread > 0).argmax(axis=2)[..., None], axis=2)
        near = np.divide(first, spread, out=np.ones(spread.shape), where=spread > first) ** 2
        # Of the rest, the errors of one step explain what a random walk of them would add up to,
        # and less far ahead: those of a calm night say little of noon.
        steps = np.arange(spread.shape[2])
        far = np.minimum(1 - near, near * steps / (1 + (steps / PRIOR_LIFE) ** 2))
        change = near * np.expm1(2 * by.stretch) + far * np.expm1(2 * by.far_stretch)
        width = np.sqrt(np.maximum(1 + change * self.lasting[rows], 0))
        reach = np.hypot(width * (values - median), noise * scores)
        own = np.where(scores > 0, highest - median, median - lowest)
        weight = tail_weight(np.divide(own, side, out=np.ones(side.shape), where=side > 0))
        tail = np.hypot(width * side, noise * EDGE) * tail_reach(scores, weight + by.tail)
        reach += (
            (near + far) * by.tail_trust * (tail - reach) * (np.abs(scores) > EDGE) * (tail > 0)
        )
        moved = median + self.bias[rows] + np.sign(scores) * reach
        are_counts = (values % 1 == 0) & (side % 1 == 0) & (by.noise == 0)
        is_changed = (self.bias[rows] != 0) | (width != 1) | (by.tail_trust + noise > 0)
        return np.where(is_changed, np.where(are_counts, moved.round(), moved), values)
