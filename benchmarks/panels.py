"""Many series: global models beside mlforecast, and a model for each beside StatsForecast.

``each`` gives wall time per series, with one thread and with two. The slower peers get only the
first series of the panel, since their time is in proportion to the number.
"""

import argparse
import time
import warnings

import numpy as np
import pandas as pd
from mlforecast import MLForecast
from mlforecast.target_transforms import Differences
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from statsforecast import StatsForecast, models

import skts
from benchmarks.timing import print_table, race, traced_megabytes

LAGS, HORIZON, LENGTH = 12, 12, 200


def long_frame(n_series):
    rng, t = np.random.default_rng(0), np.arange(LENGTH)
    season = rng.uniform(0, 5, (n_series, 1)) * np.sin(2 * np.pi * t / 7)
    return pd.DataFrame(
        {
            "unique_id": np.repeat([f"id{number:06}" for number in range(n_series)], LENGTH),
            "ds": np.tile(pd.date_range("2020-01-01", periods=LENGTH), n_series),
            "y": (rng.normal(size=(n_series, LENGTH)).cumsum(axis=1) + season).ravel(),
        }
    )


def global_model(regressor, frame):
    pipe = make_pipeline(skts.Differencer(), skts.LagFeaturizer(LAGS), regressor)
    model = skts.PipelineForecaster(pipe, series_id="unique_id")
    lags = range(LAGS, 0, -1)
    peer = MLForecast({"model": regressor}, "D", lags=lags, target_transforms=[Differences([1])])
    rivals = {
        "skts": lambda: model.fit(frame, frame["y"]).forecast(HORIZON),
        "mlforecast": lambda: peer.fit(frame).predict(HORIZON)["model"],
    }
    ms = race(rivals, least=2)
    (memory, forecast), (peer_memory, peer_forecast) = map(traced_megabytes, rivals.values())
    return {
        "regressor": type(regressor).__name__,
        "series": len(frame) // LENGTH,
        "skts (ms)": ms["skts"],
        "mlforecast (ms)": ms["mlforecast"],
        "times faster": ms["mlforecast"] / ms["skts"],
        "skts (MB)": memory,
        "mlforecast (MB)": peer_memory,
        "largest difference": np.abs(forecast.to_numpy() - peer_forecast.to_numpy()).max(),
    }


def daily_sales(n_series, length):
    """Counts with a wandering level and a week; from a few in a month to hundreds in a day."""
    rng, shape = np.random.default_rng(1), (n_series, length)
    week = rng.normal(0, 0.2, (n_series, 7))[:, np.arange(length) % 7]
    logs = rng.normal(2, 2, (n_series, 1)) + rng.normal(0, 0.02, shape).cumsum(axis=1) + week
    return pd.DataFrame(
        {
            "unique_id": np.repeat([f"id{number:06}" for number in range(n_series)], length),
            "ds": np.tile(pd.date_range("2020-01-01", periods=length), n_series),
            "y": rng.poisson(np.exp(logs)).ravel().astype(float),
        }
    )


EACH = {
    "seasonal naive": (skts.NaiveForecaster("seasonal"), models.SeasonalNaive(7), None),
    "Croston": (
        skts.IntermittentForecaster("croston", alpha=0.1, beta=0.1),
        models.CrostonClassic(),
        None,
    ),
    "Theta": (skts.ThetaForecaster(), models.AutoTheta(7), 200),
    "ETS": (skts.ETSForecaster(), models.AutoETS(7), 100),
    "ARIMA(1,1,1)": (skts.ARIMARegressor(), models.ARIMA((1, 1, 1)), 200),
}
"""Ours, the peer, and the series that the peer gets."""


def each_series(name, frame, length):
    own, peer, n_shared = EACH[name]
    size = len(frame) // length
    n_shared = min(n_shared or size, size)
    held_out = np.arange(len(frame)) % length >= length - HORIZON
    train, actual = frame[~held_out], frame["y"][held_out].to_numpy()[: n_shared * HORIZON]
    shared, forecasts = train[: n_shared * (length - HORIZON)], {}

    def ours(n_jobs):
        model = skts.PerSeriesForecaster(own, "unique_id", n_jobs)
        forecasts["skts"] = model.fit(train, train["y"]).forecast(HORIZON)

    def theirs():
        forecasts["peer"] = StatsForecast([peer], "D").forecast(HORIZON, shared).iloc[:, -1]

    rivals = {"one": lambda: ours(1), "two": lambda: ours(2), "peer": theirs}
    ms = race(rivals, least=2, clock=time.perf_counter)
    one, slow = 1000 * ms["one"] / size, 1000 * ms["peer"] / n_shared
    misses = {k: np.abs(v.to_numpy()[: len(actual)] - actual).mean() for k, v in forecasts.items()}
    return {
        "model": name,
        "skts (µs)": one,
        "StatsForecast (µs)": slow,
        "times faster": slow / one,
        "gain of two threads": ms["one"] / ms["two"],
        "MAE over the peer's": misses["skts"] / misses["peer"],
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["global", "each"])
    parser.add_argument("--series", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--length", type=int, default=365, help="of the series, for each")
    args = parser.parse_args()
    if args.part == "each":
        warnings.simplefilter("ignore")
        frame = daily_sales(args.series[0], args.length)
        print_table([each_series(name, frame, args.length) for name in EACH])
    else:
        rows = [global_model(Ridge(), long_frame(size)) for size in args.series]
        boosting = HistGradientBoostingRegressor(max_iter=50, early_stopping=False, random_state=0)
        print_table([*rows, global_model(boosting, long_frame(args.series[0]))])
