"""How often 90% intervals hold the future of simulated ARIMA series."""

import argparse

import numpy as np
from scipy.signal import lfilter
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from benchmarks.timing import print_table
from skts import ARIMARegressor, AutoARIMARegressor, Differencer, PipelineForecaster

LENGTH, HORIZON, BURN_IN = 300, 12, 100
GAP = [0] * 11

ARMA = [1, 0.3], [1, -0.6]
ARIMA = [1, 0.3], np.convolve([1, -0.6], [1, -1])
AIRLINE = np.convolve([1, -0.4], [1, *GAP, -0.6]), np.convolve([1, -1], [1, *GAP, -1])


def with_holes(y):
    y = y.copy()
    y[np.random.default_rng(0).choice(LENGTH, LENGTH // 20, replace=False)] = np.nan
    return y


def growth(y):
    return np.exp(y / 30)


def behind_log_and_difference(model):
    steps = FunctionTransformer(np.log, np.exp), Differencer(), model
    return PipelineForecaster(make_pipeline(*steps))


CASES = {
    "(1,0,1)": (ARMA, np.asarray, ARIMARegressor((1, 0, 1))),
    "(1,1,1)": (ARIMA, np.asarray, ARIMARegressor((1, 1, 1))),
    "(1,1,1), 5% missing": (ARIMA, with_holes, ARIMARegressor((1, 1, 1))),
    "(0,1,1)(0,1,1)12": (AIRLINE, np.asarray, ARIMARegressor((0, 1, 1), (0, 1, 1, 12))),
    "log, Differencer, (1,0,1)": (
        ARIMA,
        growth,
        behind_log_and_difference(ARIMARegressor((1, 0, 1))),
    ),
    "automatic, on (1,0,1)": (ARMA, np.asarray, AutoARIMARegressor()),
    "automatic, on (1,1,1)": (ARIMA, np.asarray, AutoARIMARegressor()),
    "automatic, on exp of (1,1,1)": (ARIMA, growth, AutoARIMARegressor()),
    "automatic, on (0,1,1)(0,1,1)12": (AIRLINE, np.asarray, AutoARIMARegressor(12)),
}


def coverage(process, transform, model, n_series):
    """The percentage of values inside the interval, at each step."""
    rng, inside = np.random.default_rng(0), []
    for _ in range(n_series):
        y = transform(lfilter(*process, rng.normal(size=BURN_IN + LENGTH + HORIZON))[BURN_IN:])
        ahead = model.fit(None, y[:LENGTH]).forecast_interval(HORIZON, coverage=0.9)
        inside.append((ahead["lower"] <= y[LENGTH:]) & (y[LENGTH:] <= ahead["upper"]))
    return 100 * np.mean(inside, axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--series", type=int, default=2000, help="the series in each case")
    n_series, rows = parser.parse_args().series, []
    for name, case in CASES.items():
        by_step = coverage(*case, n_series)
        ends = {"step 1": by_step[0], f"step {HORIZON}": by_step[-1]}
        rows.append({"model": name, "all steps": by_step.mean()} | ends)
    print_table(rows)


if __name__ == "__main__":
    main()
