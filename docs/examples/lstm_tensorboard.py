"""
An LSTM, with TensorBoard
=========================

A network earns its cost where there is much data, and a pattern that a linear model cannot follow.
This example trains one LSTM on many series, forecasts all their steps at once, and logs the fit.

The data is **simulated**: the daily stock of 40 tanks, each of which drains at its own rate and is
filled again when it runs low.
"""

# %%
# The data
# --------
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from skts import KerasLSTMRegressor, LagFeaturizer, PipelineForecaster
from skts.plotting import plot_panel, plot_training

rng, days = np.random.default_rng(0), pd.date_range("2024-01-01", periods=300)


def simulate_tank():
    used = np.cumsum(rng.uniform(5, 12) * rng.gamma(100, 0.01, len(days)))
    return pd.Series(100 - used % 80 + rng.normal(0, 1, len(days)), days)


tanks = {f"tank {number}": simulate_tank() for number in range(40)}
stock = pd.concat(tanks, names=["tank", "day"]).rename("stock")
held_out = stock.index.get_level_values("day") >= days[-14]
train, test = stock[~held_out], stock[held_out]

# %%
# Train, and log
# --------------
# With the direct strategy, one network gives all 14 days. With ``log_dir``, each fit writes a
# TensorBoard run to a new subfolder, so that the fits of a search can be compared.


def make_forecaster(regressor):
    pipe = make_pipeline(LagFeaturizer(24), regressor)
    return PipelineForecaster(pipe, series_id="tank", strategy="direct", max_horizon=14)


network = KerasLSTMRegressor(quantiles=(0.1, 0.5, 0.9), epochs=30, log_dir="logs", random_state=0)
model = make_forecaster(network).fit(None, train)
plot_training(model).set_title("The loss at each epoch")

# %%
# The loss is still falling, so more epochs would help. To browse the curves, the graph and the
# histograms of the weights, run ``tensorboard --logdir logs``. TensorBoard's own reader lists what
# it will show of the latest run:
run = max(Path("logs").iterdir(), key=lambda folder: folder.stat().st_mtime)
logged = EventAccumulator(str(run / "train")).Reload().Tags()["tensors"]
print(*sorted(logged), sep="\n")

# %%
# The forecasts
# -------------
# The bands widen around each refill, whose day is uncertain.

# sphinx_gallery_thumbnail_number = 2
plot_panel(train, model.forecast_quantiles(14), test, series=4, last=28)

# %%
# Did the network help?
# ---------------------
# It beats a ridge regression on the 14 days that neither has seen.
models = {"LSTM": model, "ridge": make_forecaster(Ridge()).fit(None, train)}
errors = {name: (one.forecast(14) - test).abs().mean() for name, one in models.items()}
for name, error in errors.items():
    print(f"{name}: MAE {error:.1f}")

plt.show()
