"""Forecasts from a regressor on lags. All origins and series advance in one call a step."""

from functools import cached_property
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import clone
from sklearn.utils import get_tags

from skts.arrays import chunks, forward_fill, ranges
from skts.compose.pipeline.encoding import Encoder
from skts.compose.pipeline.parts import Parts, Steps
from skts.compose.pipeline.series_steps import SeriesSteps, Undo
from skts.compose.pipeline.table_model import TableModel
from skts.compose.pipeline.timeline import LONGEST_FILL, NO_STATE, Timeline
from skts.history import Panel, Segment
from skts.history.segment import steps_of
from skts.validation import check_cells, warn

Data = Segment | Panel


class LagEngine:
    """The state is each series' last values, its last covariates, and a network's state."""

    def __init__(self, parts: Parts, encoder: Encoder, past: list[Any], max_horizon: int | None):
        """``max_horizon`` is None for the recursive strategy."""
        self.encoder, self.past, self.max_horizon = encoder, past, max_horizon
        self.steps = SeriesSteps()
        self.lags = clone(parts.lags[0][1])
        self.lags._resolve()
        self.models: list[TableModel] = []

    def fit(self, parts: Parts, data: Data, too_short: Any) -> Any:
        """Fit every step; ``too_short(least, to_train)`` raises if the data cannot support it."""
        reach, ahead = self.lags.n_warmup_, self.max_horizon or 1
        series = self.steps.fit_transform(
            parts.series, data, lambda least: too_short(least - 1 + reach, ahead)
        )
        self.n_warmup = self.steps.n_warmup + reach
        too_short(self.n_warmup, ahead)
        known = self.encoder.fit_transform(data)
        self.memory = max(self.n_warmup, self.encoder.n_warmup)
        self.past_at = [data.layout.names.index(name) for name in self.past]
        self._name_columns(data)
        stateful = getattr(parts.final[1], "stateful", False)
        if stateful and (self.max_horizon or len(data.series) > 1):
            raise ValueError(
                "A stateful network runs along one series, step by step. Use strategy='recursive' "
                "and, for many series, PerSeriesForecaster."
            )
        self._train([*parts.table, parts.final], data, series, known)
        return self.advance(None, data)

    @property
    def is_linear_filter(self) -> bool:
        """Whether each forecast is a fixed weighted sum of lags and covariates."""
        return self.models[0].is_linear and not (
            self.max_horizon or self.past or self.lags.windows_
        )

    def _name_columns(self, data: Data) -> None:
        target = data.layout.target
        target = target if isinstance(target, str) and target not in self.past else "y"
        self.names = [*self.lags._names([target, *self.past]), *map(str, self.encoder.names)]
        if len(set(self.names)) < len(self.names):
            clash = next(name for name in self.names if self.names.count(name) > 1)
            raise ValueError(f"The covariate {clash!r} has the name of a lag column. Rename it.")
        if categorical := [name for name in self.past if name in data.layout.categories]:
            raise ValueError(f"past_covariates must be numbers, but {categorical} are not.")

    def _train(self, steps: Steps, data: Data, series: np.ndarray, known: np.ndarray) -> None:
        observed, regressor = ~np.isnan(series), steps[-1][1]
        opening = self._first_targets(data, observed)
        complete = len(series) - np.count_nonzero(observed) == self.steps.n_warmup * len(opening)
        past = np.ascontiguousarray(data.X.T[self.past_at])
        columns = [series if complete else forward_fill(series), *past]
        categories = {str(name): levels for name, levels in self.encoder.categories.items()}
        ahead = np.arange(self.max_horizon or 1)
        # One model can serve all steps only if they would share every row of the table.
        shared = complete and len(steps) == 1 and not known.shape[1] and data.weight is None
        together = len(ahead) > 1 and shared and get_tags(regressor).target_tags.multi_output
        for step in ahead[-1:] if together else ahead:
            origins = ranges(opening, np.maximum(data.bounds[1:] - step - opening, 0))
            origins = origins if complete else origins[observed[origins + step]]
            if hasattr(regressor, "stateful"):  # A network validates on its last rows.
                origins = origins[np.argsort(steps_of(data)[origins], kind="stable")]
            if not len(origins):
                raise ValueError(
                    "No step can be trained on: each is missing, or follows too closely on the "
                    "start or on a missing value. Use fewer lags, or fill the holes."
                )
            check_cells("The lag table", len(origins) * max(len(self.names), together * len(ahead)))
            table = self.table(columns, origins, known[origins + step])
            target = series[origins[:, None] + ahead if together else origins + step]
            weight = None if data.weight is None else data.weight[origins + step]
            del origins  # The regressor's fit is the peak of memory.
            self.models.append(TableModel(steps, self.names, categories).fit(table, target, weight))

    def _first_targets(self, data: Data, observed: np.ndarray) -> np.ndarray:
        """The row of each series at which the oldest lag reaches its first transformed value."""
        first = data.bounds[:-1] + self.steps.n_warmup
        if not observed[first].all():
            rows = np.append(np.flatnonzero(observed), len(observed))
            first = rows[rows.searchsorted(first)]
        return np.maximum(first + self.lags.n_warmup_, data.bounds[:-1] + self.encoder.n_warmup)

    def table(self, columns: Any, positions: np.ndarray, known: np.ndarray) -> np.ndarray:
        """The lags of each column before these positions, then the covariates."""
        table, width = np.empty((len(self.names), len(positions))).T, self.lags._width
        for number, column in enumerate(columns):
            self.lags._write(column, positions, table[:, number * width : (number + 1) * width])
        if known.shape[1]:
            table[:, len(columns) * width :] = known
        return table

    def advance(self, state: Any, data: Data) -> Any:
        """The state after ``data``."""
        run = _Run(self, state, data)
        line = run.line
        run.fill(line.ends)
        if state is not None:
            run.windows(line.ends)  # Refuse now a value that the steps cannot transform.
        tails = line.before(line.ends, self.memory)
        network = run.network_states(line.ends) if run.stateful else np.empty((len(tails), 0))
        return line.values[tails], run.X[tails], network

    def forecast(self, state: Any, data: Data, origins: np.ndarray, horizon: int) -> np.ndarray:
        """Forecasts from rows of ``data``."""
        if self.max_horizon is not None and horizon > self.max_horizon:
            raise ValueError(
                f"This forecast reaches {horizon} steps ahead, gap included, but the direct "
                f"strategy has models for max_horizon={self.max_horizon}. Raise max_horizon."
            )
        nearest = 1 if self.lags.windows_ else self.lags.lags_[-1]
        if self.past and self.max_horizon is None and horizon > nearest:
            warn(
                f"The past covariates {self.past} are unknown after the origin, so their last "
                "values are carried forward. strategy='direct' needs no such values."
            )
        run = _Run(self, state, data)
        positions = run.line.positions(origins)
        run.fill(positions)
        return run.forecast(positions, horizon)


class _Run:
    """One pass of the engine over some data."""

    def __init__(self, engine: LagEngine, state: Any, data: Data) -> None:
        self.engine, self.data, self.stateful = engine, data, engine.models[0].is_stateful
        tail, self.X_tail, network = state or NO_STATE
        self.line = Timeline(data, tail, engine.memory, engine.n_warmup)
        # A network's state is known up to a position, and is carried further on demand.
        self.scanned = self.line.firsts[0] + (engine.n_warmup if state is None else 0)
        self.found: list[np.ndarray] = []
        self.network = None if network is None else network[0]

    @cached_property
    def X(self) -> np.ndarray:
        return self.line.after(self.X_tail, self.data.X)

    @cached_property
    def known(self) -> np.ndarray:
        return self.engine.encoder.transform(self.data, self.X_tail)

    def fill(self, origins: np.ndarray) -> None:
        engine = self.engine
        reach = len(self.line.values) if self.stateful else engine.memory
        self.wanted = origins
        longest = min(engine.max_horizon or LONGEST_FILL, LONGEST_FILL)
        self.line.fill(origins, lambda at, size: self.forecast(at, size, False), reach, longest)

    def windows(self, positions: np.ndarray) -> tuple[np.ndarray, Undo, np.ndarray]:
        """The lagged columns before each position, how to undo the steps, and each row."""
        engine, line = self.engine, self.line
        rows, series, steps = line.describe(positions)
        raw = line.windows(positions, engine.n_warmup)
        transformed, undo = engine.steps.forward(raw, series, steps - engine.n_warmup)
        columns = [transformed]
        for at in engine.past_at:
            columns.append(self.X[line.before(positions, transformed.shape[1]), at])
        return transformed[None] if len(columns) == 1 else np.array(columns), undo, rows

    def forecast(self, positions: np.ndarray, horizon: int, final: bool = True) -> np.ndarray:
        engine = self.engine
        states = self.network_states(positions, final) if self.stateful else None
        result = np.empty((len(positions), horizon))
        width = (engine.n_warmup + horizon) * (1 + len(engine.past)) + len(engine.names)
        with (
            config_context(assume_finite=True, skip_parameter_validation=True),
            np.errstate(all="ignore"),
        ):
            for some in chunks(len(positions), width):
                windows, undo, rows = self.windows(positions[some])
                if engine.is_linear_filter:
                    result[some] = undo(self._filter(windows[0], rows, horizon))
                elif engine.max_horizon is None:
                    state = None if states is None else states[some]
                    result[some] = undo(self._recurse(windows, rows, horizon, state))
                else:
                    result[some] = undo(self._direct(windows, rows, horizon))
        return result

    def _covariates(self, rows: np.ndarray) -> np.ndarray:
        # Filling may run past the end of a short hole; those steps are discarded.
        return self.known.take(rows, axis=0, mode="clip")

    def _recurse(
        self, windows: np.ndarray, rows: np.ndarray, horizon: int, state: Any
    ) -> np.ndarray:
        model, (_, size, reach) = self.engine.models[0], windows.shape
        buffer = np.empty((len(windows), size, reach + horizon))
        buffer[..., :reach], buffer[..., reach:] = windows, windows[..., -1:]
        columns = list(buffer.reshape(len(buffer), -1))
        origins, known = np.arange(size) * (reach + horizon) + reach, np.empty((size, 0))
        for step in range(horizon):
            if self.engine.encoder.names:
                known = self._covariates(rows + step)
            table = self.engine.table(columns, origins + step, known)
            if state is None:
                predicted = model.predict(table)
            else:
                predicted, state = model.regressor.predict_with_state(model.features(table), state)
            buffer[0, :, reach + step] = predicted.ravel()
            if not model.is_linear and not np.abs(predicted).max() < np.inf:
                buffer[0, :, reach + step :] = np.nan  # A regressor may refuse it as a lag.
                break
        return buffer[0, :, reach:]

    def _filter(self, windows: np.ndarray, rows: np.ndarray, horizon: int) -> np.ndarray:
        """The recursion of a linear regressor on plain lags, which needs no table."""
        lags, regressor = self.engine.lags.lags_, self.engine.models[0].regressor
        reach, taps = lags[0], np.zeros(lags[0])
        taps[reach - lags] = regressor.coef_[: len(lags)]
        series = np.empty((reach + horizon, len(rows)))
        series[:reach], series[reach:] = windows.T, regressor.intercept_
        if self.engine.encoder.names:
            effect = self.known @ regressor.coef_[len(lags) :]
            series[reach:] += effect.take(rows + np.arange(horizon)[:, None], mode="clip")
        for step in range(horizon):
            series[reach + step] += taps.dot(series[step : reach + step])
        return series[reach:].T

    def _table(self, windows: np.ndarray, rows: np.ndarray) -> np.ndarray:
        origins = np.arange(1, windows.shape[1] + 1) * windows.shape[2]
        return self.engine.table(windows.reshape(len(windows), -1), origins, self._covariates(rows))

    def _direct(self, windows: np.ndarray, rows: np.ndarray, horizon: int) -> np.ndarray:
        models, table = self.engine.models, self._table(windows, rows)
        if len(models) == 1:
            return models[0].predict(table).reshape(len(rows), -1)[:, :horizon]
        result = np.empty((len(rows), horizon))
        for step in range(horizon):
            table[:, table.shape[1] - self.known.shape[1] :] = self._covariates(rows + step)
            result[:, step] = models[step].predict(table).ravel()
        return result

    def network_states(self, positions: np.ndarray, final: bool = True) -> np.ndarray:
        """A stateful network's state at the next hole or, if ``final``, at each wanted origin."""
        model, start = self.engine.models[0], self.scanned
        steps = np.arange(start, positions[-1])
        windows, _, rows = self.windows(steps if len(steps) else positions[-1:])
        table = model.features(self._table(windows, rows))[: len(steps)]
        states = model.regressor.advance_state(table, self.network)
        passed = self.wanted[sum(map(len, self.found)) :]
        self.found.append(states[passed[passed <= positions[-1]] - start])
        self.scanned, self.network = positions[-1], states[-1]
        return np.concatenate(self.found) if final else states[-1:]
