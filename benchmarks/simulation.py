"""The default's regret on simulated series, the worst first. tests/simulator.py defines a regret.

The picture shows the worst: the past, the true 80% range in grey, and the forecast's in orange.
"""

import argparse
from textwrap import fill

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from tests.simulator import simulate

N_WORST = 16


def draw(axes, seed, regret, quantiles):
    case = simulate(seed)
    past, ahead = case.past.to_numpy()[-12 * case.horizon :], np.arange(case.horizon)
    axes.plot(np.arange(-len(past), 0), past, color="black", linewidth=0.6)
    for values, colour in (case.oracle, "grey"), (quantiles, "#d55e00"):
        axes.fill_between(ahead, values[:, 0], values[:, -1], color=colour, alpha=0.3)
        axes.plot(ahead, values[:, values.shape[1] // 2], color=colour, linewidth=1)
    axes.set_title(fill(f"seed {seed}, regret {regret:.1f}: {case}", 60), fontsize=9)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs=2, default=(0, 1000), metavar=("FIRST", "STOP"))
    parser.add_argument("--picture", default="simulation.png")
    options = parser.parse_args()
    rows, forecasts = {}, {}
    for seed in range(*options.seeds):
        case = simulate(seed)
        forecasts[seed] = quantiles = case.quantiles(case.fit_default())
        rows[seed] = case.regret(quantiles), case.naive_regret(), str(case)
    table = pd.DataFrame.from_dict(rows, "index", columns=["default", "naive", "parts"])
    worst = table.nlargest(N_WORST, "default")
    print(table[["default", "naive"]].quantile([0.5, 0.9, 0.99, 1]).round(2), end="\n\n")
    print(worst.round(1).to_string())
    figure = Figure(figsize=(20, 12), layout="constrained")
    for axes, (seed, regret) in zip(
        figure.subplots(4, N_WORST // 4).flat, worst["default"].items()
    ):
        draw(axes, seed, regret, forecasts[seed])
    figure.savefig(options.picture, dpi=90)


if __name__ == "__main__":
    main()
