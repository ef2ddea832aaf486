"""The coverage of 90% conformal intervals, on M3 monthly.

Run ``python -m benchmarks.conformal``; ``--every 10`` takes every tenth series.
"""

import argparse
import time
from itertools import compress

import numpy as np
import pandas as pd
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import skts
from benchmarks.competition_data import load
from benchmarks.timing import print_table
from skts import ConformalForecaster, Differencer, LagFeaturizer, PipelineForecaster
from skts.evaluation import interval_coverage, mase, winkler_score

HORIZON, COVERAGE = 18, 0.9


def ridge(**options):
    steps = Differencer(), StandardScaler(), LagFeaturizer(12), Ridge(alpha=10)
    return PipelineForecaster(make_pipeline(*steps), **options)


def local_models():
    conformal = ConformalForecaster
    return {
        "naive": conformal(skts.NaiveForecaster()),
        "seasonal naive": conformal(skts.NaiveForecaster("seasonal")),
        "Ridge on 12 lags": conformal(ridge()),
        "ARIMA(0,1,1)(0,1,1)": conformal(skts.ARIMARegressor((0, 1, 1), (0, 1, 1, 12))),
        "automatic ARIMA": conformal(skts.AutoARIMARegressor()),
        "automatic ARIMA, its own intervals": skts.AutoARIMARegressor(),
        "a difference, then conformal AR(1)": PipelineForecaster(
            make_pipeline(Differencer(), conformal(skts.ARIMARegressor((1, 0, 0))))
        ),
    }


def monthly(values):
    return pd.Series(values, pd.period_range(end="2020-12", periods=len(values), freq="M"))


def one_by_one(model, pairs):
    """The interval ends of each series; NaN where the model finds too few errors to give them."""
    ends = np.full((len(pairs), HORIZON, 2), np.nan)
    for row, (train, _) in enumerate(pairs):
        model.fit(None, monthly(train))
        try:
            ends[row] = model.forecast_interval(HORIZON, coverage=COVERAGE)[["lower", "upper"]]
        except ValueError as error:
            if "Too few errors" not in str(error):
                raise
    return ends


def all_at_once(model, pairs):
    y = pd.concat({number: monthly(train) for number, (train, _) in enumerate(pairs)}, names=["id"])
    frame = model.fit(None, y).forecast_interval(HORIZON, coverage=COVERAGE)
    return frame[["lower", "upper"]].to_numpy().reshape(len(pairs), HORIZON, 2)


def measure(name, run, model, pairs):
    start = time.process_time()
    ends = run(model, pairs)
    elapsed, answered = time.process_time() - start, ~np.isnan(ends[:, 0, 0])
    pairs, ends = list(compress(pairs, answered)), ends[answered]
    actual = np.array([test for _, test in pairs])

    def covered(steps):
        return 100 * interval_coverage(actual[:, steps].ravel(), ends[:, steps].reshape(-1, 2))

    # The MASE of an error of that size is the size in units of the seasonal naive error.
    scaled = [
        mase([winkler_score(test, own, coverage=COVERAGE)], [0], y_train=train, season_length=12)
        for (train, test), own in zip(pairs, ends)
    ]
    return {
        "model": name,
        "coverage, %": covered(slice(None)),
        "steps 1-6": covered(slice(6)),
        "steps 13-18": covered(slice(12, None)),
        "scaled Winkler": float(np.mean(scaled)),
        "series refused": int((~answered).sum()),
        "ms per series": 1000 * elapsed / len(answered),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--every", type=int, default=1)
    pairs = [(case.train, case.test) for case in load("M3", "monthly", parser.parse_args().every)]
    for model in local_models().values():
        one_by_one(model, pairs[:1])  # Compile before timing.
    rows = [measure(name, one_by_one, model, pairs) for name, model in local_models().items()]
    rows.append(
        measure("global Ridge", all_at_once, ConformalForecaster(ridge(series_id="id")), pairs)
    )
    print_table(rows)


if __name__ == "__main__":
    main()
