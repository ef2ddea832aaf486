"""Replay real nights: a model that is only updated, against one that is fitted again each week.

Run ``python -m benchmarks.nights DATA``, where the folder DATA holds ``DEXCAUS.csv``, and the
Rossmann, Victorian load and BizITObs series in ``everyday/`` and ``wide/``.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

import skts
from benchmarks.timing import print_table

LEVELS = [0.005, 0.1, 0.9, 0.995]
MODELS = {
    "auto": lambda horizon: skts.AutoForecaster(horizon=horizon, progress=False),
    "arima": lambda horizon: skts.AutoARIMARegressor(),
    "ets": lambda horizon: skts.ETSForecaster(),
}


def replays(folder):
    """Each series: its kind, covariates, values, training length, horizon and steps a night."""

    def each(name, count):
        frame = pd.read_parquet(folder / f"{name}.parquet").set_index("time")
        return [own.drop(columns="id") for _, own in frame.groupby("id")][:count]

    for shop in each("everyday/rossmann", 3):
        yield "sales", shop.drop(columns="y"), shop["y"], len(shop) - 365, 14, 1
    for load in each("everyday/victoria_load", 1):
        yield "load", load[["temp"]], load["y"], len(load) - 365, 14, 1
    rates = pd.read_csv(folder / "DEXCAUS.csv", index_col=0, parse_dates=True, na_values=".")
    for year in 2008, 2014:
        y = rates["DEXCAUS"][str(year - 3) : str(year + 1)]
        yield "exchange rate", None, y, len(y[: str(year - 1)]), 10, 1
    for metric in each("wide/bizitobs_l2c_5T", 2):
        yield "5-minute metric", None, metric["y"][-288 * 28 :], 288 * 14, 12, 288


def scores(updated, refitted, horizon):
    """The error of updating over that of refitting, the flips, and what the intervals hold."""
    both = updated.merge(refitted, on=["cutoff", "step"], suffixes=("", " refitted"))
    errors = both[["forecast", "forecast refitted"]].sub(both["y"], axis=0).abs().mean()
    row = {"error over refitting": errors.iloc[0] / errors.iloc[1], "flips": flips(updated)}
    for name, step in ("first", 1), ("last", horizon):
        own = updated[(updated["step"] == step) & (updated[0.1] < updated[0.9])].dropna()
        row[f"80% holds, {name} step"] = own.y.between(own[0.1], own[0.9]).mean()
        # Whole numbers often equal an end. Honest ends hold 80% or more with those, less without.
        row[f"without its ends, {name} step"] = own.y.between(own[0.1], own[0.9], "neither").mean()
        row[f"99% is left, {name} step"] = 1 - own.y.between(own[0.005], own[0.995]).mean()
    return row


def flips(results):
    """The share of updates that move the forecasts by half their MAE, and are then undone.

    The moves are those of the mean over the steps that three origins in a row all forecast.
    """
    table = results.pivot(index="cutoff", columns="step", values="forecast").to_numpy()
    before, now, after = table[:-2, 2:], table[1:-1, 1:-1], table[2:, :-2]
    there, back = (now - before).mean(axis=1), (after - now).mean(axis=1)
    least = (results["forecast"] - results["y"]).abs().mean() / 2
    return np.mean((there * back < 0) & (np.minimum(np.abs(there), np.abs(back)) > least))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", choices=MODELS, default="auto")
    parser.add_argument("--weeks", type=int, default=1, help="sample one week in so many")
    options, rows = parser.parse_args(), []
    for kind, X, y, initial, horizon, night in replays(options.data):
        model, common = MODELS[options.model](horizon), {"horizon": horizon, "progress": False}
        updated = skts.backtest(model, X, y, initial=initial, quantiles=LEVELS, **common)
        weeks = []
        for start in np.arange(initial, len(y) - horizon, 7 * night)[1 :: options.weeks]:
            rows_read = slice(start + 7 * night + horizon - 1)
            known = None if X is None else X[rows_read]
            weeks.append(skts.backtest(model, known, y[rows_read], initial=int(start), **common))
        rows.append({"series": kind} | scores(updated, pd.concat(weeks), horizon))
    print_table(
        pd.DataFrame(rows).groupby("series", sort=False).mean().reset_index().to_dict("records")
    )


if __name__ == "__main__":
    main()
