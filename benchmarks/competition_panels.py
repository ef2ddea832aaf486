"""AutoForecaster on each kind of M3, M1 and Tourism series, as one panel.

The series get dates that make them all end together.
"""

import time

import pandas as pd

from benchmarks.competition_data import errors, load
from benchmarks.competitions import KINDS
from benchmarks.timing import print_table
from skts import AutoForecaster

FREQUENCIES = {1: "YS", 4: "QS", 12: "MS"}


def long_frame(cases):
    longest = max(len(case.train) for case in cases)
    times = pd.date_range(end="2000", periods=longest, freq=FREQUENCIES[cases[0].season])
    return pd.concat(
        pd.DataFrame({"id": number, "time": times[-len(case.train) :], "y": case.train})
        for number, case in enumerate(cases)
    )


def run(competition, kind):
    cases = load(competition, kind, 1)
    frame, horizon, start = long_frame(cases), len(cases[0].test), time.process_time()
    model = AutoForecaster(horizon=horizon, series_id="id").fit(frame[["id", "time"]], frame.y)
    forecasts = model.forecast(horizon).unstack().to_numpy()
    seconds = time.process_time() - start
    smape, mase = errors(cases, list(forecasts))
    return {
        "series": f"{competition} {kind}",
        "sMAPE": smape.mean(),
        "MASE": f"{mase.mean():.3f}",
        "worst": mase.max(),
        "CPU s": seconds,
    }


if __name__ == "__main__":
    print_table([run(name, kind) for name, kinds in KINDS.items() for kind in kinds])
