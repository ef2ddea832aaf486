"""Series on which the automatic forecasters once gave absurd forecasts or intervals."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from skts import (
    ARIMARegressor,
    AutoARIMARegressor,
    AutoForecaster,
    ETSForecaster,
    NaiveForecaster,
    ThetaForecaster,
)
from skts.adjust.growth import is_steady, level_off, steady_growth
from skts.adjust.logarithm import _undo, suits_logarithms
from tests.adjust.test_outliers import KINDS, dated, usual, widths, with_auto

LAUNCH = np.array([2.0, 20, 100, 377, 672, 851, 947, 1001, 1035, 1004, 968, 1091])


@with_auto
def test_a_launch_that_has_levelled_off(kind):
    ahead = kind().fit(None, dated(LAUNCH)).forecast_interval(12)
    assert ahead["forecast"].max() < 3 * LAUNCH.max() and ahead["upper"].max() < 12 * LAUNCH.max()


@with_auto
def test_unemployment_in_april_2020(kind, shared_data):
    rate = pd.read_csv(shared_data("UNRATE.csv"), index_col=0).iloc[:, 0]["2007":]
    y = dated([*rate, *3.7 + 0.1 * np.sin(np.arange(14)), 4.4, 14.8])
    for model in kind().fit(None, y), kind().fit(None, y[:-2]).update(None, y[-2:]):
        assert model.forecast_interval(12).max(axis=None) < 14.8


@with_auto
def test_token_values_skewed_noise_and_a_day_never_observed(kind):
    rng = np.random.default_rng(0)
    week = dated(100 + 20 * (np.arange(210) % 7 == 4) + 2 * rng.normal(size=210), "D")
    tokens = usual().mask(np.arange(96) < 30, 0.01)
    for y in tokens, dated(rng.gamma(0.2, 5, 96)), week.mask(week.index.day_of_week == 6):
        assert kind().fit(None, y).forecast_interval(12)["upper"].max() < 2 * y.max()


@pytest.mark.parametrize(("kind", "tolerance"), [(AutoARIMARegressor, 0.1), (AutoForecaster, 0.4)])
def test_steady_growth_still_compounds(kind, tolerance):
    y = np.exp(0.15 * np.arange(52) + 0.01 * np.random.default_rng(0).normal(size=52))
    assert_allclose(kind().fit(None, y[:40]).forecast(12), y[40:], rtol=tolerance)


@with_auto
def test_a_steady_line_goes_on_however_far(kind):
    y = np.arange(30) + 0.2 * np.random.default_rng(0).normal(size=30)
    assert kind().fit(None, y).forecast(170).iloc[-1] == pytest.approx(200, rel=0.3)


def test_what_counts_as_steady():
    t = np.arange(60.0)
    growth = np.exp(t / 10 + np.sin(t * np.pi / 6))
    assert steady_growth(growth, 12) == pytest.approx(0.1)
    assert is_steady(growth, 12) and is_steady(-t, 1)
    for y in LAUNCH, 1 + (t > 40), np.minimum(np.exp(t / 10), np.exp(5.2)):
        assert not steady_growth(y, 1) and not is_steady(y, 1)


def test_what_suits_logarithms():
    assert suits_logarithms(np.exp(np.arange(30.0))) and suits_logarithms(np.array([1, np.nan, 9]))
    assert not suits_logarithms(np.array([5, 0.01, 5])) and not suits_logarithms(np.arange(3.0))


@given(st.lists(st.floats(-50, 1e6), min_size=2, max_size=9), st.floats(1e-3, 1e3))
def test_the_maps_rise_and_leave_the_range_of_the_data_alone(logs, highest):
    logs = np.sort(logs)
    values = _undo(logs, np.log(highest))
    inside = logs <= np.log(highest)
    assert_allclose(values[inside], np.exp(logs[inside]))
    assert (np.diff(values) >= 0).all() and values[-1] < 10 * highest
    bent = level_off(logs, np.array(highest))
    assert (np.diff(bent) >= 0).all() and np.abs(bent).max() < 3.001 * highest
    assert (bent == logs)[np.abs(logs) < 2 * highest].all()


@pytest.mark.parametrize("kind", [ETSForecaster, ThetaForecaster])
@pytest.mark.parametrize("seed", [0, 1, 2])
def test_a_smooth_cycle_keeps_its_season(kind, seed):
    rng, t, knots = np.random.default_rng(seed), np.arange(144 * 14 - 72), 144 * np.arange(14)
    swing, level = rng.uniform(3, 8, 14), 15 + rng.normal(size=14).cumsum()
    y = np.interp(t, knots, level) + np.interp(t, knots, swing) * np.sin(t * np.pi / 72 - 2.36)
    model = kind(144).fit(None, y[:-144].round(2))
    naive = np.abs(y[-288:-144] - y[-144:]).mean()
    assert model.seasonal_ and np.abs(model.forecast(144) - y[-144:]).mean() < 1.5 * naive


@pytest.mark.parametrize("kind", [ETSForecaster, ThetaForecaster])
def test_intervals_do_not_narrow_after_a_busy_start(kind):
    hits = []
    for seed in range(60):
        noise = np.random.default_rng(seed).gamma(3, 1 / 3, 36)
        y = (50 + 170 * np.exp(-np.arange(36) / 4)) * noise
        ahead = kind(1).fit(None, y[:24]).forecast_interval(12)
        assert widths(ahead)[-1] > 0.95 * widths(ahead)[0]
        hits.append(ahead["lower"].iloc[-1] <= y[-1] <= ahead["upper"].iloc[-1])
    assert np.mean(hits) > 0.8


@pytest.mark.parametrize("kind", [*KINDS, NaiveForecaster])
@pytest.mark.parametrize("n", [5, 8, 12, 24])
def test_intervals_cover_short_random_walks(kind, n):
    hits = []
    for y in 100 + np.random.default_rng(n).normal(size=(120, n + 6)).cumsum(axis=1):
        ahead = kind().fit(None, y[:n]).forecast_interval(6)
        hits.append((ahead["lower"] <= y[n:]) & (y[n:] <= ahead["upper"]))
    assert 0.82 < np.mean(hits) < 0.99


@pytest.mark.parametrize("kind", [AutoARIMARegressor, AutoForecaster])
@pytest.mark.parametrize("count", [10, 45])
def test_intervals_allow_for_the_error_of_many_slopes(kind, count):
    rng, hits = np.random.default_rng(0), []
    for X in rng.normal(size=(15, 72, count)):
        y = 100 + 5 * X[:, 0] + rng.normal(size=72)
        ahead = kind().fit(X[:60], y[:60]).forecast_interval(12, X[60:])
        hits.append((ahead["lower"] <= y[60:]) & (y[60:] <= ahead["upper"]))
    assert 0.82 < np.mean(hits) < 0.98


def test_a_search_among_many_covariates_ends_near_the_exact_fit():
    rng = np.random.default_rng(0)
    X, shocks = rng.normal(size=(1200, 30)), rng.normal(size=1201)
    y = X[:, :3].sum(axis=1) + shocks[1:] + 0.6 * shocks[:-1]
    model = AutoARIMARegressor(log=False).fit(X, y)
    exact = ARIMARegressor(model.order_, trend=model.trend_).fit(X, y)
    assert model.order_[2] and 0 <= exact.loglikelihood_ - model.loglikelihood_ < 1.5


@with_auto
def test_a_launch_does_not_compound_for_months(kind):
    y = np.exp(0.12 * np.arange(60) + 0.03 * np.random.default_rng(0).normal(size=60))
    assert kind().fit(None, dated(y, "D")).forecast(90).max() < 40 * y.max()
