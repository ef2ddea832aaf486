"""VARRegressor beside statsmodels' VAR: the time of a fit and 12 steps, with no shrinkage.

    python -m benchmarks.var [fred_qd.parquet]

Given that file, also the MASE of ten forecasts of two years, with the default shrinkage.
"""

import sys

import numpy as np
import pandas as pd
from statsmodels.tsa.api import VAR

from benchmarks.suite import KEYS
from benchmarks.timing import print_table, race
from skts import VARRegressor


def measure(n_rows, n_targets, lags):
    """With ``lags`` of None, both choose them by AIC."""
    values = np.random.default_rng(0).normal(size=(n_rows, n_targets))
    y = pd.DataFrame(values, pd.date_range("2000", periods=n_rows)).add_prefix("y")

    def theirs():
        fit = VAR(y).fit(lags, ic=None if lags else "aic")
        return fit.k_ar and fit.forecast(values[-fit.k_ar :], 12)

    def ours():
        return VARRegressor(lags, shrinkage=0).fit(None, y).forecast(12)

    if lags:
        np.testing.assert_allclose(ours(), theirs(), atol=1e-6)
    ms = race({"skts": ours, "statsmodels": theirs}, seconds=2)
    times = {f"{name} (ms)": value for name, value in ms.items()}
    case = {"rows": n_rows, "targets": n_targets, "lags": lags or "AIC"}
    return case | times | {"times faster": ms["statsmodels"] / ms["skts"]}


def accuracy(path):
    frame = pd.read_parquet(path)
    y = frame.pivot(index=KEYS[1], columns=KEYS[0], values="y").dropna(axis=1).to_numpy()
    cuts = len(y) - 8 * np.arange(10, 0, -1)
    scale = np.abs(np.diff(y[: cuts[0]], axis=0)).mean(axis=0)
    models = {
        "skts": lambda past: VARRegressor().fit(None, past).forecast(8).to_numpy(),
        "statsmodels, 1 lag": lambda past: VAR(past).fit(1).forecast(past[-1:], 8),
        "statsmodels, 2 lags": lambda past: VAR(past).fit(2).forecast(past[-2:], 8),
    }
    return {
        name: float(np.mean([np.abs(forecast(y[:cut]) - y[cut : cut + 8]) / scale for cut in cuts]))
        for name, forecast in models.items()
    }


if __name__ == "__main__":
    cases = (200, 3, 4), (200, 3, None), (5000, 10, 4), (5000, 10, 12), (5000, 10, None)
    print_table([measure(*case) for case in cases])
    if len(sys.argv) > 1:
        print_table([accuracy(sys.argv[1])])
