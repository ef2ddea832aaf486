"""What the plots share: figures, plain text, legends, and lines of any length."""

from __future__ import annotations

from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis
    from matplotlib.lines import Line2D
    from matplotlib.typing import ColorType

GREY = "0.55"
"""For context, such as the history. It shows on light and dark backgrounds."""

_BUCKETS = 2000
"""A long line is cut into this many stretches, which is more than the pixels across a figure."""


def pyplot() -> ModuleType:
    """Import ``matplotlib.pyplot``, or say how to get it."""
    try:
        import matplotlib.pyplot as plt
    except ImportError as error:
        raise ImportError(
            "skts.plotting needs matplotlib, which the plot extra installs. In a clone of skts, "
            'run: pip install ".[plot]"'
        ) from error
    return plt


def text_colour() -> ColorType:
    """The colour of text in the user's style."""
    return pyplot().rcParams["text.color"]


def get_axes(ax: Axes | None, width: float = 8, height: float = 3.6) -> Axes:
    """The user's axes, or those of a new figure. Call it after the input has been checked."""
    plt = pyplot()
    if ax is None:
        return apply_style(plt.subplots(figsize=(width, height), layout="constrained")[1])
    if not isinstance(ax, plt.Axes):
        raise ValueError(f"ax must be one matplotlib Axes, got {type(ax).__name__}.")
    return ax


def apply_style(ax: Axes) -> Axes:
    """Style axes that skts has made. The user's own keep their style."""
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(axis="y", alpha=0.25)
    ax.set_axisbelow(True)
    return ax


def plain_text(name: object, width: int = 48) -> str:
    """A user's name as one short line, which matplotlib will not read as mathematics."""
    text = " ".join(str(name).split())
    text = text if len(text) <= width else text[: width - 1] + "…"
    return text.replace("$", r"\$") if pyplot().rcParams["text.parse_math"] else text


def legend_label(name: object) -> str:
    """As ``plain_text``; a legend would skip a label that begins with an underscore."""
    text = plain_text(name)
    return f" {text}" if text.startswith("_") else text


def add_legend(ax: Axes) -> None:
    """List all that is labelled on the axes, where it hides the least."""
    for text in ax.legend(loc="best", fontsize="small", edgecolor="none").get_texts():
        text.set_text(text.get_text().lstrip())


def whole_ticks(axis: Axis) -> None:
    """Put ticks at whole numbers only."""
    locator = pyplot().MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True, min_n_ticks=1)
    axis.set_major_locator(locator)


def format_number(value: float, digits: int = 3) -> str:
    """A number in at most ten characters, to ``digits`` significant digits or to a whole number."""
    if 10 ** (digits - 1) <= abs(value) < 1e7:
        return f"{value:,.0f}"
    return f"{value:,.{digits if 0.01 <= abs(value) < 1e7 else 3}g}"


def positions(index: pd.Index) -> np.ndarray:
    """Times or labels as matplotlib takes them; zoned times in UTC."""
    if isinstance(index, pd.PeriodIndex):
        index = index.to_timestamp()
    return (index.tz_convert(None) if getattr(index, "tz", None) else index).to_numpy()


def label_times(ax: Axes, index: pd.Index) -> None:
    """Label the x axis with short dates in the zone of ``index``, or with whole numbers."""
    from matplotlib import dates

    if index.dtype.kind in "iu":
        whole_ticks(ax.xaxis)
    elif isinstance(ax.xaxis.get_major_locator(), dates.AutoDateLocator):  # Not if pandas drew.
        zone = getattr(index, "tz", None) or "UTC"
        locator = dates.AutoDateLocator(zone, minticks=3, maxticks=9)
        ax.xaxis.set_major_locator(locator)
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator, zone))


def draw_line(ax: Axes, x: np.ndarray, y: np.ndarray, **style: Any) -> Line2D:
    """Draw a line that breaks at NaN, with a dot for each value that has no neighbour."""
    rows = _decimated_rows(x, y, y)
    x, y = _on_axis(ax, x[rows]), y[rows]
    if (alone := _isolated(y)).any():
        style = {"marker": "o", "markersize": 3, "markevery": alone} | style
    return ax.plot(x, y, **style)[0]


def draw_band(ax: Axes, x: np.ndarray, lower: np.ndarray, upper: np.ndarray, **style: Any) -> None:
    """Shade an interval; where it is one step wide, as a bar."""
    rows = _decimated_rows(x, lower, upper)
    x, lower, upper = _on_axis(ax, x[rows]), lower[rows], upper[rows]
    ax.fill_between(x, lower, upper, linewidth=0, **style)
    if (alone := _isolated(lower)).any():
        ax.vlines(
            x[alone], lower[alone], upper[alone], style["color"], alpha=style["alpha"], linewidth=6
        )


def is_from_pandas(ax: Axes | None) -> bool:
    """Whether ``Series.plot`` has made the x axis one of periods."""
    return hasattr(ax, "freq")


def _on_axis(ax: Axes, x: np.ndarray) -> np.ndarray:
    """``x`` in the units of axes that pandas made. Given times, matplotlib would misplace them."""
    return np.asarray(ax.convert_xunits(x)) if is_from_pandas(ax) else x


def _isolated(values: np.ndarray) -> np.ndarray:
    known = np.pad(~np.isnan(values), 1)
    return known[1:-1] & ~known[:-2] & ~known[2:]


def _decimated_rows(x: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray | slice:
    """The rows that are enough to draw a long line: its ends, and each stretch's extremes."""
    if len(low) <= 10 * _BUCKETS:
        return slice(None)
    width = -(-len(low) // _BUCKETS)
    holes = np.flatnonzero(np.diff(x) > (x[-1] - x[0]) / _BUCKETS)  # Those wide enough to see.
    rows = [np.array([0, len(low) - 1]), holes, holes + 1]
    for values in low, -high:
        values = np.where(np.isnan(values), np.inf, values)
        values = np.pad(values, (0, -len(low) % width), constant_values=np.inf)
        rows.append(values.reshape(-1, width).argmin(axis=1) + np.arange(0, len(low), width))
    return np.unique(np.concatenate(rows))
