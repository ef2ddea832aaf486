"""The structural model's speed: three years of days against Prophet, and a large panel.

python -m benchmarks.structural [--series 100000]
"""

import argparse
import logging
import time

import numpy as np
import pandas as pd

from benchmarks.timing import print_table, race
from skts import StructuralForecaster

HORIZON = 56


def sales(rng, days, n_series):
    """Counts with a week and a year, from slow sellers to fast ones."""
    season = (1 + 0.2 * np.sin(days.day_of_week)) * (1 + 0.2 * np.cos(days.day_of_year / 58.13))
    return rng.poisson(rng.lognormal(1.5, 1.5, (n_series, 1)) * season.to_numpy()).astype(float)


def against_prophet(rng):
    """By the wall clock, since Prophet fits in another process."""
    from prophet import Prophet

    logging.getLogger("cmdstanpy").disabled = True
    days = pd.date_range("2022", periods=1096)
    y = pd.Series(sales(rng, days, 50).sum(axis=0), days)

    def ours():
        return StructuralForecaster(holidays="US").fit(None, y).forecast_quantiles(HORIZON)

    def theirs():
        model = Prophet().add_country_holidays("US").fit(pd.DataFrame({"ds": days, "y": y}))
        return model.predict(model.make_future_dataframe(HORIZON, include_history=False))

    best = race({"skts": ours, "Prophet": theirs}, seconds=5, clock=time.perf_counter)
    print_table(
        [{"model": name, "ms": ms, "ratio": ms / best["skts"]} for name, ms in best.items()]
    )


def large_panel(rng, n_series):
    days = pd.date_range("2024", periods=365)
    index = pd.MultiIndex.from_product([range(n_series), days], names=["id", "day"])
    y, model = (
        pd.Series(sales(rng, days, n_series).ravel(), index),
        StructuralForecaster(series_id="id"),
    )
    start = time.process_time()
    model.fit(None, y)
    fitted = time.process_time()
    model.forecast_quantiles(28)
    seconds = {"fit, CPU s": fitted - start, "quantiles, CPU s": time.process_time() - fitted}
    print_table([{"series": n_series} | seconds])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--series", type=int, default=100_000)
    options, rng = parser.parse_args(), np.random.default_rng(0)
    against_prophet(rng)
    large_panel(rng, options.series)


if __name__ == "__main__":
    main()
