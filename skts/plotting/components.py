"""Why a forecast is what it is: its components, and the effects that a model has learned."""

import re
from collections.abc import Hashable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from skts.plotting import canvas
from skts.plotting.data import draw_series, read_values
from skts.plotting.keys import choose_series

_MOST_CYCLES, _CYCLES_SHOWN = 20, 4
_MOST_BARS = 12


def plot_components(
    components: pd.DataFrame, *, series: Hashable = None, axes: ArrayLike | None = None
) -> np.ndarray:
    """Draw each component of a forecast that is not 0 throughout, in the units of the series.

    Of a season that repeats many times, only the last few cycles are shown.

    Parameters
    ----------
    components : DataFrame
        What ``forecast_components`` or ``predict_components`` returned, or a difference of two.
    series : optional
        For many series, the id of the one to draw: a tuple, if there are several keys.
    axes : array of Axes, optional
        One for each component. None makes a figure.

    Returns
    -------
    ndarray of Axes, with one dimension

    Examples
    --------
    >>> from skts import ETSForecaster
    >>> from skts.datasets import load_co2
    >>> from skts.plotting import plot_components
    >>> components = ETSForecaster().fit(None, load_co2()).forecast_components(24)
    >>> [ax.get_title() for ax in plot_components(components)]
    ['level', 'season_12']
    """
    if not isinstance(components, pd.DataFrame) or "level" not in components:
        raise ValueError(
            "components must be what forecast_components or predict_components gives. "
            "Of several targets, select one."
        )
    frame = choose_series(components, series).sort_index()
    if frame.drop(columns="level").head(2).any(axis=1).tolist() == [False, True]:
        frame = frame.iloc[1:]  # A series' first value is not split, so it is no level.
    parts = {x: read_values(own, x) for x, own in frame.items() if x == "level" or own.any()}
    axes = canvas.get_grid(axes, len(parts), 1 if len(parts) < 4 else 2, "component")
    for ax, (name, part) in zip(axes, parts.items()):
        season = re.fullmatch(r"season_(\d+(\.\d+)?)", str(name))
        if season and len(part) > _MOST_CYCLES * (period := round(float(season[1]))):
            name, part = f"{name}, last {_CYCLES_SHOWN} cycles", part.tail(_CYCLES_SHOWN * period)
        draw_series(ax, part, lw=1.2)
        canvas.finish(ax, part.index, name)
    return axes


def plot_effects(
    effects: pd.DataFrame, *, series: Hashable = None, axes: ArrayLike | None = None
) -> np.ndarray:
    """Draw each covariate's curve, and the largest holidays, with their intervals.

    Parameters
    ----------
    effects : DataFrame
        What :func:`~skts.learned_effects` returned, or some of its rows.
    series : optional
        For many series, the id of the one to draw: a tuple, if there are several keys.
    axes : array of Axes, optional
        One for each effect. None makes a figure.

    Returns
    -------
    ndarray of Axes, with one dimension

    Examples
    --------
    >>> from skts import StructuralForecaster, learned_effects
    >>> from skts.plotting import plot_effects
    >>> model = StructuralForecaster().fit([[1], [3], [2], [4]] * 9, [9, 5, 7, 4] * 9)
    >>> len(plot_effects(learned_effects(model)))
    1
    """
    if not isinstance(effects, pd.DataFrame) or effects.empty or "estimate" not in effects:
        raise ValueError("effects must be the table of a model with covariates or holidays.")
    groups = choose_series(effects, series).groupby(level=0, sort=False)
    axes = canvas.get_grid(axes, len(groups), 1 if len(groups) < 3 else 2, "effect", 2.8)
    for ax, (name, rows) in zip(axes, groups):
        is_curve = len(rows) > _MOST_BARS and all(isinstance(x, float) for x in rows["value"])
        if not is_curve:
            rows = rows.sort_values("estimate", key=abs).tail(_MOST_BARS).sort_values("estimate")
        estimate, lower, upper = rows[["estimate", "lower", "upper"]].to_numpy(float).T
        if is_curve:
            x = rows["value"].to_numpy(float)
            colour = canvas.draw_line(ax, x, estimate, lw=1.7)
            canvas.draw_band(ax, x, lower, upper, color=colour, alpha=0.22)
        else:
            ax.barh(range(len(rows)), estimate, 0.68, xerr=[estimate - lower, upper - estimate])
            labels = [canvas.plain_text(x, 28).removesuffix(".0") for x in rows["value"]]
            ax.set_yticks(range(len(rows)), labels, fontsize="small")
            ax.locator_params("x", nbins=5)  # Long names leave little room for the numbers.
        ax.set_title(canvas.plain_text(name), fontsize="medium")
    return axes
