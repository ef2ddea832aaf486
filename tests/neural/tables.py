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


def small(kind=KerasLSTMRegressor, **params):
    return kind(**{"units": 4, "epochs": 3, "random_state": 0, **params})


X, y = lag_table(wave(103))
