"""Extrapolate a lattice along the most predictable of the paths that lead to a point."""

from dataclasses import dataclass, field
from itertools import product

import numpy as np
import pandas as pd

from skts.clock.rows import to_pandas
from skts.forecasters.pyramid.choice import FALLBACK, REASONS, SMOOTH, Rule
from skts.forecasters.pyramid.points import Extrapolation, explain
from skts.forecasters.pyramid.table import Pyramids
from skts.hints import TableLike
from skts.validation import as_floats, check_int

_DIRECTIONS = np.array([step for step in product((0, 1, -1), repeat=2) if any(step)])


@dataclass(frozen=True, eq=False)
class SurfaceExtrapolation:
    """A forecast of one node of a lattice, and how it came about.

    Attributes
    ----------
    forecast : float
        The value at the node.
    direction : tuple of int
        The direction of the path that was chosen: its move in rows and in columns.
    path : Extrapolation
        The extrapolation along that path.
    paths : DataFrame
        Every path, best first: its ``direction``, ``forecast``, ``reason`` and ``score``.

    Examples
    --------
    >>> from skts.forecasters.pyramid import extrapolate_surface
    >>> extrapolate_surface([[1, 2, 3, 4]], (0, 4))
    SurfaceExtrapolation(forecast=5.0, direction=(0, 1))
    """

    forecast: float
    direction: tuple[int, int]
    path: Extrapolation = field(repr=False)
    paths: pd.DataFrame = field(repr=False)


def extrapolate_surface(
    lattice: TableLike,
    point: tuple[int, int],
    *,
    criterion: str = "auto",
    row: int | None = None,
    tolerance: float = 0.25,
    window: int = 24,
) -> SurfaceExtrapolation:
    """Extrapolate a surface to a node next to its known values.

    The paths are the rows, columns and diagonals that end at the node. The one with the least
    distance under ``criterion`` is used. Under ``"auto"``, smooth paths come first, by their miss;
    then those that meet condition beta; then the last value of the path that changes least.

    Parameters
    ----------
    lattice : array of shape (n_rows, n_columns)
        Values on an even grid, NaN where unknown.
    point : tuple of int
        The row and column of the node. -1 lies before the first; it is not the last.
        A value that the lattice has there is ignored.
    criterion, row, tolerance, window
        As for :class:`~skts.PyramidalExtrapolator`.

    Returns
    -------
    SurfaceExtrapolation

    Examples
    --------
    >>> import numpy as np
    >>> from skts.forecasters.pyramid import extrapolate_surface
    >>> i, j = np.indices((8, 8))
    >>> extrapolate_surface(i**2 + i * j, (8, 3)).forecast
    88.0
    """
    rule = Rule(criterion, row, tolerance, window)
    windows = _paths_to(_read_lattice(lattice), point, rule.window)
    usable = ~np.isnan(windows[-rule.least_points])
    if not usable.any():
        raise ValueError(
            f"No row, column or diagonal has {rule.least_points} known values leading up to "
            f"{tuple(point)}. Choose a node next to the known ones."
        )
    windows = windows[:, usable]
    paths = _rank(rule, windows, _DIRECTIONS[usable])
    best = windows[:, paths.index[0]]
    best = best[~np.isnan(best)]
    path = explain(rule, best, pd.RangeIndex(-len(best), 0, name="step"))
    direction = paths["direction"].iloc[0]
    return SurfaceExtrapolation(path.forecast, direction, path, paths.reset_index(drop=True))


def _read_lattice(lattice: TableLike) -> np.ndarray:
    if isinstance(lattice, np.ma.MaskedArray):
        lattice = np.ma.filled(lattice.astype(float), np.nan)
    values = np.asarray(to_pandas(lattice))
    if values.ndim != 2 or not values.size:
        raise ValueError(f"lattice must be a 2-D array of values, got shape {values.shape}.")
    return as_floats(values, "lattice")


def _paths_to(lattice: np.ndarray, point: tuple[int, int], length: int) -> np.ndarray:
    """The unbroken run of values before the point in each direction; (length, n_directions)."""
    if np.shape(point) != (2,):
        raise ValueError(f"point must be a row and a column, such as (3, 8); got {point!r}.")
    names = "The point's row", "The point's column"
    node = [check_int(name, at, -1, size) for name, at, size in zip(names, point, lattice.shape)]
    nodes = node - np.arange(1, length + 1)[:, None, None] * _DIRECTIONS
    inside = ((nodes >= 0) & (nodes < lattice.shape)).all(axis=-1)
    values = np.full(inside.shape, np.nan)
    values[inside] = lattice[tuple(nodes[inside].T)]
    values[np.logical_or.accumulate(np.isnan(values))] = np.nan
    return values[::-1]


@np.errstate(all="ignore")
def _rank(rule: Rule, windows: np.ndarray, directions: np.ndarray) -> pd.DataFrame:
    """The paths in order of predictability, labelled by their column of ``windows``."""
    pyramids = Pyramids(windows)
    _, reason, score = rule.choose(pyramids)
    score = np.where(reason == FALLBACK, pyramids.recent_change, score)
    has_units = np.isin(reason, (SMOOTH, FALLBACK)) | (rule.criterion == "xi")
    score = np.where(has_units, score * pyramids.unit, score)
    # A constant path gets the reason "fallback", but it is as predictable as a smooth one.
    rank = np.where((reason == FALLBACK) & (score == 0), SMOOTH, reason)
    paths = {
        "direction": list(map(tuple, directions.tolist())),
        "forecast": rule.forecast(windows, windows[-1:])[0][0],
        "reason": np.take(REASONS, reason),
        "score": score,
    }
    return pd.DataFrame(paths).iloc[np.lexsort((score, rank))]
