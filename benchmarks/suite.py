"""Accuracy and CPU time on thirteen public tasks, against a pretrained transformer.

    python -m benchmarks.suite FOLDER [--model AutoForecaster] [--tasks ...] [--series 200]

FOLDER holds ``tasks.csv`` and, for each task, ``TASK.parquet``: a long frame of ``id``, ``time``,
``y`` and any covariates known in advance. ``tasks.csv`` has the columns ``task``, ``horizon``,
``windows``, ``refit``, ``season``, ``naive_mase``, ``pretrained_mase`` and ``pretrained_wql``.

The protocols and the published figures are those of GIFT-Eval, fev-bench and the Chronos benchmark;
the pretrained model is Chronos-2, and TiRex on nn5_daily. M4 is by Makridakis, Spiliotis and
Assimakopoulos. Hospital, car parts, NN5, US births and the Saugeen river come from the Monash
archive (Godahewa and others), the electricity prices from Lago, Marcjasz, De Schutter and Weron,
the quarterly tourism from Athanasopoulos, Ahmed and Hyndman, and the store sales from Rossmann.

The last ``windows`` x ``horizon`` steps are forecast a window at a time. The model is fitted again
at every ``refit``-th window, and updated between. MASE is that of the median. WQL is twice the mean
pinball loss at the levels 0.1 to 0.9, over the sum of absolute values. The score is the geometric
mean of the ratios to the pretrained model. ``--model SeasonalNaive`` checks the scoring: it must
give ``naive_mase``. With ``--series``, the MASE of a sampled task is put on the published scale by
the seasonal naive error of the sample, and its WQL is only a rough guide.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd

import skts
from benchmarks.timing import print_table

LEVELS = [round(0.1 * tenth, 1) for tenth in range(1, 10)]
KEYS = ["id", "time"]


def make_model(name, task):
    """The named model with its defaults, for a frame with an ``id`` column."""
    if name == "SeasonalNaive":
        model = skts.NaiveForecaster("seasonal", season_length=int(task.season))
    else:
        model = getattr(skts, name)()
    parameters = model.get_params(deep=False)
    if "horizon" in parameters:
        model.set_params(horizon=int(task.horizon))
    if "series_id" in parameters:
        return model.set_params(series_id="id")
    return skts.PerSeriesForecaster(model, "id")


def windows(frame, task):
    """For each window, the rows before it and its own rows."""
    from_end = frame.groupby("id").cumcount(ascending=False)
    for remaining in range(task.windows * task.horizon, 0, -task.horizon):
        past = from_end >= remaining
        yield frame[past], frame[~past & (from_end >= remaining - task.horizon)]


def forecast_windows(name, frame, task):
    """Each window's rows with their quantiles and point forecast, and the CPU seconds taken."""
    model, results, seconds, latest = make_model(name, task), [], 0.0, None
    if not model._needs.covariates:
        frame = frame[[*KEYS, "y"]]
    for number, (past, window) in enumerate(windows(frame, task)):
        future = window[window.groupby("id").y.transform("count") > 0]  # The series to score.
        X, start = future.drop(columns="y"), time.process_time()
        if number % task.refit:
            model.update(latest.drop(columns="y"), latest.y)
        else:
            model.fit(past.drop(columns="y"), past.y)
        quantiles = model.predict_quantiles(X, LEVELS)
        seconds += time.process_time() - start
        result = future[[*KEYS, "y"]].assign(window=number, forecast=model.predict(X))
        result[LEVELS] = quantiles
        results.append(result.join(references(past, future, task.season)))
        latest = window
    return pd.concat(results).dropna(subset="y"), seconds


def references(past, future, season):
    """For each future row, its series' mean seasonal change and the seasonal naive forecast."""
    scale = past.groupby("id").y.diff(season).abs().groupby(past.id).mean()
    cycle = past.assign(y=past.groupby("id").y.ffill()).groupby("id").tail(season)
    cycle = cycle.set_index(["id", cycle.groupby("id").cumcount()]).y
    phases = pd.MultiIndex.from_arrays([future.id, future.groupby("id").cumcount() % season])
    return pd.DataFrame({"scale": future.id.map(scale), "naive": cycle.reindex(phases).to_numpy()})


def scaled_errors(rows, column):
    return ((rows.y - rows[column]).abs() / rows.scale).replace(np.inf, np.nan)


def mase(rows, column):
    return scaled_errors(rows, column).groupby(rows.window).mean().mean()


def pinball(y, quantiles):
    """Twice the mean pinball loss of each value, over ``LEVELS``."""
    errors, levels = y[:, None] - quantiles, np.array(LEVELS)
    return 2 * np.maximum(levels * errors, (levels - 1) * errors).mean(axis=1)


def wql(rows):
    rows = rows.assign(loss=pinball(rows.y.to_numpy(), rows[LEVELS].to_numpy()), size=rows.y.abs())
    sums = rows.groupby("window")[["loss", "size"]].sum()
    return (sums.loss / sums["size"]).mean()


def plot_series(history, rows, path):
    """Draw the end of one series, with its medians and 80% intervals."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(12, 4), layout="constrained")
    axes, shown = figure.subplots(), history.tail(len(rows) + max(3 * len(rows), 60))
    axes.plot(shown.time, shown.y, color="black", linewidth=1)
    axes.plot(rows.time, rows[0.5])
    axes.fill_between(rows.time, rows[0.1], rows[0.9], alpha=0.3)
    figure.savefig(path)


def run_task(task, options):
    frame = pd.read_parquet(options.folder / f"{task.task}.parquet")
    ids = frame.id.unique()
    sampled = options.series is not None and options.series < len(ids)
    if sampled:
        frame = frame[frame.id.isin(ids[np.linspace(0, len(ids) - 1, options.series).astype(int)])]
    frame = frame.sort_values(KEYS, ignore_index=True)
    for name in frame.columns.difference([*KEYS, "y"]):
        frame[name] = frame.groupby("id")[name].ffill()
    rows, seconds = forecast_windows(options.model, frame, task)
    error = mase(rows, 0.5) * (task.naive_mase / mase(rows, "naive") if sampled else 1)
    by_series = scaled_errors(rows, 0.5).groupby(rows.id).mean()
    worst = by_series.idxmax()
    if options.plot:
        options.plot.mkdir(parents=True, exist_ok=True)
        path = options.plot / f"{task.task}.png"
        plot_series(frame[frame.id == worst], rows[rows.id == worst], path)
    return {
        "task": task.task + "*" * sampled,
        "MASE": error,
        "MASE ratio": error / task.pretrained_mase,
        "WQL": wql(rows),
        "WQL ratio": wql(rows) / task.pretrained_wql,
        "80% coverage": rows.y.between(rows[0.1], rows[0.9]).mean(),
        "sum ratio": rows.forecast.sum() / rows.y.sum(),
        "CPU s": seconds,
        "worst series": f"{worst} ({by_series.max():.3g})",
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument(
        "--model", default="AutoForecaster", help="a name in skts, or SeasonalNaive"
    )
    parser.add_argument("--tasks", nargs="+", help="all by default")
    parser.add_argument("--series", type=int, help="the most series to take from a task")
    parser.add_argument("--plot", type=Path, help="a folder for plots of each task's worst series")
    options = parser.parse_args()
    tasks = pd.read_csv(options.folder / "tasks.csv").set_index("task", drop=False)
    tasks = tasks.loc[options.tasks or tasks.index]

    # Compile and load everything before the clock runs.
    months = pd.date_range("2000", periods=60, freq="MS")
    warmup = pd.DataFrame({"id": 0, "time": months, "y": 10 + np.sin(np.arange(60.0))})
    forecast_windows(
        options.model, warmup, argparse.Namespace(horizon=2, windows=1, refit=1, season=1)
    )

    results = [run_task(task, options) for task in tasks.itertuples()]
    print_table(results)
    table = pd.DataFrame(results)
    score = np.exp(np.log(table[["MASE ratio", "WQL ratio", "CPU s"]]).mean())
    print(
        f"Score: MASE {score['MASE ratio']:.3f}, WQL {score['WQL ratio']:.3f}; mean coverage "
        f"{table['80% coverage'].mean():.1%}; geometric mean CPU {score['CPU s']:.2f} s"
    )


if __name__ == "__main__":
    main()
