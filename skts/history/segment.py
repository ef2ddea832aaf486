"""The arrays that a model's arithmetic receives."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from skts.arrays import ranges
from skts.clock.grids import Grid
from skts.validation import check_int


def with_categories(X: np.ndarray, names: Any, categories: dict[Any, pd.Index]) -> pd.DataFrame:
    """A frame of a float matrix, with codes turned back into categories."""
    frame = pd.DataFrame(X, columns=names, copy=False)
    for name, levels in categories.items():
        frame[name] = pd.Categorical.from_codes(frame[name].to_numpy(np.intp), levels)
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
        if given is not None:
            return check_int("season_length", given)
        return 1 if self.layout.times is None else self.layout.times.season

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
    def series(self) -> np.ndarray:
        """The number of each series."""
        return np.zeros(1, np.intp)

    def head(self, lengths: np.ndarray) -> "Segment":
        """The first ``lengths[0]`` rows."""
        return self[: lengths[0]]


@dataclass(slots=True)
class Panel:
    """Segments of many series, laid end to end.

    A model's state for a panel is a tuple of arrays, each with one row for each series.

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
        shape = data.bounds, data.starts, data.series, pd.Index([None])
        return cls(data.y, data.X, *shape, data.layout, data.weight)

    def segment(self, number: int) -> Segment:
        """The rows of one of these series."""
        rows = slice(*self.bounds[number : number + 2])
        weight = None if self.weight is None else self.weight[rows]
        return Segment(self.y[rows], self.X[rows], int(self.starts[number]), self.layout, weight)

    def head(self, lengths: np.ndarray) -> "Panel":
        """The first rows of each series; a series with none is left out."""
        return self.part(np.zeros_like(lengths), lengths)

    def part(self, skipped: np.ndarray, lengths: np.ndarray) -> "Panel":
        """``lengths`` rows of each series after the ``skipped`` ones."""
        if (lengths == np.diff(self.bounds)).all():
            return self
        rows, kept = ranges(self.bounds[:-1] + skipped, lengths), lengths > 0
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


def steps_of(data: Segment | Panel) -> np.ndarray:
    """The step of each row."""
    return ranges(data.starts, np.diff(data.bounds))
