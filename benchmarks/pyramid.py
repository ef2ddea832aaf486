"""The accuracy of PyramidalExtrapolator, on the noisy series of M3 and on smooth curves."""

import argparse

import numpy as np

from benchmarks.competition_data import errors, load
from benchmarks.timing import print_table
from skts import NaiveForecaster, PyramidalExtrapolator

CRITERIA = ("auto", "xi", "beta", "beta-cubic")
CURVES = {"exp": (np.exp, 0), "sin": (np.sin, 0), "log": (np.log, 1)}


def m3(every):
    """MASE one step ahead, as a multiple of the last value's."""
    cases = load("M3", every=every)

    def mase(model):
        forecasts = [model.fit(None, case.train).forecast(1).to_numpy() for case in cases]
        return errors(cases, forecasts)[1].mean()

    last = mase(NaiveForecaster())
    print(f"M3: {len(cases):,} series\n")
    print_table([{name: mase(PyramidalExtrapolator(name)) / last for name in CRITERIA}])


def smooth(every):
    """One-step MAE on curves sampled 0.1 apart, from 60 starting points."""
    rows = []
    for name, (curve, first) in CURVES.items():
        for size in (7, 12, 24):
            samples = curve(first + 0.1 * (np.arange(0, 60, every)[:, None] + np.arange(size + 1)))
            row = {"curve": name, "points": size}
            for label, model in {
                "last value": NaiveForecaster(),
                "plain cubic": PyramidalExtrapolator(row=2),
                "auto": PyramidalExtrapolator(),
            }.items():
                misses = [model.fit(None, y[:-1]).forecast(1).iloc[0] - y[-1] for y in samples]
                row[label] = np.abs(misses).mean()
            rows.append(row)
    print_table(rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--every", type=int, default=1, help="use every n-th series")
    every = parser.parse_args().every
    m3(every)
    smooth(every)
