"""A regressor on the lags of several targets."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import ndtri

from skts.arrays import chunks
from skts.base.window import last_rows, with_earlier
from skts.distributions import Distribution, Paths, Quantiles
from skts.estimator import quick_clone
from skts.history import Data, Panel, owners
from skts.pipeline.encoding import Encoder
from skts.pipeline.explosion import ExplosionGuard
from skts.pipeline.fit_options import Examples, FitOptions
from skts.pipeline.lag_engine import steps_of_past
from skts.pipeline.lag_run import unchecked
from skts.pipeline.lag_table import LagTable
from skts.pipeline.parts import Parts, unfitted_copy
from skts.pipeline.scaling import OriginScaler
from skts.pipeline.series_steps import SeriesSteps
from skts.pipeline.table_model import TableModel
from skts.pipeline.training import Sequences, predicts_all_steps, sample_for_network
from skts.preprocessing.lag_plan import LagPlan
from skts.preprocessing.panels import fill_each
from skts.preprocessing.wide import HOLE_STEPS, WideOrigins, shared_rows, targets_of, widen


@dataclass
class JointEngine:
    """One table holds the lags of all the channels of a wide Panel, each after its own steps.

    There is a model for each step ahead and each channel that is forecast, or one network for all.
    The state is each series' last rows.
    """

    encoder: Encoder
    max_horizon: int | None
    """None for the recursive strategy, which forecasts the past covariates too."""
    is_scenario: bool = False
    models: list[TableModel] = field(default_factory=list)
    scalers: list[tuple[int, OriginScaler]] = field(default_factory=list)
    """For ``scale_by_origin``: the first column of each channel, and its scaler."""
    unread: np.ndarray | None = None
    """By channel and column of the table: what a channel's own models get as 0."""

    def fit(self, parts: Parts, data: Data, options: FitOptions) -> np.ndarray:
        """Fit every step, and return the state after ``data``."""
        if getattr(parts.final[1], "stateful", False):
            raise ValueError("A stateful network takes one target. Set stateful=False.")
        if named := set(data.layout.past) & set(data.layout.categories):
            raise ValueError(f"Beside several targets, past covariates must be numbers: {named}.")
        self.targets = targets_of(Panel.of(data))
        wide, horizon = widen(Panel.of(data), self.targets), self.max_horizon or 1
        self.typical = np.nanmedian(wide.y, axis=0)
        self.size = len(self.targets) if self.max_horizon else wide.y.shape[1]
        channels, self.forms = self._channels(wide), [SeriesSteps() for _ in wide.y.T]
        lagged = [
            form.fit_transform(self._steps(parts, at), own, options)
            for at, (form, own) in enumerate(zip(self.forms, channels))
        ]
        self.encoder.known = list(range(wide.X.shape[1]))
        known = self.encoder.fit_transform(channels[0])
        self._plan_table(parts, data, options.scale_by_origin)
        options.require_length(self.n_warmup + horizon)
        missing = np.isnan(wide.y)
        if self.forms[0].n_warmup:  # The change across a hole is not that of one step.
            missing[1:] |= missing[:-1].copy()
        usable, reads = shared_rows(wide.y, wide.bounds, self.n_warmup)
        first = self.n_warmup
        # One network for all the channels learns from every value.
        if not getattr(parts.final[1], "predicts_all_steps", False):
            missing, first = missing | ~usable, first + horizon - 1
        values = np.where(missing, np.nan, np.transpose(lagged))[:, : self.size]
        if (is_blank := np.isnan(values[first:]).all(axis=0)).any():
            name = [*self.targets, *data.layout.past][is_blank.argmax()]
            raise ValueError(
                f"No step of {name!r} can be trained on: each is missing, or follows too closely "
                "on the start or on a missing value. Use fewer lags, or fill the holes."
            )
        own = Sequences(channels[0], lagged, np.fmax.reduce(values, axis=1), known, self.n_warmup)
        counts = np.maximum((~missing)[self.n_warmup :].sum(axis=0), 1)
        self.unread = _unread(self.table, counts, reads)
        self._fit_models(parts, own, values, (reads & ~reads.T)[: self.size, : self.size], options)
        regressor = self.models[0].regressor
        self.guards = [ExplosionGuard.of(x, x.y, known, regressor) for x in channels[: self.size]]
        return self.advance(None, data)

    def _channels(self, wide: Panel) -> list[Panel]:
        """Each channel with its holes filled. A series that lacks a target gets a typical value."""
        filled = fill_each(wide.y, wide.bounds, leading=True)
        return [
            replace(wide, y=y.copy()) for y in np.where(np.isnan(filled), self.typical, filled).T
        ]

    def _steps(self, parts: Parts, channel: int) -> list:
        return parts.series if channel < len(self.targets) else steps_of_past(parts)

    def _plan_table(self, parts: Parts, data: Data, scales: bool) -> None:
        lags = quick_clone(parts.lags[0][1])
        lags.plan_ = LagPlan.of(lags)
        first, *others = (name if isinstance(name, str) else f"y{name}" for name in self.targets)
        layout = replace(data.layout, target=first)
        self.table = LagTable.of(lags, layout, [*others, *layout.past], self.encoder)
        self.n_warmup, plan, column = self.forms[0].n_warmup + lags.plan_.n_warmup, lags.plan_, 0
        for _, own in plan.lags_of(len(self.forms)) if scales else ():
            self.scalers.append((column, OriginScaler.of(replace(plan, lags=own))))
            column += len(own) + len(plan.windows) * len(plan.stats)

    def _scaled(self, table: np.ndarray) -> np.ndarray:
        """Scale the table in place. Returns the level and the spread, as (2, row, channel, 1)."""
        found = [scaler.apply(table[:, column:]) for column, scaler in self.scalers]
        found = found or [(np.zeros(len(table)), np.ones(len(table)))]
        return np.transpose(found, (1, 2, 0))[:, :, : self.size, None]

    def _fit_models(
        self,
        parts: Parts,
        own: Sequences,
        values: np.ndarray,
        follows: np.ndarray,
        options: FitOptions,
    ) -> None:
        """A channel ``follows`` those that it reads, and that do not read it."""
        name, regressor = parts.final[0], unfitted_copy(parts.final[1])
        steps, ahead = [*parts.table, (name, regressor)], np.arange(self.max_horizon or 1)

        def examples(ahead: np.ndarray) -> Examples:
            """With targets of shape (row, channel, step)."""
            origins = own.origins(ahead, partly=len(ahead) > 1)
            origins = sample_for_network(regressor, self.table, own, origins, len(ahead))
            rows, at = own.examples(self.table, origins, ahead), origins[:, None] + ahead
            inside = (at <= own.last_rows(origins)[:, None])[:, None]
            targets = np.where(inside, values.take(at, axis=0, mode="clip").swapaxes(1, 2), np.nan)
            level, spread = self._scaled(rows.table)
            return rows._replace(target=(targets - level) / spread)

        if getattr(regressor, "scaling", None) == "auto":  # A window measures only one target.
            regressor.set_params(scaling="standard")
        if predicts_all_steps(steps, bool(self.max_horizon and own.known.shape[1])):
            self.table = self.table.for_all_steps(len(ahead)) if self.max_horizon else self.table
            rows = examples(ahead)
            size, weight = len(rows.target), rows.weight
            weight = None if weight is None else np.tile(weight.reshape(size, -1), self.size)
            rows = rows._replace(target=rows.target.reshape(size, -1), weight=weight)
            self.models, self.unread = (
                [TableModel(steps, self.table.columns).fit(rows, options)],
                None,
            )
            return
        for rows in map(examples, ahead[:, None]):
            models, errors = {}, np.zeros((len(rows.table), self.size))
            for at in np.argsort(follows.sum(axis=1), kind="stable"):
                some = rows._replace(target=rows.target[:, at, 0])
                some = some.take(known := ~np.isnan(some.target))
                some.table[:, self._hidden(at)] = 0
                if follows[at].any():
                    some = some._replace(target=_aligned(some, errors[known][:, follows[at]]))
                table = some.table.copy() if follows[:, at].any() else None
                models[at] = TableModel(steps, self.table.columns).fit(some, options)
                if table is not None:
                    errors[known, at] = (rows.target[known, at] - models[at].predict_point(table))[
                        :, 0
                    ]
            self.models += [models[at] for at in range(self.size)]

    def _hidden(self, channel: int) -> np.ndarray | list:
        return [] if self.unread is None else self.unread[channel]

    def with_series(self, parts: Parts, data: Panel) -> "JointEngine":
        """A copy that has series steps for these series too."""
        other, each = copy(self), zip(self.forms, self._channels(widen(data, self.targets)))
        other.forms = [a.with_series(self._steps(parts, at), b) for at, (a, b) in enumerate(each)]
        return other

    def advance(self, state: np.ndarray | None, data: Data) -> np.ndarray:
        """The state after ``data``."""
        return last_rows(state, data, max(self.n_warmup, self.encoder.n_warmup) + HOLE_STEPS)

    def forecast(
        self, state: np.ndarray | None, data: Data, origins: np.ndarray, horizon: int
    ) -> np.ndarray:
        """Forecasts from rows of ``data``."""
        return self._simulation(state, data, origins, horizon)(np.arange(len(origins)), None)[:, 0]

    def distribution(
        self, state: np.ndarray | None, data: Data, origins: np.ndarray, horizon: int
    ) -> Distribution:
        """From a regressor of several quantiles. Where errors add up, it is known by its paths."""
        simulate, rows = self._simulation(state, data, origins, horizon), np.arange(len(origins))
        mean, levels = simulate(rows, None)[:, 0], self.models[0].levels
        if levels is None or horizon > (1 if self.forms[0].n_warmup else self.max_horizon or 1):
            return Paths(mean, simulate)
        scores = ndtri(levels)[:, None].repeat(horizon, axis=1)
        return Quantiles(mean, levels, np.sort(simulate(rows, scores), axis=1))

    def _simulation(
        self, state: np.ndarray | None, data: Data, origins: np.ndarray, horizon: int
    ) -> Callable[[np.ndarray, np.ndarray | None], np.ndarray]:
        """A function from origins' positions, and any normal scores, to (origin, path, step)."""
        panel, shifts = with_earlier(state, data)
        asked = WideOrigins.of(panel, origins + shifts[owners(data, origins)], self.targets)
        wide, memory = asked.wide, self.n_warmup
        known = self.encoder.transform(replace(wide, y=wide.y[:, 0]), None)

        def simulate(chosen: np.ndarray, scores: np.ndarray | None) -> np.ndarray:
            needed, position = np.unique(asked.position[chosen], return_inverse=True)
            n_paths = 1 if scores is None else len(scores)
            each = needed.repeat(n_paths)
            if scores is not None:  # Each channel meets the scores in another order.
                scores = np.stack([np.roll(scores, at, axis=0) for at in range(self.size)], axis=1)
            result = np.empty((len(each), horizon, self.size))
            for some in chunks(len(each), (memory + HOLE_STEPS + horizon) * len(self.forms)):
                values = asked.windows(each[some], memory, horizon, self.is_scenario)[0]
                values[:, :memory] = np.where(np.isnan(x := values[:, :memory]), self.typical, x)
                own = None if scores is None else scores[np.arange(len(each))[some] % n_paths]
                with unchecked(), np.errstate(all="ignore"):
                    self._fill(values, wide, known, asked.rows[each[some]], own)
                result[some] = values[:, -horizon:, : self.size]
                is_free = scores is None and not (self.max_horizon or self.is_scenario)
                for guard, y in zip(self.guards, values.transpose(2, 0, 1)) if is_free else ():
                    guard.check(y[:, -horizon:], y[:, -horizon:], y[:, :-horizon], known)
            paths = result.reshape(len(needed), n_paths, horizon, self.size)
            return paths[position, :, :, asked.channel[chosen]]

        return simulate

    def _fill(
        self,
        values: np.ndarray,
        wide: Panel,
        known: np.ndarray,
        origins: np.ndarray,
        scores: np.ndarray | None,
    ) -> None:
        """Replace the NaN in windows by forecasts: first those in holes, and then those ahead."""
        first, size, own = self.n_warmup + HOLE_STEPS, self.max_horizon or 1, owners(wide, origins)
        for at in (*range(self.n_warmup, first), *range(first, values.shape[1], size)):
            block = values[:, at : at + (1 if at < first else size)]
            if not (some := np.isnan(block[..., : self.size]).any(axis=(1, 2))).any():
                continue
            rows, series = origins[some] + at - first, own[some]
            steps = wide.starts[series] + rows - wide.bounds[series] - self.n_warmup
            before = values[some, at - self.n_warmup : at].transpose(2, 0, 1)
            forward = (a.forward(b, wide.series[series], steps) for a, b in zip(self.forms, before))
            windows, undos = zip(*forward)
            drawn = None if scores is None or at < first else scores[some, :, at - first :]
            places = known, rows, wide.bounds[series + 1] - 1
            outputs = self._predict(windows, places, block.shape[1], drawn)
            if not np.abs(outputs).max() < 1e30:  # A regressor may refuse it as a lag.
                return
            filled = before[:, :, -1:].repeat(block.shape[1], axis=2)
            filled[: self.size] = [undo(x, drawn is not None) for undo, x in zip(undos, outputs)]
            block[some] = np.where(np.isnan(block[some]), filled.transpose(1, 2, 0), block[some])

    def _predict(
        self, windows: tuple, places: tuple, n_steps: int, scores: np.ndarray | None
    ) -> np.ndarray:
        """The regressors' results, of shape (channel, row, step)."""
        (known, rows, last), lagged = places, [window.ravel() for window in windows]
        positions, outputs = np.arange(1, len(rows) + 1) * windows[0].shape[1], []
        for step in range(n_steps if len(self.models) > 1 else 1):
            covariates = self.table.covariates(known, rows + step, last)
            table = self.table.build(lagged, positions, covariates)[0]
            level, spread = self._scaled(table)
            for channel, model in enumerate(self.models[step * self.size :][: self.size]):
                own = table.copy("K")  # A step may work in place.
                own[:, self._hidden(channel)] = 0
                is_point = scores is None
                outputs += [
                    model.predict_point(own)[:, None] if is_point else model.predict_quantiles(own)
                ]
        joined = np.concatenate(outputs, axis=2)  # (row, level, output)
        if len(self.models) > 1:  # They come by step, and a network's outputs by channel.
            joined = joined.reshape(*joined.shape[:2], n_steps, -1).swapaxes(2, 3)
        joined = joined.reshape(*joined.shape[:2], self.size, -1)[..., :n_steps]
        if scores is not None:
            flat = joined.reshape(*joined.shape[:2], -1)
            drawn = scores[..., :n_steps].reshape(len(rows), 1, -1)
            joined = self.models[0].at_scores(flat, drawn)
        return (level + spread * joined.reshape(len(rows), self.size, n_steps)).swapaxes(0, 1)


def _aligned(rows: Examples, errors: np.ndarray) -> np.ndarray:
    """The targets of a short channel, less its share in what misleads the long ones' models.

    Those models learned from more rows, so on these their ``errors`` partly follow the table. A
    channel that moves with them would learn that part alone, drift from them, and may explode.
    """
    table = np.nan_to_num(rows.table - rows.table.mean(axis=0))
    table = np.column_stack([table / (table.std(axis=0) + 1e-300), np.ones(len(table))])
    patterns = table @ np.linalg.lstsq(table, errors, rcond=1e-8)[0]
    shocks, penalty = errors - patterns, np.diag((errors**2).mean(axis=0) + 1e-300)
    shares = np.linalg.solve(shocks.T @ shocks + penalty, shocks.T @ rows.target)
    return rows.target - patterns @ shares


def _unread(table: LagTable, counts: np.ndarray, reads: np.ndarray) -> np.ndarray:
    """The columns to hide from the model of each channel, given the rows that it can learn from.

    The user's table suits the fullest channel, and would overfit one with far fewer values. Such a
    channel gets at most twice the columns per row, or else one for every ten rows (Harrell, 2001):
    its own latest lags first, then the covariates. The others read as few of its lags.
    """
    plan, width = table.lags.plan_, len(table.columns.names)
    source, age, column = np.full(width, -1), np.zeros(width), 0
    for channel, lags in plan.lags_of(len(counts)):
        size = len(lags) + len(plan.windows) * len(plan.stats)
        source[column : column + size] = channel
        age[column : column + size] = [*range(len(lags))[::-1], *range(len(lags), size)]
        column += size
    affordable = np.maximum(counts // 10, 2 * width * counts // counts.max())
    ranks = np.array([np.lexsort((age, source != own)).argsort() for own in range(len(counts))])
    is_hidden = (source >= 0) & ((age >= affordable[source]) | ~reads[:, source])
    return (ranks >= affordable[:, None]) | is_hidden
