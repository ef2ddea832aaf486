"""A regressor on lags, as a forecaster."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import ndtri
from sklearn.preprocessing import FunctionTransformer

from skts.arrays import forward_fill
from skts.base.steps import Steps
from skts.distributions import Distribution, Paths, Quantiles
from skts.estimator import quick_clone
from skts.history import Data, Panel
from skts.pipeline.closures import Closures
from skts.pipeline.explosion import ExplosionGuard
from skts.pipeline.fit_options import Examples, FitOptions
from skts.pipeline.lag_run import LagRun, State
from skts.pipeline.lag_table import LagTable
from skts.pipeline.parts import Parts
from skts.pipeline.recursion import LagFit
from skts.pipeline.scaling import OriginScaler
from skts.pipeline.series_steps import SeriesSteps
from skts.pipeline.table_model import TableModel
from skts.pipeline.training import (
    Sequences,
    fit_imputer,
    fit_models,
    fit_past_model,
    imputer_rounds,
    predicts_all_steps,
)
from skts.preprocessing.bounds import BoundsTransformer
from skts.preprocessing.lag_plan import LagPlan


class LagEngine(LagFit):
    """Fits the series steps and the regressor, and forecasts through a ``LagRun``."""

    def fit(self, parts: Parts, data: Data, options: FitOptions) -> State:
        """Fit every step, and return the state after ``data``."""
        lags, final = quick_clone(parts.lags[0][1]), [*parts.table, parts.final]
        lags.plan_ = plan = LagPlan.of(lags)
        if getattr(parts.final[1], "stateful", False) and (
            self.max_horizon or len(data.series) > 1
        ):
            raise ValueError(
                "A stateful network runs along one series, step by step. Use strategy='recursive' "
                "and, for many series, PerSeriesForecaster."
            )
        self.closures, known = Closures.of(data, plan.n_warmup), self.encoder.fit_transform(data)
        horizon, with_closures = self.max_horizon or 1, self.closures.filled(data)
        at_once = bool(self.max_horizon) and predicts_all_steps(final, bool(known.shape[1]))
        needed = plan.n_warmup + (1 if at_once else horizon)
        series = self.steps.fit_transform(parts.series, with_closures, options, needed)
        options.require_length(self.steps.n_warmup + needed)
        self.n_warmup = self.steps.n_warmup + plan.n_warmup
        self.memory = max(self.n_warmup, self.encoder.n_warmup)
        past = self._fit_past(parts, data)
        self.table = table = LagTable.of(lags, data.layout, past, self.encoder)
        for _ in range(imputer_rounds(with_closures)):
            self.imputer = table, fit_imputer(table, self.sequences(data, series, known))
        own = self.sequences(data, series, known)
        if options.scale_by_origin:
            self.table = replace(table, scaler=OriginScaler.of(lags.plan_))
        if at_once:
            self.table = self.table.for_all_steps(horizon)
        validation = options.validation and self._with_new_series(
            parts, data, options.validation[0]
        ).sequences_of(*options.validation)
        self.models = fit_models(final, self.table, own, horizon, options, validation)
        if self.max_horizon is None:
            self.past_model = fit_past_model(self.table, own) if past else None
            self.guard = ExplosionGuard.of(data, own.targets, known, self.models[0].regressor)
        return self.advance(None, data)

    def _fit_past(self, parts: Parts, data: Data) -> list[Any]:
        """Fit the series steps to each past covariate, and name the columns that are lagged."""
        names = []
        for name in self.past:
            at, levels = data.layout.names.index(name), data.layout.categories.get(name)
            if levels is None:
                own = SeriesSteps()
                own.fit_transform(steps_of_past(parts), _column(data, at), FitOptions())
            self.past_forms += [own] if levels is None else range(len(levels))
            names += [name] if levels is None else [f"{name}={level}" for level in levels]
            self.past_at += [at] * (len(names) - len(self.past_at))
        return names

    def sequences(self, data: Data, series: np.ndarray, known: np.ndarray) -> Sequences:
        """What tables of ``data`` are made from, given its transformed values and covariates."""
        targets = lagged = series
        if (missing := np.isnan(data.y)).any():
            targets = np.where(missing, np.nan, series)
            lagged = self.steps.transform(replace(data, y=self._filled(data)))
        past = np.ascontiguousarray(data.X.T[self.past_at])
        for column, at, form in zip(past, self.past_at, self.past_forms):
            if isinstance(form, SeriesSteps):
                column[:] = form.transform(_column(data, at))
            else:
                column[:] = column == form
        return Sequences(data, [lagged, *past], targets, known, self.memory)

    def _filled(self, data: Data) -> np.ndarray:
        """The values with forecasts in their holes, or the latest value if nothing can forecast."""
        if self.imputer is None and not self.models:
            return forward_fill(self.closures.filled(data).y)
        engine = self
        if self.imputer is not None:
            table, model = self.imputer
            engine = replace(self, table=table, models=[model], max_horizon=None, past_model=None)
        run = LagRun(engine, None, data)
        run.fill(run.line.positions(np.flatnonzero(np.isnan(data.y))) + 1, in_range=True)
        return run.line.values[run.line.positions(np.arange(len(data)))]

    def sequences_of(self, data: Data, chosen: np.ndarray) -> Sequences:
        """The sequences of any data, with targets only in the ``chosen`` rows."""
        series = self.steps.transform(self.closures.filled(data))
        own = self.sequences(data, series, self.encoder.transform(data, None))
        return replace(own, targets=np.where(chosen, own.targets, np.nan))

    def examples(self, data: Data, chosen: np.ndarray, step: int) -> tuple[TableModel, Examples]:
        """The model of a step ahead, counted from 0, and its rows for the chosen targets."""
        own, ahead = self.sequences_of(data, chosen), np.arange(self.max_horizon or 1)
        ahead = ahead if len(self.models) == 1 else ahead[[step]]
        origins = own.origins(ahead, partly=bool(self.table.n_steps))
        return self.models[ahead[0]], own.examples(self.table, origins, ahead)

    def with_series(self, parts: Parts, data: Panel) -> "LagEngine":
        """A copy that has series steps and closures for these series too."""
        closures = self.closures + Closures.of(data)
        steps = self.steps.with_series(parts.series, closures.filled(data))
        forms = [
            form.with_series(steps_of_past(parts), _column(data, at))
            if isinstance(form, SeriesSteps)
            else form
            for at, form in zip(self.past_at, self.past_forms)
        ]
        return replace(self, steps=steps, closures=closures, past_forms=forms)

    def _with_new_series(self, parts: Parts, fitted: Data, validation: Data) -> "LagEngine":
        """This engine, or a copy that also serves the series that only ``validation`` has."""
        new = ~np.isin(validation.series, fitted.series)
        return self.with_series(parts, Panel.of(validation).only(new)) if new.any() else self

    def advance(self, state: State | None, data: Data) -> State:
        """The state after ``data``."""
        after = LagRun(self, state, data).state()
        if state is not None:  # Refuse now a value that the steps cannot transform.
            self.steps.check(after[0], data)
        return after

    def forecast(
        self, state: State | None, data: Data, origins: np.ndarray, horizon: int
    ) -> np.ndarray:
        """Forecasts from rows of ``data``."""
        run, positions = self._start_run(state, data, origins)
        return run.forecast(positions, horizon)

    def distribution(
        self, state: State | None, data: Data, origins: np.ndarray, horizon: int
    ) -> Distribution:
        """The distribution from a regressor of several quantiles.

        Its quantiles are used as they are for the first step, and for all the steps of a direct
        model with no differencing. Elsewhere errors add up, so the quantiles come from paths.
        """
        (run, positions), levels = self._start_run(state, data, origins), self.models[0].levels
        assert levels is not None
        mean = run.forecast(positions, horizon)
        exact = 1 if self.steps.n_warmup else min(horizon, self.max_horizon or 1)
        values = np.sort(
            run.paths(positions, np.repeat(ndtri(levels)[:, None], exact, axis=1)), axis=1
        )
        first = Quantiles(mean[:, :exact], levels, values)
        if exact == horizon:
            return first
        return _Continued(mean, lambda rows, shocks: run.paths(positions[rows], shocks), first)

    def _start_run(
        self, state: State | None, data: Data, origins: np.ndarray
    ) -> tuple[LagRun, np.ndarray]:
        """A run with its holes filled, and the origins' positions."""
        run = LagRun(self, state, data)
        positions = run.line.positions(origins)
        run.fill(positions)
        return run, positions


def steps_of_past(parts: Parts) -> Steps:
    """The series steps that suit any column. A log suits sales, and not a temperature."""
    return [
        (name, step)
        for name, step in (*parts.applied, *parts.series)
        if not isinstance(step, FunctionTransformer | BoundsTransformer)
        and getattr(step, "method", None) != "box-cox"
        and not getattr(step, "unfold", False)
    ]


def _column(data: Data, at: int) -> Data:
    return replace(data, y=data.X[:, at])


class _Continued(Paths):
    """Paths whose ``source`` is the distribution of their first steps, which is known exactly."""

    def quantiles(self, levels: np.ndarray) -> np.ndarray:
        assert self.source is not None
        values = super().quantiles(levels)
        values[..., : self.source.mean.shape[1]] = self.source.quantiles(levels)
        return values
