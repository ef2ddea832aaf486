"""An LSTM on two targets of the UCI Air Quality data, beside one written by hand in Keras.

    python -m benchmarks.two_targets AirQualityUCI.csv

Both read 24 hours of the targets and the weather, and forecast 24 hours from each hour of the last
1,000. Errors are in standard deviations of each target; times are CPU seconds of the fit.
"""

import argparse
import time

import keras
import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.pipeline import make_pipeline

from skts import KerasLSTMRegressor, LagFeaturizer, PipelineForecaster

TARGETS, WEATHER = ["CO(GT)", "NO2(GT)"], ["T", "RH", "AH"]
STEPS, TESTED = 24, 1000


def by_hand(data):
    """The usual recipe: carry values over holes, cut windows, and stop early."""
    windows = sliding_window_view(data.ffill(), 2 * STEPS, axis=0).swapaxes(1, 2)
    X, y = windows[:, :STEPS], windows[:, STEPS:, :2].reshape(len(windows), -1)
    size = len(data) - TESTED - 2 * STEPS + 1
    keras.utils.set_random_seed(0)
    started = time.process_time()
    layers = keras.Input(X.shape[1:]), keras.layers.LSTM(32), keras.layers.Dense(y.shape[1])
    model, stop = keras.Sequential(layers), keras.callbacks.EarlyStopping("val_loss", 0, 5)
    stop.restore_best_weights = True
    model.compile("adam", "mae")
    model.fit(X[:size], y[:size], epochs=50, validation_split=0.1, callbacks=[stop], verbose=0)
    seconds = time.process_time() - started
    return model.predict(X[size + STEPS - 1 :], verbose=0).reshape(-1, STEPS, 2), seconds


def with_skts(data):
    train, test = data[:-TESTED], data[-TESTED:]
    pipe = make_pipeline(LagFeaturizer(STEPS), KerasLSTMRegressor(random_state=0))
    model = PipelineForecaster(pipe, past_covariates=WEATHER, strategy="direct", max_horizon=STEPS)
    started = time.process_time()
    model.fit(train[WEATHER], train[TARGETS])
    seconds, origins = time.process_time() - started, range(TESTED - STEPS + 1)
    return model.forecast_origins(origins, STEPS, test[WEATHER], test[TARGETS]), seconds


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("path")
    parser.add_argument("--rows", type=int, help="read only the first rows")
    options = parser.parse_args()
    table = pd.read_csv(options.path, sep=";", decimal=",", nrows=options.rows).dropna(
        subset="Date"
    )
    table = table[TARGETS + WEATHER].replace(-200, np.nan)
    table = table.fillna(table[WEATHER].ffill())
    table = (table - table[:-TESTED].mean()) / table[:-TESTED].std()
    actual = sliding_window_view(table[TARGETS][-TESTED:], STEPS, axis=0).swapaxes(1, 2)
    for run in with_skts, by_hand:
        forecasts, seconds = run(table)
        errors = np.nanmean(np.abs(forecasts - actual), axis=(0, 1)).round(3)
        print(f"{run.__name__}: MAE {errors}, {seconds:.0f} s")
