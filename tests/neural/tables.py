"""Small data and networks. Tests share their shapes, because each new one is compiled."""

from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest

from skts import KerasLSTMRegressor

needs_tensorflow = pytest.mark.skipif(not find_spec("tensorflow"), reason="needs the keras extra")


def wave(n):
    noise = np.random.default_rng(0).normal(scale=0.2, size=n)
    return pd.Series(10 + np.sin(np.arange(n) / 2) + noise, name="y")


def lag_table(values, lags=3):
    windows = np.lib.stride_tricks.sliding_window_view(np.asarray(values, float), lags + 1)
    names = [f"y_lag_{lag}" for lag in range(lags, 0, -1)]
    return pd.DataFrame(windows[:, :-1], columns=names), windows[:, -1].copy()


def panel(n_series=40, length=40):
    """Series with a season of 4, whose sizes run from 0.01 to 10,000. A column for each."""
    rng = np.random.default_rng(0)
    season = np.resize(rng.normal(size=(4, n_series)), (length, n_series))
    noise = rng.normal(scale=0.1, size=season.shape)
    return (10 + season + noise) * np.logspace(-2, 4, n_series)


def panel_table(lags=8, horizon=2):
    """The lags and the next steps of all the series, in time order."""
    windows = np.lib.stride_tricks.sliding_window_view(panel(), lags + horizon, axis=0)
    rows = windows.reshape(-1, lags + horizon)
    names = [f"y_lag_{lag}" for lag in range(lags, 0, -1)]
    return pd.DataFrame(rows[:, :lags], columns=names), rows[:, lags:].copy()


def small(kind=KerasLSTMRegressor, **params):
    """With a given validation_fraction, no part of the model sees the last rows."""
    held_out = {"validation_fraction": 0.1} if params.get("early_stopping", True) else {}
    return kind(**{"units": 4, "epochs": 3, "random_state": 0, **held_out, **params})


X, y = lag_table(wave(103))
