"""After a fit, the automatic forecasters follow change and keep their intervals honest."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import signal, stats

from skts import (
    ARIMARegressor,
    AutoARIMARegressor,
    AutoForecaster,
    BoostedForecaster,
    ETSForecaster,
    IntermittentForecaster,
    MSTLForecaster,
    NaiveForecaster,
    ThetaForecaster,
    backtest,
)
from skts.adjust.adjusted import Adjusted
from skts.adjust.tracking import Tracking
from skts.adjust.tracking.learning import tail_reach

WEEK = np.array([1, 0.95, 0.95, 1, 1.15, 1.3, 0.8])
KINDS = [AutoARIMARegressor, AutoForecaster, BoostedForecaster, ETSForecaster, MSTLForecaster]


def daily(values):
    return pd.Series(values, pd.date_range("2022", periods=len(values)), float)


def noise(n, seed=0):
    return np.random.default_rng(seed).normal(size=n)


def tracked(model):
    return Adjusted(model, [Tracking()])


def held(result, low="lower", high="upper"):
    return result["y"].between(result[low], result[high]).mean()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("factor", [0.5, 0.85])
def test_a_step_of_any_size_is_followed(kind, factor):
    t = np.arange(314)
    rate = 400 * WEEK[t % 7] * np.where(t >= 200, factor, 1)
    y = daily(np.random.default_rng(0).poisson(rate))
    model = kind().fit(None, y[:200])
    for start, stop in (200, 228), (228, 300):
        ahead = model.update(None, y[start:stop]).forecast_interval(14)
        assert ahead["forecast"].sum() == pytest.approx(rate[stop : stop + 14].sum(), rel=0.06)
    assert pd.Series(rate[300:], ahead.index).between(ahead["lower"], ahead["upper"]).all()


@pytest.mark.parametrize("kind", [*KINDS, ThetaForecaster])
@pytest.mark.parametrize("slope", [3, -1.5])
def test_a_drift_is_followed_after_calm_training_data(kind, slope):
    level = 100 + slope * np.maximum(np.arange(151) - 100, 0)
    y = daily(level * (1 + 0.02 * noise(151)))
    model = kind().fit(None, y[:100]).update(None, y[100:150])
    assert model.forecast(1).item() == pytest.approx(level[150], abs=4 * abs(slope))


def test_a_model_that_is_right_is_left_as_it_is():
    y, model = 50 + noise(700), NaiveForecaster("mean")
    plain, found = (
        backtest(each, None, y, horizon=1, initial=200, coverage=0.8)
        for each in (model, tracked(model))
    )
    assert (found["forecast"] == plain["forecast"]).mean() > 0.9
    assert_allclose(found[["lower", "upper"]][:10], plain[["lower", "upper"]][:10], rtol=1e-12)
    assert_allclose(found["upper"], plain["upper"], atol=0.6)


def test_a_model_that_follows_by_itself_is_not_corrected_twice():
    y = noise(260).cumsum() + 40 * (np.arange(260) >= 230)
    result = backtest(tracked(NaiveForecaster()), None, y, horizon=1, initial=200)
    assert_allclose(result["forecast"], y[199:-1], atol=1)


@pytest.mark.parametrize("factor", [0.05, 3, 20])
def test_intervals_follow_a_change_of_noise(factor):
    y = 500 + noise(900) * np.where(np.arange(900) < 200, 1, factor)
    result = backtest(ETSForecaster(), None, y, horizon=7, initial=200, coverage=0.8)
    for step in 1, 7:
        assert 0.76 < held(result[result["step"] == step][50:]) < 0.85


@pytest.mark.parametrize("factor", [0.05, 3])
def test_a_change_of_noise_reaches_the_next_day_of_hourly_data(factor):
    y = 500 + noise(1500) * np.where(np.arange(1500) < 300, 1, factor)
    y = pd.Series(y, pd.date_range("2024", periods=1500, freq="h"))
    result = backtest(ETSForecaster(), None, y, horizon=24, initial=300, coverage=0.8)
    assert 0.75 < held(result[result["step"] == 24][200:]) < 0.85


@pytest.mark.parametrize("freq", ["D", "h"])
def test_a_bias_is_carried_as_far_as_biases_have_lasted(freq):
    def carried(bias):
        """The share of the first step's correction that is left at step 48."""
        y = pd.Series(np.append(np.zeros(200), bias) + noise(2200))
        y.index = pd.date_range("2020", periods=2200, freq=freq)
        model = tracked(NaiveForecaster("mean")).fit(None, y[:200]).update(None, y[200:])
        first, last = model.forecast(48).iloc[[0, -1]]
        return last / first

    spells = np.random.default_rng(1).choice([-3, 3], 200).repeat(10)
    assert carried(np.full(2000, 3)) > 0.9 and abs(carried(spells)) < 0.25


def test_a_factor_is_not_applied_to_forecasts_unlike_those_that_taught_it():
    """The series is stuck at night, when the model expects little. That says nothing of noon."""
    steps = np.arange(400)
    pattern = 10 + np.sin(steps) + 100 * (steps < 100)
    y = np.where(steps < 200, pattern + 0.1 * noise(400), 10)
    X = pd.DataFrame({"pattern": np.append(pattern, 110)})
    model = tracked(ARIMARegressor((0, 0, 0))).fit(X[:200], y[:200])
    model.update(X[200:-1], y[200:])
    assert model.forecast(1, X[-1:]).item() == pytest.approx(110, abs=5)


def test_far_tails_are_as_heavy_as_the_errors():
    y = np.random.default_rng(0).standard_t(3, 6000)
    options = {"horizon": 1, "initial": 1000, "quantiles": [0.0005, 0.005, 0.995, 0.9995]}
    result = backtest(tracked(NaiveForecaster("mean")), None, y, **options)
    assert 0.005 < 1 - held(result, 0.005, 0.995) < 0.02
    assert 1 - held(result, 0.0005, 0.9995) < 0.002


@pytest.mark.parametrize(("weight", "freedom"), [(0, np.inf), (0.5, 8), (1, 4)])
def test_the_tails_are_close_to_students(weight, freedom):
    levels = np.array([0.9, 0.99, 0.999])
    expected = stats.t.ppf(levels, freedom) / stats.t.ppf(0.9, freedom)
    assert_allclose(tail_reach(stats.norm.ppf(levels), weight), expected, rtol=0.07)


def test_a_model_that_reverts_to_its_mean_follows_a_step_at_the_horizon():
    y = 50 + signal.lfilter([1], [1, -0.7], noise(700)) + 6 * (np.arange(700) >= 400)
    result = backtest(tracked(ARIMARegressor((1, 0, 0))), None, y, horizon=20, initial=400)
    assert result["forecast"][result["step"] == 20][60:].mean() == pytest.approx(56, abs=1)


def test_closed_days_stay_zero_and_counts_whole():
    t = np.arange(260)
    y = daily(np.random.default_rng(0).poisson(np.where(t < 200, 20, 28) * (t % 7 < 6)))
    ahead = AutoForecaster().fit(None, y[:200]).update(None, y[200:252]).forecast_interval(7)
    assert (ahead.iloc[6] == 0).all() and (ahead[["lower", "upper"]] % 1 == 0).all(axis=None)
    assert ahead["forecast"][:6].mean() == pytest.approx(28, abs=3)


@pytest.mark.parametrize("kind", [AutoForecaster, ETSForecaster])
def test_a_doubtful_last_value_widens_the_far_tail(kind):
    y = daily(np.append(100 + 2 * noise(99), 300))
    forecast, lower, upper = kind().fit(None, y).forecast_interval(1, coverage=0.99).iloc[0]
    assert forecast == pytest.approx(100, abs=3) and lower > 85 and upper > 200


@pytest.mark.parametrize("row", [-1, -30])
def test_one_bulk_order_is_not_the_new_usual(row):
    rng = np.random.default_rng(0)
    y = (rng.random(200) < 0.2) * rng.integers(1, 6, 200)
    usual, y[row] = IntermittentForecaster().fit(None, y).forecast(1).item(), 1000
    model = IntermittentForecaster().fit(None, y)
    assert model.forecast(1).item() < 1.5 * usual
    assert model.update(None, [900, 0, 1100]).forecast(1).item() > 5 * usual


def test_a_night_with_no_spread_does_not_widen_the_days():
    hours, rng = np.arange(24 * 50), np.random.default_rng(0)
    sun = np.maximum(np.sin((hours - 6) * np.pi / 12), 0).round(6)
    y = pd.Series(
        100 * sun * rng.uniform(0.6, 1, len(sun)), pd.date_range("2024", periods=1200, freq="h")
    )
    y.iloc[24 * 40 + 1] = 0.01
    model = AutoForecaster(horizon=24).fit(None, y[: 24 * 40])
    ahead = model.update(None, y[24 * 40 :]).forecast_interval(24)
    assert 20 < (ahead["upper"] - ahead["lower"]).max() < 80


def test_a_dry_spell_does_not_widen_the_intervals_of_rain():
    rng = np.random.default_rng(0)
    is_wet = signal.lfilter([0.45], [1, -0.9], rng.normal(size=3000)) > 1.2
    y = pd.Series(is_wet * rng.uniform(0, 600, 3000), pd.date_range("2024", periods=3000, freq="h"))
    model = AutoForecaster().fit(None, y[:2500]).update(None, y[2500:2900])
    upper = model.update(None, 0 * y[2900:]).forecast_quantiles(24, quantiles=[0.7])
    assert upper.to_numpy().max() < 20
