"""Rank forecasters on the same origins, beside the naive baselines."""

import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtr

from skts.evaluation import losses
from skts.evaluation.backtesting import forecast_steps, report_left_out, roll
from skts.evaluation.dataset import Dataset
from skts.evaluation.fitting import forecaster_of
from skts.evaluation.plan import Plan
from skts.forecasters.naive import NaiveForecaster
from skts.history import Layout, Segment
from skts.validation import check_choice, check_fraction, check_int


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
    metric : {"mae", "mse", "rmse", "mape", "smape", "mase"}, default="mae"
        What ranks the models, and what the test compares.
    season_length : int, optional
        For the seasonal baseline and for MASE. None takes it from the frequency.
    alpha : float, default=0.05
        The level of the test.
    freq, n_jobs, progress
        As for :func:`backtest`.

    Returns
    -------
    DataFrame
        One row for each model, the best first: the six metrics (NaN where undefined), ``seconds``,
        ``p_value`` and ``significant`` (a one-sided Diebold-Mariano test of the lead over the
        better baseline, which ``attrs["baseline"]`` names), ``status`` (``"ok"``, ``"baseline"``
        or ``"failed"``) and the ``error`` of a model that failed.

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
    check_choice("metric", metric, losses.NAMES)
    alpha = check_fraction("alpha", alpha)
    data = Dataset.read(X, y, *_shared_settings(estimators, freq))
    plan = Plan.of(data, horizon, initial, stride, gap, refit, window)
    season = data.season if season_length is None else check_int("season_length", season_length)

    runs = _Runs()
    baselines = runs.add_baselines(data, plan, season, taken=estimators)
    for name, estimator in estimators.items():
        started, label = time.perf_counter(), str(name) if progress else None
        try:
            runs.forecasts[name] = roll(estimator, data, plan, None, n_jobs, label)[..., 0]
        except Exception as error:
            runs.errors[name] = f"{type(error).__name__}: {error}"
        runs.seconds[name] = time.perf_counter() - started

    judge = _Judge(data, plan, season, runs.forecasts)
    scores = {name: judge.scores(name) for name in runs.forecasts}
    if np.isnan(scores[baselines[0]][metric]):
        raise ValueError(
            f"metric={metric!r} is undefined here: MAPE needs a y without zeros, and MASE a "
            "history that changes. Rank by 'mae' or 'smape'."
        )
    key = "rmse" if metric == "mse" else metric  # The same order, and it cannot overflow.
    reference = min(baselines, key=lambda name: scores[name][key])
    rows = []
    for name in [*sorted(scores, key=lambda name: scores[name][key]), *runs.errors]:
        status = "failed" if name in runs.errors else "baseline" if name in baselines else "ok"
        p_value = judge.p_value(metric, name, reference) if status == "ok" else np.nan
        verdict = p_value, p_value < alpha, status, runs.errors.get(name, "")
        values = scores.get(name, dict.fromkeys(losses.NAMES, np.nan)).values()
        rows.append((name, *values, runs.seconds[name], *verdict))
    columns = ["model", *losses.NAMES, "seconds", "p_value", "significant", "status", "error"]
    board = pd.DataFrame(rows, columns=columns).set_index("model")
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


def _shared_settings(estimators: Mapping[str, Any], freq: Any) -> tuple[Any, Any]:
    """The first ``freq`` and ``series_id`` that are set. A model that disagrees fails later."""
    series_id = None
    for estimator in estimators.values():
        with suppress(ValueError):
            model = forecaster_of(estimator)
            freq = model._freq if freq is None else freq
            series_id = model._series_id if series_id is None else series_id
    return freq, series_id


class _Runs:
    """By name: forecasts of shape (series, origin, step) or an error, and the time taken."""

    def __init__(self) -> None:
        self.forecasts: dict[str, np.ndarray] = {}
        self.errors: dict[str, str] = {}
        self.seconds: dict[str, float] = {}

    def add_baselines(self, data: Dataset, plan: Plan, season: int, taken: Any) -> list[str]:
        """Run the baselines, and return their names, which give way to the user's."""
        forecasts = np.full((len(data.starts), len(plan.origins), plan.horizon), np.nan)
        lags = {"naive": 1, "seasonal naive": season} if 1 < season <= plan.origins[-1] else None
        for name, lag in (lags or {"naive": 1}).items():
            while name in taken:
                name += " (baseline)"
            started = time.perf_counter()
            # Where a series has no full season yet, the last value stays in place.
            self.forecasts[name] = forecasts = _repeated(data, plan, lag, forecasts.copy())
            self.seconds[name] = time.perf_counter() - started
        return list(self.forecasts)


def _repeated(data: Dataset, plan: Plan, lag: int, forecasts: np.ndarray) -> np.ndarray:
    """Write in the seasonal naive forecasts. They need no estimate, so one model serves all."""
    model = NaiveForecaster("seasonal", lag).fit(None, np.zeros(lag))
    due, offsets = plan.due(data), data.offsets
    for series in np.flatnonzero(due.any(axis=1)):
        values = data.y[offsets[series] + data.starts[series] : offsets[series] + data.ends[series]]
        first = np.isnan(values).argmin()
        origins = plan.origins - data.starts[series] - first
        if (ready := due[series] & (origins >= lag)).any():
            segment = Segment(values[first:], np.empty((len(values) - first, 0)), 0, Layout())
            ahead = model._forecast(None, segment, origins[ready], plan.reach)
            forecasts[series, ready] = ahead[:, plan.gap :]
    return forecasts


class _Judge:
    """Scores each model on the observed rows that all of them have forecast."""

    def __init__(self, data: Dataset, plan: Plan, season: int, forecasts: dict[str, Any]) -> None:
        made = ~np.any([np.isnan(values[..., 0]) for values in forecasts.values()], axis=0)
        report_left_out(data, plan, made)
        series, origin, step = rows = forecast_steps(data, plan, made)
        actual = data.y[data.offsets[series] + plan.origins[origin] + plan.gap + step]
        if not (known := ~np.isnan(actual)).any():
            raise ValueError(
                "There is nothing to score: y needs observed values both before and after a "
                "cutoff. Change initial."
            )
        self.forecasts, self.overlap = forecasts, -(-plan.reach // plan.stride)
        self.rows, self.actual = tuple(part[known] for part in rows), actual[known]
        stops = np.minimum(plan.origins[made.argmax(axis=1)], data.ends)
        history = data.offsets + data.starts, data.offsets + stops
        self.scale = losses.mase_scales(data.y, *history, season)[self.rows[0]]

    def scores(self, name: str) -> dict[str, float]:
        data = self.actual, self.forecasts[name][self.rows], self.scale
        return {m: losses.mean_error(m, losses.row_errors(m, *data)) for m in losses.NAMES}

    def p_value(self, metric: str, name: str, reference: str) -> float:
        """Test the mean lead at each origin, since its steps and series are not independent."""
        theirs, ours = errors = np.array(
            [
                losses.row_errors(metric, self.actual, self.forecasts[model][self.rows], self.scale)
                for model in (reference, name)
            ]
        )
        errors /= np.nanmax(errors) or 1
        leads = theirs**2 - ours**2 if metric in ("mse", "rmse") else theirs - ours
        leads[np.abs(leads) < 1e-12] = 0  # Rounding is no lead.
        known = ~np.isnan(leads)
        origin = self.rows[1][known]
        # Totals, so that an origin counts by its rows, as it does in the metric.
        totals = np.bincount(origin, leads[known])[np.bincount(origin) > 0]
        return diebold_mariano(totals, self.overlap)
