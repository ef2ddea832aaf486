"""
The pyramid on a very short series
==================================

Eight points are too few to estimate most models. ``PyramidalExtrapolator`` estimates nothing: it
continues the series' table of differences. That works on smooth data and not on noisy data, and
this example shows both.
"""

# %%
# A smooth curve
# --------------
# These are eight **simulated** readings of a swing that dies away, with no noise. They stop just
# after its peak.
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from skts import ETSForecaster, NaiveForecaster, PyramidalExtrapolator, backtest
from skts.datasets import load_covid_ukraine
from skts.plotting import plot_forecast, plot_pyramid

t = np.arange(12)
y = pd.Series(100 * np.exp(-t / 20) * np.sin(t / 4), name="angle")
train, test = y[:8], y[8:]

models = {
    "pyramid": PyramidalExtrapolator(),
    "pyramid, row=3": PyramidalExtrapolator(row=3),
    "ETS": ETSForecaster(),
}
forecasts = {name: model.fit(None, train).forecast(4) for name, model in models.items()}
plot_forecast(forecasts, train, test).set_title("Four steps from eight points")
print(pd.DataFrame({"actual": test, **forecasts}).round(1))

# %%
# The pyramid follows the turn, which exponential smoothing misses. The default is cautious: after
# two steps it no longer trusts the table, and stays level. A given ``row`` goes on to the end.
#
# How it got there
# ----------------
# The top line of the table is the series, and each line below is the centred difference of the one
# above. A cubic continues the four dark cells, and the light cells lead back up to the series. The
# model chose the row that had best predicted the last three values.
pyramid = models["pyramid"]
print(f"Row {pyramid.row_} answers, for the reason {pyramid.reason_!r}.")
plot_pyramid(pyramid)

# %%
# Noisy data
# ----------
# Differences amplify noise. On these real daily counts of COVID-19 cases in Ukraine, the default
# rule sees that no row predicts well, and mostly repeats the last value. The plain cubic, row 2,
# has no such guard, and even forecasts negative counts.
cases = load_covid_ukraine()
models = {
    "pyramid": PyramidalExtrapolator(),
    "plain cubic": PyramidalExtrapolator(row=2),
    "naive": NaiveForecaster(),
}
one_step = {
    name: backtest(model, None, cases, horizon=1, initial=12).set_index("time")["forecast"]
    for name, model in models.items()
}
errors = pd.Series({name: (made - cases).abs().mean() for name, made in one_step.items()})
print("MAE one day ahead:", errors.round().to_string(), sep="\n")

del one_step["naive"]
plot_forecast(one_step, cases[:12], cases[12:]).set_title("Each day from the days before it")

# %%
# :doc:`/pyramid` gives the rule, and the forms for uneven points and for surfaces.

plt.show()
