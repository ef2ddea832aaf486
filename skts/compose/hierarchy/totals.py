"""A history that holds the totals of a hierarchy beside its bottom series.

A member of a total counts as 0 before its first value. Where it has no value, it counts at its
latest one, until it has had no row for so long that it is taken to be discontinued. So a total
never depends on later rows, and does not dip when one member reports late or is out of stock.
"""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import sparse

from skts.arrays import NEVER, latest_known
from skts.clock import key_names
from skts.compose.hierarchy.structure import ALL, KeysOfLevels, Structure, read_levels, summed_keys
from skts.hints import SeriesId
from skts.history import Batch, History, Needs, Panel
from skts.history.copies import find_copies
from skts.history.covariates import is_static

_MIN_ABSENCE = 4
_MAX_TURNOVER = 0.2
"""A total's own forecast is ignored if more than this share of it has lately begun or ended."""


@dataclass(eq=False)
class HierarchyTotals:
    """The parameters that define the totals. They are checked when data is read."""

    levels: KeysOfLevels
    series_id: SeriesId

    def __eq__(self, other: object) -> bool:
        return isinstance(other, HierarchyTotals) and self.checked() == other.checked()

    def checked(self) -> tuple[list[Any], list[list[bool]]]:
        """The key columns, and which of them each level keeps."""
        return key_names(self.series_id), read_levels(self.levels, self.series_id).tolist()

    def among(self, ids: pd.Index) -> np.ndarray:
        """Which of these series are totals."""
        return np.asarray(summed_keys(ids).any(axis=1))

    def added_to(self, history: History) -> "SummedHistory":
        """A history that also holds the totals, and keeps them up to date."""
        kept, data = read_levels(self.levels, self.series_id), history.whole()
        _refuse_totals(history.ids)
        return SummedHistory(
            history.clock,
            history.columns,
            history.target,
            history.blocks,
            history.zero_filled,
            structure=Structure.of(kept, history.ids),
            nan_rows=_nan_rows(history),
            copies=find_copies(data, Needs()),
            static=[at for at in range(data.X.shape[1]) if is_static(data, at)],
        ).summed_from(0)


class Status(NamedTuple):
    """What is known of each series (a row) at some origins (the columns)."""

    active: np.ndarray
    """Whether it has begun and is not discontinued. A total must also have a low turnover."""
    latest: np.ndarray
    """Its latest value, if it is an active bottom series; else 0."""
    floor: np.ndarray
    """0 if it has never been negative, else minus infinity."""


@dataclass(slots=True)
class SummedHistory(History):
    """All its series run to the end of the data, so that they are forecast from the same step."""

    structure: Structure = field(kw_only=True)
    nan_rows: np.ndarray = field(kw_only=True)
    """The series and the steps of the rows that were given with no value."""
    copies: list[int] = field(kw_only=True)
    """The columns of ``X`` that are ``y`` itself."""
    static: list[int] = field(kw_only=True)
    """The columns that are constant in each series. They stay so when a total gains members."""

    @property
    def max_absence(self) -> int:
        """A series with no row for more steps than this, while others have, is discontinued."""
        return max(self.layout.season_length(), _MIN_ABSENCE)

    def level_names(self) -> pd.Categorical:
        names = self.structure.level_names
        return pd.Categorical(np.take(names, self.structure.level), list(dict.fromkeys(names)))

    def first_changed(self, batch: Batch) -> np.ndarray:
        return self.structure.earliest(History.first_changed(self, batch))

    def of_other(self, other: pd.Series, series_id: SeriesId, static: list[Any]) -> "SummedHistory":
        if isinstance(index := getattr(other, "index", None), pd.MultiIndex):
            _refuse_totals(index)
        plain = History.of_other(self, other, series_id, static)
        history = replace(self, clock=plain.clock, target=plain.target, blocks=plain.blocks)
        return replace(history, nan_rows=_nan_rows(plain)).summed_from(0)

    def updated(self, batch: Batch) -> "SummedHistory":
        _refuse_totals(self.ids[np.unique(batch.placed.series)])
        history: Any = History.updated(self._with_nan_rows(batch), batch)
        return history.summed_from(min(batch.placed.steps.min(), self.clock.end))

    def with_rows(self, batch: Batch) -> "SummedHistory":
        history: Any = History.with_rows(self._with_nan_rows(batch), batch)
        steps, totals = batch.placed.steps, ~self.structure.is_bottom
        begin = np.where(totals, np.maximum(self.clock.starts, steps.min()), NEVER)
        stop = max(steps.max() + 1, self.clock.end)
        return replace(history, blocks=(*history.blocks, history._totals(begin, stop)))

    def _with_nan_rows(self, batch: Batch) -> "SummedHistory":
        if batch.y is None or not (blank := np.isnan(batch.y)).any():
            return self
        return replace(
            self, nan_rows=np.hstack([self.nan_rows, np.array(batch.placed[:2])[:, blank]])
        )

    def summed_from(self, step: int) -> Self:
        """The history with its totals worked out again, from this step to the end."""
        if len(self.ids) != len(self.structure.ids):  # New series may bring new totals.
            self = replace(self, structure=Structure.of(self.structure.kept, self.ids))
        clock, bottom = self.clock, self.structure.is_bottom
        starts = np.full(len(bottom), NEVER)
        starts[: len(clock.starts)] = np.where(clock.starts < clock.ends, clock.starts, NEVER)
        starts = self.structure.earliest(np.where(bottom, starts, NEVER))
        present = starts < NEVER
        clock = replace(
            clock.without_holes(),
            ids=self.structure.ids,
            starts=np.where(present, starts, 0),
            ends=np.where(present, clock.end, 0),
        )
        begin = np.where(bottom, NEVER, np.maximum(starts, step))
        return self._with_block(clock, replace(self, clock=clock)._totals(begin, clock.end))

    def _bottom(self, begin: int, stop: int) -> tuple[np.ndarray, np.ndarray]:
        """The values and the columns of the bottom series, with the axes (step, series)."""
        bottom = self.structure.is_bottom
        data = self.read(np.where(bottom, begin, stop), np.full(len(bottom), stop))
        shape = len(data.series), stop - begin
        return data.y.reshape(shape).T, data.X.reshape(*shape, data.X.shape[1]).swapaxes(0, 1)

    def _has_row(self, y: np.ndarray, begin: int) -> np.ndarray:
        """Where the bottom series have a row, given their values from this step on."""
        has_row, (series, steps), bottom = ~np.isnan(y), self.nan_rows, self.structure.is_bottom
        inside = (steps >= begin) & (steps < begin + len(y)) & bottom[series]
        has_row[steps[inside] - begin, (bottom.cumsum() - 1)[series[inside]]] = True
        return has_row

    def _look_back(self, step: int) -> int:
        """How far back to read: to the latest value of each series that is active at ``step``."""
        reach = self.max_absence + 1
        while reach < step:
            y = self._bottom(step - reach, step)[0]
            known, has_row = ~np.isnan(y), self._has_row(y, step - reach)
            has_values = (known.any(axis=0) == has_row.any(axis=0)).all()
            if has_values and known.any(axis=1).sum() > self.max_absence:
                return step - reach
            reach *= 2
        return 0

    def _totals(self, begin: np.ndarray, stop: int) -> Panel:
        """The block of the totals, each from its step in ``begin``."""
        block = self.read(begin, np.full(len(begin), stop))
        if not len(block):
            return block
        first = self._look_back(int(block.starts.min()))
        (y, X), members = self._bottom(first, stop), self.structure.summing_matrix()[block.series]
        inside = np.arange(first, stop) >= block.starts[:, None]
        active, latest = _carried_forward(y, self._has_row(y, first), self.max_absence)
        mostly_known = 2 * (members @ ~np.isnan(y.T)) > members @ active.T
        block.y[:] = np.where(mostly_known, members @ latest.T, np.nan)[inside]
        first_X = self.read(self.clock.starts, np.where(begin < stop, self.clock.starts + 1, 0)).X
        for at, name in enumerate(self.columns.names):
            values = _covariate_of_totals(X[..., at].T, members, name in self.columns.categories)
            if at in self.static:
                own = values[np.arange(len(values)), np.isnan(values).argmin(axis=1)]
                values[:] = np.where(np.isnan(first_X[:, at]), own, first_X[:, at])[:, None]
            block.X[:, at] = np.where(np.isnan(values[inside]), block.X[:, at], values[inside])
        block.X[:, self.copies] = block.y[:, None]
        return block

    def status_at(self, origins: np.ndarray) -> Status:
        """The status of each series at these increasing origins."""
        before = np.maximum(origins - 2 * self.max_absence, 1)
        first, bottom = self._look_back(int(before[0])), self.structure.is_bottom
        y, members = self._bottom(first, int(origins[-1]))[0], self.structure.summing_matrix()
        carried = _carried_forward(y, self._has_row(y, first), self.max_absence - 1)
        (active, known), (was_active, earlier) = (
            [x[steps - first - 1].T for x in carried] for steps in (origins, before)
        )
        # When members begin or end, a total's model needs time to adapt. Until then its forecast is
        # not used, since reconciling would spread its error over the other series.
        sizes = np.maximum(np.abs(known), np.abs(earlier))
        steady = members @ (sizes * (active != was_active)) <= _MAX_TURNOVER * (members @ sizes)
        latest, floor = np.zeros((2, len(bottom), len(origins)))
        latest[bottom] = known
        if any((block.y < 0).any() for block in self.blocks):
            negative = np.logical_or.accumulate(self._bottom(0, int(origins[-1]))[0] < 0)
            floor[bottom] = np.where(negative[origins - 1].T, -np.inf, 0)
        return Status((members @ active > 0) & (steady | bottom[:, None]), latest, floor)

    def actual(self) -> np.ndarray:
        """A total is the plain sum, and is unknown where a member has a hole."""
        y, members = self._bottom(0, self.clock.end)[0], self.structure.summing_matrix()
        known = ~np.isnan(y)
        active = _carried_forward(y, self._has_row(y, 0), self.max_absence - 1)[0]
        goes_on = np.logical_or.accumulate(known[::-1])[::-1] | active[-1]
        holes = ~known & np.logical_or.accumulate(known) & goes_on
        usable = (members @ holes.T == 0) & (members @ known.T > 0)
        sums = np.where(usable, members @ np.nan_to_num(y.T), np.nan)
        steps = np.arange(self.clock.end)
        return sums[(self.clock.starts[:, None] <= steps) & (steps < self.clock.ends[:, None])]


def _carried_forward(
    y: np.ndarray, has_row: np.ndarray, max_absence: int
) -> tuple[np.ndarray, np.ndarray]:
    """Where each column has begun and has lately had a row; and its latest value there, or 0.

    Steps with no value at all, as in a closure, do not count against ``max_absence``.
    """
    rows, counts = latest_known(~np.isnan(y)), np.cumsum(~np.isnan(y).all(axis=1))
    active = (rows >= 0) & (counts[:, None] - counts[latest_known(has_row)] <= max_absence)
    return active, np.where(active, np.take_along_axis(y, rows, axis=0), 0)


def _nan_rows(history: History) -> np.ndarray:
    data, clock = history.whole(), history.clock
    offsets, found = clock.offsets, [np.zeros((2, 0), np.intp)]
    for series in data.series[np.logical_or.reduceat(np.isnan(data.y), data.bounds[:-1])]:
        steps = clock.steps_with_rows(series)
        steps = steps[np.isnan(data.y[offsets[series] + steps])]
        found.append(np.array([np.full(len(steps), series), steps]))
    return np.hstack(found)


def _covariate_of_totals(
    values: np.ndarray, members: sparse.csr_array, is_category: bool
) -> np.ndarray:
    """A covariate of each total: the mean of its members' values, or their first category."""
    if is_category:
        return np.fmin.reduceat(values[members.indices], members.indptr[:-1])
    counts = members @ ~np.isnan(values)
    return members @ np.nan_to_num(values) / np.where(counts, counts, np.nan)


def _refuse_totals(ids: pd.Index) -> None:
    if (totals := summed_keys(ids).any(axis=1)).any():
        raise ValueError(
            f"The series {ids[totals].tolist()[0]!r} has the key {ALL!r}, which stands for a "
            "total. Drop it if it is one, since the totals are worked out here; or rename it."
        )
