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
from skts.adjust.tracking.response import gains_after, gains_up_to
from skts.base.adjustment import Adjustment, Predict, Removal, rows_read
from skts.distributions import Distribution, Reshaped
from skts.history import Data, Panel, owners, steps_of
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
    """Whether it lies inside another one, which does the work."""
    reach: float = 12
    """The steps over which a correction fades, if they are shorter than a day."""

    def fit(self, data: Data) -> Removal:
        self.ends, self.is_idle = self.with_series(Panel.of(data)).ends, data.layout.is_tracked
        if self.is_idle:
            return Removal(data)
        data = replace(data, layout=replace(data.layout, is_tracked=True))
        return Removal(data, state=tuple(Beliefs.prior(len(data.series))))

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
        state, own = state or tuple(Beliefs.prior(len(data.series))), owners(data, origins)
        corrections = Beliefs(*state).correction[own]
        ends = self.ends.take(data.series, mode="clip").repeat(data.lengths)
        rows = np.flatnonzero(rows_read(data, origins) & (steps_of(data) >= ends))
        if len(rows):
            with np.errstate(all="ignore"):
                forecasts = predict(data, rows, 1, LEVELS)[:, 0]
            usable = np.isfinite(forecasts).all(axis=1)
            rows, forecasts = rows[usable], np.ascontiguousarray(forecasts[usable])
        if len(rows):
            state = tuple(map(np.array, state))
            after = _learn(Beliefs(*state), data, rows, forecasts, predict)
            latest = rows.searchsorted(origins) - 1
            known = (latest >= 0) & (rows[latest] >= data.bounds[own])
            corrections[known] = after[latest[known]]

        def restore(forecast: Distribution) -> Distribution:
            gains = gains_up_to(Beliefs(*state).gains[own], forecast.mean.shape[1])
            by, steps = Correction(*corrections.T[..., None, None]), np.arange(gains.shape[1])
            lasting = np.exp(-steps * data.layout.is_intraday / self.reach)
            return _Corrected(forecast, by, gains[:, None], lasting)

        in_force = Correction(*corrections.T)._replace(tail=0 * own)
        return Removal(data, restore, state) if np.any(in_force) else Removal(data, state=state)


def _learn(
    beliefs: Beliefs, data: Data, rows: np.ndarray, forecasts: np.ndarray, predict: Predict
) -> np.ndarray:
    """Change ``beliefs`` in place, and return the correction after each of these rows."""
    own, (*tables, gains, usual) = owners(data, rows), beliefs
    after = learn(*tables, usual, own, data.y[rows], forecasts)
    biased = np.flatnonzero((Correction(*after.T).offset != 0) & (gains[own, 0] == 0))
    series, firsts = np.unique(own[biased], return_index=True)
    if len(at := biased[firsts]):
        deviations = (forecasts[at, -1] - forecasts[at, 1]) / (2 * FAR)
        steps = np.where(deviations > 0, deviations, np.abs(data.y[rows[at]] - forecasts[at, 0]))
        gains[series] = 1.0
        with suppress(ValueError), np.errstate(all="ignore"):  # It may not forecast that far.
            gains[series] = gains_after(data, rows[at], steps, predict)
    return after


class _Corrected(Reshaped):
    """A distribution after a ``Correction``. Arrays have the axes (origin, level or path, step)."""

    def __init__(
        self, source: Distribution, by: Correction, gains: np.ndarray, lasting: np.ndarray
    ) -> None:
        mean, steps = source.mean[:, None], np.arange(source.mean.shape[1])
        self.by, self.lasting, is_open = by, lasting, (mean != 0) | (by.opens > 0)
        trend = by.slope * np.cumsum(DAMPING**steps) + by.passing * PASSING**steps
        self.bias = ((by.offset + by.factor * mean) * gains + trend) * is_open * lasting
        noise = (
            np.hypot(by.noise * np.exp(by.stretch), by.wander * np.sqrt(steps) * lasting) * is_open
        )
        super().__init__(source, (mean + self.bias)[:, 0], self._reshape, noise)

    @cached_property
    def _known(self) -> np.ndarray:
        return self.source.quantiles(LEVELS)

    def _reshape(self, rows: np.ndarray, values: np.ndarray, scores: np.ndarray) -> np.ndarray:
        lowest, low, median, high, highest = np.split(self._known[rows], len(LEVELS), axis=1)
        by, noise = Correction(*(x[rows] for x in self.by)), self.noise[rows]
        side, spread = np.where(scores > 0, high - median, median - low), high - low
        # Today's stretch is for the part of the spread that is there from the first step.
        first = np.take_along_axis(spread, (spread > 0).argmax(axis=2)[..., None], axis=2)
        near = np.divide(first, spread, out=np.ones(spread.shape), where=spread > first) ** 2
        # Errors add up no faster than a random walk's, so those of a calm night say little of noon.
        far = np.minimum(1 - near, near * np.arange(spread.shape[2]))
        change = near * np.expm1(2 * by.stretch) + far * np.expm1(2 * by.far_stretch)
        width = np.sqrt(1 + change * self.lasting)
        reach = np.hypot(width * (values - median), noise * scores)
        own = np.where(scores > 0, highest - median, median - lowest)
        weight = tail_weight(np.divide(own, side, out=np.ones(side.shape), where=side > 0))
        tail = np.hypot(width * side, noise * EDGE) * tail_reach(scores, weight + by.tail)
        reach += (
            self.lasting * by.tail_trust * (tail - reach) * (np.abs(scores) > EDGE) * (tail > 0)
        )
        moved = median + self.bias[rows] + np.sign(scores) * reach
        are_counts = (values % 1 == 0) & (side % 1 == 0) & (by.noise == 0)
        is_changed = (self.bias[rows] != 0) | (width != 1) | (by.tail_trust + noise > 0)
        return np.where(is_changed, np.where(are_counts, moved.round(), moved), values)
