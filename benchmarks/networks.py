"""The speed and memory of the networks, beside plain scikeras.

    python -m benchmarks.networks [--quick] [--ours] [search fit forecast large memory]

Both sides train the same plain LSTM with the same optimizer, epochs and batches, and without
early stopping. Times are CPU seconds. Needs the keras extra, and Linux for ``memory``.
"""

import argparse
import gc
import resource
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.pipeline import make_pipeline

from benchmarks.timing import in_new_process, print_table, race
from skts import KerasLSTMRegressor, LagFeaturizer, PipelineForecaster

OURS, PLAIN = "skts", "plain scikeras"


def series(n):
    noise = np.random.default_rng(0).normal(scale=0.1, size=n)
    return pd.Series(np.sin(np.arange(n) / 2) + noise, name="y")


def plain_lstm(units, meta):
    import keras

    layers = [keras.Input(meta["X_shape_"][1:]), keras.layers.LSTM(units), keras.layers.Dense(1)]
    return keras.Sequential(layers)


def network(side, epochs, units=32):
    shared = {"units": units, "epochs": epochs, "batch_size": 32, "optimizer": "adam"}
    if side == OURS:
        return KerasLSTMRegressor(
            learning_rate=0.001, loss="mse", linear_path=False, early_stopping=False, **shared
        )
    from scikeras.wrappers import KerasRegressor
    from sklearn.base import BaseEstimator

    class TaggedRegressor(KerasRegressor):
        """Stock scikeras has no working tags, without which a search refuses it."""

        __sklearn_tags__ = BaseEstimator.__sklearn_tags__

    return TaggedRegressor(
        plain_lstm, loss="mse", optimizer__learning_rate=0.001, verbose=0, **shared
    )


def table(side, n, lags=12):
    windows = np.lib.stride_tricks.sliding_window_view(series(n + lags), lags + 1)
    return windows[:, :-1] if side == OURS else windows[:, :-1, None], windows[:, -1]


def row(task, seconds):
    ratio = {"times faster": seconds[PLAIN] / seconds[OURS]} if PLAIN in seconds else {}
    return {"task": task, **{f"{side}, s": value for side, value in seconds.items()}, **ratio}


def timed(task, rivals, least):
    times = race(rivals, seconds=2.0 * (least - 1), least=least)
    return row(task, {side: ms / 1000 for side, ms in times.items()})


def cold_search(side, epochs):
    """The time of a search, in a process that has only imported TensorFlow."""
    import scikeras.wrappers  # noqa: F401

    imported = time.process_time()
    rate = "learning_rate" if side == OURS else "optimizer__learning_rate"
    GridSearchCV(
        network(side, epochs),
        {"units": [16, 32], rate: [0.001, 0.01]},
        cv=TimeSeriesSplit(5),
        scoring="neg_mean_absolute_error",
        error_score="raise",
    ).fit(*table(side, 600))
    return time.process_time() - imported


def search(sides, epochs):
    times = {side: in_new_process(cold_search, side, epochs) for side in sides}
    yield row("grid search from cold, n = 600", times)


def fits(sides, n, epochs, units=32, lags=12):
    """For each side a model, its rows, and a callable that fits it anew."""
    models = {side: network(side, epochs, units) for side in sides}
    data = {side: table(side, n, lags) for side in sides}
    return models, data, {s: lambda s=s: models[s].fit(*data[s]) for s in sides}


def fit(sides, epochs):
    yield timed("repeated fit, n = 5,000", fits(sides, 5000, epochs)[2], 1)


def forecast(sides, epochs):
    y = series(212)
    ours = PipelineForecaster(make_pipeline(LagFeaturizer(12), network(OURS, 2))).fit(None, y)
    rivals = {OURS: lambda: ours.forecast(48)}
    if PLAIN in sides:
        plain = network(PLAIN, 2).fit(*table(PLAIN, 200))

        def by_hand():
            values = y.tolist()
            for _ in range(48):
                values.append(plain.predict(np.reshape(values[-12:], (1, 12, 1)))[0])

        rivals[PLAIN] = by_hand
    yield timed("48-step forecast", rivals, 2)


def large(sides, epochs):
    models, data, rivals = fits(sides, 1000, max(epochs // 20, 1), units=256, lags=96)
    yield timed("256 units, 96 lags: fit, n = 1,000", rivals, 1)
    rivals = {side: lambda side=side: models[side].predict(data[side][0]) for side in sides}
    yield timed("256 units, 96 lags: predict, n = 1,000", rivals, 2)


def resident_mb():
    gc.collect()
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 1e6


def growth_mb(side):
    sizes = []
    for n in range(200, 231):
        X, y = table(side, n)
        network(side, 2).fit(X, y).predict(X)
        sizes.append(resident_mb())
    # From the lowest point: memory freed after the first compilation would hide a leak.
    return sizes[-1] - min(sizes)


def memory(sides, epochs):
    growth = {f"{side}, MB": in_new_process(growth_mb, side) for side in sides}
    yield {"task": "growth over 30 fits after the first", **growth}


def main():
    parts = {part.__name__: part for part in (search, fit, forecast, large, memory)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of: {', '.join(parts)}")
    parser.add_argument("--quick", action="store_true", help="1 epoch instead of 100")
    parser.add_argument("--ours", action="store_true", help="leave out plain scikeras")
    options = parser.parse_args()
    sides = [OURS] if options.ours else [OURS, PLAIN]
    for name in options.parts or parts:
        print_table(list(parts[name](sides, 1 if options.quick else 100)))


if __name__ == "__main__":
    main()
