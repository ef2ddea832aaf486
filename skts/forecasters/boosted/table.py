"""The table that the model learns from: one row for each series, origin and step ahead."""

from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np

from skts.arrays import ranges
from skts.forecasters.boosted.calendar import calendar, calendar_fields
from skts.forecasters.boosted.covariates import (
    CovariateFeatures,
    choose_covariates,
    driver_future,
    driver_history,
    level_flags,
    past_terms,
    standardised,
)
from skts.forecasters.boosted.rows import ZEROS, describe, widths
from skts.forecasters.boosted.summary import WindowSettings
from skts.forecasters.boosted.trend import N_SPANS
from skts.forecasters.boosted.window import shortest_cycle
from skts.history import Panel, owners, steps_of
from skts.history.sparse import is_sparse
from skts.seasons.wall_clock import keeps_wall_time, whole_shifts

_LARGEST_TARGET = 50.0
_SERIES_FOR_YOUNG = 20
_SHARE_BEYOND, _REACH = 0.08, 16


class Design(NamedTuple):
    """Which features there are."""

    settings: WindowSettings
    typical: float
    """A usual size of ``y``, by which it is divided."""
    covariates: CovariateFeatures
    calendar: list[str]
    local_clock: bool
    """Whether the seasons follow the local clock when it changes."""
    is_sparse: bool
    """Whether the data as a whole is sparse demand."""


@dataclass
class Table:
    """Features and measures of targets; see :mod:`skts.forecasters.boosted.rows`."""

    terms: np.ndarray
    traits: np.ndarray
    indicators: np.ndarray
    """The calendar and the categories, in the form that suits a network."""
    numbers: np.ndarray
    """The calendar, in the form that suits trees."""
    baseline: np.ndarray
    unit: np.ndarray
    change: np.ndarray
    size: np.ndarray
    """The recent mean of the series, without its sign."""
    lowest: np.ndarray
    spread: np.ndarray
    """The size, in units, of the baseline's errors at this step ahead."""
    noise: np.ndarray
    """The mean error, in units, that this phase would have if its level were known."""
    sparsity: np.ndarray
    """How far a row is demand with zeros, whose forecast is a mean, from 0 to 1."""
    actual: np.ndarray
    origin: np.ndarray
    step: np.ndarray

    def __len__(self) -> int:
        return len(self.step)

    def __getitem__(self, rows: np.ndarray | slice) -> "Table":
        return Table(*(getattr(self, field.name)[rows] for field in fields(self)))

    @property
    def target(self) -> np.ndarray:
        """The actual value, in units from the baseline."""
        return ((self.actual - self.baseline) / self.unit).clip(-_LARGEST_TARGET, _LARGEST_TARGET)

    @property
    def weight(self) -> np.ndarray:
        """Weights under which the loss is close to the mean absolute scaled error."""
        return (self.unit / self.change).clip(0.1, 2)

    @property
    def n_targets(self) -> int:
        """The number of distinct values to forecast."""
        return len(np.unique(self.origin + self.step))


def choose_design(
    data: Panel,
    seasons: list[float],
    horizon: int,
    categorical: list[int],
    past: list[int],
    unused: list[int],
) -> Design:
    """Decide on the features, from the training data."""
    periods = np.array(seasons, float)
    context = max([128, min(12 * horizon, 4000), *(periods * np.clip(1400 / periods, 4.1, 12))])
    memory = min(1.5 * max(3 * horizon, 12, *(2 * periods[:1])), context)
    some = data.y[:: len(data) // 100_000 + 1]
    some = some[~np.isnan(some)]
    typical = float(np.median(np.abs(some[some != 0]))) if some.any() else 1.0
    settings = WindowSettings(periods, np.geomspace(1, memory, N_SPANS), int(context), horizon)
    covariates = choose_covariates(data, categorical, past, unused)
    local_clock = keeps_wall_time(data, seasons)
    return Design(
        settings, typical, covariates, calendar_fields(data), local_clock, is_sparse(data)
    )


def make_table(design: Design, data: Panel, origins: np.ndarray, steps: np.ndarray) -> Table:
    """Describe the rows ``origins + steps``, from what is known at ``origins``."""
    covariates, settings, rows = design.covariates, design.settings, origins + steps
    series = owners(data, rows)
    firsts = data.bounds[series]
    drivers = driver_history(covariates, data)
    future = np.ascontiguousarray(driver_future(covariates, data.X, firsts, origins, steps))
    clock = np.arange(len(data))
    if design.local_clock:
        clock += whole_shifts(data.layout.times, steps_of(data))
    n_terms, n_traits = widths(len(settings.periods), drivers.shape[1])
    terms, traits = (np.zeros((len(rows), n), np.float32) for n in (n_terms, n_traits))
    y = data.y / design.typical
    # A model loaded from a memory map has read-only arrays, for which numba would compile again.
    settings = settings._replace(periods=np.array(settings.periods), spans=np.array(settings.spans))
    measures = describe(y, drivers, future, clock, firsts, origins, steps, settings, terms, traits)
    measures[:-2] *= design.typical

    known = standardised(covariates, data.X[rows[:, None], covariates.known], covariates.known)
    past = past_terms(covariates, data.X, firsts, origins, steps)
    numbers, waves = calendar(data.layout, data.starts[series] + rows - firsts, design.calendar)
    earlier = [
        driver_future(covariates, data.X, firsts, origins, steps - lag) for lag in (1, 3, 6, 9, 12)
    ]
    rises = [future - earlier[0], future - np.mean(earlier[1:], axis=0)]
    terms = np.hstack([terms, np.hstack([known, past, *rises]).clip(-1e6, 1e6)], dtype=np.float32)
    indicators = np.hstack([waves, level_flags(covariates, data.X, rows)], dtype=np.float32)
    _, unit, _, size, *_ = measures
    # Where noise is small beside the level, as in a shop that closes, the median serves better.
    sparsity = np.clip(unit / (0.1 * size + 1e-300) - 1.5, 0, 1)
    if not design.is_sparse:
        sparsity *= np.minimum(traits[:, ZEROS] / 0.02, 1)
    columns = [terms, traits, indicators, numbers, *measures, sparsity]
    columns += [data.y[rows], origins, steps]
    return Table(*columns)


def training_table(
    design: Design, data: Panel, n_rows: int, rng: np.random.Generator, latest: int = 0
) -> Table:
    """About ``n_rows`` observed targets, or all if there are fewer; recent ones are likelier.

    With ``latest``, only so many steps at the end of each series are origins.
    """
    settings, ends, lengths = design.settings, data.bounds[1:], data.lengths
    warmup = np.minimum(lengths // 4, int(2 * settings.periods.max(initial=3))).clip(1)
    n_origins = np.minimum(lengths - warmup, latest or 20 * settings.context).clip(0)
    # A long window is slow to summarise, so its origin serves more targets.
    window = min(settings.context, lengths.mean())
    per_origin = min(settings.horizon, int(3 + window // 350))
    wanted = min(n_rows // per_origin, int(400 * n_rows / window))
    if n_origins.sum() <= wanted:
        series, origins = (
            np.repeat(np.arange(len(ends)), n_origins),
            ranges(ends - n_origins, n_origins),
        )
        per_origin = min(settings.horizon, 24, n_rows // max(len(origins), 1))
    else:
        odds = np.minimum(n_origins, np.median(n_origins[n_origins > 0]))
        series = np.sort(rng.choice(len(ends), wanted, p=odds / odds.sum()))
        ages = (n_origins[series] * rng.random(wanted) ** 1.5).astype(int)
        origins = np.sort(ends[series] - 1 - ages)
    if not latest and len(ends) >= _SERIES_FOR_YOUNG and shortest_cycle(settings.periods) <= 12:
        # A new series is forecast from its first values, so learn from the first steps too.
        # Before a long season's first cycle, the errors are so large that they would mislead.
        young = np.setdiff1d(ranges(data.bounds[:-1] + 1, np.minimum(warmup, 30) - 1), origins)
        young = rng.choice(young, min(len(young), len(origins) // 12), replace=False)
        origins = np.sort(np.append(origins, young))
        series = owners(data, origins)
    parts = np.arange(per_origin) + rng.random((len(origins), per_origin))
    steps = (parts * settings.horizon / per_origin).astype(int).ravel()
    origins = origins.repeat(per_origin)
    # A few steps lie beyond the horizon, so that longer forecasts are no guess.
    beyond = rng.random(len(steps)) < _SHARE_BEYOND
    steps[beyond] = settings.horizon * _REACH ** rng.random(beyond.sum())
    usable = origins + steps < ends[series].repeat(per_origin)
    usable[usable] = ~np.isnan(data.y[(origins + steps)[usable]])
    table = make_table(design, data, origins[usable], steps[usable])
    return table[~np.isnan(table.change)]
