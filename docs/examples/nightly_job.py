"""A nightly forecasting job on a table of sales: python docs/examples/nightly_job.py

The first run fits a model and saves it. Each later run loads it, reports the sales that it did not
expect, takes in the new rows and items, and says how much to stock for the lead time.
"""

import pickle
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from skts import AutoForecaster

KEYS, LEAD_TIME = ["store", "item"], 7


def simulate_sales(n_days=200, seed=0):
    """A row for each store, item and day with a sale. The last days bring two surprises."""
    rng, days = np.random.default_rng(seed), pd.date_range("2024-01-01", periods=n_days)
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


def save(model, path):
    """Replace the file only once the new one is whole."""
    partial = path.with_suffix(".partial")
    partial.write_bytes(pickle.dumps(model))
    partial.replace(path)


def fit(sales, path):
    """Run at the start, and then every few weeks to estimate the parameters again."""
    model = AutoForecaster(series_id=KEYS, horizon=LEAD_TIME, missing_rows="zero")
    save(model.fit(sales, sales["units"]), path)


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


def main():
    sales = simulate_sales()
    nights = sales["day"].unique()[-3:]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.pickle")
        fit(sales[sales["day"] < nights[0]], path)
        for night in nights:
            surprises, demand = run_night(sales[sales["day"] == night], path)
            print(f"{night:%Y-%m-%d}: {len(surprises)} outside their intervals")
            if len(surprises):
                print(surprises.round(1))
    print(f"Demand in the next {LEAD_TIME} days:", demand.round(), sep="\n")
    return demand


if __name__ == "__main__":
    main()
