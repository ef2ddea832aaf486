"""Lag models on series with closed periods, scattered holes and outliers."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression, Ridge

from skts import Differencer, LagFeaturizer, NaiveForecaster, backtest
from skts.pipeline.closures import Closures
from tests.pipeline.tables import wave
from tests.zoo import lag_model


def shop(zone=None):
    hours = pd.date_range("2024-03-01", periods=24 * 42, freq="h", tz=zone)
    noise = np.random.default_rng(0).normal(0, 2, len(hours))
    y = pd.Series(100 + 30 * np.sin(hours.hour.to_numpy() / 24 * 2 * np.pi) + noise, hours)
    return y.where((hours.hour >= 7) & (hours.hour < 22))


def week(closed):
    days = pd.date_range("2022-01-03", periods=280)
    shape = np.array([100, 90, 95, 110, 140, 200, 150])[days.day_of_week]
    y = pd.Series(shape + np.random.default_rng(0).normal(0, 3, 280), days)
    return y.mask(days.day_of_week.isin(closed))


def campsite():
    months = pd.date_range("2005-01-01", periods=180, freq="MS")
    shape = 600 + 400 * np.sin((months.month.to_numpy() - 4) * np.pi / 6)
    y = pd.Series(shape + np.random.default_rng(0).normal(0, 30, 180), months)
    return y.where((months.month >= 4) & (months.month <= 10))


def scattered(y, share):
    return y.mask(np.random.default_rng(1).random(len(y)) < share)


def error(model, y, season):
    table = backtest(model, None, y, horizon=season, initial=len(y) - 4 * season)
    return (table["y"] - table["forecast"]).abs().mean()


SERIES = {
    "nights": (shop(), 24),
    "nights, across a clock change": (shop("America/New_York"), 24),
    "nights, with no dates": (shop().reset_index(drop=True), 24),
    "nights and outages": (scattered(shop(), 0.05), 24),
    "nights and weekends": (shop().loc[lambda y: y.index.day_of_week < 5].asfreq("h"), 24),
    "Sundays": (week([6]), 7),
    "Mondays and Thursdays": (week([0, 3]), 7),
    "winters": (campsite(), 12),
    "a fifth at random": (scattered(week([]), 0.2), 7),
}


@pytest.mark.parametrize("kind", ["ridge", "differences", "trees", "direct"])
@pytest.mark.parametrize("name", SERIES)
def test_as_good_as_the_seasonal_naive_forecast(name, kind):
    y, season = SERIES[name]
    lags, trees = (
        LagFeaturizer(season),
        HistGradientBoostingRegressor(
            max_iter=12, learning_rate=0.5, min_samples_leaf=5, max_leaf_nodes=8
        ),
    )
    model = {
        "ridge": lag_model(lags, Ridge()),
        "differences": lag_model(Differencer(), lags, Ridge()),
        "trees": lag_model(lags, trees),
        "direct": lag_model(lags, Ridge(), strategy="direct", max_horizon=season),
    }[kind]
    naive = NaiveForecaster("seasonal", season)
    assert error(model, y, season) < 1.5 * error(naive, y, season)


@pytest.mark.parametrize(
    "model",
    [
        lag_model(Differencer(24), LagFeaturizer(24), Ridge()),
        lag_model(LagFeaturizer(24), Ridge(), strategy="direct", max_horizon=72),
    ],
)
def test_the_daily_shape_survives_a_weekend(model):
    y = SERIES["nights and weekends"][0]
    train, test = y[:"2024-04-05"], y.loc["2024-04-08"].dropna()
    assert (model.fit(None, train).predict(test.index[:14]) - test[:14]).abs().mean() < 4


def test_a_closed_day_is_the_same_in_training_and_forecasting():
    y = SERIES["nights and weekends"][0]["2024-03-04":]
    model = lag_model(LagFeaturizer(24), Ridge()).fit(None, y)
    table, target = model.make_table(None, y)
    assert table["y_lag_24"]["2024-03-11 09:00"] == y["2024-03-08 09:00"]
    assert_allclose(model.predict(target.index), model.regressors_[0].predict(table))


def test_training_and_forecasting_read_the_same_table():
    y = shop().dropna()
    model = lag_model(LagFeaturizer(24), Ridge()).fit(None, y)
    table, target = model.make_table(None, y)
    assert_allclose(table["y_lag_9"], y.asfreq("h").ffill().shift(9)[table.index])
    assert_allclose(model.predict(target.index), model.regressors_[0].predict(table))


def test_a_series_that_opens_on_sundays_is_followed():
    model = lag_model(LagFeaturizer([7]), LinearRegression()).fit(None, week([6])[:266])
    assert_allclose(model.update(None, week([])[266:]).forecast(14)[6::7], 150, atol=10)


def test_each_series_has_its_own_closed_days():
    y = pd.concat({"a": week([6]), "b": week([]), "c": week([0])}, names=["id", "day"])
    forecast = lag_model(LagFeaturizer(14), Ridge(), series_id="id").fit(None, y).forecast(14)
    shape = np.tile([100, 90, 95, 110, 140, 200, 150], 2)
    assert_allclose(forecast["b"], shape, atol=10)
    assert_allclose(forecast["a"][:6], shape[:6], atol=10)


@given(st.integers(0, 10**6), st.integers(100, 800), st.floats(0.01, 0.4))
def test_chance_and_outages_are_no_closure(seed, size, share):
    rng, steps = np.random.default_rng(seed), np.arange(size)
    grid = NaiveForecaster().fit(None, wave(size))._record.layout.times
    for missing in rng.random(size) < share, abs(steps - size / 2) < share * size / 2:
        assert not Closures.find(missing, 0 * steps, steps, grid)


@pytest.mark.parametrize("seed", range(12))
def test_an_unstable_fit_is_refused_or_bounded(seed):
    y = np.append(100 + np.random.default_rng(seed).normal(size=59), 400)
    model = lag_model(LagFeaturizer(12), Ridge()).fit(None, y)
    try:
        assert model.forecast(12).abs().max() < 5 * 400
    except ValueError as refusal:
        assert "explodes" in str(refusal)


def test_real_growth_is_no_explosion():
    model, t = lag_model(LagFeaturizer(2), LinearRegression()), np.arange(1, 400.0)
    for y in 1.2 ** t[:90], 3 * t, -(t**2):
        line = lag_model(LagFeaturizer(3), LinearRegression()) if y[0] < 0 else model
        assert_allclose(line.fit(None, y[:30]).forecast(len(y) - 30), y[30:], 1e-4)
    X = np.random.default_rng(0).normal(size=(40, 1))
    y = 5 * X[:, 0] + np.random.default_rng(1).normal(0, 0.1, 40)
    assert_allclose(model.fit(X, y).forecast(1, [[1000.0]]), 5000, 0.02)


@pytest.mark.parametrize("period", [5, 24, 365])
def test_undated_closures_are_found_among_scattered_holes(period):
    steps = np.arange(20 * period + 200)
    closed = steps % period >= 0.7 * period
    missing = closed | (np.random.default_rng(0).random(len(steps)) < 0.03)
    found = Closures.find(missing, 0 * steps, steps, None)
    assert (found.at(0 * steps, steps, None) == closed).all()
