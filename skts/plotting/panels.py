"""A few series of many, side by side."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from skts.clock import key_names
from skts.hints import SeriesId, TableLike
from skts.plotting import canvas
from skts.plotting.data import (
    choose_values,
    draw_series,
    grid_of,
    read_times,
    read_values,
    with_zeros,
)
from skts.plotting.forecasts import plot_forecast, read_forecast, recent
from skts.plotting.keys import (
    ids_of,
    split_keys,
)
from skts.validation import MAX_CELLS, as_list, check_choice, check_int

_MAX_SERIES = 100


def plot_panel(
    history: TableLike,
    forecast: pd.Series | pd.DataFrame = None,
    actual: TableLike = None,
    *,
    series: int | Sequence[Hashable] = 6,
    series_id: SeriesId = None,
    last: int | str = "auto",
    missing_rows: str = "unknown",
    axes: ArrayLike | None = None,
) -> np.ndarray:
    """Draw a few series of many, each on its own axes, with any forecasts of them.

    Parameters
    ----------
    history : Series indexed by keys and time, or frame of keys, times and values
        The series.
    forecast : Series or DataFrame, optional
        What ``forecast``, ``forecast_interval`` or ``forecast_quantiles`` returned.
    actual : like ``history``, optional
        The values that came true, to draw beside the forecast.
    series : int or list, default=6
        The ids to draw; or how many, spread evenly from the largest series to the smallest.
    series_id : str or list of str, optional
        The key columns of a frame, if there is no forecast to name them.
    last : int, "auto" or "all", default="auto"
        The rows of history to show, as for :func:`plot_forecast`. With no forecast, ``"auto"``
        is all of them.
    missing_rows : {"unknown", "zero"}, default="unknown"
        Whether an absent row of the history is a break in the line, or 0 as in a table of sales.
    axes : array of Axes, optional
        One for each series. None makes a figure.

    Returns
    -------
    ndarray of Axes, with one dimension

    Examples
    --------
    >>> import pandas as pd
    >>> from skts.datasets import load_co2, load_sunspots
    >>> from skts.plotting import plot_panel
    >>> panel = pd.concat({"sunspots": load_sunspots(), "CO2": load_co2()})
    >>> [ax.get_title() for ax in plot_panel(panel)]
    ['CO2', 'sunspots']
    """
    if isinstance(forecast, pd.DataFrame) and isinstance(history, pd.DataFrame):
        targets = forecast.columns.unique(0)
        if len(targets) > 1 and targets.isin(history.columns).all():  # Each is drawn as a series.
            history, forecast = _by_target(history, targets), _by_target(forecast, targets)
            actual = None if actual is None else _by_target(pd.DataFrame(actual), targets)
    is_keyed = isinstance(getattr(forecast, "index", None), pd.MultiIndex)
    if not is_keyed and (forecast is not None or actual is not None):
        raise ValueError("forecast must be that of many series, indexed by their keys and time.")
    names = forecast.index.names[:-1] if is_keyed else key_names(series_id)
    keys, values = split_keys(history, names)
    if keys is None:
        raise ValueError(
            "history must hold many series. Name its key columns with series_id, or index it by "
            "keys and time."
        )
    if pd.api.types.is_integer(series):
        count = check_int("series", series, 1, _MAX_SERIES)
        series = _ids_across_sizes(*(split_keys(forecast) if is_keyed else (keys, values)), count)
    series = [series] if isinstance(series, tuple) else as_list(series)
    check_int("The number of series", len(series), 1, _MAX_SERIES)
    check_choice("missing_rows", missing_rows, ("unknown", "zero"))
    times = read_times(values)
    grid = grid_of(times)
    drawn: list[tuple[pd.Series, pd.DataFrame | None, TableLike]] = []  # History, forecast, actual.
    for one in series:
        y = read_values(choose_values(keys, values, one), "history")
        y = with_zeros(y, times, ahead=False) if missing_rows == "zero" else y
        ahead = read_forecast(forecast, one) if is_keyed else None
        later = choose_values(*split_keys(actual, names), one)
        if ahead is not None:
            drawn.append((recent(y, last, ahead.index), ahead, later))
        else:
            shown = len(y) if last in ("auto", "all") else check_int("last", last, 1, MAX_CELLS)
            drawn.append((y.iloc[-shown:], None, None))

    is_own_figure, n_columns = axes is None, 1 if len(series) < 4 else 2 if len(series) < 13 else 4
    axes = canvas.get_grid(axes, len(series), n_columns, "series")
    for ax, one, (y, ahead, later) in zip(axes, series, drawn):
        if ahead is None:
            draw_series(ax, y, grid, lw=1.2)
        else:
            plot_forecast(pd.concat({0: ahead}), y, later, last="all", ax=ax)
            ax.get_legend().set_visible(ax is axes[0] and not is_own_figure)
        canvas.finish(ax, y.index if ahead is None else ahead.index, one)
    if is_keyed and is_own_figure:
        entries = axes[0].get_legend_handles_labels()
        axes[0].figure.legend(*entries, loc="outside lower center", ncols=7, frameon=False)
    return axes


def _by_target(table: pd.DataFrame, targets: pd.Index) -> pd.DataFrame:
    return pd.concat({name: table[name] for name in targets}, names=["target"])


def _ids_across_sizes(keys: pd.DataFrame, values: pd.DataFrame, count: int) -> list[Hashable]:
    """The ids of ``count`` series, at even ranks of their mean size."""
    numbers = pd.DataFrame(values).select_dtypes("number").abs().mean(axis=1).to_numpy()
    groups = pd.Series(numbers).groupby([keys[key] for key in keys], observed=True, sort=False)
    ranked = groups.mean().sort_values(ascending=False, kind="stable").index.to_frame(index=False)
    ranks = np.linspace(0, len(ranked) - 1, count).round().astype(int)
    return ids_of(ranked.iloc[np.unique(ranks)])
