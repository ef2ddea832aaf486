"""The CPU time of forecast_components over that of forecast, for one series and for many."""

import sys
from functools import partial

import numpy as np
import pandas as pd
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

import skts
from benchmarks.timing import race

N, HORIZON = 120, 28


def sales(n_series, n_covariates):
    """The past covariates, the series, and the future covariates."""
    rng, days = np.random.default_rng(0), pd.date_range("2024", periods=N + HORIZON)
    index = pd.MultiIndex.from_product([range(n_series), days], names=["item", "day"])
    X = pd.DataFrame(rng.normal(size=(len(index), n_covariates)), index).add_prefix("x")
    day = index.get_level_values("day")
    y = 50 + 9 * (day.day_of_week == 5) + 3 * X.sum(axis=1) + rng.normal(size=len(index))
    past = day < days[N]
    return X[past], y[past], X[~past]


def main(n_series):
    lags = make_pipeline(skts.LagFeaturizer(7), Ridge())
    models = {
        "default": (skts.AutoForecaster(series_id="item"), [4]),
        "structural": (skts.StructuralForecaster(series_id="item"), [4]),
        "ETS": (skts.PerSeriesForecaster(skts.ETSForecaster(), "item"), [0]),
        "ARIMA": (skts.PerSeriesForecaster(skts.ARIMARegressor((1, 0, 0)), "item"), [4]),
        "pipeline": (skts.PipelineForecaster(lags, series_id="item"), [0, 1, 2, 4]),
        "learned": (skts.BoostedForecaster(series_id="item"), [1, 4]),
    }
    for name in sys.argv[2:] or models:
        model, counts = models[name]
        for count in counts:
            X, y, later = sales(n_series, count)
            model.fit(X, y)
            calls = model.forecast, model.forecast_components
            plain, split = race({f.__name__: partial(f, HORIZON, later) for f in calls}).values()
            print(f"{name}, {count} covariates: {plain:.1f} ms, {split / plain:.1f} times as long")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 10_000)
