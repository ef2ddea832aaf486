"""Forecasts and backtests of a Dask frame, each partition on a worker.

The client sees only the distinct times. From them it settles what a partition cannot know alone:
the frequency, the end of the data and the cutoffs.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone

from skts.base import Director, Runner
from skts.base.results import asked_levels
from skts.base.wrapper import forecaster_of
from skts.clock import Clock, Rows, key_names
from skts.clock.frequency import is_rows
from skts.evaluation import backtesting
from skts.evaluation.plan import Plan
from skts.history.post_dated import timely_end, warn_of_strays
from skts.validation import TooShortError, check_int

__all__ = ["backtest", "forecast"]


def forecast(
    estimator: BaseEstimator,
    frame: Any,
    horizon: int,
    *,
    target: Any = "y",
    future: Any = None,
    coverage: float | None = None,
    quantiles: Sequence[float] | None = None,
    shuffle: bool = True,
) -> Any:
    """Fit a copy of a forecaster to each partition of a Dask frame, and forecast its series.

    Parameters
    ----------
    estimator : forecaster with a ``series_id``, or a search over one
        A global model learns from the series of its own partition only.
    frame : Dask DataFrame
        The key columns, one column of times, the target and any covariates.
    horizon : int
        The number of steps.
    target : str, default="y"
        The column to forecast.
    future : Dask DataFrame, optional
        The keys, times and covariates of the steps to forecast.
    coverage : float, optional
        Also give prediction intervals.
    quantiles : sequence of float, optional
        Also give these quantiles.
    shuffle : bool, default=True
        Bring each series' rows together first. Set False if no series spans two partitions, which
        is checked, and ``future`` is partitioned alike.

    Returns
    -------
    Dask DataFrame
        Not yet computed, and in no order. The keys, the time and ``forecast``; with ``coverage``,
        ``lower`` and ``upper``; and a column for each quantile, named by its level as text, as
        Parquet needs.

    Examples
    --------
    >>> import dask.dataframe as dd, pandas as pd
    >>> from skts import NaiveForecaster, PerSeriesForecaster, cluster
    >>> days = pd.date_range("2024-01-01", periods=2).repeat(2)
    >>> sales = pd.DataFrame({"shop": [1, 2, 1, 2], "day": days, "y": [1, 10, 2, 20]})
    >>> model = PerSeriesForecaster(NaiveForecaster("drift"), "shop")
    >>> result = cluster.forecast(model, dd.from_pandas(sales, npartitions=2), 1)
    >>> result.compute().sort_values("shop", ignore_index=True)
       shop        day  forecast
    0     1 2024-01-03       3.0
    1     2 2024-01-03      30.0
    """
    horizon, names = check_int("horizon", horizon), _result_names(coverage, quantiles)
    job, frame = _Job.of(estimator, frame, target)
    work = partial(_forecast_part, job, horizon, asked_levels(coverage, quantiles), names)
    columns = {job.time: frame.dtypes[job.time], **dict.fromkeys(names, float)}
    frames = [frame] if future is None else [frame, _with_time_column(future, "future")]
    return _on_partitions(work, frames, job.keys, columns, shuffle)


def backtest(
    estimator: BaseEstimator,
    frame: Any,
    *,
    horizon: int,
    target: Any = "y",
    initial: Any = None,
    stride: int = 1,
    gap: int = 0,
    refit: bool | int | str = False,
    window: int | None = None,
    coverage: float | None = None,
    quantiles: Sequence[float] | None = None,
    shuffle: bool = True,
) -> Any:
    """Backtest a forecaster on each partition of a Dask frame. All share the same cutoffs.

    Parameters
    ----------
    estimator, frame, target, shuffle
        As for :func:`forecast`.
    horizon, initial, stride, gap, refit, window, coverage, quantiles
        As for :func:`skts.backtest`.

    Returns
    -------
    Dask DataFrame
        Not yet computed. The columns of :func:`skts.backtest`, with quantiles named as text.

    Examples
    --------
    >>> import dask.dataframe as dd, pandas as pd
    >>> from skts import NaiveForecaster, PerSeriesForecaster, cluster
    >>> days = pd.date_range("2024-01-01", periods=4).repeat(2)
    >>> sales = pd.DataFrame({"shop": [1, 2] * 4, "day": days, "y": range(8)})
    >>> model = PerSeriesForecaster(NaiveForecaster(), "shop")
    >>> results = cluster.backtest(model, dd.from_pandas(sales, npartitions=2), horizon=1)
    >>> float((results["y"] - results["forecast"]).mean().compute())
    2.0
    """
    names, (job, frame) = _result_names(coverage, quantiles), _Job.of(estimator, frame, target)
    plan = Plan.of(job.clock, horizon, initial, stride, gap, refit, window)
    options: dict[str, Any]
    options = {"horizon": horizon, "stride": stride, "gap": gap, "refit": refit, "window": window}
    options |= {"coverage": coverage, "quantiles": quantiles, "progress": False}
    work = partial(_backtest_part, job, plan, options)
    columns = dict.fromkeys(["cutoff", "time"], frame.dtypes[job.time]) | {"step": np.int64}
    columns |= dict.fromkeys(["y", *names], float)
    return _on_partitions(work, [frame], job.keys, columns, shuffle)


@dataclass
class _Job:
    """What every partition shares."""

    estimator: Any
    keys: list[Any]
    time: Any
    target: Any
    clock: Clock
    """That of the distinct times of all the data."""
    last: Any

    @classmethod
    def of(cls, estimator: BaseEstimator, frame: Any, target: Any) -> tuple["_Job", Any]:
        """Check the input. The frame comes back with its times in a column."""
        estimator, frame = clone(estimator), _with_time_column(frame, "frame")
        model = forecaster_of(estimator)
        needs, keys = Runner(model).needs, key_names(Runner(model).needs.series_id)
        if not keys:
            raise ValueError("The estimator needs a series_id. Put it in PerSeriesForecaster.")
        if needs.totals is not None:
            raise ValueError("A hierarchy's totals span the partitions. Fit it in one process.")
        if is_rows(needs.freq):
            raise ValueError("With freq='rows', partitions would step differently. Set another.")
        if absent := [name for name in (*keys, target) if name not in frame.columns]:
            raise ValueError(f"frame has no column {absent[0]!r}. Check series_id and target.")
        times = [name for name, kind in frame.dtypes.items() if _is_time(kind) and name not in keys]
        if len(times) != 1:
            raise ValueError(
                f"frame must have one column of times, but has {times}. Convert one with "
                "dask.dataframe.to_datetime, or drop the others."
            )
        counts = frame[times[0]].value_counts().compute().sort_index()
        distinct = counts.index
        clock, steps = Clock.fit(Rows(len(distinct), distinct), needs.freq, sparse=True)
        kept = steps < (end := timely_end(steps, counts.to_numpy()))
        if not kept.all() and (needs.missing_rows == "zero" or end not in steps):
            warn_of_strays(distinct[-1], counts[~kept].sum())
            distinct, clock = distinct[kept], replace(clock, ends=steps[kept][-1:] + 1)
            frame = frame[~(frame[times[0]] > distinct[-1])]
        if needs.freq is None:
            model.set_params(freq=getattr(clock.times, "offset", None))
        return cls(estimator, keys, times[0], target, clock, distinct[-1]), frame

    @property
    def fills_zeros(self) -> bool:
        return Runner(forecaster_of(self.estimator)).needs.missing_rows == "zero"

    def to_the_end(self, part: pd.DataFrame) -> pd.DataFrame:
        """The partition, whose latest series reaches the end of the data; with zeros, all do."""
        latest = part.dropna(subset=self.time).sort_values(self.time)
        latest = latest.drop_duplicates(self.keys, keep="last") if self.fills_zeros else latest[-1:]
        if (latest := latest[latest[self.time] < self.last].copy()).empty:
            return part
        times = self.last
        if not self.fills_zeros:  # A row for each step, or the last would pass for a stray one.
            step = self.clock.grid.steps(pd.Index(latest[self.time]))[0]
            times = self.clock.grid.keys(np.arange(step + 1, self.clock.end))
            latest = latest.iloc[[0] * len(times)].copy()
        latest[self.time], latest[self.target] = times, 0 if self.fills_zeros else np.nan
        return pd.concat(
            [part, latest.astype({self.time: part[self.time].dtype})], ignore_index=True
        )


def _forecast_part(
    job: _Job,
    horizon: int,
    levels: np.ndarray | None,
    names: list[str],
    part: pd.DataFrame,
    future: pd.DataFrame | None = None,
) -> pd.DataFrame | None:
    part = job.to_the_end(part) if job.fills_zeros else part
    model = clone(job.estimator).fit(part.drop(columns=job.target), part[job.target])
    if future is not None and future.empty:
        if part[job.time].max() < job.last:  # All its series are discontinued.
            return None
        future = None
    model = getattr(model, "best_estimator_", model)
    values, index, _ = Director(model).forecast_ahead(horizon, future, None, levels)
    return pd.DataFrame(values, index.set_names([*job.keys, job.time]), names).reset_index()


def _backtest_part(
    job: _Job, plan: Plan, options: dict[str, Any], part: pd.DataFrame
) -> pd.DataFrame | None:
    """If all its series began late, they are first fitted as soon as they are long enough."""
    times, padded = pd.Index(part[job.time].dropna()), job.to_the_end(part)
    first, last = job.clock.grid.steps(times[[times.argmin(), times.argmax()]])
    X, y = padded.drop(columns=job.target), padded[job.target]
    found: list[pd.DataFrame] = []
    for at, origin in enumerate(plan.origins.tolist()):
        is_fit = at % plan.per_fit == 0
        if origin <= first or (found and not is_fit):
            continue
        if not job.fills_zeros and origin + plan.gap > last:
            break
        own: dict[str, Any] = options | {"initial": origin - first}
        own["refit"] = is_fit and options["refit"]
        try:
            found.append(backtesting.backtest(job.estimator, X, y, **own))
        except TooShortError:
            if first == 0:
                raise
            continue
        if is_fit:
            break
    if not found:
        return None
    results = pd.concat(found).drop_duplicates([*job.keys, "cutoff", "step"], keep="last")
    results = results.rename(columns=lambda x: str(x) if isinstance(x, float) else x)
    return results if job.fills_zeros else results[results["time"] <= times.max()]


def _on_partitions(
    work: Callable[..., pd.DataFrame | None],
    frames: list[Any],
    keys: list[Any],
    columns: dict[Any, Any],
    shuffle: bool,
) -> Any:
    """A Dask frame of the keys and ``columns``, from ``work`` on each partition of the frames."""
    import dask
    import dask.dataframe as dd

    if taken := set(keys) & set(columns):
        raise ValueError(f"series_id={taken.pop()!r} is a column of the result. Rename it.")
    # Equal keys must have equal types to reach the same partition.
    kinds = {key: _plain_type(frames[0][key]) for key in keys}
    size, frames = frames[0].npartitions, [frame.astype(kinds) for frame in frames]
    if shuffle:
        frames = [frame.shuffle(keys, ignore_index=True, npartitions=size) for frame in frames]
    elif frames[-1].npartitions != size:
        raise ValueError("With shuffle=False, future must have as many partitions as frame.")
    else:
        present = frames[0][keys].map_partitions(pd.DataFrame.drop_duplicates)
        if present.groupby(keys).size().max().compute() > 1:
            raise ValueError("A series has rows in several partitions. Leave shuffle at True.")
    empty = pd.DataFrame({name: pd.Series(dtype=kind) for name, kind in (kinds | columns).items()})
    task = dask.delayed(partial(_shaped, work, keys, empty), name="skts")
    parts = [task(*each) for each in zip(*(frame.to_delayed() for frame in frames))]
    return dd.from_delayed(parts, meta=empty)


def _shaped(
    work: Callable[..., Any], keys: list[Any], empty: pd.DataFrame, *parts: pd.DataFrame
) -> pd.DataFrame:
    result = work(*(_with_flags(part, keys) for part in parts)) if len(parts[0]) else None
    return empty if result is None else result.astype(empty.dtypes.to_dict())


def _plain_type(column: Any) -> Any:
    """A column's type, or that of its categories, which Dask calls text until it has read them."""
    return (
        column.cat.as_known().cat.categories.dtype if column.dtype == "category" else column.dtype
    )


def _with_flags(part: pd.DataFrame, keys: list[Any]) -> pd.DataFrame:
    """A copy in which flags are numbers. Dask turns one that has holes into text."""
    part = part.reset_index(drop=True)
    for name in part.select_dtypes("string").columns.difference(keys, sort=False):
        if set(part[name].dropna().unique()) <= {"True", "False"}:
            part[name] = part[name].map({"True": 1.0, "False": 0.0}).astype(float)
    return part


def _result_names(coverage: Any, quantiles: Any) -> list[str]:
    levels, names = asked_levels(None, quantiles), ["forecast"]
    names += [] if asked_levels(coverage, None) is None else ["lower", "upper"]
    return names + ([] if levels is None else list(map(str, levels.tolist())))


def _is_time(kind: Any) -> bool:
    return kind.kind == "M" or isinstance(kind, pd.PeriodDtype)


def _with_time_column(frame: Any, name: str) -> Any:
    if not hasattr(frame, "npartitions") or not hasattr(frame, "columns"):
        raise ValueError(
            f"{name} must be a Dask frame, such as dask.dataframe.read_parquet gives. Data that "
            "fits in memory needs only the estimator's own fit."
        )
    frame = frame.reset_index() if _is_time(frame.index.dtype) else frame
    # Parquet's dates come as Arrow types, which pandas cannot step through.
    for column, kind in frame.dtypes.items():
        if isinstance(kind, pd.ArrowDtype) and _is_time(kind):
            zone = getattr(kind.pyarrow_dtype, "tz", None)
            frame = frame.astype({column: pd.DatetimeTZDtype(tz=zone) if zone else "M8[ns]"})
    return frame
