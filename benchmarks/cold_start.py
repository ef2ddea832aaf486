"""The time for a new process to import, fit and forecast, beside statsforecast."""

import argparse
import os
import subprocess
import sys
import tempfile
import time

from benchmarks.timing import print_table

DATA = """
import numpy as np
noise = np.random.default_rng(0).normal(size=144)
y = 100 + noise.cumsum() + 5 * np.sin(np.arange(144) * np.pi / 6)
"""
PROGRAMS = {
    "ARIMA": (
        "from skts import ARIMARegressor as M; M((0,1,1), (0,1,1,12)).fit(None, y).forecast(12)",
        "from statsforecast.models import ARIMA as M; M((0,1,1), 12, (0,1,1)).fit(y).predict(12)",
    ),
    "`AutoForecaster`": (
        "from skts import AutoForecaster as M; M(12).fit(None, y).forecast(12)",
        "from statsforecast.models import AutoARIMA, AutoETS, AutoTheta\n"
        "for M in AutoARIMA, AutoETS, AutoTheta: M(season_length=12).fit(y).predict(12)",
    ),
}


def seconds(program, cache, clock):
    """The time of a process whose compiled code is kept in the folder ``cache``."""
    environment, start = os.environ | {"NUMBA_CACHE_DIR": cache}, clock()
    subprocess.run([sys.executable, "-c", DATA + program], env=environment, check=True)
    return clock() - start


def cpu_of_children():
    return os.times().children_user + os.times().children_system


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=5, help="the later processes to time")
    parser.add_argument("--cpu", action="store_true", help="CPU time, for a busy machine")
    options, rows = parser.parse_args(), []
    clock = cpu_of_children if options.cpu else time.perf_counter
    for name, programs in PROGRAMS.items():
        with tempfile.TemporaryDirectory() as cache:
            runs = range(1 + options.repeats)
            first, *later = ([seconds(p, cache, clock) for p in programs] for _ in runs)
        ours, theirs = map(min, zip(*later))
        rows.append(
            {
                "model": name,
                "skts, first run ever (s)": first[0],
                "skts, later (s)": ours,
                "statsforecast, later (s)": theirs,
            }
        )
    print_table(rows)


if __name__ == "__main__":
    main()
