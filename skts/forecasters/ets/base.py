"""What forecasters made of smoothing models share: their states, forecasts and intervals."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import pandas as pd

from skts.adjust.outliers import outliers_of, robustly
from skts.base import Adjustment, BaseForecaster
from skts.base.adjustment import Parts
from skts.distributions import Distribution
from skts.forecasters.ets.estimate import Sample, window
from skts.forecasters.ets.form import codes
from skts.forecasters.ets.model import Models, Stretches
from skts.history import Data, Panel, Segment
from skts.seasons.finder import find_season, has_no_calendar

_MAX_CELLS = 10_000_000
"""The numbers in the states that a point forecast holds at once."""


class BaseSmoother(BaseForecaster[np.ndarray]):
    """A weighted average of models. The state has a row for each series, which holds theirs.

    A fitted initial state belongs to the training series, and a model with small rates never
    forgets it. So any other series gets one of its own, estimated under the fitted rates.
    """

    season_length: int | None
    outliers: bool

    @property
    def outliers_(self) -> pd.Series:
        """The values that were set aside, by time, those of updates included."""
        return outliers_of(self._adjustments, self._fitted_record())

    @property
    def _chooses_trend(self) -> bool:
        """False if the user has said what the trend is, which is then continued as it is."""
        raise NotImplementedError

    def _fits_together(self, data: Panel) -> np.ndarray:
        """A batch has one season, so a series whose season comes from its values stays out."""
        together = super()._fits_together(data)
        if self.season_length is None and has_no_calendar(data.layout):
            together &= [find_season(data.segment(i), None) == 1 for i in range(len(together))]
        return together

    def _choose_adjustments(self, data: Data) -> list[Adjustment]:
        given = self.season_length
        is_batch = isinstance(data, Panel)
        self._period = data.layout.season_length(given) if is_batch else find_season(data, given)
        reach = window(self._period)
        return robustly(data, [self._period], self.outliers, self._chooses_trend, reach)

    def _choose(self, sample: Sample) -> Models:
        """Fit the models, and weigh them."""
        raise NotImplementedError

    def _fit(self, data: Data) -> np.ndarray:
        sample = Sample(data.y, data.bounds, self._period)
        self._models = self._choose(sample)
        self._starts = data.starts + sample.firsts - data.bounds[:-1]
        heads = zip(sample.firsts.tolist(), (sample.firsts + sample.n_identifying).tolist())
        self._heads = [data.y[first:stop].copy() for first, stop in heads]
        each = np.arange(len(sample.firsts))
        at = Stretches(each, self._models.initial, sample.firsts, np.ones_like(each))
        return self._models.states(at, data.y, data.bounds[1:], self._period)

    def _advance(self, state: np.ndarray | None, data: Data) -> np.ndarray:
        ends = data.bounds[1:]
        at = self._stretches(state, data, ends, np.arange(len(ends) + 1))
        return self._models.states(at, data.y, ends, self._period)

    def _forecast(
        self,
        state: np.ndarray | None,
        data: Data,
        origins: np.ndarray,
        horizon: int,
        seasonal: bool = True,
    ) -> np.ndarray:
        at, models = self._stretches(state, data, origins), self._models
        size = _MAX_CELLS // (len(models.forms) * (6 + min(horizon, self._period))) + 1
        series, result = at.series.repeat(at.counts), np.empty((len(origins), horizon))
        for first in range(0, len(origins), size):
            some, part = slice(first, first + size), at
            if len(origins) > size:
                edges = np.append(0, at.counts.cumsum()).clip(first, first + size)
                part = at._replace(counts=np.diff(edges))
            states = models.states(part, data.y, origins[some], horizon)
            if not seasonal:  # A multiplicative season of 1, or an additive one of 0.
                states[..., 2:] = codes(models.forms).scales[:, None]
            result[some] = models.forecast(series[some], states, horizon)
        return result

    def _parts(
        self, state: np.ndarray | None, data: Data, origins: np.ndarray, horizon: int
    ) -> Parts:
        whole = self._forecast(state, data, origins, horizon)
        if self._period == 1:
            return {"level": whole}
        level = self._forecast(state, data, origins, horizon, seasonal=False)
        return {"level": level, f"season_{self._period}": whole - level}

    def _distribution(
        self, state: np.ndarray | None, data: Data, origins: np.ndarray, horizon: int
    ) -> Distribution:
        at = self._stretches(state, data, origins)
        states = self._models.states(at, data.y, origins, horizon)
        return self._models.distribution(at.series.repeat(at.counts), states, horizon)

    def _stretches(
        self,
        state: np.ndarray | None,
        data: Data,
        origins: np.ndarray,
        edges: np.ndarray | None = None,
    ) -> Stretches:
        """``edges`` divide the origins among the series, if their rows do not."""
        bounds, series = data.bounds, data.series
        edges = origins.searchsorted(bounds) if edges is None else edges
        if state is not None:
            return Stretches(series, state, bounds[:-1], edges[1:] - edges[:-1])
        found = [
            (series[i], states, bounds[i] + row, count)
            for i, some in enumerate(pairwise(edges))
            for states, row, count in self._starts_of(
                series[i], data.segment(i), origins[slice(*some)] - bounds[i]
            )
        ]
        return Stretches._make(map(np.array, zip(*found)))

    def _starts_of(
        self, series: int, data: Segment, origins: np.ndarray
    ) -> Iterator[tuple[np.ndarray, int, int]]:
        """For a series with no state: initial states, their row, and the origins they serve."""
        row = self._starts[series] - data.start
        agreed = self._agreement(series, data.y[row:]) if row >= 0 else 0
        while len(origins):
            if row < origins[0] <= row + agreed:
                count = origins.searchsorted(row + agreed, "right")
                yield self._models.initial[series], row, count
            else:
                # Estimate from the values before the next origin, and reuse that until the
                # series is a quarter longer.
                last = origins[0] + origins[0] // 4
                last = min(last, row) if agreed and origins[0] <= row else last
                count = origins.searchsorted(last, "right")
                known = Sample(data.y[: origins[0]], np.array([0, origins[0]]), self._period)
                first = known.firsts[0]
                yield known.initial_states(self._models, series, row - first), first, count
            origins = origins[count:]

    def _agreement(self, series: int, y: np.ndarray) -> int:
        """How many leading rows of ``y`` equal this training series; all, if its start does."""
        head, known = y[: len(self._heads[series])], self._heads[series][: len(y)]
        # A transform before this model may round differently from one call to the next.
        rounding = 1e-13 * self._models.scale[series]
        differs = (np.abs(head - known) > rounding) | (np.isnan(head) != np.isnan(known))
        return int(differs.argmax()) if differs.any() else len(y)
