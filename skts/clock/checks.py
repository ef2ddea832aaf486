"""The mistakes that rows can hold, each with an error that names the row and the fix."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from skts.clock.columns import Columns
from skts.clock.frequency import check_labels_are_steps, commonest
from skts.clock.grids import Grid
from skts.clock.keys import in_series
from skts.clock.rows import Rows
from skts.validation import MAX_HORIZON

Where = Callable[[np.intp], str]
"""Names a row by its time and its series."""

_OTHER_TOOLS = (
    " A halving search samples rows at random unless its resource= names a parameter, and "
    "StackingRegressor trains on later rows: use EnsembleForecaster."
)
CHANGED_VALUES = (
    "These rows have integer labels inside the data, but not the values that fit saw there. If "
    "they are the next steps, use reset_index(drop=True) or continue the numbering; to revise "
    "earlier values, index the series by time."
)
PANEL_WITHOUT_TIMES = (
    "Many series need times: give X a datetime column or index (see pd.to_datetime), or an "
    "integer index of steps."
)
SHORT_STRETCH = 10
"""A stretch of up to this many steps with no row is never reported as a mistyped time."""
_LONG_STRETCH = 200
_DATE_LIKE = re.compile(r"\d{1,4}[-/. ]\w{1,9}[-/. ,]+\d{2,4}|\d\d?[-/]\d{4}|[A-Za-z]{3,9}\W+\d{4}")


def check_timeless(rows: Rows, columns: Columns | None = None, takes_text: bool = True) -> None:
    """With no times, refuse text that may be the times, since the rows may be unsorted."""
    if rows.times is not None:
        return
    # Each series would otherwise take its steps from its rows' numbers in the frame.
    if columns and rows.ids is not None and isinstance(rows.table, pd.DataFrame):
        for name in columns.dtypes.keys() - set(rows.keys):
            check_labels_are_steps(np.unique(rows.table[name].dropna()), f"Column {name!r}")
    if isinstance(rows.text_label, tuple):
        raise ValueError(
            f"The index holds {rows.text_label!r}, of several levels. For many series, name their "
            "keys: series_id= on the model, or PipelineForecaster(model, series_id=...). For one, "
            "keep only the times, or use reset_index(drop=True)."
        )
    text = [] if rows.text_label is None else [("The index", rows.text_label)]
    for name, error in columns.text_errors.items() if columns else ():
        first = columns.categories[name][0]  # type: ignore[union-attr]
        if _DATE_LIKE.search(str(first)):
            text.append((f"Column {name!r}", first))
        elif not takes_text:
            raise ValueError(error)
    if text:
        raise ValueError(
            f"{text[0][0]} holds {text[0][1]!r}, which is not an ISO 8601 time or a whole number. "
            "Convert it with pd.to_datetime (give format= or dayfirst=), or, if the rows are "
            "consecutive steps, drop it (for an index: reset_index(drop=True))."
        )


def sorting_order(rows: Rows, series: np.ndarray, steps: np.ndarray) -> np.ndarray | None:
    """The order that sorts rows by series and step, or None if they are sorted.

    A repeated time is an error, and so are labels that do not increase within a series.
    """
    if rows.are_sorted(steps):
        return None
    codes = steps if rows.ids is None else series * (int(np.ptp(steps)) + 1) + steps
    if not np.count_nonzero(codes[1:] <= codes[:-1]):
        return None
    order = np.argsort(series if rows.times is None else codes, kind="stable")
    if not (falls := np.diff(codes[order]) <= 0).any():
        return order
    row, following = order[falls.argmax() :][:2]
    where = in_series(rows.ids, series[row])
    if rows.times is not None:
        raise ValueError(
            f"The time {rows.times[row]} is repeated{where}. Keep one row for each time, for "
            "example with groupby and mean; give local times their zone with tz_localize; for "
            "many series in one frame, list all their keys in series_id."
        )
    labels: Any = rows.labels
    raise ValueError(
        f"There are no times, and the index does not increase{where} ({labels[row]} is followed "
        f"by {labels[following]}). If the rows are in time order, use reset_index(drop=True). If "
        f"they were shuffled, split with {'Panel' * bool(where)}TimeSeriesSplit instead."
        + _OTHER_TOOLS
    )


def check_grid_fits(
    grid: Grid, ids: pd.Index | None, series: np.ndarray, steps: np.ndarray
) -> None:
    """Raise if sorted training rows are too sparse for the grid to be their true one."""
    lone, spacings = series[0] == series[-1], np.diff(steps) * (series[1:] == series[:-1])
    within = spacings[spacings > 0]
    slower = not lone and 2 * np.count_nonzero(within == 1) <= len(within)
    if slower and within[commonest(within)] > 1:
        raise ValueError(
            f"The series do not share one grid: all their times together have {grid}, but each "
            "series steps more slowly. Give X a time column, with common times (see to_period)."
        )
    # A sparse series, such as a rarely sold item, is fine if other series have rows at its steps.
    used, row = np.sort(pd.unique(steps)), spacings.argmax()
    own = steps[series == series[row]]
    count, size = np.diff(used.searchsorted([own[0], own[-1] + 1]))[0], own[-1] + 1 - own[0]
    if 2 * count < size:
        _refuse_hole(grid, in_series(ids, series[row]), steps[row : row + 2], len(own), size)


def check_jump(
    grid: Grid,
    ids: pd.Index | None,
    placed: tuple[np.ndarray, ...],
    end: int,
    counts: np.ndarray,
    sizes: np.ndarray,
) -> None:
    """Raise if rows far beyond ``end`` leave a series with rows for less than half of its steps.

    ``counts`` are the rows that each series had, and ``sizes`` the steps that it would have.
    """
    series, steps = placed
    last, later = series[steps.argmax()], np.unique(steps[steps >= end])
    count = counts[last] + np.count_nonzero(series == last)
    if 2 * len(later) < steps.max() + 1 - end and 2 * count < sizes[last]:
        edges = np.append(end - 1, later)
        hole = edges[np.diff(edges).argmax() :][:2]
        _refuse_hole(grid, in_series(ids, last), hole, count, sizes[last])


def check_empty_stretch(grid: Grid, ids: pd.Index | None, used: np.ndarray, n_earlier: int) -> None:
    """Raise if no series has a row for far longer than all the rest of the data lasts.

    ``used`` are the sorted steps that have rows, after ``n_earlier`` steps of known data.
    """
    spacings = np.diff(used, prepend=used[0])
    least = _LONG_STRETCH * (5 if ids is None else 1)  # One item may well go unsold for long.
    if spacings.max() > max(2 * (n_earlier + spacings.sum() - spacings.max()), least):
        _refuse_empty_stretch(grid, used[spacings.argmax() - 1 :][:2])


def check_last_rows(grid: Grid, used: np.ndarray, steps: np.ndarray) -> None:
    """Raise if the last one or two ``used`` steps follow a far longer hole than any earlier one.

    ``steps`` are those of all the rows. A hole of under two months may be a closure, unless
    only a few stray rows follow it.
    """
    spacings = np.diff(used)
    if len(spacings) <= 10:
        return
    if (longest := spacings[-2:].max()) <= max(10 * spacings[:-2].max(), SHORT_STRETCH):
        return
    before, *after = used[-3:][spacings[-2:].argmax() :]
    stray = np.count_nonzero(steps > before) / len(after) < len(steps) / len(used) / 4
    if stray or longest > (60 * 86_400 / grid.seconds if grid.seconds else _LONG_STRETCH):
        _refuse_empty_stretch(grid, np.array([before, after[0]]))


def _refuse_empty_stretch(grid: Grid, edges: np.ndarray) -> None:
    before, after = grid.keys(edges)
    raise ValueError(
        f"There is no row at all from {before} to {after}, far longer than is usual in this data. "
        "Correct a mistyped time, or else give one series a row for each step of that stretch."
    )


def check_same_type(known: pd.Index, new: pd.Index) -> None:
    """Raise if a new id is a known one in another type, as 7 and "7" are."""
    written = [pd.MultiIndex.from_frame(ids.to_frame().astype(str)) for ids in (known, new)]
    if (twins := written[1].isin(written[0])).any():
        raise ValueError(
            f"The id {new[twins].tolist()[0]!r} is one that the model knows, but in another type. "
            "Convert the key columns with astype to the types that fit saw."
        )


def _refuse_hole(grid: Grid, where: str, hole: np.ndarray, count: int, size: int) -> None:
    fix = "reset_index(drop=True)" if type(grid) is Grid else "set freq to the true frequency"
    before, after = grid.keys(hole)
    raise ValueError(
        f"Less than half of the grid ({grid}) is observed{where}: {count:,} rows on {size:,} "
        f"steps. The longest hole is from {before} to {after}. Correct a mistyped time, {fix}, or "
        "use freq='rows' to make each row a step. If a missing row means zero, set freq and "
        "missing_rows='zero'. If the holes are real, as nights or winters are, add them as NaN "
        "with asfreq. In a halving search, set resource= to a parameter."
    )


def check_not_before(since_start: np.ndarray, where: Where) -> None:
    """Raise if a row lies before its series' first."""
    if since_start.min() < 0:
        raise ValueError(
            f"{where(since_start.argmin())} is before the data that fit was given. To add earlier "
            "history, fit again with it. To validate, split with TimeSeriesSplit or "
            "PanelTimeSeriesSplit, never a shuffled split." + _OTHER_TOOLS
        )


def check_given(in_hole: np.ndarray, where: Where) -> None:
    """Raise if a fitted value is asked for where fit had no row."""
    if in_hole.any():
        raise ValueError(
            f"{where(in_hole.argmax())} is inside the data, but fit was never given it, as after "
            "a shuffled split. Use TimeSeriesSplit or PanelTimeSeriesSplit, or shuffle=False."
            + _OTHER_TOOLS
        )


def check_near(ahead: np.ndarray, where: Where) -> None:
    """Raise if a row lies too many steps after its series' data."""
    if ahead.max() >= MAX_HORIZON + len(ahead):
        raise ValueError(
            f"{where(ahead.argmax())} is {ahead.max() + 1:,} steps after the data, and the limit "
            f"is {MAX_HORIZON:,}. Is it mistyped?"
        )
