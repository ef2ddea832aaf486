"""Accuracy and speed of PyramidalExtrapolator.

python -m benchmarks.pyramid [m3] [smooth] [speed] [--every 10]
"""

import argparse

import numpy as np

from benchmarks.competition_data import accuracy, load
from benchmarks.timing import print_table, race
from skts import NaiveForecaster, PyramidalExtrapolator

CRITERIA = ("auto", "xi", "beta", "beta-cubic")
CURVES = {"exp": (np.exp, 0), "sin": (np.sin, 0), "log": (np.log, 1)}


def m3(every):
    """MASE as a multiple of the last value's, one step ahead and over the whole horizon."""
    rows = []
    for kind in ("yearly", "quarterly", "monthly"):
        cases = load("M3", kind, every)
        horizon = len(cases[0].test)
        models = {name: PyramidalExtrapolator(name) for name in CRITERIA}
        forecasts = {
            name: [model.fit(None, case.train).forecast(horizon).to_numpy() for case in cases]
            for name, model in {"last": NaiveForecaster(), **models}.items()
        }
        fallbacks = np.mean([models["auto"].fit(None, case.train).used_fallback_ for case in cases])
        for steps in (1, horizon):
            mase = {n: accuracy(cases, [f[:steps] for f in fs])[1] for n, fs in forecasts.items()}
            row = {"series": f"{len(cases):,} {kind}", "steps": steps}
            row["MASE of the last value"] = mase["last"]
            row |= {name: mase[name] / mase["last"] for name in CRITERIA}
            rows.append(row | {"auto falls back": f"{fallbacks:.0%}"})
    print_table(rows)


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
                errors = [model.fit(None, y[:-1]).forecast(1).iloc[0] - y[-1] for y in samples]
                row[label] = np.abs(errors).mean()
            rows.append(row)
    print_table(rows)


def speed(every):
    """CPU time against the length of the series, and of many origins against a loop."""
    y = np.random.default_rng(0).normal(size=1_000_000).cumsum()
    rivals = {}
    for size in (25, 10_000, 1_000_000):
        model = PyramidalExtrapolator().fit(None, y[:size])
        rivals[f"forecast(1) after {size:,} points"] = lambda model=model: model.forecast(1)
    print_table([{"case": name, "ms": ms} for name, ms in race(rivals).items()])

    origins = np.arange(10_000 // every)

    def at_once():
        model = PyramidalExtrapolator().fit(None, y[:25])
        return model.forecast_origins(origins, 1, y=y[25 : 25 + len(origins)])[:, 0]

    def loop():
        model = PyramidalExtrapolator()
        return [model.fit(None, y[: 25 + origin]).forecast(1).iloc[0] for origin in origins]

    np.testing.assert_allclose(at_once(), loop())
    ms = race({"forecast_origins, ms": at_once, "loop of fit and forecast, ms": loop}, least=1)
    fast, slow = ms.values()
    print_table([{"origins": len(origins), **ms, "ratio": slow / fast}])


def main():
    parts = {part.__name__: part for part in (m3, smooth, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; all by default")
    parser.add_argument("--every", type=int, default=1, help="use every n-th series or origin")
    arguments = parser.parse_args()
    if set(arguments.parts) - set(parts) or arguments.every < 1:
        parser.error(f"the parts are {', '.join(parts)}, and --every is at least 1")
    for name in arguments.parts or parts:
        parts[name](arguments.every)


if __name__ == "__main__":
    main()
