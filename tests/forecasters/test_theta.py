"""ThetaForecaster, and the seasonal decomposition behind it."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from statsmodels.regression.linear_model import OLS
from statsmodels.tsa.forecasting.theta import ThetaModel
from statsmodels.tsa.seasonal import seasonal_decompose

from skts import ThetaForecaster
from skts.forecasters.ets.patterns import OVERALL, decompose
from skts.seasons.significance import season_p_values


def noise(n, seed=0):
    return np.random.default_rng(seed).normal(size=n)


def smoothed(y, alpha):
    level = y[0]
    for value in y:
        level += alpha * (value - level)
    return level


@pytest.mark.parametrize("theta", [1, 2, 5])
def test_equals_the_mean_of_two_theta_lines(theta):
    t = np.arange(206)
    y = 0.2 * t[:200] + noise(200).cumsum() + noise(200, 1)
    model = ThetaForecaster(theta=theta).fit(None, y)
    line = np.polyval(np.polyfit(t[:200], y, 1), t)
    curved = smoothed(theta * y + (1 - theta) * line[:200], model.alpha_)
    assert_allclose(model.forecast(6), (1 - 1 / theta) * line[200:] + curved / theta, rtol=1e-8)


def test_is_close_to_statsmodels():
    t = np.arange(120)
    y = (100 + 0.5 * t + noise(120).cumsum()) * (1 + 0.2 * np.sin(t * np.pi / 6))
    expected = ThetaModel(y, period=12).fit().forecast(12)
    assert_allclose(ThetaForecaster(12, theta=2).fit(None, y).forecast(12), expected, rtol=0.01)


def test_straight_line_with_a_missing_tail():
    y = np.append(np.arange(37.0), [np.nan] * 3)
    assert_allclose(ThetaForecaster().fit(None, y).forecast(2), [40, 41], rtol=1e-6)


def test_missing_season():
    y = np.tile([0.0, 10, 20, 30], 8)
    y[-2] = np.nan
    assert_allclose(ThetaForecaster(4).fit(None, y).forecast(4), [0, 10, 20, 30], atol=1e-5)


def test_tells_offsets_from_factors():
    t = np.arange(96)
    level, wave = 50.0 + 2 * t + noise(96), np.sin(t * np.pi / 6)
    for y, kind in (level + 20 * wave, "add"), (level * (1 + 0.3 * wave), "mul"):
        model = ThetaForecaster(12).fit(None, y)
        assert (model.seasonal_, model.season_length_) == (kind, 12)
    assert ThetaForecaster(12).fit(None, y[:23]).seasonal_ is None


@pytest.mark.parametrize(("period", "n"), [(4, 20), (12, 36), (12, 120)])
@pytest.mark.parametrize("walks", [False, True])
def test_the_seasonality_test_holds_its_level(period, n, walks):
    rows = noise(1000 * n).reshape(-1, n)
    y = (rows.cumsum(axis=1) if walks else rows).ravel()
    p_values = season_p_values(y, n * np.arange(1001), period, np.ones(1000, bool))
    assert 0.02 < np.mean(np.less(p_values, 0.05)) < 0.07


def test_the_seasonality_test_equals_statsmodels_regression():
    y, t = noise(60).cumsum() + np.resize([1, 0, -1, 0], 60), np.arange(1, 60)
    plain = np.column_stack([np.ones(59), t, y[:-1]])
    seasonal = OLS(y[1:], np.column_stack([plain, np.eye(4)[t % 4, 1:]])).fit()
    expected = seasonal.compare_f_test(OLS(y[1:], plain).fit())[1]
    assert ThetaForecaster(4).fit(None, y).seasonal_p_value_ == pytest.approx(expected)


def test_intervals_cover_a_random_walk():
    hits = []
    for seed in range(300):
        y = noise(52, seed).cumsum()
        frame = ThetaForecaster().fit(None, y[:40]).forecast_interval(12)
        hits.append((frame.lower < y[40:]) & (y[40:] < frame.upper))
    assert 0.85 < np.mean(hits) < 0.94


def test_paths_agree_with_the_formula():
    model = ThetaForecaster().fit(None, noise(20).cumsum())
    paths = model.forecast_samples(15, n_samples=20_000, random_state=0).to_numpy().T
    frame = model.forecast_interval(15)
    assert_allclose(2 * 1.645 * paths.std(axis=0), frame.upper - frame.lower, rtol=0.02)


def test_history_in_other_units():
    y = 100 + noise(80).cumsum() + np.tile([9, -3, 0, -6], 20)
    model = ThetaForecaster(4).fit(None, y)
    assert_allclose(model.forecast(5, history=1000 * y), 1000 * model.forecast(5), rtol=1e-4)


@pytest.mark.parametrize("theta", [0.5, "2", np.nan, [2]])
def test_bad_theta(theta):
    with pytest.raises(ValueError, match="theta must be"):
        ThetaForecaster(theta=theta).fit(None, range(9))


def seasons_of(y, period, multiplicative):
    """The overall, early and recent pattern, and their freedom."""
    found = decompose(y, np.array([0, len(y)]), period, np.arange(3)[None] == 1 + multiplicative)
    return [part[0, 1 + multiplicative] for part in found]


@pytest.mark.parametrize("kind", ["additive", "multiplicative"])
@pytest.mark.parametrize("period", [7, 12])
def test_a_strong_pattern_is_the_classical_one(kind, period):
    t = np.arange(30 * period)
    y = 0.5 + t / 1000 + 0.2 * np.sin(2 * np.pi * t / period) + 0.005 * noise(len(t))
    expected = seasonal_decompose(y, kind, period=period).seasonal[:period]
    assert_allclose(seasons_of(y, period, kind != "additive")[0][OVERALL], expected, atol=2e-3)


def test_a_long_smooth_pattern_loses_its_noise_and_a_spike_stays():
    wave = 0.3 * np.sin(2 * np.pi * np.arange(168) / 168)
    patterns, freedom = seasons_of(np.tile(wave, 3) + 0.1 * noise(504), 168, False)
    assert freedom < 25 and np.std(patterns[OVERALL] - wave) < 0.025
    spike = np.tile(np.arange(52) == 50, 4) + 0.02 * noise(208)
    assert seasons_of(spike, 52, False)[0][OVERALL, 50] == pytest.approx(1, abs=0.06)


@given(st.lists(st.floats(-1, 1), min_size=2, max_size=13), st.integers(3, 6), st.floats(-0.1, 0.1))
def test_a_pattern_on_a_line_is_found_exactly(pattern, cycles, slope):
    y = np.tile(pattern, cycles) + slope * np.arange(len(pattern) * cycles)
    found = seasons_of(y, len(pattern), False)
    assert_allclose(found[0], [pattern - np.mean(pattern)] * 3, atol=1e-9)
