"""ARIMA of a given order beside five peers: the time of a fit, and the likelihood that it finds.

The starting points of skts were chosen on M3, so the likelihood is judged on M1.
"""

import argparse
import warnings
from functools import partial

import numpy as np
from scipy.signal import lfilter
from scipy.stats import gmean
from statsforecast.utils import AirPassengers

from benchmarks.arima_peers import NO_SEASON, PEERS, fit_skts, label, referee
from benchmarks.competition_data import load
from benchmarks.timing import print_table, race
from skts.datasets import load_co2, load_sunspots

LONGEST_REFEREED = 3000
"""The referee builds the whole covariance matrix."""
RIVALS = {"skts": fit_skts, **PEERS}
MARGIN = 0.1
PLAIN = [(1, 1, 1), (2, 1, 2), (1, 0, 1), (2, 0, 2), (3, 1, 1), (0, 1, 3), (0, 2, 2), (1, 1, 2)]
SEASONAL = [
    ((0, 1, 1), (0, 1, 1)),
    ((2, 1, 1), (1, 1, 1)),
    ((1, 0, 1), (1, 1, 1)),
    ((1, 1, 1), (1, 0, 1)),
]


def simulate(n, ar, ma, d=0, season=0, seasonal_ar=0.0, seasonal_ma=0.0):
    """An ARIMA series; with a season, it has one seasonal difference."""
    ar, ma = [1, *-np.array(ar)], [1, *ma]
    for _ in range(d):
        ar = np.convolve(ar, [1, -1])
    if season:
        gap = [0] * (season - 1)
        ar = np.convolve(np.convolve(ar, [1, *gap, -seasonal_ar]), [1, *gap, -1])
        ma = np.convolve(ma, [1, *gap, seasonal_ma])
    return lfilter(ma, ar, np.random.default_rng(n).normal(size=2 * n))[n:]


def standard_cases():
    """The cases on which skts was profiled."""
    long = simulate(10_000, [0.5, -0.3], [0.4, 0.2], d=1)
    hourly = simulate(2000, [0.7], [0.3], season=24, seasonal_ar=0.3, seasonal_ma=-0.6)
    return [
        ("airline", AirPassengers, (1, 1, 1), NO_SEASON),
        ("airline", AirPassengers, (2, 1, 2), NO_SEASON),
        ("airline", AirPassengers, (0, 1, 1), (0, 1, 1, 12)),
        ("airline", AirPassengers, (2, 1, 1), (1, 1, 1, 12)),
        ("simulated", long, (2, 1, 2), NO_SEASON),
        ("simulated", hourly, (1, 0, 1), (1, 1, 1, 24)),
    ]


def other_cases():
    """Cases that played no part in its design, but for that of 90 points."""
    co2, sunspots = load_co2().to_numpy(), load_sunspots().to_numpy()
    yearly, quarterly = (load("Tourism", kind)[100].train for kind in ("yearly", "quarterly"))
    weekly = simulate(520, [0.6], [], season=52, seasonal_ma=-0.5)
    daily = simulate(1500, [0.4, 0.2], [-0.3], season=7, seasonal_ma=-0.8)
    return [
        ("sunspots", sunspots, (2, 0, 0), NO_SEASON),
        ("sunspots", sunspots, (9, 0, 0), NO_SEASON),
        ("sunspots", sunspots, (3, 0, 3), NO_SEASON),
        ("CO2", co2, (1, 1, 1), (0, 1, 1, 12)),
        ("CO2", co2, (1, 1, 8), NO_SEASON),
        ("Tourism, yearly", yearly, (0, 1, 1), NO_SEASON),
        ("Tourism, quarterly", quarterly, (1, 0, 0), (0, 1, 1, 4)),
        ("simulated", simulate(90, [0.5], [0.3], d=1), (1, 1, 1), NO_SEASON),
        ("simulated", daily, (2, 0, 1), (0, 1, 1, 7)),
        ("simulated", weekly, (1, 0, 0), (0, 1, 1, 52)),
    ]


def measure(name, y, order, seasonal):
    """One row: the times in ms, and how far the likelihood of skts is above the best peer's."""
    y, found = np.array(y, float), {}

    def run(rival, fit):
        found[rival] = fit(y, order, seasonal)

    times = race({rival: partial(run, rival, fit) for rival, fit in RIVALS.items()})
    lead = ""
    if len(y) <= LONGEST_REFEREED:
        ours, *theirs = (referee(y, order, seasonal, read()) for read in found.values())
        lead = f"{ours - max(theirs):+.2f}"
    ratio = min(times[peer] for peer in PEERS) / times["skts"]
    case = {"series": name, "n": len(y), "order": label(order, seasonal)}
    return case | times | {"times faster": ratio, "likelihood lead": lead}


def speed(every):
    print_table(rows := [measure(*case) for case in (standard_cases() + other_cases())[::every]])
    ratios = [row["times faster"] for row in rows]
    print(f"Times faster: {gmean(ratios):.3g} in geometric mean, and at least {min(ratios):.3g}")


def competition_fits(every):
    """Each series of M1 with one order, taken in turn from those that its length allows."""
    for number, case in enumerate(load("M1", every=every)):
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


def likelihood(every):
    jobs = list(competition_fits(every))
    scores = np.array([[score(fit, *job) for fit in RIVALS.values()] for job in jobs])
    is_short = scores < scores[:, 1:].max(axis=1, keepdims=True) - MARGIN
    print(f"Percent of {len(jobs):,} fits more than {MARGIN} below the best peer's likelihood\n")
    print_table([dict(zip(RIVALS, 100 * is_short.mean(axis=0)))])


if __name__ == "__main__":
    parts = {"speed": speed, "likelihood": likelihood}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", default="speed", choices=parts)
    parser.add_argument("--every", type=int, default=1, help="use every n-th case")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    parts[options.part](options.every)
