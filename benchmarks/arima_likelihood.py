"""How often a fit ends below the best likelihood that any peer finds, scored by one referee.

The starting points of skts were chosen on M3, so M1 is the fair report.
"""

import argparse
import warnings

import numpy as np

from benchmarks.arima_peers import NO_SEASON, PEERS, fit_skts, label, referee
from benchmarks.competition_data import load
from benchmarks.timing import print_table

MARGIN = 0.1
PLAIN = [(1, 1, 1), (2, 1, 2), (1, 0, 1), (2, 0, 2), (3, 1, 1), (0, 1, 3), (0, 2, 2), (1, 1, 2)]
SEASONAL = [
    ((0, 1, 1), (0, 1, 1)),
    ((2, 1, 1), (1, 1, 1)),
    ((1, 0, 1), (1, 1, 1)),
    ((1, 1, 1), (1, 0, 1)),
]


def jobs(competition, every):
    """Each series with one order, taken in turn from those that its length allows."""
    for number, case in enumerate(load(competition, every=every)):
        orders = [(order, NO_SEASON) for order in PLAIN]
        if case.season > 1 and len(case.train) >= 4 * case.season + 4:
            orders += [(order, (*seasonal, case.season)) for order, seasonal in SEASONAL] * 2
        yield case.train, *orders[number % len(orders)]


def score(fit, *job):
    """The referee's log-likelihood for a rival's fit; minus infinity if the fit fails."""
    try:
        return referee(*job, fit(*job)())
    except Exception:
        return -np.inf


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--competition", default="M1", choices=["M1", "M3", "Tourism"])
    parser.add_argument("--every", type=int, default=1, help="use every n-th series")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    rivals, cases = {"skts": fit_skts, **PEERS}, list(jobs(options.competition, options.every))
    scores = np.array([[score(fit, *job) for fit in rivals.values()] for job in cases])
    best_peer = scores[:, 1:].max(axis=1, keepdims=True)
    labels = np.array([label(*job[1:]) for job in cases])
    groups = {name: labels == name for name in sorted(set(labels))} | {"all": labels != ""}
    print(f"{options.competition}: % of fits more than {MARGIN} below the best peer\n")
    print_table(
        [
            {"order": name, "fits": rows.sum()}
            | dict(zip(rivals, 100 * (scores < best_peer - MARGIN)[rows].mean(axis=0)))
            for name, rows in groups.items()
        ]
    )
    print(f"skts is above every peer in {np.mean(scores[:, :1] > best_peer + MARGIN):.1%} of fits.")


if __name__ == "__main__":
    main()
