"""Fifteen tasks from minutes to quarters, with long horizons, against a pretrained transformer.

    python -m benchmarks.wide FOLDER [--tasks ...] [--plot FOLDER]

FOLDER is laid out as for ``benchmarks.suite``, and its ``tasks.csv`` credits each source. Further
columns there list the covariates that are ``known`` in advance or only ``past``, and say what the
WQL is taken over (``wql_over``), so that errors are pooled as Chronos-2's were: each ``window``,
each ``target`` of a window, or ``all`` of them. An id ends in its target's name, after a slash.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.suite import KEYS, LEVELS, pinball, plot_series, references, scaled_errors, windows
from benchmarks.timing import print_table
from skts import AutoForecaster


def forecast_windows(frame, task):
    """The rows of all windows, with their quantiles and their scale."""
    past_names = task.past.split()
    model = AutoForecaster(
        horizon=task.horizon, series_id="id", past_covariates=past_names, progress=False
    )
    results, latest, known = [], None, task.known.split()
    plan = frame[KEYS].join(frame.groupby("id")[known].ffill())
    for number, (past, window) in enumerate(windows(frame, task)):
        train = latest if number % task.refit else past
        (model.update if number % task.refit else model.fit)(train.drop(columns="y"), train.y)
        quantiles = model.forecast_quantiles(task.horizon, plan.loc[window.index], LEVELS)
        rows = window[[*KEYS, "y"]].join(quantiles, on=KEYS).assign(window=number)
        results.append(rows.join(references(past, window, task.season)))
        latest = window
    return pd.concat(results).dropna(subset="y")


def scores(rows, task):
    by_target = task.wql_over == "target"
    cells = pd.DataFrame({"error": scaled_errors(rows, 0.5), "size": rows.y.abs()})
    cells["loss"] = pinball(rows.y.to_numpy(), rows[LEVELS].to_numpy())
    targets = rows.id.str.rsplit("/", n=1).str[-1] if by_target else 0 * rows.window
    means = cells.groupby([rows.window, targets]).mean()
    wqls = (means.loss / means["size"].clip(lower=float(by_target))).groupby(level=0).mean()
    sizes = cells["size"].groupby(rows.window).sum() if task.wql_over == "all" else None
    return {
        "MASE ratio": means.error.groupby(level=0).mean().mean() / task.pretrained_mase,
        "WQL ratio": np.average(wqls, weights=sizes) / task.pretrained_wql,
        "80% coverage": rows.y.between(rows[0.1], rows[0.9]).mean(),
    }


def run_task(task, options):
    frame = pd.read_parquet(options.folder / f"{task.task}.parquet").astype({"id": str})
    grid = pd.MultiIndex.from_product([np.unique(frame[key]) for key in KEYS], names=KEYS)
    frame, start = frame.set_index(KEYS).reindex(grid).reset_index(), time.process_time()
    rows = forecast_windows(frame, task)
    if options.plot:
        worst = scaled_errors(rows, 0.5).groupby(rows.id).mean().idxmax()
        options.plot.mkdir(parents=True, exist_ok=True)
        path = options.plot / f"{task.task}.png"
        plot_series(frame[frame.id == worst], rows[rows.id == worst], path)
    return {"task": task.task} | scores(rows, task) | {"CPU s": time.process_time() - start}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tasks", nargs="+", help="all by default")
    parser.add_argument("--plot", type=Path, help="a folder for plots of each task's worst series")
    options = parser.parse_args()
    tasks = pd.read_csv(options.folder / "tasks.csv").fillna({"known": "", "past": ""})
    tasks = tasks[tasks.task.isin(options.tasks or tasks.task)]
    print_table(results := [run_task(task, options) for task in tasks.itertuples()])
    table = pd.DataFrame(results)
    mase, wql = np.exp(np.log(table[["MASE ratio", "WQL ratio"]]).mean())
    print(f"Score: MASE {mase:.3f}, WQL {wql:.3f}; coverage {table['80% coverage'].mean():.1%}")


if __name__ == "__main__":
    main()
