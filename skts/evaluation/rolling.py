"""Forecasts of one fitted model from many origins."""

import numpy as np

from skts.base import Director
from skts.history import Record
from skts.history.record import Request


def forecast_rolling(
    director: Director,
    record: Record,
    request: Request,
    levels: np.ndarray | None = None,
    finite: bool = True,
) -> np.ndarray:
    """Forecast from many origins of a record whose history goes on beyond the training data.

    This is the loop over origins behind backtests, scorers, conformal intervals and ensemble
    weights. Steps beyond the end of a series are forecast but never used.
    """
    if record.covariates.positions:
        steps = request.origins[:, None] + np.arange(request.horizon)
        pair, step = np.nonzero(steps < record.history.clock.ends[request.series, None])
        request = request._replace(wanted=(request.series[pair], steps[pair, step]))
    return director.run_rolling(record, request, levels, finite)
