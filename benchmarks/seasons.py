"""Several seasons: MSTLForecaster beside statsforecast's MSTL, on M4's hourly series and on load.

The folder holds suite/m4_hourly.parquet (columns id, time and y) and PJM_Load_hourly.csv.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
from statsforecast.models import MSTL

import skts
from benchmarks.timing import print_table

DAY, WEEK = 24, 168


def own(model):
    return lambda y, horizon: model.fit(None, y).forecast(horizon).to_numpy()


def peer(y, horizon):
    return MSTL([DAY, WEEK]).forecast(y.interpolate().to_numpy(), horizon)["mean"]


def run(forecaster, cases):
    """The absolute errors of each (history, actual) case, and the mean CPU milliseconds."""
    forecaster(cases[0][0][-6 * WEEK :], DAY)  # Compile.
    start = time.process_time()
    errors = [np.abs(forecaster(y, len(actual)) - actual.to_numpy()) for y, actual in cases]
    return np.array(errors), 1000 * (time.process_time() - start) / len(cases)


def m4_hourly(folder, every):
    frame = pd.read_parquet(folder / "suite" / "m4_hourly.parquet")
    series = [part.set_index("time")["y"].dropna() for _, part in frame.groupby("id")][::every]
    cases = [(y[:-48], y[-48:]) for y in series]
    scales = np.array([y.diff(DAY).abs().mean() for y, _ in cases])
    rivals = {
        "seasonal naive": own(skts.NaiveForecaster("seasonal")),
        "statsforecast MSTL": peer,
        "MSTLForecaster": own(skts.MSTLForecaster()),
    }
    rows = []
    for name, forecaster in rivals.items():
        errors, milliseconds = run(forecaster, cases)
        mase = errors.mean(axis=1) / scales
        rows.append({"model": name, "MASE": mase.mean(), "worst": mase.max(), "ms": milliseconds})
    print(f"M4 hourly: {len(cases)} series, 48 hours ahead\n")
    print_table(rows)


def load(folder, n_origins, auto):
    table = pd.read_csv(folder / "PJM_Load_hourly.csv")
    times = pd.to_datetime(table.iloc[:, 0], format="%d/%m/%y %H:%M")
    y = table.iloc[:, 1].set_axis(times).sort_index().asfreq("h")
    # Spread over the last year, to meet every season.
    origins = np.linspace(len(y) - 52 * WEEK, len(y) - WEEK, n_origins).astype(int)
    cases = [(y[:origin], y[origin : origin + WEEK]) for origin in origins]
    rivals = {
        "same hour last week": own(skts.NaiveForecaster("seasonal", WEEK)),
        "statsforecast MSTL": peer,
        "MSTLForecaster": own(skts.MSTLForecaster()),
    }
    if auto:
        rivals["AutoForecaster"] = own(skts.AutoForecaster(horizon=WEEK))
    rows = []
    for name, forecaster in rivals.items():
        errors, milliseconds = run(forecaster, cases)
        mae = np.nanmean(errors, axis=1)
        rows.append({"model": name, "MAE": mae.mean(), "worst": mae.max(), "ms": milliseconds})
    print(f"PJM load in MW: a week ahead, from {n_origins} origins\n")
    print_table(rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", choices=["m4", "load"])
    parser.add_argument("--every", type=int, default=1, help="use every nth series of M4")
    parser.add_argument("--origins", type=int, default=12)
    parser.add_argument("--no-auto", action="store_true", help="leave out AutoForecaster")
    options = parser.parse_args()
    if options.only != "load":
        m4_hourly(options.folder, options.every)
    if options.only != "m4":
        load(options.folder, options.origins, not options.no_auto)
