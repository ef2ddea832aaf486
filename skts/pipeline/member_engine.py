"""Forecasts from a forecaster at the end of a pipeline, brought back through the series steps."""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone

from skts.arrays import forward_fill, ranges
from skts.base import Runner
from skts.clock.keys import require
from skts.distributions import Distribution, Mapped, Paths
from skts.history import Data, Panel, owners
from skts.pipeline.encoding import Encoder
from skts.pipeline.fit_options import FitOptions
from skts.pipeline.parts import Parts
from skts.pipeline.series_steps import SeriesSteps
from skts.pipeline.timeline import Timeline
from skts.validation import TooShortError


class MemberEngine:
    """The state is the last values, the last covariates, and the member's own state."""

    def __init__(self, parts: Parts, encoder: Encoder) -> None:
        self.encoder, self.steps, self.member = encoder, SeriesSteps(), clone(parts.final[1])

    def fit(self, parts: Parts, data: Data, options: FitOptions) -> Any:
        """Fit every step, and return the state after ``data``."""
        series = self.steps.fit_transform(parts.series, data, options)
        self._check_lengths(data)
        inner = self.member_data(data, series, self.encoder.fit_transform(data))
        try:
            state = Runner(self.member).fit_member(inner)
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
        own = Runner(self.member).n_warmup
        self.n_warmup = self.steps.n_warmup + (own if isinstance(data, Panel) else int(np.max(own)))
        ends = np.append(data.bounds[:-1] + self.steps.n_warmup, data.bounds[1:] - 1)
        return self.advance(None, data, (state,) if np.isfinite(series[ends]).all() else None)

    def with_series(self, parts: Parts, data: Panel) -> "MemberEngine":
        """A copy that also serves these series, if the member is a model of many."""
        self._check_lengths(data)
        other = copy(self)
        other.steps = self.steps.with_series(parts.series, data)
        inner = self.member_data(
            data, other.steps.transform(data), self.encoder.transform(data, None)
        )
        other.member = Runner(self.member).with_series(inner.between(*inner.observed_extent()))
        other.n_warmup = self.steps.n_warmup + Runner(other.member).n_warmup
        return other

    def _check_lengths(self, data: Data) -> None:
        if isinstance(data, Panel):
            used = self.steps.n_warmup
            problem = f"is too short, since the series steps use up {used} values. Leave it out."
            require(data.lengths > used, data.ids[data.series], problem)

    def member_data(self, data: Data, series: np.ndarray, known: np.ndarray) -> Any:
        """What the member reads: the transformed series, and the encoded covariates."""
        return replace(data, y=series, X=known, layout=self.encoder.layout(data.layout))

    def advance(self, state: Any, data: Data, fitted: tuple[Any] | None = None) -> Any:
        """The state after ``data``; ``fitted`` holds the member's, if that is known already."""
        run = _MemberRun(self, state, data)
        run.fill(run.line.ends)
        tails = run.line.before(run.line.ends, self.memory)
        X = run.line.after(state and state[1], data.X)[tails]
        inner = fitted[0] if fitted else Runner(self.member).advance(run.state, run.inner)
        return run.line.values[tails], X, inner

    def forecast(self, state: Any, data: Data, origins: np.ndarray, horizon: int) -> np.ndarray:
        """Forecasts from rows of ``data``."""
        run = _MemberRun(self, state, data)
        inner = Runner(self.member).forecast(run.state, run.inner, run.inner_rows(origins), horizon)
        return run.restore(origins, inner[:, None])[:, 0]

    def distribution(
        self, state: Any, data: Data, origins: np.ndarray, horizon: int
    ) -> Distribution:
        """The member's distribution in the series' units. Steps with memory need its paths."""
        run = _MemberRun(self, state, data)
        inner = Runner(self.member).distribution(
            run.state, run.inner, run.inner_rows(origins), horizon
        )
        mean = run.restore(origins, inner.mean[:, None])[:, 0]

        def restore(rows: np.ndarray, values: np.ndarray) -> np.ndarray:
            return run.restore(origins[rows], values, clip=True)

        if self.steps.needs_paths:
            return Paths(mean, lambda rows, shocks: restore(rows, inner.paths(rows, shocks)), inner)
        return mapped(inner, restore)


def mapped(inner: Distribution, restore: Callable[..., np.ndarray]) -> Distribution:
    """``inner`` after a function of each value, which takes rows and their values."""
    # A decreasing transform swaps the quantiles, which two values near a forecast reveal.
    mean = inner.mean[:1, None]
    near = mean + np.array([[-1e-6], [1e-6]]) * (1 + np.abs(mean))
    low, high = restore(np.zeros(1, np.intp), near).sum(axis=2)[0]
    return Mapped(inner, restore, falls=high < low)


class _MemberRun:
    """One pass of the engine over some data."""

    def __init__(self, engine: MemberEngine, state: Any, data: Data) -> None:
        self.engine, warmup = engine, engine.steps.n_warmup
        initial: Any = None, None, None
        tail, X_tail, self.state = state or initial
        self.line = Timeline(data, tail, engine.memory, warmup + 1 if state is None else 0)
        self.skipped = warmup if state is None else 0
        line, known = self.line, engine.encoder.transform(data, X_tail)
        self.positions = ranges(line.firsts + self.skipped, data.lengths - self.skipped)
        """Those of the rows that the member reads."""
        if isinstance(data, Panel):
            bounds, starts = np.append(0, line.ends), data.starts - engine.memory
            whole = engine.steps.transform(
                replace(data, y=line.values, bounds=bounds, starts=starts)
            )
            inner = engine.member_data(data, whole[ranges(line.firsts, data.lengths)], known)
            self.inner = inner.between(data.starts + self.skipped, data.starts + data.lengths)
        else:
            values = line.values[None, engine.memory - warmup :].copy()
            series = engine.steps.forward(values, data.series, data.starts - warmup)[0][0]
            self.inner = engine.member_data(data, series, known)[self.skipped :]
        if state is None:  # The member cannot fill a hole in its own warm-up.
            own = np.take(engine.n_warmup, data.series, mode="clip")
            early = ranges(line.firsts, np.minimum(own, data.lengths))
            line.values[early] = forward_fill(line.values[early])

    def inner_rows(self, rows: np.ndarray) -> np.ndarray:
        """Where these rows of the data are in the member's, which lacks each series' warm-up."""
        return rows - self.skipped * (owners(self.line.data, rows) + 1)

    def fill(self, positions: np.ndarray) -> None:
        """Fill the holes that affect these origins with the member's forecasts."""
        engine, line = self.engine, self.line
        earlier = self.positions[: self.positions.searchsorted(positions[-1])]
        missing = np.flatnonzero(np.isnan(line.values[earlier]))
        if not engine.memory or not len(missing):
            return
        predicted = np.zeros(len(line.values))
        predicted[earlier[missing]] = Runner(engine.member).forecast(
            self.state, self.inner, missing, 1
        )[:, 0]

        def forecast(starts: np.ndarray, horizon: int) -> np.ndarray:
            rows = starts[:, None, None] + np.arange(horizon)
            return self._undo(starts, predicted.take(rows, mode="clip"))[:, 0]

        line.fill(positions, forecast, engine.memory)

    def restore(self, origins: np.ndarray, values: np.ndarray, clip: bool = False) -> np.ndarray:
        """Bring values of shape (origin, path, step) back to the series' units."""
        positions = self.line.positions(origins)
        self.fill(positions)
        return self._undo(positions, values, clip)

    def _undo(self, positions: np.ndarray, values: np.ndarray, clip: bool = False) -> np.ndarray:
        steps, (_, series, origins) = self.engine.steps, self.line.locate(positions)
        history = self.line.windows(positions, steps.n_warmup)
        return steps.restore(history, series, origins, values, clip)
