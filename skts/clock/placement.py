"""The rules that place rows on the steps of a series."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from skts.arrays import Tape, same
from skts.clock.frequency import find_grid, is_rows
from skts.clock.grids import Grid
from skts.clock.ledger import Ledger
from skts.clock.rows import Rows
from skts.validation import MAX_HORIZON, warn


class Placement(NamedTuple):
    """The step of each row, and whether it was assumed for want of a clock."""

    steps: np.ndarray
    assumed: bool = False


@dataclass(slots=True)
class Clock:
    """Which step each training row was, and how to place further rows. Never changed in place."""

    times: Grid | None
    labels: Grid | None
    given: Tape
    """For each step from ``start`` on, whether a row was given."""
    start: int = 0
    order: np.ndarray | None = None
    """The steps of the training rows as they came, if they came unsorted."""

    @classmethod
    def fit(cls, rows: Rows, freq: Any = None) -> tuple["Clock", np.ndarray]:
        """Learn the clock of the training rows, and return it with the step of each."""
        rows.require_any()
        by_rows = is_rows(freq)
        times: Grid | None = None
        labels: Grid | None = None
        order = None
        steps = np.arange(rows.size)
        if rows.times is not None:
            order = _time_order(rows.times)
            keys = rows.times if order is None else rows.times[order]
            times, steps = (
                (Ledger.of(keys, steps, None), steps) if by_rows else find_grid(keys, freq)
            )
            if rows.labels is not None:
                beside = rows.labels if order is None else rows.labels[order]
                if (beside[1:] > beside[:-1]).all():
                    labels = Ledger.of(beside, steps, None if by_rows else _stride(beside))
        elif not by_rows and freq is not None:
            raise ValueError(f"freq={freq!r} needs times, but neither X nor y has any.")
        elif rows.labels is not None:
            keys = _increasing(rows.labels)
            labels = Ledger.of(keys, steps, None) if by_rows else Grid(int(keys[0]), _stride(keys))
            steps = labels.steps(keys)
        size = int(steps[-1]) + 1
        if size == rows.size:
            given = np.ones(size, bool)
        else:
            check_half_observed(times or labels, keys, steps, rows.size, size)
            given = np.zeros(size, bool)
            given[steps] = True
        if order is not None:
            steps = steps[np.argsort(order)]
        return cls(times, labels, Tape(given), 0, None if order is None else steps), steps

    @property
    def end(self) -> int:
        """The first step after the data."""
        return self.start + self.given.size

    @property
    def grid(self) -> Grid:
        """The grid that results are indexed by."""
        grid = self.times or self.labels
        return Grid() if grid is None or isinstance(grid, Ledger) else grid

    def place(
        self,
        rows: Rows,
        values: np.ndarray | None = None,
        seen: Callable[[], np.ndarray] | None = None,
        *,
        new: bool = False,
        equal: Callable[[np.ndarray, np.ndarray], bool] = same,
    ) -> Placement:
        """Decide the step of each row.

        ``values`` are the rows' numbers and ``seen()`` those of the data, step by step: they
        identify rows that have no times. ``new`` rows are observations or future covariates,
        which may fill holes and be numbered afresh.
        """
        rows.require_any()
        if rows.times is not None and self.times is not None:
            _time_order(rows.times)
            return Placement(self._checked(self.times.steps(rows.times), rows.times, new))
        if rows.labels is not None and self.labels is not None:
            labels = rows.labels
            afresh = labels[0] == 0 and np.array_equal(labels, np.arange(rows.size))
            if not afresh or (rows.table is None and not new):
                steps = self._checked(self.labels.steps(labels), labels, new)
                if values is not None and seen and (inside := steps < self.end).any():
                    _check_unchanged(values[inside], seen()[steps[inside] - self.start], new, equal)
                return Placement(steps)
        if rows.times is not None and (order := _time_order(rows.times)) is not None:
            return Placement(self.end + np.argsort(order), assumed=True)
        if rows.times is None and rows.labels is not None:
            _increasing(rows.labels)
        return self._follow(rows.size, values, seen, equal)

    def _checked(self, steps: np.ndarray, keys: Any, new: bool) -> np.ndarray:
        first, last = steps.min(), steps.max()
        if first < self.start:
            raise ValueError(
                f"{keys[steps.argmin()]} is before the data that fit was given. Only that data and "
                "later rows can be used; split with TimeSeriesSplit, never a shuffled split."
            )
        if last - self.end >= MAX_HORIZON + len(steps):
            raise ValueError(
                f"{keys[steps.argmax()]} is {last - self.end + 1:,} steps after the data, and the "
                f"limit is {MAX_HORIZON:,}. Is it mistyped?"
            )
        if first < self.end and not new:
            inside = np.flatnonzero(steps < self.end)
            unseen = ~self.given.read(first - self.start)[steps[inside] - first]
            if unseen.any():
                raise ValueError(
                    f"{keys[inside[unseen.argmax()]]} is inside the data, but fit was never given "
                    "it, as after a shuffled split. Use TimeSeriesSplit, or shuffle=False."
                )
        if new and isinstance(keys, np.ndarray):
            _increasing(keys)
        return steps

    def _follow(
        self, size: int, values: np.ndarray | None, seen: Any, equal: Callable[..., bool]
    ) -> Placement:
        """Place rows that have no clock: after the data, unless they begin with all of it."""
        following = Placement(self.end + np.arange(size), assumed=True)
        if values is None or not values.size or 2 * size < self.given.size:
            return following
        steps = np.flatnonzero(self.given.read())
        if self.order is not None and len(self.order) == len(steps):
            steps = self.order
        if size < len(steps) or not equal(values[: len(steps)], seen()[steps]):
            return following
        if _repeats(values[: len(steps)]):
            warn(
                "These rows equal the training rows, but so would the next steps, because the "
                "values are constant or periodic. They are read as the next steps. Give them a "
                "time index (in a Pipeline, with set_output(transform='pandas')) to say which."
            )
            return following
        return Placement(np.append(self.start + steps, following.steps[: size - len(steps)]))

    def extended(self, rows: Rows, steps: np.ndarray) -> "Clock":
        """The clock after these rows, which ``place`` has put at ``steps``."""
        first, end = min(steps.min(), self.end), max(steps.max() + 1, self.end)
        given = np.zeros(end - first, bool)
        given[: self.end - first] = self.given.read(first - self.start)
        given[steps - first] = True
        tape = self.given.rewrite(first - self.start, given)
        # Only a long jump can thin the grid out, so a short update need not count the history.
        if end - self.end > 2 * rows.size + self.given.size // 8:
            edges = np.append(self.end - 1, np.sort(steps))
            keys = self.grid.keys(edges)
            check_half_observed(self.grid, keys, edges, tape.read().sum(), tape.size)
        times, labels = self.times, self.labels
        if times is not None and rows.times is not None:
            times = times.extended(rows.times, steps)
        if labels is not None and rows.labels is not None:
            labels = labels.extended(rows.labels, steps)
        return replace(self, times=times, labels=labels, given=tape)

    def of_other(self, rows: Rows) -> tuple["Clock", np.ndarray]:
        """The clock of another series at this frequency, on the same steps if they line up."""
        if isinstance(self.times or self.labels, Ledger):
            return Clock.fit(rows, "rows")
        if self.times is None or rows.times is None:
            return Clock.fit(rows)
        zoned = getattr(rows.times, "tz", None) == getattr(self.times, "zone", None)
        clock, steps = Clock.fit(rows, self.times.offset)
        if zoned and type(clock.times) is type(self.times):
            own, off = self.times.measure(rows.times)
            if not off.any() and np.ptp(own - steps) == 0 and own.min() >= 0:
                return Clock(self.times, None, clock.given, int(own.min())), own
        return clock, steps


def check_half_observed(grid: Any, keys: Any, steps: np.ndarray, n_rows: int, size: int) -> None:
    """Raise if ``n_rows`` rows fill less than half of ``size`` steps; ``steps`` are sorted."""
    if 2 * n_rows < size:
        row = np.diff(steps).argmax()
        fix = "reset_index(drop=True)" if type(grid) is Grid else "set freq to the true frequency"
        raise ValueError(
            f"Less than half of the series' grid ({grid}) is observed: {n_rows:,} rows on "
            f"{size:,} steps. The longest hole is from {keys[row]} to {keys[row + 1]}. Correct a "
            f"mistyped time, {fix}, or use freq='rows' to make each row a step."
        )


def _time_order(times: pd.Index) -> np.ndarray | None:
    """The order that sorts distinct times, or None if they are sorted."""
    numbers = times.asi8
    if (numbers[1:] > numbers[:-1]).all():
        return None
    order = np.argsort(numbers, kind="stable")
    if (repeated := np.diff(numbers[order]) == 0).any():
        raise ValueError(
            f"The time {times[order[repeated.argmax()]]} is repeated. Keep one row for each time, "
            "for example with groupby(level=0).mean(); give local times their zone with "
            "tz_localize; for many series in one frame, set series_id."
        )
    return order


def _increasing(labels: np.ndarray) -> np.ndarray:
    if (falls := labels[1:] <= labels[:-1]).any():
        row = falls.argmax()
        raise ValueError(
            f"There are no times, and the index does not increase ({labels[row]} is followed by "
            f"{labels[row + 1]}). If the rows are in time order, use reset_index(drop=True). "
            "If they were shuffled, split with TimeSeriesSplit instead."
        )
    return labels


def _stride(labels: np.ndarray) -> int:
    if len(labels) < 3 or labels[-1] - labels[0] == len(labels) - 1:
        return 1
    return int(np.gcd.reduce(np.diff(labels)))


def _check_unchanged(values: np.ndarray, seen: np.ndarray, new: bool, equal: Any) -> None:
    if not equal(values, np.where(np.isnan(seen), values, seen) if new else seen):
        raise ValueError(
            "These rows have integer labels inside the data, but not the values that fit saw "
            "there. If they are the next steps, use reset_index(drop=True) or continue the "
            "numbering; to revise earlier values, index the series by time."
        )


def _repeats(values: np.ndarray) -> bool:
    """Whether the rows are a whole number of repeats of a shorter block."""
    size = len(values)
    periods = np.arange(1, size // 2 + 1)
    return size == 1 or any(
        same(values[period], values[0]) and same(values[period:], values[:-period])
        for period in periods[size % periods == 0]
    )
