"""The shape and the index of results."""

from typing import Any

import numpy as np
import pandas as pd

from skts.arrays import ranges
from skts.clock.keys import key_columns, keyed_index
from skts.history import Record
from skts.history.record import Request
from skts.validation import check_cells, check_quantiles, interval_levels

Levels = np.ndarray | None
"""The quantile levels to give after each forecast, if any."""


def width_of(levels: Levels) -> int:
    """The length of the last axis of results."""
    return 1 if levels is None else 1 + len(levels)


def id_order(ids: pd.Index | None, series: np.ndarray) -> slice | np.ndarray:
    """The order that sorts these series by id. New series are numbered after the others."""
    if ids is None or ids.is_monotonic_increasing:
        return slice(None)
    # Unlike argsort, factorize can order numbers beside text, such as a hierarchy's "all".
    keys = key_columns(ids[series], np.arange(len(series))).values()
    return np.lexsort([pd.factorize(key, sort=True)[0] for key in keys][::-1])


def index_of(record: Record, request: Request) -> tuple[pd.Index, slice | np.ndarray]:
    """The index of the forecasts from each series' end, and the order of the series in it."""
    clock, horizon = record.history.clock, request.horizon
    if clock.ids is None:
        return clock.grid.span(clock.end, clock.end + horizon), slice(None)
    check_cells("The forecasts", len(request.series) * horizon)
    order = id_order(clock.ids, request.series)
    series, origins = request.series[order], request.origins[order]
    at, steps = pd.factorize(ranges(origins, np.full(len(series), horizon)), sort=True)
    position = np.arange(len(series)).repeat(horizon)
    return keyed_index(clock.ids[series], position, clock.grid.keys(steps), at), order


def asked_levels(coverage: Any, quantiles: Any) -> np.ndarray | None:
    """The ends of the interval and then the quantiles, of those that are asked for."""
    parts = [] if coverage is None else [interval_levels(coverage)]
    parts += [] if quantiles is None else [check_quantiles(quantiles)]
    return np.concatenate(parts) if parts else None
