"""One shop, site or meter at a time, 56 days ahead, against a pretrained transformer and Prophet.

    python -m benchmarks.everyday FOLDER [--models default Prophet] [--plot FILE]

FOLDER holds, for each set, ``SET.parquet``: a long daily frame of ``id``, ``time``, ``y`` and any
covariates. Each row of its ``tasks.csv`` is one forecast: ``task`` (the set), ``id``, ``start``,
``history`` and ``horizon`` in days, ``country``, and Chronos-2's ``pretrained_mase`` and
``pretrained_loss``. Every model gets the country's holidays and the covariates.

Bike hire is Capital Bikeshare's (Fanaee-T and Gama), Victoria's load is from AEMO and the Bureau of
Meteorology, and Madrid's passengers are from its transport consortium. The sales are from Rossmann,
Corporacion Favorita and Walmart (M5), the cash machines from NN5, and the births from Pruim.

Errors are averaged for each set and length of history, and divided by Chronos-2's. A score is the
geometric mean of those ratios. Time is by the wall clock, since Prophet fits in another process.
"""

import argparse
import logging
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.suite import LEVELS, pinball
from benchmarks.timing import print_table
from skts import AutoForecaster, StructuralForecaster


def ours(model, past, X):
    return model.fit(past.drop(columns="y"), past.y).predict_quantiles(X, LEVELS)


def prophet(past, X, country):
    from prophet import Prophet

    logging.getLogger("cmdstanpy").disabled = True
    model = Prophet().add_country_holidays(country)
    for name in X:
        model.add_regressor(name)
    model.fit(past.ffill().bfill().assign(y=past.y).reset_index(names="ds"))
    samples = model.predictive_samples(X.ffill().bfill().reset_index(names="ds"))["yhat"]
    return np.quantile(samples, LEVELS, axis=1).T


MODELS = {
    "default": lambda past, X, country: ours(
        AutoForecaster(horizon=len(X), holidays=country, progress=False), past, X
    ),
    "structural": lambda past, X, country: ours(StructuralForecaster(holidays=country), past, X),
    "Prophet": prophet,
}


def jobs(folder, every=1):
    """Each row of the tasks, with its past and its future."""
    for row in pd.read_csv(folder / "tasks.csv")[::every].itertuples():
        frame = pd.read_parquet(folder / f"{row.task}.parquet", filters=[("id", "==", str(row.id))])
        days = frame.drop(columns="id").set_index("time").astype(float).asfreq("D")
        cut = days.index.get_loc(row.start)
        yield row, days[cut - row.history : cut], days[cut : cut + row.horizon]


def measure(name, row, past, future):
    start = time.perf_counter()
    quantiles = MODELS[name](past, future.drop(columns="y"), row.country)
    seconds, scale, y = time.perf_counter() - start, past.y.diff(7).abs().mean(), future.y
    return row._asdict() | {
        "model": name,
        "mase": (y - quantiles[:, 4]).abs().mean() / scale,
        "loss": np.nanmean(pinball(y.to_numpy(), quantiles)) / scale,
        "inside": y.between(quantiles[:, 0], quantiles[:, -1])[y.notna()].mean(),
        "seconds": seconds,
        "drawn": (pd.concat([past.y[-200:], y]), pd.DataFrame(quantiles, y.index)),
    }


def plot_worst(results, path):
    """Draw each set's worst forecast."""
    from matplotlib.figure import Figure

    worst = results.loc[(results.mase / results.pretrained_mase).groupby(results.task).idxmax()]
    figure = Figure(figsize=(12, 1.8 * len(worst)), layout="constrained")
    for axes, row in zip(figure.subplots(len(worst)), worst.itertuples()):
        y, quantiles = row.drawn
        axes.plot(y, color="black", linewidth=1)
        axes.plot(quantiles[4])
        axes.fill_between(quantiles.index, quantiles[0], quantiles[8], alpha=0.3)
        axes.set_title(f"{row.task}: {row.mase / row.pretrained_mase:.2f}")
    figure.savefig(path)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--models", nargs="+", default=list(MODELS), choices=MODELS)
    parser.add_argument("--plot", type=Path, help="a file for the first model's worst forecasts")
    parser.add_argument("--every", type=int, default=1, help="use every n-th forecast")
    options = parser.parse_args()
    each = list(jobs(options.folder, options.every))
    for name in options.models:  # Compile and load everything before the clock runs.
        measure(name, *max(each, key=lambda job: len(job[1])))
    results = pd.DataFrame([measure(name, *job) for job in each for name in options.models])
    for name, own in results.groupby("model", sort=False):
        means = own.groupby(["task", "history"]).mean(numeric_only=True)
        ratios = {
            "MASE ratio": means.mase / means.pretrained_mase,
            "WQL ratio": means.loss / means.pretrained_loss,
        }
        logs = np.log(pd.DataFrame(ratios)).groupby("task").mean()
        logs.loc["all"] = logs.mean()
        table = own.groupby("task")[["inside", "seconds"]].mean()
        table.loc["all"] = table.inside.mean(), own.seconds.mean()
        print_table(np.exp(logs).join(table).reset_index(names=name).to_dict("records"))
        if name == "default":
            print("Score: MASE {:.3f}, WQL {:.3f}\n".format(*np.exp(logs.loc["all"])))
    if options.plot:
        plot_worst(results[results.model == options.models[0]], options.plot)


if __name__ == "__main__":
    main()
