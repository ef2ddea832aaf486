"""Sparse daily sales: BoostedForecaster against LightGBM with a Tweedie loss.

    python -m benchmarks.suite_retail m5_california.parquet [--series 2000]

The file holds the Californian stores of the M5 competition (Walmart; Makridakis, Spiliotis and
Assimakopoulos) as a long frame of ``store``, ``item``, ``time``, ``y`` and covariates. The last 28
days are held out. RMSSE is each series' root mean squared error over that of its one-day changes.
"""

import argparse
import time

import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor
from sklearn.pipeline import make_pipeline

from benchmarks.timing import print_table
from skts import BoostedForecaster, CalendarFeaturizer, LagFeaturizer, PipelineForecaster

HORIZON, KEYS = 28, ["store", "item"]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("path")
    parser.add_argument("--series", type=int, help="about how many series to take")
    options = parser.parse_args()
    frame = pd.read_parquet(options.path).astype({"event": "category"})
    series = frame.groupby(KEYS, observed=True).ngroup()
    frame = frame[series % max(series.max() // (options.series or len(frame)), 1) == 0]
    later = frame.time > frame.time.max() - pd.Timedelta(days=HORIZON)
    past, future = frame[~later], frame[later]
    scale = (past.y.groupby(series).diff() ** 2).groupby(series).mean()

    lags = LagFeaturizer([1, 2, 3, 4, 5, 6, 7, 14, 21, 28], windows=[7, 28, 56])
    trees = LGBMRegressor(
        objective="tweedie",
        tweedie_variance_power=1.1,
        n_estimators=200,
        learning_rate=0.05,
        verbose=-1,
    )
    models = {
        "BoostedForecaster": BoostedForecaster(horizon=HORIZON, series_id=KEYS),
        "Tweedie LightGBM": PipelineForecaster(
            make_pipeline(lags, trees), covariates=CalendarFeaturizer(), series_id=KEYS
        ),
    }
    BoostedForecaster().fit(None, np.arange(9))  # Compile before the clock runs.
    results = []
    for name, model in models.items():
        start = time.process_time()
        forecast = model.fit(past.drop(columns="y"), past.y).predict(future.drop(columns="y"))
        seconds = time.process_time() - start
        rmsse = np.sqrt(((future.y - forecast) ** 2).groupby(series).mean() / scale[scale > 0])
        results.append(
            {
                "model": name,
                "RMSSE": f"{rmsse.mean():.4f}",
                "worst series": rmsse.max(),
                "sum ratio": float(forecast.sum() / future.y.sum()),
                "CPU s": seconds,
            }
        )
    print_table(results)


if __name__ == "__main__":
    main()
