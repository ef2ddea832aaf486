"""The inside of a fitted model: a network's training, and the pyramid's table."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline

from skts.forecasters.pyramid import Extrapolation
from skts.plotting import canvas
from skts.plotting.canvas import Axes
from skts.validation import check_choice, check_int

_CUBIC_POINTS = 4
"""A row extends its level of the table by a cubic through this many last entries."""


def plot_training(
    model: BaseEstimator | Mapping[str, list[float]],
    *,
    metric: str = "loss",
    ax: Axes | None = None,
) -> Axes:
    """Draw a network's training and validation curves, and mark the best epoch.

    Parameters
    ----------
    model : fitted network, or dict
        The network, a pipeline, forecaster or search that ends in one, or its ``history_``.
    metric : {"loss", "mse", "rmse", "mape"}, default="loss"
        The curve. The axis is logarithmic if the values span more than a factor of 20.
    ax : Axes, optional
        Where to draw. None makes a figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from skts.plotting import plot_training
    >>> ax = plot_training({"loss": [9, 4, 2], "val_loss": [8, 5, 6]})
    >>> ax.get_legend_handles_labels()[1]
    ['training', 'validation', 'least validation loss: epoch 2']
    """
    is_dict = isinstance(model, Mapping)
    history = model if is_dict else _find_inner(model, "history_", "network").history_
    check_choice("metric", metric, [name for name in history if not name.startswith("val_")])
    keys = {"training": metric, "validation": f"val_{metric}"}
    curves = {name: np.asarray(history[key], float) for name, key in keys.items() if key in history}

    ax = canvas.get_axes(ax, 6)
    for name, curve in curves.items():
        canvas.draw_line(ax, np.arange(1, len(curve) + 1), curve, label=name)
    if np.isfinite(losses := history.get("val_loss", [])).any():
        best = int(np.nanargmin(losses)) + 1
        label = f"least validation loss: epoch {best}"
        ax.axvline(best, color=canvas.GREY, linestyle="--", linewidth=1, label=label)
    values = np.concatenate(list(curves.values()))
    if 0 < 20 * np.fmin.reduce(values, initial=np.inf) < np.fmax.reduce(values, initial=0):
        ax.set_yscale("log")
    ax.set(xlabel="epoch", ylabel=canvas.plain_text(metric))
    return canvas.finish(ax, pd.RangeIndex(0), legend=True)


def plot_pyramid(
    model: BaseEstimator | Extrapolation, *, last: int = 10, ax: Axes | None = None
) -> Axes:
    """Draw the pyramid's difference table, each row's forecast, and the chosen row.

    Row k extends level k - 2. Its four entries are shaded darkly, and those that are added on the
    way back to the series lightly.

    Parameters
    ----------
    model : fitted PyramidalExtrapolator, or Extrapolation
        The model, a forecaster or search that ends in one, or what ``extrapolate`` returned.
    last : int, default=10
        The latest points to show, or as many as the chosen row reaches back.
    ax : Axes, optional
        Where to draw. None makes a figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from skts import PyramidalExtrapolator
    >>> from skts.datasets import load_covid_ukraine
    >>> from skts.plotting import plot_pyramid
    >>> model = PyramidalExtrapolator().fit(None, load_covid_ukraine()[:21])
    >>> plot_pyramid(model).get_title("left")
    'Row 2 forecasts 4,675 (reason: beta)'
    """
    if isinstance(model, Extrapolation):
        table, candidates, row, reason = model.table, model.candidates, model.row, model.reason
    else:
        model = _find_inner(model, "table_", "PyramidalExtrapolator")
        table, candidates, row, reason = model.table_, model.candidates_, model.row_, model.reason_
    last = max(check_int("last", last, _CUBIC_POINTS), (row or 2) + _CUBIC_POINTS - 2)
    table = table.iloc[:, -last:]
    table = table[table.notna().sum(axis=1) >= _CUBIC_POINTS]
    candidates = candidates.iloc[: len(table)]

    longest = max(len(canvas.format_number(value, 5)) for value in table.to_numpy().flat)
    width = 1 + 0.085 * max(longest, 7) * (table.shape[1] + 3)
    ax = canvas.get_axes(ax, width, 1.1 + 0.32 * len(table))
    _draw_table(ax, table, candidates, row)
    if row is None:
        title = "No row is trusted, so the fallback forecasts"
    else:
        forecast = canvas.format_number(candidates.loc[row, "forecast"], 5)
        why = "" if reason == "row" else f" (reason: {reason})"
        title = f"Row {row} forecasts {forecast}{why}"
    ax.set_title(title, loc="left", fontsize="medium")
    return ax


def _find_inner(model: BaseEstimator, attribute: str, what: str) -> BaseEstimator:
    """The estimator with ``attribute``, inside any search, forecaster or pipeline."""
    inner = model
    while inner is not None and not hasattr(inner, attribute):
        if isinstance(inner, Pipeline):
            inner = inner[-1]
        else:
            inner = getattr(inner, "best_estimator_", getattr(inner, "estimator_", None))
    if inner is None:
        raise ValueError(
            f"model must be a fitted {what}, or end in one; got {type(model).__name__}. Has it "
            "been fitted? For many series, give the model of one."
        )
    return inner


def _draw_table(ax: Axes, table: pd.DataFrame, candidates: pd.DataFrame, row: int | None) -> None:
    """A cell at (point, level) for each entry, and each row's figures to the right."""
    width, chosen = table.shape[1], -1 if row is None else row - 2
    sides = {width + 0.4: "forecast", width + 1.6: "beta"}
    for level, entries in enumerate(table.to_numpy()):
        points = np.flatnonzero(~np.isnan(entries))
        cells = dict(zip(points, entries[points]))
        cells |= {x: candidates[name].iloc[level] for x, name in sides.items()}
        weight = "bold" if level == chosen else "normal"
        for x, value in cells.items():
            text = canvas.format_number(value, 5 if x <= min(sides) else 3)
            ax.text(x, level, text, ha="center", va="center", fontsize="small", weight=weight)
        _shade(ax, level, points, canvas.GREY, 0.12)
        if level == chosen:
            _shade(ax, level, [*points[-_CUBIC_POINTS:], *sides], "C0", 0.45)
        elif level < chosen:
            _shade(ax, level, points[-2:-1], "C0", 0.2)
    labels = [*_point_labels(table.columns), "forecast", "distance\n(beta)"]
    ax.set_xticks([*range(width), *sides], labels, fontsize="small")
    ax.set_yticks(range(len(table)), [f"row {k}" for k in candidates.index], fontsize="small")
    ax.set(xlim=(-0.5, width + 2.2), ylim=(len(table) - 0.5, -0.5))
    ax.tick_params(length=0, labeltop=True, labelbottom=False)
    ax.spines[:].set_visible(False)
    ax.grid(False)


def _shade(ax: Axes, level: int, points: ArrayLike, colour: str, alpha: float) -> None:
    ax.bar(points, 0.88, 0.96, level - 0.44, color=colour, alpha=alpha, linewidth=0)


def _point_labels(points: pd.Index) -> list[str]:
    """Labels short enough for a cell; times take two lines."""
    if isinstance(points, pd.DatetimeIndex):
        whole_days = (points == points.normalize()).all()
        seconds = ":%S" if points.second.to_numpy().any() else ""
        return points.strftime("%b %d\n%Y" if whole_days else f"%H:%M{seconds}\n%b %d").tolist()
    if points.dtype.kind == "f":
        return [f"{point:g}" for point in points]
    return [canvas.plain_text(point).replace(" ", "\n").replace("/", "\n") for point in points]
