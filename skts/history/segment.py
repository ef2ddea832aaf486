"""The arrays that a model's arithmetic receives."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from skts.arrays import NEVER, ranges, span
from skts.clock.grids import DAY, FixedGrid, Grid
from skts.clock.lookup import LookupGrid
from skts.validation import check_int

_USUAL_HORIZONS = {1: 6, 2: 4, 4: 8, 5: 20, 7: 28, 12: 12, 52: 13}
"""The default horizon for each season length."""

LONE = pd.Index([None])
"""The ids of a panel that holds a lone series."""


def with_categories(
    X: np.ndarray, names: Sequence[Any], categories: dict[Any, pd.Index]
) -> pd.DataFrame:
    """A frame of a float matrix, with codes turned back into categories."""
    frame = pd.DataFrame(X, columns=names, copy=False)
    for name, levels in categories.items():
        frame[name] = pd.Categorical.from_codes(frame[name].fillna(-1).to_numpy(np.intp), levels)
    return frame


@dataclass(slots=True)
class Layout:
    """What the arrays of a series mean."""

    times: Grid | None = None
    target: Any = None
    """The name of ``y``."""
    names: list[Any] = field(default_factory=list)
    """The names of the covariates."""
    categories: dict[Any, pd.Index] = field(default_factory=dict)
    """The levels of each categorical covariate, whose column holds codes."""
    time_name: Any = None
    """The name of the time column, if the times came in one."""
    dtypes: dict[Any, str] = field(default_factory=dict)
    """The type that each covariate came in, if it is "int64", "bool" or "object" (text)."""
    past: tuple[Any, ...] = ()
    """The covariates that are known only up to the origin."""
    is_tracked: bool = False
    """Whether an outer model corrects the forecasts by their errors, so that no member need."""

    def keeping(self, names: list[Any]) -> "Layout":
        """The layout of just these covariates."""
        categories = {name: levels for name, levels in self.categories.items() if name in names}
        past = tuple(name for name in self.past if name in names)
        return replace(self, names=names, categories=categories, past=past)

    @property
    def freq(self) -> Any:
        """The ``freq`` parameter that makes a model step as this data does."""
        return "rows" if isinstance(self.times, LookupGrid) else getattr(self.times, "offset", None)

    @property
    def is_intraday(self) -> bool:
        """Whether a step is shorter than a day."""
        return isinstance(self.times, FixedGrid) and self.times.seconds < DAY

    def season_length(self, given: int | None = None) -> int:
        """Check a ``season_length`` parameter; None comes from the frequency."""
        if given is not None:
            return check_int("season_length", given)
        return 1 if self.times is None else self.times.season

    def horizon(self, given: int | None) -> int:
        """Check a ``horizon`` hint; None is how far people usually look at this frequency."""
        if given is not None:
            return check_int("horizon", given)
        season = self.season_length()
        return _USUAL_HORIZONS.get(season, min(2 * season, max(season, 96)))

    def frame(self, X: np.ndarray, steps: np.ndarray, time_column: bool = False) -> pd.DataFrame:
        """The covariates of these steps as a frame, with their categories, indexed by time."""
        # From 1, since the clock reads a frame numbered from 0 as new rows.
        index = pd.Index(steps + 1) if self.times is None else self.times.keys(steps)
        frame = with_categories(X, self.names, self.categories).set_axis(index)
        if time_column:
            frame[self.time_name] = index
        return frame.rename_axis(None)


@dataclass(slots=True)
class Segment:
    """Consecutive steps of one series. The arrays may be shared: never write to them.

    Attributes
    ----------
    y : ndarray of shape (n,)
        The values, NaN where missing or not yet known.
    X : ndarray of shape (n, n_covariates)
        The covariates, all finite.
    start : int
        The step of the first row, counted from the first training row.
    """

    y: np.ndarray
    X: np.ndarray
    start: int
    layout: Layout
    weight: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: slice) -> "Segment":
        weight = None if self.weight is None else self.weight[rows]
        start = self.start + rows.indices(len(self))[0]
        return Segment(self.y[rows], self.X[rows], start, self.layout, weight)

    @property
    def n_observed(self) -> int:
        """The number of values that are not missing."""
        return len(self.y) - int(np.count_nonzero(np.isnan(self.y)))

    def season_length(self, given: int | None) -> int:
        """Check a ``season_length`` parameter; None comes from the frequency."""
        return self.layout.season_length(given)

    # With these, code that serves a Panel serves a single series as well.

    @property
    def bounds(self) -> np.ndarray:
        """The first row of each series, and the end of the last."""
        return np.array([0, len(self.y)])

    @property
    def starts(self) -> np.ndarray:
        """The step of the first row of each series."""
        return np.array([self.start])

    @property
    def lengths(self) -> np.ndarray:
        """The rows of each series."""
        return np.array([len(self.y)])

    @property
    def series(self) -> np.ndarray:
        """The number of each series."""
        return np.zeros(1, np.intp)

    @property
    def ends_are_observed(self) -> bool:
        """Whether each series has its first and its last value."""
        return not (math.isnan(self.y[0]) or math.isnan(self.y[-1]))

    def segment(self, number: int) -> "Segment":
        """The only series."""
        return self

    def head(self, lengths: np.ndarray) -> "Segment":
        """The first ``lengths[0]`` rows."""
        return self[: lengths[0]]


@dataclass(slots=True)
class Panel:
    """Segments of many series, laid end to end.

    A model's state for a panel is an array with one row for each series, or a tuple of such states.

    Attributes
    ----------
    bounds : ndarray of shape (n_series + 1,)
        The first row of each series, and the end of the last.
    starts, series : ndarray of shape (n_series,)
        The step of each series' first row, and its position in ``ids``.
    """

    y: np.ndarray
    X: np.ndarray
    bounds: np.ndarray
    starts: np.ndarray
    series: np.ndarray
    ids: pd.Index
    layout: Layout
    weight: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.y)

    @classmethod
    def of(cls, data: "Segment | Panel") -> "Panel":
        """``data`` as a panel; a single series gets the id None."""
        if isinstance(data, Panel):
            return data
        shape = data.bounds, data.starts, data.series, LONE
        return cls(data.y, data.X, *shape, data.layout, data.weight)

    @property
    def lengths(self) -> np.ndarray:
        """The rows of each series."""
        return self.bounds[1:] - self.bounds[:-1]

    @property
    def ends_are_observed(self) -> bool:
        """Whether each series has its first and its last value."""
        if len(self.series) == 1:
            return not (math.isnan(self.y[0]) or math.isnan(self.y[-1]))
        return not np.isnan(self.y[np.append(self.bounds[:-1], self.bounds[1:] - 1)]).any()

    def observed_extent(self) -> tuple[np.ndarray, np.ndarray]:
        """Each series' first observed step, and the one after its last; ``NEVER`` if none."""
        if self.ends_are_observed:
            return self.starts, self.starts + self.lengths
        rows, shift = (
            np.append(np.flatnonzero(~np.isnan(self.y)), 0),
            self.starts - self.bounds[:-1],
        )
        edges = rows[:-1].searchsorted(self.bounds)
        low, high = edges[:-1], edges[1:]
        first, last = rows[low] + shift, rows[high - 1] + shift
        return np.where(low < high, first, NEVER), np.where(low < high, last + 1, NEVER)

    def rows_at(self, series: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """The row that holds each of these steps, whose series are given by number."""
        return (self.bounds[:-1] - self.starts)[self.series.searchsorted(series)] + steps

    def between(self, begin: np.ndarray, stop: np.ndarray) -> "Panel":
        """The steps from ``begin`` to before ``stop`` of each of these series."""
        return self.part(begin - self.starts, np.maximum(stop - begin, 0))

    def only(self, chosen: np.ndarray) -> "Panel":
        """The series for which ``chosen`` holds."""
        return self.head(self.lengths * chosen)

    def segment(self, number: int) -> Segment:
        """The rows of one of these series."""
        rows = slice(self.bounds[number], self.bounds[number + 1])
        weight = None if self.weight is None else self.weight[rows]
        return Segment(self.y[rows], self.X[rows], int(self.starts[number]), self.layout, weight)

    def batches(self, n_rows: int) -> "list[Panel]":
        """Views of consecutive series, of about ``n_rows`` rows each."""
        if len(self) <= n_rows:
            return [self]
        edges = np.unique(self.bounds.searchsorted([*range(0, len(self), n_rows), len(self)]))
        return [self.view(first, stop) for first, stop in pairwise(edges)]

    def view(self, first: int, stop: int) -> "Panel":
        """The series from position ``first`` to before ``stop``."""
        bounds, some = self.bounds[first : stop + 1], slice(first, stop)
        rows = slice(bounds[0], bounds[-1])
        shape = bounds - bounds[0], self.starts[some], self.series[some], self.ids
        weight = None if self.weight is None else self.weight[rows]
        return Panel(self.y[rows], self.X[rows], *shape, self.layout, weight)

    def head(self, lengths: np.ndarray) -> "Panel":
        """The first rows of each series; a series with none is left out."""
        return self.part(np.zeros_like(lengths), lengths)

    def part(self, skipped: np.ndarray, lengths: np.ndarray) -> "Panel":
        """``lengths`` rows of each series after the ``skipped`` ones."""
        if not np.count_nonzero(lengths != self.lengths):
            return self
        kept = lengths > 0
        rows = span(np.where(kept, self.bounds[:-1] + skipped, 0), lengths)
        return Panel(
            self.y[rows],
            self.X[rows],
            np.append(0, np.cumsum(lengths[kept])),
            (self.starts + skipped)[kept],
            self.series[kept],
            self.ids,
            self.layout,
            None if self.weight is None else self.weight[rows],
        )


Data = Segment | Panel
AnyData = TypeVar("AnyData", bound=Data)


def steps_of(data: Data) -> np.ndarray:
    """The step of each row."""
    return ranges(data.starts, data.lengths)


def owners(data: Data, rows: np.ndarray) -> np.ndarray:
    """The position, among the series of ``data``, of the one that holds each row."""
    return data.bounds[1:-1].searchsorted(rows, "right")
