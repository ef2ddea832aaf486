"""Pipelines on several targets, and past covariates that are forecast with the target."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from statsmodels.tsa.api import VAR

from skts import Differencer, LagFeaturizer
from tests.base.test_targets import simulate
from tests.zoo import lag_model


def plain(*steps, **options):
    return lag_model(*steps, LagFeaturizer(2), LinearRegression(), **options)


def test_steps_are_applied_to_each_target_and_undone():
    y = simulate(80, 3) * [1, 100, 0.1]
    changes = np.diff(np.log(y), axis=0)
    expected = y.to_numpy()[-1] * np.exp(VAR(changes).fit(2).forecast(changes[-2:], 5).cumsum(0))
    model = plain(FunctionTransformer(np.log, np.exp), Differencer(), StandardScaler())
    assert_allclose(model.fit(None, y).forecast(5), expected)
    assert model.table_columns_[:3] == ["c_lag_2", "c_lag_1", "b_lag_2"]


@pytest.mark.parametrize("scales", [False, True])
def test_direct_equals_a_regression_for_each_step(scales):
    y, x = simulate(60).to_numpy(), np.random.default_rng(1).normal(size=(63, 1))
    model = lag_model(LagFeaturizer(3), Ridge(), strategy="direct", max_horizon=3)
    forecast = model.set_params(scale_by_origin=scales).fit(x[:60], y).forecast(3, x[60:])
    lags = np.lib.stride_tricks.sliding_window_view(y, 3, axis=0)
    level, spread = lags[..., -1] * scales, lags.std(axis=2) ** scales
    table = ((lags - level[..., None]) / spread[..., None]).reshape(58, 6)
    for step in range(3):
        rows, size = np.hstack([table, x[3 + step :][:58]]), 57 - step
        ridge = Ridge().fit(rows[:size], (y[3 + step :] - level[:size]) / spread[:size])
        assert_allclose(forecast.iloc[step], level[-1] + spread[-1] * ridge.predict(rows[-1:])[0])


def test_a_scenario_is_fed_back_as_lags():
    model = plain(Differencer()).fit(None, simulate(60))
    scenario = model.forecast_scenario({"a": [55, np.nan, 40, 40]})
    for step, fixed in enumerate([55, np.nan, 40, 40]):
        row = model.forecast(1)
        row["a"] = row["a"] if np.isnan(fixed) else fixed
        assert_allclose(scenario.iloc[[step]], row)
        model.update(None, row)
    with pytest.raises(ValueError, match="recursive"):
        plain(strategy="direct", max_horizon=2).fit(None, simulate(60)).forecast_scenario(row)


def test_a_target_that_is_late_is_filled_by_its_forecast():
    y = simulate(62)
    model = plain().fit(None, y[:60])
    late = y[60:].assign(a=np.nan)
    expected = model.forecast_scenario(late.reindex(pd.date_range(y.index[60], periods=4)))
    assert_allclose(model.update(None, late).forecast(2), expected[2:])


def test_one_regressor_serves_many_series():
    shops = {name: simulate(40, seed=seed) for seed, name in enumerate("xy")}
    model = plain(StandardScaler(), series_id="shop").fit(None, pd.concat(shops, names=["shop"]))
    forecast = model.update(None, pd.concat({"z": 2 * shops["x"]}, names=["shop"])).forecast(3)
    assert len(model.regressors_) == 2
    assert_allclose(forecast.loc["z"], 2 * forecast.loc["x"])


def test_an_effect_on_the_level_does_not_last():
    y = simulate(204)
    X = pd.DataFrame({"offer": np.arange(204) % 11 == 3}, y.index)
    y["a"] += 30 * X["offer"]
    forecast = plain(Differencer()).fit(X[:200], y[:200]).forecast(4, X[200:])
    assert_allclose(forecast, y[200:], atol=5)


@pytest.mark.parametrize("steps", [(), (Differencer(),)])
def test_past_covariates_are_forecast_with_the_target(steps):
    y = simulate(600, 3)
    y.iloc[-1] += 4
    expected = plain(*steps).fit(None, y).forecast(6)
    model = plain(*steps, past_covariates=["c"])
    assert_allclose(model.fit(y[["c"]], y[["b", "a"]]).forecast(6), expected[["b", "a"]])
    model = clone(model).set_params(past_covariates=["c", "b"])
    assert_allclose(model.fit(y[["c", "b"]], y["a"]).forecast(6), expected["a"], atol=0.15)


@pytest.mark.parametrize("count", [10, 20, 40])
@pytest.mark.parametrize("has_ended", [False, True])
def test_a_target_with_few_values_spoils_no_forecast(count, has_ended):
    """The targets have a standard deviation of 1.6, and their table has 21 columns."""
    for seed in range(5):
        y = simulate(200, 3, seed)
        y["a"] = y["a"][:count] if has_ended else y["a"][-count:]
        forecast = lag_model(LagFeaturizer(7), LinearRegression()).fit(None, y).forecast(20)
        assert_allclose(forecast, 50, atol=6)


def test_a_target_with_a_few_holes_gets_the_whole_table():
    y = simulate(60, 3)
    y.iloc[[20, 30], 0] = np.nan
    model = lag_model(LagFeaturizer(7), Ridge()).fit(None, y)
    assert all(own.coef_.all() for own in model.regressors_)


def test_a_target_that_ends_before_the_last_direct_step_is_named():
    y = simulate(60)
    y["a"] = y["a"][:5]
    with pytest.raises(ValueError, match="No step of 'a'"):
        plain(strategy="direct", max_horizon=5).fit(None, y)
