"""The automatic forecasters on the M3, M1 and Tourism series, beside statsforecast's.

    python -m benchmarks.competitions M3 monthly
    python -m benchmarks.competitions all --every 20 --models ets theta

Each time is for a fit and a point forecast of one series. Ours and the peer's take turns on each
series, so that a busy machine slows both alike. Intervals are computed outside the timing.
Each measure gets a table, with a row for each kind of series and a column for each model.
"""

import argparse
import time
import warnings
from functools import partial

import numpy as np
import pandas as pd

from benchmarks.competition_data import errors, load
from benchmarks.timing import print_table
from skts import AutoARIMARegressor, AutoForecaster, ETSForecaster, ThetaForecaster
from skts.evaluation import interval_coverage

KINDS = {
    "M3": ["yearly", "quarterly", "monthly", "other"],
    "M1": ["yearly", "quarterly", "monthly"],
    "Tourism": ["yearly", "quarterly", "monthly"],
}
MODELS = {
    "auto": (AutoForecaster, ["AutoARIMA", "AutoETS", "AutoTheta"]),
    "arima": (AutoARIMARegressor, ["AutoARIMA"]),
    "ets": (ETSForecaster, ["AutoETS"]),
    "theta": (ThetaForecaster, ["AutoTheta"]),
}
"""Each of ours, and the peer's models whose summed time it is held against."""


def ours(kind, case):
    """The forecast, and a function that gives its 90% interval."""
    model, horizon = kind(case.season).fit(None, case.train), len(case.test)
    return model.forecast(horizon), lambda: model.forecast_interval(horizon).to_numpy()[:, 1:]


def peer(name, case):
    """The same from statsforecast."""
    from statsforecast import models

    model, horizon = getattr(models, name)(season_length=case.season), len(case.test)

    def interval():
        ends = model.predict(horizon, level=[90])
        return np.column_stack([ends["lo-90"], ends["hi-90"]])

    return model.fit(case.train).predict(horizon)["mean"], interval


def attempt(run, case):
    """The CPU seconds, the forecast and the interval; None for what failed."""
    start, seconds, forecast, bounds = time.process_time(), None, None, None
    try:
        forecast, interval = run(case)
        seconds = time.process_time() - start
        bounds = interval()
    except Exception:
        seconds = seconds or time.process_time() - start
    return seconds, *(
        x if x is not None and np.isfinite(x).all() else None for x in (forecast, bounds)
    )


def summary(cases, results):
    """A failed forecast is scored as the last value, and a failed interval as a miss."""
    forecasts, coverages = [], []
    for case, (_, forecast, bounds) in zip(cases, results):
        last = np.full(len(case.test), case.train[-1])
        forecasts.append(last if forecast is None else np.asarray(forecast))
        coverages.append(0.0 if bounds is None else interval_coverage(case.test, bounds))
    smape, mase = errors(cases, forecasts)
    return {
        "MASE": f"{mase.mean():.3f}",
        "sMAPE": f"{smape.mean():.2f}",
        "99th percentile": f"{np.quantile(mase, 0.99):.2f}",
        "worst": f"{mase.max():.2f} ({cases[mase.argmax()].name})",
        "90% coverage": f"{100 * np.mean(coverages):.1f}",
        "failures": sum(any(part is None for part in result) for result in results),
        "CPU ms": 1000 * float(np.mean([seconds for seconds, *_ in results])),
    }


def compete(cases, chosen, peers):
    """For each series, each model's result by name."""
    rivals = {key: partial(ours, MODELS[key][0]) for key in chosen}
    rivals |= {name: partial(peer, name) for name in peers}
    for run in rivals.values():  # Load compiled code.
        attempt(run, cases[0])
    return [{name: attempt(run, case) for name, run in rivals.items()} for case in cases]


def measures(cases, outcomes):
    """For each model, its summary. Ours also get their lead in time, if the peer ran."""
    models = {name: summary(cases, [each[name] for each in outcomes]) for name in outcomes[0]}
    for name, (_, peers) in MODELS.items():
        if {name, *peers} <= set(models):
            slow = sum(models[peer]["CPU ms"] for peer in peers)
            models[name]["times faster"] = slow / models[name]["CPU ms"]
    return pd.DataFrame(models)


def report(tables):
    """From a table for each kind of series, print a table for each measure."""
    for measure, table in pd.concat(tables, names=["series", None]).groupby(level=1, sort=False):
        print(f"{measure}\n")
        print_table(table.droplevel(1).dropna(axis=1).reset_index().to_dict("records"))


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("competition", nargs="?", default="M3", choices=[*KINDS, "all"])
    parser.add_argument("kind", nargs="?", default="all", choices=[*KINDS["M3"], "all"])
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take every Nth series")
    parser.add_argument("--models", nargs="+", default=list(MODELS), choices=MODELS)
    parser.add_argument("--no-peer", action="store_true", help="leave out statsforecast")
    options = parser.parse_args()
    sets = [
        (competition, kind)
        for competition, kinds in KINDS.items()
        for kind in kinds
        if options.competition in (competition, "all") and options.kind in (kind, "all")
    ]
    if not sets or options.every < 1:
        parser.error("that selects no series")
    wanted = [name for key in options.models for name in MODELS[key][1]]
    peers = [] if options.no_peer else list(dict.fromkeys(wanted))
    if peers:
        import statsforecast.models  # noqa: F401  A missing peer is an error, not a failed forecast.
    warnings.filterwarnings("ignore", module="statsforecast|statsmodels|scipy|numpy")
    tables = {}
    for competition in dict(sets):
        all_cases, all_outcomes = [], []
        for kind in (kind for name, kind in sets if name == competition):
            cases = load(competition, kind, options.every)
            outcomes = compete(cases, options.models, peers)
            tables[f"{competition} {kind}"] = measures(cases, outcomes)
            all_cases += cases
            all_outcomes += outcomes
        if options.kind == "all":
            tables[f"{competition}, all"] = measures(all_cases, all_outcomes)
    report(tables)


if __name__ == "__main__":
    main()
