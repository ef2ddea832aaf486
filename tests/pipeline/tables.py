"""Small series, and lag models built by hand to compare with."""

import numpy as np
import pandas as pd
from sklearn.base import clone


def wave(n=80, seed=0, freq="D"):
    t = np.arange(n)
    values = 10 + 3 * np.sin(t * 2 * np.pi / 7) + np.random.default_rng(seed).normal(0, 0.5, n)
    return pd.Series(values, pd.date_range("2020-01-06", periods=n, freq=freq), name="y")


def long_frame(lengths, seed=0):
    """Series that end on the same day, with a price that drives them."""
    frames = []
    for number, length in enumerate(lengths):
        y = wave(max(lengths), seed + number)[-length:]
        price = np.random.default_rng(100 + seed + number).normal(size=length)
        frames.append(pd.DataFrame({"id": f"s{number}", "day": y.index, "price": price}))
        frames[-1]["y"] = y.to_numpy() * (1 + number) - 2 * price
    return pd.concat(frames, ignore_index=True)


def lag_frame(windows):
    windows = np.atleast_2d(windows)
    return pd.DataFrame(windows, columns=[f"y_lag_{k}" for k in range(windows.shape[1], 0, -1)])


def lag_table(values, lags, ahead=1):
    values = np.asarray(values)
    windows = np.lib.stride_tricks.sliding_window_view(values[:-ahead], lags)
    return lag_frame(windows.copy()), values[lags + ahead - 1 :].copy()


def recursive_by_hand(model, values, lags, horizon):
    model, values = clone(model).fit(*lag_table(values, lags)), list(values)
    for _ in range(horizon):
        values.append(np.ravel(model.predict(lag_frame([values[-lags:]] * 2)))[0])
    return values[-horizon:]


def direct_by_hand(model, values, lags, horizon, together=False):
    last = lag_frame([np.asarray(values)[-lags:]] * 2)  # Some steps mishandle a single row.
    if together:
        targets = np.lib.stride_tricks.sliding_window_view(np.asarray(values)[lags:], horizon)
        return (
            clone(model).fit(lag_table(values, lags, horizon)[0], targets.copy()).predict(last)[0]
        )
    tables = (lag_table(values, lags, ahead) for ahead in range(1, horizon + 1))
    return [np.ravel(clone(model).fit(*table).predict(last))[0] for table in tables]
