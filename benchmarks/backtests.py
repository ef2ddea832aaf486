"""Backtests against those of skforecast and of statsforecast (``cross_validation``).

Run ``python -m benchmarks.backtests``; ``--origins 20`` is a quick run.
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from skforecast.model_selection import TimeSeriesFold, backtesting_forecaster
from skforecast.recursive import ForecasterRecursive
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVR
from statsforecast import StatsForecast
from statsforecast.models import ARIMA

from benchmarks.timing import print_table, race
from skts import ARIMARegressor, Differencer, LagFeaturizer, PipelineForecaster, backtest

HORIZON, LAGS = 12, 24


def series(length, season, freq):
    """A seasonal series whose changes follow an ARMA(1, 1)."""
    shocks = np.random.default_rng(0).normal(size=length)
    wave = 5 * np.sin(2 * np.pi * np.arange(length) / season)
    values = 100 + wave + lfilter([1, 0.3], [1, -0.5], shocks).cumsum()
    return pd.Series(values, pd.date_range("1980-01-01", periods=length, freq=freq), name="y")


def measure(case, peer, ours, theirs, column):
    """Time both, and score both on the same rows."""
    times, result = race({"skts": ours, peer: theirs}), ours()
    forecasts = theirs()[column].to_numpy()
    assert len(forecasts) == len(result), "The two backtests have different origins."
    return {
        "case": case,
        "skts, ms": times["skts"],
        "peer, ms": times[peer],
        "times faster": times[peer] / times["skts"],
        "skts MAE": float(np.abs(result["y"] - result["forecast"]).mean()),
        "peer MAE": float(np.abs(result["y"] - forecasts).mean()),
    }


def lag_case(regressor, n_origins, refit):
    y = series(1000, 24, "h")
    initial = len(y) - HORIZON - n_origins + 1
    model = PipelineForecaster(make_pipeline(Differencer(), LagFeaturizer(LAGS), regressor))
    peer = ForecasterRecursive(regressor, lags=LAGS, differentiation=1)
    folds = TimeSeriesFold(
        steps=HORIZON,
        initial_train_size=initial,
        fold_stride=1,
        refit=refit,
        fixed_train_size=False,
        differentiation=1,
        allow_incomplete_fold=False,
    )
    quiet = {"n_jobs": 1, "show_progress": False, "suppress_warnings": True}
    options = {"horizon": HORIZON, "initial": initial, "refit": refit, "progress": False}
    return measure(
        f"{type(regressor).__name__}, {'refit at each origin' if refit else 'no refit'}",
        "skforecast",
        lambda: backtest(model, None, y, **options),
        lambda: backtesting_forecaster(peer, y, folds, "mean_absolute_error", **quiet)[1],
        "pred",
    )


def arima_case(order, seasonal, length, n_origins):
    y = series(length, 12, "MS")
    initial = length - HORIZON - n_origins + 1
    frame = pd.DataFrame({"unique_id": 0, "ds": y.index, "y": y.to_numpy()})
    model = ARIMARegressor(order, (*seasonal, 12))
    peer = StatsForecast([ARIMA(order, 12, seasonal)], freq="MS", n_jobs=1)
    options = {"horizon": HORIZON, "initial": initial, "refit": True, "progress": False}
    return measure(
        f"ARIMA{order}{seasonal if any(seasonal) else ''}, n = {length}",
        "statsforecast",
        lambda: backtest(model, None, y, **options),
        lambda: peer.cross_validation(HORIZON, frame, n_windows=n_origins, refit=True),
        "ARIMA",
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--origins", type=int, default=200, help="a quarter of them for ARIMA")
    n_origins = parser.parse_args().origins
    warnings.filterwarnings("ignore", module="statsforecast")

    print(f"Lag models: 1,000 points, {LAGS} lags, {n_origins} origins, {HORIZON} steps\n")
    cases = (Ridge(), False), (KernelRidge(kernel="rbf"), False), (SVR(), False), (Ridge(), True)
    print_table([lag_case(regressor, n_origins, refit) for regressor, refit in cases])

    print(f"ARIMA, refitted at each of {n_origins // 4} origins, {HORIZON} steps\n")
    cases = [
        ((1, 1, 1), (0, 0, 0), 144),
        ((2, 1, 2), (0, 0, 0), 144),
        ((0, 1, 1), (0, 1, 1), 144),
        ((2, 1, 1), (1, 1, 1), 144),
        ((1, 1, 1), (0, 0, 0), 1000),
    ]
    print_table([arima_case(*case, n_origins // 4) for case in cases])


if __name__ == "__main__":
    main()
