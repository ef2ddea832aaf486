"""The members that the default may use, and their odds before any of their errors are seen.

The odds are smooth in the amount of data, and reach 0 where a member no longer repays its time. So
one more value or series changes a forecast only a little.
"""

from collections.abc import Hashable
from copy import copy
from typing import NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator

from skts.adjust.adjusted import Adjusted
from skts.adjust.bounds import Floor
from skts.adjust.covariates import Hidden
from skts.adjust.outliers import screen_for
from skts.base import Adjustment
from skts.compose.auto.analogs import Analogs
from skts.compose.auto.climatology import Climatology
from skts.compose.auto.statistical import Statistical
from skts.compose.per_series import PerSeriesForecaster
from skts.forecasters.boosted import BoostedForecaster
from skts.forecasters.boosted.forecaster import LONGEST_SEASON
from skts.forecasters.intermittent import IntermittentForecaster
from skts.forecasters.structural import StructuralForecaster
from skts.forecasters.structural.effects import StructuralEffects
from skts.hints import SeriesId
from skts.history import Data
from skts.history.sparse import SPARSE

REASONS = {
    "structural": "a level, seasons and effects; it counts more on long series",
    "statistical": "ARIMA, ETS and Theta suit short series, and not too many",
    "boosted": "the learned model needs many values, or many series",
    "analogs": "what followed like moments suits long series, and not too many",
    "climatology": "the same time in recent cycles suits a long season",
    "intermittent": "a flat rate suits series with many zeros",
}
_SHORT, _LONG = 200, 1500
"""The lengths at which the structural model has half its odds, and the statistical ones none."""
MANY_SERIES = 1500
_LEAST_TO_LEARN = 600
UNDATED_PACE = 0.25
"""That of months."""
_LONG_SEASON = 13
"""From here on, a seasonal ARIMA is slow, and no better than the others."""


class LearnedMember(BoostedForecaster):
    """The learned model, where the default has dealt with effects and outliers for it."""

    _frozen = False
    """Whether ``clone`` and ``fit`` keep what it has learned."""

    def _cleaning(self, data: Data) -> list[Adjustment]:
        return []

    def before_the_end(self) -> "LearnedMember":
        """The first of its two fits, which did not see the end of the data."""
        early = copy(self)
        early.__dict__.update(
            _learned=self._learned._replace(final=self._learned.early), _frozen=True
        )
        return early

    def __sklearn_clone__(self) -> Self:
        return copy(self) if self._frozen else super().__sklearn_clone__()

    def _fit(self, data: Data) -> np.ndarray:
        return self._advance(None, data) if self._frozen else super()._fit(data)


class Task(NamedTuple):
    """What the members are asked to do."""

    seasons: list[float]
    horizon: int
    outliers: bool
    stated: list[Hashable]
    """The covariates whose effect the user has described, which only the structural model reads."""
    past_covariates: list[Hashable]
    series_id: SeriesId
    n_jobs: int | None
    pace: float = UNDATED_PACE
    """As the structural model's, which is 1 for daily data."""

    @property
    def season(self) -> int:
        """The one season of the statistical models."""
        return round(min(self.seasons, default=1))


class Amount(NamedTuple):
    """How much training data there is."""

    n_values: float
    n_dense: float
    """The values of series that have few zeros."""
    n_series: int
    longest: int

    @classmethod
    def of(cls, data: Data) -> "Amount":
        """That of ``data``, which has NaN where a series is closed."""
        counts, sparsity = _count(data)
        return cls(counts.sum(), counts @ (1 - sparsity), len(counts), int(data.lengths.max()))


def _count(data: Data) -> tuple[np.ndarray, np.ndarray]:
    """The values of each series, and how sparse it is, from 0 to 1."""
    counts, zeros = (
        np.add.reduceat(mask, data.bounds[:-1], dtype=float)
        for mask in (~np.isnan(data.y), data.y == 0)
    )
    return counts, np.clip(zeros / np.maximum(counts, 1) / SPARSE - 1 / 2, 0, 1)


def prior_odds(task: Task, data: Data, amount: Amount) -> dict[str, np.ndarray]:
    """Each member's odds in each series. ``data`` has NaN where a series is closed."""
    counts, sparsity = _count(data)
    # Only the structural model lends a season to a series that is too young to show it.
    age = data.lengths / min(2 * task.season, amount.longest)
    maturity = np.clip(2 * age - 1, 0, 1) ** 1.5
    # Slow items teach nothing about a fast seller.
    n_alike = amount.n_dense + sparsity * (amount.n_values - amount.n_dense)
    learnable = np.maximum(n_alike - _LEAST_TO_LEARN, 0) / (n_alike + _LONG)
    few = max(1 - amount.n_series / MANY_SERIES, 0)
    affordable = few * max(1 - amount.longest / _LONG, 0)
    # A median is no forecast of sparse demand.
    dense = 1 - sparsity * (task.pace <= 1)
    recallable = max(1 - _LONG / max(amount.n_values, 1), 0) * counts / (counts + _SHORT)
    # Days have so much calendar and noise that the structural model soon does better.
    briefness = _SHORT / (counts + _SHORT) / (1 + (counts * task.pace**2 / 120) ** 2)
    n_sales = np.add.reduceat(np.abs(data.y) > 0, data.bounds[:-1], dtype=float)
    has_days = task.season >= _LONG_SEASON and task.season in task.seasons
    n_cycles = has_days * np.maximum(data.lengths / task.season - 1, 0)
    return {
        "structural": counts / (counts + _SHORT) + 1e-3,
        "statistical": maturity * affordable * (1 - sparsity) * briefness,
        # Slow items show their calendar only in groups, which the learned model forms. The errors
        # of single series hardly show what that is worth, but those of any total would.
        "boosted": maturity * 2 * learnable * (1 + sparsity * (amount.n_series - 1)),
        "analogs": maturity * 1.5 * recallable * few * dense,
        "climatology": n_cycles / (n_cycles + 1),
        "intermittent": maturity * 2 * sparsity * n_sales / (n_sales + 1),
    }


def _statistical_season(task: Task, data: Data) -> int:
    """A short season, with cycles enough to test it; else 1."""
    is_usable = task.season < _LONG_SEASON and data.lengths.max() >= 2 * task.season + 4
    return task.season if is_usable else 1


def adjustments_for(
    name: str, task: Task, structural: StructuralForecaster, data: Data
) -> list[Adjustment]:
    """What is taken out of the series before this member sees it."""
    # Each member keeps the seasons that it can model. The structural model's stand in for the rest.
    longest = {
        "statistical": _statistical_season(task, data),
        "boosted": np.inf,
        "analogs": np.inf,
        "climatology": max(x for x in [0, *task.seasons[:2]] if x % task.season == 0),
        "intermittent": 0,
    }
    effects = StructuralEffects(structural, longest[name], longest[name] >= _LONG_SEASON)
    if name in ("climatology", "intermittent"):
        return [effects]
    screen = screen_for(data, task.seasons, task.outliers, limits_trend=name == "statistical")
    hidden = task.stated if name == "boosted" else data.layout.names
    return [Floor(lifts=name == "statistical"), effects, Hidden(hidden), screen]


def member(name: str, task: Task, structural: StructuralForecaster, data: Data) -> Adjusted:
    """An unfitted member, which forecasts what the structural model's effects leave."""
    model: BaseEstimator
    if name == "boosted":
        model = LearnedMember(
            horizon=task.horizon,
            series_id=task.series_id,
            season_length=[x for x in task.seasons if x < LONGEST_SEASON] or task.season,
            past_covariates=task.past_covariates,
        )
    elif name in ("analogs", "climatology"):
        kind = Analogs if name == "analogs" else Climatology
        model = kind(task.seasons, task.horizon, series_id=task.series_id)
    elif name == "intermittent":
        model = IntermittentForecaster(series_id=task.series_id)
    else:
        season = _statistical_season(task, data)
        # ARIMA is the slowest, and fades out first.
        effort = max(len(data) * season / (100 * _LONG), data.lengths.max() * task.pace**2 / 150)
        model = Statistical(season, task.horizon, float(np.clip(2 - 2 * effort, 0, 1)))
        if task.series_id is not None:
            model = PerSeriesForecaster(model, task.series_id, task.n_jobs)
    return Adjusted(model, adjustments_for(name, task, structural, data))
