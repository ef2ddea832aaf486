"""
An LSTM on several inputs and two targets
=========================================

One network reads the last day of two pollutants and of the weather, and forecasts the next twelve
hours of both pollutants. ``GridSearchCV`` chooses its size.

The data is **simulated**, unless you pass the path of the UCI Air Quality file:
``python lstm_two_targets.py AirQualityUCI.csv``.
"""

# %%
# The data
# --------
import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy.signal import lfilter
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skts import KerasLSTMRegressor, LagFeaturizer, NaiveForecaster, PipelineForecaster
from skts.evaluation import rolling_scorer
from skts.plotting import plot_forecast

TARGETS, WEATHER = ["CO(GT)", "NO2(GT)"], ["T", "RH"]


def read(path):
    table = pd.read_csv(path, sep=";", decimal=",").dropna(subset="Date")
    table.index = pd.to_datetime(table["Date"] + table["Time"], format="%d/%m/%Y%H.%M.%S")
    table = table[TARGETS + WEATHER].replace(-200, np.nan)
    return table.fillna(table[WEATHER].ffill())  # The targets keep their holes.


def simulate():
    """Traffic makes CO, and damp air holds it. Hours later, some of it shows as NO2."""
    hours = pd.date_range("2024-01-01", periods=1500, freq="h")
    heat, damp, *noise = lfilter([0.3], [1, -0.95], np.random.default_rng(0).normal(size=(4, 1500)))
    day = np.sin(2 * np.pi * hours.hour.to_numpy() / 24)
    co = (2 + day) * np.exp(0.3 * np.roll(damp, 6) + 0.1 * noise[0])
    columns = co, 60 + 25 * np.roll(co, 4) + 3 * noise[1], 15 + 4 * day + 3 * heat, 50 + 10 * damp
    return pd.DataFrame(dict(zip(TARGETS + WEATHER, columns)), hours)


data = read(sys.argv[1]) if sys.argv[1:] else simulate()
train, test = data[:-336], data[-336:]

# %%
# Tune
# ----
# ``y`` is a frame of both targets. The weather is not known in advance, so only its lags are read.
# MASE puts the two targets on one scale.
network = KerasLSTMRegressor(epochs=10, random_state=0)
pipe = make_pipeline(StandardScaler(), LagFeaturizer(24), network)
model = PipelineForecaster(pipe, past_covariates=WEATHER, strategy="direct", max_horizon=12)
scorer = rolling_scorer("mase", horizon=12)
search = GridSearchCV(
    model,
    {"estimator__keraslstmregressor__units": [8, 32]},
    scoring=scorer,
    cv=TimeSeriesSplit(2, test_size=168),
).fit(train[WEATHER], train[TARGETS])
print(search.best_params_)

# %%
# Test
# ----
# The scorer forecasts from each hour of the last two weeks, which the search has not seen.
yesterday = NaiveForecaster("seasonal").fit(train[WEATHER], train[TARGETS])
models = {"LSTM": search, "yesterday": yesterday}
errors = {name: -scorer(one, test[WEATHER], test[TARGETS]) for name, one in models.items()}
for name, error in errors.items():
    print(f"{name}: MASE {error:.2f}")

forecast = search.best_estimator_.forecast(12)
for ax, name in zip(plt.subplots(2, sharex=True)[1], TARGETS):
    plot_forecast(forecast[name], train[name], test[name][:12], last=72, ax=ax)

plt.show()
