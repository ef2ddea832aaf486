"""Forecast hourly data a day ahead, with calendar features and intervals.

With no argument the data is simulated. Otherwise give a CSV of times and values, such as
``hourly_load.py PJM_Load_hourly.csv --date-format "%d/%m/%y %H:%M"``.
"""

import argparse

import numpy as np
import pandas as pd
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skts import (
    CalendarFeaturizer,
    ConformalForecaster,
    LagFeaturizer,
    NaiveForecaster,
    PipelineForecaster,
    backtest,
)
from skts.evaluation import interval_coverage


def make_model():
    pipe = make_pipeline(StandardScaler(), LagFeaturizer([*range(1, 27), 167, 168, 169]), Ridge())
    calendar = CalendarFeaturizer(["weekend"], periods=["1D", "7D"], harmonics=[6, 10])
    return ConformalForecaster(PipelineForecaster(pipe, covariates=calendar))


def simulate():
    hours = pd.date_range("2024-01-01", periods=24 * 200, freq="h", tz="Europe/Paris")
    usual = 100 + 20 * np.sin(np.pi * hours.hour / 24) ** 2 - 15 * (hours.day_of_week >= 5)
    weather = pd.Series(np.random.default_rng(0).normal(0, 30, len(hours))).ewm(span=24).mean()
    return pd.Series(usual + weather.to_numpy(), hours, name="load")


def read(path, date_format):
    frame = pd.read_csv(path)
    return frame.iloc[:, 1].set_axis(pd.to_datetime(frame.iloc[:, 0], format=date_format))


def evaluate(y):
    """Print and return the day-ahead MAE of each model over the second half of the data."""
    options = {"horizon": 24, "stride": 24, "coverage": 0.9}
    models = {
        "calendar and lags": make_model(),
        "same hour yesterday": NaiveForecaster("seasonal"),
        "same hour last week": NaiveForecaster("seasonal", 168),
    }
    errors = {}
    for name, model in models.items():
        result = backtest(model, None, y, **options)
        errors[name] = (result["y"] - result["forecast"]).abs().mean()
        coverage = interval_coverage(result["y"], result[["lower", "upper"]])
        print(f"{name}: MAE {errors[name]:,.1f}; the 90% interval holds {coverage:.1%}")
    return errors


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", nargs="?")
    parser.add_argument("--date-format", default="ISO8601")
    args = parser.parse_args()
    y = simulate() if args.path is None else read(args.path, args.date_format)
    evaluate(y)
    print(make_model().fit(None, y).forecast_interval(24).round(1))
