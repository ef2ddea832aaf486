"""One figure of a series: its decomposition, ACF and PACF."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from skts.arrays import on_steps
from skts.clock import Clock, read_rows
from skts.hints import Freq, TableLike
from skts.plotting import canvas
from skts.plotting.canvas import Axes
from skts.plotting.data import read_values
from skts.validation import check_int

_SUBPLOTS = ("series", "remainder", "season", "acf", "pacf")
_SEASONS_SHOWN = 2


def plot_diagnostics(
    y: TableLike,
    *,
    season_length: int | None = None,
    lags: int | None = None,
    freq: Freq = None,
    axes: Mapping[str, Axes] | None = None,
) -> dict[str, Axes]:
    """Draw a series with its trend, season and remainder, and its ACF and PACF.

    The decomposition is the classical additive one: the trend is a centred moving average over one
    season or, with no season, over a tenth of the series.

    Parameters
    ----------
    y : Series, array, or frame of times and values
        One series, such as the data, its differences or a model's residuals.
    season_length : int, optional
        The steps in a season; 1 for none. None takes it from the frequency, if the series holds
        two seasons.
    lags : int, optional
        The last lag, as for :func:`~skts.diagnostics.autocorrelations`. The bands are at 95%.
    freq : str or offset, optional
        The frequency, if it is not the commonest step; ``"rows"`` makes each row a step.
    axes : dict of Axes, optional
        Where to draw any of ``"series"``, ``"remainder"``, ``"season"``, ``"acf"`` and ``"pacf"``,
        as from ``plt.subplot_mosaic``. None makes a figure.

    Returns
    -------
    dict of Axes

    Examples
    --------
    >>> from skts.datasets import load_co2
    >>> from skts.plotting import plot_diagnostics
    >>> list(plot_diagnostics(load_co2()))
    ['series', 'remainder', 'season', 'acf', 'pacf']
    """
    from skts.diagnostics import autocorrelations  # Loads statsmodels.

    correlations = autocorrelations(series := read_values(y, "y"), lags, freq=freq)
    series, season = _on_grid(series, freq, season_length)
    values, x, times = series.to_numpy(), canvas.positions(series.index), series.index
    trend, seasonal = _decompose(values, season)

    axes = _get_subplots(axes, season > 1)
    if ax := axes.get("series"):
        canvas.draw_line(ax, x, values, color=canvas.GREY, linewidth=1)
        canvas.draw_line(ax, x, trend, color="C0", linewidth=1.8)
        canvas.finish(ax, times, f"{'Series' if series.name is None else series.name} and trend")
    if ax := axes.get("remainder"):
        canvas.draw_line(ax, x, values - trend - seasonal, color=canvas.GREY, linewidth=0.8)
        canvas.finish(ax, times, "Remainder")
    if ax := axes.get("season"):
        shown = slice(-_SEASONS_SHOWN * season - 1, None)
        canvas.draw_line(ax, x[shown], seasonal[shown], color="C0", linewidth=1.8)
        canvas.finish(ax, times, f"Season of {season:,} steps" if season > 1 else "No season")
    for name in "acf", "pacf":
        if ax := axes.get(name):
            _draw_correlations(ax, correlations[name], correlations[f"{name}_band"])
            canvas.finish(ax, correlations.index, name.upper())
    return axes


def _on_grid(y: pd.Series, freq: Freq, season_length: int | None) -> tuple[pd.Series, int]:
    """One row for each step from the first observed value to the last, and the season length."""
    clock, steps = Clock.fit(read_rows(None, y), freq)
    if clock.end > len(y):
        values = on_steps(y.to_numpy(), steps, clock.end)
        y = pd.Series(values, clock.grid.keys(np.arange(clock.end)), name=y.name)
    known = np.flatnonzero(y.notna())
    y = y.iloc[known[0] : known[-1] + 1]
    if season_length is None:
        return y, clock.grid.season if len(y) >= 2 * clock.grid.season else 1
    if len(y) < 2 * (season := check_int("season_length", season_length)):
        raise ValueError(
            f"season_length={season} needs at least {2 * season} observations, but y has {len(y)}."
        )
    return y, season


def _decompose(values: np.ndarray, season: int) -> tuple[np.ndarray, np.ndarray]:
    """The trend and the season of each step."""
    unit = np.nanmax(np.abs(values)) or 1
    y = values / unit
    if season == 1:
        window = pd.Series(y).interpolate().rolling(len(y) // 20 * 2 + 3, 1, center=True)
        trend, pattern = window.mean().to_numpy(), np.zeros(1)
    else:
        from skts.seasons.classical import classical  # It loads numba.

        trend, pattern = classical(y, season)
    seasonal = np.resize(pattern - pattern.mean(), len(y))
    return unit * np.where(np.isnan(y), np.nan, trend), unit * seasonal


def _get_subplots(axes: Mapping[str, Axes] | None, has_season: bool) -> dict[str, Axes]:
    if axes is None:
        middle = ["remainder", "season" if has_season else "remainder"]
        layout = [["series", "series"], middle, ["acf", "pacf"]]
        axes = canvas.pyplot().subplot_mosaic(layout, figsize=(8, 6.4), layout="constrained")[1]
        return {name: canvas.apply_style(ax) for name, ax in axes.items()}
    if not isinstance(axes, Mapping) or not axes.keys() & set(_SUBPLOTS):
        raise ValueError(
            f"axes must be a dict with any of the keys {list(_SUBPLOTS)}, as plt.subplot_mosaic "
            "makes."
        )
    return {name: canvas.get_axes(axes[name]) for name in _SUBPLOTS if name in axes}


def _draw_correlations(ax: Axes, values: pd.Series, band: pd.Series) -> None:
    """Stems, in colour where they leave the band."""
    lags, heights = values.index.to_numpy(), values.to_numpy()
    edges, half = np.append(lags, lags[-1] + 1) - 0.5, np.append(band, band.iloc[-1])
    ax.fill_between(edges, -half, half, step="post", color=canvas.GREY, alpha=0.2, linewidth=0)
    colours = ["C0" if outside else canvas.GREY for outside in values.abs() > band]
    ax.vlines(lags, 0, heights, colours, linewidth=1.2)
    if len(lags) <= 60:
        ax.scatter(lags, heights, 10, colours, zorder=3)
    ax.axhline(0, color=canvas.GREY, linewidth=0.8)
    ax.set_xlabel("lag")
