"""What the plots share: figures, plain text, legends, and lines of any length."""

from collections.abc import Hashable
from types import ModuleType
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

if TYPE_CHECKING:
    from matplotlib.axes import Axes
else:  # matplotlib is loaded only at the first plot.
    Axes = TypeVar("Axes")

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


def text_colour() -> str:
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


def get_grid(
    axes: ArrayLike | None, count: int, n_columns: int, what: str, height: float = 2.2
) -> np.ndarray:
    """``count`` of the user's axes, or those of a new figure."""
    plt = pyplot()
    if axes is not None:
        axes = np.ravel(axes)
        if len(axes) < count or not all(isinstance(ax, plt.Axes) for ax in axes):
            raise ValueError(f"axes must be {count} matplotlib Axes, one for each {what}.")
        return axes[:count]
    n_rows = -(-count // n_columns)
    figure = plt.figure(figsize=(5 + 2.5 * n_columns, height * n_rows), layout="constrained")
    each = (figure.add_subplot(n_rows, n_columns, at + 1) for at in range(count))
    return np.array(list(map(apply_style, each)))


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


def finish(ax: Axes, index: pd.Index, title: Hashable = None, legend: bool = False) -> Axes:
    """Label the x axis, which shows ``index``. The ``title`` may be a series' id."""
    _label_times(ax, index)
    if title is not None:
        name = ", ".join(map(str, title)) if isinstance(title, tuple) else title
        ax.set_title(plain_text(name), fontsize="medium")
    for text in (
        ax.legend(loc="best", fontsize="small", edgecolor="none").get_texts() if legend else ()
    ):
        text.set_text(text.get_text().lstrip())
    return ax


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


def _label_times(ax: Axes, index: pd.Index) -> None:
    """Label the x axis with short dates in the zone of ``index``, or with whole numbers."""
    from matplotlib import dates

    from skts.plotting.date_labels import DateLabels

    if index.dtype.kind in "iu":
        whole = pyplot().MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True, min_n_ticks=1)
        ax.xaxis.set_major_locator(whole)
    elif isinstance(ax.xaxis.get_major_locator(), dates.AutoDateLocator):  # Not if pandas drew.
        zone = getattr(index, "tz", None) or "UTC"
        locator = dates.AutoDateLocator(zone, minticks=3, maxticks=9)
        ax.xaxis.set_major_locator(locator)
        ax.xaxis.set_major_formatter(DateLabels(locator, zone))


def draw_line(ax: Axes, x: np.ndarray, y: np.ndarray, **style: Any) -> str:
    """Draw a line that breaks at NaN, with a dot for each lone value; return its colour."""
    rows = _decimated_rows(x, y, y)
    x, y = _on_axis(ax, x[rows]), y[rows]
    if (alone := _isolated(y)).any():
        style = {"marker": "o", "markersize": 3, "markevery": alone} | style
    return cast(str, ax.plot(x, y, **style)[0].get_color())


def draw_band(ax: Axes, x: np.ndarray, lower: np.ndarray, upper: np.ndarray, **style: Any) -> None:
    """Shade an interval; where it is one step wide, as a bar."""
    rows = _decimated_rows(x, lower, upper)
    x, lower, upper = _on_axis(ax, x[rows]), lower[rows], upper[rows]
    ax.fill_between(x, lower, upper, linewidth=0, **style)
    if (alone := _isolated(lower)).any():
        ax.vlines(x[alone], lower[alone], upper[alone], linewidth=6, **style)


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
