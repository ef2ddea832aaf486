"""Covariates, known in advance or past, in pipelines with series steps."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

from skts import (
    ArcsinScaler,
    ARIMARegressor,
    Differencer,
    LagFeaturizer,
    MovingAverageDetrender,
    PipelineForecaster,
)
from tests.pipeline.tables import long_frame, wave

DAYS = pd.date_range("2021", periods=616)
RNG = np.random.default_rng(0)
OFFER = pd.DataFrame({"offer": (RNG.random(600) < 0.15) * 1.0}, DAYS[:600])
NOISE = RNG.normal(size=600)
NO_OFFER = pd.DataFrame({"offer": 0.0}, DAYS[600:])
ONE_OFFER = NO_OFFER.assign(offer=np.eye(16)[0])
LOG = FunctionTransformer(np.log, np.exp)
LAST = {
    "arima": [ARIMARegressor((0, 0, 1))],
    "ridge": [LagFeaturizer(14), Ridge()],
    "trees": [LagFeaturizer(7), HistGradientBoostingRegressor(max_iter=10)],
}


def model_of(*steps, **options):
    return PipelineForecaster(clone(make_pipeline(*steps)), **options)


def effect(model):
    return model.forecast(16, ONE_OFFER) - model.forecast(16, NO_OFFER)


@pytest.mark.parametrize("last", LAST)
@pytest.mark.parametrize("errors", [NOISE, NOISE.cumsum()], ids=["noise", "walk"])
@pytest.mark.parametrize(
    "steps",
    [
        [Differencer()],
        [Differencer(7), ArcsinScaler()],
        [StandardScaler(), Differencer([1, 7])],
        [MovingAverageDetrender()],
    ],
)
def test_a_one_day_offer_has_a_one_day_effect(steps, errors, last):
    y = 100 + 0.05 * np.arange(600) + 30 * OFFER["offer"].rename("y") + errors
    assert_allclose(
        effect(model_of(*steps, *LAST[last]).fit(OFFER, y)), 30 * np.eye(16)[0], atol=1.5
    )


def test_the_same_in_a_bare_pipeline_with_holes():
    y = (30 * OFFER["offer"] + NOISE.cumsum()).rename("y").mask(np.arange(600) % 41 == 5)
    pipe = make_pipeline(Differencer(), ARIMARegressor((0, 0, 1))).fit(OFFER.assign(y=y), y)
    with_offer, without = (pipe.predict(plan.assign(y=np.nan)) for plan in (ONE_OFFER, NO_OFFER))
    assert_allclose(with_offer - without, 30 * np.eye(16)[0], atol=0.5)
    assert pipe[-1].effects_["offer"] == pytest.approx(30, abs=0.5)


@pytest.mark.parametrize("last", ["arima", "ridge"])
@pytest.mark.parametrize("on_level", [0, 10])
def test_a_covariate_that_drives_the_change_is_learned(last, on_level):
    y = ((5 * OFFER["offer"] + NOISE).cumsum() + on_level * OFFER["offer"]).rename("y")
    model = model_of(Differencer(), *LAST[last]).fit(OFFER, y)
    assert_allclose(effect(model), 5 + on_level * np.eye(16)[0], atol=1)


def test_after_a_log_the_effect_and_the_interval_are_proportional():
    y = np.exp(5 + 0.02 * NOISE.cumsum() + np.log(2) * OFFER["offer"]).rename("y")
    model = model_of(LOG, Differencer(), *LAST["arima"]).fit(OFFER, y)
    ratio = model.forecast_interval(16, ONE_OFFER) / model.forecast_interval(16, NO_OFFER)
    assert_allclose(ratio, np.tile(1 + np.eye(16)[:, :1], 3), rtol=0.02)
    assert len(model.estimator_) == 3


@pytest.mark.parametrize("encoder", [None, OneHotEncoder()])
def test_a_category_has_a_one_day_effect(encoder):
    def named(frame):
        return frame.map({0: "none", 1: "mail"}.get).astype(pd.CategoricalDtype(["none", "mail"]))

    y = (30 * OFFER["offer"] + NOISE.cumsum()).rename("y")
    model = model_of(Differencer(), *LAST["trees"], covariates=encoder).fit(named(OFFER), y)
    gain = model.forecast(16, named(ONE_OFFER)) - model.forecast(16, named(NO_OFFER))
    assert_allclose(gain, 30 * np.eye(16)[0], atol=1.5)


def test_each_series_has_its_own_effect_even_a_new_one():
    data = long_frame([200, 150, 120])
    data["y"] += data["id"].map({"s0": 0, "s1": 20, "s2": -50}) * data["price"]
    X, old = data.drop(columns="y"), data["id"] != "s2"
    model = model_of(Differencer(7), LagFeaturizer(7), Ridge(), series_id="id")
    model.fit(X[old], data["y"][old]).update(X[~old], data["y"][~old])
    assert_allclose(model.effects_["price"], [-2, 18, -52], atol=0.5)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(
    steps=st.permutations([Differencer(), ArcsinScaler(), StandardScaler()]),
    last=st.sampled_from(["arima", "ridge"]),
    holes=st.lists(st.integers(30, 59), max_size=4),
)
def test_rolling_forecasts_equal_updates_and_ignore_the_future(steps, last, holes):
    y, X = wave(70), OFFER[:70].assign(heat=NOISE[:70]).set_axis(wave(70).index)
    y += 9 * X["offer"]
    y.iloc[holes] = np.nan
    options = {"past_covariates": ["heat"], "strategy": "direct", "max_horizon": 3}
    model = model_of(*steps, *LAST[last], **(options if last == "ridge" else {}))
    rolling = model.fit(X[:50], y[:50]).forecast_origins([12], 3, X[50:], y[50:])[0]
    model = pickle.loads(pickle.dumps(model)).update(X[50:62], y[50:62])
    assert_allclose(model.forecast(3, X[62:].assign(heat=9.0) if last == "ridge" else X), rolling)


def test_past_covariates_pass_the_steps_as_in_the_bare_pipeline():
    data = wave(60).to_frame().assign(pressure=1000 + NOISE[:60].cumsum())
    steps = StandardScaler(), ArcsinScaler(), Differencer(), LagFeaturizer(2)
    model = model_of(*steps, Ridge(), past_covariates=["pressure"]).fit(data, data["y"])
    table = model.make_table(data, data["y"])[0]
    bare = make_pipeline(*steps).set_output(transform="pandas").fit_transform(data)
    assert_allclose(table, bare[table.columns][3:])
    assert_allclose(model.predict(data[10:]), model.predict(data[10:].drop(columns="y")))


def test_a_differenced_past_covariate_is_forecast_by_its_changes():
    heat = pd.Series(np.sin(np.arange(80)) - 20, DAYS[:80], name="heat")
    y = np.exp(3 + 0.1 * heat.shift(fill_value=-20)).rename("y")
    model = model_of(
        LOG, Differencer(), LagFeaturizer(2), LinearRegression(), past_covariates="heat"
    )
    forecast = model.fit(heat[:77].to_frame(), y[:77]).forecast(3)
    assert_allclose(forecast, y[77:], rtol=1e-4)


@pytest.mark.parametrize("lags", [1, {"y": 2, "wind": 1}])
def test_a_past_covariate_may_be_a_category_and_y_may_be_listed(lags):
    wind = pd.Series(np.random.default_rng(1).choice(["NW", "SE", "calm"], 60), DAYS[:60])
    y = wind.shift().map({"NW": 5, "SE": -3, "calm": 20}).fillna(0).rename("y")
    X = pd.DataFrame({"y": y, "wind": wind.astype("category")})
    steps = StandardScaler(), LagFeaturizer(lags), LinearRegression()
    model = model_of(*steps, past_covariates=["y", "wind"]).fit(X[:50], y[:50])
    assert model.table_columns_[-3:] == ["wind=NW_lag_1", "wind=SE_lag_1", "wind=calm_lag_1"]
    assert_allclose(model.forecast_origins(range(9), 1, X[50:], y[50:])[:, 0], y[50:59])
