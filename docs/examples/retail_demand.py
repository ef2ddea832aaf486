"""
Retail demand, night after night
================================

A table of sales has a row only where something was sold, many slow items, and new ones every week.
This example forecasts such a table, checks the forecasts, and then runs as a nightly job that
reports surprises and says how much to stock. The sales are **simulated**.
"""

# %%
# The data
# --------
# Three stores sell seven items, most on Saturdays. The last three days bring a new item and a
# bulk order, and are kept for the nightly job.
import pickle
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from skts import AutoForecaster, IntermittentForecaster, compare
from skts.plotting import plot_leaderboard, plot_panel

KEYS, LEAD_TIME = ["store", "item"], 7


def simulate_sales():
    rng, days = np.random.default_rng(0), pd.date_range("2024-01-01", periods=200)
    weekly = np.array([0.8, 0.8, 0.9, 1.0, 1.2, 1.5, 0.8])[days.day_of_week]
    rates = {"bread": 30, "milk": 18, "eggs": 8, "jam": 2, "honey": 0.7, "saffron": 0.2, "figs": 5}
    parts = []
    for store, size in {"north": 1.0, "south": 1.6, "kiosk": 0.5}.items():
        for item, rate in rates.items():
            units = rng.poisson(size * rate * weekly)
            if item == "figs":  # A new item.
                units[:-3] = 0
            if (store, item) == ("north", "jam"):  # A bulk order.
                units[-2] += 40
            parts.append(pd.DataFrame({"store": store, "item": item, "day": days, "units": units}))
    return pd.concat(parts).query("units > 0").sort_values("day", ignore_index=True)


sales = simulate_sales()
nights = sales["day"].unique()[-3:]
past = sales[sales["day"] < nights[0]]
print(past.tail())

# %%
# A forecast of every item
# ------------------------
# ``missing_rows="zero"`` says that a day with no row is a day with no sale. For a slow item the
# median is 0, and only the top of the band shows that it sells at all.
model = AutoForecaster(series_id=KEYS, horizon=LEAD_TIME, missing_rows="zero")
model.fit(past, past["units"])

shown = [("south", "bread"), ("north", "eggs"), ("north", "jam"), ("south", "saffron")]
plot_panel(past, model.forecast_quantiles(14), series=shown, last=42, missing_rows="zero")

# %%
# Is it any good?
# ---------------
# On slow items, MAE rewards a forecast of 0. So rank by RMSSE, here over the last eight weeks.
models = {
    "AutoForecaster": model,
    "TSB": IntermittentForecaster(series_id=KEYS, missing_rows="zero"),
}
board = compare(
    models, past, past["units"], horizon=LEAD_TIME, initial=141, stride=7, metric="rmsse"
)
print(board[["rmsse", "bias"]].round(2))
plot_leaderboard(board)

# %%
# The nightly job
# ---------------
# Each night it loads the model, lists the sales that it did not expect, takes in the new rows and
# items, and saves the model again. Fit afresh every few weeks, to renew the parameters.


def save(model, path):
    """Replace the file only once the new one is whole."""
    partial = path.with_suffix(".partial")
    partial.write_bytes(pickle.dumps(model))
    partial.replace(path)


def find_surprises(model, new_sales):
    """The sales outside their intervals, on the days that the model has not seen yet."""
    next_day = model.forecast(1).index.get_level_values("day").max()
    n_days = (new_sales["day"] - next_day).dt.days.to_numpy().max(initial=0) + 1
    expected = model.forecast_interval(n_days, coverage=0.999)
    expected = expected[expected.index.isin(new_sales["day"], level="day")]
    # A series with no row sold nothing.
    sold = new_sales.set_index([*KEYS, "day"])["units"].reindex(expected.index, fill_value=0)
    return expected.assign(sold=sold).query("not lower <= sold <= upper")


def run_night(new_sales, path):
    """From all the rows since the last run: the surprises, and the demand over the lead time."""
    model = pickle.loads(path.read_bytes())
    surprises = find_surprises(model, new_sales)
    if len(new_sales):
        save(model.update(new_sales, new_sales["units"]), path)

    # Quantiles do not add up over days, so add up whole paths and take the quantiles of the sums.
    paths = model.forecast_samples(LEAD_TIME, random_state=0)
    demand = paths.groupby(KEYS).sum().quantile([0.1, 0.5, 0.9], axis=1).T
    return surprises, demand.set_axis(["P10", "P50", "P90"], axis=1)


with tempfile.TemporaryDirectory() as folder:
    path = Path(folder, "model.pickle")
    save(model, path)
    for night in nights:
        surprises, demand = run_night(sales[sales["day"] == night], path)
        print(f"{night:%Y-%m-%d}: {len(surprises)} outside their intervals")
        if len(surprises):
            print(surprises.round(1))

# %%
# The job found the bulk order, and did not take it for a change in demand. This is one store's
# demand over the next seven days; stock of P90 should last nine such weeks in ten. Figs have sold
# for only three days, which happened to be good ones: the simulation averages 35 a week.
print(demand.loc["north"].round())

plt.show()
