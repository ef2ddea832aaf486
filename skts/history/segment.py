"""The arrays that a model's arithmetic receives."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from skts.clock.grids import Grid
from skts.validation import check_int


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

    # With these three, code that serves a Panel serves a single series as well.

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
