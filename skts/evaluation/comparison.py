"""Backtests of several models from the same origins, and their scores on the same rows."""

import time
from collections.abc import Container, Sequence

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from skts.arrays import groups
from skts.base import Runner
from skts.base.results import width_of
from skts.base.wrapper import forecaster_of
from skts.clock.keys import TARGET
from skts.evaluation import losses
from skts.evaluation.backtesting import check_agrees, forecast_steps, report_left_out, run_plan
from skts.evaluation.diebold_mariano import diebold_mariano
from skts.evaluation.plan import Plan
from skts.evaluation.scales import scales_of
from skts.forecasters.naive import NaiveForecaster
from skts.history import History, Needs
from skts.seasons.finder import find_season


class Backtests:
    """The backtest of each model, by name: its forecasts or its error, and the time that it took.

    Forecasts have the shape (series, origin, step, 1 + quantile level).
    """

    def __init__(
        self, history: History, read_with: Needs, plan: Plan, levels: np.ndarray | None
    ) -> None:
        self.read_with = read_with
        self.history, self.plan, self.levels, self.data = history, plan, levels, history.whole()
        self.forecasts: dict[str, np.ndarray] = {}
        self.errors: dict[str, str] = {}
        self.seconds: dict[str, float] = {}

    def add(
        self, name: str, estimator: BaseEstimator, n_jobs: int | None, label: str | None
    ) -> None:
        """Backtest a model, or note why that fails."""
        started = time.perf_counter()
        try:
            check_agrees(estimator, self.read_with, self.history)
            levels = self.levels if Runner(forecaster_of(estimator)).has_intervals else None
            self.forecasts[name] = run_plan(
                estimator, self.history, self.plan, levels, n_jobs, label
            )
        except Exception as error:
            self.errors[name] = f"{type(error).__name__}: {error}"
        self.seconds[name] = time.perf_counter() - started

    def add_baselines(self, season_length: int | None, taken_names: Container[str]) -> list[str]:
        """Run the baselines, and return their names. One that the user has taken gets a suffix."""
        plan, width = self.plan, width_of(self.levels)
        seen = np.clip(plan.origins[0] - self.data.starts, 0, self.data.lengths)
        season = find_season(self.data.head(seen), season_length)
        forecasts = np.full((len(self.data.series), len(plan.origins), plan.horizon, width), np.nan)
        lags = {"naive": 1, "seasonal naive": season} if 1 < season <= plan.origins[-1] else None
        for name, lag in (lags or {"naive": 1}).items():
            while name in taken_names:
                name += " (baseline)"
            started = time.perf_counter()
            # Where a series has no full season yet, the naive forecast is kept.
            self.forecasts[name] = forecasts = self._seasonal_naive(lag, forecasts.copy())
            self.seconds[name] = time.perf_counter() - started
        return list(self.forecasts)

    def _seasonal_naive(self, lag: int, forecasts: np.ndarray) -> np.ndarray:
        """Write in the seasonal naive forecasts, whose spread is estimated at the first cutoff."""
        plan, model = self.plan, NaiveForecaster("seasonal", lag)
        can_forecast = plan.can_forecast(self.history.clock, plan.origins)
        firsts = self.data.observed_extent()[0]
        has_season = can_forecast & (plan.origins >= firsts[:, None] + lag)
        for series in np.flatnonzero(has_season.any(axis=1)):
            data = Runner(model).own_columns(self.data.segment(int(series)))
            data = data[firsts[series] - data.start :]
            origins = plan.origins - data.start
            ready = has_season[series]
            Runner(model).fit(data[: origins[ready][0]])
            levels = None if np.isnan(model.sigma_) else self.levels
            ahead = Runner(model).results(None, data, origins[ready], plan.last_step, levels)
            forecasts[series, ready] = ahead[:, plan.gap :]
        return forecasts


class Scores:
    """Scores each model on the observed rows that all of them have forecast."""

    def __init__(self, backtests: Backtests, season: int) -> None:
        clock, plan, y = backtests.history.clock, backtests.plan, backtests.data.y
        firsts = [values[:, :, 0, 0] for values in backtests.forecasts.values()]
        is_made = ~np.logical_or.reduce(np.isnan(firsts))
        report_left_out(clock, plan, is_made)
        series, origin, step = forecast_steps(clock, plan, is_made)
        steps = plan.origins[origin] + plan.gap + step
        actual = backtests.history.actual()[clock.offsets[series] + steps]
        if not (known := ~np.isnan(actual)).any():
            raise ValueError(
                "There is nothing to score: y needs observed values both before and after a "
                "cutoff. Change initial."
            )
        self.forecasts, self.levels = backtests.forecasts, backtests.levels
        self.overlap = -(-plan.last_step // plan.stride)  # The origins whose forecasts overlap.
        self.metrics = losses.NAMES + (() if self.levels is None else losses.QUANTILE_NAMES)
        self.series, self.origin, self.step = series[known], origin[known], step[known]
        self.actual, ids = actual[known], backtests.history.ids
        self.targets: Sequence[slice | np.ndarray] = [slice(None)]
        """The rows of each target."""
        if TARGET in ids.names:
            self.targets = groups(pd.factorize(ids.get_level_values(TARGET))[0][self.series])
        # A series' scale comes from its values before its first forecast. One that begins after the
        # first cutoff has too few of those, so all its values count.
        stops = np.minimum(plan.origins[is_made.argmax(axis=1)], clock.ends)
        stops = np.where(clock.starts < plan.origins[0], stops, clock.ends)
        before = clock.offsets + clock.starts, clock.offsets + stops
        self.scales = {
            name: scales_of(name, y, *before, season)[self.series] for name in losses.SCALED_NAMES
        }

    def _errors(self, metric: str, name: str) -> np.ndarray:
        results = self.forecasts[name][self.series, self.origin, self.step]
        if self.levels is not None and metric in losses.QUANTILE_NAMES:
            return losses.quantile_errors(
                metric, self.actual, results[:, -len(self.levels) :], self.levels
            )
        return losses.row_errors(metric, self.actual, results[:, 0], self.scales.get(metric))

    def of(self, name: str) -> dict[str, float]:
        """Each metric of one model. Targets have their own units, so each is measured alone."""
        whole = [slice(None)]
        return {
            metric: float(
                np.mean(self._each(metric, name, whole if metric in self.scales else self.targets))
            )
            for metric in self.metrics
        }

    def by_level(self, metric: str, level_names: pd.Categorical) -> pd.DataFrame:
        """The metric of each model at each level of a hierarchy, or for each target."""
        levels = pd.Series(self.series).groupby(level_names[self.series], observed=True).indices
        scores = {name: self._each(metric, name, list(levels.values())) for name in self.forecasts}
        return pd.DataFrame(scores, [f"{metric} {level}" for level in levels]).T

    def _each(self, metric: str, name: str, parts: Sequence[slice | np.ndarray]) -> list[float]:
        """The metric on each of these sets of rows."""
        # WQL is relative to the size of the values, which differs from set to set.
        sizes = np.abs(self.actual) if metric == "wql" else np.ones(len(self.series))
        errors = self._errors(metric, name) * sizes.mean()
        return [
            losses.mean_error(metric, errors[rows], None, self.series[rows])
            / (sizes[rows].mean() or np.nan)
            for rows in parts
        ]

    def p_value(self, metric: str, name: str, reference: str) -> float:
        """Test whether a model beats ``reference``.

        Each origin is one observation, since its steps and series are not independent.
        """
        errors = np.array([self._errors(metric, reference), self._errors(metric, name)])
        if metric == "bias":  # So that each mean is the size of the bias.
            errors *= np.sign(errors.mean(axis=1, keepdims=True))
        errors /= np.nanmax(np.abs(errors)) or 1
        baseline, model = errors**2 if metric in ("mse", "rmse", "rmsse") else errors
        differences = baseline - model
        differences[np.abs(differences) < 1e-12] = 0  # Rounding must not count as a gain.
        known = ~np.isnan(differences)
        origin = self.origin[known]
        # Totals, so that an origin counts by its rows, as it does in the metric.
        totals = np.bincount(origin, differences[known])[np.bincount(origin) > 0]
        return diebold_mariano(totals, self.overlap)
