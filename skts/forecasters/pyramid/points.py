"""Extrapolate one set of points, evenly spaced or not, and show how the forecast came about."""

from dataclasses import dataclass, field
from numbers import Real

import numpy as np
import pandas as pd

from skts.clock import read_target
from skts.clock.rows import as_times, to_pandas
from skts.forecasters.pyramid.choice import FALLBACK, REASONS, Rule
from skts.forecasters.pyramid.table import STEP, CubicPyramids, Pyramids, difference_levels
from skts.hints import TableLike


@dataclass(frozen=True, eq=False)
class Extrapolation:
    """A forecast of one point, and how it came about.

    Attributes
    ----------
    forecast : float
        The value at the target.
    row : int or None
        The paper's row k, which extends level k - 2 of ``table``. None if no row was trusted.
    reason : {"smooth", "beta", "xi", "beta-cubic", "row", "fallback"}
        The test that chose the row.
    table : DataFrame
        The difference table. Level 0 is the values, and each entry is under its centre point.
    candidates : DataFrame
        For each row k: its ``forecast``, its distances ``xi``, ``beta`` and ``beta-cubic``, and
        its largest ``miss`` on the last three values.

    Examples
    --------
    >>> from skts.forecasters.pyramid import extrapolate
    >>> extrapolate([8997, 5676, 4846, 5011])
    Extrapolation(forecast=4675.0, row=2, reason='beta')
    """

    forecast: float
    row: int | None
    reason: str
    table: pd.DataFrame = field(repr=False)
    candidates: pd.DataFrame = field(repr=False)

    @property
    def used_fallback(self) -> bool:
        """Whether no row was trusted."""
        return self.row is None


def extrapolate(
    values: TableLike,
    positions: TableLike = None,
    at: object = None,
    *,
    criterion: str = "auto",
    row: int | None = None,
    tolerance: float = 0.25,
    window: int = 24,
) -> Extrapolation:
    """Extrapolate points, evenly spaced or not, to the next one.

    A named ``criterion`` or a ``row`` follows formulas (1) to (3) of the paper, which on uneven
    points are exact only for a line. The default replaces formula (3) by the cubic through the
    same four entries, which is the same on even points and stays exact for cubics on any.

    Parameters
    ----------
    values : Series or array of shape (n_points,)
        The values. Points whose value is NaN are left out.
    positions : array of shape (n_points,), optional
        Distinct numbers or times, in any order and unit. By default the index of a Series,
        or else 0, 1, 2, ...
    at : number or time, optional
        The target, about one step after the last point. By default, one mean step after it.
    criterion, row, tolerance, window
        As for :class:`~skts.PyramidalExtrapolator`. The fallback is the last value.

    Returns
    -------
    Extrapolation

    Examples
    --------
    >>> from skts.forecasters.pyramid import extrapolate
    >>> round(extrapolate([0, 2, 8, 10, 14], positions=[0, 1, 4, 5, 7], at=8).forecast, 9)
    16.0
    """
    rule = Rule(criterion, row, tolerance, window)
    if positions is None and isinstance(values, pd.Series):
        positions = values.index
    y = read_target(values, "values")[0]
    labels = _read_positions(np.arange(len(y)) if positions is None else positions, y)
    order = labels.argsort()
    y, labels = y[order], labels[order]
    known = np.flatnonzero(~np.isnan(y))[-rule.window :]
    if len(known) < rule.least_points:
        raise ValueError(
            f"Extrapolation needs at least {rule.least_points} known values, got {len(known)}."
        )
    first = known[0]
    x = _distances(labels[first:], labels[first])
    target = x[-1] + x[-1] / (len(x) - 1) if at is None else _target(at, labels[first:])
    x = np.append(x[known - first], target)
    if not x[-2] < target < np.inf:
        raise ValueError(f"at must lie after the last point, {labels[known[-1]]}; got {at!r}.")
    # Scale the positions to a mean spacing of STEP, or their unit would affect the choice of row.
    result = explain(rule, y[known], labels[known], x / (x[-2] / (len(known) - 1)) * STEP)
    if not np.isfinite(result.forecast):
        raise ValueError("The forecast is not finite. Rescale the values, or use a lower row.")
    return result


@np.errstate(all="ignore")
def explain(
    rule: Rule, values: np.ndarray, labels: pd.Index, positions: np.ndarray | None = None
) -> Extrapolation:
    """Apply ``rule`` to one window, and tabulate the differences and each row's forecast."""
    kind = CubicPyramids if rule.is_guarded and positions is not None else Pyramids
    pyramids = kind(values[:, None], positions)
    unit, choice = pyramids.unit[0], rule.choose(pyramids)
    columns = {
        "forecast": pyramids.forecasts * unit,
        "xi": pyramids.xi * unit,
        "beta": pyramids.beta,
        "beta-cubic": pyramids.beta_cubic,
        "miss": pyramids.misses.max(axis=1) * unit,
    }
    rows = pd.RangeIndex(2, len(values) // 2 + 1, name="row")
    candidates = pd.DataFrame(np.hstack(list(columns.values())), rows, list(columns))
    levels = difference_levels(values[:, None], pyramids.positions[:-1], (len(values) + 1) // 2)
    cells = np.full((len(levels), len(values)), np.nan)
    for depth, level in enumerate(levels):
        cells[depth, depth : depth + len(level)] = level[:, 0]
    table = pd.DataFrame(cells, pd.RangeIndex(len(levels), name="level"), labels)
    row = None if choice.reason[0] == FALLBACK else int(choice.level[0]) + 2
    forecast = values[-1] if row is None else columns["forecast"][row - 2, 0]
    return Extrapolation(float(forecast), row, REASONS[choice.reason[0]], table, candidates)


def _read_positions(positions: TableLike, values: np.ndarray) -> pd.Index:
    positions = to_pandas(positions)
    if np.ndim(positions) != 1:
        raise ValueError("positions must hold one number or time for each value.")
    labels = pd.Index(positions)
    times = as_times(labels)
    if times is not None:
        labels = times
    elif labels.dtype.kind not in "ium":
        labels = pd.Index(read_target(labels, "positions")[0])
    if len(labels) != len(values):
        raise ValueError(f"There are {len(values)} values but {len(labels)} positions.")
    if labels.hasnans or labels.has_duplicates:
        odd = labels[labels.isna() | labels.duplicated()][0]
        raise ValueError(f"positions must be known and distinct, but {odd} is not. Drop it.")
    return labels


def _distances(labels: pd.Index, start: pd.Period | pd.Timestamp | float) -> np.ndarray:
    """How far each label is from ``start``, as floats."""
    if isinstance(labels, pd.PeriodIndex):
        return (labels.asi8 - pd.Period(start).ordinal).astype(float)
    distances = labels - start
    return np.asarray(
        distances / pd.Timedelta("1s") if labels.dtype.kind in "mM" else distances, float
    )


def _target(at: object, labels: pd.Index) -> float:
    """How far ``at`` is from the first label."""
    numeric = labels.dtype.kind in "iuf"
    problem = f"at must be of the same kind as the positions ({labels.dtype}); got {at!r}."
    if numeric != isinstance(at, Real):
        raise ValueError(problem)
    try:
        if isinstance(labels, pd.DatetimeIndex):
            at = pd.Timestamp(at)
        exact = numeric or isinstance(at, pd.Timestamp)
        return _distances(pd.Index([at], dtype=None if exact else labels.dtype), labels[0])[0]
    except (TypeError, ValueError) as error:
        raise ValueError(problem) from error
