"""How large the errors of backtests are."""

from collections.abc import Hashable, Mapping

import numpy as np
import pandas as pd

from skts.evaluation import losses
from skts.plotting import canvas
from skts.plotting.canvas import Axes
from skts.plotting.data import Forecasts, by_name, read_backtest
from skts.plotting.keys import choose_series
from skts.validation import check_choice

_TITLES = {"mape": "MAPE (%)", "smape": "sMAPE (%)"}
_OFF_SCALE = 5
"""A bar this many times the baseline's is cut short, so that it does not flatten the others."""


def plot_error_by_step(
    results: Forecasts, *, metric: str = "mae", series: Hashable = None, ax: Axes | None = None
) -> Axes:
    """Draw how the error of a backtest grows with the step ahead.

    Parameters
    ----------
    results : DataFrame, or dict of them
        What :func:`~skts.backtest` returned. A dict's keys go in the legend.
    metric : {"mae", "mse", "rmse", "mape", "smape", "bias"}, default="mae"
        The error. Missing values are skipped.
    series : optional
        For many series, the id of one: a tuple, if there are several keys. None pools them all.
    ax : Axes, optional
        Where to draw. None makes a figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from skts import NaiveForecaster, backtest
    >>> from skts.plotting import plot_error_by_step
    >>> results = backtest(NaiveForecaster(), None, range(20), horizon=3)
    >>> plot_error_by_step(results).lines[0].get_ydata().tolist()
    [1.0, 2.0, 3.0]
    """
    check_choice("metric", metric, [x for x in losses.NAMES if x not in losses.SCALED_NAMES])
    curves = {name: _by_step(one, metric, series) for name, one in by_name(results, "").items()}
    ax = canvas.get_axes(ax, 6)
    for name, curve in curves.items():
        style = {"marker": "o", "markersize": 4} if len(curve) <= 50 else {}
        label = canvas.legend_label(name)
        canvas.draw_line(ax, curve.index.to_numpy(), curve.to_numpy(), label=label, **style)
    ax.set(xlabel="steps ahead", ylabel=_title(metric))
    ax.update_datalim([(curve.index[0], 0)])
    if metric != "bias":
        ax.lines[-1].sticky_edges.y.append(0)
    ax.autoscale_view()
    return canvas.finish(ax, curve.index, series, legend=isinstance(results, Mapping))


def plot_leaderboard(
    board: pd.DataFrame, *, metric: str | None = None, ax: Axes | None = None
) -> Axes:
    """Draw a leaderboard as bars, the best on top and failed models last.

    Baselines are grey, and a dashed line marks the better one. A star marks a significant lead.

    Parameters
    ----------
    board : DataFrame
        What :func:`~skts.compare` returned, or some of its rows.
    metric : str, optional
        The column to draw, such as ``"mase"`` or ``"seconds"``; of ``"bias"``, its size. None is
        the one that ranked the board, and only it gets stars.
    ax : Axes, optional
        Where to draw. None makes a figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from skts import NaiveForecaster, compare
    >>> from skts.plotting import plot_leaderboard
    >>> board = compare({"mean": NaiveForecaster("mean")}, None, range(20), horizon=2)
    >>> [label.get_text() for label in plot_leaderboard(board).get_yticklabels()]
    ['naive', 'mean']
    """
    needed = {"status", "significant", "error"}
    if not isinstance(board, pd.DataFrame) or board.empty or not needed <= set(board.columns):
        raise ValueError("board must be the frame that compare returns, or some of its rows.")
    ranked_by = board.attrs.get("metric")
    metric = (ranked_by or "mae") if metric is None else metric
    check_choice("metric", metric, [x for x in board.select_dtypes(float) if x != "p_value"])
    scores = board[metric].where(board["status"] != "failed").abs().to_numpy(float) * _unit(metric)
    order = np.argsort(scores, kind="stable")
    board, scores = board.iloc[order], scores[order]
    is_baseline = (board["status"] == "baseline").to_numpy()
    starred = board["significant"].to_numpy(bool) & (metric == ranked_by)
    reference = np.fmin.reduce(scores[is_baseline], initial=np.nan)
    widths = _widths(scores, np.nan if metric == "seconds" else reference, is_baseline)

    ax = canvas.get_axes(ax, 7, min(0.9 + 0.34 * len(board), 40))
    rows = np.arange(len(board))
    bars = ax.barh(rows, widths, 0.68, color=np.where(is_baseline, canvas.GREY, "C0").tolist())
    if np.isfinite(reference):
        ax.axvline(reference, color=canvas.GREY, linestyle="--", linewidth=1, zorder=0.9)
    texts, failed = list(map(_score_text, scores, widths, starred)), board["status"] == "failed"
    box = {"facecolor": ax.get_facecolor(), "linewidth": 0, "pad": 1}
    labels = ax.bar_label(bars, texts, padding=4, fontsize="small", bbox=box)
    for row in np.flatnonzero(failed):
        labels[row].set(text=canvas.plain_text(f"failed: {board['error'].iloc[row]}", 70), c="C3")
    ax.set_yticks(rows, [canvas.plain_text(name, 32) for name in board.index])
    ax.set(xlim=(0, 1.22 * widths.max() or 1), ylim=(len(board) - 0.4, -0.6))
    note = "   (* significantly ahead of the baseline)" if starred.any() else ""
    ax.set_xlabel(_title(metric) + note)
    ax.tick_params(axis="y", length=0)
    ax.yaxis.grid(False)
    return ax


def _title(metric: str) -> str:
    """A column such as "mae total" holds a metric at one level of a hierarchy."""
    name, _, level = metric.partition(" ")
    title = _TITLES.get(name, name if name in ("seconds", "bias", "pinball") else name.upper())
    return canvas.plain_text(f"{title} {level}")


def _unit(metric: str) -> int:
    return 100 if metric.partition(" ")[0] in _TITLES else 1


def _by_step(results: pd.DataFrame, metric: str, series: Hashable) -> pd.Series:
    results, keys = read_backtest(results)
    if series is not None:
        results = choose_series(results, series, keys)
    results = results.dropna(subset=["y", "forecast"])
    if results.empty:
        raise ValueError("The backtest has no observed value, so there is no error to draw.")
    actual, forecast = results[["y", "forecast"]].to_numpy(float).T
    errors = losses.row_errors(metric, actual, forecast, None)
    if np.isnan(errors).any():
        raise ValueError("MAPE is undefined, since y has zeros. Use metric='mae' or 'smape'.")
    groups = pd.Series(errors).groupby(results["step"].to_numpy())
    return _unit(metric) * groups.agg(lambda some: losses.mean_error(metric, some.to_numpy()))


def _widths(scores: np.ndarray, reference: float, is_baseline: np.ndarray) -> np.ndarray:
    """The length of each bar: none for a missing score, and a limit for one that is off scale."""
    fits = np.isfinite(scores) & (is_baseline | ~(scores > _OFF_SCALE * (reference or np.nan)))
    longest = scores[fits].max(initial=0) or 1
    return np.where(fits, scores, np.where(np.isnan(scores), 0, 1.3 * longest))


def _score_text(score: float, width: float, starred: bool) -> str:
    if np.isnan(score):
        return "undefined"
    notes = " *" * bool(starred) + " (off scale)" * bool(score != width)
    return canvas.format_number(score) + notes
