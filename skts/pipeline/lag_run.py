"""One pass of a lag model over some data: its history, its holes and its origins."""

from contextlib import AbstractContextManager
from functools import cached_property
from typing import Any

import numpy as np
from sklearn import config_context

from skts.arrays import chunks, forward_fill
from skts.history import Data
from skts.pipeline.recursion import LagFit, Origins, Recursion
from skts.pipeline.timeline import MAX_FILL_STEPS, Timeline

State = tuple[np.ndarray, ...]
"""For each series: its last values, its last covariates, a network's state, and its *age*.

The age is the number of steps since the series began, up to the engine's memory.
"""


class LagRun:
    """One pass of a fitted lag model over ``data``. Positions are those of its ``Timeline``."""

    def __init__(self, engine: LagFit, state: Any, data: Data) -> None:
        self.engine, self.data, self.stateful = engine, data, engine.is_stateful
        initial: Any = None, None, None, np.zeros(len(data.series), np.intp)
        tail, self.X_tail, network, ages = state or initial
        self.line = Timeline(
            engine.closures.filled(data), tail, engine.memory, engine.n_warmup - ages
        )
        self.series_starts = self.line.firsts - ages
        """Where each series begins, if that is within the engine's memory."""
        # A network's state is known up to a position, and is carried further on demand.
        self.network_position = self.line.firsts[0] + (engine.n_warmup if state is None else 0)
        self.network_at_origins: list[np.ndarray] = []
        self.network = None if network is None else network[0]

    @cached_property
    def X(self) -> np.ndarray:
        """The covariates at each position."""
        X = self.line.after(self.X_tail, self.data.X)
        return forward_fill(X) if self.engine.is_scenario else X

    @cached_property
    def recursion(self) -> Recursion:
        """The engine's fitted parts, on this data."""
        known = self.engine.encoder.transform(self.data, self.X_tail)
        return Recursion(self.engine, known, self.data.layout.times)

    def state(self) -> State:
        """The state after the data."""
        line, memory = self.line, self.engine.memory
        self.fill(line.ends)
        tails = line.before(line.ends, memory)
        network = self.network_states(line.ends) if self.stateful else np.empty((len(tails), 0))
        ages = np.minimum(line.ends - self.series_starts, memory)
        return line.values[tails], self.X[tails], network, ages

    def fill(self, origins: np.ndarray, in_range: bool = False) -> None:
        """Fill the holes that affect these origins; if ``in_range``, within each series' range."""
        engine, line, self.wanted = self.engine, self.line, origins
        reach = len(line.values) if self.stateful else engine.memory
        if in_range:
            low, high = (f.reduceat(self.data.y, self.data.bounds[:-1]) for f in (np.fmin, np.fmax))

        def forecast(positions: np.ndarray, size: int) -> np.ndarray:
            values = self.forecast(positions, size, final=False)
            if not in_range:
                return values
            own = line.ends.searchsorted(positions)[:, None]
            return np.fmin(np.fmax(values, low[own]), high[own])

        line.fill(
            origins, forecast, reach, min(engine.max_horizon or MAX_FILL_STEPS, MAX_FILL_STEPS)
        )

    def origins(self, positions: np.ndarray, horizon: int = 1) -> Origins:
        """What a forecast from each position starts from."""
        engine, line = self.engine, self.line
        (rows, series, steps), own = line.locate(positions), line.ends.searchsorted(positions)
        history, ages = (
            line.windows(positions, engine.n_warmup),
            positions - self.series_starts[own],
        )
        if ages.min() < engine.n_warmup and not engine.steps.n_warmup:
            # Pad a series that is shorter than the lags with its mean, which is less noisy than its
            # first value.
            seen = np.arange(engine.n_warmup, 0, -1) <= np.maximum(ages, 1)[:, None]
            history = np.where(seen, history, history.mean(axis=1, where=seen, keepdims=True))
        past = np.empty((len(positions), len(engine.past_at), engine.n_warmup))
        for number, at in enumerate(engine.past_at):
            past[:, number] = self.X[line.before(positions, past.shape[2]), at]
        last_rows = np.minimum(rows + horizon, self.data.bounds[1:][own]) - 1
        fixed = None
        if engine.is_scenario:
            given = np.column_stack([self.data.y, self.data.X[:, engine.past_at]])
            fixed = given.take(rows[:, None] + np.arange(horizon), axis=0, mode="clip")
        return Origins(history, past, rows, last_rows, series, steps, fixed=fixed)

    def forecast(self, positions: np.ndarray, horizon: int, final: bool = True) -> np.ndarray:
        """Forecasts from these positions, which are not ``final`` if they fill holes."""
        engine, result = self.engine, np.empty((len(positions), horizon))
        states = self.network_states(positions, final) if self.stateful else None
        with unchecked(), np.errstate(all="ignore"):
            for some in chunks(len(positions), self._width(horizon)):
                origins = self.origins(positions[some], horizon)
                origins = origins._replace(network=None if states is None else states[some])
                outputs, result[some] = self.recursion.forecast(origins, horizon)
                if final and engine.guard and not engine.is_scenario:
                    engine.guard.check(outputs, result[some], origins.history, self.recursion.known)
        return result

    def paths(self, positions: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """The path that each row of normal scores gives from each position."""
        result, width = np.empty((len(positions), *scores.shape)), self._width(scores.shape[1])
        with unchecked(), np.errstate(all="ignore"):
            for paths in chunks(len(scores), width * self.engine.steps.widest):
                for some in chunks(len(positions), width * len(scores[paths])):
                    origins = self.origins(positions[some], scores.shape[1])
                    result[some, paths] = self.recursion.paths(origins, scores[paths])
        return result

    def _width(self, horizon: int) -> int:
        """About how many numbers the forecast from one origin takes."""
        own = self.engine
        return (own.n_warmup + horizon) * (1 + len(own.past_at)) + len(own.table.columns.names)

    def network_states(self, positions: np.ndarray, final: bool = True) -> np.ndarray:
        """A stateful network's state at the next hole or, if ``final``, at each wanted origin."""
        model, start = self.engine.models[0], self.network_position
        steps = np.arange(start, positions[-1])
        origins = self.origins(steps if len(steps) else positions[-1:])
        table = self.recursion.rows(self.recursion.windows(origins)[0], origins)[0]
        states = model.regressor.advance_state(model.features(table)[: len(steps)], self.network)
        passed = self.wanted[sum(map(len, self.network_at_origins)) :]
        self.network_at_origins.append(states[passed[passed <= positions[-1]] - start])
        self.network_position, self.network = positions[-1], states[-1]
        return np.concatenate(self.network_at_origins) if final else states[-1:]


def unchecked() -> AbstractContextManager:
    """Skip scikit-learn's checks of input that is known to be sound."""
    return config_context(assume_finite=True, skip_parameter_validation=True)
