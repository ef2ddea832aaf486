"""Forecasts from rolling origins, as a tidy frame."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from skts.arrays import NEVER
from skts.base import Director, Runner
from skts.base.fitting import growth_stage
from skts.base.results import asked_levels, width_of
from skts.base.targets import Targets, has_targets
from skts.base.wrapper import clone_best, fit_long_enough, forecaster_of
from skts.clock import Clock, key_names
from skts.clock.frequency import is_rows
from skts.clock.keys import TARGET, key_columns
from skts.evaluation.plan import Initial, Plan
from skts.hints import Freq, TableLike
from skts.history import History, Needs, Panel, Record
from skts.history.record import Request
from skts.parallel import map_in_batches
from skts.validation import quietly, warn

_COLUMNS = ("cutoff", "time", "step", "y", "forecast", "lower", "upper")


def backtest(
    estimator: BaseEstimator,
    X: TableLike,
    y: TableLike,
    *,
    horizon: int,
    initial: Initial = None,
    stride: int = 1,
    gap: int = 0,
    refit: bool | int | str = False,
    window: int | None = None,
    coverage: float | None = None,
    quantiles: Sequence[float] | None = None,
    freq: Freq = None,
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
        every ``refit``-th. Between fits the model takes in values, and series that begin
        late, as by ``update``.
    window : int, optional
        Fit to this many steps before the cutoff. None is all of them.
    coverage : float, optional
        Also give prediction intervals.
    quantiles : sequence of float, optional
        Also give these quantiles.
    freq : str or offset, optional
        The frequency, for a forecaster that sets none.
    n_jobs : int, optional
        The joblib workers that share the fits, in batches.
    progress : bool, default=True
        Show a progress bar once the run has taken two seconds.

    Returns
    -------
    DataFrame
        One row for each forecast step: the series' keys if it has any, ``target`` if there are
        several, ``cutoff`` (the last time seen), ``time``, ``step`` (counted from the cutoff),
        ``y``, ``forecast``; with ``coverage``, ``lower`` and ``upper``; and a column for each
        quantile, named by its level. A hierarchy's totals have rows too, and the column ``level``
        names the level of each row.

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
    if has_targets(y):
        forecaster_of(estimator)
        targets = Targets.of(estimator, y)
        estimator, (X, y, _) = targets.model, targets.stack(X, y)
    needs, levels = Runner(forecaster_of(estimator)).needs, asked_levels(coverage, quantiles)
    if taken := set(key_names(needs.series_id)) & set(_COLUMNS):
        raise ValueError(f"series_id={taken.pop()!r} is a column of the result. Rename it.")
    needs = needs if freq is None else needs._replace(freq=freq)
    history = History.of_rows(SimpleNamespace(), X, y, needs)[0]
    plan = Plan.of(history.clock, horizon, initial, stride, gap, refit, window)
    check_agrees(estimator, needs, history)
    forecasts = run_plan(estimator, history, plan, levels, n_jobs, "backtest" if progress else None)
    is_made = ~np.isnan(forecasts[:, :, 0, 0])
    report_left_out(history.clock, plan, is_made)
    names: list[str | float] = list(_COLUMNS[: 5 if coverage is None else 7])
    names += [] if levels is None else levels[len(names) - 5 :].tolist()
    return _tidy(history, plan, forecasts, is_made, names)


def check_agrees(estimator: BaseEstimator, read_with: Needs, history: History) -> None:
    """Raise if the estimator would have read the data in another way."""
    needs = Runner(forecaster_of(estimator)).needs
    if key_names(needs.series_id) != key_names(read_with.series_id):
        raise ValueError(
            f"The data is read with series_id={read_with.series_id!r}, but this model has "
            f"{needs.series_id!r}. Set it, or put the model in PerSeriesForecaster."
        )
    if needs.totals is not None and needs.totals != read_with.totals:
        raise ValueError("The hierarchies have different levels. Give them all the same.")
    if needs.missing_rows != read_with.missing_rows:
        raise ValueError(
            f"The data is read with missing_rows={read_with.missing_rows!r}, but this model has "
            f"{needs.missing_rows!r}. Set it, or put the model in PerSeriesForecaster."
        )
    freq = history.layout.freq if read_with.freq is None else read_with.freq
    if needs.freq is not None and (is_rows(freq) != is_rows(needs.freq) or freq != needs.freq):
        raise ValueError(
            f"The data is read with freq={freq!r}, but this model has {needs.freq!r}. Give one "
            "frequency."
        )


def run_plan(
    estimator: BaseEstimator,
    history: History,
    plan: Plan,
    levels: np.ndarray | None,
    n_jobs: int | None,
    label: str | None,
) -> np.ndarray:
    """Forecasts of shape (series, origin, step, 1 + level), NaN where a series has none.

    ``label`` is that of the progress bar, if there is to be one.
    """
    run = partial(_run_block, estimator, history, plan, levels)
    forecasts = np.concatenate(map_in_batches(run, plan.blocks(), n_jobs, label), axis=1)
    if np.isnan(forecasts[:, :, 0, 0]).all():
        raise ValueError(
            "No series that the model can serve has a step left to forecast. Raise initial, or set "
            "refit."
        )
    return forecasts


def _run_block(
    estimator: BaseEstimator,
    history: History,
    plan: Plan,
    levels: np.ndarray | None,
    origins: np.ndarray,
) -> np.ndarray:
    """Fit at the first of these origins, and forecast from them all."""
    clock, width = history.clock, width_of(levels)
    result = np.full((len(clock.ends), len(origins), plan.horizon, width), np.nan)
    begin = np.maximum(clock.starts, origins[0] - plan.window)
    stop = np.minimum(clock.ends, origins[0])
    wanted = plan.can_forecast(clock, origins)
    if not wanted.any() or not (begin < stop).any():
        return result

    def fit(data: Panel) -> Director:
        director = Director(clone_best(estimator, data))
        director.fit_history(history, data)
        return director

    def write(director: Director, record: Record, pairs: np.ndarray) -> None:
        series, which = np.nonzero(pairs & wanted)
        if len(series):
            request = Request(series, origins[which], plan.last_step)
            if record.covariates.positions:  # Steps after a series' end need no covariates.
                steps = request.origins[:, None] + np.arange(request.horizon)
                pair, step = np.nonzero(steps < clock.ends[series, None])
                request = request._replace(wanted=(series[pair], steps[pair, step]))
            result[series, which] = director.run_rolling(record, request, levels)[:, plan.gap :]

    try:
        fitted = fit_long_enough(fit, history.read(begin, stop))
        write(fitted, fitted.record, (fitted.record.first < NEVER)[:, None])
        for joined in _late_series(fitted, origins, wanted, begin):
            write(*joined)
    except Exception as error:
        error.add_note(f"This was the backtest's fit at cutoff {plan.times[origins[0] - 1]}.")
        raise
    return result


def _late_series(
    fitted: Director, origins: np.ndarray, wanted: np.ndarray, begin: np.ndarray
) -> Iterator[tuple[Director, Record, np.ndarray]]:
    """Let the series that the fit lacks join as by ``update``, each from its step in ``begin``.

    Yields a model that also serves some of them, its record, and the (series, origin) pairs that
    it answers for: those until the series has grown enough to be fitted again. In a hierarchy
    it answers for all the series, so that their forecasts still add up.
    """
    record = fitted.record
    late = wanted & (record.first == NEVER)[:, None]
    waiting = late.copy()
    while waiting.any():
        at, is_hierarchy = waiting.any(axis=0).argmax(), fitted.needs.totals is not None
        joining = (late if is_hierarchy else waiting)[:, at]
        data = record.history.read(begin, np.where(joining, origins[at], begin))
        first, end, waiting[:, at] = record.first.copy(), record.observed_end.copy(), False
        first[data.series], end[data.series] = data.observed_extent()
        wider = replace(record, first=first, observed_end=end, state=None)
        if not (new := (first < NEVER) & (record.first == NEVER)).any():
            continue
        try:
            with quietly():
                model, data = fit_long_enough(
                    lambda some: (fitted.with_series(some), some), wider.data(new)
                )
        except ValueError:  # They are still too short, or the model takes no new series.
            continue
        director, series = Director(model), data.series
        ready = series[data.lengths >= director.warmups(series)]
        stages = growth_stage(origins - first[ready, None])
        pairs = np.zeros_like(wanted)
        pairs[ready, at:] = (stages == stages[:, [at]])[:, at:]
        waiting &= ~pairs
        if is_hierarchy:
            pairs[:] = (origins >= origins[at]) & ~np.logical_or.accumulate(waiting.any(axis=0))
        yield director, wider, pairs


def report_left_out(clock: Clock, plan: Plan, is_made: np.ndarray) -> None:
    """Warn of series that lack forecasts because they began too late.

    ``is_made`` says for each series and origin whether there is a forecast.
    """
    lacking = (plan.can_forecast(clock, plan.origins) & ~is_made).any(axis=1)
    lacking |= clock.starts >= plan.origins[-1]
    if clock.ids is not None and lacking.any():
        warn(
            f"{lacking.sum()} series, such as {clock.ids[lacking][:5].tolist()}, are left out at "
            "some cutoffs, where they are too short for the model or it cannot add them. Raise "
            "initial, or set refit so that they join later."
        )


def forecast_steps(clock: Clock, plan: Plan, is_made: np.ndarray) -> tuple[np.ndarray, ...]:
    """The series, origin number and step number of each forecast that lies in its series."""
    left = clock.ends[:, None] - plan.origins - plan.gap
    return np.nonzero(is_made[..., None] & (np.arange(plan.horizon) < left[..., None]))


def _tidy(
    history: History,
    plan: Plan,
    forecasts: np.ndarray,
    is_made: np.ndarray,
    names: list[str | float],
) -> pd.DataFrame:
    """The result of ``backtest``. ``names`` are those of the columns after the series' keys."""
    clock = history.clock
    series, origin, step = chosen = forecast_steps(clock, plan, is_made)
    cutoff, step = plan.origins[origin] - 1, step + plan.gap + 1
    actual = history.actual()[clock.offsets[series] + cutoff + step]
    values = plan.times.take(cutoff), plan.times.take(cutoff + step), step, actual
    columns = {} if clock.ids is None else key_columns(clock.ids, series)
    if TARGET in columns:
        columns["target"] = columns.pop(TARGET)
    columns.update(zip(names, (*values, *forecasts[chosen].T)))
    if (level_names := history.level_names()) is not None:
        columns.setdefault("level", level_names[series])
    return pd.DataFrame(columns, copy=False)
