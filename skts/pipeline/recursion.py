"""Forecasts from a batch of origins, with one call of the regressor for each step ahead."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from skts.clock.grids import Grid
from skts.pipeline.closures import Closures
from skts.pipeline.encoding import Encoder
from skts.pipeline.explosion import ExplosionGuard
from skts.pipeline.lag_table import LagTable
from skts.pipeline.series_steps import SeriesSteps, Undo
from skts.pipeline.table_model import TableModel


@dataclass
class LagFit:
    """What a lag model has learned."""

    encoder: Encoder
    past: list[Any]
    max_horizon: int | None
    """None for the recursive strategy."""
    steps: SeriesSteps = field(default_factory=SeriesSteps)
    closures: Closures = field(default_factory=Closures)
    table: LagTable = None  # type: ignore[assignment]
    models: list[TableModel] = field(default_factory=list)
    past_at: list[int] = field(default_factory=list)
    n_warmup: int = 0
    """The values that one row of the table is made from."""
    memory: int = 0
    """The last steps of each series that the state keeps."""
    guard: ExplosionGuard | None = None
    imputer: tuple[LagTable, TableModel] | None = None
    """The linear model, with its table, that filled the holes in the training data."""

    past_forms: list[SeriesSteps | int] = field(default_factory=list)
    """For each of ``past_at``, its own series steps, or the level of a category that it marks."""
    past_model: np.ndarray | None = None
    """From ``fit_past_model``. Without one, past covariates keep their last values."""
    is_scenario: bool = False

    @property
    def is_stateful(self) -> bool:
        """Whether the regressor is a network that carries a state along the series."""
        return bool(getattr(self.models[0].regressor, "stateful", False))


class Origins(NamedTuple):
    """Everything that differs from one origin to the next, along the first axis."""

    history: np.ndarray
    """The values before each, in the series' own units."""
    past: np.ndarray
    """The past covariates before each, of shape (origin, covariate, step)."""
    rows: np.ndarray
    """The row, in the covariates, of the first step to forecast."""
    last_rows: np.ndarray
    """The last row whose covariates the forecast may read."""
    series: np.ndarray
    steps: np.ndarray
    """The number of each origin's series, and its first step to forecast."""
    network: np.ndarray | None = None
    """The state of a stateful network."""
    fixed: np.ndarray | None = None
    """A scenario's values of the series and the past covariates, as (origin, step, column)."""

    def repeated(self, count: int) -> "Origins":
        """Each origin, ``count`` times in a row."""
        return Origins(*(None if part is None else part.repeat(count, axis=0) for part in self))  # type: ignore[arg-type]

    def after(self, values: np.ndarray) -> "Origins":
        """The origins that follow these values of shape (origin, step)."""
        size = values.shape[1]
        return self._replace(
            history=np.hstack([self.history, values])[:, size:],
            past=self.past_carried(size)[..., size:],
            rows=self.rows + size,
            steps=self.steps + size,
        )

    def past_carried(self, size: int) -> np.ndarray:
        """The past covariates, with their last values carried ``size`` steps forward."""
        return np.concatenate([self.past, self.past[..., -1:].repeat(size, axis=2)], axis=2)


@dataclass
class Recursion:
    """The fitted parts of a lag model, with the covariates and times of some data."""

    fit: LagFit
    known: np.ndarray
    grid: Grid | None

    def forecast(self, origins: Origins, horizon: int) -> tuple[np.ndarray, np.ndarray]:
        """The regressor's forecasts, and the same in the series' units."""
        return self._run(origins, horizon, None, None)

    def paths(self, origins: Origins, scores: np.ndarray) -> np.ndarray:
        """Paths (origin, path, step) that take the quantile of a normal score at each step."""
        size, (n_paths, horizon) = len(origins.rows), scores.shape
        outputs = None
        if horizon <= (self.fit.max_horizon or 0):  # All paths share their quantiles.
            quantiles = self._direct(self.windows(origins)[0], origins, horizon, True)
            outputs = self.fit.models[0].at_scores(quantiles, scores[None]).reshape(-1, horizon)
        paths = self._run(origins.repeated(n_paths), horizon, np.tile(scores, (size, 1)), outputs)
        return paths[1].reshape(size, n_paths, horizon)

    def windows(self, origins: Origins) -> tuple[np.ndarray, Undo]:
        """The lagged series as (series, origin, step), and how to undo the series steps."""
        history = origins.history
        own, undo = self.fit.steps.forward(
            history, origins.series, origins.steps - history.shape[1]
        )
        if not origins.past.shape[1]:
            return own[None], undo
        return np.concatenate([own[None], self._past(origins, 0)]), undo

    def _past(self, origins: Origins, ahead: int) -> np.ndarray:
        """The past covariates as (covariate, origin, step), up to ``ahead`` of the origins."""
        given = origins.past_carried(ahead).swapaxes(0, 1)
        result, first = (
            given[..., self.fit.steps.n_warmup :].copy(),
            origins.steps - origins.past.shape[2],
        )
        for at, form in enumerate(self.fit.past_forms):
            if isinstance(form, SeriesSteps):
                result[at] = form.forward(given[at], origins.series, first)[0]
            else:
                result[at] = result[at] == form
        return result

    def rows(
        self, windows: np.ndarray, origins: Origins
    ) -> tuple[np.ndarray, np.ndarray | float, np.ndarray | float]:
        """The table at these origins, with the level and spread of its targets."""
        positions = np.arange(1, windows.shape[1] + 1) * windows.shape[2]
        covariates = self._covariates(origins, 0)
        return self.fit.table.build(list(windows.reshape(len(windows), -1)), positions, covariates)

    def _covariates(self, origins: Origins, step: int) -> np.ndarray:
        return self.fit.table.covariates(self.known, origins.rows + step, origins.last_rows)

    def _run(
        self, origins: Origins, horizon: int, scores: np.ndarray | None, outputs: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """As ``forecast``. ``scores`` choose quantiles, and ``outputs`` are a direct model's."""
        if (most := self.fit.max_horizon) and horizon > most:
            return self._in_stages(origins, horizon, scores, most)
        windows, undo = self.windows(origins)
        if most and outputs is None:
            own = self._direct(windows, origins, horizon, scores is not None)
            outputs = own if scores is None else self.fit.models[0].at_scores(own, scores[:, None])
            outputs = outputs[:, 0]
        if (closed := self._closed(origins, horizon)) is None and origins.fixed is not None:
            closed = np.zeros((len(origins.rows), horizon), np.intp)
        if closed is not None:
            return self._stepwise(origins, closed, scores, outputs)
        if outputs is None:
            outputs = self._recurse(windows, origins, horizon, scores)[0]
        return outputs, undo(outputs, scores is not None)

    def _in_stages(
        self, origins: Origins, horizon: int, scores: np.ndarray | None, size: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Feed a direct model its own results, as quantiles need that start before a hole."""
        stages = []
        for start in range(0, horizon, size):
            own = None if scores is None else scores[:, start : start + size]
            stages.append(self._run(origins, min(size, horizon - start), own, None))
            origins = origins.after(stages[-1][1])
        outputs, values = map(np.hstack, zip(*stages))
        return outputs, values

    def _closed(self, origins: Origins, horizon: int) -> np.ndarray | None:
        """How far back the value of each step ahead comes from, if any of them is closed."""
        if not self.fit.closures:
            return None
        history, size = origins.history, origins.history.shape[1]
        steps = origins.steps[:, None] + np.arange(-size, horizon)
        back = self.fit.closures.at(origins.series[:, None], steps, self.grid)
        # A series whose closed steps have values of their own again has reopened.
        source = np.arange(size) - back[:, :size]
        closed = (back[:, :size] > 0) & (source >= 0)
        moved = history != np.take_along_axis(history, np.maximum(source, 0), axis=1)
        reopened = 2 * (closed & moved).sum(axis=1) > closed.sum(axis=1)
        back = back[:, size:] * ~reopened[:, None]
        return back if back.any() else None

    def _stepwise(
        self,
        origins: Origins,
        closed: np.ndarray,
        scores: np.ndarray | None,
        outputs: np.ndarray | None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """In the series' own units, where closed steps repeat earlier ones and fixed ones hold."""
        predicted = np.empty(closed.shape) if outputs is None else outputs
        values = np.empty(closed.shape)
        for step in range(closed.shape[1]):
            now = slice(step, step + 1)
            latest = np.take_along_axis(origins.history, -closed[:, now], axis=1)
            windows, undo = self.windows(origins)
            if outputs is None:
                own = None if scores is None else scores[:, now]
                predicted[:, now], network = self._recurse(windows, origins, 1, own)
                origins = origins._replace(network=network)
            values[:, now] = np.where(
                closed[:, now], latest, undo(predicted[:, now], scores is not None)
            )
            past = self._next_past(windows, origins)
            if origins.fixed is not None:
                free, fixed = np.hstack([values[:, now], past]), origins.fixed[:, step]
                values[:, now], past = np.hsplit(np.where(np.isnan(fixed), free, fixed), [1])
            origins = origins.after(values[:, now])
            origins.past[..., -1] = past
        return predicted, values

    def _next_past(self, windows: np.ndarray, origins: Origins) -> np.ndarray:
        """The past covariates' next values in their own units. A category keeps its level."""
        values, first = origins.past[..., -1].copy(), origins.steps - origins.past.shape[2]
        if (linear := self.fit.past_model) is None:
            return values
        outputs = self.rows(windows, origins)[0] @ linear[:-1] + linear[-1]
        for at, form in enumerate(self.fit.past_forms):
            if isinstance(form, SeriesSteps):
                undo = form.forward(origins.past[:, at], origins.series, first)[1]
                values[:, at] = undo(outputs[:, [at]])[:, 0]
        return values

    def _recurse(
        self, windows: np.ndarray, origins: Origins, horizon: int, scores: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """Feed each output back as a lag. The second result is a network's last state."""
        model, table, (_, size, reach) = self.fit.models[0], self.fit.table, windows.shape
        if model.is_linear and len(windows) == 1 and not (table.lags.windows_ or table.scaler):
            return self._recurse_linear(windows[0], origins, horizon), None
        buffer = np.empty((len(windows), size, reach + horizon))
        buffer[..., :reach], buffer[..., reach:] = windows, windows[..., -1:]
        if len(windows) > 1:
            buffer[1:] = self._past(origins, horizon)
        lagged, state = list(buffer.reshape(len(buffer), -1)), origins.network
        positions = np.arange(size) * (reach + horizon) + reach
        for step in range(horizon):
            covariates = self._covariates(origins, step)
            rows, level, spread = table.build(lagged, positions + step, covariates)
            if (linear := self.fit.past_model) is not None:
                buffer[1:, :, reach + step] = (rows @ linear[:-1] + linear[-1]).T
            if state is not None:
                output, state = model.regressor.predict_with_state(model.features(rows), state)
            elif scores is not None:
                output = model.at_scores(model.predict_quantiles(rows), scores[:, None, [step]])
            else:
                output = model.predict_point(rows)
            values = level + spread * output.reshape(size, 1)
            buffer[0, :, reach + step] = values[:, 0]
            if not model.is_linear and not np.abs(values).max() < 1e30:
                buffer[0, :, reach + step + 1 :] = np.nan  # A regressor may refuse it as a lag.
                break
        return buffer[0, :, reach:], state

    def _recurse_linear(self, windows: np.ndarray, origins: Origins, horizon: int) -> np.ndarray:
        """The recursion of a linear regressor on plain lags, which needs no table."""
        lags, regressor = self.fit.table.lags.lags_, self.fit.models[0].regressor
        reach, taps = lags[0], np.zeros(lags[0])
        taps[reach - lags] = regressor.coef_[: len(lags)]
        series = np.empty((reach + horizon, len(windows)))
        series[:reach], series[reach:] = windows.T, regressor.intercept_
        if self.known.shape[1]:
            rows = np.minimum(origins.rows + np.arange(horizon)[:, None], origins.last_rows)
            slopes = regressor.coef_[len(lags) :]
            few = rows.size < len(self.known)
            series[reach:] += self.known[rows] @ slopes if few else (self.known @ slopes)[rows]
        for step in range(horizon):
            series[reach + step] += taps.dot(series[step : reach + step])
        return series[reach:].T

    def _direct(
        self, windows: np.ndarray, origins: Origins, horizon: int, quantiles: bool
    ) -> np.ndarray:
        """Outputs of shape (origin, level, step); one level unless ``quantiles``."""
        (rows, level, spread), parts = self.rows(windows, origins), []
        for step, model in enumerate(self.fit.models[:horizon]):
            if step:
                covariates = self._covariates(origins, step)
                rows[:, rows.shape[1] - covariates.shape[1] :] = covariates
            own = rows if model.is_linear else rows.copy("K")  # A step may work in place.
            parts.append(
                model.predict_quantiles(own) if quantiles else model.predict_point(own)[:, None]
            )
        outputs = np.concatenate(parts, axis=2)[..., :horizon]
        return np.expand_dims(level, -1) + np.expand_dims(spread, -1) * outputs
