"""Which members the data can feed, in the time that a default may take."""

from typing import Any, NamedTuple

import numpy as np

from skts.clock.grids import YEAR, FixedGrid
from skts.compose.auto.local import Local
from skts.compose.auto.statistical import Statistical
from skts.compose.per_series import PerSeriesForecaster
from skts.forecasters.boosted import BoostedForecaster
from skts.forecasters.intermittent.forecaster import IntermittentForecaster
from skts.forecasters.mstl import MSTLForecaster
from skts.history import Panel
from skts.history.sparse import is_sparse, share_of_zeros
from skts.seasons.periods import clock_shifts, estimable_seasons

LEAST_TO_LEARN = 600
"""The values of a lone series below which the learned model does not repay its time."""
_LONG_SEASON = 13
"""From here on, decomposition is both quicker and more accurate than a seasonal ARIMA."""
_BUDGET = 60.0
"""The seconds, by a rough rule of thumb, that one member may spend on a panel."""


class Contender(NamedTuple):
    """A member to try, or None; and why."""

    estimator: Any
    reason: str
    prior: float = 1.0
    """Its odds before any errors are seen."""
    seconds: float = 0.0
    """Roughly what it takes for each series, if it is fitted to them one by one."""


class Task(NamedTuple):
    """What the members are asked to do."""

    season: int
    """The one season of the statistical models."""
    seasons: list[float]
    """All the seasons that may be there."""
    given: bool
    """Whether the user named them."""
    horizon: int
    series_id: Any
    n_jobs: int | None


def candidates(data: Panel, task: Task) -> dict[str, Contender]:
    """Each kind of member, by name."""
    typical = data.segment(int(np.argsort(data.lengths)[len(data.series) // 2])).y
    seasons = estimable_seasons(typical, task.seasons)
    n_values = np.count_nonzero(~np.isnan(data.y))
    learns = task.series_id is not None or n_values >= LEAST_TO_LEARN
    found = {
        "statistical": _statistical(data, task, len(typical)),
        "mstl": _decomposed(task, seasons, len(typical)),
        "intermittent": Contender(None, f"{share_of_zeros(data):.0%} of the values are 0"),
        "boosted": Contender(None, f"{n_values} values are too few to learn from"),
    }
    if found["mstl"].estimator is not None and _changes_its_clock(data):
        found["statistical"] = Contender(None, "their season cannot follow a change of the clock")
    if is_sparse(data):
        model = IntermittentForecaster(series_id=task.series_id)
        # The others' quantiles are those of a bell curve, which sparse demand is not.
        found["intermittent"] = found["intermittent"]._replace(estimator=model, prior=6.0)
    if learns:
        given = task.seasons or 1 if task.given else None
        model = BoostedForecaster(
            horizon=task.horizon, series_id=task.series_id, season_length=given, outliers=False
        )
        found["boosted"] = Contender(model, f"{n_values:,} values to learn from", 2.0)
    for name in "statistical", "mstl":
        found[name] = _for_each_series(found[name], data, task)
    return found


def _changes_its_clock(data: Panel) -> bool:
    """Whether the steps are shorter than a day, in a zone that has summer time."""
    grid = data.layout.times
    if not isinstance(grid, FixedGrid) or grid.zone is None:
        return False
    last = data.starts.max() + data.lengths.max()
    return bool(
        np.ptp(clock_shifts(grid, last + np.linspace(0, YEAR / grid.seconds, 13).astype(int)))
    )


def _statistical(data: Panel, task: Task, length: int) -> Contender:
    """The seasonal search of ARIMA is by far the slowest part, and pays on short series only."""
    season, n_series, n_read = task.season, len(data.series), min(length, 10_000)
    smoothing = (2e-3 + 1e-5 * n_read) * (1 + (season > 1))
    searching = (3e-3 + 2e-5 * n_read * min(season, 12)) * (1 + 2 * bool(data.X.shape[1]))
    if season >= _LONG_SEASON and not length < 4 * season <= 240:
        why = "a long season"
    elif season > 1 and length >= LEAST_TO_LEARN:
        why = "a long seasonal series"
    elif n_series > 1 and n_series * searching > _BUDGET / 8:
        why = "so many series"
    else:
        model = Statistical(season, task.horizon)
        return Contender(model, "ARIMA, ETS and Theta suit any series", 1.0, smoothing + searching)
    seconds = smoothing + bool(data.X.shape[1]) * (0.02 + 2e-5 * n_read)
    return Contender(
        Statistical(season, task.horizon, arima=False),
        f"ETS and Theta; no ARIMA for {why}",
        1.0,
        seconds,
    )


def _decomposed(task: Task, seasons: list[float], length: int) -> Contender:
    if not seasons:
        return Contender(None, "no season has two cycles in the data")
    if length < LEAST_TO_LEARN and seasons == [task.season] and task.season < _LONG_SEASON:
        return Contender(None, "the statistical models cover one short season")
    model = MSTLForecaster(season_length=seasons if task.given else None, outliers=False)
    return Contender(model, f"seasons of {', '.join(f'{x:g}' for x in seasons)} steps", 1.0, 0.02)


def _for_each_series(candidate: Contender, data: Panel, task: Task) -> Contender:
    """A model of one series, made to take this data."""
    if candidate.estimator is None:
        return candidate
    if len(data.series) * candidate.seconds > _BUDGET:
        return Contender(None, f"too slow for {len(data.series):,} series")
    if task.series_id is not None:
        # The learned model serves the shortest series better, from what the others teach it.
        local = Local(candidate.estimator, least=6)
        return candidate._replace(estimator=PerSeriesForecaster(local, task.series_id, task.n_jobs))
    return (
        candidate._replace(estimator=Local(candidate.estimator))
        if data.layout.categories
        else candidate
    )
