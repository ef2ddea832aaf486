"""
Outliers and a shift
====================

A mistyped value should not move a forecast, and a lasting change should. The automatic models tell
the two apart, both in ``fit`` and as new values arrive. The monthly orders here are **simulated**.
"""

# %%
# Outliers in the training data
# -----------------------------
# One month was not recorded and reads 0, and the last but one was counted twice.
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from skts import AutoForecaster, backtest
from skts.plotting import plot_forecast

months = pd.date_range("2017-01-01", periods=102, freq="MS")
noise = np.random.default_rng(0).normal(0, 3, len(months))
y = pd.Series(100 + 15 * np.sin(months.month * np.pi / 6) + noise, months, name="orders")
y["2020-04-01"] = 0
y["2022-11-01"] *= 2
y["2024-04-01":] += 60  # A new customer, who stays.
train, test = y[:"2022"], y.loc["2023"]

models = {"default": AutoForecaster(), "outliers=False": AutoForecaster(outliers=False)}
figure, axes = plt.subplots(2, sharex=True, sharey=True, figsize=(8, 6), layout="constrained")
for ax, (name, model) in zip(axes, models.items()):
    plot_forecast(model.fit(None, train).forecast_interval(12), train, test, ax=ax)
    ax.set_title(name)

outliers = models["default"].outliers_
axes[0].scatter(outliers.index, outliers, color="C3", zorder=3, label="set aside")
axes[0].legend(loc="upper left", ncols=2, frameon=False, fontsize="small")
print(outliers.round().to_string())

# %%
# The default sets both values aside. Taken as they are, they blur the season and widen the 90%
# interval.
#
# A shift after the fit
# ---------------------
# In April 2024 the orders rise for good. This backtest fits once, to the data up to 2022, and then
# takes in one month at a time, as a job that calls ``update`` would.
results = {name: backtest(model, None, y, horizon=1, initial=72) for name, model in models.items()}
one_step = {name: result.set_index("time")["forecast"] for name, result in results.items()}
plot_forecast(one_step, actual=y["2023":]).set_title("Each month from the months before it")
print(pd.DataFrame({"actual": y, **one_step})["2024-03":"2024-09"].round())

# %%
# One surprising value, or two, may be a mistake, so the default holds its forecast. The third on
# the same side confirms a shift, and the forecast moves to the new level at once. That wait is the
# price of ignoring outliers. The other model hardly follows at all: the outliers in its training
# data taught it that surprises do not last. :doc:`/robustness` has the rules.

plt.show()
