"""Time and peak memory at scale.

python -m benchmarks.scale auto [--series 10000 100000]
python -m benchmarks.scale cluster [--worker-mb 800] [--times 10] [--no-shuffle]
python -m benchmarks.scale limits [--only ETS]

Each case runs in a process of its own, whose peak memory includes Python and the data.
"""

import argparse
import logging
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import skts
from benchmarks.timing import in_new_process, peak_gigabytes, print_table

YEAR, HORIZON = 365, 28
MOST_STEPS, MOST_SIMULATED = 1_000_000, 125_000
SERIES_PER_FILE, BYTES_PER_ROW = 2000, 24


def timed(run):
    start = time.perf_counter()
    run()
    return time.perf_counter() - start


def sales(n_series, n_days=YEAR, first_id=0):
    """Daily counts of every size, with a week and a wandering level."""
    rng, days = np.random.default_rng(first_id), pd.date_range("2024-01-01", periods=n_days)
    rate = np.exp(rng.normal(0, 0.02, (n_series, n_days)).cumsum(axis=1))
    rate *= rng.lognormal(0.5, 1.3, (n_series, 1))
    rate *= 1 + rng.uniform(0, 0.5, (n_series, 1)) * np.sin(2 * np.pi * np.arange(n_days) / 7)
    ids = np.arange(first_id, first_id + n_series).repeat(n_days)
    columns = {"id": ids, "day": np.tile(days, n_series), "y": 1.0 * rng.poisson(rate).ravel()}
    return pd.DataFrame(columns, copy=False)


def auto_case(n_series):
    model = skts.AutoForecaster(series_id="id", progress=False)
    small = sales(30)
    model.fit(small[["id", "day"]], small["y"]).forecast(1)  # Loads compiled code.
    past = sales(n_series, YEAR + 1)
    is_new = past["day"] == past["day"].max()
    past, new = past[~is_new].reset_index(drop=True), past[is_new]
    y = past.pop("y")
    return {
        "series": n_series,
        "fit (s)": timed(lambda: model.fit(past, y)),
        "forecast (s)": timed(lambda: model.forecast(HORIZON)),
        "update (s)": timed(lambda: model.update(new[["id", "day"]], new["y"])),
        "forecast again (s)": timed(lambda: model.forecast(HORIZON)),
        "peak GB": peak_gigabytes(),
    }


def auto(options):
    """A year of days, a forecast of 28, and then a night's update."""
    print_table([in_new_process(auto_case, n_series) for n_series in options.series])


def write_file(folder, number):
    sales(SERIES_PER_FILE, first_id=number * SERIES_PER_FILE).to_parquet(folder / f"{number}.pq")


def cluster(options):
    """Parquet files that take many times a worker's memory limit, on two local workers."""
    import dask.dataframe as dd
    from distributed import Client, LocalCluster

    file_bytes = SERIES_PER_FILE * YEAR * BYTES_PER_ROW
    n_files = int(np.ceil(options.times * options.worker_mb * 1e6 / file_bytes))
    model = skts.PerSeriesForecaster(skts.NaiveForecaster("seasonal"), "id")
    local = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.ERROR}
    with tempfile.TemporaryDirectory() as name:
        source, results = Path(name, "sales"), Path(name, "forecasts")
        source.mkdir()
        size = {"n_workers": 2, "threads_per_worker": 1, "memory_limit": options.worker_mb * 1e6}
        with LocalCluster(**size, **local) as workers, Client(workers) as client:
            client.gather(client.map(write_file, [source] * n_files, range(n_files)))

            def run():
                frame = dd.read_parquet(sorted(source.iterdir()))
                skts.cluster.forecast(model, frame, 7, shuffle=options.shuffle).to_parquet(results)

            row = {"data GB": n_files * file_bytes / 1e9, "worker MB": options.worker_mb}
            row |= {"seconds": timed(run), "client and scheduler MB": 1000 * peak_gigabytes()}
        parts = map(pd.read_parquet, source.iterdir())
        expected = pd.concat(
            model.fit(part[["id", "day"]], part["y"]).forecast(7) for part in parts
        )
        found = pd.read_parquet(results).set_index(["id", "day"])["forecast"]
    print_table([row | {"equals local": found.sort_index().equals(expected.sort_index())}])


def limit_cases():
    """By name, what runs at a limit of docs/contract.md."""
    from benchmarks.everything import forecasters, series

    def lagged(*arguments):
        pipe = make_pipeline(skts.LagFeaturizer(*arguments), Ridge())
        return skts.PipelineForecaster(pipe).fit(None, series(2 * MOST_STEPS)).forecast(HORIZON)

    def horizon(model):
        return model.fit(None, y).forecast(MOST_STEPS)

    def interval(model):
        return model.fit(None, y).forecast_interval(MOST_SIMULATED)

    def gap():
        long = series(MOST_STEPS + 320)
        skts.backtest(skts.ThetaForecaster(), None, long, horizon=1, initial=300, gap=MOST_STEPS)

    y = series(300)
    cases = {"a lag": partial(lagged, [1, MOST_STEPS]), "a window": partial(lagged, 1, MOST_STEPS)}
    cases["a gap"] = gap
    for name, model, _ in forecasters(np.inf):
        if "direct" not in name:  # Its limit is its max_horizon.
            cases[f"{name}: a horizon"] = partial(horizon, model)
        if hasattr(model, "forecast_interval") and "Conformal" not in name:
            cases[f"{name}: an interval"] = partial(interval, model)
    steps = StandardScaler(), skts.Differencer(12), skts.Differencer()
    simulated = {
        "Pipeline, ARIMA": skts.PipelineForecaster(make_pipeline(*steps, skts.ARIMARegressor())),
        "Pipeline, Auto": skts.PipelineForecaster(make_pipeline(*steps, skts.AutoForecaster())),
    }
    for name, model in simulated.items():
        cases[f"{name}: a simulated interval"] = partial(interval, model)
    return cases


def limit_case(name):
    return {"case": name, "seconds": timed(limit_cases()[name]), "peak GB": peak_gigabytes()}


def limits(options):
    """The longest lag, window, gap, horizon and simulated interval."""
    names = [name for name in limit_cases() if options.only in name]
    print_table([in_new_process(limit_case, name) for name in names])


if __name__ == "__main__":
    studies = {"auto": auto, "cluster": cluster, "limits": limits}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=studies)
    parser.add_argument("--series", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--worker-mb", type=int, default=800, help="a worker's memory limit")
    parser.add_argument("--times", type=float, default=10, help="the data, in such limits")
    parser.add_argument("--no-shuffle", dest="shuffle", action="store_false")
    parser.add_argument("--only", default="", help="a part of a case's name")
    arguments = parser.parse_args()
    studies[arguments.study](arguments)
