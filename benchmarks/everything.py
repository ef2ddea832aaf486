"""Time every public estimator and function, through each way in, at three sizes.

All times are CPU ms. The last columns give a peer or a floor for the same job. The networks are
included if TensorFlow is installed, Chronos if its package is, and the peers if statsforecast is.
"""

import argparse
import copy
import time
import warnings
from importlib.util import find_spec

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
from scipy.signal import lfilter
from sklearn.linear_model import Ridge
from sklearn.metrics import mean_absolute_error
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from statsmodels.stats.diagnostic import acorr_ljungbox
from statsmodels.tsa import stattools

import skts
from benchmarks.timing import print_table
from skts import datasets, diagnostics, evaluation, plotting
from skts.forecasters.pyramid import extrapolate, extrapolate_surface
from skts.preprocessing import count_events

HORIZON, SEASON = 12, 12


def best_ms(run, seconds=0.1):
    """The best time of at least two runs, or of one if that takes over a second."""
    times = []
    while sum(times) < seconds or (len(times) < 2 and sum(times) < 1):
        start = time.process_time()
        run()
        times.append(time.process_time() - start)
    return 1000 * min(times)


def series(n):
    rng, t = np.random.default_rng(n), np.arange(n)
    values = (
        200 + lfilter([1, 0.4], [1, -0.9], rng.normal(size=n)) + 6 * np.cos(2 * np.pi * t / SEASON)
    )
    # In nanoseconds, the default of pandas 2, the longest series would not fit.
    return pd.Series(values, pd.date_range("1950-01-01", periods=n, freq="2h", unit="us"), name="y")


def ways(y):
    """The same rows as X and y of each kind."""
    frame = pl.DataFrame({"time": y.index.to_numpy(), "y": y.to_numpy()})
    return {
        "array": (y.to_numpy()[:, None], y.to_numpy()),
        "pandas": (y.to_frame(), y),
        "polars": (frame, frame["y"]),
    }


def lags(regressor, **options):
    pipe = make_pipeline(skts.Differencer(), skts.LagFeaturizer(12), regressor)
    return skts.PipelineForecaster(pipe, **options)


def forecasters(n):
    """Each forecaster, with the statsforecast model that does the same job and its arguments."""
    season, airline = {"season_length": SEASON}, {"order": (1, 0, 1), "seasonal_order": (0, 1, 1)}
    yield "Naive", skts.NaiveForecaster("seasonal", SEASON), ("SeasonalNaive", season)
    yield "ARIMA", skts.ARIMARegressor((1, 0, 1), (0, 1, 1, SEASON)), ("ARIMA", airline | season)
    yield "AutoARIMA", skts.AutoARIMARegressor(SEASON), ("AutoARIMA", season) if n <= 100 else None
    yield "ETS", skts.ETSForecaster(SEASON), ("AutoETS", season)
    yield "Theta", skts.ThetaForecaster(SEASON), ("AutoTheta", season)
    yield "Auto", skts.AutoForecaster(SEASON), None
    yield "Structural", skts.StructuralForecaster(SEASON), None
    yield "VAR", skts.VARRegressor(), None
    yield "MSTL", skts.MSTLForecaster(season_length=SEASON), ("MSTL", season)
    yield "Intermittent", skts.IntermittentForecaster(), ("CrostonOptimized", {})
    yield "Boosted", skts.BoostedForecaster(season_length=SEASON), None
    members = [("ets", skts.ETSForecaster(SEASON)), ("theta", skts.ThetaForecaster(SEASON))]
    yield "Ensemble", skts.EnsembleForecaster(members), None
    yield "Pyramid", skts.PyramidalExtrapolator(), None
    yield "Pipeline, Ridge", lags(Ridge()), None
    yield "Pipeline, direct", lags(Ridge(), strategy="direct", max_horizon=HORIZON), None
    yield "Conformal, Ridge", skts.ConformalForecaster(lags(Ridge())), None
    naive = skts.NaiveForecaster("seasonal", SEASON)
    yield "PerSeries, Naive", skts.PerSeriesForecaster(naive), None
    if find_spec("chronos") and n <= 10_000:
        yield "Chronos", skts.ChronosForecaster(), None
    for cell in ("LSTM", "GRU", "SimpleRNN") if find_spec("tensorflow") and n <= 10_000 else ():
        network = getattr(skts, f"Keras{cell}Regressor")(epochs=10, random_state=0)
        yield f"Pipeline, {cell}", lags(network), None


def time_forecaster(name, model, peer, y):
    row, known, next_value = {"forecaster": name}, y[:-1], y[-1:]
    model.fit(None, y[:100]).forecast(1)  # Loads compiled code.
    for way, (X, target) in ways(known).items():
        row[f"fit, {way}"] = best_ms(lambda X=X, target=target: model.fit(X, target))
        row[f"predict all, {way}"] = best_ms(lambda X=X: model.predict(X))
    row["forecast"] = best_ms(lambda: model.forecast(HORIZON))
    row["update by 1"] = best_ms(lambda: copy.copy(model).update(None, next_value))
    intervals = hasattr(model, "forecast_interval")
    row["interval"] = best_ms(lambda: model.forecast_interval(HORIZON)) if intervals else ""
    search = GridSearchCV(model, {}, cv=TimeSeriesSplit(2, test_size=HORIZON), refit=False)
    row["search, 2 folds"] = best_ms(lambda: search.fit(y.index, y))
    options = {"horizon": HORIZON, "initial": len(y) - HORIZON - 19, "progress": False}
    row["backtest, 20 origins"] = best_ms(lambda: skts.backtest(model, None, y, **options))
    row["peer's fit"] = ""
    if peer and find_spec("statsforecast") and (len(y) <= 10_000 or name == "Naive"):
        from statsforecast import models

        row["peer's fit"] = best_ms(lambda: getattr(models, peer[0])(**peer[1]).fit(y.to_numpy()))
    return row


def time_transformers(y):
    frame = y.to_frame()
    steps = [
        (skts.Differencer(12), lambda: frame.diff(12)),
        (skts.MovingAverageDetrender(12), lambda: frame - frame.rolling(12).mean().shift()),
        (
            skts.ArcsinScaler(),
            lambda: np.arcsin((frame - frame.min()) / (frame.max() - frame.min())),
        ),
        (skts.LagFeaturizer(12), lambda: frame.shift(range(1, 13))),
        (
            skts.LagFeaturizer(1, 48),
            lambda: frame.shift().rolling(48).agg(["mean", "std", "min", "max"]),
        ),
        (
            skts.CalendarFeaturizer(),
            lambda: frame.assign(h=y.index.hour, d=y.index.day_of_week, m=y.index.month),
        ),
    ]
    for step, in_pandas in steps:
        row = {"transformer": repr(step)}
        for way, (X, _) in ways(y).items():
            timeless = way == "array" and isinstance(step, skts.CalendarFeaturizer)
            row[f"fit_transform, {way}"] = (
                "" if timeless else best_ms(lambda X=X, step=step: step.fit_transform(X))
            )
        result = step.fit_transform(frame)
        row["transform 1 row"] = best_ms(lambda step=step: step.transform(frame[-1:]))
        undo = getattr(step, "inverse_transform", None)
        row["inverse"] = best_ms(lambda undo=undo, result=result: undo(result)) if undo else ""
        yield row | {"plain pandas": best_ms(in_pandas)}


def drawn(plot, *arguments):
    plot(*arguments)
    plt.gcf().canvas.draw()
    plt.close("all")


def panel_jobs(y):
    """What needs many series, on the same values cut into series of 50."""
    item, step = np.divmod(np.arange(len(y)), 50)
    frame = pd.DataFrame({"shop": item % 10, "item": item, "time": y.index[step], "y": y.values})
    keys, model = ["shop", "item"], skts.NaiveForecaster()
    each = skts.PerSeriesForecaster(model, keys)
    hierarchy = skts.HierarchicalForecaster(model, [[], ["shop"]], series_id=keys)

    def forecast(model):
        return model.fit(frame.drop(columns="y"), frame["y"]).forecast(HORIZON)

    local, made = ("PerSeriesForecaster", lambda: forecast(each)), forecast(each)
    history, line = frame.set_index([*keys, "time"])["y"], lambda: drawn(plt.plot, y)
    jobs = {
        "HierarchicalForecaster": (lambda: forecast(hierarchy), local),
        "plot_panel": (
            lambda: drawn(plotting.plot_panel, history, made),
            ("a plain line plot", line),
        ),
    }
    if find_spec("dask"):
        import dask.dataframe as dd

        parts, plan = dd.from_pandas(frame, npartitions=4), {"horizon": 1, "initial": 45}
        jobs["cluster.forecast"] = (
            lambda: skts.cluster.forecast(each, parts, HORIZON).compute(),
            local,
        )
        jobs["cluster.backtest"] = (
            lambda: skts.cluster.backtest(each, parts, **plan).compute(),
            ("backtest", lambda: skts.backtest(each, frame.drop(columns="y"), frame["y"], **plan)),
        )
    return jobs


def time_functions(y):
    n, values, naive = len(y), y.to_numpy(), skts.NaiveForecaster().fit(None, y[: len(y) // 2])
    bounds, later = np.c_[values - 1, values + 1], y[n // 2 :]
    ends = [0.1, 0.9]
    mae = "scikit-learn's MAE", lambda: mean_absolute_error(values, values + 1)
    one_pass = "a copy of the data", y.copy
    line = "a plain line plot", lambda: drawn(plt.plot, y)
    events = pd.Series(np.random.default_rng(0).permutation(y.index.to_numpy()))
    lattice = values[: int(n**0.5) ** 2].reshape(int(n**0.5), -1)
    board = skts.compare({"drift": skts.NaiveForecaster("drift")}, None, y, horizon=1)
    result = skts.backtest(naive, None, y, horizon=1)
    adf = "statsmodels' ADF", lambda: stattools.adfuller(values) if n <= 10_000 else None
    jobs = {
        "smape": (lambda: evaluation.smape(values, values + 1), mae),
        "mase": (lambda: evaluation.mase(values, values + 1, y_train=values), mae),
        "rmsse": (lambda: evaluation.rmsse(values, values + 1, y_train=values), mae),
        "bias": (lambda: evaluation.bias(values, values + 1), mae),
        "pinball_loss": (lambda: evaluation.pinball_loss(values, bounds, quantiles=ends), mae),
        "wql": (lambda: evaluation.wql(values, bounds, quantiles=ends), mae),
        "grouped_mape": (lambda: evaluation.grouped_mape(values, values + 1, group_size=4), mae),
        "interval_coverage": (lambda: evaluation.interval_coverage(values, bounds), mae),
        "winkler_score": (lambda: evaluation.winkler_score(values, bounds), mae),
        "forecast_scorer": (lambda: evaluation.forecast_scorer()(naive, later.index, later), mae),
        "rolling_scorer": (lambda: evaluation.rolling_scorer()(naive, later.index, later), mae),
        "temporal_split": (lambda: evaluation.temporal_split(y), one_pass),
        "PanelTimeSeriesSplit": (
            lambda: list(evaluation.PanelTimeSeriesSplit().split(y.index)),
            one_pass,
        ),
        "backtest, n/2 origins": (lambda: skts.backtest(naive, None, y, horizon=1), one_pass),
        "compare, n/2 origins": (lambda: skts.compare({"m": naive}, None, y, horizon=1), one_pass),
        "count_events": (
            lambda: count_events(events, "1D"),
            ("pandas' resample", lambda: pd.Series(1, events).resample("1D").sum()),
        ),
        "stationarity": (lambda: diagnostics.stationarity(y), adf if n <= 10_000 else one_pass),
        "autocorrelations": (
            lambda: diagnostics.autocorrelations(y),
            ("statsmodels' ACF", lambda: stattools.acf(values)),
        ),
        "suggest_orders": (lambda: diagnostics.suggest_orders(y), adf if n <= 10_000 else one_pass),
        "check_residuals": (
            lambda: diagnostics.check_residuals(y),
            ("statsmodels' Ljung-Box", lambda: acorr_ljungbox(values, [24]))
            if n <= 10_000
            else one_pass,
        ),
        "extrapolate": (lambda: extrapolate(values), one_pass),
        "extrapolate_surface": (lambda: extrapolate_surface(lattice, (len(lattice), 5)), one_pass),
        "plot_forecast": (lambda: drawn(plotting.plot_forecast, naive.forecast(HORIZON), y), line),
        "plot_backtest": (lambda: drawn(plotting.plot_backtest, result), line),
        "plot_error_by_step": (lambda: drawn(plotting.plot_error_by_step, result), line),
        "plot_leaderboard": (lambda: drawn(plotting.plot_leaderboard, board), line),
        "plot_diagnostics": (lambda: drawn(plotting.plot_diagnostics, y), line),
        "plot_pyramid": (
            lambda: drawn(plotting.plot_pyramid, skts.PyramidalExtrapolator().fit(None, y)),
            line,
        ),
        "plot_training": (lambda: drawn(plotting.plot_training, {"loss": values[:100]}), line),
        "load_co2": (datasets.load_co2, one_pass),
    }
    for name, (run, (rival, run_rival)) in (jobs | panel_jobs(y)).items():
        yield {
            "function": name,
            "skts": best_ms(run),
            "beside": rival,
            "its time": best_ms(run_rival),
        }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[100, 10_000, 1_000_000])
    parser.add_argument("--only", default="", help="forecasters, a part of one's name, or rest")
    args = parser.parse_args()
    plt.switch_backend("agg")
    warnings.simplefilter("ignore")
    for size in args.sizes:
        print(f"### {size:,} points\n")
        y = series(size)
        if chosen := [
            job for job in forecasters(size) if args.only.removeprefix("forecasters") in job[0]
        ]:
            print_table([time_forecaster(*job, y) for job in chosen])
        if args.only in ("", "rest"):
            print_table(list(time_transformers(y)))
            print_table(list(time_functions(y)))
