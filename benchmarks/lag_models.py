"""Lag models beside skforecast and mlforecast."""

import argparse

import numpy as np
import pandas as pd
from mlforecast import MLForecast
from mlforecast.lag_transforms import RollingMax, RollingMean, RollingMin, RollingStd
from mlforecast.target_transforms import Differences
from numpy.lib.stride_tricks import sliding_window_view
from skforecast.recursive import ForecasterRecursive
from sklearn.base import clone
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVR

from benchmarks.timing import print_table, race, traced_megabytes
from skts import Differencer, LagFeaturizer, PipelineForecaster

LAGS, HORIZON = 24, 48


def series(n):
    t = np.arange(n)
    values = np.random.default_rng(0).normal(size=n).cumsum() + 5 * np.sin(2 * np.pi * t / 24)
    return pd.Series(values, pd.date_range("1900-01-01", periods=n, freq="h"), name="y")


def ours(regressor):
    return PipelineForecaster(make_pipeline(Differencer(), LagFeaturizer(LAGS), regressor))


def table(y):
    windows = sliding_window_view(np.diff(y), LAGS + 1)
    return np.ascontiguousarray(windows[:, :-1]), windows[:, -1].copy()


def fit_and_forecast(regressor, y):
    long, bare = pd.DataFrame({"unique_id": 0, "ds": y.index, "y": y.to_numpy()}), table(y)
    model, skf = ours(regressor), ForecasterRecursive(regressor, lags=LAGS, differentiation=1)
    mlf = MLForecast(regressor, "h", lags=range(1, LAGS + 1), target_transforms=[Differences([1])])
    rivals = {
        "skts": lambda: model.fit(y.index, y).forecast(HORIZON),
        "skforecast": lambda: skf.fit(y) or skf.predict(HORIZON),
        "mlforecast": lambda: mlf.fit(long).predict(HORIZON),
        "bare fit": lambda: clone(regressor).fit(*bare),
    }
    ms = race(rivals, seconds=4)
    return {
        "regressor": type(regressor).__name__,
        "n": len(y),
        **{f"{name} (ms)": value for name, value in ms.items()},
        "vs skforecast": ms["skforecast"] / ms["skts"],
        "vs mlforecast": ms["mlforecast"] / ms["skts"],
        "largest difference": np.abs(rivals["skts"]() - rivals["skforecast"]()).max(),
    }


def long_series(y):
    bare = table(y)
    ms = race({"skts": lambda: ours(Ridge()).fit(y.index, y), "bare": lambda: Ridge().fit(*bare)})
    megabytes, _ = traced_megabytes(lambda: ours(Ridge()).fit(y.index, y))
    return {
        "n": len(y),
        "skts (ms)": ms["skts"],
        "bare fit (ms)": ms["bare"],
        "time over bare": ms["skts"] / ms["bare"],
        "peak memory over table": 1e6 * megabytes / bare[0].nbytes,
    }


def panel_features(n_series, by_time, windows):
    """24 lags of series of 200 days, with or without four statistics of a week."""
    days = pd.date_range("2024", periods=200)
    long = pd.MultiIndex.from_product([range(n_series), days], names=["unique_id", "ds"])
    long = long.to_frame(index=False).assign(y=np.random.default_rng(0).normal(size=len(long)))
    long = long.sort_values(["ds", "unique_id"], ignore_index=True) if by_time else long
    rolling = [kind(7) for kind in (RollingMean, RollingStd, RollingMin, RollingMax)]
    mlf = MLForecast([], "D", range(1, LAGS + 1), {1: rolling} if windows else None)
    step = LagFeaturizer(LAGS, windows, series_id="unique_id")
    rivals = {
        "skts": lambda: step.fit_transform(long, long["y"]),
        "mlforecast": lambda: mlf.preprocess(long, dropna=False),
    }
    ms = race(rivals, seconds=4)
    return {
        "rows sorted by": "time" if by_time else "series",
        "windows": windows,
        **{f"{name} (ms)": value for name, value in ms.items()},
        "vs mlforecast": ms["mlforecast"] / ms["skts"],
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="one small case of each kind")
    quick = parser.parse_args().quick
    cases = [(Ridge(), 1000), (Ridge(), 100_000), (KernelRidge(kernel="rbf"), 1000), (SVR(), 1000)]
    layouts = [(by_time, windows) for by_time in (False, True) for windows in (None, 7)]
    if quick:
        cases, layouts = cases[:1], layouts[-1:]
    print_table([fit_and_forecast(regressor, series(n)) for regressor, n in cases])
    print_table([long_series(series(1000 if quick else 1_000_000))])
    print_table([panel_features(10 if quick else 10_000, *layout) for layout in layouts])
