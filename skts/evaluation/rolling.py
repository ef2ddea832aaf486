"""Forecasts of one fitted model from many origins."""

from dataclasses import replace

import numpy as np

from skts.base import BaseForecaster, Director
from skts.history import History
from skts.history.record import Request


def forecast_rolling(
    model: BaseForecaster,
    history: History,
    request: Request,
    levels: np.ndarray | None = None,
    finite: bool = True,
) -> np.ndarray:
    """Forecast from many origins of a history that goes on beyond the model's training data.

    This is the loop over origins behind backtests, scorers, conformal intervals and ensemble
    weights. Steps beyond the end of a series are forecast but never used.
    """
    record = replace(Director(model).record, history=history)
    if record.covariates.positions:
        steps = request.origins[:, None] + np.arange(request.horizon)
        pair, step = np.nonzero(steps < history.clock.ends[request.series, None])
        request = request._replace(wanted=(request.series[pair], steps[pair, step]))
    return Director(model).run_rolling(record, request, levels, finite)
