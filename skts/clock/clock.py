"""The one set of rules that gives a row its series and its step, for one series or many."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from skts.arrays import NEVER, extent, groups, ranges, same
from skts.clock import checks
from skts.clock.frequency import check_labels_are_steps, find_grid, is_rows
from skts.clock.grids import Grid
from skts.clock.keys import TARGET, in_series, keyed_index
from skts.clock.lookup import LookupGrid
from skts.clock.recognition import Equal, recognise
from skts.clock.rows import Rows
from skts.hints import Freq
from skts.validation import check_cells

_CODE_STRIDE = 2**32


class Placement(NamedTuple):
    """The series and the step of each row, and whether steps were assumed, for lack of times."""

    series: np.ndarray
    steps: np.ndarray
    assumed: bool = False


@dataclass(slots=True)
class Clock:
    """Which steps of which series were given, and how to place further rows. Never changed.

    All series share one grid, on which the earliest training row is step 0.
    """

    times: Grid | None
    labels: Grid | None
    ids: pd.Index | None
    """The id of each series, in the order of their numbers; None for a lone series."""
    starts: np.ndarray
    ends: np.ndarray
    """The first step of each series, and the one after its last."""
    holes: np.ndarray
    """The sorted ``_codes`` of the steps between those that had no row."""
    order: np.ndarray | None = None
    """The steps of a lone series' training rows as they came, if they came unsorted."""

    @classmethod
    def fit(cls, rows: Rows, freq: Freq = None, sparse: bool = False) -> tuple["Clock", np.ndarray]:
        """Learn the clock of the training rows, and return it with the step of each.

        ``sparse`` rows may skip most steps, as a table of sales does.
        """
        rows.require_any()
        times, labels, steps = _find_grids(rows, freq)
        series = rows.numbers
        order = checks.sorting_order(rows, series, steps)
        if rows.ids is None and order is None:
            starts, ends = steps[:1].copy(), steps[-1:] + 1
        elif rows.bounds is not None and order is None:
            starts, ends = steps[rows.bounds[:-1]], steps[rows.bounds[1:] - 1] + 1
        else:
            starts, ends = extent(series, steps, 1 if rows.ids is None else len(rows.ids))
        # With more rows than steps, some share a step, and a label cannot stand for one.
        if times is not None and rows.labels is not None and rows.size <= ends.max():
            labels = _labels_beside_times(rows.labels, steps, order, is_rows(freq))
        holes = np.zeros(0, np.int64)
        if (times or labels) and (ends - starts).sum() > rows.size:
            grid = times or labels
            assert grid is not None
            if not sparse or (freq is None and times is not None):
                in_order = slice(None) if order is None else order
                checks.check_grid_fits(grid, rows.ids, series[in_order], steps[in_order])
            if sparse:
                checks.check_empty_stretch(grid, rows.ids, used := np.sort(pd.unique(steps)), 0)
                checks.check_last_rows(grid, used, steps)
            holes = _missing_codes(starts, ends, series, steps)
        unsorted = None if order is None or rows.ids is not None else steps
        return cls(times, labels, rows.ids, starts, ends, holes, unsorted), steps

    @property
    def end(self) -> int:
        """The first step after all the data."""
        return int(self.ends[0] if self.ids is None else self.ends.max())

    @property
    def offsets(self) -> np.ndarray:
        """With the series laid end to end, the row that step 0 of each would have."""
        return (self.ends - self.starts).cumsum() - self.ends

    @property
    def grid(self) -> Grid:
        """The grid that results are indexed by."""
        grid = self.times or self.labels
        return Grid() if grid is None or isinstance(grid, LookupGrid) else grid

    def index_of(self, series: np.ndarray, steps: np.ndarray) -> pd.Index:
        """The index of rows at these steps of these series."""
        if self.ids is None:
            return self.grid.keys(steps)
        at, steps = pd.factorize(steps, sort=True)
        return keyed_index(self.ids, series, self.grid.keys(steps), at)

    def with_new_ids(self, rows: Rows) -> "Clock":
        """The clock with an empty series, at the end of the data, for each new id of the rows."""
        if self.ids is None or rows.ids is None:
            return self
        new = rows.ids[self.ids.get_indexer(rows.ids) < 0]
        if not len(new):
            return self
        checks.check_same_type(self.ids, new)
        starts, ends = (np.append(x, np.full(len(new), self.end)) for x in (self.starts, self.ends))
        return replace(self, ids=self.ids.append(new), starts=starts, ends=ends)

    def place(
        self,
        rows: Rows,
        values: np.ndarray | None = None,
        seen: Callable[[], np.ndarray] | None = None,
        *,
        new: bool = False,
        equal: Equal = same,
    ) -> Placement:
        """Decide the series and the step of each row.

        ``values`` are the rows' numbers and ``seen()`` those of the data, laid end to end: they
        identify rows that have no times. ``new`` rows are observations or future covariates,
        which may fill holes.
        """
        rows.require_any()
        series = self.numbers(rows)
        if rows.times is not None and self.times is not None:
            return self._checked(rows, series, _steps_on(self.times, rows.times), new)
        unlabelled = self.labels is None or rows.labels is None
        if unlabelled or ((new or rows.has_columns) and _is_numbered_from_zero(rows)):
            return self._place_without_clock(rows, series, values, seen, new, equal)
        assert self.labels is not None
        placed = self._checked(rows, series, self.labels.steps(rows.labels), new)
        if values is not None and seen and (inside := placed.steps < self.ends[series]).any():
            known = seen()[(self.offsets[series] + placed.steps)[inside]]
            if not equal(values[inside], np.where(np.isnan(known) & new, values[inside], known)):
                raise ValueError(checks.CHANGED_VALUES)
        return placed

    def numbers(self, rows: Rows) -> np.ndarray:
        """The number of each row's series."""
        if self.ids is None or rows.ids is None:
            return rows.numbers
        numbers = self.ids.get_indexer(rows.ids)
        if (numbers < 0).any():
            raise ValueError(
                f"The series {rows.ids[numbers < 0][:5].tolist()} are unknown: the model has no "
                "values of them. Give it their values with update, or leave them out."
            )
        return numbers[rows.numbers]

    def _checked(self, rows: Rows, series: np.ndarray, steps: np.ndarray, new: bool) -> Placement:
        by_times = rows.times is not None and self.times is not None
        keys: Any = rows.times if by_times else rows.labels
        ahead = steps - self.ends[series]

        def where(row: np.intp) -> str:
            return f"{keys[row]}{in_series(self.ids, series[row])}"

        if ahead.min() < 0:
            starts = np.where(self.starts < self.ends, self.starts, 0)
            checks.check_not_before(steps - starts[series], where)
            if not new and len(self.holes):
                checks.check_given(np.isin(_codes(series, steps), self.holes), where)
        checks.check_near(ahead, where)
        if by_times or new:
            checks.sorting_order(
                rows if by_times else replace(rows, times=None), rows.numbers, steps
            )
        return Placement(series, steps)

    def _place_without_clock(
        self,
        rows: Rows,
        series: np.ndarray,
        values: np.ndarray | None,
        seen: Callable[[], np.ndarray] | None,
        new: bool,
        equal: Equal,
    ) -> Placement:
        """Place rows that have no clock: after the data, unless their values are the data's."""
        if rows.times is not None or rows.labels is not None:
            ranks = _distinct(rows.labels if rows.times is None else rows.times)[1]
            order = checks.sorting_order(rows, rows.numbers, np.arange(rows.size)[ranks])
            if rows.times is not None and order is not None:
                steps = np.empty(rows.size, np.intp)
                steps[order] = _count_within(series[order])
                return Placement(series, self.ends[series] + steps, assumed=True)
        steps = self.ends[series] + _count_within(series)
        # New observations are recognised only if they begin with all of a series' data.
        too_few = new and 2 * rows.size < (self.ends - self.starts).min()
        if values is None or seen is None or not values.size or too_few:
            return Placement(series, steps, assumed=True)
        data, offsets, assumed = seen(), self.offsets, False
        for own in groups(series):
            number = series[own[0]]
            given = self.steps_with_rows(number)
            found = recognise(values[own], data[offsets[number] + given], new, equal)
            if found is not None:
                following = self.ends[number] + np.arange(len(own) - len(found))
                steps[own] = np.append(given[found], following)
            assumed |= found is None
        return Placement(series, steps, assumed)

    def steps_with_rows(self, number: int) -> np.ndarray:
        """The steps of a series that had rows, in the order in which they came."""
        steps = np.arange(self.starts[number], self.ends[number])
        low, high = self.holes.searchsorted(np.array([number, number + 1]) * _CODE_STRIDE)
        steps = np.delete(steps, self.holes[low:high] % _CODE_STRIDE - self.starts[number])
        return self.order if self.order is not None and len(self.order) == len(steps) else steps

    def extended(self, rows: Rows, placed: Placement, sparse: bool = False) -> "Clock":
        """The clock after these rows, which ``place`` has put there."""
        series, steps = placed[:2]
        low, high = extent(series, steps, len(self.ends))
        is_new = (self.starts == self.ends) & (low < NEVER)
        starts, before = np.where(is_new, low, self.starts), np.where(is_new, low, self.ends)
        ends, holes = np.maximum(before, high), self.holes
        if sparse or (self.ids is not None and is_new.any()):
            later = np.append(self.end - 1, np.unique(steps[steps >= self.end]))
            checks.check_empty_stretch(self.grid, self.ids, later, self.end)
        inside = steps < before[series]
        if len(holes) and inside.any():
            holes = np.setdiff1d(holes, _codes(series, steps), assume_unique=True)
        if (ends - before).sum() > rows.size - np.count_nonzero(inside):
            if type(self.labels) is Grid:
                known = np.union1d(np.arange(max(self.end - 2, 0), self.end), steps)
                check_labels_are_steps(self.labels.keys(known).to_numpy())
            if not sparse:
                counts = before - starts - np.bincount(holes // _CODE_STRIDE, minlength=len(ends))
                checks.check_jump(self.grid, self.ids, placed[:2], self.end, counts, ends - starts)
            holes = np.union1d(holes, _missing_codes(before, ends, series[~inside], steps[~inside]))
        grids = self.with_keys(rows, placed)
        return Clock(grids.times, grids.labels, self.ids, starts, ends, holes, self.order)

    def with_keys(self, rows: Rows, placed: Placement) -> "Clock":
        """The clock with grids that have seen these rows, as ``freq="rows"`` needs."""
        times, labels, steps = self.times, self.labels, placed.steps
        once: slice | np.ndarray = slice(None)
        if self.ids is not None:
            steps, once = np.unique(steps, return_index=True)
        if times is not None and rows.times is not None:
            times = times.extended(rows.times[once], steps)
        if labels is not None and rows.labels is not None:
            labels = labels.extended(rows.labels[once], steps)
        unchanged = times is self.times and labels is self.labels
        return self if unchanged else replace(self, times=times, labels=labels)

    def cut_to(self, placed: Placement) -> "Clock":
        """The clock if the series had ended with these rows, which are all but their last ones."""
        starts = self.starts.clip(max=placed.steps.max() + 1)
        ends = np.maximum(extent(*placed[:2], len(starts))[1], starts)
        holes = self.holes[self.holes % _CODE_STRIDE < ends[self.holes // _CODE_STRIDE]]
        return replace(self, starts=starts, ends=ends, holes=holes)

    def without_holes(self) -> "Clock":
        """The clock if every series that has begun had a row at each step up to the data's end."""
        ends = np.where(self.starts < self.ends, self.end, self.ends)
        return replace(self, ends=ends, holes=self.holes[:0], order=None)

    def of_other(self, rows: Rows, sparse: bool = False) -> tuple["Clock", Placement]:
        """The clock of other data at this frequency. It shares our steps if its times fit them."""
        own = self.times or self.labels
        dated = self.times is not None and rows.times is not None
        freq = "rows" if isinstance(own, LookupGrid) else own.offset if own and dated else None
        clock, steps = Clock.fit(rows, freq, sparse)
        grid, keys = clock.times or clock.labels, rows.labels if rows.times is None else rows.times
        zoned = str(getattr(keys, "tz", None)) == str(getattr(own, "zone", None))
        if own is not None and not is_rows(freq) and zoned and type(grid) is type(own):
            moved, off = own.measure(keys)
            if not off.any() and np.ptp(moved - steps) == 0 and moved.min() >= 0:
                clock = replace(clock, times=own if dated else None, labels=None if dated else own)
                steps = moved
        known = self.with_new_ids(rows)
        series = known.numbers(rows)
        starts, ends = extent(series, steps, len(known.ends))
        starts, ends = np.where(starts < NEVER, starts, 0), np.maximum(ends, 0)
        holes = _missing_codes(starts, ends, series, steps)
        result = Clock(clock.times, clock.labels, known.ids, starts, ends, holes)
        return result, Placement(series, steps)


def _find_grids(rows: Rows, freq: Freq) -> tuple[Grid | None, Grid | None, np.ndarray]:
    """The grid of the times or else that of the labels, and the step of each row."""
    if rows.times is None and not is_rows(freq) and freq is not None:
        raise ValueError(f"freq={freq!r} needs times, but neither X nor y has any.")
    if rows.times is None and rows.labels is None:
        if rows.keys not in ([], [TARGET]):
            raise ValueError(checks.PANEL_WITHOUT_TIMES)
        return None, None, _count_within(rows.numbers)
    given: Any = rows.labels if rows.times is None else rows.times
    if (once := rows.shared_times) is None:
        once = given[: rows.size // _repeats(given, rows.bounds)]
    repeats, (keys, position) = rows.size // len(once), _distinct(once)
    grid: Grid
    if is_rows(freq):
        steps = np.arange(len(keys))
        grid = LookupGrid.of(keys, steps, None)
    elif rows.times is None:
        check_labels_are_steps(keys)
        grid = Grid(int(keys[0]), _stride(keys))
        steps = grid.steps(keys)
    else:
        grid, steps = find_grid(keys, freq)
    steps = steps[position] if repeats == 1 else np.tile(steps[position], repeats)
    return (None, grid, steps) if rows.times is None else (grid, None, steps)


def _repeats(keys: pd.Index, bounds: np.ndarray | None) -> int:
    """The number of series if all have the same times or labels, as is usual; else 1."""
    if bounds is None or np.ptp(np.diff(bounds)):
        return 1
    table = getattr(keys, "asi8", keys).reshape(len(bounds) - 1, -1)
    return len(table) if (table == table[0]).all() else 1


def _labels_beside_times(
    labels: np.ndarray, steps: np.ndarray, order: np.ndarray | None, by_rows: bool
) -> Grid | None:
    """A grid of the integer index, which places later rows that have lost their times."""
    if order is not None:
        labels, steps = labels[order], steps[order]
    if (labels[1:] > labels[:-1]).all() and (steps[1:] > steps[:-1]).all():
        return LookupGrid.of(labels, steps, None if by_rows else _stride(labels))
    return None


def _distinct(keys: pd.Index) -> tuple[pd.Index, slice | np.ndarray]:
    """The sorted distinct times or labels, and the index that gives ``keys`` back."""
    numbers = getattr(keys, "asi8", keys)
    if (numbers[1:] > numbers[:-1]).all():
        return keys, slice(None)
    position, found = pd.factorize(keys, sort=True, size_hint=1024)
    return found if isinstance(keys, np.ndarray) else found.rename(keys.name), position


def _steps_on(grid: Grid, times: pd.Index) -> np.ndarray:
    keys, position = _distinct(times)
    return grid.steps(keys)[position]


def _stride(labels: np.ndarray) -> int:
    if len(labels) < 3 or labels[-1] - labels[0] == len(labels) - 1:
        return 1
    return int(np.gcd.reduce(np.diff(labels)))


def _count_within(series: np.ndarray) -> np.ndarray:
    """How many earlier rows belong to each row's series."""
    if not series.any():
        return np.arange(len(series))
    counts, result = np.bincount(series), np.empty(len(series), np.intp)
    result[np.argsort(series, kind="stable")] = ranges(0 * counts, counts)
    return result


def _is_numbered_from_zero(rows: Rows) -> bool:
    """Whether the labels count from 0, through the frame or within each series."""
    labels: Any = rows.labels
    return labels[0] == 0 and (
        np.array_equal(labels, np.arange(rows.size))
        or np.array_equal(labels, _count_within(rows.numbers))
    )


def _codes(series: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """One number for each pair, which sorts by series and then by step."""
    return series.astype(np.int64) * _CODE_STRIDE + steps


def _missing_codes(
    starts: np.ndarray, ends: np.ndarray, series: np.ndarray, steps: np.ndarray
) -> np.ndarray:
    """The codes of the steps from ``starts`` to ``ends`` that these rows leave out."""
    lengths = ends - starts
    check_cells("The steps of all the series", int(lengths.sum()))
    offsets, missing = np.cumsum(lengths) - ends, np.ones(lengths.sum(), bool)
    missing[offsets[series] + steps] = False
    rows = np.flatnonzero(missing)
    owner = (offsets + ends).searchsorted(rows, "right")
    return _codes(owner, rows - offsets[owner])
