"""Lag models beside skforecast and mlforecast, and beside their floors."""

import tracemalloc

import numpy as np
import pandas as pd
from mlforecast import MLForecast
from mlforecast.lag_transforms import RollingMax, RollingMean, RollingMin, RollingStd
from mlforecast.target_transforms import Differences
from numpy.lib.stride_tricks import sliding_window_view
from skforecast.recursive import ForecasterRecursive
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVR

from benchmarks.timing import print_table, race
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


class DoNothing(RegressorMixin, BaseEstimator):
    def __init__(self, alpha=1.0, estimator=None):
        self.alpha = alpha
        self.estimator = estimator

    def fit(self, X, y):
        return self

    def predict(self, X):
        return np.zeros(len(X))


def grid_search(y):
    alphas, cv = [0.01, 0.1, 1, 10], TimeSeriesSplit(5, test_size=HORIZON)
    tables = [table(y.iloc[train]) for train, _ in cv.split(y)] * len(alphas) + [table(y)]

    def search(estimator, name):
        grid = GridSearchCV(estimator, {name: alphas}, cv=cv, scoring="neg_mean_absolute_error")
        return lambda: grid.fit(y.index, y)

    rivals = {
        "skts": search(ours(Ridge()), "estimator__ridge__alpha"),
        "empty search": search(DoNothing(), "alpha"),
        # The search's own cloning and setting of the pipeline, which is then never used.
        "empty search of the pipeline": search(
            DoNothing(estimator=ours(Ridge()).estimator), "estimator__ridge__alpha"
        ),
        "bare fits": lambda: [Ridge().fit(*bare) for bare in tables],
    }
    ms = race(rivals, seconds=4)
    floors = {name: ms[name] + ms["bare fits"] for name in rivals if name.startswith("empty")}
    return {
        **{f"{name} (ms)": value for name, value in ms.items()},
        **{f"over {name} + fits": ms["skts"] / floor for name, floor in floors.items()},
    }


def million_points():
    y = series(1_000_000)
    bare = table(y)
    ms = race({"skts": lambda: ours(Ridge()).fit(y.index, y), "bare": lambda: Ridge().fit(*bare)})
    tracemalloc.start()
    ours(Ridge()).fit(y.index, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return {
        "skts (ms)": ms["skts"],
        "bare fit (ms)": ms["bare"],
        "time over bare": ms["skts"] / ms["bare"],
        "peak memory over table": peak / bare[0].nbytes,
    }


def panel_features(by_time, windows):
    """24 lags of 10,000 series of 200 days, with or without four statistics of a week."""
    days = pd.date_range("2024", periods=200)
    long = pd.MultiIndex.from_product([range(10_000), days], names=["unique_id", "ds"])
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
    cases = [(Ridge(), 1000), (KernelRidge(kernel="rbf"), 1000), (SVR(), 1000)]
    cases += [(Ridge(), 100), (Ridge(), 100_000), (KernelRidge(kernel="rbf"), 150), (SVR(), 150)]
    print_table([fit_and_forecast(regressor, series(n)) for regressor, n in cases])
    print_table([grid_search(series(1000))])
    print_table([million_points()])
    print_table([panel_features(by_time, w) for by_time in (False, True) for w in (None, 7)])
