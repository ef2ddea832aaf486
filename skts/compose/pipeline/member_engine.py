"""Forecasts from a forecaster at the end of a pipeline, brought back through the series steps."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import clone

from skts.arrays import chunks, forward_fill
from skts.compose.pipeline.encoding import Encoder
from skts.compose.pipeline.fit_options import FitOptions
from skts.compose.pipeline.parts import Parts
from skts.compose.pipeline.series_steps import SeriesSteps
from skts.compose.pipeline.timeline import INITIAL_STATE, Timeline
from skts.distributions import Distribution, Mapped, Paths
from skts.history import Segment
from skts.validation import TooShortError


class MemberEngine:
    """The state is the last values, the last covariates, and the member's own state."""

    def __init__(self, parts: Parts, encoder: Encoder) -> None:
        self.encoder, self.steps, self.member = encoder, SeriesSteps(), clone(parts.final[1])

    def fit(
        self,
        parts: Parts,
        data: Segment,
        options: FitOptions,
        require_length: Callable[[int], None],
    ) -> Any:
        """Fit every step; ``require_length(least)`` raises if the series is not that long."""
        series = self.steps.fit_transform(parts.series, data, require_length, options.memory)
        inner = self._inner(data, series, self.encoder.fit_transform(data))
        try:
            state = self.member._fit_member(inner)
        except TooShortError as error:
            if not (used := self.steps.n_warmup):
                raise
            least = error.least + used
            raise TooShortError(
                f"The pipeline needs at least {least} observations, since its series steps use up "
                f"{used}. After them: {error}",
                least,
            ) from error
        self.memory = max(self.steps.n_warmup, self.encoder.n_warmup)
        self.n_warmup = self.steps.n_warmup + int(np.max(self.member._n_warmup))
        whole = np.isfinite(series[[self.steps.n_warmup, -1]]).all()
        return self.advance(None, data, (state,) if whole else None)

    def _inner(self, data: Segment, series: np.ndarray, known: np.ndarray) -> Segment:
        return Segment(series, known, data.start, self.encoder.layout(data.layout))

    def advance(self, state: Any, data: Segment, fitted: tuple[Any] | None = None) -> Any:
        """The state after ``data``; ``fitted`` holds the member's, if that is known already."""
        run = _MemberRun(self, state, data)
        run.fill(run.line.ends)
        tails = run.line.before(run.line.ends, self.memory)
        X = run.line.after(state and state[1], data.X)[tails]
        inner = fitted[0] if fitted else self.member._advance(run.state, run.inner)
        return run.line.values[tails], X, inner

    def forecast(self, state: Any, data: Segment, origins: np.ndarray, horizon: int) -> np.ndarray:
        """Forecasts from rows of ``data``."""
        run = _MemberRun(self, state, data)
        inner = self.member._forecast(run.state, run.inner, origins - run.skipped, horizon)
        return run.restore(origins, inner[:, None])[:, 0]

    def distribution(
        self, state: Any, data: Segment, origins: np.ndarray, horizon: int
    ) -> Distribution:
        """The member's distribution in the series' units. Steps with memory need its paths."""
        run = _MemberRun(self, state, data)
        inner = self.member._distribution(run.state, run.inner, origins - run.skipped, horizon)
        mean = run.restore(origins, inner.mean[:, None])[:, 0]

        def restore(rows: np.ndarray, values: np.ndarray) -> np.ndarray:
            return run.restore(origins[rows], values, clip=True)

        if self.steps.needs_paths:
            return Paths(mean, lambda rows, shocks: restore(rows, inner.paths(rows, shocks)), inner)
        # A decreasing transform swaps the quantiles, which the first origin's quartiles reveal.
        quartiles = restore(np.zeros(1, np.intp), inner.quantiles(np.array([0.25, 0.75]))[:1])
        low, high = quartiles.sum(axis=2)[0]
        return Mapped(inner, restore, falls=high < low)


class _MemberRun:
    """One pass of the engine over some data."""

    def __init__(self, engine: MemberEngine, state: Any, data: Segment) -> None:
        self.engine, warmup = engine, engine.steps.n_warmup
        tail, X_tail, self.state = state or INITIAL_STATE
        self.line = Timeline(data, tail, engine.memory, warmup + 1 if state is None else 0)
        self.skipped = warmup if state is None else 0
        values = self.line.values[None, engine.memory - warmup :].copy()
        series = engine.steps.forward(values, data.series, data.starts - warmup)[0][0]
        known = engine.encoder.transform(data, X_tail)
        self.inner = engine._inner(data, series, known)[self.skipped :]
        if state is None:  # The member cannot fill a hole in its own warm-up.
            warmup_values = self.line.values[: engine.memory + engine.n_warmup]
            self.line.values[: len(warmup_values)] = forward_fill(warmup_values)

    def fill(self, positions: np.ndarray) -> None:
        """Fill the holes that affect these origins with the member's forecasts."""
        engine, line, offset = self.engine, self.line, self.engine.memory + self.skipped
        predicted = np.zeros(len(self.inner))
        missing = np.flatnonzero(np.isnan(line.values[offset : positions[-1]]))
        if not engine.memory or not len(missing):
            return
        predicted[missing] = engine.member._forecast(self.state, self.inner, missing, 1)[:, 0]

        def forecast(starts: np.ndarray, horizon: int) -> np.ndarray:
            rows = starts[:, None, None] - offset + np.arange(horizon)
            return self._undo(starts, predicted.take(rows, mode="clip"))[:, 0]

        line.fill(positions, forecast, engine.memory)

    def restore(self, origins: np.ndarray, values: np.ndarray, clip: bool = False) -> np.ndarray:
        """Bring values of shape (origin, path, step) back to the series' units."""
        positions = self.line.positions(origins)
        self.fill(positions)
        return self._undo(positions, values, clip)

    def _undo(self, positions: np.ndarray, values: np.ndarray, clip: bool = False) -> np.ndarray:
        steps, (_, n_paths, horizon) = self.engine.steps, values.shape
        restored = np.empty(values.shape)
        for some in chunks(len(positions), n_paths * (steps.n_warmup + horizon)):
            _, series, origins = self.line.locate(positions[some])
            raw = self.line.windows(positions[some], steps.n_warmup)
            undo = steps.forward(raw, series, origins - steps.n_warmup)[1]
            undone = undo(values[some].reshape(-1, horizon), clip)
            restored[some] = undone.reshape(-1, n_paths, horizon)
        return restored
