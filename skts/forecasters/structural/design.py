"""The columns of the regression, for any rows of a panel."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from skts.clock.grids import DAY, YEAR
from skts.forecasters.structural.calendar import ColumnGroup
from skts.forecasters.structural.closures import closed_cells, find_closed
from skts.forecasters.structural.covariates import N_ECHOES, Drivers, Ranges
from skts.forecasters.structural.timetable import Timetable
from skts.history import Panel, steps_of

MOST_ROWS = 18_000
"""The latest rows of a series that its parameters are estimated from: two years of hours."""


class Terms(NamedTuple):
    """What each column is. The fields repeat those of its ``ColumnGroup``."""

    effect: np.ndarray
    label: np.ndarray
    size: np.ndarray
    period: np.ndarray
    sign: np.ndarray
    sharp: np.ndarray
    group: np.ndarray

    @classmethod
    def of(cls, groups: Iterable[ColumnGroup]) -> "Terms":
        """The terms of these groups, in order."""
        rows = [
            (group.effect, label, group.size, group.period, group.sign, group.sharp, number)
            for number, group in enumerate(groups, 1)
            for label in group.labels or [""] * group.columns.shape[1]
        ]
        effect = np.fromiter((row[0] for row in rows), object, len(rows))
        kinds = enumerate((str, float, float, int, bool, int), 1)
        fields: list[np.ndarray] = [np.array([row[at] for row in rows], kind) for at, kind in kinds]
        label, size, period, sign, sharp, group = fields
        return cls(effect, label, size, period, sign, sharp, group)

    def effect_names(self) -> list[Hashable]:
        """The distinct effects, in order, after the drift."""
        return list(dict.fromkeys(self.effect[1:]))

    def named(self, *names: Hashable) -> np.ndarray:
        """Which columns belong to these effects."""
        return np.array([effect in names for effect in self.effect], bool)

    def take(self, columns: np.ndarray) -> "Terms":
        """The terms of some columns."""
        return Terms(*(field[columns] for field in self))

    def joined(self, other: "Terms") -> "Terms":
        """These terms, followed by the others."""
        other = other._replace(group=other.group + self.group.max(initial=0))
        return Terms(*map(np.concatenate, zip(self, other)))


class Selection(NamedTuple):
    """The columns of one regression, after that of the drift."""

    timed: np.ndarray
    """Positions among the timetable's columns."""
    shared: np.ndarray
    """Each column of this matrix sums the timetable's into an effect of the whole panel."""
    driven: np.ndarray
    """Positions among the covariates' columns."""


@dataclass
class Blueprint:
    """What makes the columns."""

    timetable: Timetable
    drivers: Drivers
    robust: bool
    """Whether outliers lose weight."""


class Frame:
    """The rows of a panel, with all that the columns are made from."""

    def __init__(
        self,
        design: Blueprint,
        data: Panel,
        holidays: object,
        seen: Ranges,
        echoes: np.ndarray | None,
    ) -> None:
        self.design, self.data, self.rhythm = design, data, design.timetable.rhythm
        self.owner = np.arange(len(data.series)).repeat(data.lengths)
        steps = steps_of(data)
        low, high = data.starts.min(), (data.starts + data.lengths).max()
        if high - low <= len(steps):
            distinct, self.at = np.arange(low, high), steps - low
        else:
            distinct, self.at = np.unique(steps, return_inverse=True)
        self.times = design.timetable.times(data.layout.times, distinct, holidays)
        self.slots = design.timetable.slots(self.times).take(self.at, axis=0)
        echoes = np.zeros((*seen.mean.shape, N_ECHOES)) if echoes is None else echoes
        self.features, self.beyond, self.echoes = design.drivers.features(data, seen, echoes)

    def close(self, closed: np.ndarray | None) -> np.ndarray:
        """Given each series' closed cells, or else having found them, mark the closed rows.

        ``cell`` becomes the closed cell of each row or -1, and ``y`` lacks the zeros in those.
        """
        y, ways = self.data.y, []
        if closed is None or closed.any():
            timetable, ways = self.design.timetable, self.design.drivers.cells(self.data)
            ways += [x._replace(codes=x.codes[self.at]) for x in timetable.cells(self.times)]
            year = YEAR / (timetable.step or DAY)
            closed = find_closed(y, self.owner, ways, year) if closed is None else closed
        self.cell = closed_cells(closed, self.owner, ways)
        self.y = np.where((self.cell >= 0) & (y == 0), np.nan, y)
        return closed

    @cached_property
    def latest_groups(self) -> list[ColumnGroup]:
        """The timetable's columns at the latest steps."""
        return list(self.design.timetable.groups(self.times.take(slice(-MOST_ROWS, None))))

    @cached_property
    def latest_table(self) -> np.ndarray:
        """The same, side by side."""
        return _side_by_side(self.latest_groups, min(len(self.times.steps), MOST_ROWS))

    def table(self, at: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The timetable's columns at some steps, and the row there of each of these."""
        skipped = max(len(self.times.steps) - MOST_ROWS, 0)
        if at.min() >= skipped:
            return self.latest_table, at - skipped
        some, back = np.unique(at, return_inverse=True)
        return _side_by_side(self.design.timetable.groups(self.times.take(some)), len(some)), back

    def driven_groups(self, features: np.ndarray, at: np.ndarray) -> list[ColumnGroup]:
        """The covariates' columns, for their features at these steps."""
        if not self.design.drivers.covariates:
            return []
        return list(self.design.drivers.groups(features, self._waves[at]))

    @cached_property
    def _waves(self) -> np.ndarray:
        return self.design.timetable.daily_waves(self.times)

    def columns(
        self, selection: Selection, rows: np.ndarray, features: np.ndarray | None = None
    ) -> np.ndarray:
        """The selected columns at these rows, after one of zeros for the drift."""
        table, back = self.table(at := self.at[rows])
        parts = [
            np.zeros((len(table), 1)),
            table.take(selection.timed, axis=1),
            table @ selection.shared,
        ]
        result = np.hstack([*parts, np.zeros((len(table), len(selection.driven)))]).take(
            back, axis=0
        )
        if len(selection.driven):
            features = self.features[rows] if features is None else features
            result[:, -len(selection.driven) :] = self.driven(selection, features, at)
        return result

    def driven(self, selection: Selection, features: np.ndarray, at: np.ndarray) -> np.ndarray:
        """The selected columns of the covariates."""
        return _side_by_side(self.driven_groups(features, at), len(at)).take(
            selection.driven, axis=1
        )


def _side_by_side(groups: Iterable[ColumnGroup], n_rows: int) -> np.ndarray:
    return np.hstack([np.zeros((n_rows, 0)), *(group.columns for group in groups)])
