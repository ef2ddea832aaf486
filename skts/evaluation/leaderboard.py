"""Rank forecasters on the same origins, beside the naive baselines."""

import time
from collections.abc import Mapping, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtr
from sklearn.base import BaseEstimator

from skts.base import BaseForecaster
from skts.base.director import width_of
from skts.evaluation import losses
from skts.evaluation.backtesting import check_agrees, forecast_steps, report_left_out, run_plan
from skts.evaluation.fitting import forecaster_of, searched
from skts.evaluation.plan import Plan
from skts.forecasters.naive import NaiveForecaster
from skts.history import History, Needs
from skts.validation import check_choice, check_fraction, check_quantiles


def compare(
    estimators: Mapping[str, Any],
    X: Any,
    y: Any,
    *,
    horizon: int,
    initial: Any = None,
    stride: int = 1,
    gap: int = 0,
    refit: bool | int | str = False,
    window: int | None = None,
    metric: str = "mae",
    quantiles: Sequence[float] | None = None,
    season_length: int | None = None,
    alpha: float = 0.05,
    freq: Any = None,
    n_jobs: int | None = None,
    progress: bool = True,
) -> pd.DataFrame:
    """Backtest several forecasters on the same rows, and rank them beside the naive baselines.

    Parameters
    ----------
    estimators : dict
        Forecasters, or searches over one, by name. For many series, each has the ``series_id``.
    X, y
        The data, as for a forecaster's ``fit``.
    horizon, initial, stride, gap, refit, window
        The cutoffs and the fits, as for :func:`backtest`.
    metric : str, default="mae"
        What ranks the models, and what the test compares: ``"mae"``, ``"mse"``, ``"rmse"``,
        ``"mape"``, ``"smape"``, ``"mase"``, ``"rmsse"``, ``"bias"`` (by its size), ``"pinball"``
        or ``"wql"``.
    quantiles : sequence of float, optional
        Adds the columns ``pinball`` and ``wql``, at these levels; ranking by one of them implies
        0.1 to 0.9. A model with no quantiles is scored as if all of them were its forecast.
    season_length : int, optional
        For the seasonal baseline and for MASE. None takes it from the frequency.
    alpha : float, default=0.05
        The level of the test.
    freq, n_jobs, progress
        As for :func:`backtest`.

    Returns
    -------
    DataFrame
        One row for each model, the best first: the metrics (NaN where undefined), ``seconds``,
        ``p_value`` and ``significant`` (a one-sided Diebold-Mariano test of the lead over the
        better baseline, which ``attrs["baseline"]`` names), ``status`` (``"ok"``, ``"baseline"``
        or ``"failed"``) and the ``error`` of a model that failed. With a hierarchy among the
        models, all forecast its totals too, and a column such as ``"mae total"`` scores each level.

    Examples
    --------
    >>> from skts import NaiveForecaster, compare
    >>> board = compare({"drift": NaiveForecaster("drift")}, None, range(20), horizon=2)
    >>> board[["mae", "significant", "status"]]
           mae  significant    status
    model
    drift  0.0         True        ok
    naive  1.5        False  baseline
    """
    if not isinstance(estimators, Mapping):
        raise ValueError("estimators must be a dict of names and forecasters: {'name': model}.")
    check_choice("metric", metric, (*losses.NAMES, *losses.QUANTILE_NAMES))
    alpha = check_fraction("alpha", alpha)
    if quantiles is None and metric in losses.QUANTILE_NAMES:
        quantiles = losses.DECILES
    levels = None if quantiles is None else check_quantiles(quantiles)
    # The first setting of each kind reads the data. A model that disagrees fails later.
    models = [m for m in map(searched, estimators.values()) if isinstance(m, BaseForecaster)]
    needs = Needs.of_all([Needs(freq), *(model._needs for model in models)])
    totals = next(filter(None, (model._needs.totals for model in models)), None)
    needs = needs._replace(text=True, totals=totals)
    history = History.of_rows(SimpleNamespace(), X, y, needs)[0]
    plan = Plan.of(history.clock, horizon, initial, stride, gap, refit, window)
    season = history.layout.season_length(season_length)

    runs = _Runs(history, plan, levels)
    baselines = runs.add_baselines(season, taken=estimators)
    for name, estimator in estimators.items():
        runs.add(name, estimator, needs, n_jobs, str(name) if progress else None)

    judge = _Judge(runs, season)
    scores = {name: judge.scores(name) for name in runs.forecasts}
    if np.isnan(scores[baselines[0]][metric]):
        raise ValueError(
            f"metric={metric!r} is undefined here: {losses.UNDEFINED} Rank by 'mae' or 'smape'."
        )
    key = "rmse" if metric == "mse" else metric  # The same order, and it cannot overflow.
    reference = min(baselines, key=lambda name: abs(scores[name][key]))
    rows = []
    for name in [*sorted(scores, key=lambda name: abs(scores[name][key])), *runs.errors]:
        status = "failed" if name in runs.errors else "baseline" if name in baselines else "ok"
        p_value = judge.p_value(metric, name, reference) if status == "ok" else np.nan
        verdict = p_value, p_value < alpha, status, runs.errors.get(name, "")
        values = scores.get(name, dict.fromkeys(judge.metrics, np.nan)).values()
        rows.append((name, *values, runs.seconds[name], *verdict))
    columns = ["model", *judge.metrics, "seconds", "p_value", "significant", "status", "error"]
    board = pd.DataFrame(rows, columns=columns).set_index("model")
    if (level_names := history.level_names()) is not None:
        board = board.join(judge.by_level(metric, level_names))
    board.attrs.update(metric=metric, baseline=reference)
    return board


def diebold_mariano(leads: np.ndarray, overlap: int) -> float:
    """The one-sided p-value for a positive mean of loss differences, one for each origin.

    Forecasts fewer than ``overlap`` origins apart share a shock, so their autocovariances enter
    the variance. The statistic has the small-sample correction of Harvey, Leybourne and Newbold
    (1997), and the Bartlett weights if the plain sum is not positive.
    """
    size = len(leads)
    if size < 2 * overlap or not leads.any():
        return np.nan
    centred, lags = leads - leads.mean(), np.arange(overlap)
    terms = np.array([centred[lag:] @ centred[: size - lag] for lag in lags]) / size
    terms[1:] *= 2
    variance = terms.sum() if terms.sum() > 0 else terms @ (1 - lags / overlap)
    if variance <= 0:
        return float(leads.mean() < 0)
    correction = (size + 1 - 2 * overlap + overlap * (overlap - 1) / size) / size
    return float(stdtr(size - 1, -leads.mean() * np.sqrt(correction * size / variance)))


class _Runs:
    """By name: forecasts (series, origin, step, 1 + level) or an error, and the time taken."""

    def __init__(self, history: History, plan: Plan, levels: np.ndarray | None) -> None:
        self.history, self.plan, self.levels, self.data = history, plan, levels, history.whole()
        self.forecasts: dict[str, np.ndarray] = {}
        self.errors: dict[str, str] = {}
        self.seconds: dict[str, float] = {}

    def add(
        self,
        name: str,
        estimator: BaseEstimator,
        needs: Needs,
        n_jobs: int | None,
        label: str | None,
    ) -> None:
        """Backtest a model, or note why that fails."""
        started = time.perf_counter()
        try:
            check_agrees(estimator, needs, self.history)
            levels = self.levels if forecaster_of(estimator)._has_intervals else None
            self.forecasts[name] = run_plan(
                estimator, self.history, self.plan, levels, n_jobs, label
            )
        except Exception as error:
            self.errors[name] = f"{type(error).__name__}: {error}"
        self.seconds[name] = time.perf_counter() - started

    def add_baselines(self, season: int, taken: Mapping[str, Any]) -> list[str]:
        """Run the baselines, and return their names, which give way to the user's."""
        plan, width = self.plan, width_of(self.levels)
        forecasts = np.full((len(self.data.series), len(plan.origins), plan.horizon, width), np.nan)
        lags = {"naive": 1, "seasonal naive": season} if 1 < season <= plan.origins[-1] else None
        for name, lag in (lags or {"naive": 1}).items():
            while name in taken:
                name += " (baseline)"
            started = time.perf_counter()
            # Where a series has no full season yet, the last value stays in place.
            self.forecasts[name] = forecasts = self._repeated(lag, forecasts.copy())
            self.seconds[name] = time.perf_counter() - started
        return list(self.forecasts)

    def _repeated(self, lag: int, forecasts: np.ndarray) -> np.ndarray:
        """Write in the seasonal naive forecasts, whose spread is that at the first cutoff."""
        plan, model = self.plan, NaiveForecaster("seasonal", lag)
        due, firsts = plan.due(self.history.clock, plan.origins), self.data.observed_extent()[0]
        for series in np.flatnonzero((due & (plan.origins >= firsts[:, None] + lag)).any(axis=1)):
            data = model._own_columns(self.data.segment(int(series)))
            data = data[firsts[series] - data.start :]
            origins = plan.origins - data.start
            ready = due[series] & (origins >= lag)
            model._fit(data[: origins[ready][0]])
            levels = None if np.isnan(model.sigma_) else self.levels
            ahead = model._results(None, data, origins[ready], plan.reach, levels)
            forecasts[series, ready] = ahead[:, plan.gap :]
        return forecasts


class _Judge:
    """Scores each model on the observed rows that all of them have forecast."""

    def __init__(self, runs: _Runs, season: int) -> None:
        clock, plan, y = runs.history.clock, runs.plan, runs.data.y
        made = ~np.any([np.isnan(values[:, :, 0, 0]) for values in runs.forecasts.values()], axis=0)
        report_left_out(clock, plan, made)
        series, origin, step = rows = forecast_steps(clock, plan, made)
        actual = runs.history.actual()[
            clock.offsets[series] + plan.origins[origin] + plan.gap + step
        ]
        if not (known := ~np.isnan(actual)).any():
            raise ValueError(
                "There is nothing to score: y needs observed values both before and after a "
                "cutoff. Change initial."
            )
        self.forecasts, self.levels, self.overlap = (
            runs.forecasts,
            runs.levels,
            -(-plan.reach // plan.stride),
        )
        self.metrics = losses.NAMES if runs.levels is None else losses.NAMES + losses.QUANTILE_NAMES
        self.rows, self.actual = tuple(part[known] for part in rows), actual[known]
        stops = np.minimum(plan.origins[made.argmax(axis=1)], clock.ends)
        before = clock.offsets + clock.starts, clock.offsets + stops
        self.scales = {
            name: losses.scales(name, y, *before, season)[self.rows[0]]
            for name in losses.SCALED_NAMES
        }

    def _errors(self, metric: str, name: str) -> np.ndarray:
        results = self.forecasts[name][self.rows]
        if self.levels is not None and metric in losses.QUANTILE_NAMES:
            return losses.quantile_errors(
                metric, self.actual, results[:, -len(self.levels) :], self.levels
            )
        return losses.row_errors(metric, self.actual, results[:, 0], self.scales.get(metric))

    def scores(self, name: str) -> dict[str, float]:
        return {
            metric: losses.mean_error(metric, self._errors(metric, name), None, self.rows[0])
            for metric in self.metrics
        }

    def by_level(self, metric: str, level_names: pd.Categorical) -> pd.DataFrame:
        """The metric of each model at each level of a hierarchy."""
        series, scores = self.rows[0], {}
        levels = pd.Series(series).groupby(level_names[series], observed=True).indices
        # WQL is relative to the size of the values, which differs from level to level.
        sizes = np.abs(self.actual) if metric == "wql" else np.ones(len(series))
        for name in self.forecasts:
            errors = self._errors(metric, name) * sizes.mean()
            scores[name] = {
                f"{metric} {level}": losses.mean_error(metric, errors[rows], None, series[rows])
                / (sizes[rows].mean() or np.nan)
                for level, rows in levels.items()
            }
        return pd.DataFrame(scores).T

    def p_value(self, metric: str, name: str, reference: str) -> float:
        """Test the mean lead at each origin, since its steps and series are not independent."""
        theirs, ours = errors = np.array(
            [self._errors(metric, model) for model in (reference, name)]
        )
        if metric == "bias":  # So that each mean is the size of the bias.
            errors *= np.sign(errors.mean(axis=1, keepdims=True))
        errors /= np.nanmax(np.abs(errors)) or 1
        leads = theirs**2 - ours**2 if metric in ("mse", "rmse", "rmsse") else theirs - ours
        leads[np.abs(leads) < 1e-12] = 0  # Rounding is no lead.
        known = ~np.isnan(leads)
        origin = self.rows[1][known]
        # Totals, so that an origin counts by its rows, as it does in the metric.
        totals = np.bincount(origin, leads[known])[np.bincount(origin) > 0]
        return diebold_mariano(totals, self.overlap)
