"""
Hourly load, a day ahead
========================

Electricity load repeats each day and each week, and drifts with the weather. This example forecasts
the next 24 hours with a linear model of lags and the calendar, and checks its intervals.

The load is **simulated**. For your own, give the script a CSV of times and values, such as
``python hourly_load.py PJM_Load_hourly.csv --date-format "%d/%m/%y %H:%M"``.
"""

# %%
# The data
# --------
# The times are zoned and cross a change of the clocks, which needs no special care.
import argparse

import matplotlib.pyplot as plt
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
from skts.plotting import plot_error_by_step, plot_forecast


def simulate():
    hours = pd.date_range("2024-01-01", periods=24 * 200, freq="h", tz="Europe/Paris")
    usual = 100 + 20 * np.sin(np.pi * hours.hour / 24) ** 2 - 15 * (hours.day_of_week >= 5)
    weather = pd.Series(np.random.default_rng(0).normal(0, 30, len(hours))).ewm(span=24).mean()
    return pd.Series(usual + weather.to_numpy(), hours, name="load")


def read(path, date_format):
    frame = pd.read_csv(path)
    times = pd.to_datetime(frame.iloc[:, 0], format=date_format)
    return frame.iloc[:, 1].set_axis(times).sort_index()


parser = argparse.ArgumentParser(description="Forecast hourly data a day ahead.")
parser.add_argument("path", nargs="?", help="a CSV of times and values")
parser.add_argument("--date-format", default="ISO8601")
args = parser.parse_args()
y = simulate() if args.path is None else read(args.path, args.date_format)

# %%
# The model
# ---------
# The lags cover the last day, and the same hours a week ago. Fourier terms give the shape of the
# day and of the week. A ridge regression has no intervals of its own, so ``ConformalForecaster``
# takes them from its past errors.
pipe = make_pipeline(StandardScaler(), LagFeaturizer([*range(1, 27), 167, 168, 169]), Ridge())
calendar = CalendarFeaturizer(["weekend"], periods=["1D", "7D"], harmonics=[6, 10])
model = ConformalForecaster(PipelineForecaster(pipe, covariates=calendar))

train, test = y[:-24], y[-24:]
quantiles = model.fit(None, train).forecast_quantiles(24, quantiles=[0.05, 0.25, 0.5, 0.75, 0.95])
plot_forecast(quantiles, train, test, last=7 * 24).set_title("The last day, held out")

# %%
# Is it any good?
# ---------------
# One day proves little. This backtest forecasts each day of the second half of the data, and does
# the same for two rules that need no model.
models = {
    "calendar and lags": model,
    "same hour yesterday": NaiveForecaster("seasonal"),
    "same hour last week": NaiveForecaster("seasonal", 168),
}
results = {
    name: backtest(one, None, y, horizon=24, stride=24, coverage=0.9)
    for name, one in models.items()
}
errors = {}
for name, result in results.items():
    errors[name] = (result["y"] - result["forecast"]).abs().mean()
    coverage = interval_coverage(result["y"], result)
    print(f"{name}: MAE {errors[name]:,.1f}; the 90% interval holds {coverage:.0%}")

plot_error_by_step(results).set_title("Error by hours ahead")

# %%
# The lags tell most about the first hours. Further ahead, the weather of the last day has passed,
# and the calendar does the work. For a model that needs no choice of lags, see :doc:`/seasons`.

plt.show()
