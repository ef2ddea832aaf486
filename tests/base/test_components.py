"""On simulated data, the components of a forecast match the truth."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeRegressor

import skts
from skts import BaseForecaster, Differencer, LagFeaturizer, PipelineForecaster

N, H = 400, 14
DAYS = pd.date_range("2023-01-02", periods=N + H, name="day")
RNG = np.random.default_rng(0)
NOISE = RNG.normal(0, 0.5, N + H)
X = pd.DataFrame({"offer": 1.0 * (RNG.random(N + H) < 0.2), "heat": RNG.normal(15, 4, N + H)}, DAYS)
TRUTH = pd.DataFrame(
    {
        "level": 100.0,
        "season_7": np.resize([-6, -4, -2, 0, 2, 12, -2], N + H),
        "offer": 30 * X["offer"],
        "heat": 2 * (X["heat"] - X["heat"][:N].mean()),
    }
)
DRIVEN = ["level", "offer", "heat"]
ARIMA = skts.ARIMARegressor((1, 0, 0))


def lags(*steps):
    return PipelineForecaster(make_pipeline(*steps, LagFeaturizer(2), LinearRegression()))


MODELS = {
    "ETS": (skts.ETSForecaster(), ["level", "season_7"]),
    "Theta": (skts.ThetaForecaster(), ["level", "season_7"]),
    "MSTL": (skts.MSTLForecaster(), list(TRUTH)),
    "Structural": (skts.StructuralForecaster(7, bounds=(0, 200)), list(TRUTH)),
    "Auto": (skts.AutoForecaster(7), list(TRUTH)),
    "ARIMA": (ARIMA, DRIVEN),
    "AutoARIMA": (skts.AutoARIMARegressor(season_length=1, max_p=1, max_q=1, log=True), DRIVEN),
    "Pipeline": (lags(), DRIVEN),
    "Differences": (lags(Differencer()), DRIVEN),
    "Bare": (make_pipeline(Differencer(), skts.ARIMARegressor((0, 0, 1))), DRIVEN),
    "Boosted": (skts.BoostedForecaster(horizon=H, random_state=0), DRIVEN),
    "Naive": (skts.NaiveForecaster("seasonal"), list(TRUTH)[:2]),
    "SARIMA": (skts.ARIMARegressor((0, 0, 0), (0, 1, 1, 7)), list(TRUTH)),
    "AutoSARIMA": (skts.AutoARIMARegressor(max_p=1, max_q=1, max_P=1, max_Q=1), list(TRUTH)),
    "VAR": (skts.VARRegressor(), list(TRUTH)[:2]),
    "Seasonal lags": (lags(Differencer(7)), list(TRUTH)),
    "Ensemble": (skts.EnsembleForecaster([("arima", ARIMA), ("lags", lags())]), DRIVEN),
    "Conformal": (skts.ConformalForecaster(ARIMA, n_fits=1), DRIVEN),
}


@pytest.mark.parametrize("name", MODELS)
def test_each_part_matches_the_truth(name):
    model, truth = clone(MODELS[name][0]), TRUTH[MODELS[name][1]]
    y = (truth.sum(axis=1) + NOISE).rename("y")
    known = X if "offer" in truth else X[[]]
    if name == "Bare":
        model = model.fit(known.assign(y=y)[:N], y[:N])[-1]
    else:
        model.fit(known[:N], y[:N])
    ahead, rows = model.forecast_components(H, known[N:]), model.predict_components(known[300:])
    assert list(ahead) == list(rows) and list(ahead)[:1] == ["level"] and set(truth) <= set(ahead)
    truth = truth.reindex(columns=ahead.columns, fill_value=0)
    assert_allclose(ahead, rows[-H:], atol=1e-6)
    assert_allclose(rows.sum(axis=1), model.predict(known[300:]), rtol=1e-6)
    assert (rows - truth[300:]).abs().mean().max() < 1


def test_a_covariate_acts_through_later_lags_in_the_units_of_y():
    logs = np.zeros(N)
    for t in range(1, N):
        logs[t] = 0.5 * logs[t - 1] + 0.4 * X["offer"].iloc[t] + NOISE[t] / 1000
    model = lags(FunctionTransformer(np.log, np.exp)).fit(X[["offer"]][:N], 100 * np.exp(logs))
    parts = model.forecast_components(4, pd.DataFrame({"offer": [0, 1, 0, 0]}, DAYS[N : N + 4]))
    assert_allclose(parts["offer"] / parts["level"], np.expm1([0, 0.4, 0.2, 0.1]), atol=0.005)


@pytest.mark.parametrize("horizon", [1, 5, 200])
@pytest.mark.parametrize("is_dated", [True, False])
def test_the_seasons_of_a_pipeline_at_any_horizon(horizon, is_dated):
    t = np.arange(700 + horizon)
    week = np.array([3, -1, 0, 4, -6, 2, -2]).repeat(24) * is_dated
    day, level = 5 * np.sin(2 * np.pi * t / 24), 100 + t / 10
    y = pd.Series(level + day + week[t % 168], pd.date_range("2024", periods=len(t), freq="h"))
    model = lags(Differencer(168 if is_dated else [1, 24]))
    parts = model.fit(None, y[:700] if is_dated else y.values[:700]).forecast_components(horizon)
    assert list(parts) == ["level", "season_24", "season_168"][: 2 + is_dated]
    assert_allclose(parts["level"], level[700:], atol=1e-6)
    assert_allclose(parts.sum(axis=1), y[700:], atol=1e-6)
    assert is_dated or np.allclose(parts["season_24"], day[700:], atol=1e-6)


def test_calendar_features_have_a_part_in_each_series():
    y = pd.concat(
        {n: 100 + n * TRUTH["season_7"][:N] + NOISE[:N] / 5 for n in (1, 2)}, names=["shop"]
    )
    trees = make_pipeline(LagFeaturizer(2), DecisionTreeRegressor(min_samples_leaf=20))
    model = PipelineForecaster(trees, covariates=skts.CalendarFeaturizer(), series_id="shop")
    parts = model.fit(None, y).forecast_components(3).loc[2]
    assert list(parts) == ["level", "calendar"]
    assert_allclose(parts, np.column_stack([[100] * 3, 2 * TRUTH["season_7"][N:][:3]]), atol=0.5)


class Product(BaseForecaster):
    """A user's own model, whose covariates interact."""

    _uses_covariates = True

    def __init__(self, freq=None):
        self.freq = freq

    @property
    def _needs(self):
        return super()._needs._replace(categories=True)

    def _fit(self, data):
        return 0

    def _forecast(self, state, data, origins, horizon):
        return 10 * (1 + data.X[origins[:, None] + np.arange(horizon)]).prod(axis=2)


def test_an_interaction_is_shared_by_the_sizes_of_the_changes():
    kind = pd.Categorical(list("abbbcbcb"))
    known = pd.DataFrame({"flag": [0, 0, 0, 1, 0, 1, 1, 0], "kind": kind}, DAYS[:8])
    parts = Product().fit(known[:5], [3, 1, 4, 1, 5]).forecast_components(3, known[5:])
    # Both together add 40, while the forecast would fall by 30 or by 20 without one of them.
    assert_allclose(parts, [[20, 20, 0], [20, 24, 16], [20, 0, 0]])


@pytest.mark.parametrize("model", [ARIMA, lags()], ids=["batched", "alone"])
def test_each_series_has_its_own_parts_and_usual_values(model):
    y = TRUTH[DRIVEN].sum(axis=1) + NOISE
    shops = {"b": (X + np.array([0, 50]), 3 * y), "a": (X, y)}
    Xs, ys = (pd.concat({k: x[at] for k, x in shops.items()}, names=["shop"]) for at in (0, 1))
    past = Xs.index.get_level_values("day") < DAYS[N]
    together = skts.PerSeriesForecaster(model, "shop").fit(Xs[past], ys[past])
    parts = together.forecast_components(H, Xs[~past])
    assert_allclose(parts.loc["a"], TRUTH[DRIVEN][N:], atol=0.5)
    assert_allclose(parts.loc["b"], 3 * parts.loc["a"], atol=1e-3)
    assert_allclose(together.forecast_components(H, Xs[~past], series=["b"]), parts.loc["b"])


@pytest.mark.parametrize("method", ["mint", "top_down", "bottom_up"])
def test_the_parts_of_a_hierarchy_add_up_both_ways(method):
    shops = {n: 100 + n * TRUTH["season_7"] + np.roll(NOISE, n) for n in (1, 2)}
    model = skts.HierarchicalForecaster(skts.ETSForecaster(), [[]], series_id="shop", method=method)
    parts = model.fit(None, pd.concat(shops, names=["shop"])).forecast_components(7)
    assert_allclose(parts.sum(axis=1), model.forecast(7))
    assert_allclose(parts.loc["all"], parts.loc[1] + parts.loc[2])
    assert_allclose(parts.loc[2, "season_7"], 2 * TRUTH["season_7"][1:8], atol=1)
    rows = pd.DataFrame({"shop": [2, 1], "day": DAYS[[300, 0]]})
    assert_allclose(model.predict_components(rows).sum(axis=1), model.predict(rows))


def test_two_multiplicative_seasons():
    t = np.arange(24 * 7 * 7)
    day, week = 0.2 * np.sin(2 * np.pi * t / 24), 0.1 * np.sin(2 * np.pi * t / 168)
    level = 100 * np.exp(t / 1500)
    y = level * np.exp(day + week + np.resize(NOISE, len(t)) / 100)
    parts = skts.MSTLForecaster(season_length=[24, 168]).fit(None, y[:-48]).forecast_components(48)
    assert_allclose(parts["season_24"], (level * day)[-48:], atol=6)
    assert_allclose(parts["season_168"], (level * week)[-48:], atol=6)
