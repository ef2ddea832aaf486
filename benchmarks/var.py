"""VARRegressor with no shrinkage beside statsmodels' VAR: a fit to a frame, and 12 steps ahead."""

import numpy as np
import pandas as pd
from statsmodels.tsa.api import VAR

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

    ms = race({"skts": ours, "statsmodels": theirs}, seconds=2)
    times = {f"{name} (ms)": value for name, value in ms.items()}
    case = {"rows": n_rows, "targets": n_targets, "lags": lags or "AIC"}
    return case | times | {"times faster": ms["statsmodels"] / ms["skts"]}


if __name__ == "__main__":
    cases = (200, 3, 4), (200, 3, None), (5000, 10, 4), (5000, 10, 12), (5000, 10, None)
    print_table([measure(*case) for case in cases])
