"""Forecasts from rolling origins, as a tidy frame."""

from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from joblib import effective_n_jobs
from sklearn.base import clone
from sklearn.utils.parallel import Parallel, delayed
from tqdm import tqdm

from skts.base import BaseForecaster
from skts.clock.frequency import is_rows
from skts.evaluation.dataset import Dataset
from skts.evaluation.fitting import best_candidate, fit_long_enough, forecaster_of
from skts.evaluation.plan import Plan
from skts.validation import check_fraction, warn

_BATCHES_PER_JOB = 12
_SECONDS_BEFORE_PROGRESS = 2
_COLUMNS = ("cutoff", "time", "step", "y", "forecast", "lower", "upper")


def backtest(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    horizon: int,
    initial: Any = None,
    stride: int = 1,
    gap: int = 0,
    refit: bool | int | str = False,
    window: int | None = None,
    coverage: float | None = None,
    freq: Any = None,
    n_jobs: int | None = None,
    progress: bool = True,
) -> pd.DataFrame:
    """Forecast from many cutoffs in the past, each time with only the data up to the cutoff.

    Parameters
    ----------
    estimator : forecaster, or a search over one
        It is cloned. A search runs again at each fit, on the training part only. If the
        forecaster has a ``series_id``, the data is a long frame and the series share the cutoffs.
    X, y
        The data, as for a forecaster's ``fit``.
    horizon : int
        The steps forecast from each cutoff.
    initial : int or time, optional
        The steps up to the first cutoff, missing ones included, or that cutoff's time. None is
        half of the data.
    stride : int, default=1
        The steps between cutoffs. The last cutoff is the last whose horizon lies in the data.
    gap : int, default=0
        The steps that are skipped between a cutoff and its first forecast.
    refit : bool or int, default=False
        Fit at the first cutoff only (False, ``"never"``), at all (True, ``"always"``), or at
        every ``refit``-th. Between fits the model takes in the values as by ``update``.
    window : int, optional
        Fit to this many steps before the cutoff. None is all of them.
    coverage : float, optional
        Also give prediction intervals.
    freq : str or offset, optional
        The frequency, for a forecaster that sets none.
    n_jobs : int, optional
        The joblib workers that share the fits, in batches.
    progress : bool, default=True
        Show a progress bar once the run has taken two seconds.

    Returns
    -------
    DataFrame
        One row for each forecast step: the series id if there is one, ``cutoff`` (the last time
        seen), ``time``, ``step`` (counted from the cutoff), ``y``, ``forecast`` and, with
        ``coverage``, ``lower`` and ``upper``.

    Examples
    --------
    >>> from skts import NaiveForecaster, backtest
    >>> backtest(NaiveForecaster(), None, [1, 2, 4, 8, 16], horizon=2, initial=2)
       cutoff  time  step     y  forecast
    0       1     2     1   4.0       2.0
    1       1     3     2   8.0       2.0
    2       2     3     1   8.0       4.0
    3       2     4     2  16.0       4.0
    """
    model = forecaster_of(estimator)
    if coverage is not None:
        coverage = check_fraction("coverage", coverage)
    if model._series_id in _COLUMNS:
        raise ValueError(f"series_id={model._series_id!r} is a column of the result. Rename it.")
    data = Dataset.read(X, y, model._freq if freq is None else freq, model._series_id)
    plan = Plan.of(data, horizon, initial, stride, gap, refit, window)
    forecasts = roll(estimator, data, plan, coverage, n_jobs, "backtest" if progress else None)
    made = ~np.isnan(forecasts[:, :, 0, 0])
    report_left_out(data, plan, made)
    return _tidy(data, plan, forecasts, made)


def roll(
    estimator: Any, data: Dataset, plan: Plan, coverage: Any, n_jobs: Any, label: str | None
) -> np.ndarray:
    """Forecasts of shape (series, origin, step, 1 or 3), NaN where a series has none.

    ``label`` is that of the progress bar, if there is to be one.
    """
    estimator, blocks = _on_clock(estimator, data), plan.blocks()
    n_batches = min(len(blocks), _BATCHES_PER_JOB * effective_n_jobs(n_jobs))
    if n_batches == 1:
        forecasts = _run_batch(estimator, data, plan, coverage, blocks)
    else:
        edges = np.linspace(0, len(blocks), n_batches + 1).astype(int)
        batches = Parallel(n_jobs, return_as="generator")(
            delayed(_run_batch)(estimator, data, plan, coverage, blocks[first:stop])
            for first, stop in pairwise(edges)
        )
        style = {"delay": _SECONDS_BEFORE_PROGRESS, "disable": label is None, "unit": "batch"}
        forecasts = np.concatenate(list(tqdm(batches, label, n_batches, False, **style)), axis=1)
    forecasts[~plan.due(data)] = np.nan
    if np.isnan(forecasts[:, :, 0, 0]).all():
        raise ValueError(
            "No series that the model was fitted to has a step left to forecast. Raise initial, "
            "or set refit."
        )
    return forecasts


def report_left_out(data: Dataset, plan: Plan, made: np.ndarray) -> None:
    """Warn of series that lack forecasts because they began too late."""
    lacking = (plan.due(data) & ~made).any(axis=1) | (data.starts >= plan.origins[-1])
    if data.ids is not None and lacking.any():
        warn(
            f"{lacking.sum()} series, such as {data.ids[lacking][:5].tolist()}, are left out at "
            "some cutoffs, since they were too short or had not begun when the model was last "
            "fitted. Raise initial, or set refit so that they join later."
        )


def _on_clock(estimator: Any, data: Dataset) -> Any:
    """The estimator, made to step as the whole data does, which a short window might not show."""
    model, series_id = forecaster_of(estimator), None if data.ids is None else data.ids.name
    if model._series_id != series_id:
        raise ValueError(
            f"The data is read with series_id={series_id!r}, but this model has "
            f"{model._series_id!r}. Set it, or put the model in PerSeriesForecaster."
        )
    if model._freq is None:
        index_shows_it = data.ids is None and getattr(data.times, "freq", None) is not None
        if data.freq is not None and not index_shows_it:
            estimator = clone(estimator)
            forecaster_of(estimator).set_params(freq=data.freq)
    elif is_rows(data.freq) != is_rows(model._freq) or data.freq != model._freq:
        raise ValueError(
            f"The data is read with freq={data.freq!r}, but this model has {model._freq!r}. "
            "Give one frequency."
        )
    return estimator


def _run_batch(
    estimator: Any, data: Dataset, plan: Plan, coverage: Any, blocks: list[np.ndarray]
) -> np.ndarray:
    runner = (_SeriesRunner if data.ids is None else _PanelRunner)(estimator, data, plan, coverage)
    results = []
    for origins in blocks:
        try:
            results.append(runner.run(origins)[:, :, plan.gap :])
        except Exception as error:
            error.add_note(f"This was the backtest's fit at cutoff {data.times[origins[0] - 1]}.")
            raise
    return np.concatenate(results, axis=1)


class _Runner:
    """Fits at the first of some origins, and forecasts from them all."""

    def __init__(self, estimator: Any, data: Dataset, plan: Plan, coverage: float | None) -> None:
        self.estimator, self.data, self.plan, self.coverage = clone(estimator), data, plan, coverage

    def fit(self, X: Any, y: pd.Series) -> BaseForecaster:
        if isinstance(self.estimator, BaseForecaster):
            return self.estimator.fit(X, y)
        best = best_candidate(self.estimator, X, y, self.data.freq)
        return _on_clock(best, self.data).fit(X, y)

    def forecast(self, model: BaseForecaster, origins: np.ndarray, *later: Any) -> np.ndarray:
        result = model.forecast_origins(
            origins - origins[0], self.plan.reach, *later, coverage=self.coverage
        )
        return result[..., None] if self.coverage is None else result


class _SeriesRunner(_Runner):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.X, self.y = self.data.whole()
        self.rows_say_more = self.X is not None or is_rows(self.data.freq)

    def run(self, origins: np.ndarray) -> np.ndarray:
        model = self.fit(*self.cut(max(origins[0] - self.plan.window, 0), origins[0]))
        if len(origins) == 1 and not self.rows_say_more:
            return self.forecast(model, origins)[None]
        later = self.cut(origins[0], origins[-1] + self.plan.reach)
        return self.forecast(model, origins, *later)[None]

    def cut(self, begin: int, stop: int) -> tuple[Any, pd.Series]:
        return None if self.X is None else self.X.iloc[begin:stop], self.y.iloc[begin:stop]


class _PanelRunner(_Runner):
    def run(self, origins: np.ndarray) -> np.ndarray:
        data, plan, first = self.data, self.plan, origins[0]
        shape = len(data.starts), len(origins), plan.reach, 1 if self.coverage is None else 3
        result, begin = np.full(shape, np.nan), first - plan.window
        counts, going_on = data.count_observed(begin, first), data.ends > first + plan.gap
        if not counts[going_on].any():
            return result
        model, kept = fit_long_enough(
            lambda kept: self.fit(*data.cut(np.flatnonzero(kept), begin, first)), counts
        )
        if len(series := np.flatnonzero(kept & going_on)):
            later = data.cut(series, first, origins[-1] + plan.reach, pad=True)
            result[kept] = self.forecast(model, origins, *later)
        return result


def forecast_steps(data: Dataset, plan: Plan, made: np.ndarray) -> tuple[np.ndarray, ...]:
    """The series, origin number and step number of each forecast that lies in its series."""
    left = data.ends[:, None] - plan.origins - plan.gap
    return np.nonzero(made[..., None] & (np.arange(plan.horizon) < left[..., None]))


def _tidy(data: Dataset, plan: Plan, forecasts: np.ndarray, made: np.ndarray) -> pd.DataFrame:
    series, origin, step = chosen = forecast_steps(data, plan, made)
    cutoff, step = plan.origins[origin] - 1, step + plan.gap + 1
    actual = data.y[data.offsets[series] + cutoff + step]
    values = data.times.take(cutoff), data.times.take(cutoff + step), step, actual
    columns = {} if data.ids is None else {data.ids.name: data.ids.take(series)}
    columns.update(zip(_COLUMNS, (*values, *forecasts[chosen].T)))
    return pd.DataFrame(columns, copy=False)
