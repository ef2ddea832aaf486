"""Covariates in a pipeline whose series steps take differences.

If ``y = b x + u``, a filter ``L`` gives ``L y = b L x + L u``. A model of ``L y`` on ``x`` would
make a one-day offer last for ever. So ``b x`` is taken out before the first step with memory, and
is put back afterwards. The last step still gets ``x``, and learns any effect on the change.
"""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from skts.base.steps import Steps
from skts.distributions import Distribution
from skts.history import Data, Panel, owners, steps_of
from skts.history.covariates import is_static
from skts.pipeline.encoding import Encoder
from skts.pipeline.fit_options import FitOptions
from skts.pipeline.joint_engine import JointEngine
from skts.pipeline.lag_engine import LagEngine
from skts.pipeline.level_slopes import level_slopes
from skts.pipeline.member_engine import MemberEngine, mapped
from skts.pipeline.parts import Parts
from skts.pipeline.series_steps import SeriesSteps
from skts.preprocessing.differencer import Differencer
from skts.preprocessing.invertible import InvertibleFilter

Inner = LagEngine | JointEngine | MemberEngine

_MOST_LEVELS = 64
"""A category with more levels is left to the last step, since each level takes a column here."""
_BATCH_ROWS = 50_000


@dataclass
class EffectEngine:
    """Runs ``inner`` on the series less the effects. The state is its own and the encoder's."""

    inner: Inner
    encoder: Encoder
    steps: SeriesSteps = field(default_factory=SeriesSteps)
    """Those before the first step with memory: after a log, effects are proportional."""
    columns: list[tuple[int, int | None]] = field(default_factory=list)
    """The position of each covariate that varies; for a category, once with each later level."""
    slopes: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))
    centres: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))
    """Both have a row for each series, and a column for each of ``columns``."""

    @property
    def n_warmup(self) -> Any:
        """The steps of history that a forecast needs."""
        return self.inner.n_warmup

    def fit(self, parts: Parts, data: Data, options: FitOptions) -> Any:
        """Fit every step, and return the state after ``data``."""
        parts = _from_first_filter(parts)
        self.steps.fit_transform(parts.applied, data, options)
        encoded = Panel.of(replace(data, X=self.encoder.fit_transform(data)))
        for at, name in enumerate(self.encoder.names):
            levels = self.encoder.categories.get(name)
            codes = [None] if levels is None else range(1, len(levels))
            # Taking out a column that is y, but for some revisions, would leave only those.
            is_copy = 2 * ((encoded.X[:, at] == data.y) & (data.y != 0)).sum() > len(data)
            if not (is_copy or is_static(encoded, at)) and len(codes) < _MOST_LEVELS:
                self.columns += [(at, code) for code in codes]
        self._estimate(parts.series, data)
        if options.validation:
            later, chosen = options.validation
            new = Panel.of(later).only(~np.isin(later.series, data.series))
            engine = self._with_effects(parts, new) if len(new) else self
            options = replace(options, validation=(engine.removed(later)[0], chosen))
        state = self.inner.fit(parts, self.removed(data)[0], options)
        return state, self.encoder.tails(data, None)

    def with_series(self, parts: Parts, data: Panel) -> "EffectEngine":
        """A copy that also serves these series."""
        other = self._with_effects(parts := _from_first_filter(parts), data)
        other.inner = self.inner.with_series(parts, other.removed(data)[0])
        return other

    def _with_effects(self, parts: Parts, data: Panel) -> "EffectEngine":
        other = replace(self, steps=self.steps.with_series(parts.applied, data))
        other._estimate(parts.series, data)
        return other

    def _estimate(self, steps: Steps, data: Data) -> None:
        """Give each of these series its own slopes, in new arrays."""
        size = max(len(self.slopes), data.series[-1] + 1), len(self.columns)
        slopes, centres = np.zeros(size), np.zeros(size)
        if self.slopes.size:
            slopes[: len(self.slopes)], centres[: len(self.slopes)] = self.slopes, self.centres
        # A user's own step with memory may not be linear, so a plain difference stands for it.
        filters = [step for _, step in steps if isinstance(step, InvertibleFilter)]
        whole = Panel.of(replace(data, y=self.steps.transform(data), X=self._design(data, None)))
        for part in whole.batches(_BATCH_ROWS) if self.columns else ():
            counts = np.add.reduceat(~np.isnan(part.X), part.bounds[:-1], dtype=np.intp)
            means = np.add.reduceat(np.nan_to_num(part.X), part.bounds[:-1]) / np.maximum(counts, 1)
            part = replace(part, X=np.nan_to_num(part.X - means.repeat(part.lengths, axis=0)))
            centres[part.series] = means
            slopes[part.series] = level_slopes(part, filters or [Differencer()])
        self.slopes, self.centres = slopes, centres

    def _design(self, data: Data, before: np.ndarray | None) -> np.ndarray:
        design = self.encoder.transform(data, before)[:, [at for at, _ in self.columns]]
        for column, (_, code) in zip(design.T, self.columns):
            if code is not None:
                column[:] = column == code
        return design

    def removed(self, data: Data, state: Any = None) -> tuple[Any, np.ndarray]:
        """The data that ``inner`` reads, and the effect that was taken out of each row."""
        series = data.series.repeat(data.lengths)
        design = np.nan_to_num(self._design(data, state and state[1]) - self.centres[series])
        effects = np.einsum("ij,ij->i", design, self.slopes[series])
        return replace(data, y=self.steps.transform(data) - effects), effects

    def advance(self, state: Any, data: Data) -> Any:
        """The state after ``data``."""
        inner = self.inner.advance(state and state[0], self.removed(data, state)[0])
        return inner, self.encoder.tails(data, state and state[1])

    def forecast(self, state: Any, data: Data, origins: np.ndarray, horizon: int) -> np.ndarray:
        """Forecasts from rows of ``data``."""
        rest, effects = self.removed(data, state)
        values = self.inner.forecast(state and state[0], rest, origins, horizon)
        return self._restored(data, effects, origins, values[:, None], False)[:, 0]

    def distribution(
        self, state: Any, data: Data, origins: np.ndarray, horizon: int
    ) -> Distribution:
        """The distribution from rows of ``data``."""
        rest, effects = self.removed(data, state)
        inner = self.inner.distribution(state and state[0], rest, origins, horizon)
        return mapped(inner, lambda rows, y: self._restored(data, effects, origins[rows], y, True))

    def _restored(
        self, data: Data, effects: np.ndarray, origins: np.ndarray, values: np.ndarray, clip: bool
    ) -> np.ndarray:
        """Values of shape (origin, path, step) with their effects, in the series' units."""
        rows = origins[:, None, None] + np.arange(values.shape[2])
        values, series = (
            values + effects.take(rows, mode="clip"),
            data.series[owners(data, origins)],
        )
        no_history = np.full((len(origins), 1), np.nan)
        return self.steps.restore(no_history, series, steps_of(data)[origins], values, clip)


def first_filter(steps: Steps) -> int | None:
    """The position of the first step that reads earlier values, if there is one."""
    reads = (hasattr(step, "transform_after") and getattr(step, "order", 1) for _, step in steps)
    return next((at for at, found in enumerate(reads) if found), None)


def _from_first_filter(parts: Parts) -> Parts:
    at = first_filter(parts.series)
    return parts._replace(applied=parts.series[:at], series=parts.series[at:])
