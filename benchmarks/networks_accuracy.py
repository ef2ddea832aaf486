"""The default LSTM against the last value and ridge regression, on three classic series.

    python -m benchmarks.networks_accuracy AIRLINE_CSV [--seeds 5]

The last fifth of each series is held out. The figures are mean absolute errors one step ahead in
a bare pipeline, and over the next 12 steps from every origin in ``PipelineForecaster``.
"""

import argparse

import numpy as np
import pandas as pd
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline

from benchmarks.timing import print_table
from skts import KerasLSTMRegressor, LagFeaturizer, NaiveForecaster, PipelineForecaster
from skts.datasets import load_co2, load_sunspots


def one_step(regressor, train, test):
    pipe = make_pipeline(LagFeaturizer(12), regressor).fit(train.to_frame(), train)
    return np.abs(pipe.predict(test.to_frame()) - test).mean()


def from_origins(forecaster, train, test, horizon):
    actual = np.lib.stride_tricks.sliding_window_view(test, horizon)
    forecaster.fit(None, train)
    forecasts = forecaster.forecast_origins(np.arange(len(actual)), horizon, None, test)
    return np.abs(forecasts - actual).mean()


def error(regressor, train, test, horizon):
    if horizon == 1:
        return one_step(regressor, train, test)
    forecaster = PipelineForecaster(make_pipeline(LagFeaturizer(12), regressor))
    return from_origins(forecaster, train, test, horizon)


def compare(name, y, horizon, seeds):
    cut = len(y) * 4 // 5
    task = y.iloc[:cut], y.iloc[cut:], horizon
    errors = [error(KerasLSTMRegressor(random_state=seed), *task) for seed in range(seeds)]
    return {
        "series": name,
        "steps": horizon,
        "last value": from_origins(NaiveForecaster(), *task),
        "ridge": error(RidgeCV(), *task),
        "LSTM, mean": np.mean(errors),
        "LSTM, worst seed": max(errors),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("airline", help="the monthly airline passengers: a date and a count")
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()
    airline = pd.read_csv(options.airline, index_col=0, parse_dates=True).iloc[:, 0]
    data = {"airline": airline, "CO2": load_co2(), "sunspots": load_sunspots()}
    print_table([compare(name, y, h, options.seeds) for name, y in data.items() for h in (1, 12)])


if __name__ == "__main__":
    main()
