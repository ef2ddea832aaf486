"""The clocks and records of format 0."""

from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd

from skts.storage.plain import build

_NEVER, _CODE_STRIDE = 2**60, 2**32


def upgrade(attributes: dict[str, Any]) -> None:
    """Convert a transformer's clock, or a forecaster's record."""
    if attributes.get("_clock") is not None:
        attributes["_clock"] = _clock(attributes["_clock"])
    if (old := attributes.get("_record")) is not None:
        clock, block = _of_panel(old) if hasattr(old, "log") else _of_series(old)
        first, settled = np.atleast_1d(old.first, old.settled)
        parts = {"clock": clock, "columns": old.columns, "target": old.layout.target}
        attributes["_record"] = build(
            "Record",
            history=build("History", **parts, blocks=(block,)),
            covariates=old.covariates,
            first=first,
            observed_end=np.where(first < _NEVER, settled, _NEVER),
            last_X=old.last_X if len(old.last_X) == len(first) else None,
        )


def _clock(old: SimpleNamespace) -> Any:
    given, start = np.concatenate(old.given.chunks), np.array([old.start])
    grids = {"times": old.times, "labels": old.labels, "ids": None, "order": old.order}
    holes = old.start + np.flatnonzero(~given)
    return build("Clock", **grids, starts=start, ends=start + len(given), holes=holes)


def _block(
    clock: SimpleNamespace, y: np.ndarray, X: np.ndarray, ids: pd.Index, layout: object
) -> Any:
    series = np.flatnonzero(clock.ends > clock.starts)
    bounds = np.append(0, np.cumsum((clock.ends - clock.starts)[series]))
    shape = {"bounds": bounds, "starts": clock.starts[series], "series": series}
    return build("Panel", y=y, X=X, **shape, ids=ids, layout=layout)


def _of_series(old: SimpleNamespace) -> tuple[Any, Any]:
    clock, y, X = _clock(old.clock), np.concatenate(old.y.chunks), np.concatenate(old.table.chunks)
    return clock, _block(clock, y, X, pd.Index([None]), old.layout)


def _of_panel(old: SimpleNamespace) -> tuple[Any, Any]:
    """The log lists each row's series, step, columns and value. The latest entry counts."""
    series, steps, table, values = (np.concatenate(tape.chunks) for tape in old.log.tapes)
    starts, ends = (np.where(old.start < _NEVER, x, 0) for x in (old.start, old.end))
    offsets, size = np.cumsum(ends - starts) - ends, (ends - starts).sum()
    y, X = np.full(size, np.nan), np.full((size, table.shape[1]), np.nan)
    missing = np.ones(size, bool)
    rows = offsets[series] + steps
    y[rows], missing[rows] = values, False
    for column, given in zip(X.T, table.T):
        column[rows[~np.isnan(given)]] = given[~np.isnan(given)]
    owner = np.repeat(np.arange(len(ends)), ends - starts)[missing]
    holes = owner * _CODE_STRIDE + np.flatnonzero(missing) - offsets[owner]
    times, labels = (None, old.grid) if old.layout.times is None else (old.grid, None)
    extent = {"starts": starts, "ends": ends, "holes": holes}
    clock = build("Clock", times=times, labels=labels, ids=old.ids, **extent)
    return clock, _block(clock, y, X, old.ids, old.layout)
