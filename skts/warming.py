"""Compile the kernels ahead of their first use."""

import numpy as np
import pandas as pd

from skts.base import BaseForecaster
from skts.compiled import cache
from skts.compose import AutoForecaster, PerSeriesForecaster
from skts.forecasters import (
    ARIMARegressor,
    AutoARIMARegressor,
    BoostedForecaster,
    ETSForecaster,
    IntermittentForecaster,
    MSTLForecaster,
    ThetaForecaster,
)
from skts.validation import quietly


def warm_up() -> None:
    """Compile every model's arithmetic and keep it on disk, as when building an image.

    Later processes then compile nothing, even if they cannot write to that folder. It is
    ``NUMBA_CACHE_DIR`` if that is set, and otherwise lies beside skts's source.

    Raises
    ------
    OSError
        If the compiled code could not be written.

    Examples
    --------
    >>> import skts
    >>> skts.warm_up()  # doctest: +SKIP
    """
    each = [ARIMARegressor((1, 1, 1)), ETSForecaster(), ThetaForecaster(), IntermittentForecaster()]
    with quietly():
        for freq, length, n_series in ("MS", 80, 1), ("D", 800, 1), ("h", 500, 1), ("W", 130, 12):
            key, frame = None if n_series == 1 else "id", _example(freq, length, n_series)
            models: list[BaseForecaster] = [
                AutoForecaster(series_id=key, progress=False),
                BoostedForecaster(series_id=key),
                PerSeriesForecaster(MSTLForecaster(), key),
                *(PerSeriesForecaster(model, key) if key else model for model in each),
            ]
            for model in models + [AutoARIMARegressor()] * (freq == "MS"):
                _exercise(model, frame if key else frame.drop(columns="id"))
        ThetaForecaster().fit(None, np.ones(30)).update(None, np.full(3, 9.0))  # A shift.
    if cache.unsaved:
        raise OSError(
            f"{len(cache.unsaved)} kernels could not be saved. Set NUMBA_CACHE_DIR to a folder "
            "that can be written and has room, and start Python again."
        )


def _example(freq: str, length: int, n_series: int) -> pd.DataFrame:
    """Series with growth, a season, a covariate, closed steps and holes."""
    rng, times = np.random.default_rng(0), pd.date_range("2020", periods=length, freq=freq)
    frame = pd.MultiIndex.from_product([range(n_series), times]).to_frame(False, ["id", "time"])
    step, frame["offer"] = frame.index % length, rng.random(len(frame)) < 0.1
    wave = np.sin(2 * np.pi * step / {"MS": 12, "D": 7, "h": 24, "W": 52}[freq])
    values = rng.poisson(100 * np.exp(step / length + 0.3 * wave + 0.3 * frame["offer"]))
    values[(step % 7 == 6) & (freq == "D")] = 0
    return frame.assign(y=np.where(step % 50 == 30, np.nan, values))


def _exercise(model: BaseForecaster, frame: pd.DataFrame) -> None:
    first, second = frame["time"].unique()[[-6, -3]]
    past, new = frame[frame["time"] < first], frame[frame["time"].between(first, second, "left")]
    future = frame[frame["time"] >= second].drop(columns="y")
    model.fit(past.drop(columns="y"), past["y"]).update(new.drop(columns="y"), new["y"])
    model.forecast_quantiles(3, future)
    model.forecast_samples(3, future, 2)
    model.forecast_components(3, future)
    model.predict(new.drop(columns="y"))
    getattr(model, "standard_errors_", None)
