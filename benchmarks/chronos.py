"""Chronos-2, AutoForecaster and their ensemble, by MASE on the tasks of ``benchmarks.suite``.

    python -m benchmarks.chronos FOLDER [--tasks ...] [--series 50]

The models are fitted again at every ``refit``-th window, as there. With ``--series``, the figures
are those of the sample, so they compare only with each other. Needs the pretrained extra.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import suite
from benchmarks.timing import print_table
from skts import EnsembleForecaster


def mase(model, frame, task):
    results, latest = [], None
    for number, (past, future) in enumerate(suite.windows(frame, task)):
        learn, rows = (model.update, latest) if number % task.refit else (model.fit, past)
        learn(rows.drop(columns="y"), rows.y)
        median = np.ravel(model.predict_quantiles(future.drop(columns="y"), [0.5]))
        scales = suite.references(past, future, task.season)
        results.append(future.assign(window=number, median=median).join(scales))
        latest = future
    return suite.mase(pd.concat(results), "median")


def run_task(task, options):
    frame = pd.read_parquet(options.folder / f"{task.task}.parquet")
    ids = frame.id.unique()
    frame = frame[frame.id.isin(ids[:: -(-len(ids) // (options.series or len(ids)))])]
    frame = frame.sort_values(suite.KEYS, ignore_index=True)
    models = {name: suite.make_model(f"{name}Forecaster", task) for name in ("Chronos", "Auto")}
    models["both"] = EnsembleForecaster(list(models.items()))
    return {"task": task.task} | {name: mase(model, frame, task) for name, model in models.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tasks", nargs="+", help="all by default")
    parser.add_argument("--series", type=int, help="the most series to take from a task")
    options = parser.parse_args()
    tasks = pd.read_csv(options.folder / "tasks.csv").set_index("task", drop=False)
    rows = tasks.loc[options.tasks or tasks.index].itertuples()
    results = [run_task(task, options) for task in rows]
    means = np.exp(np.log(pd.DataFrame(results).drop(columns="task")).mean())
    print_table([*results, {"task": "geometric mean", **means}])


if __name__ == "__main__":
    main()
