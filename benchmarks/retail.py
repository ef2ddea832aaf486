"""Demand planning: M5's California stores against mlforecast, new items, and holidays.

python -m benchmarks.retail m5 DATA [--only skts] [--items 300] [--back 0 28 56 84]
python -m benchmarks.retail new-items DATA [--items 300]
python -m benchmarks.retail holidays DATA

DATA is a folder with m5_california.parquet, PJM_Load_hourly.csv and suite/us_births_daily.parquet.
"""

import argparse
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import holidays
import numpy as np
import pandas as pd

from benchmarks.timing import print_table
from skts import AutoForecaster, HierarchicalForecaster, backtest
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
    forecast = model.fit(train.drop(columns="y"), train["y"]).forecast(HORIZON, future)
    print(model.selection_.to_string(), end="\n\n")
    return forecast


def reconciled(train, future):
    """The default at each level, with MinT. The item level is left to add up from the bottom."""
    keys = ["store", "category", "department", "item"]
    auto = AutoForecaster(series_id=keys, horizon=HORIZON, progress=False)
    model = HierarchicalForecaster(auto, LEVELS[:5], series_id=keys)
    forecast = model.fit(train.drop(columns="y"), train["y"]).forecast(HORIZON, future)
    return forecast.drop("all", level="item").droplevel(STATIC)


def seasonal_naive(train, future):
    last_week = train[train["time"] > train["time"].max() - pd.Timedelta(days=7)]
    week = last_week.set_index([*KEYS, "time"])["y"].unstack()
    return pd.DataFrame(np.tile(week, 4), week.index, np.unique(future["time"])).stack()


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


SIDES = {
    "skts": default,
    "mlforecast": tweedie_lightgbm,
    "skts-mint": reconciled,
    "seasonal-naive": seasonal_naive,
}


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
    gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6  # Linux counts in kB.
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


def m5(options):
    """Each side runs in a process of its own, which shows its peak memory."""
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        runs = [
            pool.submit(run_side, name, options.folder, options.items, back)
            for back in options.back
            for name in options.only
        ]
        print_table([run.result() for run in runs])


def new_items(options):
    """A tenth of the items keep only their last 1 to 14 days."""
    (train, test), rng = read_m5(options.folder, options.items), np.random.default_rng(0)
    items = train["item"].drop_duplicates().sample(frac=0.1, random_state=0)
    days = pd.Series(rng.integers(1, 15, len(items)), items.to_numpy())
    age = (train["time"].max() - train["time"]).dt.days
    cut = train[~(age >= train["item"].map(days).astype(float))]
    scored = beside(test, default(cut, test.drop(columns="y")))[test["item"].isin(items)]
    own_mean = scored.join(cut.groupby(KEYS, observed=True)["y"].mean().rename("mean"), on=KEYS)
    rows = []
    for name, frame in ("skts", scored), ("own mean", own_mean.assign(forecast=own_mean["mean"])):
        errors = frame["forecast"] - frame["y"]
        rows.append(
            {
                "model": name,
                "RMSSE": series_rmsse(train[train["item"].isin(items)], frame, KEYS).mean(),
                "RMSE": float((errors**2).mean() ** 0.5),
                "MAE": float(errors.abs().mean()),
                "bias": float(errors.mean()),
            }
        )
    print_table(rows)


def with_holidays(options):
    """The MAE over the last year, and on its days within one of a holiday."""
    births = pd.read_parquet(options.folder / "suite/us_births_daily.parquet").set_index("time")
    load = pd.read_csv(options.folder / "PJM_Load_hourly.csv")
    load = load.iloc[:, 1].set_axis(pd.to_datetime(load.iloc[:, 0], format="%d/%m/%y %H:%M"))
    rows = []
    for name, y, horizon in ("US births", births["y"], 30), ("PJM load", load, 24):
        plan = {"initial": y.index.max() - pd.Timedelta(days=366), "stride": horizon}
        dates = pd.to_datetime(list(holidays.US(years=range(1960, 2030))))
        near = np.concatenate([dates + pd.Timedelta(days=days) for days in (-1, 0, 1)])
        for country in None, "US":
            model = AutoForecaster(horizon=horizon, holidays=country, progress=False)
            results = backtest(model, None, y, horizon=horizon, progress=False, **plan)
            errors = (results["y"] - results["forecast"]).abs()
            around = errors[results["time"].dt.normalize().isin(near)].mean()
            rows.append(
                {"data": name, "holidays": country, "MAE": errors.mean(), "around holidays": around}
            )
    print_table(rows)


if __name__ == "__main__":
    studies = {"m5": m5, "new-items": new_items, "holidays": with_holidays}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=studies)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", choices=SIDES, default=["skts", "mlforecast"])
    parser.add_argument("--items", type=int, help="a sample of the 3,048 items")
    parser.add_argument("--back", type=int, nargs="+", default=[0], help="earlier cutoffs, in days")
    arguments = parser.parse_args()
    studies[arguments.study](arguments)
