"""The jobs of ``python -m benchmarks``, named as in docs/accuracy.md and docs/speed.md."""

from typing import NamedTuple


class Script(NamedTuple):
    """A module with its arguments, and the arguments to add for the smallest run."""

    command: str
    quick: str

    def arguments(self, data, is_quick):
        words = f"benchmarks.{self.command} {self.quick if is_quick else ''}".split()
        return [word.replace("DATA", str(data)) for word in words]


class Job:
    """What is measured, its rough duration on one core, and the scripts that do it."""

    def __init__(self, what, minutes, *scripts):
        self.what, self.minutes, self.scripts = what, minutes, scripts


SUITES = "standard", "everyday", "wide"
_TIMED_TASKS = (
    "hospital nn5_daily us_births_daily us_births_weekly saugeen_weekly epf_be epf_de "
    "tourism_quarterly"
)
"""The standard tasks that Chronos-2 finishes in under a minute on one core."""

JOBS = {
    # docs/accuracy.md
    "standard": Job(
        "the default on thirteen standard tasks",
        8,
        Script("suite DATA/suite", "--tasks hospital --series 5"),
    ),
    "everyday": Job(
        "the default, the structural model and Prophet on daily business series",
        2,
        Script("everyday DATA/everyday", "--every 60"),
    ),
    "wide": Job(
        "the default from minutes to quarters", 3, Script("wide DATA/wide", "--tasks ecdc_ili")
    ),
    "competitions": Job(
        "the automatic models on M3, M1 and Tourism",
        6,
        Script("competitions all --no-peer", "--every 200"),
    ),
    "competitions-peer": Job(
        "the same beside statsforecast, whose figures do not depend on skts",
        70,
        Script("competitions all", "--every 2000 --models ets theta"),
    ),
    "demand": Job(
        "the default on M5's California",
        4,
        Script("retail DATA --only skts", "--items 20 --back 0"),
    ),
    "demand-peer": Job(
        "mlforecast on the same, which does not depend on skts",
        7,
        Script("retail DATA --only mlforecast", "--items 20 --back 28"),
    ),
    "seasons": Job(
        "MSTL on hourly data, beside statsforecast's",
        3,
        Script("seasons DATA", "--every 100 --origins 1"),
    ),
    "hierarchy": Job(
        "the errors of reconciliation, and its speed",
        0.5,
        Script("hierarchy DATA/tourism_regions.parquet", ""),
    ),
    "networks": Job(
        "the LSTM beside ridge regression, and beside one written by hand",
        6,
        Script("networks_accuracy DATA", "--quick"),
        Script("two_targets DATA/AirQualityUCI.csv", "--rows 1500"),
    ),
    "conformal": Job("the coverage of conformal intervals", 2, Script("conformal", "--every 200")),
    "likelihood": Job(
        "how often ARIMA's fit misses the best likelihood",
        3,
        Script("arima likelihood", "--every 200"),
    ),
    "pyramid": Job("the pyramid on noisy and on smooth data", 0.5, Script("pyramid", "--every 50")),
    "nights": Job(
        "a year of nightly updates, for docs/production.md",
        4,
        Script("nights DATA --weeks 13", "--model ets --weeks 100"),
    ),
    # docs/speed.md
    "chronos": Job(
        "the default's time beside that of Chronos-2",
        4,
        *(
            Script(
                f"suite DATA/suite --model {model} --tasks {_TIMED_TASKS}",
                "--tasks hospital --series 2",
            )
            for model in ("AutoForecaster", "ChronosForecaster")
        ),
    ),
    "structural": Job(
        "the structural model beside Prophet",
        0.5,
        Script("structural --series 10000", "--series 100"),
    ),
    "scale": Job(
        "the default on 100,000 series", 2.5, Script("scale auto --series 100000", "--series 30")
    ),
    "short-series": Job(
        "the automatic models' time beside statsforecast's",
        2,
        Script("competitions M3 yearly --every 10", "--every 400"),
        Script("competitions M3 monthly --every 10", "--every 1000"),
        Script("competitions M1 monthly --every 10 --models arima", "--every 1000"),
    ),
    "each-series": Job(
        "a model for each of 10,000 series", 2, Script("panels each --series 10000", "--series 10")
    ),
    "global": Job(
        "a global model beside mlforecast",
        1.5,
        Script("panels global --series 10000", "--series 50"),
    ),
    "arima": Job(
        "ARIMA of a given order beside five peers", 1.5, Script("arima speed", "--every 16")
    ),
    "lag-models": Job("lag models and lag tables", 1, Script("lag_models", "--quick")),
    "var": Job("VAR beside statsmodels'", 0.5, Script("var DATA/wide/fred_qd.parquet", "")),
    "components": Job("the cost of explaining a forecast", 2, Script("components", "20 ETS")),
    "backtests": Job("backtests beside the peers'", 0.5, Script("backtests", "--origins 8")),
    "network-speed": Job(
        "the LSTM's time and memory beside plain scikeras",
        7,
        Script("networks", "--quick fit forecast"),
    ),
    "new-process": Job(
        "the first run, and later ones", 2.5, Script("cold_start --cpu", "--repeats 1")
    ),
    "sizes": Job(
        "every forecaster at three sizes, and every function",
        6,
        Script("everything --only forecasters", "--sizes 100"),
        Script("everything --only rest --sizes 10000", "--sizes 100"),
    ),
    "cluster": Job("8 GB of data on two small workers", 5, Script("scale cluster", "--times 0.03")),
    "limits": Job("memory at the largest sizes allowed", 5, Script("scale limits", "--only gap")),
}
