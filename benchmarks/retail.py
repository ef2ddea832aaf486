"""Demand planning: M5's California stores against mlforecast.

python -m benchmarks.retail DATA [--only skts] [--items 300] [--back 0 28 56 84]

DATA is a folder with ``m5_california.parquet``: the M5 competition's sales (Walmart; Makridakis,
Spiliotis and Assimakopoulos) as a long frame of store, item, time, y and covariates.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.timing import in_new_process, peak_gigabytes, print_table
from skts import AutoForecaster
from skts.evaluation import rmsse

KEYS, STATIC, HORIZON = ["store", "item"], ["department", "category"], 28
LEVELS = [[], ["store"], ["category"], ["department"], ["store", "department"], ["item"], KEYS]


def read_m5(folder, n_items, back=0):
    """The training rows and the 28 days that end ``back`` days before the data does."""
    frame = pd.read_parquet(folder / "m5_california.parquet")
    end = frame["time"].max() - pd.Timedelta(days=back)
    if back:  # Items that are launched after the cutoff cannot be forecast.
        launch = frame.groupby(KEYS, observed=True)["time"].transform("min")
        frame = frame[(frame["time"] <= end) & (launch <= end - pd.Timedelta(days=HORIZON))]
    if n_items:
        items = frame["item"].drop_duplicates().sample(n_items, random_state=0)
        frame = frame[frame["item"].isin(items)]
        frame = frame.assign(item=frame["item"].cat.remove_unused_categories())
    frame = frame.assign(event=frame["event"].astype("category"))
    held_out = frame["time"] > end - pd.Timedelta(days=HORIZON)
    return frame[~held_out], frame[held_out]


def default(train, future):
    model = AutoForecaster(series_id=KEYS, horizon=HORIZON, progress=False)
    return model.fit(train.drop(columns="y"), train["y"]).forecast(HORIZON, future)


def tweedie_lightgbm(train, future):
    """Lags, rolling means, the calendar, the events and the item's attributes."""
    from lightgbm import LGBMRegressor
    from mlforecast import MLForecast
    from mlforecast.lag_transforms import ExpandingMean, RollingMean

    def with_ids(frame):
        stores, items = (frame[key].cat.codes.astype(int) for key in KEYS)
        return frame.assign(id=stores * 10_000 + items)

    booster = LGBMRegressor(
        objective="tweedie",
        tweedie_variance_power=1.1,
        n_estimators=200,
        learning_rate=0.05,
        num_leaves=127,
        min_child_samples=200,
        colsample_bytree=0.8,
        n_jobs=1,
        verbose=-1,
    )
    means = [RollingMean(window, min_samples=1) for window in (7, 28, 91)]
    model = MLForecast(
        {"forecast": booster},
        freq="D",
        lags=[1, 2, 7, 14, 21, 28],
        lag_transforms={1: [*means, ExpandingMean()], 7: means[:2], 28: means[:2]},
        date_features=["dayofweek", "day", "month"],
    )
    # As a category, an id with thousands of levels only overfits.
    model.fit(
        with_ids(train).drop(columns="item"), "id", "time", static_features=["store", *STATIC]
    )
    future = with_ids(future)
    forecast = model.predict(HORIZON, X_df=future[["id", "time", "event", "snap"]])
    return future.merge(forecast).set_index([*KEYS, "time"])["forecast"]


SIDES = {"skts": default, "mlforecast": tweedie_lightgbm}


def beside(test, forecast):
    """The held-out rows, with their forecasts."""
    rows = pd.MultiIndex.from_frame(test[[*KEYS, "time"]])
    return test.assign(forecast=forecast.reindex(rows).to_numpy())


def series_rmsse(train, test, keys):
    """The RMSSE of each series of a level, but for those whose history never changes."""

    def table(frame, column):
        groups = frame.assign(total=0).groupby([*(keys or ["total"]), "time"], observed=True)
        return groups[column].sum().unstack()

    past, actual, forecast = table(train, "y"), table(test, "y"), table(test, "forecast")
    scores = {}
    for name, *values, history in zip(past.index, actual.values, forecast.values, past.values):
        if len(set(history[(history > 0).argmax() :])) > 1 and np.nanmax(history) > 0:
            scores[name] = rmsse(*values, y_train=history)
    return pd.Series(scores)


def run_side(name, folder, n_items, back):
    train, test = read_m5(folder, n_items, back)
    started = time.process_time()
    forecast = SIDES[name](train, test.drop(columns="y"))
    seconds = time.process_time() - started
    gigabytes = peak_gigabytes()
    test = beside(test, forecast)
    assert test["forecast"].notna().all()
    scores = {"/".join(keys) or "total": series_rmsse(train, test, keys) for keys in LEVELS}
    means = {level: each.mean() for level, each in scores.items()}
    return {
        "model": name,
        "days back": back,
        "mean RMSSE": f"{np.mean(list(means.values())):.4f}",
        **means,
        "worst series": scores["store/item"].max(),
        "forecast / actual sum": float(test["forecast"].sum() / test["y"].sum()),
        "CPU s": seconds,
        "peak GB": gigabytes,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", choices=SIDES, default=list(SIDES))
    parser.add_argument("--items", type=int, help="a sample of the 3,048 items")
    parser.add_argument("--back", type=int, nargs="+", default=[0, 28, 56, 84], help="the cutoffs")
    options = parser.parse_args()
    runs = [
        (name, options.folder, options.items, back)
        for back in options.back
        for name in options.only
    ]
    print_table([in_new_process(run_side, *run) for run in runs])
