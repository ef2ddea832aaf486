"""
One pipeline, bare and wrapped
==============================

``Differencer``, ``ArcsinScaler`` and ``LagFeaturizer`` prepare a series. ``KerasLSTMRegressor``,
``ARIMARegressor`` and ``PyramidalExtrapolator`` predict it. All six go in a stock ``Pipeline``.
This example runs them on the Mauna Loa CO2 series, first bare and then in ``PipelineForecaster``.
"""

# %%
# What the three transformers do
# ------------------------------
# ``Differencer(12)`` takes each month less the same month a year before, which removes the trend
# and the season. ``ArcsinScaler`` brings those changes to a fixed range.
import matplotlib.pyplot as plt
import pandas as pd
from sklearn.metrics import mean_absolute_error
from sklearn.pipeline import make_pipeline

from skts import (
    ArcsinScaler,
    ARIMARegressor,
    Differencer,
    KerasLSTMRegressor,
    LagFeaturizer,
    NaiveForecaster,
    PipelineForecaster,
    PyramidalExtrapolator,
)
from skts.datasets import load_co2
from skts.plotting import plot_forecast

y = load_co2()
train, test = y[:-24], y[-24:]

changes = Differencer(12).fit_transform(train.to_frame())[12:]  # Less the warm-up.
scaled = ArcsinScaler().fit_transform(changes)

stages = {"CO2, in ppm": train, "after Differencer(12)": changes, "after ArcsinScaler()": scaled}
figure, axes = plt.subplots(3, sharex=True, figsize=(8, 5), layout="constrained")
for ax, (title, values) in zip(axes, stages.items()):
    ax.plot(values, linewidth=1)
    ax.set_title(title)

# %%
# ``LagFeaturizer`` then makes a table in which each row holds the values before it.
print(LagFeaturizer(3).fit_transform(scaled).tail(4).round(2))

# %%
# Bare: one step ahead
# --------------------
# The series goes in both ``X`` and ``y``, and each test month is predicted from the true values
# before it. The network reads the lags as a sequence, and ARIMA takes them as covariates.


def pipeline(*last_steps):
    steps = Differencer(12), ArcsinScaler(), *last_steps
    return make_pipeline(*steps).set_output(transform="pandas")


bare = {
    "LSTM": pipeline(LagFeaturizer(12), KerasLSTMRegressor(random_state=0)),
    "ARIMA": pipeline(LagFeaturizer(12), ARIMARegressor((0, 0, 1))),
}
one_step = {
    name: pd.Series(pipe.fit(train.to_frame(), train).predict(test.to_frame()), test.index)
    for name, pipe in bare.items()
}

# %%
# A forecaster with no lags before it, such as the pyramid, runs the steps on ``y`` and undoes them.
# It forecasts the test rows without seeing them. To go one step at a time, update it.
pyramid = pipeline(PyramidalExtrapolator()).fit(train.to_frame(), train)
one_step["pyramid"] = pd.Series(index=test.index, dtype=float)
for month in test.index:
    row = test[[month]]
    one_step["pyramid"][month] = pyramid.predict(row.to_frame())[0]
    pyramid[-1].update(None, row)

ax = plot_forecast(one_step, train, test, last=24)
ax.set(title="Bare: each month from the true values before it", ylabel="ppm")

one_step["last value"] = y.shift()[test.index]
bare_errors = pd.Series({name: mean_absolute_error(test, p) for name, p in one_step.items()})
print("MAE one month ahead, in ppm:", bare_errors.round(2).to_string(), sep="\n")

# %%
# The lines of the LSTM and ARIMA nearly coincide, and the pyramid is close behind.
# :doc:`short_series` has the data that suits it best.
#
# Wrapped: many steps ahead
# -------------------------
# ``PipelineForecaster`` applies the transformers to the series itself, forecasts that, and undoes
# them. The LSTM's pipeline is the same object as above. ARIMA and the pyramid read the series
# themselves, so they need no lags.
wrapped = {
    "LSTM": PipelineForecaster(bare["LSTM"]),
    "ARIMA": PipelineForecaster(pipeline(ARIMARegressor((2, 1, 1)))),
    "pyramid": PipelineForecaster(pipeline(PyramidalExtrapolator())),
    "seasonal naive": NaiveForecaster("seasonal"),
}
forecasts = {name: model.fit(None, train).forecast(24) for name, model in wrapped.items()}

# sphinx_gallery_thumbnail_number = 3
ax = plot_forecast(forecasts, train, test, last=24)
ax.set(title="Wrapped: 24 months from one origin", ylabel="ppm")

wrapped_errors = pd.Series({name: mean_absolute_error(test, f) for name, f in forecasts.items()})
print("MAE over 24 months, in ppm:", wrapped_errors.round(2).to_string(), sep="\n")

# %%
# The two tables of errors answer different questions, so do not rank one against the other.
#
# On a series this short, the network adds little to its own linear path. :doc:`lstm_tensorboard`
# has a case where it adds much.

plt.show()
