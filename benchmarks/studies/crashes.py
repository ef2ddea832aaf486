"""Rank ARIMA, recurrent networks and kernel methods on counts of airplane crashes.

python -m benchmarks.studies.crashes PATH [--weeks 48] [--seeds 3] [--epochs 100] [--whole-bins]

PATH is the CSV "Airplane Crashes and Fatalities Since 1908". The models are those of Mackarov,
"Time Series Analysis: yesterday, today, tomorrow" (arXiv:2406.06453). --seeds 0 leaves out the
networks, and needs no TensorFlow.

The last 20% of the bins is held out, or 10% at 48 weeks. Each model runs with no transform and with
both arcsins. ARIMA has the paper's two orders, a seasonal one, and those chosen by
``suggest_orders`` and by AIC. The kernels read 3 lags, and are tuned on the task at hand. The
networks read 3 lags or the time index, and each of their figures is the median over the seeds.
"""

import argparse
import warnings
from collections import defaultdict

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MaxAbsScaler
from sklearn.svm import SVR

import skts
from benchmarks.timing import print_table
from skts.diagnostics import stationarity, suggest_orders
from skts.evaluation import forecast_scorer, rolling_scorer
from skts.preprocessing import count_events

HELD_OUT = {24: 0.2, 40: 0.2, 48: 0.1}
"""By the weeks in a bin. The paper's month is four weeks."""
ONE_STEP, MANY_STEPS = TASKS = "one step", "many steps"
KERNELS, NETWORKS, ARIMA, ON_TIME = FAMILIES = "kernels", "networks", "ARIMA", "time-only networks"
SCALES = {
    "no arcsin": MaxAbsScaler(),  # The paper's kernel settings are for values of about 1.
    "arcsin": skts.ArcsinScaler(),
    "unfolded arcsin": skts.ArcsinScaler(unfold=True),
}
N_LAGS, N_FOLDS = 3, 3


class OnTimeAlone(skts.BaseForecaster):
    """Regress the series on the number of the step, as the paper does with its networks."""

    def __init__(self, regressor, freq=None):
        self.regressor = regressor
        self.freq = freq

    def _fit(self, data):
        self.n_steps_ = len(data)
        self.regressor_ = clone(self.regressor).fit(np.arange(len(data))[:, None], data.y)

    def _advance(self, state, data):
        return None

    def _forecast(self, state, data, origins, horizon):
        # All the later steps in order, since a stateful network carries on from its training rows.
        steps = data.start + origins[:, None] + np.arange(horizon)
        later = np.arange(self.n_steps_, steps.max() + 1)
        return self.regressor_.predict(later[:, None])[later.searchsorted(steps)]


def count_crashes(path, weeks, whole_bins=False):
    """The paper's bins, of which the last is cut short by the end of the log."""
    days = pd.to_datetime(pd.read_csv(path, usecols=["Date"])["Date"], format="%m/%d/%Y")
    return count_events(
        days + pd.Timedelta(hours=12),
        f"{weeks}W",
        start=days.min() + pd.Timedelta(days=weeks),
        end=days.max(),
        closed="right",
        keep_partial=not whole_bins,
    )


def folds_after_peak(train):
    """Folds that all train on the peak, since the unfolded arcsin flattens values above it."""
    size = (len(train) - 1 - train.argmax()) // N_FOLDS
    if not size:
        raise ValueError(f"The study needs a series that peaks {N_FOLDS} bins before the hold-out.")
    return TimeSeriesSplit(N_FOLDS, test_size=size)


def kernel_grid(**settings):
    """The paper's four kernels; gamma means nothing to the linear one."""
    curved = {"kernel": ["rbf", "poly", "sigmoid"], "gamma": settings.pop("gamma")}
    return [{"kernel": ["linear"]} | settings, curved | settings]


def classical_models(train):
    """The family, name, model and parameter grid of all but the networks."""
    for order in (1, 0, 8), (1, 1, 8):
        yield ARIMA, f"ARIMA{order}", skts.ARIMARegressor(order), None
    suggested = skts.ARIMARegressor(suggest_orders(train).order)
    yield ARIMA, "ARIMA, suggest_orders", suggested, None
    by_aic = skts.AutoARIMARegressor(criterion="aic", average=False, log=False)
    yield ARIMA, "ARIMA, least AIC", by_aic, None
    seasons = [{"seasonal_order": [(1, 0, 1, season) for season in (2, 4, 7, 12)]}]
    yield ARIMA, "SARIMA", skts.ARIMARegressor((0, 1, 1)), seasons
    yield KERNELS, "KRR", KernelRidge(), kernel_grid(alpha=[0.01, 0.1, 0.4, 1], gamma=[0.34, 1])
    grid = kernel_grid(C=[0.1, 1, 10, 200], gamma=[0.3, 0.47], epsilon=[0.04, 0.21])
    yield KERNELS, "SVR", SVR(), grid


def networks(seeds, epochs):
    """The paper's five networks, once for each seed: plain ones, trained for a fixed time."""
    plain = {"activation": "relu", "linear_path": False, "early_stopping": False, "epochs": epochs}
    for seed in range(seeds):
        settings = plain | {"random_state": seed, "batch_size": 16, "loss": "mse"}
        yield "simple RNN", skts.KerasSimpleRNNRegressor(**settings)
        yield "LSTM", skts.KerasLSTMRegressor(**settings)
        bounded = settings | {"activation": "tanh"}  # With relu, a state that is kept overflows.
        yield "stateful LSTM", skts.KerasLSTMRegressor(stateful=True, **bounded)
        yield "bidirectional LSTM", skts.KerasLSTMRegressor(bidirectional=True, **settings)
        yield "GRU", skts.KerasGRURegressor(**settings)


def on_scale(scale, model):
    lags = [] if isinstance(model, skts.BaseForecaster) else [("lags", skts.LagFeaturizer(N_LAGS))]
    return skts.PipelineForecaster(Pipeline([("scale", SCALES[scale]), *lags, ("model", model)]))


def tuned(forecaster, grid, train, task):
    """A search that sees only the training part, and scores the task that it will be given."""
    grid = [{f"estimator__model__{key}": part[key] for key in part} for part in grid]
    scorer = rolling_scorer("mape") if task == ONE_STEP else forecast_scorer("mape")
    return GridSearchCV(forecaster, grid, cv=folds_after_peak(train), scoring=scorer)


def entrants(train, task, seeds, epochs):
    """Each model's family, name and scale, and the model."""
    on_lags = [(NETWORKS, name, model, None) for name, model in networks(seeds, epochs)]
    for family, name, model, grid in [*classical_models(train), *on_lags]:
        for scale in SCALES:
            forecaster = on_scale(scale, model)
            yield (
                (family, name, scale),
                tuned(forecaster, grid, train, task) if grid else forecaster,
            )
    for name, model in networks(seeds, epochs):
        yield (ON_TIME, f"{name}, time only", "no arcsin"), OnTimeAlone(model)


def run(y, share, task, seeds, epochs):
    """The leaderboard of one task, with each row's family, name and scale; MAPE in percent."""
    initial = int(len(y) * (1 - share))
    labels, models = zip(*entrants(y[:initial], task, seeds, epochs))
    about = pd.DataFrame(labels, columns=["family", "name", "scale"]).rename(index=str)
    horizon = 1 if task == ONE_STEP else len(y) - initial
    with warnings.catch_warnings():
        # A polynomial kernel can explode when fed its own forecasts. The search passes over it.
        warnings.filterwarnings("ignore", "(?s)Scoring failed.*is not finite at step")
        warnings.filterwarnings("ignore", "One or more of the test scores are non-finite")
        warnings.filterwarnings("ignore", category=RuntimeWarning, module="sklearn.model_selection")
        warnings.filterwarnings("ignore", "Singular matrix")  # The sigmoid kernel is indefinite.
        board = skts.compare(
            dict(zip(about.index, models)), None, y, horizon=horizon, initial=initial, metric="mape"
        )
    about.loc["naive"] = "naive", "naive", "no arcsin"
    return about.join(board).assign(mape=100 * board["mape"], task=task)


def report_sampling(results):
    """Every model on every scale. A network's figure is the median over its seeds."""
    rows = defaultdict(lambda: {f"{task}, {scale}": "" for task in TASKS for scale in SCALES})
    for (name, task, scale), runs in results.groupby(["name", "task", "scale"], sort=False):
        mark = "*" if runs["significant"].mean() > 0.5 else ""
        failed = (runs["status"] == "failed").any()
        rows[name][f"{task}, {scale}"] = "failed" if failed else f"{runs.mape.median():.1f}{mark}"
    print_table([{"MAPE, %": name} | row for name, row in rows.items()])
    for row in results[results["status"] == "failed"].itertuples():
        print(f"{row.name}, {row.scale}, {row.task}: {row.error}\n")


def family_scores(results, how):
    """The median or least MAPE among each family's models and scales, by sampling and task."""
    keys = ["weeks", "task", "family"]
    models = results.groupby([*keys, "name", "scale"])["mape"].median()
    return models.groupby(keys).agg(how).unstack()


def ranking(scores):
    return " < ".join(scores.dropna().sort_values().index)


def report_families(results):
    """Rank the families with the tasks that the paper gave them, and then on equal terms."""
    for how, title in ("median", "median model"), ("min", "best model, in hindsight"):
        scores = family_scores(results, how).reindex(columns=["naive", *FAMILIES])
        print(f"## MAPE of each family's {title}\n")
        rows = []
        for weeks in results["weeks"].unique():
            one, many = (scores.loc[weeks, task].drop(ON_TIME) for task in TASKS)
            mixed = many.copy()
            mixed[KERNELS], mixed[NETWORKS] = one[KERNELS], scores.loc[(weeks, MANY_STEPS), ON_TIME]
            mixed["naive"] = np.nan
            for task, row in {"the paper's": mixed, ONE_STEP: one, MANY_STEPS: many}.items():
                cells = {
                    name: "" if np.isnan(mape) else f"{mape:.1f}" for name, mape in row.items()
                }
                order = ranking(row.drop("naive"))
                rows.append({"weeks": weeks, "task": task} | cells | {"order": order})
        print_table(rows)
    tested = results[(results["task"] == ONE_STEP) & (results["status"] == "ok")]
    leads = tested["significant"].sum()
    print(f"One step ahead, {leads} of {len(tested)} fits lead the naive forecast at the 5% level.")


def report_stationarity(y, share):
    parts = {"training part": y[: int(len(y) * (1 - share))], "first difference": y.diff()}
    for name, part in parts.items():
        report = stationarity(part)
        adf = report.tests.loc["ADF"]
        print(f"{name}: ADF {adf.statistic:.6f}, p {adf.p_value:.6g}. {report.verdict}\n")


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path")
    parser.add_argument("--weeks", type=int, nargs="+", choices=HELD_OUT, default=list(HELD_OUT))
    parser.add_argument("--seeds", type=int, default=3, help="the fits of each network")
    parser.add_argument("--epochs", type=int, default=100)
    parser.add_argument("--whole-bins", action="store_true", help="drop the partial last bin")
    arguments = parser.parse_args(argv)
    results = []
    for weeks in dict.fromkeys(arguments.weeks):
        y, share = count_crashes(arguments.path, weeks, arguments.whole_bins), HELD_OUT[weeks]
        print(f"## {len(y)} bins of {weeks} weeks, {share:.0%} held out\n")
        report_stationarity(y, share)
        boards = [run(y, share, task, arguments.seeds, arguments.epochs) for task in TASKS]
        results.append(pd.concat(boards).assign(weeks=weeks))
        report_sampling(results[-1])
    report_families(results := pd.concat(results))
    return results


if __name__ == "__main__":
    main()
