"""Forecasts over time, beside what happened."""

from collections.abc import Hashable, Mapping, Sequence

import numpy as np
import pandas as pd

from skts.hints import TableLike
from skts.plotting import canvas
from skts.plotting.canvas import Axes
from skts.plotting.data import (
    Forecasts,
    by_name,
    choose_values,
    draw_series,
    grid_of,
    kind_of,
    read_backtest,
    read_values,
    with_zeros,
)
from skts.plotting.keys import (
    choose_series,
    split_keys,
)
from skts.validation import MAX_CELLS, check_choice, check_int

_BOUNDS = ["lower", "upper"]
_MIN_HISTORY, _HORIZONS_OF_HISTORY = 100, 4
_MAX_PATHS = 60
_ONE_BAND, _WHOLE_FAN = 0.22, 0.55
"""The opacity of a band alone, and the most that the bands of a fan add up to."""
_MAX_NAMED_BANDS = 4


def plot_forecast(
    forecast: Forecasts,
    history: TableLike = None,
    actual: TableLike = None,
    *,
    last: int | str = "auto",
    missing_rows: str = "unknown",
    series: Hashable = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw a forecast with its interval or its fan of quantiles, beside what happened.

    Parameters
    ----------
    forecast : Series, DataFrame, or dict of them
        What ``forecast``, ``forecast_interval`` or ``forecast_quantiles`` returned. A dict's keys
        go in the legend.
    history, actual : Series, frame of times and values, or array, optional
        The values before the forecast, and those that came true. Arrays, and the history of a
        ``freq="rows"`` forecast, end where the forecast begins or begin with it.
    last : int, "auto" or "all", default="auto"
        The rows of history to show. ``"auto"`` is four times the horizon, and at least 100.
    missing_rows : {"unknown", "zero"}, default="unknown"
        Whether an absent row of the history is a break in the line, or 0 as in a table of sales.
    series : optional
        For many series, the id of the one to draw: a tuple, if there are several keys.
    ax : Axes, optional
        Where to draw. None makes a figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from skts import NaiveForecaster
    >>> from skts.datasets import load_co2
    >>> from skts.plotting import plot_forecast
    >>> y = load_co2()
    >>> ax = plot_forecast(NaiveForecaster("seasonal").fit(None, y).forecast_interval(24), y)
    >>> ax.get_legend_handles_labels()[1]
    ['history', 'forecast', 'interval']
    """
    given = by_name(forecast, "forecast")
    frames = {name: read_forecast(one, series) for name, one in given.items()}
    index = next(iter(frames.values())).index
    for name, frame in frames.items():
        _check_same_axis(repr(name), frame.index, index)
    first = next(iter(given.values()))
    keys = first.index.names[:-1]
    history = _aligned(choose_values(*split_keys(history, keys), series), "history", index)
    actual = _aligned(choose_values(*split_keys(actual, keys), series), "actual", index)
    check_choice("missing_rows", missing_rows, ("unknown", "zero"))
    if history is not None and missing_rows == "zero":
        history = with_zeros(history, index, ahead=True)
    history = recent(history, last, index)
    grid = grid_of(index) if keys and len(index) > 7 else None

    ax = _time_axes(ax, index)
    if history is not None:
        draw_series(ax, history, grid, color=canvas.GREY, lw=1.2, label="history")
    if actual is not None:
        draw_series(ax, actual, color=canvas.text_colour(), lw=1.2, label="actual")
    if history is not None and actual is not None:
        _connect(ax, history, actual)
    for name, frame in frames.items():
        _draw_forecast(ax, frame.index, frame, name, not isinstance(forecast, Mapping))
    names = [getattr(one, "name", None) for one in (history, actual)]
    names.append(first.name if isinstance(first, pd.Series) else None)
    if (target := next((name for name in names if name is not None), None)) is not None:
        ax.set_ylabel(canvas.plain_text(target))
    return canvas.finish(ax, index, series, legend=True)


def plot_backtest(
    results: pd.DataFrame,
    *,
    step: int | None = None,
    series: Hashable = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the forecasts of a backtest over the actual values.

    Parameters
    ----------
    results : DataFrame
        What :func:`~skts.backtest` returned.
    step : int, optional
        Draw the forecast of this step from every cutoff, as one line. By default whole forecasts
        are drawn, from cutoffs far enough apart that they do not overlap.
    series : optional
        For many series, the id of the one to draw: a tuple, if there are several keys.
    ax : Axes, optional
        Where to draw. None makes a figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from skts import NaiveForecaster, backtest
    >>> from skts.plotting import plot_backtest
    >>> results = backtest(NaiveForecaster(), None, range(20), horizon=3)
    >>> plot_backtest(results).get_legend_handles_labels()[1]
    ['actual', 'forecasts from 3 of 8 cutoffs']
    """
    results, keys = read_backtest(results)
    results = choose_series(results, series, keys)
    if results.duplicated(["cutoff", "step"]).any():
        raise ValueError("results has a forecast twice. Give one backtest, with its key columns.")
    actual = read_values(results.drop_duplicates("time")[["time", "y"]].set_index("time"), "y")
    steps = np.unique(results["step"])
    if step is not None and check_int("step", step) not in steps:
        raise ValueError(f"The backtest has steps {steps[0]} to {steps[-1]}; got step={step}.")

    ax = _time_axes(ax, actual.index)
    draw_series(ax, actual, color=canvas.text_colour(), lw=1, label="actual")
    if step is None and len(steps) > 1:
        _draw_paths(ax, results)
    else:
        step = steps[0] if step is None else step
        rows = results[results["step"] == step].sort_values("time")
        _draw_forecast(ax, pd.Index(rows["time"]), rows, f"forecast of step {step}", True)
    return canvas.finish(ax, actual.index, series, legend=True)


def plot_anomalies(
    scores: pd.DataFrame,
    threshold: float = 0.001,
    *,
    series: Hashable = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw new values over their forecasts, and mark the anomalies.

    Parameters
    ----------
    scores : DataFrame
        What ``score_anomalies`` returned.
    threshold : float, default=0.001
        The p-value below which a value is marked.
    series : optional
        For many series, the id of the one to draw: a tuple, if there are several keys.
    ax : Axes, optional
        Where to draw. None makes a figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from skts import NaiveForecaster
    >>> from skts.plotting import plot_anomalies
    >>> scores = NaiveForecaster().fit(None, [9, 10] * 50).score_anomalies(None, [9, 30, 10])
    >>> plot_anomalies(scores).get_legend_handles_labels()[1]
    ['actual', 'forecast', 'p < 0.001']
    """
    names = ["y", "forecast", "p_value"]
    if not isinstance(scores, pd.DataFrame) or not set(names) <= set(scores):
        raise ValueError("scores must be what score_anomalies returns, for one target.")
    if not (isinstance(threshold, float) and 0 < threshold < 1):
        raise ValueError(f"threshold must be a p-value between 0 and 1, got {threshold!r}.")
    scores = choose_series(scores, series)
    actual, forecast, p_values = (read_values(scores[name], "scores") for name in names)
    ax = _time_axes(ax, actual.index)
    draw_series(ax, actual, color=canvas.text_colour(), lw=1, label="actual")
    draw_series(ax, forecast, lw=1, label="forecast")
    marked, label = actual.where(p_values < threshold), f"p < {threshold:g}"
    draw_series(ax, marked, ls="", marker="o", markevery=None, color="tab:red", label=label)
    return canvas.finish(ax, actual.index, series, legend=True)


def read_forecast(forecast: pd.Series | pd.DataFrame, series: Hashable) -> pd.DataFrame:
    """The forecast, bounds and quantiles of one series, in time order."""
    if isinstance(forecast, pd.Series):
        forecast = forecast.to_frame("forecast")
    columns = _value_columns(forecast) if isinstance(forecast, pd.DataFrame) else []
    if set(columns) <= set(_BOUNDS) or "cutoff" in forecast:
        raise ValueError(
            "forecast must be what forecast, forecast_interval or forecast_quantiles returns. Give "
            "predictions their times with pd.Series(values, index); for a backtest, use "
            "plot_backtest. Of several targets, select one, or use plot_panel."
        )
    forecast = choose_series(forecast, series)
    return pd.DataFrame({name: read_values(forecast[name], "forecast") for name in columns})


def _levels(frame: pd.DataFrame) -> list[float]:
    return sorted(name for name in frame.columns if isinstance(name, float) and 0 < name < 1)


def _value_columns(frame: pd.DataFrame) -> list[str | float]:
    return [*(name for name in ("forecast", *_BOUNDS) if name in frame), *_levels(frame)]


def _aligned(data: TableLike, name: str, index: pd.Index) -> pd.Series | None:
    """The history or the actual values, on the axis of a forecast with this index."""
    if data is None:
        return None
    y = read_values(data, name)
    is_array = not isinstance(data, pd.Series | pd.DataFrame)
    if kind_of(index) == "no times" and (is_array or kind_of(y.index) != "no times"):
        stride = index[1] - index[0] if len(index) > 1 else 1
        return y.set_axis(index[0] + stride * (np.arange(len(y)) - len(y) * (name == "history")))
    _check_same_axis(name, y.index, index)
    return y


def recent(history: pd.Series | None, last: int | str, index: pd.Index) -> pd.Series | None:
    """The history from ``last`` rows before a forecast with this index."""
    words = {"auto": max(_MIN_HISTORY, _HORIZONS_OF_HISTORY * len(index)), "all": MAX_CELLS}
    last = words.get(last, last) if isinstance(last, str) else last
    last = check_int('Unless it is "auto" or "all", last', last, 1, MAX_CELLS)
    if history is None:
        return None
    before = np.count_nonzero(canvas.positions(history.index) < canvas.positions(index[:1]))
    return history.iloc[max(before - last, 0) :]


def _connect(ax: Axes, history: pd.Series, actual: pd.Series) -> None:
    """Draw a line from the history's last value to the first actual one, if no hole is between."""
    x = np.append(canvas.positions(history.index[-7:]), canvas.positions(actual.index[:1]))
    spacings = np.diff(x[:-1])  # A step may be as long as a weekend, but no longer.
    if len(spacings) and x[-2] < x[-1] <= x[-2] + min(spacings.max(), 3 * spacings.min()):
        ends = np.array([history.iloc[-1], actual.iloc[0]])
        canvas.draw_line(ax, x[-2:], ends, color=canvas.GREY, lw=1.2)


def _check_same_axis(name: str, own: pd.Index, index: pd.Index) -> None:
    if kind_of(own) != kind_of(index):
        raise ValueError(
            f"{name} has {kind_of(own)}, but the forecast has {kind_of(index)}. Index it as the "
            "forecast is, with set_index or tz_localize."
        )


def _draw_forecast(
    ax: Axes, times: pd.Index, frame: pd.DataFrame, name: object, label_bands: bool
) -> str:
    """Draw a line, and a band for each pair of quantiles, the widest first; return the colour."""
    x, levels = canvas.positions(times), _levels(frame)
    centre = "forecast" if "forecast" in frame else 0.5 if 0.5 in levels else None
    values = np.full(len(x), np.nan) if centre is None else frame[centre].to_numpy(float)
    label = canvas.legend_label("median" if label_bands and centre == 0.5 else name)
    label = "" if label_bands and centre is None else label
    colour = canvas.draw_line(ax, x, values, lw=1.7, label=label)
    below, above = [q for q in levels if q < 0.5], [q for q in levels[::-1] if q > 0.5]
    bands: dict[str, Sequence[str | float]] = {}
    bands |= {"interval": _BOUNDS} if set(_BOUNDS) <= set(frame.columns) else {}
    bands |= {" to ".join(map(_percent, pair)): list(pair) for pair in zip(below, above)}
    alpha = min(_ONE_BAND, 1 - (1 - _WHOLE_FAN) ** (1 / max(len(bands), 1)))
    for at, (label, ends) in enumerate(bands.items()):
        canvas.draw_band(ax, x, *frame[ends].to_numpy(float).T, color=colour, alpha=alpha)
        if label_bands and (len(bands) <= _MAX_NAMED_BANDS or at in (0, len(bands) - 1)):
            # The legend shows the shade that a band has on top of the wider ones.
            shade = 1 - (1 - alpha) ** (at + 1)
            ax.fill([], [], label=label, color=colour, alpha=shade, linewidth=0)
    for level in below[len(above) :] + above[len(below) :]:
        style = {"color": colour, "lw": 1, "ls": "--", "label": _percent(level) * label_bands}
        canvas.draw_line(ax, x, frame[level].to_numpy(float), **style)
    return colour


def _percent(level: float) -> str:
    return f"{100 * level:.4g}%"


def _draw_paths(ax: Axes, results: pd.DataFrame) -> None:
    """Whole forecasts, each from a dot at its first step, as one line with breaks."""
    spans = results.groupby("cutoff")["time"].agg(["min", "max"])
    starts, ends = (canvas.positions(pd.Index(spans[end])) for end in ("min", "max"))
    overlap = (starts.searchsorted(ends, "right") - np.arange(len(spans))).max()
    cutoffs = spans.index[:: max(overlap, -(-len(spans) // _MAX_PATHS))]
    rows = results[results["cutoff"].isin(cutoffs)].sort_values(["cutoff", "step"])
    firsts = np.flatnonzero(~rows["cutoff"].duplicated())
    # Repeat each forecast's first row, and set the first copy to NaN, which breaks the line.
    rows = rows.iloc[np.insert(np.arange(len(rows)), firsts, firsts)].copy()
    is_break = ~rows["cutoff"].duplicated()
    rows.loc[is_break.to_numpy(), _value_columns(rows)] = np.nan
    name = f"forecasts from {len(cutoffs):,} of {len(spans):,} cutoffs"
    colour = _draw_forecast(ax, pd.Index(rows["time"]), rows, name, True)
    dots = rows.iloc[np.flatnonzero(is_break) + 1]
    x = canvas.positions(pd.Index(dots["time"]))
    style = {"linestyle": "", "marker": "o", "markersize": 3.5, "color": colour}
    canvas.draw_line(ax, x, dots["forecast"].to_numpy(float), **style)


def _time_axes(ax: Axes | None, index: pd.Index) -> Axes:
    """Axes that will widen to show the forecast, even after ``Series.plot`` has fixed them."""
    if canvas.is_from_pandas(ax) and kind_of(index) == "zoned times":
        raise ValueError(
            "pandas drew on these axes and dropped the zone. Use plot(x_compat=True), or give "
            "the series as history."
        )
    ax = canvas.get_axes(ax)
    ax.set_autoscalex_on(True)
    return ax
