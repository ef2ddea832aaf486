"""Forecast daily COVID-19 cases in Ukraine by pyramidal extrapolation.

python -m benchmarks.studies.pyramid_covid [PATH]

The method and the series are those of Turbal et al., CEUR-WS 2853, paper 29. PATH, a CSV of ISO
dates and daily values, runs the backtests on another series instead.
"""

import argparse

import pandas as pd

from benchmarks.studies.report import print_board
from benchmarks.timing import print_table
from skts import PyramidalExtrapolator, compare
from skts.datasets import load_covid_ukraine

PAPER_USES = 21
"""The values before the paper's first forecast."""
PRINTED = {21: 4675, 22: "no row fits", 23: "skipped", 24: 7081, 25: 9422}
"""The paper's answer, by the number of values used."""
MODELS = {
    "pyramid, default": PyramidalExtrapolator(),
    "pyramid, condition beta": PyramidalExtrapolator("beta"),
    "pyramid, condition beta, cubic": PyramidalExtrapolator("beta-cubic"),
    "pyramid, condition (6)": PyramidalExtrapolator("xi"),
    "plain cubic": PyramidalExtrapolator(row=2),
}


def replay(y):
    """Each day that the paper covers: its answer, ours, and its criterion taken literally."""
    for used, printed in PRINTED.items():
        row = {"day": y.index[used].date(), "actual": y.iloc[used], "paper": printed}
        for name, criterion in {"default": "auto", "least distance": "beta"}.items():
            model = PyramidalExtrapolator(criterion).fit(None, y[:used])
            row[name] = model.forecast(1).iloc[0]
            row[f"{name}: row"] = model.row_ or "fallback"
        yield row | {"last value": y.iloc[used - 1]}


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", nargs="?")
    path = parser.parse_args(argv).path
    if path is None:
        y = load_covid_ukraine()
        print("## The paper's forecasts\n")
        print_table(list(replay(y)))
    else:
        y = pd.read_csv(path, index_col=0).iloc[:, 0]
    boards = {}
    for initial in PAPER_USES, 8:  # After eight values, there is a week for the seasonal baseline.
        boards[initial] = compare(MODELS, None, y, horizon=1, initial=initial)
        title = f"One day ahead, on each of the last {len(y) - initial} days"
        print_board(title, boards[initial], ["mae", "mape"])
    return boards


if __name__ == "__main__":
    main()
